import * as z from 'zod';
import type { Colony } from '../colony.ts';
import { liveWorkers } from '../store/heartbeats.ts';
import { DAY_MS } from '../store/records.ts';
import type { Repo } from '../store/schema.ts';
import { costOf, formatCost, idsOf, iso, lines, type Report } from './format.ts';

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
});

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
  );
  return { data, text };
}
