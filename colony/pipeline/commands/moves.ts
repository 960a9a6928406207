import { UserError } from '../../../system/error-text.ts';
import { queueWrite } from '../github/writes.ts';
import { lines } from '../reports/format.ts';
import { COMPLEXITIES, type Complexity } from '../store/schema.ts';
import { act, isRerun, refuse, requireLive, type Situation } from '../work/actions.ts';
import { textOf } from '../work/intake.ts';
import { isOpen } from '../work/issues.ts';
import { type Move, transition } from '../work/transition.ts';
import { PAUSED, PRE_PIPELINE } from '../workflows/workflow.ts';
import { snapshotOf } from '../workflows/workflows.ts';
import { choice, type Handler, issueOf, type Order, Rejection, vouchedFor } from './order.ts';

/** The commands that change an issue's state. */

const EPIC = 'colony:epic';
const REVIEWABLE = ['human-review-ready', 'merge-pending', 'ready-for-dev'];
const CHANGES_REQUESTED = 'changes-requested';

async function perform(order: Order, name: string, size?: Complexity): Promise<string[]> {
  const { database, actor, spell } = order;
  const issue = issueOf(order);
  const text = (await isRerun(database, issue, name)) ? textOf(vouchedFor(order)) : undefined;
  return (await act(database, issue, name, actor, { spell, size, text })).notes;
}

/** An action of the issue's workflow, as `colony_act` takes it. */
export const action: Handler = async (order) => {
  const intent = (await snapshotOf(order.database, issueOf(order))).action(order.name)?.intent;
  return perform(order, order.name, intent === 'retry' ? choice(order, COMPLEXITIES) : undefined);
};

async function liveSituation(order: Order): Promise<Situation> {
  const { database, actor, spell, name } = order;
  const issue = issueOf(order);
  const workflow = await snapshotOf(database, issue);
  const situation = { database, issue, workflow, actor, spell, action: { name, intent: undefined } };
  requireLive(situation);
  return situation;
}

async function move(
  { database, issue, actor, action: { name } }: Situation,
  to: string,
  set: Move['set'] = {},
): Promise<string[]> {
  await transition(database, issue, { to, actor, reason: name, set });
  return [];
}

/** The state, one step away in the workflow's graph, where this station works. */
function nextAt(situation: Situation, station: string): string {
  const { workflow, issue } = situation;
  return (
    workflow.targets(issue.state).find((target) => workflow.station(target) === station) ??
    refuse(situation, `from which its workflow does not lead to the ${station} station`)
  );
}

export const skipPlanning: Handler = async (order) => {
  const situation = await liveSituation(order);
  const { database, issue, workflow } = situation;
  const stage = issue.blocked_from_state ?? issue.state;
  if (workflow.station(stage) !== 'plan' || workflow.state(issue.state).recovery === 'auto')
    refuse(situation, 'and neither being planned nor stopped in planning');
  const to = workflow.state(stage).on?.ready ?? refuse(situation, 'and its workflow has no way round planning');
  await queueWrite(database, issue, { kind: 'remove-label', label: EPIC });
  return move(situation, to);
};

export const decompose: Handler = async (order) => {
  const situation = await liveSituation(order);
  const { database, issue, workflow } = situation;
  await queueWrite(database, issue, { kind: 'add-label', label: EPIC });
  if (workflow.station(issue.state) === 'plan') return ['It is being planned already.'];
  return move(situation, nextAt(situation, 'plan'), textOf(vouchedFor(order)));
};

export const review: Handler = async (order) => {
  const situation = await liveSituation(order);
  if (!REVIEWABLE.includes(situation.issue.state))
    refuse(situation, `but ${order.spell('review')} is only available from: ${REVIEWABLE.join(', ')}`);
  return move(situation, nextAt(situation, 'review'));
};

export const feedback: Handler = async (order) => {
  const situation = await liveSituation(order);
  const { database, issue, workflow } = situation;
  const set = { feedback: lines(issue.feedback, order.text, order.remarks) || null };
  if (issue.state === 'needs-clarification' || issue.block_kind === 'spec-ambiguity')
    return move(situation, nextAt(situation, 'analyze'), { ...set, ...textOf(vouchedFor(order)) });
  if (issue.pr_number === null)
    refuse(situation, `and has no pull request yet. To guide its work, use ${order.spell('constrain')}`);
  if (!order.text && !order.remarks)
    throw new UserError(`Say what to change, in a comment, a review or ${order.spell('feedback <text>')}.`);
  // A run that is under way has not read this, so it starts again.
  const to = workflow.station(issue.state) === 'develop' ? issue.state : CHANGES_REQUESTED;
  if (to !== issue.state && !workflow.targets(issue.state).includes(to))
    refuse(situation, `from which its workflow has no transition to ${to}`);
  await queueWrite(database, issue, { kind: 'draft-pull', number: issue.pr_number });
  return move(situation, to, set);
};

/** Pausing and resuming are edges of every workflow's graph. */
export const state: Handler = async (order) => {
  const { database, actor, spell } = order;
  const issue = issueOf(order);
  const workflow = await snapshotOf(database, issue);
  const to = order.argument.toLowerCase();
  const isPaused = issue.state === PAUSED;
  const resumesTo = isPaused ? [issue.paused_from_state ?? workflow.initialState] : [];
  const pausesTo = isOpen(issue) && !isPaused && issue.state !== PRE_PIPELINE ? [PAUSED] : [];
  const targets = [...new Set([...workflow.targets(issue.state), ...resumesTo, ...pausesTo])];
  if (!targets.includes(to)) {
    const advice =
      targets.length > 0
        ? `Valid targets: ${targets.join(', ')}.`
        : `It has no valid targets, so use ${spell(isOpen(issue) ? 'enqueue' : 'reopen')}.`;
    throw new Rejection(
      `#${issue.number} is in ${issue.state}, and ${to ? 'cannot go there' : 'no target was named'}. ${advice}`,
    );
  }
  if (to === PAUSED) return perform(order, 'pause');
  if (resumesTo.includes(to)) return perform(order, 'resume');
  if (workflow.state(to).type === 'terminal')
    await queueWrite(database, issue, { kind: 'close-issue', reason: 'completed' });
  await transition(database, issue, { to, actor, reason: 'state' });
  return [];
};
