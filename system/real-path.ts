import { readlinkSync, realpathSync } from 'node:fs';
import { dirname, isAbsolute, join } from 'node:path';
import { UserError } from './error-text.ts';

/** The same limit as Linux has. */
const MAX_LINKS = 40;

export interface Link {
  path: string;
  /** What the link says, which may be a relative path. */
  target: string;
}

export interface RealPath {
  path: string;
  /** The symbolic links that lead to it, in order. */
  links: Link[];
}

export function linkTarget(file: string): string | undefined {
  try {
    return readlinkSync(file);
  } catch {
    return undefined;
  }
}

/** macOS opens a file under any case and Unicode form of its name. Paths can be compared only as the disk spells them. */
function storedSpelling(path: string): string {
  try {
    return process.platform === 'darwin' ? realpathSync.native(path) : path;
  } catch {
    return path;
  }
}

/** Like `realpath` for an absolute POSIX path, but the path need not exist, and the links on the way are reported. */
export function followLinks(given: string): RealPath {
  const links: Link[] = [];
  const steps = given.split('/');
  let path = '/';
  for (let step = steps.shift(); step !== undefined; step = steps.shift()) {
    const next = step === '..' ? dirname(path) : join(path, step);
    const target = linkTarget(next);
    if (target === undefined) {
      path = storedSpelling(next);
      continue;
    }
    if (links.push({ path: next, target }) > MAX_LINKS) throw new UserError(`${given} is a loop of links.`);
    if (isAbsolute(target)) path = '/';
    steps.unshift(...target.split('/'));
  }
  return { path, links };
}
