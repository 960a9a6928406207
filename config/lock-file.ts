import { basename, dirname, extname, join } from 'node:path';
import * as z from 'zod';
import { digest } from '../system/digest.ts';
import { UserError } from '../system/error-text.ts';
import { parseDocument } from './document.ts';
import type { Locations } from './locations.ts';
import type { NpxCommand } from './npx.ts';
import { BrokenFile, formatProblem } from './problems.ts';
import { isTrusted, parseTrust, type Trustable } from './trust.ts';
import { validate } from './validate.ts';
import type { FileWatcher } from './watch.ts';

/** Reads servers.lock.json, which records what is installed for each `npx` entry of the servers.json beside it. */

export const LOCK_VERSION = 1;

/** Every name starts with a letter, a digit or "_", so no path can leave its folder. */
const PACKAGE_PATH = /^node_modules\/(?:@[\w.~-]+\/)?\w[\w.~-]*(?:\/node_modules\/(?:@[\w.~-]+\/)?\w[\w.~-]*)*$/;

/** One package, as npm's own package-lock.json has it. npm reads the other fields. */
const packageSchema = z
  .looseObject({
    version: z.string(),
    integrity: z.string().optional(),
    resolved: z
      .string()
      .regex(/^https?:\/\//, 'must be an http or https address')
      .optional(),
    inBundle: z.boolean().optional(),
    hasInstallScript: z.boolean().optional(),
    bin: z.record(z.string(), z.string()).optional(),
  })
  .refine(({ integrity, inBundle, link }) => (integrity ?? inBundle) && !link, 'needs an "integrity"');

export const lockedPackageSchema = z
  .object({
    /** The package as the entry writes it. The record applies only while the entry does. */
    spec: z.string(),
    name: z.string(),
    version: z.string(),
    integrity: z.string(),
    /** A person chose this version, so the entry does not follow its tag. */
    held: z.boolean().optional(),
    /** The entry's spec before `gateway upgrade` first rewrote it. The server's identity still uses this one. */
    firstSpec: z.string().optional(),
    packages: z.record(z.string().regex(PACKAGE_PATH, 'is not a path in node_modules'), packageSchema),
  })
  .refine(({ name, version, integrity, packages }) => {
    const own = packages[`node_modules/${name}`];
    return own?.version === version && own.integrity === integrity;
  }, 'has a version or integrity that differs from its "packages"');

const lockSchema = z.object({
  lockfileVersion: z.literal(
    LOCK_VERSION,
    'must be 1. If it is higher, a newer colony-gateway wrote it, so upgrade this one',
  ),
  servers: z.record(z.string(), lockedPackageSchema),
});

export type LockedPackage = z.output<typeof lockedPackageSchema>;
export type Lock = Map<string, LockedPackage>;

/** Where an entry is written. */
export interface EntryPlace {
  server: string;
  /** Its servers.json. */
  file: string;
  /** The project's root, if the entry is a project's. */
  project: string | undefined;
}

/** An `npx` entry, with what is needed to find its record in the lock. */
export interface PackageRef extends NpxCommand, EntryPlace {
  /** The spec that the server's identity uses. Undefined if the entry was not locked when the config was read. */
  firstSpec: string | undefined;
  /** The entry is global and runs in the caller's workspace, whose files nobody has trusted for it. */
  followsWorkspace: boolean;
  /** Run this in place of the locked version. It is set only to list the tools of a version before an upgrade. */
  candidate?: LockedPackage;
}

export class UntrustedLock extends UserError {}

export function lockFileOf(serversFile: string): string {
  return join(dirname(serversFile), `${basename(serversFile, extname(serversFile))}.lock.json`);
}

/** Holds the records that could not be written beside a servers.json in a read-only folder. */
export function spareLockFileOf(serversFile: string, { home }: Locations): string {
  return join(home, 'locks', `${digest(serversFile).slice(0, 16)}.lock.json`);
}

export function parseLock(text: string, file: string): Lock {
  const { value, errors } = validate(lockSchema, parseDocument(text, file));
  if (!value) throw new BrokenFile(errors);
  return new Map(Object.entries(value.servers));
}

/**
 * A record is trusted under either of two items. The gateway trusts a record of its own as `next` before it writes the
 * lock, and as `current` afterwards, so that no other process sees an untrusted record in between.
 */
export function trustableLock(
  root: string,
  server: string,
  locked: LockedPackage,
): Record<'current' | 'next', Trustable> {
  const shared = { root, digest: digest(locked) };
  return { current: { ...shared, item: `lock:${server}` }, next: { ...shared, item: `next-lock:${server}` } };
}

/** Finds entries' records in the watched lock files. */
export class LockReader {
  constructor(
    private readonly locations: Locations,
    private readonly watcher: FileWatcher,
  ) {}

  /**
   * The record for this spec, if there is one. Throws if the lock is broken or the record is not trusted. A caller whose
   * config is from before an upgrade passes `firstSpec`, and gets the record that the upgrade wrote.
   */
  find(place: EntryPlace, spec: string, firstSpec?: string): LockedPackage | undefined {
    const matches = (locked: LockedPackage | undefined): locked is LockedPackage =>
      locked !== undefined && (locked.spec === spec || (firstSpec !== undefined && locked.firstSpec === firstSpec));
    const locked = this.#read(lockFileOf(place.file), place.server);
    if (!matches(locked)) {
      const spare = this.#read(spareLockFileOf(place.file, this.locations), place.server);
      return matches(spare) ? spare : undefined;
    }
    if (this.#isTrusted(place, locked)) return locked;
    throw new UntrustedLock(
      `The version that this project has locked, ${locked.name}@${locked.version}, is not trusted yet. Run \`gateway trust\` in ${place.project} to review it.`,
    );
  }

  /** The entry's record if it waits for `gateway trust`. */
  untrusted(place: EntryPlace): LockedPackage | undefined {
    const locked = this.watcher.file('lock', lockFileOf(place.file), parseLock).value?.get(place.server);
    return locked && !this.#isTrusted(place, locked) ? locked : undefined;
  }

  #read(file: string, server: string): LockedPackage | undefined {
    const { value, faults, outdatedBy } = this.watcher.file('lock', file, parseLock);
    const fault = value ? outdatedBy : faults[0];
    if (fault)
      throw new UserError(`${formatProblem(fault)} Restore the file, or delete it to lock the packages again.`);
    return value?.get(server);
  }

  #isTrusted({ project, server }: EntryPlace, locked: LockedPackage): boolean {
    if (project === undefined) return true;
    const { value } = this.watcher.file('trust', this.locations.trust, parseTrust);
    return Object.values(trustableLock(project, server, locked)).some((one) => isTrusted(value, one));
  }
}
