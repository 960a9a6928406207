import { setTimeout as sleep } from 'node:timers/promises';
import type { Limits } from '../../config/servers-schema.ts';
import type { Connection } from '../../connectors/connection.ts';
import { unavailable } from '../../connectors/connector.ts';
import type { Placement, Pool, PoolObserver } from '../../connectors/pool.ts';
import type { Upstream } from '../../connectors/upstream.ts';
import { GatewayError } from '../../protocol/errors.ts';
import { Json } from '../../protocol/json.ts';
import { digest } from '../../system/digest.ts';
import { errorText } from '../../system/error-text.ts';
import type { Log } from '../../system/log.ts';
import { Turns, within } from '../../system/waiting.ts';
import { type Catalog, LIST_NAMES, readLists } from './catalog.ts';
import type { CatalogTable } from './table.ts';

const DISCOVERIES_AT_ONCE = 6;

/** A server that hangs at start gives up its place in the queue after this long. */
const PATIENCE = 5000;

/** A burst of change notices is one change. */
const BURST = 40;

/** A server that failed at first sight is tried again this much later, and after that only when it is wanted. */
const RETRIES = [5000, 30_000, 120_000];

const MOST_WARNINGS = 20;

interface Entry {
  placement: Placement;
  catalog: Catalog | undefined;
  loading: Promise<void> | undefined;
  discovery: { done: Promise<void>; waitUntil?: number } | undefined;
  failedDiscoveries: number;
  refresh: Promise<void> | undefined;
  /** The upstream whose lists are to be read next. */
  stale: Upstream | undefined;
  readAt: number;
}

export interface CatalogsOptions {
  table: CatalogTable;
  pool: Pool;
  log: Log;
  limits: () => Limits;
  onChange: () => void;
}

/** The catalog of every configured server: read from the store, discovered once, and refreshed on each connection. */
export class Catalogs implements PoolObserver {
  readonly #entries = new Map<string, Entry>();
  readonly #turns = new Turns(DISCOVERIES_AT_ONCE, PATIENCE);

  constructor(private readonly options: CatalogsOptions) {}

  get({ key }: Placement): Catalog | undefined {
    return this.#entries.get(key)?.catalog;
  }

  isDiscovering({ key }: Placement): boolean {
    return this.#entries.get(key)?.discovery !== undefined;
  }

