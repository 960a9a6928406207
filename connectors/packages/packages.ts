import { setMaxListeners } from 'node:events';
import { rename } from 'node:fs/promises';
import type { Locations } from '../../config/locations.ts';
import { lockFirstVersion, lockVersion } from '../../config/lock-edits.ts';
import { type LockedPackage, LockReader } from '../../config/lock-file.ts';
import type { FileWatcher } from '../../config/watch.ts';
import type { ChildProcesses } from '../../system/children.ts';
import { errorText, UserError } from '../../system/error-text.ts';
import type { Log } from '../../system/log.ts';
import type { Secrets } from '../../system/secrets.ts';
import { Semaphore } from '../../system/waiting.ts';
import type { Launcher } from '../launcher.ts';
import { reasonInGlobalFolder, reasonInNpmrc, reasonInProject } from './as-written.ts';
import type { PackageEntry } from './entry.ts';
import { copyFirstData } from './first-data.ts';
import { needsScripts, runInstallScripts } from './install-scripts.ts';
import { treeOf } from './installation.ts';
import { NotLockable, Npm, NpmMissing, type NpmSettings, type Releases } from './npm.ts';
import { PackageStore } from './package-store.ts';
import { programName } from './program.ts';
import { newestBefore, releaseCutoff } from './releases.ts';

/** On a team's gateway, many members may need their own copy at the same moment. */
const MAX_CONCURRENT_INSTALLS = 4;
/** An install that takes longer than this lets the next one begin. */
const INSTALL_SLOT_TIMEOUT_MS = 60_000;
/** npm's settings are read again after this long, so that a person's correction applies to the next attempt. */
const SETTINGS_TTL_MS = 10_000;

export interface PackagesOptions {
  locations: Locations;
  watcher: FileWatcher;
  children: ChildProcesses;
  /** Runs install scripts, confined if their entry is. */
  launcher: Launcher;
  log: Log;
  secrets: Secrets;
}

export interface InstallProgress {
  server: string;
  text: string;
}

/** How an entry runs: from the locked packages, or as written, for this reason. */
export type Choice = { locked: LockedPackage; asWritten?: undefined } | { locked?: undefined; asWritten: string };

/** Locks and installs the packages of `npx` entries. Callers that need the same thing at once share the work. */
export class Packages {
  readonly store: PackageStore;
  readonly #npm: Npm;
  readonly #locks: LockReader;
  readonly #closing = new AbortController();
  readonly #semaphore = new Semaphore(MAX_CONCURRENT_INSTALLS, INSTALL_SLOT_TIMEOUT_MS);
  readonly #jobs = new Map<string, Promise<unknown>>();
  readonly #progress = new Set<InstallProgress>();
  readonly #settings = new Map<string, Promise<NpmSettings>>();
  /** The reasons that took an npm process to find. */
  readonly #asWritten = new Map<string, string>();

  constructor(private readonly options: PackagesOptions) {
    setMaxListeners(0, this.#closing.signal);
    this.store = new PackageStore(options.locations, this.#closing.signal);
    this.#npm = new Npm(options.children, this.#closing.signal);
    this.#locks = new LockReader(options.locations, options.watcher);
  }

  get progress(): InstallProgress[] {
    return [...this.#progress];
  }

  locked({ ref }: PackageEntry): LockedPackage | undefined {
    return this.#locks.find(ref, ref.spec, ref.firstSpec);
  }

  /** Like `choose`, but it locks nothing. Undefined if the entry has not been started yet. */
  chosen(entry: PackageEntry): Choice | undefined {
    const locked = this.locked(entry);
    const asWritten =
      reasonInProject(entry) ??
      (locked ? undefined : (reasonInNpmrc(entry) ?? this.#asWritten.get(this.#keyOf(entry))));
    return asWritten === undefined ? locked && { locked } : { asWritten };
  }

  /** Decides how the entry runs. The first time, this asks the registry and writes the lock. */
  async choose(entry: PackageEntry): Promise<Choice> {
    return this.chosen(entry) ?? this.#once(`lock ${this.#keyOf(entry)}`, entry, (job) => this.#lockFirst(entry, job));
  }

  releases(entry: PackageEntry): Promise<Releases> {
    return this.#once(`look up ${this.#keyOf(entry)}`, entry, () => this.#npm.releases(entry), 'look up');
  }

  /** Works out the packages of one version, without locking or installing them. */
  resolve(entry: PackageEntry, version: string, before?: Date): Promise<LockedPackage> {
    return this.#once(`resolve ${this.#keyOf(entry)} ${version} ${before?.getTime()}`, entry, (job) => {
      this.#report(job, `Looking up ${entry.ref.name}@${version}`);
      return this.#npm.resolve(entry, version, before);
    });
  }

  async install(entry: PackageEntry, locked: LockedPackage): Promise<void> {
    const [installation, tree] = [this.store.installationOf(entry), treeOf(locked)];
    if (installation.has(tree)) return;
    const label = `${locked.name}@${locked.version}`;
    await this.#once(`install ${installation.pathOf(tree)}`, entry, async (job) => {
      this.#report(job, `Installing ${label}`);
      const settings = await this.settings(entry);
      await this.store.register(entry.ref, locked);
      const fill = async (folder: string): Promise<void> => {
        const download = await installation.newDownloadFolder();
        const total = Object.values(locked.packages).filter(({ inBundle }) => !inBundle).length;
        let count = 0;
        await this.#npm.download(entry, locked, download, () => {
          job.text = `Installing ${label}: ${Math.min(++count, total)} of ${total} packages`;
        });
        // Scripts run in the final folder, because some write its path into what they build.
        await rename(download, folder);
        if (!needsScripts(locked, settings)) return;
        this.#report(job, `Running the install scripts of ${label}`);
        await runInstallScripts(this.options.launcher, entry, { folder, settings, signal: this.#closing.signal });
      };
      await this.#semaphore.run(() =>
        installation.install(tree, fill, (shipped) =>
          copyFirstData(this.store, entry, { npmCache: settings.cache, shipped }),
        ),
      );
    });
  }

