import { GitHubError } from '../github/errors.ts';
import { lines } from '../reports/format.ts';
import { recordFindings, recordRun } from '../store/records.ts';
import type { Database, Issue } from '../store/schema.ts';
import { isOpen, issueById } from '../work/issues.ts';
import { transition } from '../work/transition.ts';
import { snapshotOf } from '../workflows/workflows.ts';
import type { Answer } from './answer.ts';
import { type Job, LimitReached, NeedsClarification, RetryLater, type StationResult } from './job.ts';
import { handleLimit } from './limits.ts';
import { block, fail, release, renew, WORKER } from './tasks.ts';

/** How an attempt ended. `stopped` means that the worker lost the task or is shutting down. */
export type AttemptEnding = { result: StationResult } | { fault: unknown; error: string } | 'stopped';

/** An agent's lessons are candidates until a person approves them. A known or dismissed lesson is left unchanged. */
async function recordLessons(
  database: Database,
  issue: Issue,
  source: string,
  lessons: Answer['learned'],
): Promise<void> {
  for (const { tags, ...lesson } of lessons) {
    const same = { repo_id: issue.repo_id, kind: lesson.kind, title: lesson.title };
    if (
      await database
        .selectFrom('colony_intelligence')
        .select('id')
        .where((where) => where.and(same))
        .executeTakeFirst()
    )
      continue;
    const origin = {
      issue_id: issue.id,
      source,
      evidence: JSON.stringify([issue.url]),
      tags: JSON.stringify(tags),
      updated_at: Date.now(),
    };
    await database
      .insertInto('colony_intelligence')
      .values({ ...lesson, ...same, ...origin, status: 'candidate' })
      .execute();
  }
}

async function advance(
  database: Database,
  { task, answer, colony }: Job,
  { outcome, preferred, set, record }: StationResult,
): Promise<void> {
  const issue = await issueById(database, task.issue_id);
  const { on = {} } = (await snapshotOf(database, issue)).state(issue.state);
  const to = on[preferred ?? outcome] ?? on[outcome];
  if (!to && isOpen(issue)) {
    const error = `Its workflow does not say where the outcome "${outcome}" leads from ${issue.state}.`;
    return fail(database, task, error, { ...colony.config.workers, retries: 0 });
  }
  await record?.(database);
  if (answer) await recordLessons(database, issue, task.type, answer.learned);
  // A review records its findings itself.
  if (answer && task.type !== 'review') {
    await recordFindings(
      database,
      issue,
      answer.findings.map((finding) => ({ ...finding, source: task.type, status: 'open', pr_number: issue.pr_number })),
    );
  }
  await database
    .updateTable('colony_tasks')
    .set({ status: 'done', lease_until: null })
    .where('id', '=', task.id)
    .execute();
  if (to) await transition(database, issue, { to, actor: WORKER, reason: outcome, set: set ?? {} });
}

/** The questions are added to the analysis, so that the analyzer that gets the answers knows what was asked. */
async function holdForAnswers(database: Database, job: Job, questions: string): Promise<void> {
  const { colony, issue, task } = job;
  const block_reason = `The issue leaves questions open.\n${questions}`;
  const analysis = lines(issue.analysis, block_reason);
  await job.postQuestions(database, questions);
  if (!(await block(database, task, { block_kind: 'spec-ambiguity', block_reason, analysis })))
    await fail(database, task, block_reason, { ...colony.config.workers, retries: 0 });
}

function outcomeOf(ending: AttemptEnding, answer: Answer | undefined): { outcome: string; error?: string } {
  if (ending === 'stopped') return { outcome: ending };
  if ('result' in ending) return { outcome: ending.result.outcome };
  const outcome =
    answer && (ending.fault instanceof LimitReached || answer.outcome === 'unclear') ? answer.outcome : 'failed';
  return { outcome, error: ending.error };
}

/** Records the attempt in one transaction: its cost always, and its result only if it still holds the lease. */
export function recordAttempt(job: Job, ending: AttemptEnding, started_at: number): Promise<void> {
  const { colony, issue, task, model, answer } = job;
  const settings = colony.config.workers;
  return colony.change(async (database) => {
    const isHeld = await renew(database, task, settings);
    if (ending !== 'stopped' && 'fault' in ending && ending.fault instanceof RetryLater)
      return isHeld ? release(database, task, Date.now() + settings.retry_delay) : undefined;
    await recordRun(database, issue, {
      station: task.type,
      model,
      ...outcomeOf(ending, answer),
      cost: job.cost,
      duration: Date.now() - started_at,
      started_at,
    });
    if (!isHeld) return;
    if (ending === 'stopped') return release(database, task, 0);
    if ('result' in ending) return advance(database, job, ending.result);
    const { fault, error } = ending;
    if (fault instanceof GitHubError && fault.retryAt) return release(database, task, fault.retryAt);
    if (fault instanceof NeedsClarification) return holdForAnswers(database, job, error);
    return fault instanceof LimitReached ? handleLimit(database, job, fault) : fail(database, task, error, settings);
  });
}
