import { basename } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { type Kysely, sql } from 'kysely';
import type { Action, Kind } from '../../policy/file.ts';
import { parseJson } from '../../protocol/json-parse.ts';
import { type Appender, appender } from '../../store/appender.ts';
import type { Store, Tables } from '../../store/store.ts';

export const OUTCOMES = ['ok', 'error', 'refused', 'cancelled', 'input-required'] as const;
export type AuditOutcome = (typeof OUTCOMES)[number];

/** One request, or one round of it. */
export interface AuditRow {
  id: number;
  time: string;
  user: string;
  teams: string[];
  workspace: string | null;
  client: string | null;
  kind: Kind;
  /** Null if the name led to no server. */
  server: string | null;
  /** The tool, the prompt or the URI. */
  tool: string;
  arguments: Record<string, unknown>;
  /** The paths of the arguments that were redacted or cut. */
  hidden: string[][];
  /** What policy said. Null if the request ended before it was judged. */
  decision: Action | null;
  rule: string | null;
  approver: string | null;
  outcome: AuditOutcome;
  /** The gateway's error code, or the server's JSON-RPC one. */
  code: string | null;
  durationMs: number;
}

/** A member learns nothing of where the gateway's machine keeps its files. */
export function forMember(row: AuditRow): AuditRow {
  return { ...row, rule: row.rule && basename(row.rule) };
}

/** In the order of the values that `insert` takes. */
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
] as const;

type Column = (typeof COLUMNS)[number];
type Stored = { id: number; time: number; duration: number } & Record<
  Exclude<Column, 'time' | 'duration'>,
  string | null
>;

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
  ],
};

export interface AuditFilter {
  server?: string | undefined;
  tool?: string | undefined;
  /** A part of the tool's name, in either case. */
  text?: string | undefined;
  user?: string | undefined;
  decision?: Action | undefined;
  outcome?: AuditOutcome | undefined;
  /** Only what a person approved. */
  approved?: boolean | undefined;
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

/** An index would tax every call. A search reads ranges of this many ids instead, and lets calls in between them. */
const SEARCHED_AT_ONCE = 20_000;
const FOUND_AT_ONCE = 1000;

/** One deletion is bounded, so that shrinking a large log never holds up calls. */
const DELETED_AT_ONCE = 20_000;

function toRow({ user_name, duration, ...stored }: Stored): AuditRow {
  const { id, time, teams, hidden, ...rest } = stored;
  return {
    id,
    time: new Date(time).toISOString(),
    user: user_name,
    teams: teams ? teams.split(',') : [],
    ...rest,
    arguments: parseJson(stored.arguments ?? '{}'),
    hidden: JSON.parse(hidden ?? '[]'),
    durationMs: duration,
  } as AuditRow;
}

export class AuditTable {
  readonly #database: Kysely<{ audit: Stored }>;
  readonly #appender: Appender;

  constructor(store: Store) {
    this.#database = store.tables();
    this.#appender = appender(store, 'audit', COLUMNS);
  }

  insert(rows: unknown[][]): Promise<void> {
    return this.#appender.append(rows);
  }

  close(): void {
    this.#appender.close();
  }

  /** Newest first. */
  async select(filter: AuditFilter): Promise<AuditRow[]> {
    return (await this.search(filter)).rows;
  }

  /** Gives up after `patience`, and says how far it came. */
  async search(filter: AuditFilter, patience = Infinity): Promise<AuditPage> {
    const deadline = performance.now() + patience;
    const { first, last } = await this.bounds();
    const isForward = filter.after !== undefined;
    const start = {
      low: Math.max(first, (filter.after ?? 0) + 1),
      high: Math.min(last, (filter.before ?? Infinity) - 1),
    };
    const found: AuditRow[][] = [];
    let { low, high } = start;
    for (let wanted = filter.limit; low <= high && wanted > 0; await nextTurn()) {
      const from = isForward ? low : Math.max(low, high - SEARCHED_AT_ONCE + 1);
      const to = isForward ? Math.min(high, low + SEARCHED_AT_ONCE - 1) : high;
      const most = Math.min(wanted, FOUND_AT_ONCE);
      const rows = await this.#matching(filter)
        .where('id', '>=', from)
        .where('id', '<=', to)
        .orderBy('id', isForward ? 'asc' : 'desc')
        .limit(most)
        .execute();
      found.push(rows.map(toRow));
      wanted -= rows.length;
      const stoppedAt = rows.length === most ? rows.at(-1)?.id : undefined;
      if (isForward) low = (stoppedAt ?? to) + 1;
      else high = (stoppedAt ?? from) - 1;
      if (performance.now() > deadline) break;
    }
    return {
      rows: found.flat().toSorted((a, b) => b.id - a.id),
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
    return rows.where('id', '>=', from).where('id', '<=', to).execute();
  }

  /** Deletes the oldest rows beyond either bound. Resolves with whether more are left to delete. */
  async prune(maxRows: number, oldest: number): Promise<boolean> {
    const { first, last } = await this.bounds();
    if (first > last) return false;
    const reach = first + DELETED_AT_ONCE;
    const rows = this.#database.selectFrom('audit').select('id').limit(1);
    const young = await rows.where('id', '<', reach).where('time', '>=', oldest).orderBy('id').executeTakeFirst();
    const keepFrom = Math.min(reach, Math.max(young?.id ?? last + 1, last + 1 - maxRows));
    if (keepFrom > first) await this.#database.deleteFrom('audit').where('id', '<', keepFrom).execute();
    return keepFrom === reach;
  }

  #matching(filter: AuditFilter) {
    let query = this.#database.selectFrom('audit').selectAll();
    for (const key of ['server', 'tool', 'decision', 'outcome'] as const) {
      if (filter[key] !== undefined) query = query.where(key, '=', filter[key]);
    }
    if (filter.user !== undefined) query = query.where('user_name', '=', filter.user);
    if (filter.approved) query = query.where('approver', 'is not', null);
    if (filter.since !== undefined) query = query.where('time', '>=', filter.since);
    if (filter.text === undefined) return query;
    return query.where(sql<boolean>`lower(tool) like lower(${`%${filter.text.replace(/[!%_]/g, '!$&')}%`}) escape '!'`);
  }
}
