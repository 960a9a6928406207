import { parseDuration } from '../../config/units.ts';
import type { CommonOptions } from './context.ts';
import { UsageError } from './terminal.ts';

export interface HistoryOptions extends CommonOptions {
  server?: string;
  since?: string;
  limit: number;
}

export function historyFilter({ server, since, limit }: HistoryOptions): {
  server?: string;
  since?: number;
  limit: number;
} {
  if (since === undefined) return { server, limit };
  const duration = parseDuration(since);
  const time =
    duration === undefined ? (/^\d{4}-\d\d-\d\d/.test(since) ? Date.parse(since) : NaN) : Date.now() - duration;
  if (Number.isNaN(time))
    throw new UsageError('--since takes a duration such as 2h, or a time such as 2026-12-01T09:00.');
  return { server, since: Math.max(0, time), limit };
}
