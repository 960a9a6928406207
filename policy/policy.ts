import { basename, resolve } from 'node:path';
import type { Caller, Config } from '../config/load.ts';
import { withHome } from '../config/locations.ts';
import type { Problem } from '../config/problems.ts';
import { expand } from '../config/variables.ts';
import { compileConditions } from './arguments.ts';
import type { Decision } from './decision.ts';
import { PolicyEvaluator, type PreparedRule } from './evaluator.ts';
import type { Kind, PolicyAction, Rule } from './file.ts';
import type { HandlerCall, RunHandler } from './handlers.ts';
import type { Layer } from './layer.ts';
import type { PathContext, ProtectedPaths } from './protected-paths.ts';
import { appliedLimitsOf } from './rate-limits.ts';
import { rulesMatching } from './rule-index.ts';
import type { Annotations, Condition } from './schema.ts';
import { switchedOff } from './switched-off.ts';

/** What is being used, apart from the arguments of one use. For a resource, the arguments are `{ uri }`. */
export interface Subject extends PathContext {
  kind: Kind;
  server: string;
  /** The tool or the prompt. */
  name: string;
  annotations?: Annotations | undefined;
  /**
   * For the gateway's own tools: the decision if no rule matches (`default`), or the least strict one allowed
   * (`minimum`).
   */
  preset?: ({ kind: 'default' | 'minimum' } & Pick<Decision, 'action' | 'approver' | 'reason'>) | undefined;
}

/**
 * The policy layers of one caller. Within a layer the first matching rule decides. Across layers the strictest wins.
 */
export class Policy {
  readonly #brokenFileDecision: Decision | undefined;

  constructor(
    readonly layers: Layer[],
    readonly caller: Caller,
    private readonly protectedPaths: ProtectedPaths,
    private readonly config?: Pick<Config, 'configuredServers' | 'outdatedBy'>,
  ) {
    const fault = layers.find(({ outdatedBy }) => outdatedBy)?.outdatedBy ?? config?.outdatedBy;
    this.#brokenFileDecision = fault && this.#askAbout(fault);
  }

  withLayers(layers: Layer[]): Policy {
    return new Policy(layers, this.caller, this.protectedPaths, this.config);
  }

  /** The policy without the rules that make an exception for this editor. */
  forEditor(editor: string): Policy {
    const applies = ({ written }: Rule): boolean => !written.exceptEditors?.includes(editor);
    return this.withLayers(
      this.layers.map((layer) => {
        if (!layer.content) return layer;
        const { call, read, prompt } = layer.content.rules;
        const rules = { call: call.filter(applies), read: read.filter(applies), prompt: prompt.filter(applies) };
        return { ...layer, content: { ...layer.content, rules } };
      }),
    );
  }

