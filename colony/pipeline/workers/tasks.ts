import type { Selectable } from 'kysely';
import { queueWrite } from '../github/writes.ts';
import { recordRun } from '../store/records.ts';
import type { Database, Repo, PipelineSchema } from '../store/schema.ts';
import { issueById } from '../work/issues.ts';
import { type Move, transition } from '../work/transition.ts';
import { snapshotOf } from '../workflows/workflows.ts';
import { quoted } from './markdown.ts';
import type { WorkerSettings } from './settings.ts';

/** The task queue. Call every function here except `renew` and `nextTask` inside `Colony.change`. */

export type Task = Selectable<PipelineSchema['colony_tasks']>;

export const WORKER = 'worker';

/** No task starts while one of these writes is pending, because it could build on a branch that is about to change. */
const BRANCH_WRITES = ['create-branch', 'delete-branch', 'close-pull'];

export async function nextTask(database: Database, repos: Repo[]): Promise<Task | undefined> {
  if (repos.length === 0) return undefined;
  const now = Date.now();
  const unsettled = database
    .selectFrom('colony_outbox')
    .select('repo_id')
    .where('status', '=', 'pending')
    .where((where) => where.or(BRANCH_WRITES.map((kind) => where('write', 'like', `%"kind":"${kind}"%`))));
  return database
    .selectFrom('colony_tasks')
    .selectAll()
    .where('status', 'in', ['pending', 'running'])
    .where(
      'repo_id',
      'in',
      repos.map(({ id }) => id),
    )
    .where('repo_id', 'not in', unsettled)
    .where((where) =>
      where.and((['lease_until', 'not_before'] as const).map((time) => where(time, 'is', null).or(time, '<=', now))),
    )
    .orderBy('priority', 'desc')
    .orderBy('id')
    .limit(1)
    .executeTakeFirst();
}

export async function claim(
  database: Database,
  repos: Repo[],
  worker_id: string,
  settings: WorkerSettings,
): Promise<Task | undefined> {
  const started = new Set<number>();
  for (;;) {
    const task = await nextTask(database, repos);
    if (!task) return undefined;
    const issue = await issueById(database, task.issue_id);
    if (task.status === 'running' && task.type !== 'merge') {
      // Its worker died, perhaps while an agent was spending money.
      const lost = { station: task.type, outcome: 'stopped', cost: undefined, duration: 0, started_at: Date.now() };
      await recordRun(database, issue, lost);
    }
    if (task.status === 'running' && task.attempts > settings.retries) {
      await fail(database, task, 'Its worker stopped without finishing.', settings);
      continue;
    }
    const to = (await snapshotOf(database, issue)).state(issue.state).on?.started;
    if (to && !started.has(issue.id)) {
      started.add(issue.id);
      await transition(database, issue, { to, actor: WORKER });
      // The transition queued a new task. Take it now, so that the issue does not lose its place in the queue.
      const successor = await database
        .selectFrom('colony_tasks')
        .selectAll()
        .where('issue_id', '=', issue.id)
        .where('status', '=', 'pending')
        .executeTakeFirst();
      if (successor) return lease(database, successor, worker_id, settings);
    } else return lease(database, task, worker_id, settings);
  }
}

function lease(database: Database, { id, attempts }: Task, worker_id: string, settings: WorkerSettings): Promise<Task> {
  const held = {
    status: 'running',
    worker_id,
    attempts: attempts + 1,
    lease_until: Date.now() + settings.lease,
  } as const;
  return database.updateTable('colony_tasks').set(held).where('id', '=', id).returningAll().executeTakeFirstOrThrow();
}

/** Resolves with whether this attempt still holds the task. A pause, a cancellation or another worker takes it away. */
export async function renew(
  database: Database,
  { id, attempts, worker_id }: Task,
  settings: WorkerSettings,
): Promise<boolean> {
  const held = database.updateTable('colony_tasks').set({ lease_until: Date.now() + settings.lease });
  return (
    (await held.where((where) => where.and({ id, attempts, worker_id, status: 'running' })).executeTakeFirst())
      .numUpdatedRows > 0
  );
}

/** Returns the task to the queue without counting the attempt. */
export async function release(database: Database, { id, attempts }: Task, not_before: number): Promise<void> {
  await database
    .updateTable('colony_tasks')
    .set({ status: 'pending', attempts: attempts - 1, worker_id: null, lease_until: null, not_before })
    .where('id', '=', id)
    .execute();
}

/** Resolves with false if the issue's state has nowhere to send a failure. */
export async function block(
  database: Database,
  task: Task,
  set: NonNullable<Move['set']> & { block_reason: string },
): Promise<boolean> {
  const issue = await issueById(database, task.issue_id);
  const to = (await snapshotOf(database, issue)).state(issue.state).on?.failed;
  if (to) await transition(database, issue, { to, actor: WORKER, reason: set.block_reason.split('\n')[0], set });
  return to !== undefined;
}

export async function fail(
  database: Database,
  task: Task,
  error: string,
  { retries, retry_delay }: WorkerSettings,
): Promise<void> {
  const row = database.updateTable('colony_tasks').where('id', '=', task.id).set({ error, lease_until: null });
  if (task.attempts <= retries) {
    await row
      .set({ status: 'pending', worker_id: null, not_before: Date.now() + retry_delay * 2 ** (task.attempts - 1) })
      .execute();
    return;
  }
  if (await block(database, task, { block_kind: 'failure', block_reason: error })) {
    const issue = await issueById(database, task.issue_id);
    const body = `Colony gave up on the ${task.type} step after attempt ${task.attempts}.\n\n${quoted(error)}`;
    await queueWrite(database, issue, {
      kind: 'comment',
      number: issue.number,
      key: `dead-${task.id}-${task.created_at}`,
      body,
    });
  }
  await row.set({ status: 'dead' }).execute();
}
