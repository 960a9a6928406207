import { storable } from '../../text.ts';
import type { GitHubIssue } from '../github/shapes.ts';
import { queueWrite } from '../github/writes.ts';
import { recordLabels } from '../store/records.ts';
import type { Database, Issue, Repo } from '../store/schema.ts';
import { PRE_PIPELINE } from '../workflows/workflow.ts';
import { currentWorkflow } from '../workflows/workflows.ts';
import { trackedIssue } from './issues.ts';
import { requeue, transition } from './transition.ts';

/** How an issue that is on GitHub comes into the pipeline. */

/** The issue's text as agents get it. It changes only when a maintainer asks for a run. */
export type IssueText = Pick<Issue, 'title' | 'body'>;

export function textOf({ title, body }: GitHubIssue): IssueText {
  return { title: storable(title), body: storable(body ?? '').replace(/\n{0,2}<!-- colony:filing:\S+ -->/, '') };
}

export async function insertIssue(
  database: Database,
  repo: Repo,
  found: GitHubIssue,
  first: Pick<Issue, 'state' | 'workflow_row'> & Partial<Issue>,
  actor: string,
  reason: string,
): Promise<Issue> {
  const now = Date.now();
  const fromGitHub = {
    number: found.number,
    github_id: found.id,
    url: found.html_url,
    ...textOf(found),
    assignees: JSON.stringify(found.assignees ?? []),
  };
  const values = {
    repo_id: repo.id,
    ...fromGitHub,
    priority: 0,
    cost: 0,
    unknown_cost_runs: 0,
    run_count: 0,
    run_duration: 0,
    created_at: now,
    entered_at: now,
    ...first,
  };
  const issue = await database.insertInto('colony_issues').values(values).returningAll().executeTakeFirstOrThrow();
  await recordLabels(database, issue, found.labels);
  await database
    .insertInto('colony_history')
    .values({ issue_id: issue.id, to_state: issue.state, actor, reason, at: now })
    .execute();
  return issue;
}

/** Tracks an issue that is already on GitHub, without starting any work on it. */
export async function adopt(database: Database, repo: Repo, found: GitHubIssue, actor: string): Promise<Issue> {
  const first = { state: PRE_PIPELINE, workflow_row: (await currentWorkflow(database, repo)).row };
  return (
    (await trackedIssue(database, repo, found)) ??
    insertIssue(database, repo, found, first, actor, 'It was already on GitHub.')
  );
}

/**
 * Starts work on an issue that is untracked or `pre-pipeline`, and leaves any other unchanged. Agents get the current
 * text, which `actor` has accepted, even if the author edits it later.
 */
export async function enqueue(database: Database, repo: Repo, found: GitHubIssue, actor: string): Promise<Issue> {
  const known = await trackedIssue(database, repo, found);
  if (known && known.state !== PRE_PIPELINE) return known;
  const workflow = await currentWorkflow(database, repo);
  const reason = 'Enqueued.';
  if (known) {
    const set = { ...textOf(found), workflow_row: workflow.row };
    return transition(database, { ...known, ...set }, { to: workflow.initialState, actor, reason, set });
  }
  const first = { state: workflow.initialState, workflow_row: workflow.row };
  const issue = await insertIssue(database, repo, found, first, actor, reason);
  await requeue(database, issue, workflow);
  await queueWrite(database, issue, { kind: 'mirror-labels' });
  return issue;
}
