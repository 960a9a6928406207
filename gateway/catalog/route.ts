import { isAbsolute } from 'node:path';
import { RESERVED_NAME } from '../../config/servers-schema.ts';
import type { ServerBinding } from '../../connectors/pool.ts';
import type { PolicyEvaluator } from '../../policy/evaluator.ts';
import type { Kind } from '../../policy/file.ts';
import type { Policy, Subject } from '../../policy/policy.ts';
import type { Annotations } from '../../policy/schema.ts';
import { type MirroredArgument, mirroredArguments } from '../../protocol/headers.ts';
import type { Json } from '../../protocol/json.ts';
import { type AppliedOverride, overriddenDefinition, overrideFor } from './overrides.ts';
import { presetFor } from './own-server.ts';

export function subjectOf(kind: Kind, { server }: ServerBinding, name: string, definition?: Json): Subject {
  const { target } = server;
  const bases = target.kind === 'local' ? [target.cwd, ...target.args.filter((argument) => isAbsolute(argument))] : [];
  const annotations = definition?.object('annotations')?.value as Annotations | undefined;
  return { kind, server: server.name, name, annotations, isLocal: target.kind === 'local', bases };
}

/** Maps one listed tool or prompt to its server, definition and policy. */
export class Route {
  readonly server: string;
  /** The original name, which is what the server and the policy see. */
  readonly name: string;
  /** The name that clients see, before it gets a prefix. It differs from `name` if the entry renames the tool. */
  readonly alias: string;
  /** What the entry's `tools` says about this tool. Undefined if the entry has no such key. */
  readonly override: AppliedOverride | undefined;
  #offeredDefinition: Json | undefined;
  #evaluator: PolicyEvaluator | undefined;
  #mirrored: MirroredArgument[] | undefined;

  constructor(
    readonly kind: 'call' | 'prompt',
    readonly binding: ServerBinding,
    /** As the server gave it. Pins and approvals are about this one. */
    readonly definition: Json,
    private readonly policy: Policy,
    alias?: string,
  ) {
    this.server = binding.server.name;
    this.name = definition.string('name') as string;
    this.alias = alias ?? this.name;
    const { overrides } = binding.server;
    this.override = overrides && kind === 'call' ? overrideFor(overrides, this.name, definition) : undefined;
  }

  /** The definition with the entry's description, and without the fixed arguments. */
  get offeredDefinition(): Json {
    if (!this.override) return this.definition;
    return (this.#offeredDefinition ??= overriddenDefinition(this.definition, this.override));
  }

  get keepsName(): boolean {
    return this.binding.server.keepsNames === true;
  }

  /** Whether MCP Apps keeps this tool from the model. A server's own user interface calls such tools. */
  get isAppOnly(): boolean {
    const visibility = this.kind === 'call' && this.definition.get('_meta')?.get('ui')?.get('visibility');
    return !!visibility && visibility.isArray && !visibility.items.some(({ value }) => value === 'model');
  }

  get evaluator(): PolicyEvaluator {
    return (this.#evaluator ??= this.policy.evaluatorFor(this.subject));
  }

  get subject(): Subject {
    const subject = subjectOf(this.kind, this.binding, this.name, this.definition);
    return this.server === RESERVED_NAME ? { ...subject, preset: presetFor(this.name, this.policy.caller) } : subject;
  }

  get mirrored(): MirroredArgument[] {
    if (this.#mirrored) return this.#mirrored;
    const schema = this.definition.get('inputSchema');
    const found = schema?.text.includes('x-mcp-header') ? mirroredArguments(schema.value) : [];
    return (this.#mirrored = typeof found === 'string' ? [] : found);
  }
}
