import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import satisfies from 'semver/functions/satisfies.js';
import type { PackageRef } from '../../config/lock-file.ts';
import { isRecord } from '../../protocol/json.ts';
import { npmProjectOf, type PackageEntry, withParents } from './entry.ts';
import { projectChoosesRegistry } from './npm-settings.ts';

/** Finds the cases in which `npx` would run something other than a fresh download. Each returns the reason. */

function readManifest(folder: string): Record<string, unknown> | undefined {
  try {
    const manifest: unknown = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
    return isRecord(manifest) ? manifest : undefined;
  } catch {
    // npx, too, treats a missing or broken manifest as no package.
    return undefined;
  }
}

function hasPackage(modules: string, { name, kind, selector }: PackageRef): boolean {
  const version = readManifest(join(modules, name))?.version;
  return typeof version === 'string' && (kind === 'any' || kind === 'tag' || satisfies(version, selector));
}

/** Without `--package`, npx first looks for a program with the very name that it was given. */
function hasProgram(folder: string, { bin, spec }: PackageRef): boolean {
  return bin === undefined && existsSync(join(folder, spec));
}

export function reasonInProject(entry: PackageEntry): string | undefined {
  const { target, ref } = entry;
  const project = npmProjectOf(target.cwd);
  const { name, bin } = readManifest(project) ?? {};
  const ownPrograms = isRecord(bin)
    ? Object.keys(bin)
    : typeof bin === 'string'
      ? [String(name).split('/').at(-1)]
      : [];
  if (ref.bin === undefined && ownPrograms.includes(ref.spec)) return `it is a program of the project in ${project}`;
  const holder = withParents(project).find((folder) => {
    const modules = join(folder, 'node_modules');
    return hasProgram(join(modules, '.bin'), ref) || hasPackage(modules, ref);
  });
  return holder && `it is installed in ${join(holder, 'node_modules')}`;
}

/** A global entry is locked for all workspaces, so one workspace must not choose where its package comes from. */
export function reasonInNpmrc(entry: PackageEntry): string | undefined {
  if (!entry.ref.followsWorkspace || !projectChoosesRegistry(entry)) return undefined;
  return `${join(npmProjectOf(entry.target.cwd), '.npmrc')} chooses its registry`;
}

/** `prefix` is npm's setting of that name. */
export function reasonInGlobalFolder({ ref }: PackageEntry, prefix: string): string | undefined {
  const isWindows = process.platform === 'win32';
  const modules = join(prefix, isWindows ? '' : 'lib', 'node_modules');
  const isThere = hasProgram(join(prefix, isWindows ? '' : 'bin'), ref) || (!ref.bin && hasPackage(modules, ref));
  return isThere ? `it is installed globally, in ${prefix}` : undefined;
}