  /** Takes the whole of a new config. */
  configure(placements: Placement[]): void {
    const keys = new Set(placements.map(({ key }) => key));
    for (const key of this.#entries.keys()) if (!keys.has(key)) this.#entries.delete(key);
    for (const placement of placements) {
      const entry = this.#entries.get(placement.key) ?? this.#add(placement);
      entry.placement = placement;
    }
  }

  /** Resolves when what is stored has been read. It starts no server. */
  async loaded(placements: Placement[]): Promise<void> {
    await Promise.all(placements.map(async ({ key }) => this.#entries.get(key)?.loading));
  }

  /** Starts discovering those that have no catalog, unless they failed a moment ago. */
  async discover(placements: Placement[]): Promise<void> {
    await this.loaded(placements);
    for (const { key } of placements) this.#discover(this.#entries.get(key));
  }

  async discovered(placements: Placement[]): Promise<void> {
    await Promise.all(placements.map(async ({ key }) => this.#entries.get(key)?.discovery?.done));
  }

  /** Waits for first discoveries. Each holds up lists for one stretch of `patience` in all, however many ask. */
  async ready(placements: Placement[], patience: number): Promise<void> {
    await this.loaded(placements);
    await Promise.all(
      placements.map(async ({ key }) => {
        const entry = this.#entries.get(key);
        if (!entry?.discovery || entry.failedDiscoveries > 0) return;
        entry.discovery.waitUntil ??= Date.now() + patience;
        await within(entry.discovery.waitUntil - Date.now(), entry.discovery.done);
      }),
    );
  }

  /** Resolves when the catalog is as current as it is about to be. A first discovery skips the queue for it. */
  async settled(placement: Placement): Promise<void> {
    const entry = this.#entries.get(placement.key);
    await entry?.loading;
    if (entry && !entry.catalog) await this.probe(placement);
    // A change announced while the lists were being read starts one more reading.
    await entry?.refresh;
    await entry?.refresh;
  }

  /** Connects if need be and reads the lists now. A failure is in the server's history. */
  async probe(placement: Placement, { stayOpen = false } = {}): Promise<void> {
    const entry = this.#entries.get(placement.key);
    if (!entry) return;
    await entry.loading;
    const { pool } = this.options;
    const upstream = pool.upstreams(placement).find(({ connection }) => connection) ?? pool.upstream(placement);
    const release = upstream.hold(stayOpen);
    try {
      await upstream.connect();
      if (!entry.refresh) this.listsStale(placement.key, upstream);
      await entry.refresh;
    } catch {
      // The upstream has recorded and logged it.
    } finally {
      release();
    }
  }

  /** A running server may have gained a tool without saying so. Looks, but not more than once a second. */
  async recheck(placement: Placement): Promise<void> {
    const entry = this.#entries.get(placement.key);
    const isRunning = this.options.pool.upstreams(placement).some(({ connection }) => connection);
    await (entry && isRunning && Date.now() - entry.readAt > 1000 ? this.probe(placement) : this.settled(placement));
  }

  listsStale(key: string, upstream: Upstream): void {
    const entry = this.#entries.get(key);
    if (!entry || !upstream.connection) return;
    entry.stale = upstream;
    entry.refresh ??= this.#refresh(entry, upstream).finally(() => {
      const { stale } = entry;
      entry.refresh = entry.stale = undefined;
      if (stale) this.listsStale(key, stale);
    });
  }

  rootsWanted(key: string): void {
    const entry = this.#entries.get(key);
    if (!entry) return;
    this.options.pool.history(entry.placement).usesRoots = true;
    if (entry.catalog?.usesRoots === false) void this.#store(entry, { ...entry.catalog, usesRoots: true });
  }

  #add(placement: Placement): Entry {
    const { table, pool, log, onChange } = this.options;
    const entry = { placement, failedDiscoveries: 0, readAt: 0 } as Entry;
    this.#entries.set(placement.key, entry);
    entry.loading = table
      .load(placement)
      .then((catalog) => {
        if (!catalog) return;
        entry.catalog = catalog;
        Object.assign(pool.history(placement), { verdict: catalog.verdict, usesRoots: catalog.usesRoots });
        onChange();
      })
      .catch((error: unknown) =>
        log.warn({ server: placement.server.name }, `Cannot read the stored catalog: ${errorText(error)}`),
      )
      .finally(() => (entry.loading = undefined));
    return entry;
  }

  #discover(entry: Entry | undefined): void {
    if (!entry || entry.catalog || entry.discovery || this.#entries.get(entry.placement.key) !== entry) return;
    if (this.options.pool.history(entry.placement).backoff) return;
    const done = this.#turns
      .run(async () => (entry.catalog ? undefined : this.probe(entry.placement)))
      .then(() => {
        entry.discovery = undefined;
        const retry = entry.catalog ? undefined : RETRIES[entry.failedDiscoveries++];
        if (retry) setTimeout(() => this.#discover(entry), retry).unref();
      });
    entry.discovery = { done };
  }

  async #refresh(entry: Entry, upstream: Upstream): Promise<void> {
    const { connection } = upstream;
    if (!connection) return;
    const release = upstream.hold();
    try {
      await upstream.listening;
      if (entry.catalog) await sleep(BURST);
      if (entry.stale === upstream) entry.stale = undefined;
      await this.#read(entry, connection, upstream);
    } catch (error) {
      this.#failed(entry, upstream, connection, error);
    } finally {
      release();
    }
  }

  #failed(entry: Entry, upstream: Upstream, connection: Connection, error: unknown): void {
    const { name } = upstream.server;
    const fault =
      error instanceof GatewayError ? error : unavailable(name, `sent a list that cannot be read: ${errorText(error)}`);
    if (!entry.catalog) upstream.history.failedToStart(fault);
    else if (connection.peer.isOpen) upstream.history.lastError = { error: fault, time: Date.now() };
    if (connection.peer.isOpen) this.options.log.warn({ server: name }, fault.message);
  }

  async #read(entry: Entry, connection: Connection, { server, history }: Upstream): Promise<void> {
    const limits = this.options.limits();
    const { warnings, ...lists } = await readLists(connection, entry.catalog, {
      ...limits,
      timeout: server.startTimeout,
    });
    entry.readAt = Date.now();
    const { era, capabilities, info, instructions } = connection.greeting;
    const verdict = { era, transport: connection.peer.transport.kind };
    const said = { ...lists, verdict, capabilities, info, instructions, warnings };
    const mark = digest([Json.of(said).text, limits.nesting]);
    if (mark === entry.catalog?.digest) return;

    const { repairList } = await import('./repair.ts');
    const mirrorsHeaders = era === 'modern' && verdict.transport === 'http';
    const warn = (message: string): void => {
      if (warnings.length < MOST_WARNINGS) warnings.push(message);
    };
    const catalog: Catalog = { ...said, usesRoots: history.usesRoots, digest: mark };
    for (const list of LIST_NAMES)
      catalog[list] = repairList(list, lists[list], { nesting: limits.nesting, mirrorsHeaders, warn });
    for (const warning of warnings) this.options.log.warn({ server: server.name }, warning);
    await this.#store(entry, { ...catalog, usesRoots: history.usesRoots });
  }

  async #store(entry: Entry, catalog: Catalog): Promise<void> {
    const { table, log, onChange } = this.options;
    entry.catalog = catalog;
    onChange();
    await table.save(entry.placement, catalog).catch((error: unknown) => {
      log.warn({ server: entry.placement.server.name }, `Cannot store the catalog: ${errorText(error)}`);
    });
  }
}
