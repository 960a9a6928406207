import {
  cpSync,
  createWriteStream,
  existsSync,
  lstatSync,
  mkdtempSync,
  readdirSync,
  readlinkSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { basename, dirname, isAbsolute, join, resolve } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { create } from 'tar';
import type { Locations } from '../../config/locations.ts';
import { readTextFile } from '../../config/text-file.ts';
import { PackageStore } from '../../connectors/packages/package-store.ts';
import { Vault } from '../../connectors/vault/vault.ts';
import { errorText, UserError } from '../../system/error-text.ts';
import { withStore } from './admin-access.ts';
import { DATABASE, isOfStore, KEY_LINES, sqliteEnvironment, staysWithHome } from './backup-contents.ts';
import { type CommonOptions, contextOf } from './context.ts';
import { openSnapshot } from './home-snapshot.ts';
import { printJson, say, UsageError } from './terminal.ts';

/** Servers write in these folders of the home, so a link there may point at anything, such as the vault's key. */
const OF_SERVERS = /^(?:users|user-data|homes|colony)$/;
const CACHES = /^(?:\.npm|\.cache|node_modules)$/;

function isKeptOfServer(path: string): boolean {
  const stats = lstatSync(path, { throwIfNoEntry: false });
  if (stats?.isSymbolicLink()) return !isAbsolute(readlinkSync(path)) && !readlinkSync(path).includes('..');
  return stats?.isFile() === true || (stats?.isDirectory() === true && !CACHES.test(basename(path)));
}

/** A link among the config files is followed, so that the backup has the file itself. */
function copyFiles({ home, env }: Locations, folder: string, except: string): void {
  for (const name of readdirSync(home)) {
    if (staysWithHome(name) || isOfStore(name) || name === 'packages') continue;
    const isKept = (path: string): boolean => {
      const stats = path === except ? undefined : statSync(path, { throwIfNoEntry: false });
      return stats?.isFile() === true || stats?.isDirectory() === true;
    };
    const how = OF_SERVERS.test(name)
      ? { filter: isKeptOfServer, verbatimSymlinks: true }
      : { filter: isKept, dereference: true };
    if (how.filter(join(home, name))) cpSync(join(home, name), join(folder, name), { recursive: true, ...how });
  }
  const text = readTextFile(env)?.text;
  if (text?.match(KEY_LINES)) writeFileSync(join(folder, basename(env)), text.replace(KEY_LINES, ''));
}

/** The file appears only when it is complete, so a failed backup never replaces a good one. */
async function writeArchive(folder: string, file: string | undefined): Promise<void> {
  const archive = create(
    { cwd: folder, gzip: true, strict: true },
    readdirSync(folder).map((name) => `./${name}`),
  );
  if (file === undefined) return pipeline(archive, process.stdout, { end: false });
  const partial = `${file}.${process.pid}.partial`;
  try {
    await pipeline(archive, createWriteStream(partial, { mode: 0o600, flags: 'wx', flush: true }));
    renameSync(partial, file);
  } catch (error) {
    throw new UserError(`Cannot write ${file}: ${errorText(error)}.`);
  } finally {
    rmSync(partial, { force: true });
  }
}

export async function backup(given: string, options: CommonOptions): Promise<void> {
  const { locations } = contextOf(options);
  const env = sqliteEnvironment(locations, 'pg_dump');
  const file = given === '-' ? undefined : resolve(given);
  if (!file && (process.stdout.isTTY || options.json))
    throw new UsageError('With "-", redirect stdout to a file, and leave out --json.');
  if (!existsSync(locations.database)) throw new UserError(`There is no ${locations.database} to back up.`);
  if (file && dirname(file) === locations.home) throw new UsageError("Save the backup outside the gateway's home.");

  const folder = mkdtempSync(join(locations.home, 'backup-'));
  try {
    const store = await openSnapshot(locations, join(folder, DATABASE));
    const vault = await new Vault(store, locations.vaultKey, env).status(false).finally(() => store.close());
    rmSync(join(folder, 'run'), { recursive: true, force: true });
    copyFiles(locations, folder, file ?? '');
    await new PackageStore(locations, new AbortController().signal).backUp(folder);
    await writeArchive(folder, file);
    // A backup matters most when the store is failing, so a failure to record it is only reported.
    await withStore(options, (admin) => admin.run('recordBackup', { action: 'store.backup', file: file ?? '-' })).catch(
      (error: unknown) => say(`The backup is not in the audit log: ${errorText(error)}`),
    );
    if (options.json) printJson({ file, bytes: file && statSync(file).size, key: vault.key });
    say(`Saved ${file ?? 'the backup'}. It has the editors' token and the env file, so keep it private.`);
    if (vault.location)
      say(`It does not have the vault's key, which is in ${vault.location}. Save that apart from it.`);
    if (dirname(locations.servers) !== locations.home)
      say(`It does not have the config in ${dirname(locations.servers)}.`);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
