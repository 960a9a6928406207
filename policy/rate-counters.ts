import type { AppliedLimit, RateLimit } from './rate-limits.ts';
import { RateWindow } from './rate-window.ts';

export interface Excess {
  limit: RateLimit;
  /** Milliseconds until a call would pass. */
  wait: number;
}

const MAX_COUNTERS = 50_000;
const SWEEP_INTERVAL_MS = 60_000;

/** Counts the calls that this process has recently allowed, for each rate limit. */
export class RateCounters {
  /** The least recently used comes first. */
  readonly #windows = new Map<string, RateWindow>();
  #sweptAt = 0;

  constructor(
    private readonly clock = (): number => performance.now(),
    private readonly maxCounters = MAX_COUNTERS,
  ) {}

  get size(): number {
    return this.#windows.size;
  }

  /** Returns the limit with the longest wait among those that a call would exceed now. The call is not counted. */
  excess(appliedLimits: readonly AppliedLimit[], now = this.clock()): Excess | undefined {
    let longest: Excess | undefined;
    for (const { limit, counter } of appliedLimits) {
      const wait = Math.ceil(this.#windows.get(counter)?.wait(now) ?? 0);
      if (wait > (longest?.wait ?? 0)) longest = { limit, wait };
    }
    return longest;
  }

  /**
   * Counts a call against all its limits. If the call would exceed one, nothing is counted and the excess is returned.
   */
  spend(appliedLimits: readonly AppliedLimit[]): Excess | undefined {
    if (appliedLimits.length === 0) return undefined;
    const now = this.clock();
    const excess = this.excess(appliedLimits, now);
    if (excess) return excess;
    for (const { limit, counter } of appliedLimits) {
      const window = this.#windows.get(counter) ?? new RateWindow({ calls: limit.calls, period: limit.period });
      window.add(now);
      this.#windows.delete(counter);
      this.#windows.set(counter, window);
    }
    this.#trim(now);
    return undefined;
  }

  /**
   * When full, drops the least recently used counters. Refusing new ones would let one caller lock out all the others.
   */
  #trim(now: number): void {
    if (now - this.#sweptAt >= SWEEP_INTERVAL_MS) {
      this.#sweptAt = now;
      for (const [counter, window] of this.#windows) if (window.count(now) === 0) this.#windows.delete(counter);
    }
    if (this.#windows.size <= this.maxCounters) return;
    for (const counter of this.#windows.keys()) {
      this.#windows.delete(counter);
      if (this.#windows.size <= this.maxCounters) break;
    }
  }
}
