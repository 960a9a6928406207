import { sql } from 'kysely';
import * as z from 'zod';
import type { Complexity, Database, Repo } from '../store/schema.ts';
import { bullets, costOf, dollars, definedOnly, lines, type Report, seconds, formatSeconds } from './format.ts';
import { similarity, wordsOf } from './words.ts';

/** How many of the newest issues with runs are looked at. */
const MAX_RECENT_ISSUES = 1000;
const MIN_SIMILARITY = 0.25;
const MAX_SIMILAR_ISSUES = 30;

/** With fewer similar issues than this, the figures come from all of them. */
const MIN_SIMILAR_ISSUES = 5;

/** For a repository with no history. These are guesses: about half of what the default tiers allow, over three runs. */
const DEFAULTS: Record<Complexity, { usd: number; seconds: number }> = {
  small: { usd: 3, seconds: 600 },
  medium: { usd: 8, seconds: 1500 },
  large: { usd: 22, seconds: 3600 },
};

const percentiles = z.object({ p25: z.number(), p50: z.number(), p75: z.number(), p90: z.number() });

export const estimateSchema = z.object({
  repo: z.string(),
  basis: z.enum(['similar-issues', 'complexity', 'repository', 'defaults']),
  sample_size: z.int(),
  confidence: z.enum(['low', 'medium', 'high']),
  cost_usd: percentiles.nullable().describe('Null if no issue in the sample has a known cost.'),
  unknown_cost_issues: z.int().describe('Issues in the sample that the cost leaves out.'),
  run_seconds: percentiles.describe('The time that agents worked, without waits.'),
  likely_outcome: z.enum(['completed', 'cancelled', 'blocked']),
  completion_rate: z.number().nullable(),
  similar_issues: z.array(
    z.object({ number: z.int(), title: z.string(), cost_usd: z.number().nullable(), outcome: z.string() }),
  ),
});

type Estimate = z.output<typeof estimateSchema>;
type Percentiles = z.output<typeof percentiles>;

/** Uses the nearest-rank method, so each figure is a value that was really recorded. */
function percentilesOf(values: number[]): Percentiles {
  const sorted = values.toSorted((a, b) => a - b);
  const at = (percent: number): number => sorted[Math.ceil((percent * sorted.length) / 100) - 1] as number;
  return { p25: at(25), p50: at(50), p75: at(75), p90: at(90) };
}

function confidenceOf(size: number, basis: Estimate['basis'], { p25, p75 }: Percentiles): Estimate['confidence'] {
  if (size < MIN_SIMILAR_ISSUES || p75 > 5 * p25) return 'low';
  return size >= 20 && basis !== 'repository' && p75 <= 2 * p25 ? 'high' : 'medium';
}

function fromDefaults({ name }: Repo, complexity: Complexity | undefined): Report<Estimate> {
  const usual = DEFAULTS[complexity ?? 'medium'];
  const around = (p50: number): Percentiles => ({ p25: p50 / 2, p50, p75: p50 * 1.5, p90: p50 * 2 });
  const data: Estimate = {
    repo: name,
    basis: 'defaults',
    sample_size: 0,
    confidence: 'low',
    cost_usd: around(usual.usd),
    unknown_cost_issues: 0,
    run_seconds: around(usual.seconds),
    likely_outcome: 'completed',
    completion_rate: null,
    similar_issues: [],
  };
  const text = lines(
    `About ${dollars(usual.usd)} and ${formatSeconds(usual.seconds)} of agent time, at low confidence.`,
    `${name} has no recorded runs of finished ${complexity ? `${complexity} ` : ''}issues, so these are the defaults for a ${complexity ?? 'medium'} issue, and not measurements.`,
  );
  return { data, text };
}

export async function estimate(
  database: Database,
  repo: Repo,
  description: string,
  complexity: Complexity | undefined,
): Promise<Report<Estimate>> {
  // Issues in progress are left out, because their cost is incomplete. Issues stopped by a failure are included.
  const rows = await database
    .selectFrom('colony_issues')
    .select(({ fn }) => [
      'number',
      'title',
      'cost',
      'unknown_cost_runs',
      'run_duration',
      'closure_reason',
      fn<string>('substr', ['body', sql.lit(1), sql.lit(4000)]).as('body'),
    ])
    .where((where) => where.and(definedOnly({ repo_id: repo.id, complexity })))
    .where('run_count', '>', 0)
    .where((where) => where.or([where('completed_at', 'is not', null), where('state', '=', 'failure-blocked')]))
    .orderBy('created_at', 'desc')
    .limit(MAX_RECENT_ISSUES)
    .execute();
  const kind = complexity ? `${complexity} issues` : 'issues';
  if (rows.length === 0) return fromDefaults(repo, complexity);

  const words = wordsOf(description);
  const past = rows.map((row) => ({
    ...row,
    cost_usd: costOf(row.cost, row.unknown_cost_runs).cost_usd,
    outcome: row.closure_reason ?? ('blocked' as const),
    score: similarity(words, wordsOf(`${row.title} ${row.body}`)),
  }));
  const similar = past
    .filter(({ score }) => score >= MIN_SIMILARITY)
    .toSorted((a, b) => b.score - a.score)
    .slice(0, MAX_SIMILAR_ISSUES);
  const fallbackBasis = complexity ? 'complexity' : 'repository';
  const basis = similar.length >= MIN_SIMILAR_ISSUES ? 'similar-issues' : fallbackBasis;
  const sample = basis === 'similar-issues' ? similar : past;
  const share = (outcome: string): number => sample.filter((issue) => issue.outcome === outcome).length / sample.length;
  const costs = sample.flatMap(({ cost_usd }) => cost_usd ?? []);
  const cost = costs.length > 0 ? percentilesOf(costs) : null;
  const time = percentilesOf(sample.map((issue) => seconds(issue.run_duration)));
  const completion_rate = Math.round(share('completed') * 100) / 100;
  const data: Estimate = {
    repo: repo.name,
    basis,
    sample_size: sample.length,
    confidence: cost ? confidenceOf(costs.length, basis, cost) : 'low',
    cost_usd: cost,
    unknown_cost_issues: sample.length - costs.length,
    run_seconds: time,
    likely_outcome: (['completed', 'blocked', 'cancelled'] as const).reduce((best, outcome) =>
      share(outcome) > share(best) ? outcome : best,
    ),
    completion_rate,
    similar_issues: similar
      .slice(0, 5)
      .map(({ number, title, cost_usd, outcome }) => ({ number, title, cost_usd, outcome })),
  };
  const text = lines(
    cost
      ? `About ${dollars(cost.p50)} and ${formatSeconds(time.p50)} of agent time. Nine in ten cost at most ${dollars(cost.p90)}.`
      : `About ${formatSeconds(time.p50)} of agent time. The cost is unknown, as it was for the earlier issues.`,
    cost && data.unknown_cost_issues > 0 && `That leaves out issues of unknown cost: ${data.unknown_cost_issues}.`,
    `Confidence is ${data.confidence}, from ${sample.length} ${basis === 'similar-issues' ? 'similar ' : ''}${kind} in ${repo.name}.`,
    `The likely outcome is "${data.likely_outcome}": ${Math.round(completion_rate * 100)}% of them were completed.`,
    bullets(
      'Most alike:',
      data.similar_issues.map(
        ({ number, title, cost_usd, outcome }) =>
          `#${number} ${title}; ${cost_usd === null ? 'cost unknown' : dollars(cost_usd)}, ${outcome}`,
      ),
    ),
  );
  return { data, text };
}
