import type { VNode } from 'preact';
import type { AuditOutcome, AuditRow, UnderWayRow } from '../../../admin/api-types.ts';
import { counted, latency, formatTime, NONE } from '../../format.ts';
import { Dot, type StatusLabel } from '../../parts/badge.tsx';
import { DECISIONS, ruleText } from '../../parts/decisions.ts';
import { Icon } from '../../parts/icon.tsx';
import { Facts } from '../../parts/layout.tsx';
import { type Column, Table } from '../../parts/table.tsx';
import { JsonBlock } from '../../parts/text.tsx';
import { ToolName } from '../tools/tool-name.tsx';

export const OUTCOMES: Record<AuditOutcome, StatusLabel> = {
  ok: ['OK', 'good'],
  error: ['Error', 'bad'],
  refused: ['Refused', 'warning'],
  cancelled: ['Cancelled', 'plain'],
  'input-required': ['Asked back', 'busy'],
  unknown: ['Unknown', 'warning'],
};

const IN_FLIGHT: StatusLabel = ['Under way', 'busy'];

export type Row = AuditRow | UnderWayRow;
export type RowKey = number | string;

export function keyOf(row: Row): RowKey {
  return row.id === null ? row.key : row.id;
}

function decisionText({ decision, approver, rejectedBy }: Row): string {
  if (rejectedBy) return `Rejected by ${rejectedBy}`;
  if (approver) return `Approved by ${approver}`;
  return decision ? DECISIONS[decision][0] : NONE;
}

function CallDetails({ row }: { row: Row }): VNode {
  const { time, user, teams, client, workspace, kind, decision, rule, approver, code, hidden, durationMs } = row;
  return (
    <div class="halves">
      <Facts
        of={{
          Name: <ToolName {...row} />,
          Kind: kind !== 'call' && (kind === 'read' ? 'Resource' : 'Prompt'),
          Time: `${new Date(time).toLocaleString()}, for ${row.outcome === 'unknown' ? 'at least ' : ''}${latency(durationMs)}`,
          Caller: client ? `${user}, in ${client}` : user,
          Teams: teams.join(', '),
          Workspace: workspace,
          Decision: decision && DECISIONS[decision][0],
          Rule: rule && ruleText(rule),
          'Approved by': approver,
          'Rejected by': row.rejectedBy,
          Code: code && <code>{code}</code>,
        }}
      />
      <div class="stack close">
        <span class="label">
          Arguments{hidden.length > 0 && `, with ${counted(hidden.length, 'value')} redacted or cut`}
        </span>
        <JsonBlock label="Arguments" json={JSON.stringify(row.arguments)} />
      </div>
    </div>
  );
}

export interface LogTableProps {
  rows: Row[];
  open: RowKey | undefined;
  onOpen: (id: RowKey | undefined) => void;
}

export function CallTable({ rows, open, onOpen }: LogTableProps): VNode {
  const columns: Column<Row>[] = [
    { title: 'Time', width: '7.5rem', class: 'time muted', cell: ({ time }) => formatTime(time) },
    {
      title: 'Call',
      cell: (row) => (
        <button
          type="button"
          class="row-link"
          aria-expanded={keyOf(row) === open}
          onClick={() => onOpen(keyOf(row) === open ? undefined : keyOf(row))}
        >
          <Icon name="chevron" />
          <ToolName {...row} />
        </button>
      ),
    },
    { title: 'User', width: '9rem', class: 'wide', cell: ({ user }) => user },
    { title: 'Client', width: '9rem', class: 'widest muted', cell: ({ client }) => client ?? NONE },
    {
      title: 'Decision',
      width: '11rem',
      class: 'widest muted',
      cell: decisionText,
    },
    {
      title: 'Outcome',
      width: '7rem',
      class: 'outcome',
      cell: ({ id, outcome }) => <Dot look={id === null ? IN_FLIGHT : OUTCOMES[outcome]} />,
    },
    {
      title: 'Took',
      width: '5.5rem',
      class: 'wide number',
      cell: ({ id, outcome, durationMs }) => (id !== null && outcome === 'unknown' ? NONE : latency(durationMs)),
    },
  ];
  return (
    <Table
      label="Calls"
      columns={columns}
      rows={rows}
      keyOf={keyOf}
      below={(row) => keyOf(row) === open && <CallDetails row={row} />}
    />
  );
}
