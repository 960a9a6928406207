import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import type { Access, PathRule } from './file-view.ts';
import { isWithin, type PathGrants } from './grants.ts';

function without(path: string, exceptions: string[]): string[] {
  const inside = exceptions.filter((exception) => isWithin(exception, path));
  if (inside.length === 0) return [path];
  if (inside.includes(path)) return [];
  return readdirSync(path).flatMap((name) => without(join(path, name), inside));
}

/**
 * A Landlock rule covers a whole folder, with no exceptions. So a folder that holds a closed path is replaced by the
 * other things in it, and cannot itself be listed or changed.
 */
export function landlockPaths(rules: PathRule[]): PathGrants {
  const pathsWith = (...allowed: Access[]): string[] => {
    const closed = rules.filter(({ access }) => !allowed.includes(access)).map(({ path }) => path);
    return rules.filter(({ access }) => allowed.includes(access)).flatMap(({ path }) => without(path, closed));
  };
  return { read: pathsWith('read', 'write'), write: pathsWith('write') };
}
