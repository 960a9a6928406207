import type { LockedPackage } from '../../../config/lock-file.ts';
import { type PackageEntry, packageEntryOf } from '../../../connectors/packages/entry.ts';
import { treeOf } from '../../../connectors/packages/installation.ts';
import type { PackageLauncher } from '../../../connectors/packages/launcher.ts';
import type { Packages } from '../../../connectors/packages/packages.ts';
import { DAY_MS, isNewer, newestBefore, releaseCutoff } from '../../../connectors/packages/releases.ts';
import type { Pool, ServerBinding } from '../../../connectors/pool.ts';
import { errorText } from '../../../system/error-text.ts';
import type { Log } from '../../../system/log.ts';
import type { CallerContexts } from '../../catalog/caller-contexts.ts';
import type { Catalogs } from '../../catalog/catalogs.ts';
import { toolsOfVersion, type TrialServices } from './trial.ts';

/** An editor that has just opened the gateway is served first. */
const FIRST_ROUND_DELAY_MS = 5000;
const ROUND_INTERVAL_MS = 60_000;
const PRUNE_INTERVAL_MS = 3_600_000;

export interface UpkeepServices extends TrialServices {
  packages: Packages;
  packageLauncher: PackageLauncher;
  pool: Pool;
  catalogs: Catalogs;
  callerContexts: CallerContexts;
  log: Log;
}

interface EntryInUse {
  entry: PackageEntry;
  bindings: ServerBinding[];
}

/** The background work on installed packages: following tags, applying a changed lock, and removing unused packages. */
export class PackageUpkeep {
  #timer: NodeJS.Timeout | undefined;
  #prunedAt = 0;
  /** The tree that each entry was last seen to be locked to, by the entry's folder. */
  readonly #seenTrees = new Map<string, string>();

  constructor(private readonly services: UpkeepServices) {}

  /** Only a process that serves clients does this, because a command would exit in the middle of it. */
  start(delay = FIRST_ROUND_DELAY_MS): void {
    this.#timer = setTimeout(() => void this.round().then(() => this.#timer && this.start(ROUND_INTERVAL_MS)), delay);
    this.#timer.unref();
  }

  stop(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
  }

  /** Never rejects. */
  async round(): Promise<void> {
    const { packages } = this.services;
    await this.#installChangedVersions();
    for (const { entry } of this.#entries().values()) {
      await this.#attempt(entry.ref.server, async () => {
        const { locked } = packages.chosen(entry) ?? {};
        if (!locked || entry.ref.kind !== 'tag' || locked.held) return;
        await this.#switchToPending(entry, locked);
        if (Date.now() - packages.store.checkedAt(entry.ref) < DAY_MS) return;
        await this.#fetchNewer(entry);
        await this.#switchToPending(entry, packages.locked(entry) ?? locked);
      });
    }
    if (Date.now() - this.#prunedAt < PRUNE_INTERVAL_MS) return;
    this.#prunedAt = Date.now();
    await this.#attempt(undefined, () => packages.store.prune());
  }

  /**
   * Called when the config has changed. Servers that run another version than the locked one finish their calls and
   * stop. The locked version is installed now, so that the next start does not have to.
   */
  applyLocks(): void {
    const { packages, packageLauncher, pool } = this.services;
    for (const running of packageLauncher.running) {
      const { entry, tree } = running;
      void this.#attempt(entry.ref.server, async () => {
        const locked = packages.locked(entry);
        if (!locked || treeOf(locked) === tree) return;
        packageLauncher.running.delete(running);
        const folder = packages.store.folderOf(entry.ref);
        pool.reconnect((server) => {
          const other = packageEntryOf(server);
          return other !== undefined && packages.store.folderOf(other.ref) === folder;
        });
      });
    }
    if (this.#timer) void this.#installChangedVersions();
  }

  /** Installs each version that the lock has moved to, and reads its tools, since clients still list the old ones. */
  async #installChangedVersions(): Promise<void> {
    const { packages, catalogs } = this.services;
    for (const [folder, { entry, bindings }] of this.#entries()) {
      await this.#attempt(entry.ref.server, async () => {
        const { locked } = packages.chosen(entry) ?? {};
        if (!locked || this.#seenTrees.get(folder) === treeOf(locked)) return;
        const [installation, tree] = [packages.store.installationOf(entry), treeOf(locked)];
        const hasMoved = this.#seenTrees.has(folder) || installation.usedAt(tree) === undefined;
        this.#seenTrees.set(folder, tree);
        if (!hasMoved || installation.trees.length === 0) return;
        await packages.install(entry, locked);
        for (const binding of bindings) await catalogs.probe(binding);
      });
    }
  }

  /**
   * The `npx` entries that callers have, by folder. A member stands for an entry only if the owner has no context, because
   * starting a server for every member would be slow.
   */
  #entries(): Map<string, EntryInUse> {
    const { callerContexts, packages } = this.services;
    const found = new Map<string, EntryInUse>();
    for (const { snapshot } of callerContexts.all) {
      for (const binding of snapshot.bindings.values()) {
        const entry = packageEntryOf(binding.server);
        if (!entry) continue;
        const folder = packages.store.folderOf(entry.ref);
        const known = found.get(folder);
        const isOwners = entry.target.member === undefined;
        if (!known || (isOwners && known.entry.target.member !== undefined))
          found.set(folder, { entry, bindings: [binding] });
        else if (isOwners && !known.bindings.some(({ key }) => key === binding.key)) known.bindings.push(binding);
      }
    }
    return found;
  }

  async #fetchNewer(entry: PackageEntry): Promise<void> {
    const { packages } = this.services;
    // A failed attempt counts too, so that a machine without a network does not keep trying.
    await packages.store.setChecked(entry.ref);
    const cutoff = releaseCutoff(await packages.settings(entry));
    const version = newestBefore(await packages.releases(entry), entry.ref.selector, cutoff);
    const current = packages.locked(entry);
    if (!version || !current || !isNewer(version, current.version))
      return packages.store.setPending(entry.ref, undefined);
    const newer = await packages.resolve(entry, version, cutoff);
    await packages.install(entry, newer);
    await packages.store.setPending(entry.ref, newer);
  }

  /**
   * A running server may hold state, such as an open browser, so the switch waits until it has stopped. One that has not
   * stopped for a day is switched between calls.
   */
  async #switchToPending(entry: PackageEntry, locked: LockedPackage): Promise<void> {
    const { packages, log } = this.services;
    const { ref } = entry;
    const pending = packages.store.pending(ref);
    if (pending?.spec !== ref.spec || !isNewer(pending.version, locked.version)) return;
    const isOverdue = Date.now() - packages.store.checkedAt(ref) >= DAY_MS;
    if (!isOverdue && packages.store.installationsOf(ref).some(({ isRunning }) => isRunning)) return;
    await packages.store.setPending(ref, undefined);
    // A release that does not start must not replace one that does.
    await toolsOfVersion(this.services, entry, pending);
    // A person may have chosen a version meanwhile.
    if (packages.locked(entry)?.held || packages.locked(entry)?.version !== locked.version) return;
    await packages.lock(entry, pending);
    log.info({ server: ref.server }, `Followed ${ref.spec} from ${locked.version} to ${pending.version}.`);
    await this.#installChangedVersions();
  }

  async #attempt(server: string | undefined, work: () => Promise<void>): Promise<void> {
    try {
      await work();
    } catch (error) {
      this.services.log.warn({ server }, `Background work on installed packages failed. ${errorText(error)}`);
    }
  }
}
