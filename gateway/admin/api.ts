import type { IncomingMessage, RequestListener } from 'node:http';
import { pipeline } from 'node:stream/promises';
import express, { type ErrorRequestHandler, type Request, type Response, type Router } from 'express';
import * as z from 'zod';
import type { Caller } from '../../config/load.ts';
import type { FileWatcher } from '../../config/watch.ts';
import { AccessDenied } from '../../protocol/access-denied.ts';
import { Cancellation } from '../../protocol/cancellation.ts';
import { isStoreUnavailable } from '../../store/unavailable.ts';
import { check } from '../../system/check.ts';
import { UserError } from '../../system/error-text.ts';
import { yieldIfDue } from '../../system/time-slices.ts';
import { readOnlyRefusal } from '../identity/principal.ts';
import { storeUnavailableError } from '../replicas/replicas.ts';
import { OPERATIONS, type OperationServices } from './operations/index.ts';
import type { AdminContext, Operation, ServingProcess } from './operations/operation.ts';

export interface AdminApiServices extends OperationServices {
  watcher: FileWatcher;
}

export type AdminRequester = Pick<AdminContext<unknown>, 'caller' | 'isOperator' | 'isReadOnly' | 'grant' | 'origin'>;

/** Express adds these fields to the error for a request that it cannot parse. */
type HttpError = Error & { status?: number; type?: string };

/**
 * The limit on a member's request body, which `limits.bufferSize` does not cover. A member makes larger calls over MCP.
 */
const MAX_MEMBER_BODY_BYTES = 1024 * 1024;

function checkAudience(
  { audience = 'operators', isAuditExport }: Operation,
  { isOperator, isReadOnly, grant }: AdminRequester,
): void {
  if (isReadOnly && isAuditExport) return;
  if (isReadOnly) throw readOnlyRefusal();
  if (audience === 'local' && grant) throw new AccessDenied(403, "This can be done only on the gateway's own machine.");
  if (audience === 'operators' && !isOperator) throw new AccessDenied(403, 'This is for operators.');
}

const ITEMS_PER_PIECE = 1000;

async function* piecesOf(items: unknown[]): AsyncGenerator<string> {
  for (let at = 0; at < items.length; at += ITEMS_PER_PIECE) {
    await yieldIfDue();
    yield (at === 0 ? '[' : ',') + JSON.stringify(items.slice(at, at + ITEMS_PER_PIECE)).slice(1, -1);
  }
  yield ']';
}

/** A long list is sent in pieces, because serialising it at once would delay calls. */
async function sendAnswer(response: Response, answer: unknown): Promise<void> {
  if (!Array.isArray(answer) || answer.length <= ITEMS_PER_PIECE) return void response.json(answer ?? null);
  // This fails only if the requester has gone.
  await pipeline(piecesOf(answer), response.type('json')).catch(() => {});
}

/**
 * The operations as routes, to be mounted at /api. A body is read only after checking that its sender may run the
 * operation.
 */
export function adminRoutes(
  services: AdminApiServices,
  host: ServingProcess,
  requesterOf: (request: Request, response: Response) => AdminRequester,
): Router {
  const router = express.Router();
  const { messageSize } = services.limits();
  const readAnyBody = express.json({ limit: messageSize });
  const readSmallBody = express.json({ limit: Math.min(messageSize, MAX_MEMBER_BODY_BYTES) });
  router.use((request, response, next) => {
    response.locals.requester = requesterOf(request, response);
    next();
  });
  for (const operation of Object.values<Operation<OperationServices>>(OPERATIONS)) {
    router[operation.method === 'GET' ? 'get' : 'post'](
      operation.path.slice('/api'.length),
      (request, response, next) => {
        const requester = response.locals.requester as AdminRequester;
        checkAudience(operation, requester);
        (requester.isOperator ? readAnyBody : readSmallBody)(request, response, next);
      },
      async (request, response) => {
        const requester = response.locals.requester as AdminRequester;
        const input = check(operation.input, operation.method === 'GET' ? request.query : (request.body ?? {}));
        if (!input.success) throw input.error;
        const cancellation = new Cancellation();
        response.on('close', () => response.writableEnded || cancellation.cancel());
        // An operator who has just saved a file expects to see it.
        if (requester.isOperator) services.watcher.check();
        await sendAnswer(response, await operation.run({ services, host, ...requester, cancellation }, input.data));
      },
    );
  }
  router.use((_request, response) => {
    response
      .status(404)
      .json({ error: 'The running gateway does not know this request. If it is older, run `gateway stop`.' });
  });
  return router;
}

function describeIssues({ issues }: z.ZodError): string {
  return issues.map(({ path, message }) => (path.length > 0 ? `${path.join('.')}: ${message}` : message)).join('\n');
}

/** Turns whatever a route threw into a response that contains no secret. */
export function errorHandler(
  services: Pick<AdminApiServices, 'log' | 'secrets'>,
  challenge?: (request: IncomingMessage) => string,
): ErrorRequestHandler {
  return (thrown: HttpError, request, response, _next) => {
    const isOperator = (response.locals.requester as AdminRequester | undefined)?.isOperator;
    // The cause may name the database's address.
    const error: HttpError = isStoreUnavailable(thrown)
      ? new AccessDenied(503, (isOperator ? thrown : storeUnavailableError()).message, 2)
      : thrown;
    if (error !== thrown) services.log.warn(`An admin request was refused for want of the store: ${thrown.message}`);
    const status = error instanceof UserError || error instanceof z.ZodError ? 400 : (error.status ?? 500);
    if (status === 500) services.log.error({ err: error }, 'An admin request failed.');
    if (response.headersSent) return void response.destroy();
    if (status === 401 && challenge) response.set('www-authenticate', challenge(request));
    if (error instanceof AccessDenied && error.retryAfter) response.set('retry-after', String(error.retryAfter));
    let text = error instanceof z.ZodError ? describeIssues(error) : error.message;
    // The parser's own message quotes the body.
    if (thrown.type === 'entity.parse.failed') text = 'The body is not valid JSON.';
    if (status === 500 && !isOperator) text = 'This failed inside the gateway. Its log says why.';
    response.status(status).json({ error: services.secrets.redact(text) });
  };
}

/** The admin API on the control socket, where every requester is an operator. */
export function controlApp(
  services: AdminApiServices,
  host: ServingProcess,
  callerOf: (request: IncomingMessage) => Caller,
): RequestListener {
  const routes = adminRoutes(services, host, (request) => ({ caller: callerOf(request), isOperator: true }));
  return express().disable('x-powered-by').disable('etag').use('/api', routes).use(errorHandler(services));
}
