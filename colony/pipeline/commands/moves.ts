import { UserError } from '../../../system/error-text.ts';
import { queueWrite } from '../github/writes.ts';
import { lines } from '../reports/format.ts';
import { COMPLEXITIES, type Complexity } from '../store/schema.ts';
import { act, isRerun, refuse, requireLive, type ActionContext } from '../work/actions.ts';
import { textOf } from '../work/intake.ts';
import { isOpen } from '../work/issues.ts';
import { type Move, transition } from '../work/transition.ts';
import { PAUSED, PRE_PIPELINE, WAITING_FOR_SUBTASKS } from '../workflows/workflow.ts';
import { snapshotOf } from '../workflows/workflows.ts';
import { choice, type CommandHandler, issueOf, type CommandContext, Rejection, uneditedIssue } from './context.ts';

/** The commands that change an issue's state. */

const EPIC = 'colony:epic';
const REVIEWABLE = ['human-review-ready', 'merge-pending', 'ready-for-dev'];
const CHANGES_REQUESTED = 'changes-requested';

async function perform(context: CommandContext, name: string, size?: Complexity): Promise<string[]> {
  const { database, actor, formatCommand } = context;
  const issue = issueOf(context);
  const text = (await isRerun(database, issue, name)) ? textOf(uneditedIssue(context)) : undefined;
  return (await act(database, issue, name, actor, { formatCommand, size, text })).notes;
}

/** Runs an action of the issue's workflow, as `colony_act` does. */
export const action: CommandHandler = async (context) => {
  const intent = (await snapshotOf(context.database, issueOf(context))).action(context.name)?.intent;
  return perform(context, context.name, intent === 'retry' ? choice(context, COMPLEXITIES) : undefined);
};

async function activeActionContext(context: CommandContext): Promise<ActionContext> {
  const { database, actor, formatCommand, name } = context;
  const issue = issueOf(context);
  const workflow = await snapshotOf(database, issue);
  const actionContext = { database, issue, workflow, actor, formatCommand, action: { name, intent: undefined } };
  requireLive(actionContext);
  return actionContext;
}

async function move(
  { database, issue, actor, action: { name } }: ActionContext,
  to: string,
  set: Move['set'] = {},
): Promise<string[]> {
  await transition(database, issue, { to, actor, reason: name, set });
  return [];
}

/** Returns the state that is one transition away and is handled by this station. */
function nextAt(actionContext: ActionContext, station: string): string {
  const { workflow, issue } = actionContext;
  return (
    workflow.targets(issue.state).find((target) => workflow.station(target) === station) ??
    refuse(actionContext, `from which its workflow does not lead to the ${station} station`)
  );
}

export const skipPlanning: CommandHandler = async (context) => {
  const actionContext = await activeActionContext(context);
  const { database, issue, workflow } = actionContext;
  const stage = issue.blocked_from_state ?? issue.state;
  if (workflow.station(stage) !== 'plan' || workflow.state(issue.state).recovery === 'auto')
    refuse(actionContext, 'and neither being planned nor stopped in planning');
  const to = workflow.state(stage).on?.ready ?? refuse(actionContext, 'and its workflow has no way round planning');
  await queueWrite(database, issue, { kind: 'remove-label', label: EPIC });
  return move(actionContext, to);
};

export const decompose: CommandHandler = async (context) => {
  const actionContext = await activeActionContext(context);
  const { database, issue, workflow } = actionContext;
  await queueWrite(database, issue, { kind: 'add-label', label: EPIC });
  if (workflow.station(issue.state) === 'plan') return ['It is being planned already.'];
  if (issue.state === WAITING_FOR_SUBTASKS) return ['It has been decomposed already.'];
  if (issue.state === PRE_PIPELINE) refuse(actionContext, `so use ${context.formatCommand('enqueue')} first`);
  const to = workflow.stateOf('plan') ?? refuse(actionContext, 'and its workflow has no planning state');
  return move(actionContext, to, textOf(uneditedIssue(context)));
};

export const review: CommandHandler = async (context) => {
  const actionContext = await activeActionContext(context);
  if (!REVIEWABLE.includes(actionContext.issue.state))
    refuse(actionContext, `but ${context.formatCommand('review')} is only available from: ${REVIEWABLE.join(', ')}`);
  return move(actionContext, nextAt(actionContext, 'review'));
};

export const feedback: CommandHandler = async (context) => {
  const actionContext = await activeActionContext(context);
  const { database, issue, workflow } = actionContext;
  const set = { feedback: lines(issue.feedback, context.text, context.remarks) || null };
  if (issue.state === 'needs-clarification' || issue.block_kind === 'spec-ambiguity')
    return move(actionContext, nextAt(actionContext, 'analyze'), { ...set, ...textOf(uneditedIssue(context)) });
  if (issue.pr_number === null)
    refuse(actionContext, `and has no pull request yet. To guide its work, use ${context.formatCommand('constrain')}`);
  if (!context.text && !context.remarks)
    throw new UserError(`Say what to change, in a comment, a review or ${context.formatCommand('feedback <text>')}.`);
  // A run in progress has not seen this feedback, so it is restarted.
  const to = workflow.station(issue.state) === 'develop' ? issue.state : CHANGES_REQUESTED;
  if (to !== issue.state && !workflow.targets(issue.state).includes(to))
    refuse(actionContext, `from which its workflow has no transition to ${to}`);
  await queueWrite(database, issue, { kind: 'draft-pull', number: issue.pr_number });
  return move(actionContext, to, set);
};

/** Pausing and resuming are edges of every workflow's graph. */
export const state: CommandHandler = async (context) => {
  const { database, actor, formatCommand } = context;
  const issue = issueOf(context);
  const workflow = await snapshotOf(database, issue);
  const to = context.argument.toLowerCase();
  const isPaused = issue.state === PAUSED;
  const resumesTo = isPaused ? [issue.paused_from_state ?? workflow.initialState] : [];
  const pausesTo = isOpen(issue) && !isPaused && issue.state !== PRE_PIPELINE ? [PAUSED] : [];
  const targets = [...new Set([...workflow.targets(issue.state), ...resumesTo, ...pausesTo])];
  if (!targets.includes(to)) {
    const advice =
      targets.length > 0
        ? `Valid targets: ${targets.join(', ')}.`
        : `It has no valid targets, so use ${formatCommand(isOpen(issue) ? 'enqueue' : 'reopen')}.`;
    throw new Rejection(
      `#${issue.number} is in ${issue.state}, and ${to ? 'cannot go there' : 'no target was named'}. ${advice}`,
    );
  }
  if (to === PAUSED) return perform(context, 'pause');
  if (resumesTo.includes(to)) return perform(context, 'resume');
  if (workflow.state(to).type === 'terminal')
    await queueWrite(database, issue, { kind: 'close-issue', reason: 'completed' });
  await transition(database, issue, { to, actor, reason: 'state' });
  return [];
};
