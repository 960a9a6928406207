import { parseDuration } from '../../config/units.ts';
import { type Admin, embeddedGateway, GatewayGone, runningGateway } from '../admin/client.ts';
import { type CommonOptions, contextOf } from './context.ts';
import { remoteAdmin } from './remote.ts';
import { UsageError } from './terminal.ts';

/** For a command about what is in the store. It may run for hours, so it carries on alone if the gateway stops. */
export async function withStore<T>(options: CommonOptions, work: (admin: Admin) => Promise<T>): Promise<T> {
  const { locations, caller } = contextOf(options);
  let admin =
    remoteAdmin(options) ?? (await runningGateway(locations, caller)) ?? (await embeddedGateway(locations, caller));
  const run = async (...request: Parameters<Admin['run']>): Promise<unknown> => {
    try {
      return await admin.run(...request);
    } catch (error) {
      if (!(error instanceof GatewayGone)) throw error;
      admin = await embeddedGateway(locations, caller);
      return await admin.run(...request);
    }
  };
  try {
    return await work({ run: run as Admin['run'], close: () => admin.close() });
  } finally {
    await admin.close();
  }
}

export function untilInterrupted(): AbortSignal {
  const controller = new AbortController();
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) process.once(signal, () => controller.abort());
  return controller.signal;
}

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
