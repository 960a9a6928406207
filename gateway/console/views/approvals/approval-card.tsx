import type { VNode } from 'preact';
import { useId, useRef } from 'preact/hooks';
import type { Approval } from '../../../admin/api-types.ts';
import { run } from '../../api/operations.ts';
import { indented, NONE } from '../../format.ts';
import { Badge, type StatusLabel } from '../../parts/badge.tsx';
import { Button } from '../../parts/controls.tsx';
import { ruleText } from '../../parts/decisions.ts';
import { Facts } from '../../parts/layout.tsx';
import { Failure } from '../../parts/notice.tsx';
import { Block } from '../../parts/text.tsx';
import { Ago, Until } from '../../parts/time.tsx';
import { useAction } from '../../state/action.ts';
import { href } from '../../state/route.ts';
import { type Person, usePerson } from '../../state/session.ts';
import { ToolName } from '../tools/tool-name.tsx';

const STATES = {
  pending: ['Waiting', 'warning'],
  approved: ['Approved', 'good'],
  used: ['Approved', 'good'],
  rejected: ['Rejected', 'bad'],
  ended: ['No longer waiting', 'plain'],
} as const satisfies Record<string, StatusLabel>;

function outcomeOf({ decidedBy, note }: Approval, state: keyof typeof STATES): string {
  if (state === 'ended') return 'It has expired, or was answered elsewhere.';
  if (state === 'rejected') return `Rejected by ${decidedBy}${note ? `: ${note}` : '.'}`;
  return `Approved by ${decidedBy}.${state === 'approved' ? ' If the call has stopped waiting, make it again.' : ''}`;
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
    return settled;
  });
  const approval = given.state === 'pending' ? (settle.result ?? given) : given;
  const { id, server, tool, kind, user, client, workspace, rule, reason, canRemember, createdAt, expiresAt } = approval;
  const state = approval.state === 'pending' && isGone && !settle.isBusy ? 'ended' : approval.state;
  return (
    <article class="panel approval" aria-labelledby={title}>
      <div class="panel-head">
        <h2 id={title}>
          <a href={href(['approvals', id])}>
            <ToolName server={server} tool={tool} />
          </a>
        </h2>
        <Badge look={STATES[state]} />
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
            Expires: state === 'pending' || state === 'approved' ? <Until at={expiresAt} /> : NONE,
          }}
        />
        <div class="stack close">
          <h3 class="label">Arguments</h3>
          {!given.isComplete && <p class="muted">This is a redacted excerpt. The full arguments are no longer kept.</p>}
          <Block label="Arguments" text={indented(given.argumentsText)} />
        </div>
      </div>
      <div ref={answer} class="panel-foot answer" tabIndex={-1}>
        {state !== 'pending' && <span role="status">{outcomeOf(approval, state)}</span>}
        <div class={`row spread ${state === 'pending' ? '' : 'spent'}`}>
          {approval.canApprove ? (
            <>
              <div class="row">
                <Button kind="primary" isBusy={settle.isBusy} onClick={() => settle.start('approve')}>
                  Approve once
                </Button>
                {canRemember && (
                  <Button isBusy={settle.isBusy} onClick={() => settle.start('approve', true)}>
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
