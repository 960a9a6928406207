/**
 * A place in the audit log. A restored store gives out the ids of the lost rows again, so a place also has the time at
 * which its row was written. That time is zero for rows of version 0.1.0.
 */
export interface Position {
  id: number;
  loggedAt: number;
}

/** `0` is the start of the log. */
export const CURSOR = /^(?:0|\d{1,15}-\d{1,15})$/;

export function formatCursor({ id, loggedAt }: Position): string {
  return `${loggedAt}-${id}`;
}

export function parseCursor(cursor: string): Position {
  const [loggedAt = 0, id = 0] = cursor.split('-').map(Number);
  return { id, loggedAt };
}
