import { createRequire } from 'node:module';
import Database from 'better-sqlite3';
import { UserError } from '../system/error-text.ts';

/**
 * package.json allows two major versions of better-sqlite3, and npm installs the newest that the running Node supports.
 * Version 13 comes with its addon, but needs Node-API 10. On an older Node, loading that addon crashes the process.
 */
function isTooNewForNode(): boolean {
  if (Number(process.versions.napi) >= 10) return false;
  const { version } = createRequire(import.meta.url)('better-sqlite3/package.json') as { version: string };
  return parseInt(version) >= 13;
}

/** Use this in place of `new Database`, which can crash the process after a change of Node. */
export function openDatabase(file: string, options?: Database.Options): Database.Database {
  if (isTooNewForNode()) throw new Error(`better-sqlite3 is not built for this Node, ${process.version}`);
  return new Database(file, options);
}

/**
 * Throws if SQLite's native addon cannot be loaded. Call it before blaming a file. The addon loads when the first file
 * is opened, so a skipped build or a change of Node would otherwise look like a damaged file.
 */
export function checkAddon(): void {
  try {
    openDatabase(':memory:').close();
  } catch {
    const fix = isTooNewForNode()
      ? 'Use Node 22.14 or later. For Node 20, uninstall the gateway and install it again with that Node.'
      : 'Run `npm rebuild --global --allow-scripts=better-sqlite3 better-sqlite3`, or in a clone `npm run build`.';
    throw new UserError(`better-sqlite3 is not built for this Node, ${process.version}. Your data is unharmed. ${fix}`);
  }
}
