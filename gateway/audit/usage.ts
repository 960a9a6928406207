import * as z from 'zod';
import { yieldIfDue } from '../../system/time-slices.ts';
import type { AuditTable, Timing } from './table.ts';

const MINUTE_MS = 60_000;

const PERIODS = { hour: { step: MINUTE_MS, steps: 60 }, day: { step: 30 * MINUTE_MS, steps: 48 } };
export type Period = keyof typeof PERIODS;

const latency = z.number().nullable().describe('In milliseconds, of the calls that were let through and seen to end.');
const figuresSchema = z.object({
  calls: z.int(),
  errors: z.int(),
  refused: z.int(),
  unfinished: z.int().describe('Calls that were cancelled, or whose gateway stopped before they ended.'),
  p50: latency,
  p95: latency,
});

export const usageSchema = z.object({
  start: z.int().describe('When the first point begins, in milliseconds since the epoch.'),
  step: z.int().describe('How long each point lasts, in milliseconds.'),
  isComplete: z.boolean().describe('False while the log is still being read, so that some calls are missing.'),
  total: figuresSchema,
  points: z.array(figuresSchema),
  servers: z.array(
    figuresSchema.extend({ name: z.string(), trend: z.array(z.int()).describe('Calls at each point.') }),
  ),
});

export type UsageFigures = z.output<typeof figuresSchema>;
export type UsageReport = z.output<typeof usageSchema>;

const READ_BATCH_SIZE = 2000;
const READ_TIMEOUT_MS = 400;

/** Durations are counted in this many bins per doubling, which keeps a percentile within 5% of the true value. */
const BINS_PER_DOUBLING = 8;
/** The lowest bin. Starting here, the bins reach ten hours. */
const MIN_DURATION_MS = 0.01;
const BINS = 256;

function binOf(duration: number): number {
  return Math.min(BINS - 1, Math.round(Math.log2(Math.max(duration / MIN_DURATION_MS, 1)) * BINS_PER_DOUBLING));
}

class Tally {
  calls = 0;
  errors = 0;
  refused = 0;
  unfinished = 0;
  /** The calls whose duration is in the bins. */
  #timed = 0;
  readonly #bins = new Uint32Array(BINS);

  count({ outcome, duration }: Timing): void {
    this.calls++;
    if (outcome === 'error') this.errors++;
    if (outcome === 'refused') this.refused++;
    const isUnfinished = outcome === 'cancelled' || outcome === 'unknown';
    if (isUnfinished) this.unfinished++;
    if (outcome === 'refused' || isUnfinished) return;
    this.#timed++;
    (this.#bins[binOf(duration)] as number)++;
  }

  add(other: Tally): void {
    this.calls += other.calls;
    this.errors += other.errors;
    this.refused += other.refused;
    this.unfinished += other.unfinished;
    this.#timed += other.#timed;
    const [own, others] = [this.#bins, other.#bins];
    for (let bin = 0; bin < BINS; bin++) own[bin] = (own[bin] as number) + (others[bin] as number);
  }

  get figures(): UsageFigures {
    const { calls, errors, refused, unfinished } = this;
    const percentile = (share: number): number | null => {
      if (this.#timed === 0) return null;
      let left = Math.ceil(this.#timed * share);
      const bin = this.#bins.findIndex((count) => (left -= count) <= 0);
      return Number((MIN_DURATION_MS * 2 ** (bin / BINS_PER_DOUBLING)).toPrecision(3));
    };
    return { calls, errors, refused, unfinished, p50: percentile(0.5), p95: percentile(0.95) };
  }
}

/**
 * Tallies by server for each step of one period. A step is identified by its number since the epoch. Calls that named no
 * server are under null, and count only in the totals.
 */
class Series {
  readonly #steps = new Map<number, Map<string | null, Tally>>();

  constructor(private readonly period: Period) {}

  get #first(): number {
    const { step, steps } = PERIODS[this.period];
    return Math.floor(Date.now() / step) - steps + 1;
  }

  /**
   * Returns whether any of the rows is recent enough to count. A call counts at the time it ends, which is the log's
   * order.
   */
  count(rows: Timing[]): boolean {
    const first = this.#first;
    let isRecent = false;
    for (const row of rows) {
      const step = Math.floor((row.time + row.duration) / PERIODS[this.period].step);
      if (step < first) continue;
      isRecent = true;
      let servers = this.#steps.get(step);
      if (!servers) {
        servers = new Map();
        this.#steps.set(step, servers);
      }
      let tally = servers.get(row.server);
      if (!tally) {
        tally = new Tally();
        servers.set(row.server, tally);
      }
      tally.count(row);
    }
    for (const step of this.#steps.keys()) if (step < first) this.#steps.delete(step);
    return isRecent;
  }

  report(only: string | undefined): Omit<UsageReport, 'isComplete'> {
    const { step, steps } = PERIODS[this.period];
    const first = this.#first;
    const total = new Tally();
    const servers = new Map<string, { tally: Tally; trend: number[] }>();
    const points = Array.from({ length: steps }, (_unused, at) => {
      const point = new Tally();
      for (const [name, tally] of this.#steps.get(first + at) ?? []) {
        if (only !== undefined && name !== only) continue;
        point.add(tally);
        if (name === null) continue;
        let server = servers.get(name);
        if (!server) {
          server = { tally: new Tally(), trend: Array<number>(steps).fill(0) };
          servers.set(name, server);
        }
        server.tally.add(tally);
        server.trend[at] = tally.calls;
      }
      total.add(point);
      return point.figures;
    });
    return {
      start: first * step,
      step,
      total: total.figures,
      points,
      servers: Array.from(servers, ([name, { tally, trend }]) => ({ name, ...tally.figures, trend })),
    };
  }
}

/** Keeps one period's tallies up to date with the log. It reads each row once, and no further back than the period. */
class Reader {
  /** The ids that have been counted. */
  #counted: { low: number; high: number } | undefined;
  #reading: Promise<boolean> | undefined;

  constructor(
    private readonly table: AuditTable,
    readonly series: Series,
  ) {}

  /** Resolves with whether it read everything before the timeout. */
  catchUp(): Promise<boolean> {
    return (this.#reading ??= this.#read().finally(() => (this.#reading = undefined)));
  }

  async #read(): Promise<boolean> {
    const deadline = performance.now() + READ_TIMEOUT_MS;
    const { first, last } = await this.table.bounds();
    const counted = (this.#counted ??= { low: last + 1, high: last });
    counted.high = Math.max(counted.high, first - 1);
    for (; counted.high < last || counted.low > first; await yieldIfDue()) {
      if (performance.now() > deadline) return false;
      if (counted.high < last) {
        const to = Math.min(last, counted.high + READ_BATCH_SIZE);
        this.series.count(await this.table.timings(counted.high + 1, to));
        counted.high = to;
      } else {
        const from = counted.low - READ_BATCH_SIZE;
        const rows = await this.table.timings(from, counted.low - 1);
        counted.low = this.series.count(rows) || rows.length === 0 ? from : 0;
      }
    }
    return true;
  }
}

/**
 * Reports calls and latency over time. They are computed from the audit log on request, so they add nothing to a call's
 * cost.
 */
export class Usage {
  readonly #readers: Record<Period, Reader>;

  constructor(table: AuditTable) {
    this.#readers = { hour: new Reader(table, new Series('hour')), day: new Reader(table, new Series('day')) };
  }

  async report(period: Period, server?: string): Promise<UsageReport> {
    const reader = this.#readers[period];
    const isComplete = await reader.catchUp();
    return { ...reader.series.report(server), isComplete };
  }
}
