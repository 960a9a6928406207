import { UserError } from '../../../system/error-text.ts';
import type { GitHubIssue } from '../github/github.ts';
import { type NewIssue, queueWrite } from '../github/writes.ts';
import type { Database, Issue, Repo } from '../store/schema.ts';
import {
  DEPENDENCY_BLOCKED,
  PAUSED,
  PRE_PIPELINE,
  WAITING_FOR_SUBTASKS,
  type Workflow,
} from '../workflows/workflow.ts';
import { currentWorkflow } from '../workflows/workflows.ts';
import { isOpen, requeue, transition } from './transition.ts';

/** How an issue comes into the pipeline: its filing is promised, GitHub creates it, and it is admitted. */

const NEEDS_HUMAN = 'A person has to act before Colony can proceed. Resume it then.';

/** An issue that this one is to wait for does not exist: not yet, or for good. */
export class MissingPrerequisite extends UserError {
  constructor(readonly isFinal: boolean) {
    super(`An issue that it depends on ${isFinal ? 'could not be' : 'has not yet been'} created.`);
  }
}

export interface Entrance {
  workflow: Workflow;
  state: string;
  prerequisites: Issue[];
  epic: Issue | undefined;
}

export function markerOf(key: string): string {
  return `<!-- colony:filing:${key} -->`;
}

/** Postgres takes no NUL in text, and an issue that could not be recorded would hold up its repository's outbox. */
function storable(text: string): string {
  return text.replaceAll('\0', '\uFFFD');
}

export function titleKey(title: string): string {
  return storable(title).normalize('NFKC').trim().replace(/\s+/g, ' ').toLowerCase();
}

export function issueOfFiling(database: Database, key: string): Promise<Issue | undefined> {
  const joined = database.selectFrom('colony_filings').innerJoin('colony_issues', 'colony_issues.id', 'issue_id');
  return joined.selectAll('colony_issues').where('key', '=', key).executeTakeFirst();
}

/** Colony created it and has yet to admit it, with the epic and the prerequisites that only its filing knows. */
export async function isBeingFiled(database: Database, { body }: GitHubIssue): Promise<boolean> {
  const open = database.selectFrom('colony_filings').select('key').where('issue_id', 'is', null);
  return (await open.where('error', 'is', null).execute()).some(({ key }) => body?.includes(markerOf(key)));
}

/** Promises the issue. One whose creation was refused before is tried anew. */
export async function promiseIssue(database: Database, repo: Repo, write: NewIssue): Promise<void> {
  const filing = database
    .insertInto('colony_filings')
    .values({ key: write.key, repo_id: repo.id, title_key: titleKey(write.title) });
  await filing.onConflict((conflict) => conflict.column('key').doUpdateSet({ error: null })).execute();
  const refused = await database
    .deleteFrom('colony_outbox')
    .where('status', '=', 'failed')
    .where('write', 'like', `%"key":"${write.key}"%`)
    .returning('created_at')
    .executeTakeFirst();
  // The refusal may have followed an attempt whose answer was lost, so this one too must look before it creates.
  await queueWrite(database, { repo_id: repo.id }, write, refused && { ...refused, attempts: 1 });
}

export async function entranceFor(
  database: Database,
  repo: Repo,
  { dependsOn = [], epic, role }: NewIssue,
): Promise<Entrance> {
  const resolve = async (key: string): Promise<Issue> => {
    const issue = await issueOfFiling(database, key);
    if (issue) return issue;
    throw new MissingPrerequisite(
      (await database.selectFrom('colony_filings').select('error').where('key', '=', key).executeTakeFirst())?.error !==
        null,
    );
  };
  const prerequisites: Issue[] = [];
  for (const key of dependsOn) prerequisites.push(await resolve(key));
  const workflow = await currentWorkflow(database, repo);
  const state =
    role === 'epic'
      ? WAITING_FOR_SUBTASKS
      : role
        ? PAUSED
        : prerequisites.some(isOpen)
          ? DEPENDENCY_BLOCKED
          : workflow.initialState;
  return { workflow, state, prerequisites, epic: epic === undefined ? undefined : await resolve(epic) };
}

export function labelsFor({ labels, role }: NewIssue, { workflow, state }: Entrance): string[] {
  const trigger = state === workflow.initialState ? [workflow.definition.intake.trigger_label] : [];
  return [...new Set([...labels, ...trigger, workflow.label(state), ...(role ? [`colony:${role}`] : [])])];
}

