import * as z from 'zod';
import type { Colony } from '../colony.ts';
import { issueSchema } from '../github/github.ts';
import { queueWrite } from '../github/writes.ts';
import type { Database, Issue, Repo } from '../store/schema.ts';
import { cancelSubtasks } from '../work/actions.ts';
import { isOpen, subtasksOf, transition } from '../work/transition.ts';
import { PAUSED, type Workflow } from '../workflows/workflow.ts';
import { snapshotOf } from '../workflows/workflows.ts';

/** What follows when an issue or a pull request is closed on GitHub. A list may be stale, so each is looked at anew. */

const ACTOR = 'github';

const pullSchema = z.object({ state: z.string(), merged: z.boolean() });

type Change = (transaction: Database, issue: Issue, workflow: Workflow) => Promise<unknown>;

async function pullOf({ github }: Colony, repo: Repo, number: number): Promise<z.output<typeof pullSchema>> {
  return pullSchema.parse(await github.request(repo.name, `GET /pulls/${number}`));
}

/** The change is made only if the issue did not move while GitHub was asked. If it did, GitHub is asked again. */
async function reconcile(
  colony: Colony,
  which: { repo_id: number } & ({ number: number } | { pr_number: number }),
  decide: (issue: Issue) => Promise<Change | undefined>,
): Promise<void> {
  const find = (database: Database): Promise<Issue | undefined> =>
    database
      .selectFrom('colony_issues')
      .selectAll()
      .where((where) => where.and(which))
      .executeTakeFirst();
  for (let isSettled = false; !isSettled;) {
    const before = await find(colony.database);
    const change = before && isOpen(before) && (await decide(before));
    if (!change) return;
    isSettled = await colony.change(async (transaction) => {
      const issue = await find(transaction);
      if (issue?.entered_at !== before.entered_at || issue.state !== before.state) return false;
      await change(transaction, issue, await snapshotOf(transaction, issue));
      return true;
    });
  }
}

export function noticeClosedIssue(colony: Colony, repo: Repo, number: number): Promise<void> {
  return reconcile(colony, { repo_id: repo.id, number }, async ({ id, pr_number }) => {
    const reopening = await colony.database
      .selectFrom('colony_outbox')
      .select('id')
      .where((where) => where.and({ issue_id: id, status: 'pending', write: JSON.stringify({ kind: 'reopen-issue' }) }))
      .executeTakeFirst();
    if (reopening) return undefined;
    const { state, state_reason } = issueSchema.parse(await colony.github.request(repo.name, `GET /issues/${number}`));
    if (state !== 'closed') return undefined;
    if (pr_number !== null && (await pullOf(colony, repo, pr_number)).merged) return merged;
    const closure_reason = state_reason === 'not_planned' || state_reason === 'duplicate' ? 'cancelled' : 'completed';
    return async (transaction, issue, { endState: to }) => {
      await transition(transaction, issue, {
        to,
        actor: ACTOR,
        reason: 'It was closed on GitHub.',
        set: { closure_reason },
      });
      if (closure_reason === 'cancelled') await cancelSubtasks(transaction, issue, ACTOR);
    };
  });
}

const merged: Change = async (transaction, issue, workflow) => {
  const to = workflow.endState;
  // GitHub closes the issue itself only after a merge into the default branch.
  await queueWrite(transaction, issue, { kind: 'close-issue', reason: 'completed' });
  // A worker's own merge may be seen here before the worker records it, and then it no longer tidies up.
  if (workflow.station(issue.state) === 'merge') {
    const isEpic = (await subtasksOf(transaction, issue)).length > 0;
    const branch = isEpic ? `epic/${issue.number}` : `colony/issue-${issue.number}`;
    await queueWrite(transaction, issue, { kind: 'delete-branch', branch });
  }
  await transition(transaction, issue, { to, actor: ACTOR, reason: `Pull request #${issue.pr_number} was merged.` });
};

/** The person may have meant "try again" or "drop it", so the issue waits for them to say which. */
const rejected: Change = (transaction, issue, workflow) => {
  const development = Object.keys(workflow.definition.states).find((state) => workflow.station(state) === 'develop');
  const reason = `Pull request #${issue.pr_number} was closed without merging. Resume to develop it again, or cancel.`;
  const set = { pr_number: null, paused_from_state: development ?? workflow.initialState, block_reason: reason };
  return transition(transaction, issue, { to: PAUSED, actor: ACTOR, reason, set });
};

export function noticeClosedPull(colony: Colony, repo: Repo, number: number): Promise<void> {
  return reconcile(colony, { repo_id: repo.id, pr_number: number }, async () => {
    const pull = await pullOf(colony, repo, number);
    if (pull.state !== 'closed') return undefined;
    return pull.merged ? merged : rejected;
  });
}
