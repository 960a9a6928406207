import { setTimeout as sleep } from 'node:timers/promises';
import type { Limits } from '../../config/servers-schema.ts';
import type { Connection } from '../../connectors/connection.ts';
import { unavailable } from '../../connectors/connector.ts';
import type { Pool, ServerBinding } from '../../connectors/pool.ts';
import { DISCOVERY_IDLE_TIMEOUT_MS, type Upstream } from '../../connectors/upstream.ts';
import type { Client } from '../../protocol/call.ts';
import { GatewayError } from '../../protocol/errors.ts';
import { digest } from '../../system/digest.ts';
import { errorText } from '../../system/error-text.ts';
import type { Log } from '../../system/log.ts';
import type { Secrets } from '../../system/secrets.ts';
import { queueInSlices } from '../../system/time-slices.ts';
import { Semaphore } from '../../system/waiting.ts';
import type { Replicas } from '../replicas/replicas.ts';
import { buildCatalog, reportOf, withModernParts } from './build-catalog.ts';
import type { Catalog } from './catalog.ts';
import type { LastErrors } from './last-errors.ts';
import { isStartingUp, isUnfinished, lacksAny, listeningTime } from './late-tools.ts';
import type { Pins, ToolChange } from './pins/pins.ts';
import { type ReadLists, readLists } from './read-lists.ts';
import type { CatalogTable } from './table.ts';

/** Change notifications within this time are handled as one change. */
const DEBOUNCE_MS = 40;
/** How often a server that adds its tools late is asked for them while it starts up. */
const STARTUP_POLL_MS = 200;
/** Without a change notification, lists are read no more often than this. */
const MIN_TTL_MS = 1000;

export interface CatalogServices {
  table: CatalogTable;
  /** Called when nothing is stored for a server. Resolves with whether it found a catalog in an older form. */
  migrate: (binding: ServerBinding) => Promise<boolean>;
  lastErrors: LastErrors;
  pins: Pins;
  pool: Pool;
  replicas: Replicas;
  log: Log;
  secrets: Secrets;
  limits: () => Limits;
  onChange: (binding: ServerBinding) => void;
}

/** Keeps one server's catalog in sync with the store and with any open connection. */
export class CatalogSync {
  catalog: Catalog | undefined;
  /** The tools that differ from their pins. Always updated together with `catalog`. */
  changes: ToolChange[] = [];
  /** Why the pins could not be read, if `changes` was computed without them. */
  pinError: Error | undefined;
  /** Resolves when the stored catalog has been read. */
  readonly loaded: Promise<void>;
  #refresh: Promise<void> | undefined;
  #reading: Connection | undefined;
  /** The upstream whose lists are to be read next. */
  #stale: Upstream | undefined;
  #readAt = 0;
  #expiresAt = Infinity;
  #isUnsaved = false;
  #readings = 0;
  readonly #loads = new Semaphore(1);
  #readFrom: WeakRef<Connection> | undefined;

