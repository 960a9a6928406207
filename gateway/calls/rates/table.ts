import type { AppliedLimit } from '../../../policy/rate-limits.ts';
import { type CallBatch, RateWindow } from '../../../policy/rate-window.ts';
import type { Store } from '../../../store/store.ts';
import type { Tables } from '../../../store/tables.ts';

/** Calls that one process may make without asking. Until it reports its use, the others count them all as made. */
export interface Reservation {
  calls: number;
  until: number;
}

interface CounterState {
  batches: CallBatch[];
  /** By the id of the process. */
  reservations: Record<string, Reservation>;
}

interface Schema {
  rate_counters: { counter: string; state: string; expires_at: number };
}

export const RATE_TABLES: Tables = {
  owner: 'rates',
  migrations: [
    ({ schema }) =>
      schema
        .createTable('rate_counters')
        .addColumn('counter', 'text', (column) => column.primaryKey())
        .addColumn('state', 'text', (column) => column.notNull())
        .addColumn('expires_at', 'bigint', (column) => column.notNull())
        .execute(),
  ],
};

export interface Settlement extends Reservation {
  /** If no call was reserved: the milliseconds until one is sure to be free. */
  wait: number;
  /** Whether other processes hold calls that they may not have made. */
  isContended: boolean;
}

/** A process reserves at most this part of a limit, which is therefore the most that a killed one can waste. */
const MAX_SHARE = 0.1;
const MAX_RESERVATION_MS = 60_000;
const PRUNE_INTERVAL_MS = 60_000;

/** Stores the counters of rate limits, which all processes on the store share. */
export class RateTable {
  #prunedAt = 0;

  constructor(private readonly store: Store) {}

  /** Replaces this process's reservation with the calls that it made, and with `wantsMore` reserves again. */
  settle({ counter, limit }: AppliedLimit, used: CallBatch[], wantsMore: boolean): Promise<Settlement> {
    const { id } = this.store.signals;
    return this.store.serially<Schema, Settlement>(`rate ${counter}`, async (transaction) => {
      const now = Date.now();
      if (now - this.#prunedAt > PRUNE_INTERVAL_MS) {
        this.#prunedAt = now;
        await transaction.deleteFrom('rate_counters').where('expires_at', '<', now).execute();
      }
      const row = await transaction
        .selectFrom('rate_counters')
        .select('state')
        .where('counter', '=', counter)
        .executeTakeFirst();
      const stored = row ? (JSON.parse(row.state) as CounterState) : { batches: [], reservations: {} };
      const made = new RateWindow(limit, [...stored.batches, ...used]);
      const others = Object.entries(stored.reservations).filter(
        ([holder, { until }]) => holder !== id && until + limit.period > now,
      );
      const held = others.map(([, { calls, until }]) => ({ first: until, last: until, calls }));
      const isFull = made.count(now) >= limit.calls;
      const all = new RateWindow(limit, [...made.batches, ...held]);
      const free = Math.max(0, limit.calls - all.count(now));
      const calls = wantsMore ? Math.ceil(Math.min(limit.calls * MAX_SHARE, free / 2)) : 0;
      const until = now + Math.min(limit.period, MAX_RESERVATION_MS);

      const state: CounterState = { batches: made.batches, reservations: Object.fromEntries(others) };
      if (calls > 0) state.reservations[id] = { calls, until };
      const values = { state: JSON.stringify(state), expires_at: Math.ceil(until + limit.period) };
      if (values.state !== row?.state) {
        const insert = transaction.insertInto('rate_counters').values({ counter, ...values });
        await insert.onConflict((conflict) => conflict.column('counter').doUpdateSet(values)).execute();
      }
      const isContended = !isFull && held.some(({ last }) => last > now);
      return { calls, until, wait: (isFull ? made : all).wait(now), isContended };
    });
  }
}
