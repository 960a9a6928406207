import { inputRequired } from '../../../protocol/questions.ts';
import type { Approvals } from '../../approvals/approvals.ts';
import { PROMPT_KEY, responseInRetry } from '../../approvals/prompt.ts';
import { ApprovalDeclined, RateLimitExceeded } from '../../catalog/refusals.ts';
import type { SharedRates } from '../rates/shared-rates.ts';
import { type DecidedCall, type Stage, wasForwarded } from './stage.ts';

/** The name that the audit log gives as the approver of such a call. */
const EDITOR = 'editor';

/**
 * Whether the editor has already put the default question to its person. It cannot have for a call through `call_tool`,
 * since it sees only that tool, and it never answers for a written rule or an operator.
 */
function wasAskedByEditor({ view, target, decision }: DecidedCall): boolean {
  const isDefaultQuestion = decision.basis === 'default' && decision.approver === 'caller';
  return view.options.editorAsks === true && isDefaultQuestion && target.kind === 'call' && !target.isWrapped;
}

/** Gets a person's approval where policy says to ask. Later rounds of an approved call are not asked about again. */
export function approvalStage(approvals: Approvals, rates: Pick<SharedRates, 'excess'>): Stage {
  async function ask(current: DecidedCall): Promise<void> {
    const { caller, call, target, decision } = current;
    const askedAt = current.previousRound?.askedAt;
    // Do not ask about a call that is over its rate limit, but do accept an answer that has already been given.
    const excess = current.previousRound ? undefined : rates.excess(target.evaluator.appliedLimits);
    if (excess) throw new RateLimitExceeded(target, excess);
    const obtained = await approvals.obtain({ caller, call, target, decision, askedAt });
    if ('method' in obtained) {
      current.reply = inputRequired([[PROMPT_KEY, obtained]]);
      current.nextRound = { isApproval: true, askedAt: Date.now() };
    } else {
      current.permit = obtained;
      current.approver = obtained.approver;
    }
  }
  return {
    name: 'approval',
    run(current) {
      const { call, target, decision, previousRound } = current;
      current.approver = previousRound?.approver;
      current.permit = undefined;
      if (decision.action === 'ask' && !wasAskedByEditor(current))
        return wasForwarded(current) ? undefined : ask(current);
      if (decision.action === 'ask') current.approver = EDITOR;
      // The person's "no" holds even if a rule that approves the call was added while they were being asked.
      if (responseInRetry(call.params, false, previousRound?.askedAt) === 'no')
        throw new ApprovalDeclined(target, undefined);
      return undefined;
    },
  };
}
