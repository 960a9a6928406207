import * as z from 'zod';
import { UserError } from '../../../system/error-text.ts';
import { GitHubError } from '../github/errors.ts';
import { type Pull, pullSchema } from '../github/shapes.ts';
import { queueWrite } from '../github/writes.ts';
import type { Database } from '../store/schema.ts';
import { type Branches, type Job, RetryLater, type Station, type StationResult } from './job.ts';
import { quoted } from './markdown.ts';

/**
 * A worker needs GitHub's replies to these requests, so they bypass the outbox. Each checks first, so it is safe to
 * repeat.
 */

/** Resolves with the number of the branch's open pull request, which it opens if there is none. */
export async function ensurePull(
  { colony: { github }, repo, issue }: Job,
  { head, base }: Branches,
  summary: string,
): Promise<number> {
  const filter = { head: `${repo.name.split('/')[0]}:${head}`, state: 'open' };
  const open = z.array(pullSchema).parse(await github.request(repo.name, 'GET /pulls', filter));
  const found = open.find((pull) => pull.head.ref === head);
  const body = `Closes #${issue.number}.\n\n${quoted(summary)}`.trim();
  const pull =
    found ?? pullSchema.parse(await github.request(repo.name, 'POST /pulls', { head, base, title: issue.title, body }));
  if (pull.draft) {
    await github.graphql(
      repo.name,
      'mutation($id: ID!) { markPullRequestReadyForReview(input: { pullRequestId: $id }) { clientMutationId } }',
      { id: pull.node_id },
    );
  }
  return pull.number;
}

/** GitHub's own default is a merge commit, even where the repository forbids one. */
async function mergeMethod({ colony, repo }: Job): Promise<string> {
  const chosen = colony.repositories.declared(repo)?.merge_method ?? colony.config.workers.merge_method;
  if (chosen) return chosen;
  const { allow_merge_commit, allow_squash_merge } = await colony.github.repository(repo.name);
  if (allow_merge_commit !== false) return 'merge';
  return allow_squash_merge !== false ? 'squash' : 'rebase';
}

/**
 * Resolves with a result only if the merge did not happen. GitHub checks branch rules, since the credentials may be
 * exempt.
 */
async function tryMerge(job: Job, pull: Pull): Promise<StationResult | undefined> {
  const { colony, issue, repo } = job;
  if (pull.state !== 'open') throw new UserError(`Pull request #${pull.number} was closed without merging.`);
  if (pull.head.sha !== issue.head_sha) return { outcome: 'stale' };
  if (pull.mergeable === false)
    return { outcome: 'conflict', set: { feedback: 'The pull request conflicts with its base.' } };
  const merge_method = await mergeMethod(job);
  await job.confirmLease();
  try {
    await colony.github.request(repo.name, `PUT /pulls/${pull.number}/merge`, { sha: issue.head_sha, merge_method });
    return undefined;
  } catch (error) {
    if (!(error instanceof GitHubError)) throw error;
    if (error.status === 409) return { outcome: 'stale' };
    if (error.status !== 405) throw error;
    if (pull.mergeable_state === 'behind')
      return { outcome: 'conflict', set: { feedback: 'The pull request must be up to date with its base.' } };
    // Another merge into the base at the same moment makes GitHub refuse this one, once.
    const wasOvertaken = /base branch was modified|merge already in progress/i.test(error.message);
    const mayClear = wasOvertaken || pull.mergeable_state === 'blocked' || pull.mergeable_state === 'unknown';
    throw mayClear && Date.now() - issue.entered_at < colony.config.workers.timeout
      ? new RetryLater(error.message)
      : error;
  }
}

/** Only the commit that was reviewed is merged, or in a workflow with no review, the one that was developed. */
export const merge: Station = async (job) => {
  const { colony, issue, repo } = job;
  if (issue.pr_number === null) throw new UserError('It has no pull request to merge.');
  const pull = await colony.github.pull(repo.name, issue.pr_number);
  const record = async (transaction: Database): Promise<void> => {
    await queueWrite(transaction, issue, { kind: 'close-issue', reason: 'completed' });
    await queueWrite(transaction, issue, { kind: 'delete-branch', branch: pull.head.ref });
  };
  return (pull.merged ? undefined : await tryMerge(job, pull)) ?? { outcome: 'merged', record };
};
