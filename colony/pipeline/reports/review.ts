import * as z from 'zod';
import type { Database, Repo } from '../store/schema.ts';
import { describeFinding, findFindings, findingSchema } from './findings.ts';
import { bullets, iso, lines, type Report } from './format.ts';

export const reviewSchema = z.object({
  repo: z.string(),
  pr_number: z.int(),
  review: z
    .object({
      issue_number: z.int(),
      round: z.int(),
      verdict: z.enum(['approve', 'request_changes', 'escalate']),
      confidence: z.number(),
      summary: z.string(),
      findings: z.array(findingSchema),
      reviewed_at: z.string(),
    })
    .nullable()
    .describe('The latest. Null if Colony has not reviewed it.'),
});

export async function review(
  database: Database,
  repo: Repo,
  pr_number: number,
): Promise<Report<z.output<typeof reviewSchema>>> {
  const rounds = await database
    .selectFrom('colony_reviews as review')
    .innerJoin('colony_issues as issue', 'issue.id', 'review.issue_id')
    .selectAll('review')
    .select('issue.number')
    .where((where) => where.and({ 'review.repo_id': repo.id, 'review.pr_number': pr_number }))
    .orderBy('review.id')
    .execute();
  const latest = rounds.at(-1);
  const about = { repo: repo.name, pr_number };
  if (!latest)
    return {
      data: { ...about, review: null },
      text: `Colony has not reviewed pull request ${repo.name}#${pr_number}.`,
    };
  const { verdict, confidence, summary } = latest;
  const findings = await findFindings(database, repo, { review_id: latest.id });
  const found = {
    issue_number: latest.number,
    round: rounds.length,
    verdict,
    confidence,
    summary,
    findings,
    reviewed_at: iso(latest.created_at),
  };
  const text = lines(
    `${repo.name}#${pr_number}, review ${found.round}: ${verdict}, with confidence ${confidence}.`,
    summary,
    bullets('Findings:', findings.map(describeFinding)),
  );
  return { data: { ...about, review: found }, text };
}
