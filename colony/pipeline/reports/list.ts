import * as z from 'zod';
import type { Database, Issue, Repo } from '../store/schema.ts';
import { bullets, costOf, formatCost, idsOf, iso, lines, type Report, seconds, formatSeconds } from './format.ts';

export const issueSummary = z.object({
  repo: z.string(),
  tenant_id: z.string(),
  number: z.int(),
  title: z.string(),
  url: z.string(),
  state: z.string(),
  assignees: z.array(z.string()),
  complexity: z.string().nullable(),
  pr_number: z.int().nullable(),
  cost_usd: z.number().nullable().describe('Null if the cost of any run is unknown.'),
  known_cost_usd: z.number(),
  unknown_cost_runs: z.int(),
  cycle_time_seconds: z.int().nullable().describe('From filing to finishing. Null until it finishes.'),
  created_at: z.string(),
  closure_reason: z.string().nullable(),
});

export const listSchema = z.object({ issues: z.array(issueSummary), next_offset: z.int().nullable() });

export interface ListFilters {
  state?: string | undefined;
  label?: string | undefined;
  since?: string | undefined;
  until?: string | undefined;
  limit?: number | undefined;
  offset?: number | undefined;
}

export function summarize(repo: Repo, issue: Issue): z.output<typeof issueSummary> {
  const { number, title, url, state, complexity, pr_number, closure_reason, created_at, completed_at } = issue;
  return {
    repo: repo.name,
    tenant_id: repo.tenant,
    number,
    title,
    url,
    state,
    assignees: JSON.parse(issue.assignees) as string[],
    complexity,
    pr_number,
    ...costOf(issue.cost, issue.unknown_cost_runs),
    cycle_time_seconds: completed_at === null ? null : seconds(completed_at - created_at),
    created_at: iso(created_at),
    closure_reason,
  };
}

/** A date alone means that whole day, and a time without a zone is in UTC. */
function instant(text: string, timeOfDay: string): number {
  if (!text.includes('T')) return Date.parse(`${text}T${timeOfDay}Z`);
  return Date.parse(/(?:Z|[+-]\d\d:\d\d)$/.test(text) ? text : `${text}Z`);
}

export async function list(
  database: Database,
  repos: Repo[],
  filters: ListFilters,
): Promise<Report<z.output<typeof listSchema>>> {
  const { state, label, since, until, limit = 50, offset = 0 } = filters;
  const ids = idsOf(repos);
  const stored = await database.selectFrom('colony_repos').select('id').execute();
  let query = database.selectFrom('colony_issues').select('id');
  // Skip the repository filter if it excludes nothing, because it forces a sort of every issue before the offset. Keep
  // it when filtering by label, or SQLite would read and sort every issue that has the label.
  if (label !== undefined || stored.some(({ id }) => !ids.includes(id))) query = query.where('repo_id', 'in', ids);
  if (state !== undefined) query = query.where('state', '=', state);
  if (label !== undefined)
    query = query.where('id', 'in', database.selectFrom('colony_labels').select('issue_id').where('label', '=', label));
  if (since !== undefined) query = query.where('created_at', '>=', instant(since, '00:00:00'));
  if (until !== undefined) query = query.where('created_at', '<=', instant(until, '23:59:59.999'));
  // The page is chosen from the indexes, so that only its own rows are read whole.
  const page = query
    .orderBy('created_at', 'desc')
    .orderBy('id', 'desc')
    .limit(limit + 1)
    .offset(offset);
  const rows = await database
    .selectFrom('colony_issues')
    .selectAll()
    .where('id', 'in', page)
    .orderBy('created_at', 'desc')
    .orderBy('id', 'desc')
    .execute();
  // Another process may have added a repository since the filter was left out.
  const issues = rows
    .slice(0, limit)
    .flatMap((issue) => repos.filter(({ id }) => id === issue.repo_id).map((repo) => summarize(repo, issue)));
  const next_offset = rows.length > limit ? offset + limit : null;
  const described = issues.map(({ repo, number, title, cycle_time_seconds: cycle, assignees, ...issue }) =>
    [
      `${repo}#${number} [${issue.closure_reason === 'cancelled' ? 'cancelled' : issue.state}] ${title}`,
      issue.cost_usd === null ? `cost: ${formatCost(issue)}` : formatCost(issue),
      cycle !== null && `took ${formatSeconds(cycle)}`,
      assignees.join(', '),
    ]
      .filter(Boolean)
      .join('; '),
  );
  const text = lines(
    bullets('Issues, newest first:', described),
    next_offset !== null && `There are more, from offset ${next_offset}.`,
  );
  return { data: { issues, next_offset }, text: text || 'No issue matches.' };
}
