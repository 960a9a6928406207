import type { Caller, Config } from '../../config/load.ts';
import { RESERVED_NAME, type Settings } from '../../config/servers-schema.ts';
import type { ViewOptions } from '../../config/view-options.ts';
import type { ServerBinding } from '../../connectors/pool.ts';
import type { LoadedPolicy } from '../../policy/load.ts';
import type { Catalog } from './catalog.ts';
import type { Catalogs } from './catalogs.ts';
import type { Naming } from './names.ts';
import { findProfile, type ProfileFilter, profileFilter } from './profiles.ts';
import { ResourceLinks } from './resource-routes.ts';
import { limitsResults, RoutingTable } from './routing-table.ts';

/** The config and policy of one caller at one moment. A call keeps the snapshot that it started with. */
export interface Snapshot extends LoadedPolicy {
  config: Config;
  settings: Settings;
  bindings: Map<string, ServerBinding>;
}

export interface ViewOwner {
  readonly caller: Caller;
  readonly snapshot: Snapshot;
}

/** Changes come in bursts, from a file save or from many servers being discovered, so they are announced together. */
const DEBOUNCE_MS = 25;

/** While servers are being discovered, the routing table may change faster than it can be prepared. */
const MAX_PREPARATIONS = 3;

/**
 * What one caller sees at one endpoint: all their servers with prefixed tool names, or `only` one server with its
 * original names.
 */
export class EndpointView {
  isServing = false;
  readonly #links = new ResourceLinks();
  readonly #listeners = new Set<() => void>();
  #routing: RoutingTable | undefined;
  #isAnnouncing = false;
  #forEditor: { from: Snapshot; snapshot: Snapshot } | undefined;
  #narrowed: { from: Snapshot; snapshot: Snapshot; filter: ProfileFilter } | undefined;

  constructor(
    private readonly owner: ViewOwner,
    private readonly catalogs: Catalogs,
    readonly only: string | undefined,
    readonly options: ViewOptions,
  ) {}

  get caller(): Caller {
    return this.owner.caller;
  }

  /** Under a profile it has only that profile's servers, so no name, URI or task id can lead to another. */
  get snapshot(): Snapshot {
    const snapshot = this.#editorsSnapshot;
    const { profile } = this.options;
    if (profile === undefined) return snapshot;
    if (this.#narrowed?.from === snapshot) return this.#narrowed.snapshot;
    const filter = profileFilter(findProfile(snapshot.settings, profile));
    const kept = <T>(byServer: ReadonlyMap<string, T>): Map<string, T> =>
      new Map([...byServer].filter(([server]) => filter.hasServer(server)));
    const config = { ...snapshot.config, configuredServers: kept(snapshot.config.configuredServers) };
    this.#narrowed = { from: snapshot, filter, snapshot: { ...snapshot, config, bindings: kept(snapshot.bindings) } };
    return this.#narrowed.snapshot;
  }

  /** Only the gateway's owner can name an editor, because that lifts rules. */
  get #editorsSnapshot(): Snapshot {
    const { snapshot, caller } = this.owner;
    const { editor } = this.options;
    if (editor === undefined || caller.isMember || caller.isGuest) return snapshot;
    if (this.#forEditor?.from !== snapshot)
      this.#forEditor = { from: snapshot, snapshot: { ...snapshot, policy: snapshot.policy.forEditor(editor) } };
    return this.#forEditor.snapshot;
  }

  /** How this endpoint's names are made. A per-server endpoint does not use it. */
  get naming(): Naming {
    const { names } = this.owner.snapshot.settings;
    return this.options.names === 'short' ? { ...names, prefix: '', shortensServer: true } : names;
  }

  get bindings(): ServerBinding[] {
    const all = [...this.snapshot.bindings.values()];
    return this.only === undefined ? all : all.filter(({ server }) => server.name === this.only);
  }

  /** The servers whose catalogs it needs. A per-server endpoint needs the gateway's own for `read_result`. */
  get #sources(): ServerBinding[] {
    const { bindings } = this;
    return this.only !== undefined && bindings.some(limitsResults) ? [...bindings, this.#ownServer] : bindings;
  }

  get #ownServer(): ServerBinding {
    return this.snapshot.bindings.get(RESERVED_NAME) as ServerBinding;
  }

