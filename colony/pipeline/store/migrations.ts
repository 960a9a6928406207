import { type ColumnDataType, type Kysely, sql } from 'kysely';
import type { Engine, Tables } from '../../../store/tables.ts';
import { DAY_MS } from './records.ts';
import type { PipelineSchema } from './schema.ts';

/** Columns by type. A name that ends in "?" may be null. Without `key`, the table gets a generated `id`. */
interface Layout {
  text?: string;
  integer?: string;
  real?: string;
  key?: string;
  unique?: string;
  indexes?: string[];
}

const FIRST: Record<string, Layout> = {
  tenants: { text: 'external_id name', unique: 'external_id' },
  repos: { text: 'name workflow', integer: 'tenant_id', unique: 'name tenant_id' },
  workflows: {
    text: 'workflow_id definition',
    integer: 'tenant_id version published_at',
    unique: 'tenant_id workflow_id version',
  },
  issues: {
    text: 'url title body assignees state paused_from_state? blocked_from_state? block_kind? block_reason? closure_reason? complexity? size_override? analysis? feedback? head_sha? base_branch?',
    integer:
      'repo_id number github_id workflow_row unblocks_at? priority pr_number? epic_id? track_id? run_count run_duration created_at entered_at completed_at?',
    real: 'cost',
    unique: 'repo_id number',
    indexes: [
      'created_at id repo_id',
      'repo_id created_at',
      'state created_at',
      'repo_id state created_at',
      'completed_at repo_id state',
      'epic_id',
      'track_id',
    ],
  },
  labels: { text: 'label', integer: 'issue_id', key: 'issue_id label', indexes: ['label issue_id'] },
  history: { text: 'from_state? to_state actor reason?', integer: 'issue_id at', indexes: ['issue_id'] },
  tasks: {
    text: 'type status worker_id? error?',
    integer: 'issue_id repo_id priority attempts lease_until? not_before? created_at',
    indexes: ['issue_id', 'status type repo_id'],
  },
  workers: { text: 'id role', integer: 'started_at seen_at', key: 'id' },
  runs: {
    text: 'station model? outcome error?',
    integer: 'issue_id duration started_at',
    real: 'cost',
    indexes: ['issue_id'],
  },
  costs: { integer: 'day repo_id', real: 'cost', key: 'day repo_id' },
  dependencies: { integer: 'issue_id depends_on', key: 'issue_id depends_on', indexes: ['depends_on'] },
  constraints: { text: 'text author', integer: 'issue_id created_at', indexes: ['issue_id'] },
  reviews: {
    text: 'verdict summary',
    integer: 'issue_id repo_id pr_number created_at',
    real: 'confidence',
    indexes: ['repo_id pr_number', 'issue_id'],
  },
  findings: {
    text: 'source category severity status title detail file?',
    integer: 'repo_id issue_id review_id? pr_number? line? created_at',
    indexes: ['repo_id', 'issue_id', 'review_id'],
  },
  intelligence: {
    text: 'kind status scope_kind scope_ref? title body evidence tags source',
    integer: 'repo_id issue_id? updated_at',
    real: 'confidence',
    indexes: ['repo_id'],
  },
  tracks: { text: 'name description', integer: 'repo_id cooldown enabled', unique: 'repo_id name' },
  filings: { text: 'key title_key error?', integer: 'repo_id issue_id?', key: 'key', indexes: ['repo_id title_key'] },
  cursors: { text: 'key value', key: 'key' },
  commands: { integer: 'repo_id comment_id', key: 'repo_id comment_id' },
  outbox: {
    text: 'write status error?',
    integer: 'repo_id issue_id? attempts not_before created_at',
    indexes: ['status', 'issue_id'],
  },
};

async function create({ schema }: Kysely<unknown>, engine: Engine, name: string, layout: Layout): Promise<void> {
  const words = (list = ''): never[] => (list.match(/\S+/g) ?? []) as never[];
  let table = schema.createTable(name);
  if (!layout.key) {
    table =
      engine === 'sqlite'
        ? table.addColumn('id', 'integer', (id) => id.primaryKey().autoIncrement())
        : table.addColumn('id', 'bigserial', (id) => id.primaryKey());
  }
  const types: [string | undefined, ColumnDataType][] = [
    [layout.integer, 'bigint'],
    [layout.real, 'double precision'],
    [layout.text, 'text'],
  ];
  for (const [columns, type] of types) {
    for (const column of words(columns) as string[]) {
      table = table.addColumn(column.replace('?', ''), type, (definition) =>
        column.endsWith('?') ? definition : definition.notNull(),
      );
    }
  }
  if (layout.key) table = table.addPrimaryKeyConstraint(`${name}_key`, words(layout.key));
  if (layout.unique) table = table.addUniqueConstraint(`${name}_unique`, words(layout.unique));
  await table.execute();
  for (const columns of layout.indexes ?? []) {
    await schema
      .createIndex(`${name}_by_${columns.replaceAll(' ', '_')}`)
      .on(name)
      .columns(words(columns))
      .execute();
  }
}

/** An unknown cost used to be stored as zero: that of a stopped run, and all those of an agent that reported none. */
async function markUnknownCosts(given: Kysely<unknown>): Promise<void> {
  const database = given as Kysely<PipelineSchema>;
  const added = {
    colony_runs: 'is_cost_unknown',
    colony_issues: 'unknown_cost_runs',
    colony_costs: 'unknown_cost_runs',
  };
  for (const [table, column] of Object.entries(added))
    await database.schema
      .alterTable(table)
      .addColumn(column, 'bigint', (one) => one.notNull().defaultTo(0))
      .execute();
  const withoutCost = database.selectFrom('colony_issues').select('id').where('cost', '=', 0);
  await database
    .updateTable('colony_runs')
    .set({ is_cost_unknown: 1 })
    .where((run) => run.and([run('cost', '=', 0), run('station', '!=', 'merge')]))
    .where((run) => run('outcome', '=', 'stopped').or('issue_id', 'in', withoutCost))
    .execute();
  const unknown = database.selectFrom('colony_runs').where('is_cost_unknown', '=', 1);
  const count = database.fn.countAll<number>().as('count');
  await database
    .updateTable('colony_issues')
    .set({ unknown_cost_runs: unknown.select(count).where('issue_id', '=', sql.ref<number>('colony_issues.id')) })
    .where('id', 'in', unknown.select('issue_id'))
    .execute();
  const days = await unknown
    .innerJoin('colony_issues', 'colony_issues.id', 'issue_id')
    .select(['repo_id', sql<number>`started_at / ${sql.lit(DAY_MS)}`.as('day'), count])
    .groupBy(['repo_id', 'day'])
    .execute();
  for (const { repo_id, day, count: unknown_cost_runs } of days)
    await database
      .updateTable('colony_costs')
      .set({ unknown_cost_runs })
      .where((row) => row.and({ repo_id, day }))
      .execute();
}

export const COLONY_TABLES: Tables = {
  owner: 'colony',
  migrations: [
    async (database, engine) => {
      for (const [name, layout] of Object.entries(FIRST)) await create(database, engine, `colony_${name}`, layout);
    },
    markUnknownCosts,
  ],
};
