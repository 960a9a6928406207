import { unavailable } from '../../connectors/connector.ts';
import type { PoolObserver, ServerBinding } from '../../connectors/pool.ts';
import type { Upstream } from '../../connectors/upstream.ts';
import type { Client } from '../../protocol/call.ts';
import type { Json } from '../../protocol/json.ts';
import { digest } from '../../system/digest.ts';
import { Semaphore, waitAtMost } from '../../system/waiting.ts';
import { type CatalogServices, CatalogSync } from './catalog-sync.ts';
import type { Catalog } from './catalog.ts';
import { isStartingUp } from './late-tools.ts';
import type { ToolChange } from './pins/pins.ts';

const MAX_CONCURRENT_DISCOVERIES = 6;

/** A server that hangs at start gives up its place in the queue after this long. */
const QUEUE_SLOT_TIMEOUT_MS = 5000;

/** The delays before retrying a server whose first discovery failed. After the last, it is tried only on demand. */
const RETRY_DELAYS_MS = [5000, 30_000, 120_000];

/** How long a review waits for other callers' catalogs to follow it. */
const REFRESH_WAIT_MS = 3000;

interface Entry {
  sync: CatalogSync;
  discovery?: { done: Promise<void>; waitUntil?: number } | undefined;
  failedDiscoveries: number;
}

/** The catalogs of all configured servers, and the queue in which new ones are discovered. */
export class Catalogs implements PoolObserver {
  readonly #entries = new Map<string, Entry>();
  /** The same catalogs by the digest of their key, which is how replicas name them. */
  readonly #byDigest = new Map<string, CatalogSync>();
  readonly #semaphore = new Semaphore(MAX_CONCURRENT_DISCOVERIES, QUEUE_SLOT_TIMEOUT_MS);

