import type { VNode } from 'preact';
import { community } from '../../api/community.ts';
import { Button, Pager } from '../../parts/controls.tsx';
import { Panel } from '../../parts/layout.tsx';
import { Failure, Loaded } from '../../parts/notice.tsx';
import { Ago } from '../../parts/time.tsx';
import { useAction } from '../../state/action.ts';
import { usePages } from '../../state/pages.ts';
import { usePolling } from '../../state/polling.ts';

/** For a colony's moderator. */
export function WaitingToJoin({ colony }: { colony: string }): VNode {
  const pages = usePages<string>();
  const waiting = usePolling(
    (signal) => community.waiting(colony, signal, pages.cursor),
    [colony, pages.cursor],
    Infinity,
  );
  const admit = useAction((_signal, username: string) => community.admit(colony, username));
  return (
    <Panel title="Waiting to join">
      <Failure error={admit.error} />
      <Loaded from={waiting}>
        {({ items, next_cursor: next }) => (
          <>
            <ul class="list">
              {items.map(({ username, joined_at }) => (
                <li key={username} class="row">
                  <span class="fills">
                    <strong>{username}</strong>{' '}
                    <span class="muted">
                      asked <Ago at={joined_at} />
                    </span>
                  </span>
                  <Button isBusy={admit.isBusy} onClick={() => admit.start(username)}>
                    Admit<span class="unseen"> {username}</span>
                  </Button>
                </li>
              ))}
            </ul>
            <Pager previous={pages.previous} next={next !== null && (() => pages.next(next))} />
          </>
        )}
      </Loaded>
    </Panel>
  );
}
