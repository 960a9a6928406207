import { type CompiledQuery, type Expression, type Kysely, sql } from 'kysely';
import type { PolicyAction } from '../../policy/file.ts';
import { type Appender, appender } from '../../store/appender.ts';
import { Presence } from '../../store/presence.ts';
import type { Store } from '../../store/store.ts';
import { yieldIfDue } from '../../system/time-slices.ts';
import type { Position } from './cursor.ts';
import {
  type AuditOutcome,
  type AuditRow,
  type Batch,
  COLUMNS,
  fieldsOf,
  type InFlightRow,
  type Stored,
  toRow,
} from './rows.ts';
import type { Schema } from './schema.ts';

export const AUDIT_SUBJECTS = ['calls', 'admin', 'all'] as const;

export interface AuditFilter {
  /** Calls by default. */
  of?: (typeof AUDIT_SUBJECTS)[number] | undefined;
  server?: string | undefined;
  /** The server's own name for it, or `mcp__server__tool`. */
  tool?: string | undefined;
  /** A part of `mcp__server__tool`, ignoring case. */
  text?: string | undefined;
  user?: string | undefined;
  /** A part of the user's name, ignoring case. */
  userText?: string | undefined;
  decision?: PolicyAction | undefined;
  outcome?: AuditOutcome | undefined;
  /** Only what a person approved. */
  approved?: boolean | undefined;
  /** Only what a person rejected. */
  rejected?: boolean | undefined;
  since?: number | undefined;
  /** Ids, for following and for paging. With `after`, the oldest rows are the ones kept. */
  after?: number | undefined;
  before?: number | undefined;
  limit: number;
}

export interface AuditPage {
  /** Newest first. */
  rows: AuditRow[];
  /** Every row with an id from `oldest` to `newest` was looked at, so these are the next `before` and `after`. */
  oldest: number;
  newest: number;
  /** Whether rows are left in the direction of the search. */
  hasMore: boolean;
}

export type Timing = Pick<Stored, 'time' | 'duration' | 'server' | 'outcome'>;

/** An index would slow down every call. Instead, a search reads ranges of this many ids and yields between them. */
const SEARCH_RANGE_SIZE = 20_000;
const MAX_ROWS_PER_QUERY = 500;

/** Each deletion is limited, so that shrinking a large log never delays calls. */
const DELETE_BATCH_SIZE = 20_000;

/** Both engines limit the number of values in one statement. */
const MAX_KEYS_PER_STATEMENT = 500;

function inChunks<T>(items: T[]): T[][] {
  const starts = Array.from(
    { length: Math.ceil(items.length / MAX_KEYS_PER_STATEMENT) },
    (_, at) => at * MAX_KEYS_PER_STATEMENT,
  );
  return starts.map((start) => items.slice(start, start + MAX_KEYS_PER_STATEMENT));
}

/** A row's tool as `server__tool`. */
const QUALIFIED_TOOL = sql<string>`coalesce(server || '__', '') || tool`;

/** Removes the default prefix of a listed name, and the one that an editor puts before that. */
function withoutPrefix(name: string): string {
  return name.replace(/^(?:.*__)?mcp__/i, '');
}

function contains(column: Expression<unknown>, text: string): Expression<boolean> {
  return sql`lower(${column}) like lower(${`%${text.replace(/[!%_]/g, '!$&')}%`}) escape '!'`;
}

/** Writes, searches and prunes the audit log in the store. */
export class AuditTable {
  readonly #database: Kysely<Schema>;
  readonly #appender: Appender;
  readonly #presence: Presence;

  constructor(private readonly store: Store) {
    this.#database = store.tables();
    this.#appender = appender(store, 'audit', [...COLUMNS, ...Object.keys(this.#stamp())]);
    this.#presence = new Presence(store);
  }

  /** The id of this process in its batches. */
  get writer(): string {
    return this.#presence.id;
  }

