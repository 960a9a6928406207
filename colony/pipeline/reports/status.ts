import * as z from 'zod';
import type { Colony } from '../colony.ts';
import type { Write } from '../github/writes.ts';
import { liveWorkers } from '../store/heartbeats.ts';
import { DAY_MS } from '../store/records.ts';
import type { Database, Repo } from '../store/schema.ts';
import { bullets, costOf, formatCost, idsOf, iso, lines, type Report } from './format.ts';

const counts = z.record(z.string(), z.int());

export const statusSchema = z.object({
  repos: z.array(z.string()),
  store: z.string(),
  sprint_master_seen_at: z.string().nullable(),
  workers: z.object({ total: z.int(), busy: z.int(), available: z.int() }),
  queue: counts.describe('Pending tasks by type.'),
  dead_letters: z.int(),
  active_issues: counts.describe('Unfinished issues by state.'),
  cost: z
    .object({
      period_start: z.string(),
      total_usd: z.number().nullable(),
      known_cost_usd: z.number(),
      unknown_cost_runs: z.int(),
    })
    .describe('This calendar month, in UTC. The total is null if the cost of any run is unknown.'),
  github_writes: z.object({ pending: z.int(), failed: z.int() }),
  unfiled: z
    .array(
      z.object({
        repo: z.string(),
        title: z.string(),
        status: z.enum(['pending', 'failed']).describe('A failed filing was refused, and is not tried again.'),
        attempts: z.int(),
        error: z.string().nullable(),
        created_at: z.string(),
      }),
    )
    .describe('Up to 20 issues that were filed but are not on GitHub. Those with an error come first.'),
});

const MAX_UNFILED = 20;

/** Such an issue has no number yet, so no other report has it. */
async function unfiled(database: Database, repos: Repo[]): Promise<z.output<typeof statusSchema>['unfiled']> {
  const rows = await database
    .selectFrom('colony_outbox')
    .selectAll()
    .where('repo_id', 'in', idsOf(repos))
    .where('issue_id', 'is', null)
    .where('write', 'like', '%"kind":"create-issue"%')
    .orderBy((row) => row('error', 'is', null))
    .orderBy('id', 'desc')
    .limit(MAX_UNFILED)
    .execute();
  return rows.flatMap(({ repo_id, write: text, status: state, attempts, error, created_at }) => {
    const write = JSON.parse(text) as Write;
    const repo = repos.find(({ id }) => id === repo_id);
    if (write.kind !== 'create-issue' || !repo) return [];
    return { repo: repo.name, title: write.title, status: state, attempts, error, created_at: iso(created_at) };
  });
}

function tally(rows: { key: string; count: number }[]): Record<string, number> {
  return Object.fromEntries(rows.map(({ key, count }) => [key, count]));
}

function formatCounts(counted: Record<string, number>): string {
  return (
    Object.entries(counted)
      .map(([key, count]) => `${key} ${count}`)
      .join(', ') || 'none'
  );
}

export async function status(
  { database, store }: Colony,
  repos: Repo[],
): Promise<Report<z.output<typeof statusSchema>>> {
  const ids = idsOf(repos);
  const count = database.fn.countAll<number>().as('count');
  const today = new Date();
  const periodStart = Date.UTC(today.getUTCFullYear(), today.getUTCMonth());
  const tasks = database.selectFrom('colony_tasks');
  const [living, running, master, queue, dead, active, cost, writes] = await Promise.all([
    liveWorkers(database),
    tasks.select('worker_id').distinct().where('status', '=', 'running').execute(),
    database
      .selectFrom('colony_workers')
      .select('seen_at')
      .where('role', '=', 'sprint-master')
      .orderBy('seen_at', 'desc')
      .limit(1)
      .executeTakeFirst(),
    tasks
      .select(['type as key', count])
      .where('status', '=', 'pending')
      .where('repo_id', 'in', ids)
      .groupBy('type')
      .orderBy('type')
      .execute(),
    tasks.select(count).where('status', '=', 'dead').where('repo_id', 'in', ids).executeTakeFirstOrThrow(),
    database
      .selectFrom('colony_issues')
      .select(['state as key', count])
      .where('completed_at', 'is', null)
      .where('repo_id', 'in', ids)
      .groupBy(['repo_id', 'state'])
      .execute(),
    database
      .selectFrom('colony_costs')
      .select(({ fn }) => [
        fn.sum<number | null>('cost').as('total'),
        fn.sum<string | null>('unknown_cost_runs').as('unknown'),
      ])
      .where('day', '>=', periodStart / DAY_MS)
      .where('repo_id', 'in', ids)
      .executeTakeFirst(),
    database
      .selectFrom('colony_outbox')
      .select(['status as key', count])
      .where('repo_id', 'in', ids)
      .groupBy('status')
      .execute(),
  ]);
  // The query also groups by repository, which matches the index and avoids a sort. The groups are merged here.
  const byState = new Map<string, number>();
  for (const row of active) byState.set(row.key, (byState.get(row.key) ?? 0) + row.count);
  const busy = living.filter((id) => running.some(({ worker_id }) => worker_id === id)).length;
  const { cost_usd: total_usd, ...parts } = costOf(cost?.total ?? 0, Number(cost?.unknown ?? 0));
  const data = {
    repos: [...new Set(repos.map(({ name }) => name))],
    store: store.name,
    sprint_master_seen_at: iso(master?.seen_at),
    workers: { total: living.length, busy, available: living.length - busy },
    queue: tally(queue),
    dead_letters: dead.count,
    active_issues: Object.fromEntries(byState),
    cost: { period_start: iso(periodStart), total_usd, ...parts },
    github_writes: { pending: 0, failed: 0, ...tally(writes) },
    unfiled: writes.length > 0 ? await unfiled(database, repos) : [],
  };
  const text = lines(
    `Repositories: ${data.repos.join(', ') || 'none yet'}`,
    `Store: ${data.store}`,
    master
      ? `Sprint Master: last seen ${data.sprint_master_seen_at}`
      : 'No Sprint Master has been seen on this store, so nothing works on its queue.',
    `Workers: ${data.workers.available} available, ${busy} busy`,
    `Queue: ${formatCounts(data.queue)}`,
    data.dead_letters > 0 && `Tasks out of retries: ${data.dead_letters}`,
    `Active issues: ${formatCounts(data.active_issues)}`,
    `Cost this month: ${formatCost(data.cost)}`,
    writes.length > 0 &&
      `Changes on GitHub: ${data.github_writes.pending} to be sent, ${data.github_writes.failed} refused`,
    bullets(
      'Filed, but not on GitHub:',
      data.unfiled.map(({ repo, title, status: state, error }) =>
        `${repo} "${title}": ${state === 'failed' ? 'refused' : 'to be sent'}. ${error ?? ''}`.trim(),
      ),
    ),
  );
  return { data, text };
}
