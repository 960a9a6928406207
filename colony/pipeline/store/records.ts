import type { Insertable } from 'kysely';
import { storable } from '../../text.ts';
import type { Database, Issue, PipelineSchema } from './schema.ts';

/**
 * Records the results of work on an issue. Call each function inside the transaction that records the work's outcome.
 */

export const DAY_MS = 86_400_000;

type New<Table extends keyof PipelineSchema, Derived extends string> = Omit<
  Insertable<PipelineSchema[Table]>,
  'id' | Derived
>;
export type NewFinding = New<'colony_findings', 'repo_id' | 'issue_id' | 'created_at'>;

/** `cost` is undefined if it is unknown. */
export async function recordRun(
  database: Database,
  issue: Issue,
  run: New<'colony_runs', 'issue_id' | 'cost' | 'is_cost_unknown'> & { cost: number | undefined },
): Promise<void> {
  const [cost, unknown] = [run.cost ?? 0, run.cost === undefined ? 1 : 0];
  await database
    .insertInto('colony_runs')
    .values({ ...run, cost, is_cost_unknown: unknown, issue_id: issue.id })
    .execute();
  await database
    .updateTable('colony_issues')
    .set((column) => ({
      cost: column('cost', '+', cost),
      unknown_cost_runs: column('unknown_cost_runs', '+', unknown),
      run_count: column('run_count', '+', 1),
      run_duration: column('run_duration', '+', run.duration),
    }))
    .where('id', '=', issue.id)
    .execute();
  await database
    .insertInto('colony_costs')
    .values({ day: Math.floor(run.started_at / DAY_MS), repo_id: issue.repo_id, cost, unknown_cost_runs: unknown })
    .onConflict((conflict) =>
      conflict.columns(['day', 'repo_id']).doUpdateSet((column) => ({
        cost: column('colony_costs.cost', '+', cost),
        unknown_cost_runs: column('colony_costs.unknown_cost_runs', '+', unknown),
      })),
    )
    .execute();
}

/** Stores the issue's labels on GitHub, so that lists can be filtered by label. */
export async function recordLabels(database: Database, { id }: Issue, labels: string[]): Promise<void> {
  await database.deleteFrom('colony_labels').where('issue_id', '=', id).execute();
  const rows = Array.from(new Set(labels.map(storable)), (label) => ({ issue_id: id, label }));
  if (rows.length > 0) await database.insertInto('colony_labels').values(rows).execute();
}

export async function recordAssignees(database: Database, { id }: Issue, assignees: string[]): Promise<void> {
  await database
    .updateTable('colony_issues')
    .set({ assignees: JSON.stringify(assignees) })
    .where('id', '=', id)
    .execute();
}

/** Adds an event to an issue's history without changing its state. */
export async function recordRemark(
  database: Database,
  { id, state }: Issue,
  actor: string,
  reason: string,
): Promise<void> {
  const row = { issue_id: id, from_state: state, to_state: state, actor, reason, at: Date.now() };
  await database.insertInto('colony_history').values(row).execute();
}

export async function recordFindings(database: Database, issue: Issue, findings: NewFinding[]): Promise<void> {
  const rows = findings.map((finding) => ({
    ...finding,
    repo_id: issue.repo_id,
    issue_id: issue.id,
    created_at: Date.now(),
  }));
  if (rows.length > 0) await database.insertInto('colony_findings').values(rows).execute();
}

/** A new review of a pull request resolves what the earlier ones found. */
export async function recordReview(
  database: Database,
  issue: Issue,
  review: New<'colony_reviews', 'issue_id' | 'repo_id' | 'created_at'>,
  findings: NewFinding[],
): Promise<void> {
  const { pr_number } = review;
  const values = { ...review, issue_id: issue.id, repo_id: issue.repo_id, created_at: Date.now() };
  const { id } = await database.insertInto('colony_reviews').values(values).returning('id').executeTakeFirstOrThrow();
  await database
    .updateTable('colony_findings')
    .set({ status: 'resolved' })
    .where((where) => where.and({ issue_id: issue.id, pr_number, status: 'open' }))
    .where('review_id', 'is not', null)
    .execute();
  await recordFindings(
    database,
    issue,
    findings.map((finding) => ({ ...finding, review_id: id, pr_number })),
  );
}
