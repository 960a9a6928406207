import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { LiveConnection } from '../../../admin/api-types.ts';
import { counted, NONE } from '../../format.ts';
import { Pager } from '../../parts/controls.tsx';
import { Empty, Panel } from '../../parts/layout.tsx';
import { type Column, Table } from '../../parts/table.tsx';

const PAGE_SIZE = 25;

type Row = LiveConnection & { at: number };

const COLUMNS: Column<Row>[] = [
  {
    title: 'Server',
    width: '24%',
    class: 'wraps',
    cell: ({ server, projectFile }) => <span title={projectFile ?? undefined}>{server}</span>,
  },
  { title: 'User', class: 'wraps', cell: ({ user }) => user ?? <span class="muted">Everyone</span> },
  { title: 'Client', class: 'wraps', cell: ({ client }) => client ?? <span class="muted">Shared</span> },
  { title: 'Process', width: '5rem', class: 'number', cell: ({ pid }) => pid ?? NONE },
];

function placeOf({ workspace, replica }: Row): VNode | false {
  const place = [workspace && `In ${workspace}`, replica && `On another replica, ${replica}`]
    .filter(Boolean)
    .join(' · ');
  return place !== '' && <div class="aside wraps">{place}</div>;
}

/** Every open connection to a server, in every workspace and on every replica. */
export function Connections({ of }: { of: LiveConnection[] }): VNode {
  const [wanted, setOffset] = useState(0);
  const offset = wanted < of.length ? wanted : 0;
  const rows = of
    .toSorted((a, b) => a.server.localeCompare(b.server) || (a.pid ?? 0) - (b.pid ?? 0))
    .map((connection, at) => ({ ...connection, at }))
    .slice(offset, offset + PAGE_SIZE);
  return (
    <Panel title="Connections">
      {of.length === 0 ? (
        <Empty title="No connection is open">One opens when a call needs it, and closes when it has been idle.</Empty>
      ) : (
        <>
          <Table label="Connections" columns={COLUMNS} rows={rows} keyOf={({ at }) => at} below={placeOf} />
          <Pager
            previous={offset > 0 && (() => setOffset(offset - PAGE_SIZE))}
            next={offset + PAGE_SIZE < of.length && (() => setOffset(offset + PAGE_SIZE))}
          >
            {of.length > PAGE_SIZE && counted(of.length, 'connection')}
          </Pager>
        </>
      )}
    </Panel>
  );
}
