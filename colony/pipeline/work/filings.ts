import { UserError } from '../../../system/error-text.ts';
import { storable } from '../../text.ts';
import type { GitHubIssue } from '../github/shapes.ts';
import { type NewIssue, queueWrite } from '../github/writes.ts';
import type { Database, Issue, Repo } from '../store/schema.ts';
import { DEPENDENCY_BLOCKED, PAUSED, WAITING_FOR_SUBTASKS, type Workflow } from '../workflows/workflow.ts';
import { currentWorkflow } from '../workflows/workflows.ts';
import { insertIssue } from './intake.ts';
import { isOpen, tracked } from './issues.ts';
import { requeue } from './transition.ts';

/** An issue of Colony's own making: its filing is promised, GitHub creates it, and it is admitted. */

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
export async function promiseIssue(database: Database, repo: Pick<Repo, 'id'>, write: NewIssue): Promise<void> {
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