async function insertIssue(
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
    title: storable(found.title),
    body: storable(found.body ?? ''),
    assignees: JSON.stringify(found.assignees ?? []),
  };
  const values = {
    repo_id: repo.id,
    ...fromGitHub,
    priority: 0,
    cost: 0,
    run_count: 0,
    run_duration: 0,
    created_at: now,
    entered_at: now,
    ...first,
  };
  const issue = await database.insertInto('colony_issues').values(values).returningAll().executeTakeFirstOrThrow();
  for (const label of new Set(found.labels.map(storable)))
    await database.insertInto('colony_labels').values({ issue_id: issue.id, label }).execute();
  await database
    .insertInto('colony_history')
    .values({ issue_id: issue.id, to_state: issue.state, actor, reason, at: now })
    .execute();
  return issue;
}

export function tracked(
  database: Database,
  repo: Repo,
  { number }: Pick<GitHubIssue, 'number'>,
): Promise<Issue | undefined> {
  return database
    .selectFrom('colony_issues')
    .selectAll()
    .where((where) => where.and({ repo_id: repo.id, number }))
    .executeTakeFirst();
}

/** Takes note of an issue that is on GitHub already, without starting any work on it. */
export async function adopt(database: Database, repo: Repo, found: GitHubIssue, actor: string): Promise<Issue> {
  const first = { state: PRE_PIPELINE, workflow_row: (await currentWorkflow(database, repo)).row };
  return (
    (await tracked(database, repo, found)) ??
    insertIssue(database, repo, found, first, actor, 'It was already on GitHub.')
  );
}

/**
 * Starts work on an issue that is untracked or `pre-pipeline`, and leaves any other as it is. Agents are given the text
 * as it is now, which `actor` vouches for, whatever its author makes of it later.
 */
export async function enqueue(database: Database, repo: Repo, found: GitHubIssue, actor: string): Promise<Issue> {
  const known = await tracked(database, repo, found);
  if (known && known.state !== PRE_PIPELINE) return known;
  const workflow = await currentWorkflow(database, repo);
  const reason = 'Enqueued.';
  if (known) {
    const set = { title: storable(found.title), body: storable(found.body ?? ''), workflow_row: workflow.row };
    return transition(database, { ...known, ...set }, { to: workflow.initialState, actor, reason, set });
  }
  const first = { state: workflow.initialState, workflow_row: workflow.row };
  const issue = await insertIssue(database, repo, found, first, actor, reason);
  await requeue(database, issue, workflow);
  await queueWrite(database, issue, { kind: 'mirror-labels' });
  return issue;
}

export async function admit(database: Database, repo: Repo, created: GitHubIssue, write: NewIssue): Promise<void> {
  const { workflow, state, prerequisites, epic } = await entranceFor(database, repo, write);
  const first = {
    state,
    workflow_row: workflow.row,
    body: storable(write.body),
    complexity: write.complexity ?? null,
    epic_id: epic?.id ?? null,
    track_id: write.track ?? null,
    base_branch: epic?.repo_id === repo.id ? `epic/${epic.number}` : null,
    ...(write.role === 'needs-human' && {
      paused_from_state: prerequisites.length > 0 ? DEPENDENCY_BLOCKED : workflow.initialState,
      block_kind: 'needs-human',
      block_reason: NEEDS_HUMAN,
    }),
  };
  const known = await tracked(database, repo, created);
  const issue = known ?? (await insertIssue(database, repo, created, first, write.actor, 'Filed.'));
  await database.updateTable('colony_filings').set({ issue_id: issue.id }).where('key', '=', write.key).execute();
  if (known) return;
  await requeue(database, issue, workflow);
  for (const { id, github_id: githubId } of prerequisites) {
    await database
      .insertInto('colony_dependencies')
      .values({ issue_id: issue.id, depends_on: id })
      .onConflict((conflict) => conflict.doNothing())
      .execute();
    await queueWrite(database, issue, { kind: 'add-blocker', githubId });
  }
  if (epic) await queueWrite(database, epic, { kind: 'add-sub-issue', githubId: issue.github_id });
  if (write.role === 'epic')
    await queueWrite(database, issue, { kind: 'create-branch', branch: `epic/${issue.number}` });
  // A prerequisite finished while GitHub was creating it. No labels at all means that we may not set any.
  if (created.labels.length > 0 && !created.labels.includes(workflow.label(state)))
    await queueWrite(database, issue, { kind: 'mirror-labels' });
}