  /** Makes this the entry's version. Running servers are not touched. */
  async lock({ ref }: PackageEntry, locked: LockedPackage): Promise<void> {
    await lockVersion(this.options.locations, ref, locked);
    await this.store.setPending(ref, undefined);
    this.options.watcher.check();
  }

  settings(entry: PackageEntry): Promise<NpmSettings> {
    const key = this.#keyOf(entry);
    let settings = this.#settings.get(key);
    if (!settings) {
      this.#settings.set(key, (settings = this.#npm.settings(entry)));
      setTimeout(() => this.#settings.delete(key), SETTINGS_TTL_MS).unref();
    }
    return settings;
  }

  /** Ends the installs in progress, and waits until they have cleaned up. */
  async close(): Promise<void> {
    this.#closing.abort(new UserError('The gateway is stopping.'));
    await Promise.allSettled(this.#jobs.values());
  }

  async #lockFirst(entry: PackageEntry, job: InstallProgress): Promise<Choice> {
    const { ref, target } = entry;
    try {
      const settings = await this.settings(entry);
      // A sandbox could not reach a global copy, and may have no network for npx.
      const reason = target.sandbox ? undefined : reasonInGlobalFolder(entry, settings.prefix);
      if (reason) throw new NotLockable(reason);
      this.#report(job, `Looking up ${ref.spec}`);
      const locked = (await this.#resolveAged(entry, settings)) ?? (await this.#npm.resolve(entry, ref.selector));
      if (ref.bin === undefined) programName(locked);
      await this.store.register(ref, locked);
      await this.store.setChecked(ref);
      const { locations, watcher } = this.options;
      await lockFirstVersion(locations, ref, locked, () => {
        watcher.check();
        return this.locked(entry) !== undefined;
      });
      watcher.check();
      return { locked: this.locked(entry) ?? locked };
    } catch (error) {
      if (!(error instanceof NotLockable || error instanceof NpmMissing)) throw error;
      this.options.log.info({ server: ref.server }, `${ref.spec} runs through npx, because ${error.message}.`);
      if (error instanceof NotLockable) this.#asWritten.set(this.#keyOf(entry), error.message);
      return { asWritten: error.message };
    }
  }

  /** A tag starts at its newest release that is a day old, if it has one that can still be installed. */
  async #resolveAged(entry: PackageEntry, settings: NpmSettings): Promise<LockedPackage | undefined> {
    if (entry.ref.kind !== 'tag') return undefined;
    const cutoff = releaseCutoff(settings);
    const version = newestBefore(await this.#npm.releases(entry), entry.ref.selector, cutoff);
    if (version === undefined) return undefined;
    return this.#npm.resolve(entry, version, cutoff).catch((error: unknown) => {
      if (/ETARGET|ENOVERSIONS/.test(errorText(error))) return undefined;
      throw error;
    });
  }

  #keyOf({ ref }: PackageEntry): string {
    return `${this.store.folderOf(ref)} ${ref.spec}`;
  }

  #report(job: InstallProgress, text: string): void {
    job.text = text;
    this.#progress.add(job);
    this.options.log.info({ server: job.server }, `${text}.`);
  }

  /** Runs `work` unless it is running already. Its errors are redacted, because npm may repeat a credential. */
  #once<T>(
    key: string,
    { ref }: PackageEntry,
    work: (job: InstallProgress) => Promise<T>,
    verb = 'install',
  ): Promise<T> {
    let running = this.#jobs.get(key) as Promise<T> | undefined;
    if (running) return running;
    const job = { server: ref.server, text: '' };
    running = work(job)
      .catch((error: unknown) => {
        throw new UserError(this.options.secrets.redact(`Cannot ${verb} ${ref.name}. ${errorText(error)}`));
      })
      .finally(() => {
        this.#jobs.delete(key);
        this.#progress.delete(job);
      });
    this.#jobs.set(key, running);
    return running;
  }
}
