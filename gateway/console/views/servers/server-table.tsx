import type { VNode } from 'preact';
import type { ServerStatus, UsageReport } from '../../../admin/api-types.ts';
import { count, latency, NONE } from '../../format.ts';
import { Badge, Dot } from '../../parts/badge.tsx';
import { type Column, Table } from '../../parts/table.tsx';
import { Until } from '../../parts/time.tsx';
import { href } from '../../state/route.ts';
import { AUTH, isBroken, lookOf, SOURCES } from './states.ts';

type Row = ServerStatus & { usage: UsageReport['servers'][number] | undefined };

function Sparkline({ values }: { values: number[] }): VNode {
  const greatest = Math.max(1, ...values);
  const bars = values.map((value, at) =>
    value > 0 ? `M${at} 20v-${Math.max(2, (value / greatest) * 20).toFixed(1)}h1V20z` : '',
  );
  return (
    <svg class="sparkline" viewBox={`0 0 ${values.length} 20`} preserveAspectRatio="none" aria-hidden="true">
      <path d={bars.join('')} />
    </svg>
  );
}

function Name({ server }: { server: ServerStatus }): VNode {
  const { name, changedTools } = server;
  return (
    <>
      <a class="row-link" href={href(['servers', name])}>
        {name}
      </a>
      {server.sandbox === 'confined' && <Badge look={['Confined', 'plain']} />}
      {changedTools.length > 0 && <Badge look={[`${changedTools.length} to review`, 'warning']} />}
    </>
  );
}

const COLUMNS: Column<Row>[] = [
  { title: 'Server', class: 'wraps', cell: (server) => <Name server={server} /> },
  { title: 'State', width: '8.5rem', cell: (server) => <Dot look={lookOf(server)} /> },
  { title: 'Auth', width: '5rem', class: 'wide muted', cell: ({ auth }) => AUTH[auth] },
  { title: 'Source', width: '5rem', class: 'widest muted', cell: ({ source }) => SOURCES[source] },
  { title: 'Tools', width: '4rem', class: 'number', cell: ({ tools }) => count(tools) },
  {
    title: 'Calls',
    width: '11rem',
    class: 'widest number',
    cell: ({ usage }) =>
      usage ? (
        <span class="trend">
          <Sparkline values={usage.trend} />
          {count(usage.calls)}
        </span>
      ) : (
        NONE
      ),
  },
  { title: '95th', width: '5.5rem', class: 'wide number', cell: ({ usage }) => latency(usage?.p95 ?? null) },
  {
    title: 'Goes idle',
    width: '6.5rem',
    class: 'wide number muted',
    cell: ({ idleAt }) => (idleAt ? <Until at={idleAt} /> : NONE),
  },
];

function whyBroken(server: ServerStatus): VNode | false {
  return isBroken(server) && server.state !== 'needs-auth' && <div class="aside">{server.lastError}</div>;
}

export function ServerTable({ servers, usage }: { servers: ServerStatus[]; usage: UsageReport | undefined }): VNode {
  const byName = new Map(usage?.servers.map((each) => [each.name, each]));
  const rows = servers.map((server) => ({ ...server, usage: byName.get(server.name) }));
  return <Table label="Servers" columns={COLUMNS} rows={rows} keyOf={({ name }) => name} below={whyBroken} />;
}
