import { unavailable } from '../../connectors/connector.ts';
import type { Placement, PoolObserver } from '../../connectors/pool.ts';
import type { Upstream } from '../../connectors/upstream.ts';
import type { Json } from '../../protocol/json.ts';
import { digest } from '../../system/digest.ts';
import { Turns, within } from '../../system/waiting.ts';
import type { ToolChange } from '../pins/pins.ts';
import type { Catalog } from './catalog.ts';
import { type CatalogServices, KeptCatalog } from './kept-catalog.ts';

const DISCOVERIES_AT_ONCE = 6;

/** A server that hangs at start gives up its place in the queue after this long. */
const PATIENCE = 5000;

/** A server that failed at first sight is tried again this much later, and after that only when it is wanted. */
const RETRIES = [5000, 30_000, 120_000];

interface Entry {
  kept: KeptCatalog;
  discovery?: { done: Promise<void>; waitUntil?: number } | undefined;
  failedDiscoveries: number;
}

/** The catalogs of all configured servers, and the queue in which new ones are discovered. */
export class Catalogs implements PoolObserver {
  readonly #entries = new Map<string, Entry>();
  /** The same, by the digest of their key, which is how replicas name them. */
  readonly #byDigest = new Map<string, KeptCatalog>();
  readonly #turns = new Turns(DISCOVERIES_AT_ONCE, PATIENCE);

  constructor(private readonly services: CatalogServices) {
    const { replicas } = services;
    replicas.on('catalog', (stored: string) => void this.#byDigest.get(stored)?.storedElsewhere());
    replicas.on('pins', (server: string) => void this.#comparePins(server));
    replicas.onResume(() => void this.#resume());
  }

  get(placement: Placement): Catalog | undefined {
    return this.#kept(placement)?.catalog;
  }

  changes(placement: Placement): ToolChange[] {
    return this.#kept(placement)?.changes ?? [];
  }

  isDiscovering({ key }: Placement): boolean {
    return this.#entries.get(key)?.discovery !== undefined;
  }

  /** Takes the whole of a new config. */
  configure(placements: Placement[]): void {
    const keys = new Set(placements.map(({ key }) => key));
    this.remove([...this.#entries.keys()].filter((key) => !keys.has(key)));
    this.add(placements);
  }

  add(placements: Placement[]): void {
    for (const placement of placements) {
      const known = this.#kept(placement);
      if (known) {
        known.placement = placement;
        continue;
      }
      const kept = new KeptCatalog(placement, this.services);
      this.#entries.set(placement.key, { kept, failedDiscoveries: 0 });
      this.#byDigest.set(digest(placement.key), kept);
    }
  }

  remove(keys: string[]): void {
    for (const key of keys) {
      this.#entries.delete(key);
      this.#byDigest.delete(digest(key));
    }
  }

  /** Resolves when what is stored has been read. It starts no server. */
  async loaded(placements: Placement[]): Promise<void> {
    await Promise.all(placements.map(async (placement) => this.#kept(placement)?.loaded));
  }

  /** Starts discovering those that have no catalog, unless they failed a moment ago, and renewing those that expired. */
  async discover(placements: Placement[]): Promise<void> {
    await this.loaded(placements);
    for (const { key } of placements) {
      const entry = this.#entries.get(key);
      entry?.kept.renew();
      this.#discover(entry);
    }
  }

  /** Discovers them, and waits for that for up to `patience`. */
  async discovered(placements: Placement[], patience: number): Promise<void> {
    await this.discover(placements);
    await within(patience, Promise.all(placements.map(async ({ key }) => this.#entries.get(key)?.discovery?.done)));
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

  async probe(placement: Placement, { stayOpen = false } = {}): Promise<void> {
    await this.#kept(placement)?.probe(stayOpen);
  }

  async recheck(placement: Placement): Promise<void> {
    await this.#kept(placement)?.recheck();
  }

  /** Whether the running server still defines a tool so. It is started to find out, and throws if it cannot say. */
  async confirms(placement: Placement, definition: Json): Promise<boolean> {
    const kept = this.#kept(placement);
    if (kept && !kept.isCurrent && !(await kept.probe())) {
      const { backoff, lastError } = this.services.pool.history(placement);
      throw backoff ?? lastError?.error ?? unavailable(placement.server.name, 'did not list its tools.');
    }
    return kept?.catalog?.tools.some((tool) => tool === definition || tool.text === definition.text) ?? false;
  }

  async isWithheld(placement: Placement, name: string): Promise<boolean> {
    const isChanged = (): boolean => this.changes(placement).some(({ tool }) => tool === name);
    const kept = this.#kept(placement);
    if (isChanged()) await kept?.comparePins();
    // A review may have accepted it, so what the caller needs is the store and not a review.
    if (kept?.pinFault && isChanged()) throw kept.pinFault;
    return isChanged();
  }

  /** Accepts these definitions for every caller who has this server. */
  async accept({ server }: Placement, changes: ToolChange[]): Promise<void> {
    await this.services.pins.accept(server, changes);
    this.services.replicas.tell('pins', server.name);
    await this.#comparePins(server.name);
  }

  listsStale(key: string, upstream: Upstream): void {
    this.#entries.get(key)?.kept.listsStale(upstream);
  }

  rootsWanted(key: string): void {
    this.#entries.get(key)?.kept.rootsWanted();
  }

  async #comparePins(server: string): Promise<void> {
    for (const { kept } of this.#entries.values()) if (kept.placement.server.name === server) await kept.comparePins();
  }

  /** One at a time, so that a database that is just back is not flooded. */
  async #resume(): Promise<void> {
    for (const { kept } of this.#entries.values()) await kept.resume();
  }

  #kept({ key }: Placement): KeptCatalog | undefined {
    return this.#entries.get(key)?.kept;
  }

  #discover(entry: Entry | undefined): void {
    if (!entry || entry.discovery) return;
    const { kept } = entry;
    const isWanted = (): boolean => !kept.catalog && this.#kept(kept.placement) === kept;
    if (!isWanted() || this.services.pool.history(kept.placement).backoff) return;
    const done = this.#turns
      .run(async () => isWanted() && kept.probe())
      .then(() => {
        entry.discovery = undefined;
        const retry = kept.catalog ? undefined : RETRIES[entry.failedDiscoveries++];
        if (retry) setTimeout(() => this.#discover(entry), retry).unref();
      });
    entry.discovery = { done };
  }
}
