import type { IncomingMessage, RequestListener } from 'node:http';
import express, { type NextFunction, type Request, type Response } from 'express';
import * as z from 'zod';
import type { Caller } from '../../config/load.ts';
import { Cancellation } from '../../protocol/cancellation.ts';
import { UserError } from '../../system/error-text.ts';
import type { Gateway } from '../gateway.ts';
import type { Host, Operation } from './operation.ts';
import { OPERATIONS } from './operations.ts';

/** The admin API as HTTP routes. Whoever mounts it has established that the client is an operator. */
export function adminApi(
  gateway: Gateway,
  host: Host,
  callerOf: (request: IncomingMessage) => Caller,
): RequestListener {
  const app = express().disable('x-powered-by').disable('etag');
  app.use(express.json({ limit: gateway.limits.messageSize }));

  for (const operation of Object.values<Operation>(OPERATIONS)) {
    app[operation.method === 'GET' ? 'get' : 'post'](operation.path, async (request, response) => {
      const input = operation.input.parse(operation.method === 'GET' ? request.query : (request.body ?? {}));
      const cancellation = new Cancellation();
      response.on('close', () => response.writableEnded || cancellation.cancel());
      // An operator who has just saved a file expects to see it.
      gateway.watcher.check();
      response.json(
        (await operation.run({ gateway, host, caller: callerOf(request), isOperator: true, cancellation }, input)) ??
          null,
      );
    });
  }

  app.use((_request: Request, response: Response) => {
    response
      .status(404)
      .json({ error: 'The running gateway does not know this request. If it is older, run `gateway stop`.' });
  });
  app.use((error: unknown, _request: Request, response: Response, _next: NextFunction) => {
    const status =
      error instanceof UserError || error instanceof z.ZodError ? 400 : ((error as { status?: number }).status ?? 500);
    if (status === 500) gateway.log.error({ err: error }, 'An admin request failed.');
    const text = error instanceof z.ZodError ? z.prettifyError(error) : (error as Error).message;
    response.status(status).json({ error: gateway.secrets.redact(text) });
  });
  return app;
}
