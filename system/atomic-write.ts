import { randomBytes } from 'node:crypto';
import { mkdir, open, readlink, realpath, rename, rm, stat } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import { errorCode } from './error-text.ts';

/** The file that a write should replace: behind any symlink, even one whose target is not there yet. */
async function destination(path: string): Promise<string> {
  try {
    return await realpath(path);
  } catch (error) {
    if (errorCode(error) !== 'ENOENT') throw error;
    const link = await readlink(path).catch(() => undefined);
    return link === undefined ? path : destination(resolve(dirname(path), link));
  }
}

/** Replaces a file so that a reader or a crash sees all of the old content or all of the new. Keeps its mode. */
export async function writeAtomically(path: string, content: string | Buffer, newMode = 0o600): Promise<void> {
  const target = await destination(path);
  await mkdir(dirname(target), { recursive: true });
  const existing = await stat(target).catch(() => undefined);
  const temporary = `${target}.${randomBytes(6).toString('hex')}.tmp`;
  try {
    const file = await open(temporary, 'wx', existing ? 0o600 : newMode);
    try {
      await file.writeFile(content);
      if (existing) await file.chmod(existing.mode & 0o777);
      await file.sync();
    } finally {
      await file.close();
    }
    await rename(temporary, target);
  } catch (error) {
    await rm(temporary, { force: true });
    throw error;
  }
}