  evaluatorFor(given: Subject): PolicyEvaluator {
    const isMember = this.caller.isMember === true;
    const switches =
      given.kind === 'call' ? this.config?.configuredServers.get(given.server)?.written.toolSwitches : undefined;
    const off = switches && switchedOff(switches, given.name);
    if (off) return new PolicyEvaluator([], off, () => undefined, false, [], isMember);
    // A server that uses its client's roots resolves relative paths against the workspace.
    const { workspace } = this.caller;
    const subject = given.isLocal && workspace ? { ...given, bases: [...new Set([...given.bases, workspace])] } : given;
    let readsAnnotations = false;
    const layers = this.layers.map((layer) => {
      const matching = layer.content
        ? rulesMatching(layer.content.rules[subject.kind], subject.server, subject.name)
        : [];
      const rules = matching.filter((rule) => isInForce(rule, layer));
      readsAnnotations ||= rules.some(({ written }) => written.handler ?? written.match?.annotations);
      return { layer, rules: this.#prepareRules(layer, rules, subject) };
    });
    const userData = this.config?.configuredServers.get(subject.server)?.server?.userData;
    const where = userData ? { ...subject, userData } : subject;
    const guard = (args: unknown): Decision | undefined => {
      // A resource's URI is a path only if it is a `file:` URI.
      if (subject.kind === 'read' && !/^\s*file:/i.test(String((args as { uri?: string }).uri))) return undefined;
      if (this.protectedPaths.findIn(args, where, subject.kind === 'call' ? subject.name : '') === undefined)
        return undefined;
      const reason =
        "It names a path among the gateway's own files, or would move or remove a folder that holds them, which no rule can approve.";
      return { action: 'ask', basis: 'protected', reason, approver: this.#defaultApprover };
    };
    const limited = subject.kind === 'call' ? this.layers : [];
    const appliedLimits = appliedLimitsOf(limited, this.caller, subject.server, subject.name);
    const facts = [readsAnnotations, appliedLimits, isMember] as const;
    const { kind, ...preset } = subject.preset ?? {};
    if (kind === 'default')
      return new PolicyEvaluator(
        layers,
        { ...preset, basis: 'default' } as Decision,
        () => undefined,
        ...facts,
        undefined,
        this.#brokenFileDecision,
      );
    const minimum = kind && ({ ...preset, basis: 'protected' } as Decision);
    return new PolicyEvaluator(layers, this.#fallback(subject), guard, ...facts, minimum, this.#brokenFileDecision);
  }

  /** Whether every call is rejected, whatever tools the server turns out to have. */
  rejectsEveryTool(server: string): boolean {
    return (
      this.layers.some((layer) => wholeServerRejection(layer, server)) ||
      this.#fallback({ kind: 'read', server }).action === 'reject'
    );
  }

  get #defaultApprover(): 'caller' | 'operator' {
    return this.caller.isMember ? 'operator' : 'caller';
  }

  #askAbout({ file, line, message }: Problem): Decision {
    // A member may learn the names of the gateway's files, but not their paths or content.
    const fault = this.caller.isMember ? `${basename(file)}:${line}.` : `${file}:${line}: ${message}`;
    const reason = `Nothing is approved without asking until a broken file is corrected: ${fault}`;
    return { action: 'ask', basis: 'broken', file, line, reason, approver: this.#defaultApprover };
  }

  #fallback({ kind, server }: Pick<Subject, 'kind' | 'server'>): Decision {
    const global = this.layers.find(({ source }) => source === 'global');
    const rejects = global?.content?.default === 'reject';
    const rejection: Decision = { action: 'reject', basis: 'default', file: global?.file };
    if (kind === 'call')
      return rejects ? rejection : { action: 'ask', basis: 'default', approver: this.#defaultApprover };
    const mayCall = this.layers.some(
      (layer) => layer.isTrusted && callRulesOf(layer, server).some(({ written }) => written.action !== 'reject'),
    );
    return rejects && !mayCall ? rejection : { action: 'approve', basis: 'default' };
  }

  #prepareRules(layer: Layer, rules: Rule[], subject: Subject): PreparedRule[] {
    const { file, fault } = layer;
    if (fault) return [fixedRule({ action: 'reject', basis: 'broken', file, reason: fault })];
    const matching = rules.filter((rule) => hasAnnotations(subject.annotations, rule.written.match?.annotations));
    const prepare = (isWaiting: boolean): PreparedRule[] =>
      matching
        .filter((rule) => awaitsTrust(rule, layer) === isWaiting)
        .map((rule) => this.#prepareRule(rule, layer, subject));
    const wholeServer = subject.kind === 'call' ? undefined : wholeServerRejection(layer, subject.server);
    // An untrusted handler is replaced by a question. The question comes last, because the handler might have left the
    // call to a later reject rule.
    return [
      ...prepare(false),
      ...(wholeServer ? [fixedRule(decisionOf(wholeServer, 'reject'))] : []),
      ...prepare(true),
    ];
  }

  #prepareRule(rule: Rule, layer: Layer, subject: Subject): PreparedRule {
    const isWaiting = awaitsTrust(rule, layer);
    const { action = isWaiting ? 'ask' : undefined, match } = rule.written;
    const conditions: Record<string, Condition> = match?.uri === undefined ? (match?.args ?? {}) : { uri: match.uri };
    const paths = Object.keys(conditions);
    if (action && !isWaiting && paths.length === 0) return unconditional(rule, action);
    const context = {
      isLocal: subject.isLocal,
      bases: subject.bases,
      folder: (written: string) => this.#folder(written, layer),
    };
    const matchArguments = paths.length > 0 ? compileConditions(conditions, context) : undefined;
    if (action) {
      const decision = decisionOf(rule, action, isWaiting ? UNTRUSTED_HANDLER : undefined);
      return {
        action,
        matchArguments,
        paths,
        decide: (_args, { every }) => (every || action !== 'approve' ? decision : undefined),
      };
    }
    const run = layer.handlers.get(rule.handler as string) as RunHandler;
    return {
      action,
      matchArguments,
      paths,
      decide: async (args, { every }) => {
        const answer = await run(this.#handlerCall(subject, args));
        return answer && (every || answer.action !== 'approve')
          ? decisionOf(rule, answer.action, answer.reason)
          : undefined;
      },
    };
  }

  #handlerCall({ kind, server, name, annotations }: Subject, args: unknown): HandlerCall {
    const { user, teams, workspace } = this.caller;
    const named = { call: { tool: name }, prompt: { prompt: name }, read: args as { uri: string } }[kind];
    return { kind, server, ...named, args: args ?? {}, annotations: annotations ?? {}, user, teams, workspace };
  }

  #folder(written: string, { base }: Layer): string | undefined {
    try {
      const folder = withHome(expand(written, this.caller));
      // A remote server may be on another system, so a folder that is absolute on any is left as it is.
      if (folder === '') return undefined;
      return /^(?:\/|[A-Za-z]:[\\/])/.test(folder) ? folder : resolve(base, folder);
    } catch {
      return undefined;
    }
  }
}

