import { Semaphore } from './waiting.ts';

/**
 * Long work on the main thread runs in slices, so that calls are served between them. All such work shares one slice in
 * each turn of the event loop, so ten jobs delay a call no more than one does.
 */

const SLICE_MS = 4;

const waiting: (() => void)[] = [];
let sliceEnd: number | undefined;

function beginSlice(): number {
  setImmediate(() => {
    const resume = waiting.shift();
    sliceEnd = resume && beginSlice();
    resume?.();
  });
  return performance.now() + SLICE_MS;
}

/** Call this before long work that cannot be divided, so that the sliced work after it waits for the next turn. */
export function countTowardsSlice(): void {
  sliceEnd ??= beginSlice();
}

/** Returns a promise to wait for if the slice is used up. Work that fits in one slice never waits. */
export function yieldIfDue(): Promise<void> | undefined {
  sliceEnd ??= beginSlice();
  return performance.now() < sliceEnd ? undefined : new Promise((resume) => waiting.push(resume));
}

export async function mapInSlices<T, R>(items: Iterable<T>, work: (item: T, at: number) => R): Promise<R[]> {
  const results: R[] = [];
  for (const item of items) {
    const pause = yieldIfDue();
    if (pause) await pause;
    results.push(work(item, results.length));
  }
  return results;
}

const QUEUE_WIDTH = 8;
/** A job that waits for a slow database must not hold up the others. */
const QUEUE_SLOT_TIMEOUT_MS = 100;

const queue = new Semaphore(QUEUE_WIDTH, QUEUE_SLOT_TIMEOUT_MS);

/**
 * For hundreds of store queries that begin together. SQLite answers on the main thread, so without a queue they would all
 * run in one turn of the event loop.
 */
export function queueInSlices<T>(job: () => Promise<T>): Promise<T> {
  return queue.run(async () => {
    await yieldIfDue();
    return job();
  });
}
