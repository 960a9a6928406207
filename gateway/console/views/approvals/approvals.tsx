import type { VNode } from 'preact';
import { ApiError } from '../../api/request.ts';
import { Button } from '../../parts/controls.tsx';
import { Empty, Page } from '../../parts/layout.tsx';
import { Loaded } from '../../parts/notice.tsx';
import { refreshAll, useOperation } from '../../state/polling.ts';
import { href, type PageRoute } from '../../state/route.ts';
import { Answered } from './answered.tsx';
import { ApprovalCard } from './approval-card.tsx';
import { useInbox, withArgumentsOf } from './inbox.ts';
import { Remembered } from './remembered.tsx';

function Inbox(): VNode {
  const inbox = useInbox();
  const clear = (): void => {
    inbox.clear();
    refreshAll();
  };
  return (
    <Page title="Approvals" about="While this page is in view, a call that needs approval waits for your answer.">
      <Loaded from={inbox}>
        {(entries) =>
          entries.length > 0 ? (
            entries.map((entry) => <ApprovalCard key={entry.approval.id} {...entry} />)
          ) : (
            <div class="panel">
              <Empty title="Nothing is waiting">
                Leave this page open. A call appears as soon as policy says to ask and its editor cannot.
              </Empty>
            </div>
          )
        }
      </Loaded>
      {inbox.data?.some(({ isGone }) => isGone) && (
        <div>
          <Button onClick={clear}>Clear answered</Button>
        </div>
      )}
      <Answered />
      <Remembered />
    </Page>
  );
}

/** The page that the link in a refusal opens. */
function OneApproval({ id }: { id: string }): VNode {
  const found = useOperation('approval', { id }, { intervalMs: Infinity });
  const { data: latest, isCurrent, error } = useOperation('approval', { id, brief: true }, { intervalMs: 1000 });
  // A newer answer to the same call deletes this approval.
  const isGone = error instanceof ApiError && error.status === 400;
  return (
    <Page title={`Approval ${id}`} parent={['Approvals', href(['approvals'])]}>
      <Loaded from={found}>
        {(approval) => (
          <ApprovalCard approval={latest && isCurrent ? withArgumentsOf(approval, latest) : approval} isGone={isGone} />
        )}
      </Loaded>
    </Page>
  );
}

export function Approvals({ parts: [id] }: PageRoute): VNode {
  return id === undefined ? <Inbox /> : <OneApproval id={id} />;
}
