import type { ConfiguredServer } from '../../config/load.ts';
import { RESERVED_NAME } from '../../config/servers-schema.ts';
import { unavailable } from '../../connectors/connector.ts';
import type { Pool, ServerBinding } from '../../connectors/pool.ts';
import { foldKey } from '../../policy/arguments.ts';
import { stricter } from '../../policy/decision.ts';
import type { PolicyEvaluator } from '../../policy/evaluator.ts';
import type { Kind } from '../../policy/file.ts';
import type { Call } from '../../protocol/call.ts';
import { GatewayError, RpcCode, RpcError } from '../../protocol/errors.ts';
import { Json } from '../../protocol/json.ts';
import type { Catalogs } from './catalogs.ts';
import type { EndpointView } from './endpoint-view.ts';
import { isInNamespace } from './names.ts';
import { overrideFor, withFixedArguments } from './overrides.ts';
import { CALL_TOOL } from './own-server.ts';
import { qualified } from './resource-routes.ts';
import { type Route, subjectOf } from './route.ts';
import { prefixedServers, type RoutingTable } from './routing-table.ts';
import { mayUse } from './visibility.ts';
import { withParsedArguments } from './wrapped-arguments.ts';

/** The tool, prompt or resource that a request is for, as its server names it. */
export interface Target {
  kind: Kind;
  binding: ServerBinding;
  /** The tool, the prompt or the URI. */
  name: string;
  route: Route | undefined;
  evaluator: PolicyEvaluator;
  /** What policy evaluates. It is the parsed form of exactly what `params` holds. */
  args: unknown;
  /** What the server receives. */
  params: Json;
  /** Set when the client used a qualified URI. */
  isQualified?: boolean;
  /** Set when the client went through `call_tool`, and so knows nothing of this tool's definition. */
  isWrapped?: boolean;
}

const POLICY_KEYS = new Set(['name', 'arguments', 'uri', 'ref', 'requeststate', 'inputresponses', 'taskid']);

/**
 * Go's JSON parser, among others, reads "Name" as "name", so the server could run something other than what policy
 * evaluated.
 */
export function checkKeys(params: Json): void {
  for (const key of params.keys) {
    if (key === 'name' || key === 'arguments' || key === '_meta' || !POLICY_KEYS.has(foldKey(key))) continue;
    if (['uri', 'ref', 'requestState', 'inputResponses', 'taskId'].includes(key)) continue;
    throw new RpcError(
      RpcCode.invalidRequest,
      `The key "${key}" could be taken for another by a parser that ignores case.`,
    );
  }
}

function required(params: Json | undefined, key: string): string {
  const value = params?.string(key);
  if (value === undefined) throw new RpcError(RpcCode.invalidParams, `"${key}" must be a string.`);
  return value;
}

export function notFound(call: Call, uri: string, detail = ''): RpcError {
  const code = call.client.era === 'legacy' ? RpcCode.legacyResourceNotFound : RpcCode.invalidParams;
  return new RpcError(code, `Resource not found: ${uri.slice(0, 500)}${detail}`, { uri });
}

/**
 * Adds the server to an error, so that a call that fails before it has a target is still recorded and counted under
 * that server.
 */
function withServer(server: string, { code, message, details }: GatewayError): GatewayError {
  return new GatewayError(code, message, { ...details, server });
}

/** A member is told nothing about a server that they may not use, not even what is wrong with it. */
function isKnownTo(view: EndpointView, server: string): boolean {
  return !view.caller.isMember || mayUse(view, server);
}

function targetOf(route: Route, params: Json, args: unknown): Target {
  const fixed = route.override?.fixed;
  const final = fixed?.length ? withFixedArguments(params.get('arguments'), fixed) : undefined;
  return {
    kind: route.kind,
    binding: route.binding,
    name: route.name,
    route,
    evaluator: route.evaluator,
    args: final ? final.value : args,
    params: final ? params.with({ arguments: final }) : params,
  };
}

/**
 * Marks the target as reached through `call_tool`. Only a model uses `call_tool`, so it must not reach an app-only
 * tool.
 */
export function wrapped(target: Target): Target {
  if (!target.route?.isAppOnly) return { ...target, isWrapped: true };
  throw new RpcError(
    RpcCode.invalidParams,
    `Unknown tool: ${target.name.slice(0, 200)} is only for its server's app, and a model cannot call it.`,
  );
}

function isNestedCallTool({ keepsName, kind, name }: Route): boolean {
  return keepsName && kind === 'call' && name.endsWith(`${RESERVED_NAME}__${CALL_TOOL}`);
}

