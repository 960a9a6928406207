import { hash } from 'node:crypto';
import type { ConfiguredServer } from '../../config/load.ts';
import { type Expose, RESERVED_NAME } from '../../config/servers-schema.ts';
import type { ServerBinding } from '../../connectors/pool.ts';
import type { PolicyEvaluator } from '../../policy/evaluator.ts';
import { compileGlobs } from '../../policy/glob.ts';
import type { Policy } from '../../policy/policy.ts';
import { switchedOff } from '../../policy/switched-off.ts';
import { toolForLegacy } from '../../protocol/bridge.ts';
import type { Client } from '../../protocol/call.ts';
import { APPS_EXTENSION } from '../../protocol/eras.ts';
import { Json } from '../../protocol/json.ts';
import { mapInSlices, yieldIfDue } from '../../system/time-slices.ts';
import { type Catalog, type ListName, LISTS } from './catalog.ts';
import { assignNames, isInNamespace, type Naming } from './names.ts';
import { renamesOf } from './overrides.ts';
import { READ_RESULT } from './own-server.ts';
import { portableTool } from './portable-schema.ts';
import type { ProfileFilter } from './profiles.ts';
import { type ResourceLinks, ResourceRoutes } from './resource-routes.ts';
import { Route, subjectOf } from './route.ts';
import { withCurrentDialect } from './schema-dialect.ts';

export interface RoutingSource {
  bindings: ReadonlyMap<string, ServerBinding>;
  /** Includes the entries that cannot be used. */
  configuredServers?: ReadonlyMap<string, ConfiguredServer>;
  catalogs: ReadonlyMap<string, Catalog>;
  /** The gateway's own tools, which `catalogs` lacks on a per-server endpoint. */
  ownTools?: Json[] | undefined;
  /** By server, the tools that wait for review. */
  withheld: ReadonlyMap<string, ReadonlySet<string>>;
  policy: Policy;
  /** Undefined on a per-server endpoint, where everything keeps its original name. */
  names: Naming | undefined;
  profile?: ProfileFilter | undefined;
  expose: Expose;
  links: ResourceLinks;
}

/**
 * The servers that have their own namespace. A broken or untrusted server keeps its namespace, so that calls to it are
 * refused.
 */
export function prefixedServers(configuredServers: ReadonlyMap<string, ConfiguredServer>): string[] {
  const prefixed = [...configuredServers].filter(
    ([, { written, unusable }]) => written.entry?.namespace !== false && unusable?.kind !== 'disabled',
  );
  return [...prefixed.map(([name]) => name), RESERVED_NAME];
}

export function limitsResults({ server }: ServerBinding): boolean {
  return (server.maxResult ?? Infinity) < Infinity;
}

function isReadResult({ server, name }: Route): boolean {
  return server === RESERVED_NAME && name === READ_RESULT;
}

/** The properties of a client that affect the lists that it gets. */
export type ListReader = Pick<Client, 'era' | 'capabilities'>;

function hostsApps({ capabilities }: ListReader): boolean {
  return capabilities.get('extensions')?.get(APPS_EXTENSION) !== undefined;
}

function listKey(list: ListName, reader: ListReader): string {
  return list === 'tools' ? `${reader.era} ${hostsApps(reader)}` : list;
}

/** Some editors accept no more tools than this, and all work worse with more. */
const MAX_LISTED_TOOLS = 100;

/** What to tell a person about this many tools, if `"expose": "auto"` would hide them. */
export function autoExposeNote(count: number): string | undefined {
  if (count <= MAX_LISTED_TOOLS) return undefined;
  return (
    `There are ${count} tools. Above ${MAX_LISTED_TOOLS}, a client with expose set to auto lists none of them, and its ` +
    'model must find them by search. Give that client a profile with fewer, or set "alwaysExpose" or --expose all.'
  );
}

/**
 * The tools, prompts and resources that one caller is offered at one moment. It is immutable, so each part is computed
 * once, on first use.
 */
