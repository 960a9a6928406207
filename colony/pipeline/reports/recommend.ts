import { PAUSED, PRE_PIPELINE, WAITING_FOR_SUBTASKS, type Workflow } from '../workflows/workflow.ts';
import type { Evidence } from './diagnosis.ts';

/** Recommends what to do about an issue. Each recommendation cites the record that it is based on. */

/** An issue that enters one state this many times is stuck in a loop. */
const LOOP_THRESHOLD = 3;

function use(workflow: Workflow, intent: string): string {
  return `colony_act with "${workflow.action(intent)?.name}"`;
}

function aboutFailure({ block, runs, task }: Evidence, workflow: Workflow): string {
  const retry = use(workflow, 'retry');
  if (block?.ends_at && Date.parse(block.ends_at) > Date.now())
    return `Its block ends at ${block.ends_at}. A retry before then is likely to fail.`;
  if (block?.kind === 'budget')
    return `${block.reason} Raise that limit and use ${retry}, or comment on the issue to retry at a larger size or to decompose it.`;
  const error = runs.at(-1)?.error ?? task?.error ?? block?.reason;
  const repeats = runs.length - 1 - runs.findLastIndex((run) => run.error === null || run.error !== error);
  if (repeats > 1) {
    const rethink = workflow.action('reanalyze')
      ? `, or add context to the issue and use ${use(workflow, 'reanalyze')}`
      : '';
    return `Its last ${repeats} runs failed alike (${error}), so a plain retry is unlikely to help. Fix that cause first${rethink}.`;
  }
  return error
    ? `It stopped on: ${error} Once that is put right, use ${retry}.`
    : `No cause was recorded. Use ${retry}.`;
}

function aboutState(evidence: Evidence, workflow: Workflow, workers: string[]): string {
  const { issue, task, block, waiting_for, history, unsent } = evidence;
  const { type } = workflow.state(issue.state);
  if (issue.closure_reason)
    return `It is ${issue.closure_reason}.${workflow.action('reopen') ? ` To work on it again, use ${use(workflow, 'reopen')}.` : ''}`;
  if (issue.state === PAUSED) {
    const why =
      block?.kind === 'needs-human'
        ? 'Its plan says that a person has to act first'
        : `${history.at(-1)?.actor} paused it`;
    return `${why}. When it may go on, use ${use(workflow, 'resume')}.`;
  }
  if (issue.state === PRE_PIPELINE)
    return `It has not been enqueued, so Colony does not work on it. Label it ${workflow.definition.intake.trigger_label}.`;
  if (issue.state === WAITING_FOR_SUBTASKS && unsent.some(({ status }) => status === 'failed'))
    return `It waits even for a subtask that GitHub refused to create. To have that filed again, use ${use(workflow, 'retry')}.`;
  if (block?.kind === 'spec-ambiguity')
    return 'An agent has questions. Answer them on the issue with the feedback command.';
  if (type === 'blocked' && waiting_for.length > 0) {
    return `It goes on by itself when these finish: ${waiting_for.map(({ repo, number, state }) => `${repo}#${number} (${state})`).join(', ')}.`;
  }
  if (type === 'blocked' || task?.status === 'dead') return aboutFailure(evidence, workflow);
  if (type === 'awaiting-human') {
    if (issue.pr_number !== null)
      return `It waits for a person to decide on pull request #${issue.pr_number}. colony_review shows Colony's verdict.`;
    return `It waits for a person's answer on the issue.${workflow.action('reanalyze') ? ` Edit it into the issue, then use ${use(workflow, 'reanalyze')}.` : ''}`;
  }
  if (!task) return `Nothing is queued for it. Use ${use(workflow, 'retry')}.`;
  if (task.status === 'pending')
    return `Its ${task.type} task is queued${workers.length > 0 ? ', and needs only a free worker' : ', but no worker is running on this store'}.`;
  return workers.includes(task.worker_id ?? '')
    ? `Worker ${task.worker_id} is running its ${task.type} task.`
    : `Worker ${task.worker_id} has its ${task.type} task, but has stopped sending heartbeats. Pause and resume the issue to queue it again.`;
}

function aboutLoop({ history, issue }: Evidence, workflow: Workflow): string[] {
  const entered = history
    .filter(({ from, to }) => from !== PAUSED && from !== to && workflow.state(to).type === 'active')
    .map(({ to }) => to);
  const timesIn = (state: string): number => entered.filter((other) => other === state).length;
  const state = entered.findLast((one) => timesIn(one) >= LOOP_THRESHOLD);
  if (!state || issue.closure_reason) return [];
  const afresh = workflow.action('reimplement') ? `, or start afresh through ${use(workflow, 'reimplement')}` : '';
  return [`It has entered ${state} ${timesIn(state)} times. Narrow the issue${afresh}.`];
}

export function recommend(evidence: Evidence, workflow: Workflow, workers: string[]): string[] {
  const unsent = evidence.unsent
    .filter(({ error }) => error)
    .map(
      ({ status, error }) =>
        `A change on GitHub ${status === 'failed' ? 'was refused' : 'is still to be sent'}. ${error}`,
    );
  return [aboutState(evidence, workflow, workers), ...aboutLoop(evidence, workflow), ...new Set(unsent)];
}