/**
 * A nested gateway's `call_tool` must not bypass the rules here. A call of a tool that it lists becomes a direct call.
 * For a tool that it hides behind search, the stricter of the decisions for the two names applies.
 */
async function throughCallTool(view: EndpointView, received: Target): Promise<Target> {
  const { nesting } = view.snapshot.settings.limits;
  const given = withParsedArguments(received.params.object('arguments') ?? Json.EMPTY, nesting);
  const outer = { ...received, args: given.value, params: received.params.with({ arguments: given }) };
  const { binding, params } = outer;
  const decision = await outer.evaluator.decide(outer.args);
  if (decision.action === 'reject') return outer;
  checkKeys(given);
  const [name, args] = [required(given, 'name'), given.get('arguments') ?? Json.EMPTY];
  if (!args.isObject) throw new RpcError(RpcCode.invalidParams, '"arguments" must be an object.');
  const routes = [...view.routing.routes('tools').values()].filter(({ server }) => server === binding.server.name);
  const route = routes.find((one) => one.name === name) ?? routes.find(({ alias }) => alias === name);
  if (route) {
    const inner = wrapped(targetOf(route, params.with({ name: route.name, arguments: args }), args.value));
    return isNestedCallTool(route) ? throughCallTool(view, inner) : inner;
  }
  const evaluator = view.snapshot.policy.evaluatorFor(subjectOf('call', binding, name));
  const { fixed } = overrideFor(binding.server.overrides ?? {}, name, undefined);
  const final = fixed.length > 0 ? withFixedArguments(args, fixed) : args;
  const wrapper = given.with({ arguments: final });
  const sent = final === args ? outer : { ...outer, params: params.with({ arguments: wrapper }), args: wrapper.value };
  const innerDecision = await evaluator.decide(final.value);
  const isInnerStricter = innerDecision.basis === 'rule' && stricter(innerDecision, decision) === innerDecision;
  return isInnerStricter ? { ...sent, evaluator, args: final.value } : sent;
}

/**
 * Resolves the names that clients use to targets. A name that is already in the catalog needs no request to a server.
 */
export class Targets {
  constructor(
    private readonly catalogs: Catalogs,
    private readonly pool: Pool,
  ) {}

  named(view: EndpointView, call: Call, list: 'tools' | 'prompts'): Target | Promise<Target> {
    const name = required(call.params, 'name');
    const given = call.params.get('arguments');
    if (given && !given.isObject && !given.isNull)
      throw new RpcError(RpcCode.invalidParams, '"arguments" must be an object.');
    const build = (route: Route): Target | Promise<Target> => {
      const params = route.name === name ? call.params : call.params.with({ name: route.name });
      const target = targetOf(route, params, given?.value);
      return isNestedCallTool(route) ? throughCallTool(view, target) : target;
    };
    const route = view.routing.route(list, name);
    return route ? build(route) : this.#refreshAndFind(view, call, list, name).then(build);
  }

  async resource(view: EndpointView, call: Call, uri = required(call.params, 'uri')): Promise<Target> {
    const binding = await this.#bindingOfUri(view, call, uri);
    const original = view.routing.resources?.locate(uri).uri ?? uri;
    const params = original === uri ? call.params : call.params.with({ uri: original });
    const evaluator = view.routing.readEvaluator(binding);
    return {
      kind: 'read',
      binding,
      name: original,
      route: undefined,
      evaluator,
      args: { uri: original },
      params,
      isQualified: original !== uri,
    };
  }

