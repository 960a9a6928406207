import { existsSync, mkdtempSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

function linksWork() {
  const folder = mkdtempSync(join(tmpdir(), 'gw-link-'));
  try {
    symlinkSync(folder, join(folder, 'link'));
    return existsSync(join(folder, 'link'));
  } catch {
    return false;
  } finally {
    rmSync(folder, { recursive: true });
  }
}

/** Windows makes symlinks only for an administrator or in Developer Mode. Wine reports success and makes none. */
export const canLink = process.platform !== 'win32' || linksWork();
