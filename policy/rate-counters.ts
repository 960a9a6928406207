import type { Allowance, RateLimit } from './rate-limits.ts';

export interface Excess {
  limit: RateLimit;
  /** Milliseconds until a call would pass. */
  wait: number;
}

/** Calls that fall in the same one of this many parts of a period are kept as one batch. */
const BATCHES = 60;
const MOST_COUNTERS = 50_000;
const SWEEP_EVERY = 60_000;

/** A sliding window. A batch leaves it when its last call does, so it errs only towards waiting, by at most one part. */
class Window {
  #total = 0;
  readonly #batches: { first: number; last: number; calls: number }[] = [];

  constructor(private readonly limit: Pick<RateLimit, 'calls' | 'period'>) {}

  isEmpty(now: number): boolean {
    this.#slide(now);
    return this.#total === 0;
  }

  wait(now: number): number {
    this.#slide(now);
    const [oldest] = this.#batches;
    return oldest && this.#total >= this.limit.calls ? oldest.last + this.limit.period - now : 0;
  }

  add(now: number): void {
    const latest = this.#batches.at(-1);
    this.#total++;
    if (!latest || now - latest.first >= this.limit.period / BATCHES) {
      this.#batches.push({ first: now, last: now, calls: 1 });
      return;
    }
    latest.last = now;
    latest.calls++;
  }

  #slide(now: number): void {
    while (this.#batches[0] && this.#batches[0].last + this.limit.period <= now)
      this.#total -= this.#batches.shift()?.calls ?? 0;
  }
}

/** The calls that this process has let through lately. */
export class RateCounters {
  /** The least recently used comes first. */
  readonly #windows = new Map<string, Window>();
  #sweptAt = 0;

  constructor(
    private readonly clock = (): number => performance.now(),
    private readonly mostCounters = MOST_COUNTERS,
  ) {}

  get size(): number {
    return this.#windows.size;
  }

  /** Of the limits that a call would break now, the one with the longest wait. It counts nothing. */
  excess(allowances: readonly Allowance[], now = this.clock()): Excess | undefined {
    let longest: Excess | undefined;
    for (const { limit, counter } of allowances) {
      const wait = Math.ceil(this.#windows.get(counter)?.wait(now) ?? 0);
      if (wait > (longest?.wait ?? 0)) longest = { limit, wait };
    }
    return longest;
  }

  /** Counts a call against all its limits, or else against none. */
  spend(allowances: readonly Allowance[]): Excess | undefined {
    if (allowances.length === 0) return undefined;
    const now = this.clock();
    const excess = this.excess(allowances, now);
    if (excess) return excess;
    for (const { limit, counter } of allowances) {
      const window = this.#windows.get(counter) ?? new Window({ calls: limit.calls, period: limit.period });
      window.add(now);
      this.#windows.delete(counter);
      this.#windows.set(counter, window);
    }
    this.#trim(now);
    return undefined;
  }

  /** When full, it forgets the idlest: refusing new counters would let one caller lock all the others out. */
  #trim(now: number): void {
    if (now - this.#sweptAt >= SWEEP_EVERY) {
      this.#sweptAt = now;
      for (const [counter, window] of this.#windows) if (window.isEmpty(now)) this.#windows.delete(counter);
    }
    if (this.#windows.size <= this.mostCounters) return;
    for (const counter of this.#windows.keys()) {
      this.#windows.delete(counter);
      if (this.#windows.size <= this.mostCounters) break;
    }
  }
}
