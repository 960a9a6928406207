import { writeAtomically } from '../system/atomic-write.ts';
import { errorCode, errorText, UserError } from '../system/error-text.ts';
import { parseDocument } from './document.ts';
import { setKey } from './edit.ts';
import { rewrite, withConfigLock } from './entries.ts';
import type { Locations } from './locations.ts';
import {
  type EntryPlace,
  type Lock,
  LOCK_VERSION,
  type LockedPackage,
  lockFileOf,
  type PackageRef,
  parseLock,
  spareLockFileOf,
  trustableLock,
} from './lock-file.ts';
import { withSpec } from './npx.ts';
import { ENTRY_KEYS, parseServersFile, type WrittenEntry } from './servers-file.ts';
import { readTextFile } from './text-file.ts';
import { grantTrust, isTrusted, readTrust } from './trust.ts';

/** Writes servers.lock.json. The gateway trusts a record that it has made itself, and no other record in the file. */

const READ_ONLY = ['EROFS', 'EACCES', 'EPERM'];

function readLock(file: string): Lock {
  const text = readTextFile(file)?.text;
  return text === undefined ? new Map() : parseLock(text, file);
}

function writeLock(file: string, lock: Lock): Promise<void> {
  const servers = Object.fromEntries([...lock].toSorted(([a], [b]) => (a < b ? -1 : 1)));
  return writeAtomically(file, `${JSON.stringify({ lockfileVersion: LOCK_VERSION, servers }, null, 2)}\n`, 0o644);
}

async function saveRecord(locations: Locations, ref: PackageRef, locked: LockedPackage): Promise<void> {
  const file = lockFileOf(ref.file);
  const lock = readLock(file);
  const isRecorded = lock.get(ref.server)?.spec === ref.spec;
  const trust = ref.project === undefined ? undefined : trustableLock(ref.project, ref.server, locked);
  if (trust) await grantTrust(locations.trust, [trust.next]);
  try {
    await writeLock(file, lock.set(ref.server, locked));
  } catch (error) {
    if (isRecorded || !READ_ONLY.includes(errorCode(error) ?? ''))
      throw new UserError(`Cannot write ${file}: ${errorText(error)}. It is unchanged.`);
    const spare = spareLockFileOf(ref.file, locations);
    await writeLock(spare, readLock(spare).set(ref.server, locked));
  }
  if (trust) await grantTrust(locations.trust, [trust.current]);
}

/** Returns the function that writes `spec` into the entry. It throws first if that cannot be done. */
function planEntryEdit(locations: Locations, ref: PackageRef, spec: string): () => Promise<void> {
  const { file, server, project } = ref;
  const entryIn = (text: string): WrittenEntry | undefined =>
    parseServersFile(text, file, project === undefined ? 'global' : 'project').entries.get(server);
  const text = readTextFile(file)?.text ?? '{}';
  const before = entryIn(text);
  const args = withSpec(before?.entry?.args ?? [], ref.spec, spec);
  if (!before || !args)
    throw new UserError(`The entry "${server}" in ${file} does not spell out ${ref.spec}. Change its version by hand.`);
  const { value } = parseDocument(text, file);
  const key = ENTRY_KEYS.find((one) => Object.hasOwn(value[one] ?? {}, server)) as string;
  const edited = setKey(text, file, [key, server, 'args'], args);
  const item = `server:${server}`;
  if (project !== undefined && !isTrusted(readTrust(locations.trust), { root: project, item, digest: before.digest }))
    throw new UserError(`The entry "${server}" has changed meanwhile. Run \`gateway trust\` in ${project}.`);
  return async () => {
    if (project !== undefined)
      await grantTrust(locations.trust, [{ root: project, item, digest: (entryIn(edited) as WrittenEntry).digest }]);
    await rewrite(file, project !== undefined, () => edited);
  };
}

/** Records an entry's first version, unless `isLocked` finds that another process has just done so. */
export function lockFirstVersion(
  locations: Locations,
  ref: PackageRef,
  locked: LockedPackage,
  isLocked: () => boolean,
): Promise<void> {
  return withConfigLock(locations, async () => {
    if (!isLocked()) await saveRecord(locations, ref, locked);
  });
}

/** Records another version. An entry that names an exact version is rewritten to name the new one. */
export function lockVersion(locations: Locations, ref: PackageRef, locked: LockedPackage): Promise<void> {
  const spec = ref.kind === 'version' ? `${ref.name}@${locked.version}` : ref.spec;
  return withConfigLock(locations, async () => {
    const editEntry = spec === ref.spec ? undefined : planEntryEdit(locations, ref, spec);
    const firstSpec = ref.firstSpec ?? ref.spec;
    const previous = readLock(lockFileOf(ref.file));
    await saveRecord(locations, ref, { ...locked, spec, firstSpec: firstSpec === spec ? undefined : firstSpec });
    await editEntry?.().catch(async (error: unknown) => {
      await writeLock(lockFileOf(ref.file), previous);
      const old = previous.get(ref.server);
      if (old && ref.project !== undefined)
        await grantTrust(locations.trust, [trustableLock(ref.project, ref.server, old).current]);
      throw error;
    });
  });
}

/** Removes the record of an entry that has been removed. */
export function unlock(locations: Locations, { file, server }: Pick<EntryPlace, 'file' | 'server'>): Promise<void> {
  return withConfigLock(locations, async () => {
    for (const path of [lockFileOf(file), spareLockFileOf(file, locations)]) {
      const lock = readLock(path);
      if (lock.delete(server)) await writeLock(path, lock);
    }
  });
}
