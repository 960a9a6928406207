import { execFileSync } from 'node:child_process';
import { cpSync, existsSync } from 'node:fs';
import { join } from 'node:path';

const ROOT = join(import.meta.dirname, '../..');

/** Copies the project's files as they are now, committed or not, without those that git ignores. */
export function copyWorkingTree(to) {
  const listed = execFileSync('git', ['ls-files', '-z', '--cached', '--others', '--exclude-standard'], { cwd: ROOT });
  for (const file of listed.toString().split('\0'))
    if (file && existsSync(join(ROOT, file))) cpSync(join(ROOT, file), join(to, file));
}
