import { randomBytes } from 'node:crypto';
import { existsSync, readdirSync, rmSync, statSync } from 'node:fs';
import { mkdir, readFile, rm, utimes, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { LockedPackage } from '../../config/lock-file.ts';
import { tryLock, type Unlock } from '../../store/file-lock.ts';
import { writeAtomically } from '../../system/atomic-write.ts';
import { digest } from '../../system/digest.ts';
import { copyFiles, dataIn, filesIn, listShipped, moveData, type ShippedFiles } from './data-files.ts';

const POLL_INTERVAL_MS = 50;
const TREE_ID = /^[\da-f]{12}$/;
export const SEEDED = 'seeded';

/** Names the installed form of a record. The same packages give the same tree. */
export function treeOf({ packages }: LockedPackage): string {
  return digest([packages, process.platform, process.arch]).slice(0, 12);
}

export function namesIn(folder: string): string[] {
  return existsSync(folder) ? readdirSync(folder) : [];
}

export function removeAll(path: string): Promise<void> {
  return rm(path, { recursive: true, force: true, maxRetries: 3 });
}

/**
 * The installed copies of one entry's package for one user. Several gateway processes may use it at once. Its folder has:
 *
 * - `<tree>/`, a folder with node_modules, which is all that the server can reach
 * - `<tree>.json`, the list of its files. It is written last, so a tree without one is an unfinished install.
 * - `<tree>.used`, once the server has run from it and may have left data there
 * - `data/`, the server's data while it is in no tree
 * - `seeded`, once the data from before the first install has been looked for
 *
 * Data is moved only into and out of trees from which no process is running.
 */
export class Installation {
  readonly dataFolder: string;

  constructor(
    readonly folder: string,
    /** Holds the file locks. They are outside `folder`, so that it can be deleted under them. */
    private readonly locks: string,
    private readonly signal: AbortSignal,
  ) {
    this.dataFolder = join(folder, 'data');
  }

  get trees(): string[] {
    return namesIn(this.folder).filter((name) => TREE_ID.test(name));
  }

  get isRunning(): boolean {
    return this.trees.some((tree) => this.#isRunning(tree));
  }

  pathOf(tree: string): string {
    return join(this.folder, tree);
  }

  has(tree: string): boolean {
    return existsSync(`${this.pathOf(tree)}.json`) && existsSync(join(this.pathOf(tree), 'node_modules'));
  }

  /** When the server last started from this tree. Undefined if it never has. */
  usedAt(tree: string): number | undefined {
    return statSync(`${this.pathOf(tree)}.used`, { throwIfNoEntry: false })?.mtimeMs;
  }

  installedAt(tree: string): number | undefined {
    return statSync(`${this.pathOf(tree)}.json`, { throwIfNoEntry: false })?.mtimeMs;
  }

  /**
   * Installs a tree unless it is there. `fill` creates its folder, and `finish` gets the list of its files. Any failure
   * leaves nothing behind.
   */
  install(
    tree: string,
    fill: (path: string) => Promise<void>,
    finish: (shipped: ShippedFiles) => Promise<void>,
  ): Promise<void> {
    return this.#locked('install', async () => {
      if (this.has(tree)) return;
      await mkdir(this.folder, { recursive: true, mode: 0o700 });
      await this.#locked('switch', () => this.#retire(tree));
      await this.#removeUnfinished();
      try {
        await fill(this.pathOf(tree));
        const shipped = await listShipped(this.pathOf(tree));
        await finish(shipped);
        await writeAtomically(`${this.pathOf(tree)}.json`, JSON.stringify(shipped));
      } finally {
        await this.#removeUnfinished();
      }
    });
  }

  /** A folder to download into. Its name is new each time, because a killed gateway's npm may still be writing. */
  async newDownloadFolder(): Promise<string> {
    const path = join(this.folder, `download-${randomBytes(4).toString('hex')}`);
    await mkdir(path);
    return path;
  }

  /**
   * Brings the server's data into the tree, and marks the tree as running until the returned function is called. If the
   * data is in a tree that is still running, this waits for that. Resolves with undefined if the time runs out, or the
   * tree has been removed.
   */
  async use(tree: string, timeout: number): Promise<Unlock | undefined> {
    const withData = new Set<string>();
    for (const deadline = Date.now() + timeout; Date.now() < deadline && this.has(tree); await this.#pause()) {
      const release = await this.#locked('switch', async () =>
        this.has(tree) && (await this.#gatherData(tree, withData)) ? this.#markRunning(tree) : undefined,
      );
      if (release) return release;
    }
    return undefined;
  }

  /** Marks the tree as running for a trial, which gets none of the server's data. */
  useForTrial(tree: string): Promise<Unlock | undefined> {
    return this.#locked('switch', async () => (this.has(tree) ? this.#markRunning(tree) : undefined));
  }

  /** Deletes the trees that are not wanted and not running, and keeps their data. It skips an install in progress. */
  async prune(isWanted: (tree: string) => boolean): Promise<void> {
    const unlock = tryLock(join(this.locks, 'install'));
    if (!unlock) return;
    try {
      await this.#locked('switch', async () => {
        for (const tree of this.trees) if (!isWanted(tree) && !this.#isRunning(tree)) await this.#retire(tree);
      });
      await this.#removeUnfinished();
    } finally {
      unlock();
    }
  }

  /** Fills `folder` as an installation that has this one's data and no code. The server may be running. */
  backUp(folder: string): Promise<void> {
    return this.#locked('switch', async () => {
      await mkdir(folder, { recursive: true, mode: 0o700 });
      if (existsSync(join(this.folder, SEEDED))) await writeFile(join(folder, SEEDED), '');
      const to = join(folder, basename(this.dataFolder));
      if (existsSync(this.dataFolder)) await copyFiles(this.dataFolder, await filesIn(this.dataFolder), to);
      for (const tree of this.trees)
        if (this.usedAt(tree) !== undefined && this.has(tree))
          await copyFiles(this.pathOf(tree), await this.#dataIn(tree), to);
    });
  }

  /** Resolves with false if it must be called again, once a running process has ended. */
  async #gatherData(tree: string, withData: Set<string>): Promise<boolean> {
    for (const other of this.trees) {
      if (other === tree || this.usedAt(other) === undefined) continue;
      if (!this.#isRunning(other)) await this.#retire(other);
      else if (withData.has(other) || (await this.#mayHaveData(other))) {
        withData.add(other);
        return false;
      }
    }
    const [path, isFirstUse] = [this.pathOf(tree), this.usedAt(tree) === undefined];
    if (this.#isRunning(tree)) return !isFirstUse;
    if (isFirstUse) {
      // Whatever a trial run created would be mistaken for the server's real data.
      const shipped = await this.#shipped(tree);
      for (const file of await filesIn(path)) if (!Object.hasOwn(shipped, file)) await rm(join(path, file));
      if ((await dataIn(path, shipped)).length > 0)
        await writeAtomically(`${path}.json`, JSON.stringify(await listShipped(path)));
      await writeFile(`${path}.used`, '');
    } else await utimes(`${path}.used`, new Date(), new Date());
    if (existsSync(this.dataFolder)) {
      const files = await filesIn(this.dataFolder);
      if (await moveData(this.dataFolder, files, path, await this.#shipped(tree))) await removeAll(this.dataFolder);
    }
    return true;
  }

  /** A running server may delete a file while the tree is being read. */
  #mayHaveData(tree: string): Promise<boolean> {
    return this.#dataIn(tree).then(
      (files) => files.length > 0,
      () => true,
    );
  }

  async #dataIn(tree: string): Promise<string[]> {
    return dataIn(this.pathOf(tree), await this.#shipped(tree));
  }

  async #shipped(tree: string): Promise<ShippedFiles> {
    return JSON.parse(await readFile(`${this.pathOf(tree)}.json`, 'utf8')) as ShippedFiles;
  }

  async #retire(tree: string): Promise<void> {
    const path = this.pathOf(tree);
    const mayHaveData = this.usedAt(tree) !== undefined && existsSync(`${path}.json`) && existsSync(path);
    if (mayHaveData && !(await moveData(path, await this.#dataIn(tree), this.dataFolder)))
      throw new Error(`The data in ${path} does not fit beside that in ${this.dataFolder}. Move one of them away.`);
    for (const part of [`${path}.json`, `${path}.used`, path]) await removeAll(part);
  }

  /** The caller must hold the install lock. */
  async #removeUnfinished(): Promise<void> {
    for (const name of namesIn(this.folder)) {
      const isUnfinished = TREE_ID.test(name) && this.installedAt(name) === undefined;
      if (isUnfinished || name.startsWith('download-')) await removeAll(join(this.folder, name));
    }
  }

  /** Each process holds a file lock, which the system releases if the gateway is killed. */
  #markRunning(tree: string): Unlock {
    const file = join(this.locks, `${tree}.${randomBytes(6).toString('hex')}`);
    const unlock = tryLock(file);
    return () => {
      unlock?.();
      rmSync(file, { force: true });
    };
  }

  #isRunning(tree: string): boolean {
    return namesIn(this.locks).some((name) => {
      if (!name.startsWith(`${tree}.`)) return false;
      const unlock = tryLock(join(this.locks, name));
      unlock?.();
      return !unlock;
    });
  }

  async #locked<T>(name: 'install' | 'switch', work: () => Promise<T>): Promise<T> {
    let unlock: Unlock | undefined;
    while (!(unlock = tryLock(join(this.locks, name)))) await this.#pause();
    try {
      if (name === 'switch') this.#removeStaleMarks();
      return await work();
    } finally {
      unlock();
    }
  }

  /** Marks are created under the switch lock, so under that lock an unlocked mark belongs to a dead process. */
  #removeStaleMarks(): void {
    for (const name of namesIn(this.locks).filter((one) => one.includes('.'))) {
      const unlock = tryLock(join(this.locks, name));
      unlock?.();
      if (unlock) rmSync(join(this.locks, name), { force: true });
    }
  }

  #pause(): Promise<void> {
    return sleep(POLL_INTERVAL_MS, undefined, { signal: this.signal });
  }
}
