import type { VNode } from 'preact';
import type { OperationOutput } from '../../api/operations.ts';
import { NONE } from '../../format.ts';
import { Dot, type StatusLabel } from '../../parts/badge.tsx';
import { Empty, Page } from '../../parts/layout.tsx';
import { Loaded } from '../../parts/notice.tsx';
import { type Column, Table } from '../../parts/table.tsx';
import { WorkspaceSelect } from '../../parts/workspace-select.tsx';
import { useOperation } from '../../state/polling.ts';
import { href } from '../../state/route.ts';

export type PackageRow = OperationOutput<'outdated'>[number];

export function freshnessOf({
  asWritten,
  current,
  error,
  upgradable,
  outdated,
  wanted,
  latest,
}: PackageRow): StatusLabel {
  if (asWritten) return ['Runs as written', 'plain'];
  if (error) return ['Not checked', 'bad'];
  if (!current) return ['Not installed', 'plain'];
  if (upgradable || outdated) return [`${upgradable ? wanted : latest} is out`, 'warning'];
  return ['Up to date', 'good'];
}

const COLUMNS: Column<PackageRow>[] = [
  {
    title: 'Server',
    cell: ({ server }) => (
      <a class="row-link" href={href(['servers', server])}>
        {server}
      </a>
    ),
  },
  { title: 'Package', width: '40%', class: 'wide mono muted', cell: ({ spec }) => spec ?? NONE },
  { title: 'Version', width: '6rem', cell: ({ current }) => current ?? NONE },
  { title: 'State', width: '9.5rem', cell: (row) => <Dot look={freshnessOf(row)} /> },
];

/** Each load asks the npm registries, so this view never polls. */
export function Versions(): VNode {
  const packages = useOperation('outdated', {}, { intervalMs: Infinity });
  return (
    <Page
      title="Versions"
      parent={['Servers', href(['servers'])]}
      about="The packages of npx entries. Open a server to see how another version would change its tools."
      actions={<WorkspaceSelect />}
    >
      <div class="panel">
        <Loaded from={packages}>
          {(rows) =>
            rows.length > 0 ? (
              <Table
                label="Versions"
                columns={COLUMNS}
                rows={rows}
                keyOf={({ server }) => server}
                below={({ error }) => error && <div class="aside">{error}</div>}
              />
            ) : (
              <Empty title="No server runs through npx">The gateway knows only the versions that it installs.</Empty>
            )
          }
        </Loaded>
      </div>
    </Page>
  );
}
