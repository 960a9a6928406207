import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { type IncomingMessage, request } from 'node:http';
import { json } from 'node:stream/consumers';
import type * as z from 'zod';
import { CALLER_HEADER, encodeCaller } from '../../config/caller-header.ts';
import { connectToGateway } from '../../config/control-connection.ts';
import type { Caller } from '../../config/load.ts';
import type { Locations } from '../../config/locations.ts';
import { OutboundFetch } from '../../connectors/outbound-fetch.ts';
import { isRecord } from '../../protocol/json.ts';
import { errorText, UserError } from '../../system/error-text.ts';
import { OPERATIONS, type Operations } from './operations/index.ts';

type Input<Name extends keyof Operations> = z.input<Operations[Name]['input']>;
type Output<Name extends keyof Operations> = Awaited<ReturnType<Operations[Name]['run']>>;

/** The admin API, as a command sees it. */
export interface Admin {
  run<Name extends keyof Operations>(name: Name, input: Input<Name>): Promise<Output<Name>>;
  close(): Promise<void>;
}

/** The running gateway stopped before it answered. */
export class GatewayGone extends UserError {}

/** The gateway, or its database, cannot be reached now. The same request may work later. */
export class GatewayUnavailable extends UserError {}

/** A gateway answers `status` at once, unless it is suspended or stuck. */
const STATUS_TIMEOUT_MS = 15_000;
/** A follower of the audit log must notice a connection that has silently died. */
const REMOTE_TIMEOUTS_MS: Partial<Record<keyof Operations, number>> = { status: STATUS_TIMEOUT_MS, auditFeed: 60_000 };

function failure(status: number | undefined, message: string): UserError {
  return status === 429 || (status ?? 0) >= 500 ? new GatewayUnavailable(message) : new UserError(message);
}

function requestFor(
  name: keyof Operations,
  input: object,
  team?: string,
): { method: string; target: string; body: string | undefined } {
  const { method, path } = OPERATIONS[name];
  const fields = Object.entries({ team, ...(method === 'GET' && input) }).flatMap(([key, value]): [string, string][] =>
    value === undefined ? [] : [[key, String(value)]],
  );
  const body = method === 'GET' ? undefined : JSON.stringify(input);
  return { method, target: `${path}?${new URLSearchParams(fields).toString()}`, body };
}

/** A client for a gateway on another machine. Redirects are not followed, because the token would be sent along. */
export function remoteGateway(origin: string, token: string, teams: string[]): Admin {
  const outbound = new OutboundFetch(process.env);
  const headers = { authorization: `Bearer ${token}`, 'content-type': 'application/json' };
  const run = async (name: keyof Operations, input: object): Promise<unknown> => {
    const { method, target, body } = requestFor(name, input, teams.join() || undefined);
    const timeout = REMOTE_TIMEOUTS_MS[name];
    const signal = timeout === undefined ? undefined : AbortSignal.timeout(timeout);
    const response = await outbound
      .fetch(origin + target, { method, headers, body, signal, redirect: 'manual' })
      .catch((error: unknown) => {
        throw new GatewayUnavailable(`Cannot reach ${origin}: ${errorText((error as Error).cause ?? error)}.`);
      });
    const answer: unknown = await response.json().catch(() => undefined);
    if (response.status === 200 && answer !== undefined) return answer;
    if (response.status === 200) throw new GatewayUnavailable(`${origin} sent no complete answer. Is it a gateway?`);
    if (isRecord(answer) && typeof answer.error === 'string') throw failure(response.status, answer.error);
    const hint = isRecord(answer) && isRecord(answer.error) ? String(answer.error.message) : 'Is it a gateway?';
    throw failure(response.status, `${origin} answered ${response.status}. ${hint}`);
  };
  return { run: run as Admin['run'], close: () => outbound.close() };
}

/** The running gateway of a home, if there is one. */
export async function runningGateway(locations: Locations, caller: Caller): Promise<Admin | undefined> {
  if (!existsSync(locations.run)) return undefined;
  const probe = await connectToGateway(locations);
  if (!probe) return undefined;
  probe.destroy();
  const run = async (name: keyof Operations, input: object): Promise<unknown> => {
    const { method, target, body } = requestFor(name, input);
    const headers = { [CALLER_HEADER]: encodeCaller(caller), 'content-type': 'application/json' };
    const signal = name === 'status' ? AbortSignal.timeout(STATUS_TIMEOUT_MS) : undefined;
    const connection = await connectToGateway(locations).catch((error: unknown) => {
      throw new GatewayGone(errorText(error));
    });
    if (!connection) throw new GatewayGone('The gateway stopped before it answered.');
    const sent = request({ createConnection: () => connection, method, path: target, headers, signal });
    sent.end(body);
    const [response] = (await once(sent, 'response').catch((error: unknown) => {
      if (signal?.aborted) throw new UserError('The running gateway did not answer: it seems to be stuck.');
      throw new GatewayGone(`The gateway stopped before it answered: ${errorText(error)}.`);
    })) as [IncomingMessage];
    const answer = await json(response);
    if (response.statusCode !== 200) throw failure(response.statusCode, (answer as { error: string }).error);
    return answer;
  };
  return { run: run as Admin['run'], close: async () => {} };
}
