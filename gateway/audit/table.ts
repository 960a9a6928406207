import type { Kysely } from 'kysely';
import type { Action, Kind } from '../../policy/file.ts';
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
    arguments: JSON.parse(stored.arguments ?? '{}'),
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
    let query = this.#database.selectFrom('audit').selectAll();
    for (const key of ['server', 'tool', 'decision', 'outcome'] as const) {
      if (filter[key] !== undefined) query = query.where(key, '=', filter[key]);
    }
    if (filter.user !== undefined) query = query.where('user_name', '=', filter.user);
    if (filter.approved) query = query.where('approver', 'is not', null);
    if (filter.since !== undefined) query = query.where('time', '>=', filter.since);
    if (filter.before !== undefined) query = query.where('id', '<', filter.before);
    if (filter.after !== undefined) query = query.where('id', '>', filter.after);
    const rows = await query
      .orderBy('id', filter.after === undefined ? 'desc' : 'asc')
      .limit(filter.limit)
      .execute();
    return rows.map(toRow).toSorted((a, b) => b.id - a.id);
  }

  /** Deletes the oldest rows beyond either bound. Resolves with whether more are left to delete. */
  async prune(maxRows: number, oldest: number): Promise<boolean> {
    const rows = this.#database.selectFrom('audit').select('id').limit(1);
    const [first, last] = [
      await rows.orderBy('id').executeTakeFirst(),
      await rows.orderBy('id', 'desc').executeTakeFirst(),
    ];
    if (!first || !last) return false;
    const reach = first.id + DELETED_AT_ONCE;
    const young = await rows.where('id', '<', reach).where('time', '>=', oldest).orderBy('id').executeTakeFirst();
    const keepFrom = Math.min(reach, Math.max(young?.id ?? last.id + 1, last.id + 1 - maxRows));
    if (keepFrom > first.id) await this.#database.deleteFrom('audit').where('id', '<', keepFrom).execute();
    return keepFrom === reach;
  }
}
