import type { VNode } from 'preact';
import type { AdminAction } from '../../../admin/api-types.ts';
import { formatTime } from '../../format.ts';
import { Badge } from '../../parts/badge.tsx';
import { Icon } from '../../parts/icon.tsx';
import { Facts } from '../../parts/layout.tsx';
import { type Column, Table } from '../../parts/table.tsx';
import { JsonBlock } from '../../parts/text.tsx';
import { keyOf, type LogTableProps, type Row } from './call-table.tsx';

const ACTIONS: Record<AdminAction, string> = {
  'token.create': 'Token issued',
  'token.revoke': 'Token revoked',
  'user.remove': 'User removed',
  'user.readmit': 'User readmitted',
  'secret.set': 'Secret set',
  'secret.remove': 'Secret removed',
  'user-secret.set': 'Own key set',
  'user-secret.remove': 'Own key removed',
  'vault.reset': 'Vault reset',
  'vault.rotate-key': 'Vault key rotated',
  'approval.approve': 'Call approved',
  'approval.reject': 'Call rejected',
  'approval.revoke': '“Always” forgotten',
  'review.accept': 'Changed tools accepted',
  'server.authorize': 'Server sign-in begun',
  'server.logout': 'Server sign-in ended',
  'server.enable': 'Switched on',
  'server.disable': 'Switched off',
  'server.add': 'Server added',
  'server.upgrade': 'Version changed',
  'server.restart': 'Server restarted',
  'sandbox.change': 'Sandbox changed',
  'policy.allow': 'Approve rule written',
  'config.change': 'Config file changed',
  'policy.change': 'Policy file changed',
  'console.sign-in': 'Console sign-in',
  'sign-in.fail': 'Failed sign-in',
  'store.backup': 'Backup made',
  'store.restore': 'Backup restored',
};

/** The details that say what an action was done to. */
const SUBJECTS = ['user', 'name', 'tool', 'tools', 'to', 'file'];

function subjectOf({ server, arguments: details }: Row): string {
  const named = SUBJECTS.flatMap((key) => (details as Record<string, unknown>)[key]);
  return [server, ...named].filter((one) => typeof one === 'string').join(' · ');
}

function ActionDetails({ row }: { row: Row }): VNode {
  const { tool, time, user, server, token, address } = row;
  return (
    <div class="halves">
      <Facts
        of={{
          Action: <code>{tool}</code>,
          Time: new Date(time).toLocaleString(),
          By: user || 'Not known',
          Server: server,
          Token: token,
          Address: address,
        }}
      />
      <JsonBlock label="Details" json={JSON.stringify(row.arguments)} />
    </div>
  );
}

export function AdminTable({ rows, open, onOpen }: LogTableProps): VNode {
  const columns: Column<Row>[] = [
    { title: 'Time', width: '7.5rem', class: 'time muted', cell: ({ time }) => formatTime(time) },
    {
      title: 'Action',
      class: 'wraps',
      cell: (row) => (
        <>
          <button
            type="button"
            class="row-link"
            aria-expanded={keyOf(row) === open}
            onClick={() => onOpen(keyOf(row) === open ? undefined : keyOf(row))}
          >
            <Icon name="chevron" />
            {ACTIONS[row.tool as AdminAction] ?? row.tool}
          </button>
          {row.outcome === 'refused' && <Badge look={['Refused', 'warning']} />}
        </>
      ),
    },
    { title: 'Name', width: '11rem', class: 'widest mono muted', cell: ({ tool }) => tool },
    { title: 'About', width: '32%', class: 'wide muted', cell: subjectOf },
    { title: 'By', width: '6.5rem', cell: ({ user }) => user || <span class="muted">Not known</span> },
  ];
  return (
    <Table
      label="Administration"
      columns={columns}
      rows={rows}
      keyOf={keyOf}
      below={(row) => keyOf(row) === open && <ActionDetails row={row} />}
    />
  );
}
