import type { RateLimit } from './rate-limits.ts';

/** Calls that were made close together, with the times of the first and the last. */
export interface CallBatch {
  first: number;
  last: number;
  calls: number;
}

/** A period is divided into this many parts, and the calls in one part are stored as one batch. */
const BATCHES = 60;

/**
 * A sliding window. A batch expires with its last call, so a caller may wait up to one part too long, never too little.
 */
export class RateWindow {
  /** In the order in which they expire. */
  readonly batches: CallBatch[] = [];
  #total = 0;

  constructor(
    private readonly limit: Pick<RateLimit, 'calls' | 'period'>,
    batches: CallBatch[] = [],
  ) {
    for (const { first, last, calls } of batches.toSorted((one, other) => one.last - other.last))
      this.add(last, calls, first);
  }

  /** How many calls the period that ends now has. */
  count(now: number): number {
    while (this.batches[0] && this.batches[0].last + this.limit.period <= now)
      this.#total -= this.batches.shift()?.calls ?? 0;
    return this.#total;
  }

  /** Milliseconds until there is room for a call. */
  wait(now: number): number {
    let excess = this.count(now) - this.limit.calls;
    if (excess < 0) return 0;
    const freeing = this.batches.find(({ calls }) => (excess -= calls) < 0) as CallBatch;
    return freeing.last + this.limit.period - now;
  }

  add(last: number, calls = 1, first = last): void {
    const latest = this.batches.at(-1);
    this.#total += calls;
    if (!latest || last - Math.min(first, latest.first) >= this.limit.period / BATCHES) {
      this.batches.push({ first, last, calls });
      return;
    }
    latest.first = Math.min(first, latest.first);
    latest.last = Math.max(last, latest.last);
    latest.calls += calls;
  }
}
