import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { type IncomingMessage, request } from 'node:http';
import { connect } from 'node:net';
import { json } from 'node:stream/consumers';
import type * as z from 'zod';
import type { Caller } from '../../config/load.ts';
import type { Locations } from '../../config/locations.ts';
import { Cancellation } from '../../protocol/cancellation.ts';
import { errorCode, errorText, UserError } from '../../system/error-text.ts';
import { CALLER_HEADER, encodeCaller } from './caller-header.ts';
import type { Operation } from './operation.ts';
import { OPERATIONS, type Operations } from './operations.ts';
import { controlSocketPath } from './socket-path.ts';

type Input<Name extends keyof Operations> = z.input<Operations[Name]['input']>;
type Output<Name extends keyof Operations> = Awaited<ReturnType<Operations[Name]['run']>>;

/** The admin API, as a command sees it. */
export interface Admin {
  run<Name extends keyof Operations>(name: Name, input: Input<Name>): Promise<Output<Name>>;
  close(): Promise<void>;
}

export class GatewayGone extends UserError {}

/** A gateway answers a question about itself at once, unless it is stopped or stuck. */
const QUICK = 15_000;

async function isListening(socketPath: string): Promise<boolean> {
  const socket = connect(socketPath);
  try {
    await once(socket, 'connect');
    return true;
  } catch (error) {
    if (errorCode(error) === 'ENOENT' || errorCode(error) === 'ECONNREFUSED') return false;
    throw new UserError(`Cannot open ${socketPath}: ${errorText(error)}.`);
  } finally {
    socket.destroy();
  }
}

/** The running gateway of a home, if there is one. */
export async function runningGateway(locations: Locations, caller: Caller): Promise<Admin | undefined> {
  if (!existsSync(locations.run)) return undefined;
  const socketPath = controlSocketPath(locations);
  if (!(await isListening(socketPath))) return undefined;
  const run = async (name: keyof Operations, input: object): Promise<unknown> => {
    const { method, path } = OPERATIONS[name];
    const fields = Object.entries(input).flatMap(([key, value]): [string, string][] =>
      value === undefined ? [] : [[key, String(value)]],
    );
    const headers = { [CALLER_HEADER]: encodeCaller(caller), 'content-type': 'application/json' };
    const signal = name === 'status' ? AbortSignal.timeout(QUICK) : undefined;
    const query = method === 'GET' ? `?${new URLSearchParams(fields).toString()}` : '';
    const sent = request({ socketPath, method, path: path + query, headers, signal, agent: false });
    sent.end(method === 'GET' ? undefined : JSON.stringify(input));
    const [response] = (await once(sent, 'response').catch((error: unknown) => {
      if (signal?.aborted) throw new UserError('The running gateway did not answer: it seems to be stuck.');
      throw new GatewayGone(`The gateway stopped before it answered: ${errorText(error)}.`);
    })) as [IncomingMessage];
    const body = await json(response);
    if (response.statusCode !== 200) throw new UserError((body as { error: string }).error);
    return body;
  };
  return { run: run as Admin['run'], close: async () => {} };
}

/** A gateway inside this process, with no endpoint, for a command that is run while none is running. */
export async function embeddedGateway(locations: Locations, caller: Caller): Promise<Admin> {
  const { Gateway } = await import('../gateway.ts');
  const gateway = await Gateway.open({ locations, logToStderr: false });
  const run = async (name: keyof Operations, input: object): Promise<unknown> => {
    const operation: Operation = OPERATIONS[name];
    return operation.run(
      { gateway, host: undefined, caller, isOperator: true, cancellation: new Cancellation() },
      operation.input.parse(input),
    );
  };
  return { run: run as Admin['run'], close: () => gateway.close() };
}
