import { basename } from 'node:path';
import type { PolicyAction, Kind } from '../../policy/file.ts';
import { parseJson } from '../../protocol/json-parse.ts';
import { CALL_OUTCOMES } from '../catalog/call-record.ts';
import { formatCursor } from './cursor.ts';

/** A call's outcome is `unknown` while it is in flight, and stays so if its gateway exits first. */
export const AUDIT_OUTCOMES = [...CALL_OUTCOMES, 'unknown'] as const;
export type AuditOutcome = (typeof AUDIT_OUTCOMES)[number];

/** One request, one round of it, or one act of administration. */
export interface AuditRow {
  id: number;
  /** The row's place in the log. Unlike the id, it stays valid after the store is restored from a backup. */
  cursor: string;
  time: string;
  user: string;
  teams: string[];
  workspace: string | null;
  client: string | null;
  kind: Kind | 'admin';
  /** Null if the name led to no server. */
  server: string | null;
  /** The tool, the prompt or the URI. For administration, the action. */
  tool: string;
  arguments: Record<string, unknown>;
  /** The paths of the arguments that were redacted or cut. */
  hidden: string[][];
  /** The policy's decision. Null if the request ended before the policy stage. */
  decision: PolicyAction | null;
  rule: string | null;
  approver: string | null;
  /** Who said no, when a person was asked. */
  rejectedBy: string | null;
  outcome: AuditOutcome;
  /** The gateway's error code, or the server's JSON-RPC one. */
  code: string | null;
  durationMs: number;
  /** The id of the token, or else `oidc`, `editors` or `console`. Null on the gateway's own machine. */
  token: string | null;
  address: string | null;
}

/** A call that has not ended. It gets an id and a row in the log when it ends. */
export interface InFlightRow extends Omit<AuditRow, 'id' | 'cursor'> {
  id: null;
  cursor: null;
  key: string;
}

/** A member must not learn where the gateway's machine keeps its files. */
export function forMember<Row extends AuditRow | InFlightRow>(row: Row): Row {
  return { ...row, rule: row.rule && basename(row.rule) };
}

/** A row's values, in the order of `COLUMNS`. */
export type RowValues = unknown[];

/** What one process writes in one transaction. Batches wait on disk in this form, so later releases must read it. */
export interface Batch {
  writer: string;
  /** Increases for each writer. The store skips a batch unless its number is higher than that writer's last. */
  number: number;
  rows: RowValues[];
  /** Calls that have not ended, each as its key and then its values. */
  underWay: RowValues[];
  /** The keys of the `rows` that were earlier written in `underWay`. */
  ended: string[];
}

export const COLUMNS = [
  'time',
  'user_name',
  'teams',
  'workspace',
  'client',
  'kind',
  'server',
  'tool',
  'arguments',
  'hidden',
  'decision',
  'rule',
  'approver',
  'outcome',
  'code',
  'duration',
  'token',
  'address',
  'rejected_by',
] as const;

type Column = (typeof COLUMNS)[number];
export type Stored = { id: number; time: number; duration: number } & Record<
  Exclude<Column, 'time' | 'duration'>,
  string | null
>;

export function fieldsOf(values: RowValues): Omit<Stored, 'id'> {
  return Object.fromEntries(COLUMNS.map((column, at) => [column, values[at] ?? null])) as Omit<Stored, 'id'>;
}

/** Each field is named, because copying the rest of a database row with `...` takes several times as long. */
export function toRow(stored: Stored & { logged_at?: number | null }): AuditRow {
  return {
    id: stored.id,
    cursor: formatCursor({ id: stored.id, loggedAt: stored.logged_at ?? 0 }),
    time: new Date(stored.time).toISOString(),
    user: stored.user_name,
    teams: stored.teams ? stored.teams.split(',') : [],
    workspace: stored.workspace,
    client: stored.client,
    kind: stored.kind,
    server: stored.server,
    tool: stored.tool,
    arguments: parseJson(stored.arguments ?? '{}'),
    decision: stored.decision,
    rule: stored.rule,
    approver: stored.approver,
    outcome: stored.outcome,
    code: stored.code,
    token: stored.token,
    address: stored.address,
    hidden: JSON.parse(stored.hidden ?? '[]'),
    rejectedBy: stored.rejected_by,
    durationMs: stored.duration,
  } as AuditRow;
}
