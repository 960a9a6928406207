import { formatCursor, parseCursor, type Position } from './cursor.ts';
import type { AuditRow } from './rows.ts';
import type { AuditFilter, AuditTable } from './table.ts';

export interface FeedPage {
  /** Oldest first. */
  rows: AuditRow[];
  /** Where the next page begins. It also moves past rows that the filter left out. */
  cursor: string;
  hasMore: boolean;
  /** Whether rows after the given cursor may have been deleted, by the retention settings, before they were read. */
  hasGap: boolean;
}

const SEARCH_TIMEOUT_MS = 2000;

function compare(one: Position, other: Position): number {
  return one.loggedAt - other.loggedAt || one.id - other.id;
}

/**
 * The id after which the unread rows begin. Usually that is the position's own id. If its row is gone or is another one
 * now, as after a restore, the log is searched by the time of writing.
 */
async function lastReadId(table: AuditTable, position: Position): Promise<number> {
  const found = await table.positionAt(position.id);
  if (found && compare(found, position) === 0) return position.id;
  const { first, last } = await table.bounds();
  let [low, high] = [first - 1, last];
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    const there = await table.positionAt(middle);
    if (!there || compare(there, position) <= 0) low = middle;
    else high = middle - 1;
  }
  return low;
}

/** Reads the rows after a cursor, so that a reader sees each row once. Without a cursor it gives the latest rows. */
export async function readFeed(table: AuditTable, filter: AuditFilter, cursor: string | undefined): Promise<FeedPage> {
  const position = cursor === undefined ? undefined : parseCursor(cursor);
  const after = position && (await lastReadId(table, position));
  const page = await table.search({ ...filter, after }, position ? SEARCH_TIMEOUT_MS : Infinity);
  const end = await table.positionAt(page.newest);
  const isPruned = position !== undefined && position.id > 0 && (await table.bounds()).first > position.id + 1;
  return {
    rows: page.rows.toReversed(),
    cursor: end ? formatCursor(end) : (cursor ?? '0'),
    hasMore: position !== undefined && page.hasMore,
    hasGap: isPruned && end !== undefined,
  };
}
