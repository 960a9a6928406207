import type { VNode } from 'preact';
import { useId, useRef } from 'preact/hooks';
import type { Approval } from '../../../admin/api-types.ts';
import { run } from '../../api/operations.ts';
import { NONE } from '../../format.ts';
import { Badge } from '../../parts/badge.tsx';
import { Button } from '../../parts/controls.tsx';
import { ruleText } from '../../parts/decisions.ts';
import { Facts } from '../../parts/layout.tsx';
import { Failure } from '../../parts/notice.tsx';
import { JsonBlock } from '../../parts/text.tsx';
import { Ago, Until } from '../../parts/time.tsx';
import { useAction } from '../../state/action.ts';
import { href } from '../../state/route.ts';
import { type Person, usePerson } from '../../state/session.ts';
import { ToolName } from '../tools/tool-name.tsx';
import { canWithdraw, STATES } from './states.ts';

function outcomeOf({ state, decidedBy, note }: Approval): string {
  if (state === 'pending') return 'It was answered elsewhere, or is no longer kept.';
  if (state === 'expired')
    return decidedBy ? `${decidedBy} approved it, but it expired unused.` : 'It expired unanswered.';
  if (state === 'rejected') return `Rejected by ${decidedBy}${note ? `: ${note}` : '.'}`;
  return `Approved by ${decidedBy}.${state === 'approved' ? ' If the call has stopped waiting, make it again.' : ''}`;
}

function AlwaysHint({ id, approval: { user, tool } }: { id: string; approval: Approval }): VNode {
  return (
    <p id={id} class="hint always">
      “Always” lets {user} call <span class="mono">{tool}</span> with any arguments, in this call, in others that are
      waiting and in later ones. It ends when the tool changes or you forget it, and it overrides no rule.
    </p>
  );
}

function whoCanAnswer({ approver, user }: Approval, person: Person): string {
  if (approver.startsWith('team:'))
    return `Only someone else in the team "${approver.slice('team:'.length)}", or an operator, can answer this.`;
  return person.operator && person.user === user
    ? 'This is your own call, so another operator must answer it.'
    : 'Only an operator can answer this.';
}

/** `isGone` means that the approval has left the inbox since it was read. */
export function ApprovalCard({ approval: given, isGone }: { approval: Approval; isGone: boolean }): VNode {
  const person = usePerson();
  const title = useId();
  const note = useRef<HTMLInputElement>(null);
  const answer = useRef<HTMLDivElement>(null);
  const settle = useAction(async (_signal, action: 'approve' | 'reject', always?: boolean) => {
    const settled = await run('settle', {
      id: given.id,
      action,
      always,
      note: note.current?.value.trim() || undefined,
    });
    // The buttons are about to be hidden, and the focus would fall back to the top of the page.
    answer.current?.focus();
    // An “always” is undone by forgetting it, so this approval has nothing left to withdraw.
    return always ? { ...settled, state: 'used' as const } : settled;
  });
  const approval =
    settle.result && (given.state === 'pending' || settle.result.state === 'rejected') ? settle.result : given;
  const { id, server, tool, kind, user, client, workspace, rule, reason, canRemember, createdAt, expiresAt } = approval;
  const { state } = approval;
  const isWaiting = state === 'pending' && (!isGone || settle.isBusy);
  return (
    <article class="panel approval" aria-labelledby={title}>
      <div class="panel-head">
        <h2 id={title}>
          <a href={href(['approvals', id])}>
            <ToolName server={server} tool={tool} />
          </a>
        </h2>
        <Badge look={state === 'pending' && !isWaiting ? ['No longer waiting', 'plain'] : STATES[state]} />
      </div>
      <div class="padded halves">
        <Facts
          of={{
            Caller: client ? `${user}, in ${client}` : user,
            Wants: kind !== 'call' && (kind === 'read' ? 'To read a resource' : 'To get a prompt'),
            Workspace: workspace,
            Rule: ruleText(rule),
            Reason: reason,
            Asked: <Ago at={createdAt} />,
            Expires: isWaiting || state === 'approved' ? <Until at={expiresAt} /> : NONE,
          }}
        />
        <div class="stack close">
          <h3 class="label">Arguments</h3>
          {!given.isComplete && <p class="muted">This is a redacted excerpt. The full arguments are no longer kept.</p>}
          <JsonBlock label="Arguments" json={given.argumentsText} />
        </div>
      </div>
      <div ref={answer} class="panel-foot answer" tabIndex={-1}>
        {!isWaiting && (
          <div class="row spread">
            <span class="grows" role="status">
              {outcomeOf(approval)}
            </span>
            {canWithdraw(approval, person) && (
              <Button kind="danger" isBusy={settle.isBusy} onClick={() => settle.start('reject')}>
                Withdraw
              </Button>
            )}
          </div>
        )}
        <div class={`row spread ${isWaiting ? '' : 'spent'}`}>
          {approval.canApprove ? (
            <>
              <div class="row">
                <Button kind="primary" isBusy={settle.isBusy} onClick={() => settle.start('approve')}>
                  Approve once
                </Button>
                {canRemember && (
                  <Button
                    isBusy={settle.isBusy}
                    describedBy={`${title}-always`}
                    onClick={() => settle.start('approve', true)}
                  >
                    Always
                  </Button>
                )}
                <Button kind="danger" isBusy={settle.isBusy} onClick={() => settle.start('reject')}>
                  Reject
                </Button>
              </div>
              <input
                ref={note}
                class="grows"
                aria-label="Note"
                placeholder="If you reject it, a note for the agent"
                maxLength={1000}
              />
              {canRemember && <AlwaysHint id={`${title}-always`} approval={approval} />}
            </>
          ) : (
            <span>{whoCanAnswer(approval, person)} Send them the link in its title.</span>
          )}
        </div>
      </div>
      <Failure error={settle.error} />
    </article>
  );
}
