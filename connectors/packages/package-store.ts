import { existsSync, readFileSync, statSync } from 'node:fs';
import { cp, rmdir } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import type { Locations } from '../../config/locations.ts';
import { type LockedPackage, lockedPackageSchema, type PackageRef } from '../../config/lock-file.ts';
import { parseNpx } from '../../config/npx.ts';
import { parseServersFile } from '../../config/servers-file.ts';
import { readTextFile } from '../../config/text-file.ts';
import { writeAtomically } from '../../system/atomic-write.ts';
import { digest } from '../../system/digest.ts';
import type { PackageEntry } from './entry.ts';
import { Installation, namesIn, removeAll, SEEDED } from './installation.ts';
import { DAY_MS } from './releases.ts';

/** A version that was installed for an upgrade is kept this long, in case the upgrade is still made. */
const CANDIDATE_RETENTION_MS = 3 * DAY_MS;

/** Says whose folder this is. */
interface Owner {
  file: string;
  server: string;
  name: string;
  isProject: boolean;
}

function folderNameOf(member: string | undefined): string {
  return member === undefined ? 'own' : `member-${digest(member).slice(0, 16)}`;
}

function readJson(file: string): unknown {
  try {
    return JSON.parse(readFileSync(file, 'utf8'));
  } catch {
    return undefined;
  }
}

/** Whether the config still has the entry. A file that cannot be read, or a package in a variable, counts as yes. */
function isConfigured({ file, server, name, isProject }: Owner): boolean {
  try {
    const text = readTextFile(file)?.text;
    const written = text && parseServersFile(text, file, isProject ? 'project' : 'global').entries.get(server);
    if (!written) return false;
    if (!written.entry) return true;
    const { command = '', args = [] } = written.entry;
    const npx = parseNpx(command, args);
    return npx ? npx.name === name : [command, ...args].some((word) => word.includes('${'));
  } catch {
    return true;
  }
}

/**
 * The folder `packages` in the gateway's home. Each entry has a folder there, with one installation for the gateway's
 * owner and one for each member. Nothing is shared between them, because a server can write to its own copy.
 */
export class PackageStore {
  readonly #root: string;

  constructor(
    private readonly locations: Locations,
    private readonly signal: AbortSignal,
  ) {
    this.#root = join(locations.home, 'packages');
  }