  get routing(): RoutingTable {
    // The snapshot is read first, because that drops the table if there has been a reload.
    const { bindings, policy, settings } = this.snapshot;
    if (this.#routing) return this.#routing;
    const catalogs = new Map<string, Catalog>();
    const withheld = new Map<string, Set<string>>();
    for (const binding of this.bindings) {
      const catalog = this.catalogs.get(binding);
      if (catalog) catalogs.set(binding.server.name, catalog);
      if (binding.server.pin !== 'block') continue;
      withheld.set(binding.server.name, new Set(this.catalogs.changes(binding).map(({ tool }) => tool)));
    }
    const names = this.only === undefined ? this.naming : undefined;
    return (this.#routing = new RoutingTable({
      bindings,
      // Names depend on the whole config, so that a tool has the same name in every profile.
      configuredServers: this.owner.snapshot.config.configuredServers,
      profile: this.#narrowed?.filter,
      catalogs,
      ownTools: this.catalogs.get(this.#ownServer)?.tools,
      withheld,
      policy,
      names,
      expose: this.options.expose ?? settings.expose,
      links: this.#links,
    }));
  }

  /** From now on, servers that have no catalog are discovered in the background. */
  serve(): this {
    this.isServing = true;
    void this.catalogs.discover(this.#sources);
    return this;
  }

  /** For a client that calls a tool before it has asked for any list. */
  discoverOwnTools(): Promise<void> {
    return this.catalogs.discovered([this.#ownServer], this.snapshot.settings.limits.discoveryWait);
  }

  /** The routing table from stored catalogs alone. It never waits for a server. */
  async stored(): Promise<RoutingTable> {
    await this.catalogs.loaded(this.#sources);
    return this.routing;
  }

  /**
   * A handshake waits for no server, except on a per-server endpoint, where the gateway reports that server's
   * capabilities.
   */
  async forHandshake(): Promise<RoutingTable> {
    await (this.only === undefined ? this.stored() : this.ready());
    return this.prepared();
  }

  /**
   * The current routing table, after `prepare` has filled its caches in time slices. Use this before reading every route,
   * which in a large table would otherwise delay all calls.
   */
  async prepared(prepare = (routing: RoutingTable): Promise<unknown> => routing.evaluate()): Promise<RoutingTable> {
    for (let attempts = 0; attempts < MAX_PREPARATIONS; attempts++) {
      const { routing } = this;
      await prepare(routing);
      if (routing === this.routing) break;
    }
    return this.routing;
  }

  /** The routing table, after giving new servers a few seconds to be discovered. */
  async ready(): Promise<RoutingTable> {
    await this.catalogs.discover(this.#sources);
    await this.catalogs.ready(this.#sources, this.snapshot.settings.limits.discoveryWait);
    return this.routing;
  }

  /** The listener is called when the routing table may have changed. Returns a function that removes the listener. */
  onChange(listener: () => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  invalidate(configChanged: boolean): void {
    this.#routing = undefined;
    if (configChanged && this.isServing) void this.catalogs.discover(this.#sources);
    if (this.#isAnnouncing || this.#listeners.size === 0) return;
    this.#isAnnouncing = true;
    setTimeout(() => void this.#announce(), DEBOUNCE_MS).unref();
  }

  /**
   * Waits for an edited server to be discovered again, so that clients do not see its tools disappear and come back.
   */
  async #announce(): Promise<void> {
    await this.catalogs.ready(this.#sources, this.snapshot.settings.limits.discoveryWait);
    this.#isAnnouncing = false;
    for (const listener of this.#listeners) listener();
  }
}