const UNTRUSTED_HANDLER = "This project's handler might reject it, and does not run until `gateway trust` accepts it.";

function awaitsTrust({ handler }: Rule, { isTrusted }: Layer): boolean {
  return handler !== undefined && !isTrusted;
}

function isInForce({ written }: Rule, { isTrusted }: Layer): boolean {
  return isTrusted || written.action !== 'approve';
}

function callRulesOf(layer: Layer, server: string): Rule[] {
  return layer.content?.rules.call.filter((rule) => rule.matchesServer(server) && isInForce(rule, layer)) ?? [];
}

function decisionOf(rule: Rule, action: PolicyAction, reason = rule.written.reason): Decision {
  const approver = action === 'ask' ? (rule.written.approver ?? 'caller') : undefined;
  return { action, basis: 'rule', file: rule.place.file, rule, reason, approver };
}

function fixedRule(decision: Decision): PreparedRule {
  return { action: decision.action, matchArguments: undefined, paths: [], decide: () => decision };
}

const unconditionalRules = new WeakMap<Rule, PreparedRule>();

/** A rule with no conditions decides alike for every tool and caller, so they share one copy. */
function unconditional(rule: Rule, action: PolicyAction): PreparedRule {
  let prepared = unconditionalRules.get(rule);
  if (!prepared) unconditionalRules.set(rule, (prepared = fixedRule(decisionOf(rule, action))));
  return prepared;
}

/** Returns the rule that rejects every tool of a server, unless an earlier rule may allow one of them. */
function wholeServerRejection(layer: Layer, server: string): Rule | undefined {
  for (const rule of callRulesOf(layer, server)) {
    const { action, match: { tool = '*', args = {}, annotations = {} } = {} } = rule.written;
    if (awaitsTrust(rule, layer)) continue;
    if (action !== 'reject') return undefined;
    if ([tool].flat().some((name) => /^\*+$/.test(name)) && Object.keys({ ...args, ...annotations }).length === 0)
      return rule;
  }
  return undefined;
}

/** A hint that the tool leaves out has the protocol's cautious default. */
function hasAnnotations(given: Annotations = {}, wanted: Annotations = {}): boolean {
  const actual: Annotations = {
    readOnlyHint: given.readOnlyHint === true,
    destructiveHint: given.destructiveHint ?? given.readOnlyHint !== true,
    idempotentHint: given.idempotentHint === true,
    openWorldHint: given.openWorldHint !== false,
  };
  return Object.entries(wanted).every(([hint, value]) => actual[hint as keyof Annotations] === value);
}
