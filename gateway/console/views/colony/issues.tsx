import type { VNode } from 'preact';
import type { OperationOutput } from '../../api/operations.ts';
import { dollars } from '../../format.ts';
import { Dot } from '../../parts/badge.tsx';
import { choicesOf, Pager, Select } from '../../parts/controls.tsx';
import { Empty, Panel } from '../../parts/layout.tsx';
import { Loaded } from '../../parts/notice.tsx';
import { type Column, Table } from '../../parts/table.tsx';
import { Ago } from '../../parts/time.tsx';
import { usePages } from '../../state/pages.ts';
import { useOperation } from '../../state/polling.ts';
import { href, setQuery } from '../../state/route.ts';
import { lookOf } from './issue-state.ts';

type Issue = OperationOutput<'colonyIssues'>['issues'][number];

function columnsFor(server: string): Column<Issue>[] {
  return [
    {
      title: 'Title',
      cell: ({ repo, number, tenant_id: tenant, title }) => (
        <a class="row-link" href={href(['colony', server, repo, number], { tenant })}>
          {title}
        </a>
      ),
    },
    { title: 'Issue', width: '12rem', class: 'wide muted', cell: ({ repo, number }) => `${repo}#${number}` },
    {
      title: 'State',
      width: '10rem',
      cell: ({ state, closure_reason }) => <Dot look={lookOf(state, closure_reason)} />,
    },
    {
      title: 'Cost',
      width: '5.5rem',
      class: 'wide number',
      cell: (issue) => dollars(issue.cost_usd, issue.known_cost_usd),
    },
    {
      title: 'Filed',
      width: '7.5rem',
      class: 'widest number muted',
      cell: ({ created_at }) => <Ago at={created_at} />,
    },
  ];
}

export function Issues({
  server,
  state,
  states,
}: {
  server: string;
  state: string | undefined;
  states: string[];
}): VNode {
  const pages = usePages<number>(state);
  const list = useOperation('colonyIssues', { server, state, offset: pages.cursor }, { intervalMs: 3000 });
  const choices = choicesOf('Any state', [...states, 'done']);
  return (
    <Panel
      title="Issues"
      actions={
        <Select label="State" value={state} choices={choices} onChange={(value) => setQuery({ state: value })} />
      }
    >
      <Loaded from={list}>
        {({ issues, next_offset: next }) => (
          <>
            {issues.length > 0 ? (
              <Table
                label="Issues"
                columns={columnsFor(server)}
                rows={issues}
                keyOf={({ tenant_id, repo, number }) => `${tenant_id} ${repo} ${number}`}
              />
            ) : (
              <Empty title="No issues">
                {state ? 'Choose another state above.' : 'Ask an agent to file one, and it appears here.'}
              </Empty>
            )}
            <Pager previous={pages.previous} next={next !== null && (() => pages.next(next))} />
          </>
        )}
      </Loaded>
    </Panel>
  );
}
