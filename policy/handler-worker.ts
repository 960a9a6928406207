import { readFileSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { parentPort, workerData } from 'node:worker_threads';
import { createHash } from 'node:crypto';

/** The thread in which one handler module runs. */

const { path, checksum } = workerData as { path: string; checksum: string };

if (createHash('sha256').update(readFileSync(path)).digest('hex') !== checksum) {
  throw new Error('it has changed since the policy was loaded');
}
const { default: handle } = (await import(pathToFileURL(path).href)) as { default?: unknown };
if (typeof handle !== 'function') throw new Error('its default export is not a function');

async function answer({ id, call }: { id: number; call: unknown }): Promise<void> {
  try {
    parentPort?.postMessage({ id, answer: (await (handle as (call: unknown) => unknown)(call)) ?? null });
  } catch (error) {
    parentPort?.postMessage({ id, fault: `it threw: ${error instanceof Error ? error.message : String(error)}` });
  }
}

parentPort?.on('message', (message: { id: number; call: unknown }) => void answer(message));
