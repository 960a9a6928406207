import { lstatSync, mkdirSync } from 'node:fs';
import { userInfo } from 'node:os';
import { UserError } from './error-text.ts';

/** The user whom this process runs as. */
export function accountName(): string {
  try {
    return userInfo().username;
  } catch {
    // A container may run as an id that has no name.
    return 'local';
  }
}

/**
 * A private folder with a short path, which sockets need. This does not use TMPDIR, because editors change or remove it,
 * and every process must compute the same path. Not for Windows.
 */
export function accountTempFolder(): string {
  const uid = process.getuid?.();
  const folder = `/tmp/colony-gateway-${uid}`;
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const stats = lstatSync(folder);
  if (stats.isDirectory() && stats.uid === uid && (stats.mode & 0o077) === 0) return folder;
  throw new UserError(`${folder} is open to other users. Remove it.`);
}
