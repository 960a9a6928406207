import { basename } from 'node:path';
import { type CompiledQuery, type Expression, type Generated, type Kysely, sql } from 'kysely';
import type { PolicyAction, Kind } from '../../policy/file.ts';
import { parseJson } from '../../protocol/json-parse.ts';
import { type Appender, appender } from '../../store/appender.ts';
import { Presence } from '../../store/presence.ts';
import type { Store } from '../../store/store.ts';
import type { Tables } from '../../store/tables.ts';
import { yieldIfDue } from '../../system/time-slices.ts';
import { CALL_OUTCOMES } from '../catalog/call-record.ts';
import { formatCursor, type Position } from './cursor.ts';

/** A call's outcome is `unknown` while it is in flight, and stays so if its gateway exits first. */
export const AUDIT_OUTCOMES = [...CALL_OUTCOMES, 'unknown'] as const;
export type AuditOutcome = (typeof AUDIT_OUTCOMES)[number];

/** One request, one round of it, or one act of administration. */
export interface AuditRow {
  id: number;
  /** The row's place in the log. Unlike the id, it stays valid after the store is restored from a backup. */
  cursor: string;
  time: string;
  user: string;
  teams: string[];
  workspace: string | null;
  client: string | null;
  kind: Kind | 'admin';
  /** Null if the name led to no server. */
  server: string | null;
  /** The tool, the prompt or the URI. For administration, the action. */
  tool: string;
  arguments: Record<string, unknown>;
  /** The paths of the arguments that were redacted or cut. */
  hidden: string[][];
  /** The policy's decision. Null if the request ended before the policy stage. */
  decision: PolicyAction | null;
  rule: string | null;
  approver: string | null;
  /** Who said no, when a person was asked. */
  rejectedBy: string | null;
  outcome: AuditOutcome;
  /** The gateway's error code, or the server's JSON-RPC one. */
  code: string | null;
  durationMs: number;
  /** The id of the token, or else `oidc`, `editors` or `console`. Null on the gateway's own machine. */
  token: string | null;
  address: string | null;
}

/** A call that has not ended. It gets an id and a row in the log when it ends. */
export interface InFlightRow extends Omit<AuditRow, 'id' | 'cursor'> {
  id: null;
  cursor: null;
  key: string;
}

/** A member must not learn where the gateway's machine keeps its files. */
export function forMember<Row extends AuditRow | InFlightRow>(row: Row): Row {
  return { ...row, rule: row.rule && basename(row.rule) };
}

/** A row's values, in the order of `COLUMNS`. */
export type RowValues = unknown[];

/** What one process writes in one transaction. Batches wait on disk in this form, so later releases must read it. */
export interface Batch {
  writer: string;
  /** Increases for each writer. The store skips a batch unless its number is higher than that writer's last. */
  number: number;
  rows: RowValues[];
  /** Calls that have not ended, each as its key and then its values. */
  underWay: RowValues[];
  /** The keys of the `rows` that were earlier written in `underWay`. */
  ended: string[];
}

const COLUMNS = [
  'time',
  'user_name',
  'teams',
  'workspace',
  'client',
  'kind',
  'server',
  'tool',
  'arguments',
  'hidden',
  'decision',
  'rule',
  'approver',
  'outcome',
  'code',
  'duration',
  'token',
  'address',
  'rejected_by',
] as const;

type Column = (typeof COLUMNS)[number];
type Stored = { id: number; time: number; duration: number } & Record<
  Exclude<Column, 'time' | 'duration'>,
  string | null
>;

interface Schema {
  audit: Omit<Stored, 'id'> & { id: Generated<number>; logged_at: Generated<number | null> };
  /**
   * Calls in flight. They are kept out of the log, so that the log only grows and a follower sees each call once. `id`
   * is set when the writer is found to be gone and the call is copied to the log, in case its real end still arrives.
   */
  audit_under_way: Omit<Stored, 'id'> & { key: string; writer: string; id: number | null };
  /** The last batch of each writer. */
  audit_writers: { writer: string; batch: number; time: number };
}

export function fieldsOf(values: RowValues): Omit<Stored, 'id'> {
  return Object.fromEntries(COLUMNS.map((column, at) => [column, values[at] ?? null])) as Omit<Stored, 'id'>;
}

export const AUDIT_TABLES: Tables = {
  owner: 'audit',
  migrations: [
    async (database, engine) => {
      let table = database.schema.createTable('audit');
      table =
        engine === 'sqlite'
          ? table.addColumn('id', 'integer', (column) => column.primaryKey().autoIncrement())
          : table.addColumn('id', 'bigserial', (column) => column.primaryKey());
      table = table
        .addColumn('time', 'bigint')
        .addColumn('duration', engine === 'sqlite' ? 'real' : 'double precision');
      const texts =
        'user_name teams workspace client kind server tool arguments hidden decision rule approver outcome code';
      for (const name of texts.split(' ')) table = table.addColumn(name, 'text');
      await table.execute();
    },
    async ({ schema }, engine) => {
      let table = schema
        .createTable('audit_under_way')
        .addColumn('key', 'text', (column) => column.primaryKey())
        .addColumn('writer', 'text', (column) => column.notNull())
        .addColumn('id', 'bigint')
        .addColumn('time', 'bigint')
        .addColumn('duration', engine === 'sqlite' ? 'real' : 'double precision');
      const texts =
        'user_name teams workspace client kind server tool arguments hidden decision rule approver outcome code';
      for (const name of texts.split(' ')) table = table.addColumn(name, 'text');
      await table.execute();
      await schema
        .createTable('audit_writers')
        .addColumn('writer', 'text', (column) => column.primaryKey())
        .addColumn('batch', 'bigint', (column) => column.notNull())
        .addColumn('time', 'bigint', (column) => column.notNull())
        .execute();
    },
    async ({ schema }, engine) => {
      for (const table of ['audit', 'audit_under_way'])
        for (const column of ['token', 'address']) await schema.alterTable(table).addColumn(column, 'text').execute();
      await schema.alterTable('audit').addColumn('logged_at', 'bigint').execute();
      if (engine === 'sqlite') return;
      const now = sql`(extract(epoch from clock_timestamp()) * 1000)::bigint`;
      await schema
        .alterTable('audit')
        .alterColumn('logged_at', (column) => column.setDefault(now))
        .execute();
    },
    async ({ schema }) => {
      for (const table of ['audit', 'audit_under_way'])
        await schema.alterTable(table).addColumn('rejected_by', 'text').execute();
    },
  ],
};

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

/** Each field is named, because copying the rest of a database row with `...` takes several times as long. */
function toRow(stored: Stored & { logged_at?: number | null }): AuditRow {
  return {
    id: stored.id,
    cursor: formatCursor({ id: stored.id, loggedAt: stored.logged_at ?? 0 }),
    time: new Date(stored.time).toISOString(),
    user: stored.user_name,
    teams: stored.teams ? stored.teams.split(',') : [],
    workspace: stored.workspace,
    client: stored.client,
    kind: stored.kind,
    server: stored.server,
    tool: stored.tool,
    arguments: parseJson(stored.arguments ?? '{}'),
    decision: stored.decision,
    rule: stored.rule,
    approver: stored.approver,
    outcome: stored.outcome,
    code: stored.code,
    token: stored.token,
    address: stored.address,
    hidden: JSON.parse(stored.hidden ?? '[]'),
    rejectedBy: stored.rejected_by,
    durationMs: stored.duration,
  } as AuditRow;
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
