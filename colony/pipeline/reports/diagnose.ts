import type * as z from 'zod';
import { allRepos } from '../repositories.ts';
import { liveWorkers } from '../store/heartbeats.ts';
import type { Database, Issue, Repo } from '../store/schema.ts';
import { constraintsOf, findIssue, isOpen, prerequisitesOf, subtasksOf, unfiledSubtasks } from '../work/issues.ts';
import { snapshotOf } from '../workflows/workflows.ts';
import type { diagnosisSchema, Evidence } from './diagnosis.ts';
import {
  bullets,
  dollars,
  formatCost,
  iso,
  lines,
  oneLine,
  type Report,
  seconds,
  formatSeconds,
  usd,
} from './format.ts';
import { summarize } from './list.ts';
import { recommend } from './recommend.ts';

async function awaitedBy(database: Database, issue: Issue): Promise<Evidence['waiting_for']> {
  const awaited = [...(await prerequisitesOf(database, issue)), ...(await subtasksOf(database, issue))].filter(isOpen);
  const names = new Map((awaited.length > 0 ? await allRepos(database) : []).map(({ id, name }) => [id, name]));
  return awaited.map(({ repo_id, number, state }) => ({ repo: names.get(repo_id) as string, number, state }));
}

function describe({
  issue,
  block,
  in_state_seconds,
  history,
  runs,
  recommendations,
}: z.output<typeof diagnosisSchema>): string {
  return lines(
    `${issue.repo}#${issue.number}: ${oneLine(issue.title)}`,
    `In ${issue.state} for ${formatSeconds(in_state_seconds)}. ${issue.cost_usd === null ? 'Its cost is' : 'It has cost'} ${formatCost(issue)}.`,
    block?.reason && `Held because: ${oneLine(block.reason)}`,
    bullets(
      'History:',
      history
        .slice(-20)
        .map(
          ({ at, from, to, actor, reason }) =>
            `${at} ${from ? `${from} -> ` : ''}${to}, by ${actor}${reason ? `: ${reason}` : ''}`,
        ),
    ),
    bullets(
      'Runs:',
      runs
        .slice(-20)
        .map(
          (run) =>
            `${run.station}: ${run.outcome}, ${formatSeconds(run.duration_seconds)}, ${run.cost_usd === null ? 'cost unknown' : dollars(run.cost_usd)}${run.error ? `: ${run.error}` : ''}`,
        ),
    ),
    bullets('What to do:', recommendations),
  );
}

export async function diagnose(
  database: Database,
  repo: Repo,
  number: number,
): Promise<Report<z.output<typeof diagnosisSchema>>> {
  const issue = await findIssue(database, repo, number);
  const { id, block_kind, block_reason } = issue;
  const [workflow, waiting_for, task, history, runs, constraints, unsent, toCome, workers] = await Promise.all([
    snapshotOf(database, issue),
    awaitedBy(database, issue),
    database
      .selectFrom('colony_tasks')
      .select(['type', 'status', 'attempts', 'worker_id', 'error'])
      .where('issue_id', '=', id)
      .where('status', 'in', ['pending', 'running', 'dead'])
      .executeTakeFirst(),
    database.selectFrom('colony_history').selectAll().where('issue_id', '=', id).orderBy('id').execute(),
    database.selectFrom('colony_runs').selectAll().where('issue_id', '=', id).orderBy('id').execute(),
    constraintsOf(database, issue),
    database.selectFrom('colony_outbox').select(['status', 'error']).where('issue_id', '=', id).orderBy('id').execute(),
    unfiledSubtasks(database, issue),
    liveWorkers(database),
  ]);
  const isHeld = block_kind !== null || block_reason !== null || workflow.state(issue.state).type === 'blocked';
  const evidence: Evidence = {
    issue: summarize(repo, issue),
    workflow: { id: workflow.definition.workflow.id, version: workflow.definition.workflow.version },
    in_state_seconds: seconds(Date.now() - issue.entered_at),
    block: isHeld
      ? {
          kind: block_kind,
          reason: block_reason,
          from_state: issue.blocked_from_state,
          ends_at: iso(issue.unblocks_at),
        }
      : null,
    waiting_for,
    task: task ?? null,
    history: history.map(({ from_state, to_state, actor, reason, at }) => ({
      from: from_state,
      to: to_state,
      actor,
      reason,
      at: iso(at),
    })),
    runs: runs.map(({ station, model, outcome, error, cost, is_cost_unknown, duration, started_at }) => ({
      station,
      model,
      outcome,
      error,
      cost_usd: is_cost_unknown ? null : usd(cost),
      duration_seconds: seconds(duration),
      started_at: iso(started_at),
    })),
    constraints: constraints.map((constraint) => constraint.text),
    unsent: [...unsent, ...toCome].map(({ status, error }) => ({ status, error })),
  };
  const data = { ...evidence, recommendations: recommend(evidence, workflow, workers) };
  return { data, text: describe(data) };
}
