import {
  appendFileSync,
  chmodSync,
  createReadStream,
  existsSync,
  lstatSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  renameSync,
  rmSync,
} from 'node:fs';
import { basename, join, resolve } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { sql } from 'kysely';
import { extract } from 'tar';
import { ensureHome, type Locations } from '../../config/locations.ts';
import { readTextFile } from '../../config/text-file.ts';
import { tryLock } from '../../store/file-lock.ts';
import { isInUse } from '../../store/in-use.ts';
import { Store } from '../../store/store.ts';
import { errorText, UserError } from '../../system/error-text.ts';
import { embeddedGateway } from '../app/embedded.ts';
import { KNOWN_TABLES, TABLES } from '../app/tables.ts';
import { DATABASE, KEY_LINES, sqliteEnvironment, staysWithHome } from './backup-contents.ts';
import { type CommonOptions, contextOf } from './context.ts';
import { readRevocations, revokeAgain } from './revocations.ts';
import { confirm, isInteractive, printJson, say, UsageError } from './terminal.ts';

async function unpack(file: string, folder: string): Promise<void> {
  const refuse = (cause: string): UserError =>
    new UserError(`${file} cannot be restored: ${cause}. Nothing was changed.`);
  try {
    await pipeline(
      file === '-' ? process.stdin : createReadStream(file),
      extract({ cwd: folder, strict: true, preserveOwner: false }),
    );
  } catch (error) {
    throw refuse(`it is not a whole archive from \`gateway backup\` (${errorText(error)})`);
  }
  const stats = lstatSync(join(folder, DATABASE), { throwIfNoEntry: false });
  if (!stats?.isFile() || stats.size === 0) throw refuse(`it has no ${DATABASE}, so it is not from \`gateway backup\``);
}

/** Checks and migrates the unpacked store. Its next audit row gets an id that the replaced store had not used. */
async function prepareStore(path: string, file: string, lastAuditId: number): Promise<void> {
  const refuse = (error: unknown): UserError =>
    new UserError(`${errorText(error).replaceAll(path, `The store in ${file}`)} Nothing was changed.`);
  chmodSync(path, 0o600);
  const store = await Store.open(path, TABLES, KNOWN_TABLES).catch((error: unknown) => Promise.reject(refuse(error)));
  try {
    const fault = await store.fault(true);
    if (fault) throw refuse(fault);
    await sql`update sqlite_sequence set seq = max(seq, ${lastAuditId}) where name = 'audit'`.execute(store.tables());
  } finally {
    await store.close();
  }
}

function contentsOf(folder: string): string[] {
  return readdirSync(folder).filter((name) => !staysWithHome(name));
}

/** Nothing is deleted, so an interrupted restore can be run again. Returns the folder that has the earlier files. */
function swap({ home, env }: Locations, unpacked: string): string | null {
  const keys = readTextFile(env)?.text.match(KEY_LINES);
  if (keys) appendFileSync(join(unpacked, basename(env)), `\n${keys.join('\n')}\n`, { mode: 0o600 });
  const earlier = contentsOf(home);
  const aside = join(home, `before-restore-${new Date().toISOString().replace(/\W/g, '')}`);
  if (earlier.length > 0) mkdirSync(aside, { mode: 0o700 });
  for (const name of earlier) renameSync(join(home, name), join(aside, name));
  for (const name of contentsOf(unpacked)) renameSync(join(unpacked, name), join(home, name));
  return earlier.length > 0 ? aside : null;
}

export async function restore(given: string, options: CommonOptions & { yes?: boolean }): Promise<number> {
  const { locations, caller } = contextOf(options);
  const file = given === '-' ? given : resolve(given);
  sqliteEnvironment(locations, 'pg_restore');
  if (file !== '-' && !existsSync(file)) throw new UserError(`There is no ${file}.`);
  ensureHome(locations);
  const inUse = (): UserError =>
    new UserError('A gateway or a command is using this home. Close your editors, run `gateway stop`, and try again.');
  // While this lock is held, no editor can start a gateway in the background.
  const unlock = tryLock(join(locations.run, 'control.lock'));
  if (!unlock) throw inUse();
  const folder = mkdtempSync(join(locations.home, 'restore-'));
  try {
    if (isInUse(locations.database)) throw inUse();
    const unpacked = join(folder, 'home');
    mkdirSync(unpacked);
    await unpack(file, unpacked);
    const revocations = await readRevocations(locations, join(folder, 'replaced.db'));
    await prepareStore(join(unpacked, DATABASE), file, revocations?.lastAuditId ?? 0);
    if (contentsOf(locations.home).length > 0 && !options.yes) {
      const loss = `This replaces the store and the config in ${locations.home}, and keeps the present ones in a folder there.`;
      if (!isInteractive()) throw new UsageError(`${loss} To do that, add --yes.`);
      if (!(await confirm(`${loss} Go on?`))) return (say('Nothing was changed.'), 1);
    }
    if (isInUse(locations.database)) throw inUse();
    const previous = swap(locations, unpacked);

    const admin = await embeddedGateway(locations, caller);
    try {
      await admin.run('recordBackup', { action: 'store.restore', file });
      const revokedAgain = revocations && (await revokeAgain(admin, revocations));
      const { vault } = await admin.run('status', {});
      if (options.json) printJson({ file, previous, revokedAgain: revokedAgain ?? null, vault });
      say(
        `Restored ${file}.${previous ? ` The earlier files are in ${previous}. Delete that when you are sure.` : ''}`,
      );
      if (!revokedAgain)
        say(
          'Tokens that were revoked after the backup work again, and so do removed users. Check `gateway user list`.',
        );
      else if (revokedAgain.tokens.length + revokedAgain.users.length > 0)
        say(
          `Revoked again, as they were after the backup: ${[...revokedAgain.users, ...revokedAgain.tokens].join(', ')}.`,
        );
      if (vault.error) say(`Secrets and sign-ins need the key from the time of the backup. ${vault.error}`);
      return 0;
    } finally {
      await admin.close();
    }
  } finally {
    rmSync(folder, { recursive: true, force: true });
    unlock();
  }
}
