import { createHash } from 'node:crypto';
import { createReadStream, existsSync } from 'node:fs';
import { copyFile, lstat, mkdir, readdir, rename, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';

/**
 * Tells a server's data from its package's own files, for servers that keep data beside their code. Paths are relative
 * to the folder that holds node_modules. Links are never followed, because a confined server may have made them.
 */

/** Each file as it was installed, with a hash of its content. Code is never data, so it has no hash. */
export type ShippedFiles = Record<string, string>;

const CODE = /(?:\.(?:[cm]?[jt]sx?|map|node|wasm)|(?:^|\/)package(?:-lock)?\.json)$/;
/** What npm and build tools keep in node_modules. */
const TOOL_FILES = /(?:^|\/)node_modules\/\.(?:bin|cache|package-lock\.json)$/;

export function isCode(path: string): boolean {
  return CODE.test(path);
}

export async function filesIn(root: string, folder = ''): Promise<string[]> {
  const entries = await readdir(join(root, folder), { withFileTypes: true });
  const found = await Promise.all(
    entries.map(async (entry) => {
      const path = folder ? `${folder}/${entry.name}` : entry.name;
      if (TOOL_FILES.test(path)) return [];
      if (entry.isDirectory()) return filesIn(root, path);
      return entry.isFile() ? [path] : [];
    }),
  );
  return found.flat();
}

async function hashOf(file: string): Promise<string> {
  const hash = createHash('sha256');
  for await (const chunk of createReadStream(file)) hash.update(chunk as Buffer);
  return hash.digest('base64url').slice(0, 16);
}

export async function listShipped(root: string): Promise<ShippedFiles> {
  const shipped: [string, string][] = [];
  for (const path of await filesIn(root)) shipped.push([path, isCode(path) ? '' : await hashOf(join(root, path))]);
  return Object.fromEntries(shipped);
}

async function isData(root: string, path: string, shipped: ShippedFiles): Promise<boolean> {
  return !Object.hasOwn(shipped, path) || (!isCode(path) && shipped[path] !== (await hashOf(join(root, path))));
}

/** The files that have been added or changed since the install. */
export async function dataIn(root: string, shipped: ShippedFiles): Promise<string[]> {
  const data: string[] = [];
  for (const path of await filesIn(root)) if (await isData(root, path, shipped)) data.push(path);
  return data;
}

/** Creates the folders that lead to a file. Returns false if a link or a file is in the way. */
async function makeWay(root: string, path: string): Promise<boolean> {
  let folder = root;
  for (const name of path.split('/').slice(0, -1)) {
    folder = join(folder, name);
    const stats = await lstat(folder).catch(() => undefined);
    if (!stats) await mkdir(folder);
    else if (!stats.isDirectory()) return false;
  }
  return true;
}

/**
 * Moves files one by one, so that an interrupted move can be repeated. A file replaces only an unchanged file that was
 * shipped, and is otherwise put beside what is there. Resolves with whether all were moved.
 */
export async function moveData(
  from: string,
  paths: string[],
  to: string,
  shipped: ShippedFiles = {},
): Promise<boolean> {
  let isComplete = true;
  for (const path of paths) {
    await mkdir(to, { recursive: true });
    if (!(await makeWay(to, path))) {
      isComplete = false;
      continue;
    }
    const existing = await lstat(join(to, path)).catch(() => undefined);
    const isFree = !existing || (existing.isFile() && !isCode(path) && !(await isData(to, path, shipped)));
    await rename(join(from, path), join(to, isFree ? path : `${path}.kept-${Date.now()}`));
  }
  return isComplete;
}

export async function copyFiles(from: string, paths: string[], to: string): Promise<void> {
  for (const path of paths) {
    await mkdir(dirname(join(to, path)), { recursive: true });
    await copyFile(join(from, path), join(to, path));
  }
}

/** Creates the folder `to` with copies of these files, all at once. */
export async function copyData(from: string, paths: string[], to: string): Promise<void> {
  const partial = `${to}.partial`;
  await rm(partial, { recursive: true, force: true });
  await copyFiles(from, paths, partial);
  if (existsSync(partial)) await rename(partial, to);
}
