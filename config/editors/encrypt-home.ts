import { existsSync, readdirSync } from 'node:fs';
import { readFile, rm } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { withConfigLock } from '../entries.ts';
import type { Locations } from '../locations.ts';
import { BACKUP_SUFFIX, type BackupCipher, backupFolder, readBackup, Undecryptable, writeBackup } from './backups.ts';
import { type EditorRecord, readRecord, type RecordedWrite, writeRecord } from './record.ts';

/** Migrates a home of version 0.1.0, which kept backups and retired entries in plain text. */

/** Matches the names that `install` gave to backups. Any other file in the folder belongs to the user. */
const PLAIN_BACKUP = /^[a-z-]+-\d{8}T\d{9}Z-\d+-/;

function plainBackups(locations: Locations): string[] {
  const folder = backupFolder(locations);
  return (existsSync(folder) ? readdirSync(folder) : [])
    .filter((name) => PLAIN_BACKUP.test(name) && !name.endsWith(BACKUP_SUFFIX))
    .map((name) => join(folder, name));
}

/** Temporary copies of the record, left by a process that was killed while writing it. */
function leftovers({ home }: Locations): string[] {
  return readdirSync(home)
    .filter((name) => /^editors\.json\.[\da-f]+\.tmp$/.test(name))
    .map((name) => join(home, name));
}

function plainSteps({ installed }: EditorRecord): RecordedWrite[] {
  return Object.values(installed)
    .flat()
    .filter(
      ({ backup, changes }) =>
        backup?.endsWith(BACKUP_SUFFIX) === false || changes.some(({ removed }) => typeof removed === 'string'),
    );
}

/** A plain file is deleted only once its encrypted copy is on disk, so an interrupted run loses nothing and can be repeated. */
export async function encryptHome(locations: Locations, cipher: BackupCipher): Promise<void> {
  if (plainBackups(locations).length === 0 && plainSteps(readRecord(locations)).length === 0) return;
  await cipher.prepare();
  await withConfigLock(locations, async () => {
    for (const file of plainBackups(locations)) {
      await writeBackup(file + BACKUP_SUFFIX, await readFile(file), cipher);
      await rm(file);
    }
    const record = readRecord(locations);
    const steps = plainSteps(record);
    for (const step of steps) {
      // The home may have moved since the step was recorded.
      if (step.backup?.endsWith(BACKUP_SUFFIX) === false)
        step.backup = join(backupFolder(locations), basename(step.backup) + BACKUP_SUFFIX);
      for (const change of step.changes)
        if (typeof change.removed === 'string') change.removed = await cipher.encrypt(Buffer.from(change.removed));
    }
    if (steps.length > 0) await writeRecord(locations, record);
    for (const file of leftovers(locations)) await rm(file);
  });
}

/** Encrypts the backups again with the cipher's current key. One whose key is already lost is left as it is. */
export async function reencryptHome(locations: Locations, cipher: BackupCipher): Promise<void> {
  const skipLost = (error: unknown): undefined => {
    if (!(error instanceof Undecryptable)) throw error;
  };
  await cipher.prepare();
  await withConfigLock(locations, async () => {
    const folder = backupFolder(locations);
    for (const name of existsSync(folder) ? readdirSync(folder) : []) {
      const content = name.endsWith(BACKUP_SUFFIX) && (await readBackup(join(folder, name), cipher).catch(skipLost));
      if (content) await writeBackup(join(folder, name), content, cipher);
    }
    const record = readRecord(locations);
    const changes = Object.values(record.installed).flatMap((steps) => steps.flatMap((step) => step.changes));
    for (const change of changes) {
      const content =
        typeof change.removed === 'object' && change.removed && (await cipher.decrypt(change.removed).catch(skipLost));
      if (content) change.removed = await cipher.encrypt(content);
    }
    if (changes.length > 0) await writeRecord(locations, record);
  });
}
