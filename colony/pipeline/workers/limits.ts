import { commandFormatter } from '../commands/parse.ts';
import { queueWrite } from '../github/writes.ts';
import { costOf, formatCost, lines } from '../reports/format.ts';
import { COMPLEXITIES, type Database } from '../store/schema.ts';
import { issueById } from '../work/issues.ts';
import type { Limit } from './answer.ts';
import type { Job, LimitReached } from './job.ts';
import { quoted } from './markdown.ts';
import { block, fail, release } from './tasks.ts';

/** What happens when an agent meets a limit. None of these uses up an attempt, and the issue is told of each. */

const HOUR_MS = 3_600_000;
const MIN_WAIT_MS = 1000;
/** Enough earlier runs for the wait to have doubled from a second to an hour. */
const MAX_REPEATS = 12;

function tell(database: Database, { issue, task }: Job, ...paragraphs: string[]): Promise<void> {
  const body = paragraphs.filter(Boolean).join('\n\n');
  return queueWrite(database, issue, {
    kind: 'comment',
    number: issue.number,
    key: `limit-${task.id}-${Date.now()}`,
    body,
  });
}

/** How many runs just before this one met the same limit. The issue has been told of the first. */
async function countRepeats(database: Database, { issue }: Job, limit: Limit): Promise<number> {
  const runs = await database
    .selectFrom('colony_runs')
    .select('outcome')
    .where('issue_id', '=', issue.id)
    .orderBy('id', 'desc')
    .limit(MAX_REPEATS + 1)
    .execute();
  const other = runs.findIndex(({ outcome }) => outcome !== limit);
  return (other < 0 ? runs.length : other) - 1;
}

async function waitForProvider(database: Database, job: Job, { limit, answer, message }: LimitReached): Promise<void> {
  const { colony, task } = job;
  const repeats = await countRepeats(database, job, limit);
  const asked = Date.parse(answer.resets_at ?? '') - Date.now();
  const formatCommand = commandFormatter(colony.config.commands.root);
  let until: number;
  let next: string;
  if (limit === 'quota') {
    until = Date.now() + (asked > 0 ? asked : HOUR_MS);
    const when = asked > 0 ? `at ${new Date(until).toISOString()}` : 'every hour';
    next = `Colony tries again ${when}. If you add credit sooner, comment ${formatCommand('retry')}.`;
  } else {
    const wait = Math.max(Number.isNaN(asked) ? colony.config.workers.retry_delay : asked, MIN_WAIT_MS);
    until = Date.now() + Math.max(wait, Math.min(wait * 2 ** repeats, HOUR_MS));
    next = `Colony tries again at ${new Date(until).toISOString()}, and waits longer if that happens again.`;
  }
  if (repeats === 0) await tell(database, job, `${message} ${next}`, quoted(answer.summary));
  const block_reason = lines(message, answer.summary);
  const isBlocked =
    limit === 'quota' && (await block(database, task, { block_kind: 'quota', block_reason, unblocks_at: until }));
  if (!isBlocked) await release(database, task, until);
}

/** Another run at this size would spend as much again, so a person decides. */
async function stopSpending(database: Database, job: Job, { limit, message }: LimitReached): Promise<void> {
  const { colony, task, size, tier } = job;
  const formatCommand = commandFormatter(colony.config.commands.root);
  const setting = limit === 'budget' ? 'budget' : 'turns';
  const allowed = tier[setting] === undefined ? '' : ` of ${setting === 'budget' ? `$${tier.budget}` : tier.turns}`;
  const thisRun = formatCost(costOf(job.cost ?? 0, job.cost === undefined ? 1 : 0));
  const { cost, unknown_cost_runs } = await issueById(database, task.issue_id);
  const spent = `Cost of this run: ${thisRun}. Cost of the issue so far: ${formatCost(costOf(cost, unknown_cost_runs))}.`;
  const block_reason = `${message.slice(0, -1)}${allowed} at the size ${size}, in the ${task.type} step. ${spent}`;
  const larger = COMPLEXITIES[COMPLEXITIES.indexOf(size) + 1];
  const ways = lines(
    larger && `- ${formatCommand(`retry ${larger}`)} runs the step again at a larger size.`,
    task.type === 'plan'
      ? `- ${formatCommand('skip-planning')} develops the issue without a plan.`
      : `- ${formatCommand('decompose')} splits the issue into smaller ones.`,
    `- Or raise \`workers.agent.tiers.${size}.${setting}\`, restart the workers, and comment ${formatCommand(`retry ${size}`)}.`,
  );
  if (task.type !== 'retrospect') await tell(database, job, `${block_reason} Colony has stopped. To go on:`, ways);
  if (!(await block(database, task, { block_kind: 'budget', block_reason })))
    await fail(database, task, block_reason, { ...colony.config.workers, retries: 0 });
}

/** Call this after the run has been recorded. */
export function handleLimit(database: Database, job: Job, reached: LimitReached): Promise<void> {
  const isOurs = reached.limit === 'budget' || reached.limit === 'turns';
  return (isOurs ? stopSpending : waitForProvider)(database, job, reached);
}