  /** Atomic and idempotent, so a write whose result was lost can be repeated. */
  async write(batch: Batch): Promise<void> {
    const { writer, number, rows, underWay } = batch;
    if (underWay.length > 0 && writer === this.writer) this.#presence.announce();
    const mark = { batch: number, time: Date.now() };
    const guard = this.#database
      .insertInto('audit_writers')
      .values({ writer, ...mark })
      .onConflict((conflict) => conflict.column('writer').doUpdateSet(mark).where('audit_writers.batch', '<', number))
      .compile();
    // A batch that an earlier release left in the spool lacks the newer columns.
    const stamp = Object.values(this.#stamp());
    const whole = rows.map((row) => row.concat(Array(COLUMNS.length - row.length).fill(null), stamp));
    await this.#appender.append(whole, { guard, before: this.#inFlightChanges(batch) });
  }

  /** Copies the calls that were in flight in a dead process to the log, with the outcome `unknown`. */
  async adoptAbandoned(): Promise<void> {
    const open = this.#database.selectFrom('audit_under_way').where('id', 'is', null);
    for (const { writer } of await open.select('writer').distinct().where('writer', '!=', this.writer).execute()) {
      if (!(await this.#presence.isGone(writer))) continue;
      await this.store.serially<Schema, void>('append audit', async (transaction) => {
        const own = transaction.selectFrom('audit_under_way').where('writer', '=', writer).where('id', 'is', null);
        for (const { key, ...row } of await own
          .select(['key', ...COLUMNS])
          .orderBy('time')
          .execute()) {
          const { id } = await transaction
            .insertInto('audit')
            .values({ ...row, ...this.#stamp() })
            .returning('id')
            .executeTakeFirstOrThrow();
          await transaction.updateTable('audit_under_way').set({ id }).where('key', '=', key).execute();
        }
      });
    }
  }

  close(): void {
    this.#appender.close();
    this.#presence.close();
  }

  /** The calls that have not ended, on any process, newest first. */
  async inFlight(filter: AuditFilter): Promise<InFlightRow[]> {
    const query = this.#matching(filter, 'audit_under_way').where('id', 'is', null);
    const rows = await query
      .select(sql<string>`key`.as('key'))
      .orderBy('time', 'desc')
      .limit(filter.limit)
      .execute();
    return rows.map((row) => ({
      ...toRow(row),
      id: null,
      cursor: null,
      key: row.key,
      durationMs: Math.max(0, Date.now() - row.time),
    }));
  }

  /** Newest first. */
  async select(filter: AuditFilter): Promise<AuditRow[]> {
    return (await this.search(filter)).rows;
  }

  /** Stops after `timeout`, and reports how far it got. */
  async search(filter: AuditFilter, timeout = Infinity): Promise<AuditPage> {
    const deadline = performance.now() + timeout;
    const { first, last } = await this.bounds();
    const isForward = filter.after !== undefined;
    const start = {
      low: Math.max(first, (filter.after ?? 0) + 1),
      high: Math.min(last, (filter.before ?? Infinity) - 1),
    };
    const found: AuditRow[][] = [];
    let { low, high } = start;
    for (let wanted = filter.limit; low <= high && wanted > 0; await yieldIfDue()) {
      const from = isForward ? low : Math.max(low, high - SEARCH_RANGE_SIZE + 1);
      const to = isForward ? Math.min(high, low + SEARCH_RANGE_SIZE - 1) : high;
      const limit = Math.min(wanted, MAX_ROWS_PER_QUERY);
      const rows = await this.#matching(filter)
        .select('logged_at')
        .where('id', '>=', from)
        .where('id', '<=', to)
        .orderBy('id', isForward ? 'asc' : 'desc')
        .limit(limit)
        .execute();
      found.push(rows.map(toRow));
      wanted -= rows.length;
      const stoppedAt = rows.length === limit ? rows.at(-1)?.id : undefined;
      if (isForward) low = (stoppedAt ?? to) + 1;
      else high = (stoppedAt ?? from) - 1;
      if (performance.now() > deadline) break;
    }
    return {
      rows: isForward ? found.flat().toReversed() : found.flat(),
      oldest: isForward ? start.low : high + 1,
      newest: isForward ? low - 1 : start.high,
      hasMore: low <= high,
    };
  }

  /** The ids at either end. In an empty log, `first` is the greater. */
  async bounds(): Promise<{ first: number; last: number }> {
    const rows = this.#database.selectFrom('audit').select('id').limit(1);
    return {
      first: (await rows.orderBy('id').executeTakeFirst())?.id ?? 1,
      last: (await rows.orderBy('id', 'desc').executeTakeFirst())?.id ?? 0,
    };
  }

  timings(from: number, to: number): Promise<Timing[]> {
    const rows = this.#database.selectFrom('audit').select(['time', 'duration', 'server', 'outcome']);
    return rows.where('id', '>=', from).where('id', '<=', to).where('kind', '!=', 'admin').execute();
  }

  /** The position of the last row whose id is not above this one. */
  async positionAt(id: number): Promise<Position | undefined> {
    const rows = this.#database.selectFrom('audit').select(['id', 'logged_at']).where('id', '<=', id);
    const row = await rows.orderBy('id', 'desc').limit(1).executeTakeFirst();
    return row && { id: row.id, loggedAt: row.logged_at ?? 0 };
  }

  /** Deletes the oldest rows beyond either bound. Resolves with whether more are left to delete. */
  async prune(maxRows: number, oldest: number): Promise<boolean> {
    const { first, last } = await this.bounds();
    if (first > last) return false;
    const reach = first + DELETE_BATCH_SIZE;
    const rows = this.#database.selectFrom('audit').select('id').limit(1);
    const oldestKept = await rows.where('id', '<', reach).where('time', '>=', oldest).orderBy('id').executeTakeFirst();
    const keepFrom = Math.min(reach, Math.max(oldestKept?.id ?? last + 1, last + 1 - maxRows));
    if (keepFrom <= first) return false;
    await this.#database.transaction().execute(async (transaction) => {
      await transaction.deleteFrom('audit').where('id', '<', keepFrom).execute();
      await transaction.deleteFrom('audit_under_way').where('id', '<', keepFrom).execute();
      // If such a writer's batch were written again, its rows would be past the retention period too.
      await transaction.deleteFrom('audit_writers').where('time', '<', oldest).execute();
    });
    return keepFrom === reach;
  }

  /** Postgres stamps rows itself, so that all replicas use one clock. */
  #stamp(): { logged_at?: number } {
    return this.store.engine === 'sqlite' ? { logged_at: Date.now() } : {};
  }

  #inFlightChanges({ writer, underWay, ended }: Batch): CompiledQuery[] {
    const latest = new Map(underWay.map(([key, ...values]) => [key as string, values]));
    const upserts = inChunks([...latest]).map((chunk) =>
      this.#database
        .insertInto('audit_under_way')
        .values(chunk.map(([key, values]) => ({ key, writer, ...fieldsOf(values) })))
        .onConflict((conflict) =>
          conflict
            .column('key')
            .doUpdateSet(Object.fromEntries(COLUMNS.map((name) => [name, sql.ref(`excluded.${name}`)]))),
        ),
    );
    const ends = inChunks(ended).flatMap((keys) => [
      // If the call was recorded as abandoned, its real end replaces that row.
      this.#database
        .deleteFrom('audit')
        .where('id', 'in', this.#database.selectFrom('audit_under_way').select('id').where('key', 'in', keys)),
      this.#database.deleteFrom('audit_under_way').where('key', 'in', keys),
    ]);
    return [...upserts, ...ends].map((statement) => statement.compile());
  }

  /** Both tables have the columns that a filter reads. */
  #matching(filter: AuditFilter, table: 'audit' | 'audit_under_way' = 'audit') {
    let query = this.#database.selectFrom(table as 'audit').select(['id', ...COLUMNS]);
    for (const key of ['server', 'decision', 'outcome'] as const) {
      if (filter[key] !== undefined) query = query.where(key, '=', filter[key]);
    }
    if (filter.of !== 'all') query = query.where('kind', filter.of === 'admin' ? '=' : '!=', 'admin');
    if (filter.user !== undefined) query = query.where('user_name', '=', filter.user);
    if (filter.approved) query = query.where('approver', 'is not', null);
    if (filter.rejected) query = query.where('code', '=', 'APPROVAL_DECLINED');
    if (filter.since !== undefined) query = query.where('time', '>=', filter.since);
    const { tool, text, userText } = filter;
    if (tool !== undefined)
      query = query.where((row) => row.or([row('tool', '=', tool), row(QUALIFIED_TOOL, '=', withoutPrefix(tool))]));
    if (text !== undefined) query = query.where(contains(QUALIFIED_TOOL, withoutPrefix(text)));
    if (userText !== undefined) query = query.where(contains(sql.ref('user_name'), userText));
    return query;
  }
}
