import { join } from 'node:path';
import { accountTempFolder } from '../system/account.ts';
import { type Locations, realFolder } from './locations.ts';

/** macOS allows 104 bytes in a socket's path, and Linux 108. */
const MAX_PATH_BYTES = 100;

/** Where the gateway of a home listens, except on Windows. Only the home's owner can create or open this socket. */
export function controlSocketPath(locations: Locations): string {
  const path = join(realFolder(locations.home), 'run', 'control.sock');
  if (Buffer.byteLength(path) <= MAX_PATH_BYTES) return path;
  // Each editor's link calls this, and loading crypto would slow its start.
  const { createHash } = process.getBuiltinModule('node:crypto');
  return join(accountTempFolder(), `${createHash('sha256').update(path).digest('hex').slice(0, 24)}.sock`);
}
