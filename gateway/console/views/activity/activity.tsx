import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { counted } from '../../format.ts';
import { Dot } from '../../parts/badge.tsx';
import { Button, Pager, Select } from '../../parts/controls.tsx';
import { Empty, Page } from '../../parts/layout.tsx';
import { Loaded } from '../../parts/notice.tsx';
import { usePages } from '../../state/pages.ts';
import { href, type PageRoute } from '../../state/route.ts';
import { usePerson } from '../../state/session.ts';
import { AdminTable } from './admin-table.tsx';
import { CallTable, type RowKey } from './call-table.tsx';
import { type Filter, isSearching, useFeed } from './feed.ts';
import { Filters, useFilter } from './filters.tsx';

const LOGS = [
  { value: undefined, label: 'Calls' },
  { value: 'admin', label: 'Administration' },
];

function NoRows({ filter: { of, ...rest } }: { filter: Filter }): VNode {
  if (Object.values(rest).some(Boolean)) {
    return (
      <Empty title={of ? 'No action matches' : 'No call matches'}>
        <a href={href(['activity'], { of })}>Clear the filters</a>, or wait: a new one that matches appears by itself.
      </Empty>
    );
  }
  return of ? (
    <Empty title="Nothing is recorded yet">Tokens, secrets, approvals and changes of the config appear here.</Empty>
  ) : (
    <Empty title="No calls yet">
      Use a tool from an editor that is connected to the gateway, and the call appears here.
    </Empty>
  );
}

export function Activity({ query }: PageRoute): VNode {
  const { operator } = usePerson();
  const filter = useFilter(query);
  const pages = usePages<number>(filter);
  const [isHeld, setHeld] = useState(false);
  // A row that is being read must not move, so opening one pauses the log.
  const listKey = JSON.stringify([filter, pages.cursor]);
  const [opened, setOpened] = useState<{ listKey: string; id: RowKey | undefined } | undefined>(undefined);
  const open = opened?.listKey === listKey ? opened.id : undefined;
  const isPaused = isHeld || open !== undefined;
  const feed = useFeed(filter, pages.cursor, isPaused);
  const toggle = (): void => {
    setHeld(!isPaused);
    setOpened(undefined);
  };
  const actions = (
    <>
      {pages.cursor === undefined && (
        <>
          <Dot look={isPaused ? ['Paused', 'plain'] : ['Live', 'good']} />
          <Button onClick={toggle}>{isPaused ? 'Resume' : 'Pause'}</Button>
        </>
      )}
      {operator && (
        <Select
          label="Log"
          value={filter.of}
          choices={LOGS}
          onChange={(of) => location.assign(href(['activity'], { of }))}
        />
      )}
    </>
  );
  const isAdmin = filter.of === 'admin';
  const about = isAdmin ? 'Who changed what' : operator ? 'Every call' : 'Your calls';
  // The rows of one log stay on the page until those of the other have loaded.
  const hasAdminRows = feed.data?.rows[0]?.kind === 'admin';
  const LogTable = hasAdminRows ? AdminTable : CallTable;
  return (
    <Page title="Activity" about={`${about}, newest first.`} actions={actions}>
      <div class="panel" aria-busy={!feed.isCurrent || isSearching(feed.data)}>
        <Filters query={query} isAdmin={isAdmin} />
        <Loaded from={feed}>
          {(page) =>
            page.rows.length + page.underWay.length === 0 && !page.hasMore && !pages.previous ? (
              <NoRows filter={filter} />
            ) : (
              <>
                {page.rows.length + page.underWay.length > 0 && (
                  <LogTable
                    rows={[...page.underWay, ...page.rows]}
                    open={open}
                    onOpen={(id) => setOpened({ listKey, id })}
                  />
                )}
                <Pager
                  previous={pages.previous}
                  next={page.hasMore && !isSearching(page) && (() => pages.next(page.oldest))}
                >
                  {isSearching(page)
                    ? 'Searching older rows…'
                    : counted(page.rows.length + page.underWay.length, hasAdminRows ? 'action' : 'call')}
                </Pager>
              </>
            )
          }
        </Loaded>
      </div>
    </Page>
  );
}
