import { sql } from 'kysely';
import * as z from 'zod';
import type { Complexity, Database, Repo } from '../store/schema.ts';
import { bullets, dollars, given, lines, type Report, seconds, span, usd } from './format.ts';
import { likeness, wordsOf } from './words.ts';

/** How many of the newest issues with runs are looked at. */
const RECENT = 1000;
const SIMILAR_FROM = 0.25;
const MOST_SIMILAR = 30;

/** With fewer similar issues than this, the figures come from all of them. */
const ENOUGH_SIMILAR = 5;

const percentiles = z.object({ p25: z.number(), p50: z.number(), p75: z.number(), p90: z.number() });

export const estimateSchema = z.object({
  repo: z.string(),
  basis: z.enum(['similar-issues', 'complexity', 'repository', 'none']),
  sample_size: z.int(),
  confidence: z.enum(['none', 'low', 'medium', 'high']),
  cost_usd: percentiles.nullable(),
  run_seconds: percentiles.nullable().describe('The time that agents worked, without waits.'),
  likely_outcome: z.enum(['completed', 'cancelled', 'blocked']).nullable(),
  completion_rate: z.number().nullable(),
  similar_issues: z.array(z.object({ number: z.int(), title: z.string(), cost_usd: z.number(), outcome: z.string() })),
});

type Estimate = z.output<typeof estimateSchema>;
type Percentiles = z.output<typeof percentiles>;

/** By nearest rank, so each figure is one that was recorded. */
function percentilesOf(values: number[]): Percentiles {
  const sorted = values.toSorted((a, b) => a - b);
  const at = (percent: number): number => sorted[Math.ceil((percent * sorted.length) / 100) - 1] as number;
  return { p25: at(25), p50: at(50), p75: at(75), p90: at(90) };
}

function confidenceOf(size: number, basis: Estimate['basis'], { p25, p75 }: Percentiles): Estimate['confidence'] {
  if (size < ENOUGH_SIMILAR || p75 > 5 * p25) return 'low';
  return size >= 20 && basis !== 'repository' && p75 <= 2 * p25 ? 'high' : 'medium';
}

export async function estimate(
  database: Database,
  repo: Repo,
  description: string,
  complexity: Complexity | undefined,
): Promise<Report<Estimate>> {
  // An issue that is under way has only part of its cost. One that a failure stopped has an outcome.
  const rows = await database
    .selectFrom('colony_issues')
    .select(({ fn }) => [
      'number',
      'title',
      'cost',
      'run_duration',
      'closure_reason',
      fn<string>('substr', ['body', sql.lit(1), sql.lit(4000)]).as('body'),
    ])
    .where((where) => where.and(given({ repo_id: repo.id, complexity })))
    .where('run_count', '>', 0)
    .where((where) => where.or([where('completed_at', 'is not', null), where('state', '=', 'failure-blocked')]))
    .orderBy('created_at', 'desc')
    .limit(RECENT)
    .execute();
  const kind = complexity ? `${complexity} issues` : 'issues';
  if (rows.length === 0) {
    const nothing = {
      cost_usd: null,
      run_seconds: null,
      likely_outcome: null,
      completion_rate: null,
      similar_issues: [],
    };
    const text = `${repo.name} has no recorded runs of finished ${kind}, so there is no estimate.${complexity ? ' Try without a complexity.' : ''}`;
    return { data: { repo: repo.name, basis: 'none', sample_size: 0, confidence: 'none', ...nothing }, text };
  }

  const words = wordsOf(description);
  const past = rows.map((row) => ({
    ...row,
    outcome: row.closure_reason ?? ('blocked' as const),
    score: likeness(words, wordsOf(`${row.title} ${row.body}`)),
  }));
  const similar = past
    .filter(({ score }) => score >= SIMILAR_FROM)
    .toSorted((a, b) => b.score - a.score)
    .slice(0, MOST_SIMILAR);
  const basis = similar.length >= ENOUGH_SIMILAR ? 'similar-issues' : complexity ? 'complexity' : 'repository';
  const sample = basis === 'similar-issues' ? similar : past;
  const share = (outcome: string): number => sample.filter((issue) => issue.outcome === outcome).length / sample.length;
  const cost = percentilesOf(sample.map((issue) => usd(issue.cost)));
  const time = percentilesOf(sample.map((issue) => seconds(issue.run_duration)));
  const completion_rate = Math.round(share('completed') * 100) / 100;
  const data: Estimate = {
    repo: repo.name,
    basis,
    sample_size: sample.length,
    confidence: confidenceOf(sample.length, basis, cost),
    cost_usd: cost,
    run_seconds: time,
    likely_outcome: (['completed', 'blocked', 'cancelled'] as const).reduce((best, outcome) =>
      share(outcome) > share(best) ? outcome : best,
    ),
    completion_rate,
    similar_issues: similar
      .slice(0, 5)
      .map(({ number, title, outcome, ...issue }) => ({ number, title, cost_usd: usd(issue.cost), outcome })),
  };
  const text = lines(
    `About ${dollars(cost.p50)} and ${span(time.p50)} of agent time. Nine in ten cost at most ${dollars(cost.p90)}.`,
    `Confidence is ${data.confidence}, from ${sample.length} ${basis === 'similar-issues' ? 'similar ' : ''}${kind} in ${repo.name}.`,
    `The likely outcome is "${data.likely_outcome}": ${Math.round(completion_rate * 100)}% of them were completed.`,
    bullets(
      'Most alike:',
      data.similar_issues.map(
        ({ number, title, cost_usd, outcome }) => `#${number} ${title}; ${dollars(cost_usd)}, ${outcome}`,
      ),
    ),
  );
  return { data, text };
}