export class RoutingTable {
  readonly #routes = new Map<string, Map<string, Route>>();
  /** Each server's tools, made in time slices before they are named. */
  readonly #serverRoutes = new Map<string, Route[]>();
  readonly #foundEarly = new Map<string, Route>();
  readonly #lists = new Map<string, Json>();
  readonly #preparedLists = new Map<string, Promise<void>>();
  #evaluated: Promise<unknown> | undefined;
  readonly #checksums = new Map<Json, string>();
  readonly #readEvaluators = new Map<string, PolicyEvaluator>();
  #resources: ResourceRoutes | undefined;
  #serverToolCount: number | undefined;

  constructor(readonly source: RoutingSource) {}

  /**
   * Routes by listed name. They include what policy hides, so that such a call is refused rather than reported as
   * unknown.
   */
  routes(list: 'tools' | 'prompts'): Map<string, Route> {
    let routes = this.#routes.get(list);
    if (routes) return routes;
    const { configuredServers = new Map(), catalogs, names, profile } = this.source;
    const all = [...catalogs].flatMap(
      ([server, catalog]) =>
        (list === 'tools' && this.#serverRoutes.get(server)) || this.#routesOf(server, catalog, list),
    );
    if (names) {
      const items = all.map((route) => ({
        server: route.server,
        name: route.alias,
        keepsName: route.keepsName,
        route,
      }));
      const named = assignNames(items, names, prefixedServers(configuredServers));
      routes = new Map([...named].map(([name, { route }]) => [name, route]));
    } else {
      routes = new Map(all.map((route) => [route.alias, route]));
      if (list === 'tools') this.#addReadResult(routes);
    }
    if (profile && list === 'tools')
      routes = new Map([...routes].filter(([, { server, name }]) => profile.hasTool(server, name)));
    this.#routes.set(list, routes);
    return routes;
  }

  /**
   * The route with this listed name. Naming every tool takes a while in a large catalog, and the first call after a reload
   * must not wait for that. So until then, only the servers that can have the name are looked at.
   */
  route(list: 'tools' | 'prompts', name: string): Route | undefined {
    const all = this.#routes.get(list);
    if (all) return all.get(name);
    const { catalogs, bindings, names } = this.source;
    const key = `${list} ${name}`;
    let route = this.#foundEarly.get(key);
    if (!route && names) {
      const mayHave = ([server]: [string, Catalog]): boolean =>
        isInNamespace(server, name, names) || bindings.get(server)?.server.keepsNames === true;
      route = new RoutingTable({ ...this.source, catalogs: new Map([...catalogs].filter(mayHave)) })
        .routes(list)
        .get(name);
      if (route) this.#foundEarly.set(key, route);
    }
    return route ?? this.routes(list).get(name);
  }

  #routesOf(server: string, catalog: Catalog, list: 'tools' | 'prompts'): Route[] {
    const { bindings, policy } = this.source;
    const binding = bindings.get(server) as ServerBinding;
    if (list === 'prompts') return catalog.prompts.map((prompt) => new Route('prompt', binding, prompt, policy));
    const { renames } = this.renamesOf(server);
    const aliases = new Set(renames.values());
    return (
      catalog.tools
        .map((tool) => new Route('call', binding, tool, policy, renames.get(tool.string('name') as string)))
        // A tool that is switched off gives up its name to one that is renamed to it.
        .filter(({ name }) => renames.has(name) || !aliases.has(name))
    );
  }

  /** An editor may have no entry but this server's, and must still be able to read a result that was cut. */
  #addReadResult(routes: Map<string, Route>): void {
    const { bindings, ownTools, policy } = this.source;
    const definition = ownTools?.find((tool) => tool.string('name') === READ_RESULT);
    if (!definition || !this.#limitsResults) return;
    const name = routes.has(READ_RESULT) ? `${RESERVED_NAME}_${READ_RESULT}` : READ_RESULT;
    if (!routes.has(name))
      routes.set(name, new Route('call', bindings.get(RESERVED_NAME) as ServerBinding, definition, policy, name));
  }

