import * as z from 'zod';
import type { Audit } from '../../audit/audit.ts';
import { CURSOR } from '../../audit/cursor.ts';
import { AUDIT_OUTCOMES, forMember } from '../../audit/rows.ts';
import { AUDIT_SUBJECTS, type AuditFilter } from '../../audit/table.ts';
import type { Users } from '../../identity/users.ts';
import { type AdminContext, operationsUsing, recordAction } from './operation.ts';

export interface AuditOperationServices {
  audit: Audit;
  users: Users;
}

const operation = operationsUsing<AuditOperationServices>();

const MAX_MEMBER_ROWS = 10_000;

const whole = z.coerce.number().int().min(0);

export const historyInput = z.object({
  since: whole.optional(),
  server: z.string().optional(),
  limit: whole.min(1).max(1_000_000).default(10_000),
});

const filterInput = historyInput.extend({
  of: z.enum(AUDIT_SUBJECTS).optional().describe('Calls (the default), administration, or both.'),
  tool: z.string().optional().describe("A tool's own name, `mcp__server__tool`, or an action of administration."),
  user: z.string().optional(),
  decision: z.enum(['approve', 'reject', 'ask']).optional(),
  outcome: z.enum(AUDIT_OUTCOMES).optional(),
  rejected: z.union([z.boolean(), z.stringbool()]).optional().describe('Only the calls that a person rejected.'),
});

function readsAll({ isOperator, isReadOnly }: AdminContext<unknown>): boolean {
  return isOperator || isReadOnly === true;
}

/** A member sees only their own calls, and not those of an earlier person who had their name. */
export async function permittedFilter(
  context: AdminContext<AuditOperationServices>,
  asked: AuditFilter,
): Promise<AuditFilter> {
  if (readsAll(context)) return asked;
  const { user } = context.caller;
  const removedAt = (await context.services.users.find(user))?.removed_at ?? 0;
  const isOwn = (asked.user ?? user) === user && asked.of !== 'admin';
  const since = isOwn ? Math.max(asked.since ?? 0, removedAt) : Number.MAX_SAFE_INTEGER;
  return { ...asked, of: 'calls', user, since, limit: Math.min(asked.limit, MAX_MEMBER_ROWS) };
}

export const AUDIT_OPERATIONS = {
  audit: operation({
    method: 'GET',
    path: '/api/audit',
    summary: 'Read the audit log, newest first.',
    audience: 'members',
    isAuditExport: true,
    input: filterInput.extend({
      after: whole.optional(),
      before: whole.optional(),
      underWay: z
        .enum(['true', 'false'])
        .optional()
        .describe('Put first the calls that have not ended, with a null id.'),
    }),
    async run(context, { underWay, ...asked }) {
      const { audit } = context.services;
      const filter = await permittedFilter(context, asked);
      const ended = await audit.read(filter);
      const rows = underWay === 'true' ? [...(await audit.inFlight(filter)), ...ended].slice(0, filter.limit) : ended;
      return readsAll(context) ? rows : rows.map(forMember);
    },
  }),
  // These two commands work on the home's files, and not through the gateway.
  recordBackup: operation({
    method: 'POST',
    path: '/api/audit/backup',
    audience: 'local',
    input: z.object({ action: z.enum(['store.backup', 'store.restore']), file: z.string() }),
    run: (context, { action, file }) => recordAction(context, action, { details: { file } }),
  }),
  auditFeed: operation({
    method: 'GET',
    path: '/api/audit/feed',
    summary: 'Read the rows after a cursor, oldest first, with the cursor for the next request.',
    audience: 'members',
    isAuditExport: true,
    input: filterInput.extend({
      cursor: z
        .string()
        .regex(CURSOR, 'must be 0, or the "cursor" of a row')
        .optional()
        .describe('0 is the start of the log. Without a cursor, the latest rows are given.'),
    }),
    async run(context, { cursor, ...asked }) {
      const page = await context.services.audit.feed(await permittedFilter(context, asked), cursor);
      return readsAll(context) ? page : { ...page, rows: page.rows.map(forMember) };
    },
  }),
};
