import type { Caller } from '../config/load.ts';
import type { Place } from '../config/problems.ts';
import { digest } from '../system/digest.ts';
import { compileGlobs, type Matcher } from './glob.ts';
import { parseRate, type WrittenLimit } from './schema.ts';

export interface RateLimit {
  written: WrittenLimit;
  place: Place;
  /** Its position in its list, from 1. */
  number: number;
  calls: number;
  period: number;
  /** What it means and in which file, but not where in that file, so that its counts outlast other edits. */
  id: string;
  matchesUser: Matcher;
  matchesServer: Matcher;
  matchesTool: Matcher;
}

/** A limit as it applies to one user's calls of one tool. */
export interface Allowance {
  limit: RateLimit;
  /** Equal for all the calls that are counted together. */
  counter: string;
}

export interface Excess {
  limit: RateLimit;
  /** Milliseconds until a call would pass. */
  wait: number;
}

export function compileLimit(written: WrittenLimit, place: Place, number: number): RateLimit {
  const { match = {}, rate, per } = written;
  const { calls, period } = parseRate(rate) as Pick<RateLimit, 'calls' | 'period'>;
  return {
    written,
    place,
    number,
    calls,
    period,
    id: digest([place.file, match, calls, period, [...new Set(per)].toSorted()]),
    matchesUser: compileGlobs(match.user),
    matchesServer: compileGlobs(match.server),
    matchesTool: compileGlobs(match.tool),
  };
}

/** A limit that is written twice is counted once. */
export function allowancesOf(limits: RateLimit[], caller: Caller, server: string, tool: string): Allowance[] {
  const parts = { user: [caller.user, caller.isMember === true], server, tool };
  const allowances = new Map<string, Allowance>();
  for (const limit of limits) {
    if (!limit.matchesUser(caller.user) || !limit.matchesServer(server) || !limit.matchesTool(tool)) continue;
    const counter = digest([limit.id, Object.fromEntries(limit.written.per.map((key) => [key, parts[key]]))]);
    if (!allowances.has(counter)) allowances.set(counter, { limit, counter });
  }
  return [...allowances.values()];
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