  get #limitsResults(): boolean {
    const { bindings, catalogs, names } = this.source;
    return [...bindings].some(
      ([server, binding]) => (names !== undefined || catalogs.has(server)) && limitsResults(binding),
    );
  }

  /** The name under which this caller can use `read_result`, unless policy rejects it. */
  get readResultName(): string | undefined {
    return [...this.routes('tools')].find(([, route]) => isReadResult(route) && !route.evaluator.isAlwaysRejected)?.[0];
  }

  renamesOf(server: string): ReturnType<typeof renamesOf> {
    const { bindings, catalogs, configuredServers } = this.source;
    const overrides = bindings.get(server)?.server.overrides;
    if (!overrides) return renamesOf({}, []);
    const switches = configuredServers?.get(server)?.written.toolSwitches;
    const tools = (catalogs.get(server)?.tools ?? []).map((tool) => tool.string('name') as string);
    const off = new Set(switches ? tools.filter((tool) => switchedOff(switches, tool)) : []);
    const found = renamesOf(
      overrides,
      tools.filter((tool) => !off.has(tool)),
    );
    // A tool that is switched off keeps its new name if that is free, so that commands and the console still find it.
    const taken = new Set([...tools, ...found.renames.values()]);
    for (const tool of off) {
      const wanted = Object.hasOwn(overrides, tool) ? overrides[tool]?.name : undefined;
      if (wanted === undefined || taken.has(wanted)) continue;
      taken.add(wanted);
      found.renames.set(tool, wanted);
    }
    return found;
  }

  /** The routes that a model may see. */
  offered(list: 'tools' | 'prompts'): [string, Route][] {
    return this.usable(list).filter(([, route]) => !route.isAppOnly);
  }

  /** What policy and pins allow, whether for a model or for an app. */
  usable(list: 'tools' | 'prompts'): [string, Route][] {
    const isWithheld = ({ server, name }: Route): boolean =>
      list === 'tools' && this.source.withheld.get(server)?.has(name) === true;
    return [...this.routes(list)].filter(([, route]) => !route.evaluator.isAlwaysRejected && !isWithheld(route));
  }

  /** Whether the servers' tools are unlisted and found by search. They can still be called by name. */
  get isSearchOnly(): boolean {
    const { expose, names } = this.source;
    if (!names || expose === 'all') return false;
    return expose === 'search' || this.serverToolCount > MAX_LISTED_TOOLS;
  }

  /** How many tools a model may see, apart from the gateway's own. */
  get serverToolCount(): number {
    return (this.#serverToolCount ??= this.offered('tools').filter(
      ([, { server }]) => server !== RESERVED_NAME,
    ).length);
  }

  /**
   * Undefined on a per-server endpoint. Servers that a member may not read are left out, so that no URI reveals their
   * names.
   */
  get resources(): ResourceRoutes | undefined {
    const { names, catalogs, bindings, policy, links } = this.source;
    const isRouted = ([server]: [string, Catalog]): boolean =>
      !policy.caller.isMember || !this.readEvaluator(bindings.get(server) as ServerBinding).isAlwaysRejected;
    return names && (this.#resources ??= new ResourceRoutes(new Map([...catalogs].filter(isRouted)), links));
  }

  readEvaluator(binding: ServerBinding): PolicyEvaluator {
    let evaluator = this.#readEvaluators.get(binding.key);
    if (!evaluator) {
      evaluator = this.source.policy.evaluatorFor(subjectOf('read', binding, ''));
      this.#readEvaluators.set(binding.key, evaluator);
    }
    return evaluator;
  }

  /** Applies the policy to every tool and prompt, in time slices. Whatever needs that afterwards is quick. */
  evaluate(): Promise<unknown> {
    const evaluate = async (): Promise<unknown> => {
      if (!this.#routes.has('tools'))
        await mapInSlices(this.source.catalogs, ([server, catalog]) =>
          this.#serverRoutes.set(server, this.#routesOf(server, catalog, 'tools')),
        );
      await yieldIfDue();
      return mapInSlices(
        [...this.routes('tools').values(), ...this.routes('prompts').values()],
        (route) => route.evaluator,
      );
    };
    return (this.#evaluated ??= evaluate());
  }

  /** The items of a list, as one array. */
  list(list: ListName, reader: ListReader): Json {
    const key = listKey(list, reader);
    let items = this.#lists.get(key);
    if (!items) {
      items = Json.of(this.#listSteps(list, reader).flatMap((step) => step()));
      this.#lists.set(key, items);
    }
    return items;
  }

  /** Builds in time slices what `list` would build at once. */
  prepareList(list: ListName, reader: ListReader): Promise<void> {
    const key = listKey(list, reader);
    const build = async (): Promise<void> => {
      await this.evaluate();
      const items = await mapInSlices(this.#listSteps(list, reader), (step) => step());
      if (!this.#lists.has(key)) this.#lists.set(key, Json.of(items.flat()));
      // Joining a long list uses up the slice, and the caller goes on to hash it or send it.
      await yieldIfDue();
    };
    const prepared = this.#preparedLists.get(key) ?? build();
    this.#preparedLists.set(key, prepared);
    return prepared;
  }

  /** Compares by checksum, because a thousand clients may compare the same two routing tables. */
  hasSame(list: ListName, reader: ListReader, other: RoutingTable): boolean {
    return other === this || other.#checksum(list, reader) === this.#checksum(list, reader);
  }

  #checksum(list: ListName, reader: ListReader): string {
    const items = this.list(list, reader);
    let checksum = this.#checksums.get(items);
    if (!checksum) {
      checksum = hash('sha256', items.text);
      this.#checksums.set(items, checksum);
    }
    return checksum;
  }

  /** Whether a model finds this tool in its list, rather than only by search. */
  isListed(name: string): boolean {
    const route = this.routes('tools').get(name);
    if (route && isReadResult(route)) return this.#limitsResults;
    return route !== undefined && (!this.isSearchOnly || compileGlobs(route.binding.server.alwaysExpose)(route.name));
  }

  /** A per-server endpoint stands in for the server itself, so it keeps input schemas as they are. */
  #isRewritten({ kind, binding }: Route): boolean {
    return kind === 'call' && this.source.names !== undefined && binding.server.upgradeSchemas;
  }

  /** Each step is short, and makes the next item or items of the list. */
  #listSteps(list: ListName, reader: ListReader): (() => Json | Json[])[] {
    if (list !== 'tools' && list !== 'prompts')
      return [...this.source.catalogs].map((entry) => () => this.#resourceItems(list, ...entry));
    const exposed = new Map(
      [...this.source.bindings].map(([name, { server }]) => [name, compileGlobs(server.alwaysExpose)]),
    );
    const isHiding = list === 'tools' && this.isSearchOnly;
    // A client that hosts apps needs their tools, and hides them from the model itself.
    const listed = this.usable(list).filter(([, { server, name, isAppOnly }]) =>
      isAppOnly ? hostsApps(reader) : !isHiding || exposed.get(server)?.(name),
    );
    // While no result can be cut, `read_result` would only cost tokens.
    const useful = this.#limitsResults ? listed : listed.filter(([, route]) => !isReadResult(route));
    return useful.map(([name, route]) => () => {
      const { offeredDefinition } = route;
      const definition = this.#isRewritten(route) ? portableTool(offeredDefinition).tool : offeredDefinition;
      const item = name === route.name ? definition : definition.with({ name });
      if (list === 'prompts') return item;
      const tool = route.binding.server.upgradeSchemas ? withCurrentDialect(item) : item;
      return reader.era === 'legacy' ? toolForLegacy(tool) : tool;
    });
  }

  #resourceItems(list: 'resources' | 'resourceTemplates' | 'skills', server: string, catalog: Catalog): Json[] {
    if (catalog[list].length === 0) return [];
    const { key } = LISTS[list];
    const evaluator = this.readEvaluator(this.source.bindings.get(server) as ServerBinding);
    return (evaluator.isAlwaysRejected ? [] : catalog[list]).flatMap((item) => {
      const uri = item.string(key) as string;
      if (key === 'uri' && evaluator.rejectsOutright({ uri })) return [];
      if (list === 'skills') return this.resources?.listedSkill(server, item) ?? item;
      const listed =
        list === 'resources' ? this.resources?.listedUri(server, uri) : this.resources?.listedTemplate(server, uri);
      return (listed ?? uri) === uri ? item : item.with({ [key]: listed });
    });
  }
}