  constructor(private readonly services: CatalogServices) {
    const { replicas } = services;
    replicas.on('catalog', (stored: string) => void this.#byDigest.get(stored)?.storedElsewhere());
    replicas.on('pins', (server: string) => void this.#comparePins(server));
    replicas.onResume(() => void this.#resume());
  }

  get(binding: ServerBinding): Catalog | undefined {
    return this.#syncOf(binding)?.catalog;
  }

  changes(binding: ServerBinding): ToolChange[] {
    return this.#syncOf(binding)?.changes ?? [];
  }

  isDiscovering({ key }: ServerBinding): boolean {
    return this.#entries.get(key)?.discovery !== undefined;
  }

  /** Applies a whole new config. */
  configure(bindings: ServerBinding[]): void {
    const keys = new Set(bindings.map(({ key }) => key));
    this.remove([...this.#entries.keys()].filter((key) => !keys.has(key)));
    this.add(bindings);
  }

  add(bindings: ServerBinding[]): void {
    for (const binding of bindings) {
      const known = this.#syncOf(binding);
      if (known) {
        known.binding = binding;
        continue;
      }
      const sync = new CatalogSync(binding, this.services);
      this.#entries.set(binding.key, { sync, failedDiscoveries: 0 });
      this.#byDigest.set(digest(binding.key), sync);
    }
  }

  remove(keys: string[]): void {
    for (const key of keys) {
      this.#entries.delete(key);
      this.#byDigest.delete(digest(key));
    }
  }

  /** Resolves when the stored catalogs have been read. It starts no server. */
  async loaded(bindings: ServerBinding[]): Promise<void> {
    await Promise.all(bindings.map(async (binding) => this.#syncOf(binding)?.loaded));
  }

  /**
   * Starts discovering servers that have no catalog, unless they are in backoff, and refreshing catalogs that have
   * expired.
   */
  async discover(bindings: ServerBinding[]): Promise<void> {
    await this.loaded(bindings);
    for (const { key } of bindings) {
      const entry = this.#entries.get(key);
      entry?.sync.refreshIfExpired();
      this.#discover(entry);
    }
  }

  /** Discovers the servers, and waits up to `timeout` for that to finish. */
  async discovered(bindings: ServerBinding[], timeout: number): Promise<void> {
    await this.discover(bindings);
    await waitAtMost(timeout, Promise.all(bindings.map(async ({ key }) => this.#entries.get(key)?.discovery?.done)));
  }

  /**
   * Waits for first discoveries. Each one delays list requests by at most `timeout` in total, however many requests
   * wait.
   */
  async ready(bindings: ServerBinding[], timeout: number): Promise<void> {
    await this.loaded(bindings);
    await Promise.all(
      bindings.map(async ({ key }) => {
        const entry = this.#entries.get(key);
        if (!entry?.discovery || entry.failedDiscoveries > 0) return;
        entry.discovery.waitUntil ??= Date.now() + timeout;
        await waitAtMost(entry.discovery.waitUntil - Date.now(), entry.discovery.done);
      }),
    );
  }

  async probe(binding: ServerBinding, { stayOpen = false } = {}): Promise<void> {
    await this.#syncOf(binding)?.probe(stayOpen);
  }

  /** Reads these servers' lists again, a few at a time. */
  async refresh(bindings: ServerBinding[]): Promise<void> {
    await Promise.all(bindings.map((binding) => this.#semaphore.run(() => this.probe(binding))));
  }

  async recheck(binding: ServerBinding, client: Client, isFound: () => boolean): Promise<void> {
    await this.#syncOf(binding)?.recheck(client, isFound);
  }

  /** If the server adds its tools after its handshake, returns a promise that it has started and has them all. */
  toolsReady(binding: ServerBinding, upstream: Upstream): Promise<void> | undefined {
    const sync = this.#syncOf(binding);
    if (!sync?.catalog?.addsToolsLate || (upstream.connection && !isStartingUp(upstream))) return undefined;
    return upstream.connect().then(() => sync.settled());
  }

  /**
   * Whether the running server still has this tool definition. Starts the server if necessary, and throws if it cannot
   * list its tools.
   */
  async confirms(binding: ServerBinding, definition: Json): Promise<boolean> {
    const sync = this.#syncOf(binding);
    if (sync && !sync.isCurrent && !(await sync.probe())) {
      const { backoff, lastError } = this.services.pool.history(binding);
      throw backoff ?? lastError?.error ?? unavailable(binding.server.name, 'did not list its tools.');
    }
    return sync?.catalog?.tools.some((tool) => tool === definition || tool.text === definition.text) ?? false;
  }

  async isWithheld(binding: ServerBinding, name: string): Promise<boolean> {
    const isChanged = (): boolean => this.changes(binding).some(({ tool }) => tool === name);
    const sync = this.#syncOf(binding);
    if (isChanged()) await sync?.comparePins();
    if (isChanged() && sync?.needsDiscovery) await sync.probe();
    // A review may have accepted the change, so report the store's error instead of asking for a review.
    if (sync?.pinError && isChanged()) throw sync.pinError;
    return isChanged();
  }

  /** Accepts these definitions for every caller who has this server. */
  async accept({ server }: ServerBinding, changes: ToolChange[]): Promise<void> {
    await this.services.pins.accept(server, changes);
    this.services.replicas.sendBestEffort('pins', server.name);
    await this.#comparePins(server.name);
  }

  listsStale(key: string, upstream: Upstream): void {
    this.#entries.get(key)?.sync.listsStale(upstream);
  }

  rootsWanted(key: string): void {
    this.#entries.get(key)?.sync.rootsWanted();
  }

  /** A catalog that matched the old pins is probably out of date. It is read again, or its tools would be withheld. */
  async #comparePins(server: string): Promise<void> {
    const outdated: ServerBinding[] = [];
    for (const { sync } of this.#entries.values()) {
      if (sync.binding.server.name !== server) continue;
      const known = new Set(sync.changes.map(({ tool }) => tool));
      await sync.comparePins();
      if (sync.changes.some(({ tool }) => !known.has(tool))) outdated.push(sync.binding);
    }
    await waitAtMost(REFRESH_WAIT_MS, this.refresh(outdated));
  }

  /** Resumes one catalog at a time, so that a database that has just recovered is not flooded. */
  async #resume(): Promise<void> {
    for (const { sync } of this.#entries.values()) await sync.resume();
  }

  #syncOf({ key }: ServerBinding): CatalogSync | undefined {
    return this.#entries.get(key)?.sync;
  }

  #discover(entry: Entry | undefined): void {
    if (!entry || entry.discovery) return;
    const { sync } = entry;
    const isWanted = (): boolean => sync.needsDiscovery && this.#syncOf(sync.binding) === sync;
    if (!isWanted() || this.services.pool.history(sync.binding).backoff) return;
    const done = this.#semaphore
      .run(async () => isWanted() && sync.probe())
      .then(() => {
        entry.discovery = undefined;
        const retry = sync.catalog ? undefined : RETRY_DELAYS_MS[entry.failedDiscoveries++];
        if (retry) setTimeout(() => this.#discover(entry), retry).unref();
      });
    entry.discovery = { done };
  }
}
