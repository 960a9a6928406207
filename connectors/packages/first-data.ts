import { createHash } from 'node:crypto';
import { existsSync, statSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { copyData, filesIn, isCode, type ShippedFiles } from './data-files.ts';
import type { PackageEntry } from './entry.ts';
import { type Installation, SEEDED } from './installation.ts';
import type { PackageStore } from './package-store.ts';

/** Gives a new installation a copy of the data that its server had before. The originals are left where they are. */

/** How long the server of an entry that has just been renamed gets to stop. */
const PREDECESSOR_TIMEOUT_MS = 10_000;

/** Where npx keeps a package that it was given in these words. */
function npxFolderOf(cache: string, spec: string): string {
  return join(cache, '_npx', createHash('sha512').update(spec).digest('hex').slice(0, 16));
}

/**
 * npx may have another version than ours, so the contents cannot be compared. Data is whatever was written after npm's
 * last install there, and any file in the server's own package that ours does not have.
 */
async function dataInNpxFolder(folder: string, name: string, shipped: ShippedFiles): Promise<string[]> {
  const installedAt = statSync(join(folder, 'node_modules/.package-lock.json'), { throwIfNoEntry: false })?.mtimeMs;
  const own = `node_modules/${name}/`;
  const isInOwnPackage = (path: string): boolean => path.startsWith(own) && !path.startsWith(`${own}node_modules/`);
  return (await filesIn(folder)).filter((path) => {
    if (!path.startsWith('node_modules/') || isCode(path)) return false;
    if (isInOwnPackage(path) && !Object.hasOwn(shipped, path)) return true;
    return statSync(join(folder, path)).mtimeMs > (installedAt ?? Infinity);
  });
}

async function copyFromPredecessor(predecessors: Installation[], to: string): Promise<boolean> {
  for (const predecessor of predecessors) {
    const deadline = Date.now() + PREDECESSOR_TIMEOUT_MS;
    while (predecessor.isRunning && Date.now() < deadline) await sleep(100);
    await predecessor.prune(() => false);
    if (!existsSync(predecessor.dataFolder)) continue;
    await copyData(predecessor.dataFolder, await filesIn(predecessor.dataFolder), to);
    return true;
  }
  return false;
}

export async function copyFirstData(
  store: PackageStore,
  entry: PackageEntry,
  { npmCache, shipped }: { npmCache: string; shipped: ShippedFiles },
): Promise<void> {
  const { folder, dataFolder } = store.installationOf(entry);
  const marker = join(folder, SEEDED);
  if (existsSync(marker)) return;
  if (!existsSync(dataFolder) && !(await copyFromPredecessor(store.predecessorsOf(entry), dataFolder))) {
    const { spec, firstSpec, name } = entry.ref;
    // What npx has belongs to the account that runs the gateway, so a member gets none of it.
    const candidates = entry.target.member === undefined ? [spec, firstSpec ?? spec] : [];
    const source = candidates.map((one) => npxFolderOf(npmCache, one)).find((path) => existsSync(path));
    if (source) await copyData(source, await dataInNpxFolder(source, name, shipped), dataFolder);
  }
  await writeFile(marker, '');
}
