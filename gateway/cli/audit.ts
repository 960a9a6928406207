import { setTimeout as sleep } from 'node:timers/promises';
import { readTextFile } from '../../config/text-file.ts';
import type { PolicyAction } from '../../policy/file.ts';
import { isStoreUnavailable } from '../../store/unavailable.ts';
import { writeAtomically } from '../../system/atomic-write.ts';
import { errorText } from '../../system/error-text.ts';
import { type Admin, GatewayUnavailable } from '../admin/client.ts';
import { CURSOR } from '../audit/cursor.ts';
import type { AuditOutcome, AuditRow, InFlightRow } from '../audit/rows.ts';
import type { AuditFilter } from '../audit/table.ts';
import { withStore } from './admin-access.ts';
import { historyFilter, type HistoryOptions } from './history-filter.ts';
import { flushed, print, printJsonArray, printTable, say, untilInterrupted, UsageError } from './terminal.ts';

const POLL_INTERVAL_MS = 250;
const RETRY_DELAY_MS = 1000;
const FEED_PAGE_SIZE = 1000;
const PAGE_SIZE = 2000;

interface AuditOptions extends HistoryOptions {
  admin?: boolean;
  all?: boolean;
  tool?: string;
  user?: string;
  decision?: PolicyAction;
  outcome?: AuditOutcome;
  rejected?: boolean;
  follow?: boolean;
  cursor?: string;
  cursorFile?: string;
}

type Cells = (string | null)[];

function cells(row: AuditRow | InFlightRow): Cells {
  const answer = row.approver ? `approved by ${row.approver}` : row.rejectedBy && `rejected by ${row.rejectedBy}`;
  const decision = answer ?? row.decision;
  const ended = row.code ? `${row.outcome} ${row.code}` : row.outcome;
  const outcome = row.id === null ? 'unknown (under way)' : ended;
  return [
    row.time.replace(/\.\d+/, ''),
    row.user || null,
    row.server,
    row.tool,
    row.kind === 'admin' ? 'admin' : decision,
    outcome,
    row.kind === 'admin' ? null : `${row.outcome === 'unknown' ? '>' : ''}${Math.round(row.durationMs)}ms`,
    JSON.stringify(row.arguments),
  ];
}

function adminCells({
  time,
  user,
  token,
  address,
  tool,
  server,
  outcome,
  arguments: details,
}: AuditRow | InFlightRow): Cells {
  return [time.replace(/\.\d+/, ''), user || null, token, address, tool, server, outcome, JSON.stringify(details)];
}

/** A cursor file that does not exist yet means the start of the log. */
function startingCursor({ cursor, cursorFile }: AuditOptions): string | undefined {
  const given = cursor ?? (cursorFile === undefined ? undefined : readTextFile(cursorFile)?.text.trim() || '0');
  if (given === undefined || CURSOR.test(given)) return given;
  throw new UsageError(`${cursor === undefined ? cursorFile : '--cursor'} must hold 0, or the "cursor" of a row.`);
}

function printLines(rows: AuditRow[], { json, admin }: AuditOptions): Promise<void> {
  const line = (row: AuditRow): string =>
    (admin ? adminCells : cells)(row)
      .map((cell) => (cell ?? '-').replace(/\s/g, ' '))
      .join('  ');
  for (const row of rows) print(json ? JSON.stringify(row) : line(row));
  return flushed();
}

/** Prints one row per line, oldest first. The cursor is saved only after its rows have been written. */
async function stream(
  admin: Admin,
  filter: AuditFilter,
  start: string | undefined,
  options: AuditOptions,
): Promise<void> {
  const interrupted = untilInterrupted();
  let cursor = start;
  let state: 'starting' | 'connected' | 'lost' = 'starting';
  while (!interrupted.aborted) {
    const limit = cursor === undefined ? filter.limit : FEED_PAGE_SIZE;
    const page = await admin.run('auditFeed', { ...filter, cursor, limit }).catch((error: unknown) => {
      // A first failure is more likely a wrong address than a restart.
      const isTemporary = error instanceof GatewayUnavailable || isStoreUnavailable(error);
      if (!options.follow || state === 'starting' || !isTemporary) throw error;
      if (state === 'connected') say(`${errorText(error)} Trying again.`);
    });
    if (!page) {
      state = 'lost';
      await sleep(RETRY_DELAY_MS);
      continue;
    }
    if (state === 'lost') say('The gateway is back.');
    state = 'connected';
    if (page.hasGap) say('Rows after this cursor were deleted before they were read. See the "audit" settings.');
    await printLines(page.rows, options);
    if (options.cursorFile && page.cursor !== cursor) await writeAtomically(options.cursorFile, `${page.cursor}\n`);
    cursor = page.cursor;
    if (page.hasMore) continue;
    if (!options.follow) return;
    await sleep(POLL_INTERVAL_MS);
  }
}

/** The newest rows, a page at a time, so that neither process holds them all. Calls in flight come first. */
async function* pagesOf(admin: Admin, filter: AuditFilter): AsyncGenerator<(AuditRow | InFlightRow)[]> {
  let before: number | undefined;
  for (let left = filter.limit, size = PAGE_SIZE; left > 0;) {
    const limit = Math.min(left, size);
    const rows = await admin.run('audit', { ...filter, limit, before, underWay: before ? undefined : 'true' });
    const isLast = rows.length < limit || limit === left;
    before = rows.at(-1)?.id ?? undefined;
    if (!isLast && !before) {
      // Calls in flight have no id to continue from, so they must all fit in the first page.
      size *= 2;
      continue;
    }
    yield rows;
    left = isLast ? 0 : left - rows.length;
  }
}

export function audit(options: AuditOptions): Promise<void> {
  const { tool, user, decision, outcome, rejected, json } = options;
  const of = options.all ? 'all' : options.admin ? 'admin' : undefined;
  const filter: AuditFilter = { ...historyFilter(options), of, tool, user, decision, outcome, rejected };
  const cursor = startingCursor(options);
  return withStore(options, async (admin) => {
    if (options.follow || cursor !== undefined) return stream(admin, filter, cursor, options);
    if (json) return printJsonArray(pagesOf(admin, filter));
    const rows: (AuditRow | InFlightRow)[] = [];
    for await (const page of pagesOf(admin, filter)) rows.push(...page);
    if (rows.length === 0)
      return say(of ? 'Nothing is recorded.' : 'No call is recorded. For administration, add --admin.');
    if (of === 'admin')
      return printTable(
        ['TIME', 'BY', 'TOKEN', 'ADDRESS', 'ACTION', 'SERVER', 'OUTCOME', 'DETAILS'],
        rows.map(adminCells),
      );
    printTable(['TIME', 'USER', 'SERVER', 'TOOL', 'DECISION', 'OUTCOME', 'TOOK', 'ARGUMENTS'], rows.map(cells));
  });
}
