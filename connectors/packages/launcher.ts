import type { LockedPackage } from '../../config/lock-file.ts';
import type { LocalTarget, Server } from '../../config/resolve.ts';
import { errorText } from '../../system/error-text.ts';
import { Unreachable } from '../connector.ts';
import type { Launcher, ServerProcess } from '../launcher.ts';
import { type PackageEntry, packageEntryOf } from './entry.ts';
import { treeOf } from './installation.ts';
import type { Packages } from './packages.ts';
import { installedTarget } from './program.ts';

/** A server that is running from an installed copy. */
export interface RunningPackage {
  entry: PackageEntry;
  tree: string;
}

/** Starts an `npx` entry's program directly, from the gateway's own copy of the locked package. */
export class PackageLauncher implements Launcher {
  readonly running = new Set<RunningPackage>();

  constructor(
    private readonly inner: Launcher,
    private readonly packages: Packages,
  ) {}

  async launch(server: Server, target: LocalTarget): Promise<ServerProcess> {
    const entry = packageEntryOf(server, target);
    try {
      const locked = entry && (entry.ref.candidate ?? (await this.packages.choose(entry)).locked);
      return await (entry && locked ? this.#launchInstalled(entry, locked) : this.inner.launch(server, target));
    } catch (error) {
      throw !entry || error instanceof Unreachable
        ? error
        : new Unreachable(server.name, `cannot start. ${errorText(error)}`);
    }
  }

  async #launchInstalled(entry: PackageEntry, locked: LockedPackage): Promise<ServerProcess> {
    const { server, ref } = entry;
    await this.packages.install(entry, locked);
    const [installation, tree] = [this.packages.store.installationOf(entry), treeOf(locked)];
    const release = await (ref.candidate
      ? installation.useForTrial(tree)
      : installation.use(tree, server.startTimeout));
    if (!release) {
      const cause = installation.has(tree)
        ? 'An earlier version is still using its data'
        : 'Its files were just removed';
      throw new Unreachable(server.name, `cannot start. ${cause}. Run \`gateway restart ${server.name}\`.`);
    }
    // With its first spec, the entry finds its record even after an upgrade has rewritten the version in it.
    const running = { entry: { ...entry, ref: { ...ref, firstSpec: locked.firstSpec ?? locked.spec } }, tree };
    let isStopped = false;
    const stopped = (): void => {
      if (!isStopped) release();
      isStopped = true;
      this.running.delete(running);
    };
    if (!ref.candidate) this.running.add(running);
    try {
      const latest = ref.candidate ?? this.packages.locked(running.entry) ?? locked;
      if (treeOf(latest) !== tree) {
        // The lock changed while this start was waiting.
        stopped();
        return await this.#launchInstalled(running.entry, latest);
      }
      const started = await this.inner.launch(server, installedTarget(entry, locked, installation.pathOf(tree)));
      return { ...started, stop: () => started.stop().finally(stopped) };
    } catch (error) {
      stopped();
      throw error;
    }
  }
}
