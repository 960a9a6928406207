import type { VNode } from 'preact';
import type { CatalogRow, Outlook } from '../../../admin/api-types.ts';
import { count, counted } from '../../format.ts';
import { Badge, Dot, type StatusLabel } from '../../parts/badge.tsx';
import { choicesOf, Pager, Search, Select } from '../../parts/controls.tsx';
import { DECISIONS } from '../../parts/decisions.ts';
import { Empty, Page } from '../../parts/layout.tsx';
import { Loaded, Notice } from '../../parts/notice.tsx';
import { type Column, Table } from '../../parts/table.tsx';
import { useDebounced } from '../../state/debounced.ts';
import { usePages } from '../../state/pages.ts';
import { useOperation } from '../../state/polling.ts';
import { href, oneOf, type PageRoute, setQuery } from '../../state/route.ts';
import { type ToolSwitches, useToolSwitches } from './switching.tsx';
import { TeamSelect } from './team-select.tsx';
import { ToolName } from './tool-name.tsx';
import { ToolPage } from './tool-page.tsx';

const PAGE_SIZE = 50;
const PREVIEW_LABELS: Record<Outlook, StatusLabel> = { ...DECISIONS, depends: ['Depends', 'busy'] };

function decisionOf({ outlook, isWithheld, isDisabled }: CatalogRow): VNode {
  if (isDisabled) return <Dot look={['Off', 'plain']} />;
  return isWithheld && outlook !== 'reject' ? (
    <Badge look={['Withheld', 'warning']} />
  ) : (
    <Dot look={PREVIEW_LABELS[outlook]} />
  );
}

function columnsFor(team: string | undefined, switchFor: ToolSwitches['switchFor']): Column<CatalogRow>[] {
  return [
    {
      title: 'Tool',
      cell: (row) => (
        <a class="row-link" href={href(['tools', row.name], { team })}>
          <ToolName {...row} />
        </a>
      ),
    },
    { title: 'Description', width: '46%', class: 'wide muted', cell: ({ summary }) => summary },
    {
      title: 'Decision',
      width: '6rem',
      cell: decisionOf,
    },
    { title: 'On', width: '3.75rem', class: 'number control', cell: switchFor },
  ];
}

function NoTools({ isFiltered, team }: { isFiltered: boolean; team: string | undefined }): VNode {
  return isFiltered ? (
    <Empty title="No tool matches">
      Try other words, or <a href={href(['tools'], { team })}>clear the filters</a>.
    </Empty>
  ) : (
    <Empty title="No tools yet">
      They are listed once a server has started. <a href={href(['servers'])}>See how the servers are doing</a>.
    </Empty>
  );
}

function Unlisted({ servers }: { servers: string[] }): VNode {
  return (
    <Notice tone="warning">
      These servers have not listed their tools:{' '}
      {servers.map((server, at) => [at > 0 && ', ', <a href={href(['servers', server])}>{server}</a>])}.
    </Notice>
  );
}

function Catalog({ query }: Pick<PageRoute, 'query'>): VNode {
  const { team, server } = query;
  const filter = { query: useDebounced(query.query), server, outlook: oneOf(PREVIEW_LABELS, query.outlook) };
  const pages = usePages<number>([filter, team]);
  const offset = pages.cursor ?? 0;
  const catalog = useOperation(
    'catalog',
    { ...filter, offset, limit: PAGE_SIZE },
    { team, intervalMs: (page) => (page?.unlisted.some(({ isStarting }) => isStarting) ? 300 : 3000) },
  );
  const { switchFor, outcome } = useToolSwitches(team);
  const unlisted = catalog.data?.unlisted.filter((one) => (server ?? one.server) === one.server) ?? [];
  const failed = unlisted.filter(({ isStarting }) => !isStarting).map((one) => one.server);
  const isAsking = unlisted.length > failed.length;
  const bind = (name: string) => ({ value: query[name], onChange: (value?: string) => setQuery({ [name]: value }) });
  return (
    <Page
      title="Tools"
      about="The whole catalog, with the tools that policy hides from agents."
      actions={<TeamSelect team={team} />}
    >
      {outcome}
      {failed.length > 0 && <Unlisted servers={failed} />}
      <div class="panel" aria-busy={!catalog.isCurrent || isAsking}>
        <div class="toolbar">
          <Search label="Search tools" {...bind('query')} />
          <Select label="Server" choices={choicesOf('Any server', catalog.data?.servers ?? [])} {...bind('server')} />
          <Select label="Decision" choices={choicesOf('Any decision', PREVIEW_LABELS)} {...bind('outlook')} />
        </div>
        <Loaded from={catalog}>
          {({ rows, total }) =>
            total === 0 && isAsking ? (
              <p class="loading">Asking the servers for their tools…</p>
            ) : total === 0 ? (
              <NoTools isFiltered={Object.values(filter).some(Boolean)} team={team} />
            ) : (
              <>
                <Table label="Tools" columns={columnsFor(team, switchFor)} rows={rows} keyOf={({ name }) => name} />
                <Pager
                  previous={pages.previous}
                  next={offset + PAGE_SIZE < total && (() => pages.next(offset + PAGE_SIZE))}
                >
                  {total > PAGE_SIZE && `${count(offset + 1)} to ${count(offset + rows.length)} of `}
                  {counted(total, 'tool')}
                  {isAsking && ', and some servers are still starting'}
                </Pager>
              </>
            )
          }
        </Loaded>
      </div>
    </Page>
  );
}

export function Tools({ parts: [name], query }: PageRoute): VNode {
  return name === undefined ? <Catalog query={query} /> : <ToolPage name={name} team={query.team} />;
}
