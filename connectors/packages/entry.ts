import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { PackageRef } from '../../config/lock-file.ts';
import type { LocalTarget, Server } from '../../config/resolve.ts';

/** A server whose entry is an `npx` command that we understand. */
export interface PackageEntry {
  server: Server;
  target: LocalTarget;
  ref: PackageRef;
}

export function packageEntryOf(server: Server, target = server.target): PackageEntry | undefined {
  return target.kind === 'local' && target.package ? { server, target, ref: target.package } : undefined;
}

/** The folder itself and each of its parents, nearest first. */
export function withParents(folder: string): string[] {
  return dirname(folder) === folder ? [folder] : [folder, ...withParents(dirname(folder))];
}

/** The folder that npm treats as the project when it runs in `cwd`. */
export function npmProjectOf(cwd: string): string {
  const isProject = (folder: string): boolean =>
    existsSync(join(folder, 'package.json')) || existsSync(join(folder, 'node_modules'));
  return withParents(cwd).find(isProject) ?? cwd;
}
