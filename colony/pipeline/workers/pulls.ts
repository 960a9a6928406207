import * as z from 'zod';
import type { Branches, Job } from './job.ts';
import { quoted } from './markdown.ts';

/** A worker needs GitHub's answers to these, so they bypass the outbox. Each looks first, and can be repeated. */

const pullSchema = z.object({
  number: z.int(),
  node_id: z.string().optional(),
  state: z.string(),
  draft: z.boolean().optional(),
  merged: z.boolean().optional(),
  mergeable: z.boolean().nullish(),
  head: z.object({ sha: z.string() }),
});

export type Pull = z.output<typeof pullSchema>;

export async function pullOf({ colony, repo }: Job, number: number): Promise<Pull> {
  return pullSchema.parse(await colony.github.request(repo.name, `GET /pulls/${number}`));
}

/** Resolves with the number of the branch's open pull request, which it opens if there is none. */
export async function ensurePull(
  { colony: { github }, repo, issue }: Job,
  { head, base }: Branches,
  summary: string,
): Promise<number> {
  const filter = { head: `${repo.name.split('/')[0]}:${head}`, state: 'open' };
  const [found] = z.array(pullSchema).parse(await github.request(repo.name, 'GET /pulls', filter));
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