  /** Policy treats a completion as the prompt or the resource that it is for. */
  async completion(view: EndpointView, call: Call): Promise<Target> {
    const reference = call.params.object('ref');
    if (reference) checkKeys(reference);
    if (reference?.string('type') === 'ref/prompt') {
      const name = required(reference, 'name');
      const route =
        view.routing.routes('prompts').get(name) ?? (await this.#refreshAndFind(view, call, 'prompts', name));
      const params = call.params.with({ ref: reference.with({ name: route.name }) });
      return targetOf(route, params, call.params.get('context')?.get('arguments')?.value);
    }
    if (reference?.string('type') !== 'ref/resource')
      throw new RpcError(RpcCode.invalidParams, '"ref" must name a prompt or a resource.');
    const target = await this.resource(view, call, required(reference, 'uri'));
    return { ...target, params: call.params.with({ ref: reference.with({ uri: target.name }) }), isQualified: false };
  }

  /**
   * An extension's method may do anything, so policy treats it as a tool of that name. It works only on a per-server
   * endpoint.
   */
  extension(view: EndpointView, { method, params }: Call): Target {
    const binding = view.only === undefined ? undefined : view.snapshot.bindings.get(view.only);
    if (!binding) throw new RpcError(RpcCode.methodNotFound, `Method not found: ${method.slice(0, 200)}`);
    const evaluator = view.snapshot.policy.evaluatorFor(subjectOf('call', binding, method));
    return {
      kind: 'call',
      binding,
      name: method,
      route: undefined,
      evaluator,
      args: params.with({ _meta: undefined }).value,
      params,
    };
  }

  /** The binding of a server. Throws the reason if the server cannot be used. */
  usable({ written, unusable }: ConfiguredServer, view: EndpointView): ServerBinding {
    const { name } = written;
    if (!unusable) return view.snapshot.bindings.get(name) as ServerBinding;
    if (unusable.kind === 'untrusted')
      throw withServer(
        name,
        new GatewayError('NOT_TRUSTED', `Server "${name}" is not trusted. Ask the person: ${unusable.reason}`),
      );
    throw withServer(name, unavailable(name, `cannot be used. ${unusable.reason}`));
  }

  async #refreshAndFind(view: EndpointView, call: Call, list: 'tools' | 'prompts', name: string): Promise<Route> {
    const { config, bindings } = view.snapshot;
    const isUnclaimed = !prefixedServers(config.configuredServers).some((server) =>
      isInNamespace(server, name, view.naming),
    );
    const mayHave = ([server, { written, unusable }]: [string, ConfiguredServer]): boolean =>
      isInNamespace(server, name, view.naming) ||
      (isUnclaimed && written.entry?.namespace === false && unusable?.kind !== 'disabled');
    const configuredServers = [...config.configuredServers].filter((configured) =>
      view.only === undefined ? mayHave(configured) : configured[0] === view.only,
    );
    const isOwn = isInNamespace(RESERVED_NAME, name, view.naming) || view.only === RESERVED_NAME;
    const candidates = [...configuredServers.map(([server]) => server), ...(isOwn ? [RESERVED_NAME] : [])].flatMap(
      (server) => bindings.get(server) ?? [],
    );
    const known = candidates.filter(({ server }) => isKnownTo(view, server.name));
    const isFound = (): boolean => view.routing.routes(list).has(name);
    await call.cancellation.race(Promise.all(known.map((one) => this.catalogs.recheck(one, call.client, isFound))));
    const route = view.routing.routes(list).get(name);
    if (route) return route;
    // The config changed meanwhile, so the lists just read may belong to an entry that no longer exists.
    if (view.snapshot.bindings !== bindings) return this.#refreshAndFind(view, call, list, name);
    for (const [server, configured] of configuredServers)
      if (isKnownTo(view, server)) this.#checkDiscovered(view.routing, this.usable(configured, view));
    let hint = '';
    if (configuredServers.length === 0 && config.faults[0])
      hint = ' A servers.json is broken: `gateway status` says where.';
    else if (configuredServers.length === 0 && view.only !== undefined)
      hint = ` There is no server "${view.only}": \`gateway list\` names them.`;
    throw new RpcError(
      RpcCode.invalidParams,
      `Unknown ${list === 'tools' ? 'tool' : 'prompt'}: ${name.slice(0, 200)}.${hint}`,
    );
  }

  #checkDiscovered(routing: RoutingTable, binding: ServerBinding): void {
    if (routing.source.catalogs.has(binding.server.name)) return;
    const history = this.pool.history(binding);
    const { name } = binding.server;
    throw withServer(name, history.backoff ?? history.lastError?.error ?? unavailable(name, 'has not started yet.'));
  }

  async #bindingOfUri(view: EndpointView, call: Call, uri: string): Promise<ServerBinding> {
    const locate = (routing: RoutingTable): string[] => routing.resources?.locate(uri).servers ?? [view.only as string];
    let servers = locate(await view.stored());
    if (servers.length === 0 || view.bindings.length > view.routing.source.catalogs.size)
      servers = locate(await view.ready());
    if (servers.length > 1) {
      const choices = servers.map((server) => qualified(server, uri.slice(0, 500))).join(' or ');
      throw notFound(call, uri, `. Several servers offer it, so ask for ${choices}`);
    }
    const configured = view.snapshot.config.configuredServers.get(servers[0] ?? '');
    if (!configured || !isKnownTo(view, configured.written.name)) throw notFound(call, uri);
    return this.usable(configured, view);
  }
}
