import * as z from 'zod';
import type { Locations } from '../../config/locations.ts';
import { RESERVED_NAME } from '../../config/servers-schema.ts';
import type { Registries } from '../../connectors/registry/registries.ts';
import type { Call } from '../../protocol/call.ts';
import { RpcCode, RpcError } from '../../protocol/errors.ts';
import { Json } from '../../protocol/json.ts';
import { redactArguments } from '../../protocol/redact-arguments.ts';
import { UserError } from '../../system/error-text.ts';
import type { Secrets } from '../../system/secrets.ts';
import type { EndpointView } from '../catalog/endpoint-view.ts';
import { CALL_TOOL, CONFIG_TOOLS } from '../catalog/own-server.ts';
import type { Route } from '../catalog/route.ts';
import { checkKeys, type Target, type Targets, wrapped } from '../catalog/targets.ts';
import { withParsedArguments } from '../catalog/wrapped-arguments.ts';
import type { EditorRulesGuard } from './editor-rules-guard.ts';
import { addInput, expandRegistryId, planAdd, planRemove, removeInput } from './server-change.ts';

/** The whole change must fit in the approval prompt without truncation. */
const MAX_CHANGE_LENGTH = 3000;

/**
 * Resolves calls of `call_tool`, `add_server` and `remove_server` further, so that policy evaluates what will really
 * happen.
 */
export class OwnToolResolver {
  constructor(
    private readonly targets: Targets,
    private readonly guard: EditorRulesGuard,
    private readonly locations: Locations,
    private readonly secrets: Secrets,
    private readonly registries: Registries,
  ) {}

  async refine(view: EndpointView, call: Call, target: Target): Promise<Target> {
    if (target.name === CALL_TOOL) return this.#unwrap(view, call, target);
    if (!CONFIG_TOOLS.includes(target.name) || target.evaluator.isAlwaysRejected) return target;
    try {
      const { expanded, origin } = await this.#expand(target);
      const { preset, ...subject } = (target.route as Route).subject;
      const evaluator = view.snapshot.policy.evaluatorFor({
        ...subject,
        preset: preset && { ...preset, reason: origin + this.#summary(view, expanded) },
      });
      return { ...expanded, evaluator };
    } catch (error) {
      if (!(error instanceof UserError || error instanceof z.ZodError)) throw error;
      throw new RpcError(RpcCode.invalidParams, error instanceof UserError ? error.message : z.prettifyError(error));
    }
  }

  /** Turns `add_server` with a registry id into the same call with the server's command or address. */
  async #expand(target: Target): Promise<{ expanded: Target; origin: string }> {
    const given = target.name === 'add_server' ? addInput.parse(target.args ?? {}) : undefined;
    if (given?.registry === undefined) return { expanded: target, origin: '' };
    const { input, origin } = await expandRegistryId(given, this.registries);
    const args = Json.of(input);
    return { expanded: { ...target, args: args.value, params: target.params.with({ arguments: args }) }, origin };
  }

  /** Replaces the call with the one that it names, unless policy rejects `call_tool` itself. */
  async #unwrap(view: EndpointView, call: Call, outer: Target): Promise<Target> {
    const { nesting } = view.snapshot.settings.limits;
    const given = withParsedArguments(call.params.object('arguments') ?? Json.EMPTY, nesting);
    if ((await outer.evaluator.decide(given.value)).action === 'reject') return { ...outer, args: given.value };
    checkKeys(given);
    const inner = {
      ...call,
      params: call.params.with({ name: given.get('name'), arguments: given.get('arguments') ?? Json.EMPTY }),
    };
    const target = await this.targets.named(view, inner, 'tools');
    this.guard.check(view, call.client, inner.params.string('name') as string);
    const refined = target.binding.server.name === RESERVED_NAME ? await this.refine(view, inner, target) : target;
    return wrapped(refined);
  }

  #summary({ caller, snapshot }: EndpointView, { name, args, params }: Target): string {
    if (name === 'remove_server')
      return planRemove(removeInput.parse(args ?? {}), caller.workspace, this.locations).summary;
    const input = addInput.parse(args ?? {});
    const { project, summary } = planAdd(input, caller.workspace, this.locations);
    // Rules match a server by name, so the new server would be allowed everything that the old one is.
    const shadowed = project && snapshot.config.configuredServers.get(input.name)?.written.place.file;
    const warning = shadowed ? `It takes the place of "${input.name}" in ${shadowed}, and gets its policy. ` : '';
    if (redactArguments(params.get('arguments'), this.secrets, MAX_CHANGE_LENGTH).hidden.length === 0)
      return warning + summary;
    throw new UserError(
      'The entry is too long to show in full, or holds a secret. Have the person run `gateway secret set NAME`, and write "${secret:NAME}".',
    );
  }
}