  folderOf({ file, server, name }: PackageRef): string {
    return join(this.#root, `${server.slice(0, 24)}-${digest([this.#storedPath(file), server, name]).slice(0, 8)}`);
  }

  installationOf({ ref, target: { member } }: PackageEntry): Installation {
    return this.#installation(this.folderOf(ref), folderNameOf(member));
  }

  installationsOf(ref: PackageRef): Installation[] {
    return this.#installationsIn(this.folderOf(ref));
  }

  /** Notes whose folder this is, and keeps the record so that `upgrade --to` can return to exactly these packages. */
  async register(ref: PackageRef, locked: LockedPackage): Promise<void> {
    const { file, server, name, project } = ref;
    const owner: Owner = { file: this.#storedPath(file), server, name, isProject: project !== undefined };
    await writeAtomically(join(this.folderOf(ref), 'entry.json'), JSON.stringify(owner));
    await writeAtomically(this.#recordFile(ref, locked.version), JSON.stringify(locked));
  }

  /** The record with which this version was last installed here. */
  earlierRecord(ref: PackageRef, version: string): LockedPackage | undefined {
    return lockedPackageSchema.safeParse(readJson(this.#recordFile(ref, version))).data;
  }

  /** When the entry's tag was last looked up. */
  checkedAt(ref: PackageRef): number {
    return statSync(join(this.folderOf(ref), 'checked.json'), { throwIfNoEntry: false })?.mtimeMs ?? 0;
  }

  /** The newer version that the last look-up installed, until the entry switches to it. */
  pending(ref: PackageRef): LockedPackage | undefined {
    return lockedPackageSchema.safeParse(readJson(join(this.folderOf(ref), 'pending.json'))).data;
  }

  setChecked(ref: PackageRef): Promise<void> {
    return writeAtomically(join(this.folderOf(ref), 'checked.json'), JSON.stringify(new Date()));
  }

  setPending(ref: PackageRef, locked: LockedPackage | undefined): Promise<void> {
    const file = join(this.folderOf(ref), 'pending.json');
    return locked ? writeAtomically(file, JSON.stringify(locked)) : removeAll(file);
  }

  /**
   * The same user's installations of this package under entries that are gone, as after a rename, most recent first. A
   * confined server may inherit only from its own file.
   */
  predecessorsOf(entry: PackageEntry): Installation[] {
    const { ref, target } = entry;
    const user = basename(this.installationOf(entry).folder);
    return this.#owners()
      .filter(([, owner]) => owner.name === ref.name && (!target.sandbox || owner.file === ref.file))
      .filter(
        ([folder, owner]) => folder !== this.folderOf(ref) && existsSync(join(folder, user)) && !isConfigured(owner),
      )
      .map(([folder]) => this.#installation(folder, user))
      .toSorted((a, b) => statSync(b.folder).birthtimeMs - statSync(a.folder).birthtimeMs);
  }

  /** Removes the packages that no entry uses, and versions that have been replaced. Servers' data is kept. */
  async prune(): Promise<void> {
    for (const [folder, owner] of this.#owners()) {
      const isWanted = isConfigured(owner);
      for (const installation of this.#installationsIn(folder)) {
        const lastUse = Math.max(...installation.trees.map((tree) => installation.usedAt(tree) ?? 0));
        const isCurrent = (tree: string): boolean => {
          const usedAt = installation.usedAt(tree);
          const age = Date.now() - (installation.installedAt(tree) ?? 0);
          return usedAt === undefined ? lastUse === 0 || age < CANDIDATE_RETENTION_MS : usedAt === lastUse;
        };
        await installation.prune((tree) => isWanted && isCurrent(tree));
        if (isWanted || namesIn(installation.folder).some((name) => name !== SEEDED)) continue;
        await removeAll(join(installation.folder, SEEDED));
        await rmdir(installation.folder).catch(() => {});
      }
      if (!isWanted && this.#installationsIn(folder).length === 0) await removeAll(folder);
    }
  }

  /** Copies the records and the servers' data into another home. The code is left out, since the lock restores it. */
  async backUp(home: string): Promise<void> {
    for (const [folder] of this.#owners()) {
      const to = join(home, basename(this.#root), basename(folder));
      for (const name of namesIn(folder).filter((one) => one === 'entry.json' || one === 'versions'))
        await cp(join(folder, name), join(to, name), { recursive: true });
      for (const installation of this.#installationsIn(folder))
        await installation.backUp(join(to, basename(installation.folder)));
    }
  }

  /** Deletes a member's copies with their data. The member's servers must have stopped. */
  async removeMember(member: string): Promise<void> {
    for (const [folder] of this.#owners()) await removeAll(join(folder, folderNameOf(member)));
  }

  /** A file in the home is recorded by its name alone, so that servers find their data after the home has moved. */
  #storedPath(file: string): string {
    return dirname(file) === this.locations.home ? basename(file) : file;
  }

  #owners(): [folder: string, owner: Owner][] {
    return namesIn(this.#root).flatMap((name) => {
      const owner = readJson(join(this.#root, name, 'entry.json')) as Owner | undefined;
      return owner ? [[join(this.#root, name), { ...owner, file: resolve(this.locations.home, owner.file) }]] : [];
    });
  }

  #installationsIn(folder: string): Installation[] {
    const users = namesIn(folder).filter((name) => name === 'own' || name.startsWith('member-'));
    return users.map((user) => this.#installation(folder, user));
  }

  #installation(folder: string, user: string): Installation {
    const locks = join(this.locations.run, 'packages', `${basename(folder)}-${user}`);
    return new Installation(join(folder, user), locks, this.signal);
  }

  #recordFile(ref: PackageRef, version: string): string {
    return join(this.folderOf(ref), 'versions', `${encodeURIComponent(version)}.json`);
  }
}
