import { createHash, randomBytes } from 'node:crypto';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { accountTempFolder } from '../system/account.ts';
import { errorCode } from '../system/error-text.ts';
import { type Locations, realFolder } from './locations.ts';

/** macOS allows 104 bytes in a socket's path, and Linux 108. */
const MAX_PATH_BYTES = 100;

/**
 * Windows pipes share one namespace for all users, so the name has a random part that only the home's owner can read.
 */
function pipeName({ run }: Locations): string {
  const file = join(run, 'pipe-name');
  mkdirSync(run, { recursive: true, mode: 0o700 });
  try {
    writeFileSync(file, randomBytes(16).toString('hex'), { flag: 'wx', mode: 0o600 });
  } catch (error) {
    if (errorCode(error) !== 'EEXIST') throw error;
  }
  return `\\\\.\\pipe\\colony-gateway-${readFileSync(file, 'utf8')}`;
}

/** Where the gateway of a home listens for its operator. Only the home's owner can open it. */
export function controlSocketPath(locations: Locations, platform = process.platform): string {
  if (platform === 'win32') return pipeName(locations);
  const path = join(realFolder(locations.home), 'run', 'control.sock');
  if (Buffer.byteLength(path) <= MAX_PATH_BYTES) return path;
  return join(accountTempFolder(), `${createHash('sha256').update(path).digest('hex').slice(0, 24)}.sock`);
}