  constructor(
    public binding: ServerBinding,
    private readonly services: CatalogServices,
  ) {
    const lastError = services.lastErrors.follow(binding, services.pool.history(binding));
    this.loaded = queueInSlices(() => this.#load()).then(() => lastError);
  }

  /** Whether the catalog was read from a connection that is still open, and no change has been announced since. */
  get isCurrent(): boolean {
    return this.#refresh === undefined && this.#readFrom?.deref()?.peer.isOpen === true;
  }

  /**
   * Whether the server should be started to read its lists: there are none, or the stored ones look unfinished or would
   * have a tool withheld. They may be from before a review or an upgrade that this caller was not connected for.
   */
  get needsDiscovery(): boolean {
    if (!this.catalog) return true;
    const withholds = this.binding.server.pin === 'block' && this.changes.length > 0;
    return this.#readings === 0 && (withholds || isUnfinished(this.catalog));
  }

  /** Waits for any refresh in progress. If there is no catalog yet, it discovers one. */
  async settled(): Promise<void> {
    await this.loaded;
    if (!this.catalog) await this.probe();
    // Wait twice, because a change announced during a refresh starts one more refresh.
    await this.#refresh;
    await this.#refresh;
  }

  /**
   * Connects if necessary and reads the lists now. Resolves with whether that worked. If not, the server's history has
   * the error.
   */
  async probe(stayOpen = false): Promise<boolean> {
    await this.loaded;
    return this.#probe(this.#connected() ?? this.services.pool.upstream(this.binding), stayOpen);
  }

  async #probe(upstream: Upstream, stayOpen: boolean): Promise<boolean> {
    const release = upstream.hold(stayOpen);
    try {
      for (;;) {
        const connection = await upstream.connect();
        const { generation } = upstream;
        // A refresh in progress may be for another connection, which may have hung or may list other tools.
        for (let waits = 0; this.#refresh && this.#reading !== connection && waits < 2; waits++) await this.#refresh;
        if (!this.#refresh) this.listsStale(upstream);
        await this.#refresh;
        if (generation === upstream.generation || upstream.isRetired) return this.#readFrom !== undefined;
      }
    } catch {
      return false;
    } finally {
      release();
    }
  }

  /**
   * Looks for a name that the catalog lacks. A server may have gained it while it was stopped, or without announcing it,
   * or may have it only in the client's era. So this reads the lists again, at most once a second.
   */
  async recheck(client: Client, isFound: () => boolean): Promise<void> {
    await this.settled();
    if (!this.catalog || isFound()) return;
    const { pool } = this.services;
    const era = pool.eraFor(this.binding, client);
    const isRecent = Date.now() - this.#readAt <= MIN_TTL_MS && this.isCurrent;
    if (isRecent && this.#readFrom?.deref()?.handshake.era === era) return;
    const { session } = client.channel;
    const open = [...(session ? pool.usedBy(this.binding, session) : []), ...pool.upstreams(this.binding)];
    const upstream =
      open.find((one) => one.connection && one.era === era) ??
      pool.upstream(this.binding, era === this.catalog.detected.era ? undefined : client);
    await this.#probe(upstream, false);
  }

  /**
   * Refreshes lists whose `ttlMs` has expired, if the server is running. This does not wait, because clients are
   * notified of any change.
   */
  refreshIfExpired(): void {
    const upstream = Date.now() > this.#expiresAt ? this.#connected() : undefined;
    if (!upstream) return;
    this.#expiresAt = Date.now() + MIN_TTL_MS;
    if (!this.#refresh) this.listsStale(upstream);
  }

  listsStale(upstream: Upstream): void {
    if (!upstream.connection) return;
    this.#stale = upstream;
    this.#reading ??= upstream.connection;
    this.#refresh ??= this.#refreshFrom(upstream, upstream.connection).finally(() => {
      const stale = this.#stale;
      this.#refresh = this.#reading = this.#stale = undefined;
      if (stale) this.listsStale(stale);
    });
  }

  rootsWanted(): void {
    this.services.pool.history(this.binding).usesRoots = true;
    if (this.catalog?.usesRoots !== false) return;
    this.catalog = { ...this.catalog, usesRoots: true };
    void this.#save(this.catalog);
  }

  /** Reads the pins again after a review, which may have run in another process. */
  async comparePins(): Promise<void> {
    const { catalog } = this;
    const changes = catalog ? await this.#changesIn(catalog) : [];
    if (catalog?.tools !== this.catalog?.tools) return;
    const isSame = changes.map(({ tool }) => tool).join() === this.changes.map(({ tool }) => tool).join();
    this.changes = changes;
    if (!isSame) this.services.onChange(this.binding);
  }

  /**
   * Called when another replica has stored this catalog. If the server is also running here, its lists are read
   * directly instead.
   */
  async storedElsewhere(): Promise<void> {
    await this.loaded;
    const upstream = this.#connected();
    if (upstream) this.listsStale(upstream);
    else await this.#loads.run(() => this.#load());
  }

  /** Catches up with the store after an outage. */
  async resume(): Promise<void> {
    await this.loaded;
    await (this.catalog && this.#isUnsaved ? this.#save(this.catalog) : this.storedElsewhere());
    await this.comparePins();
  }

  #connected(): Upstream | undefined {
    return this.services.pool.upstreams(this.binding).find(({ connection }) => connection);
  }

  /** Never rejects. */
  async #load(): Promise<void> {
    const { table, migrate, pool, onChange } = this.services;
    const readAt = this.#readAt;
    const catalog = await table
      .load(this.binding)
      .then(async (stored) => stored ?? ((await migrate(this.binding)) ? table.load(this.binding) : undefined))
      .catch((error: unknown) => this.#warn(`Cannot read the stored catalog: ${errorText(error)}`));
    if (!catalog) return;
    const history = pool.history(this.binding);
    history.detected = catalog.detected;
    history.usesRoots = catalog.usesRoots;
    const changes = await this.#changesIn(catalog);
    // Lists that were read from the server meanwhile are newer than the stored ones.
    if (this.catalog && (this.#refresh || this.#readAt !== readAt)) return;
    this.catalog = catalog;
    this.changes = changes;
    this.#readFrom = undefined;
    onChange(this.binding);
  }

  async #changesIn({ tools }: Catalog): Promise<ToolChange[]> {
    const { pins } = this.services;
    try {
      const changes = await pins.compare(this.binding.server, tools);
      this.pinError = undefined;
      return changes;
    } catch (error) {
      if (!this.pinError) this.#warn(`Cannot read the pins: ${errorText(error)}`);
      this.pinError = error as Error;
      return pins.compareFromMemory(this.binding.server, tools);
    }
  }

  async #refreshFrom(upstream: Upstream, connection: Connection): Promise<void> {
    const release = upstream.hold();
    const { generation } = upstream;
    try {
      await upstream.listening;
      if (this.catalog) await sleep(DEBOUNCE_MS);
      if (this.#stale === upstream) this.#stale = undefined;
      await this.#read(connection, upstream);
      this.#readAt = Date.now();
      this.#readFrom = new WeakRef(connection);
    } catch (error) {
      this.#readFrom = undefined;
      if (generation !== upstream.generation) return;
      const { server, history } = upstream;
      const cause =
        error instanceof GatewayError
          ? error
          : unavailable(server.name, `sent a list that cannot be read: ${errorText(error)}`);
      cause.message = this.#withoutOwnKeys(cause.message);
      if (!this.catalog) history.failedToStart(cause);
      else if (connection.peer.isOpen) history.recordError(cause);
      if (connection.peer.isOpen) this.#warn(cause.message);
    } finally {
      release();
    }
  }

  async #read(connection: Connection, upstream: Upstream): Promise<void> {
    const { listPages, messageSize } = this.services.limits();
    const limits = { listPages, messageSize, timeout: upstream.server.startTimeout };
    const reading = ++this.#readings;
    let { lists, complete } = await readLists(connection, this.catalog, limits);
    while (this.catalog?.addsToolsLate && isStartingUp(upstream) && lacksAny(lists.tools, this.catalog.tools)) {
      await sleep(STARTUP_POLL_MS);
      ({ lists, complete } = await readLists(connection, this.catalog, limits));
    }
    await this.#apply(connection, upstream, lists);
    const listen = (time: number): void => {
      upstream.discoveryIdleTimeout = Math.max(time, DISCOVERY_IDLE_TIMEOUT_MS);
    };
    const usual = listeningTime(this.catalog as Catalog);
    listen(complete ? limits.timeout : usual);
    void complete
      ?.then(async (all) => {
        await this.#refresh;
        if (reading === this.#readings) await this.#apply(connection, upstream, all);
        listen(usual);
        upstream.checkIdle();
      })
      .catch(() => {});
  }

  async #apply(connection: Connection, upstream: Upstream, lists: ReadLists): Promise<void> {
    const { limits, pins, onChange } = this.services;
    const { server, history, roots } = upstream;
    const stored = this.catalog;
    this.#expiresAt = Date.now() + Math.max(lists.lifetime, MIN_TTL_MS);
    let report = reportOf(connection, lists, this.services.secrets);
    // Resources that a server lists for one client's roots must not reach the other clients that share this catalog.
    if (roots && stored)
      report = { ...report, resources: stored.resources, resourceTemplates: stored.resourceTemplates };
    if (history.detected?.era === 'modern' && report.detected.era === 'legacy')
      report = withModernParts(report, history.detected, stored);
    if (stored) {
      const hasGrown = this.#readFrom?.deref() === connection && lacksAny(stored.tools, report.tools);
      const hasNotShrunk = stored.addsToolsLate && !lacksAny(report.tools, stored.tools);
      report.addsToolsLate = (hasGrown && isStartingUp(upstream)) || hasNotShrunk;
    }
    const catalog = await buildCatalog(report, stored, limits().nesting);
    if (!catalog) return;
    for (const warning of catalog.warnings) this.#warn(warning);

    const changes = await this.#changesIn(catalog);
    if (changes.length > 0 && !this.pinError)
      this.#warn(
        `Tools have changed: ${changes.map(({ tool }) => tool).join(', ')}. See \`gateway review ${server.name}\`.`,
      );
    // A remembered answer only applies to the definition that it was given for, so this is only cleanup and may fail.
    await pins.forgetAnswers(server, changes).catch(() => {});
    this.catalog = { ...catalog, usesRoots: history.usesRoots };
    this.changes = changes;
    onChange(this.binding);
    await this.#save(this.catalog);
  }

  async #save(catalog: Catalog): Promise<void> {
    const { table, replicas } = this.services;
    try {
      await table.save(this.binding, catalog);
      await replicas.send('catalog', digest(this.binding.key));
      this.#isUnsaved = false;
    } catch (error) {
      this.#isUnsaved = true;
      this.#warn(`Cannot store the catalog: ${errorText(error)}`);
    }
  }

  #warn(message: string): void {
    this.services.log.warn({ server: this.binding.server.name }, this.#withoutOwnKeys(message));
  }

  #withoutOwnKeys(text: string): string {
    return this.services.secrets.forServer(this.binding.server.userSecrets?.values).redact(text);
  }
}
