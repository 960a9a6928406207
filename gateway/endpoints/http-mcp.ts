import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Caller } from '../../config/load.ts';
import type { Channel, Client, RequestOrigin } from '../../protocol/call.ts';
import { Cancellation, cancelled } from '../../protocol/cancellation.ts';
import { LEGACY_VERSIONS, Meta } from '../../protocol/eras.ts';
import { GatewayError, RpcCode } from '../../protocol/errors.ts';
import { checkStandardHeaders, headerMismatch } from '../../protocol/headers.ts';
import type { Json } from '../../protocol/json.ts';
import { decodeFromClient, type Message, NO_ID, type RequestMessage } from '../../protocol/messages.ts';
import { errorCodeOf, type Reply } from '../../protocol/replies.ts';
import { isStoreUnavailable } from '../../store/unavailable.ts';
import type { Log } from '../../system/log.ts';
import type { EndpointView } from '../catalog/endpoint-view.ts';
import { storeUnavailableError } from '../replicas/replicas.ts';
import type { Telemetry } from '../telemetry/telemetry.ts';
import { encodeWithinBudget, withinBudget } from './budget.ts';
import { notifier } from './client-stream.ts';
import { readBody } from './http-body.ts';
import { HttpReply, KeepAlive, sendError } from './http-reply.ts';
import { type HttpSession, type HttpSessions, LocalHttpSessions } from './http-sessions.ts';
import { answerModern, checkVersion, claimedVersion, modernClient } from './modern.ts';
import { SharedHttpSessions, type SharedSessionsServices } from './shared-sessions.ts';

export interface HttpMcpServices extends SharedSessionsServices {
  log: Log;
  telemetry: Telemetry;
}

const STATUS_OF_ERROR = new Map<unknown, number>([
  [RpcCode.methodNotFound, 404],
  [RpcCode.headerMismatch, 400],
  [RpcCode.missingCapability, 400],
  [RpcCode.unsupportedVersion, 400],
]);

function statusOf(reply: Reply): number {
  return reply.error ? (STATUS_OF_ERROR.get(errorCodeOf(reply)) ?? 200) : 200;
}

function isModern({ headers }: IncomingMessage, message: RequestMessage): boolean {
  const claimed = claimedVersion(message);
  if (claimed !== undefined) return !(headers['mcp-session-id'] && LEGACY_VERSIONS.includes(claimed));
  if (message.method === 'initialize' || headers['mcp-session-id']) return false;
  return message.method === 'server/discover' || !speaksLegacy(headers);
}

function speaksLegacy(headers: IncomingMessage['headers']): boolean {
  const version = headers['mcp-protocol-version'];
  return version === undefined || LEGACY_VERSIONS.includes(version as string);
}

/**
 * A modern request has no connection, so its client is identified by the name that it gives.
 */
class RequestChannel implements Channel {
  readonly isAggregate: boolean;
  readonly key: string;

  constructor({ caller, only }: EndpointView, { params }: RequestMessage) {
    const clientName = params.get('_meta')?.get(Meta.clientInfo)?.string('name');
    this.isAggregate = only === undefined;
    this.key = JSON.stringify([caller.user, caller.isMember, clientName]);
  }
}

/** Serves Streamable HTTP to clients of both eras. Requests are already authenticated when they get here. */
export class HttpMcp {
  readonly #sessions: HttpSessions;
  readonly #keepAlive: KeepAlive;

  constructor(private readonly services: HttpMcpServices) {
    this.#sessions = services.replicas.id ? new SharedHttpSessions(services) : new LocalHttpSessions(services);
    this.#keepAlive = new KeepAlive(() => services.limits().keepAlive);
  }

  handle(request: IncomingMessage, response: ServerResponse, view: EndpointView, origin: RequestOrigin): void {
    const { method, headers } = request;
    if (method === 'POST') return this.#post(request, response, view, origin);
    if ((method !== 'GET' && method !== 'DELETE') || !headers['mcp-session-id']) {
      return sendError(
        response.setHeader('allow', 'POST'),
        405,
        'Send each message as a POST. GET and DELETE need a session.',
      );
    }
    this.#withSession(request, response, view, NO_ID, (found) => {
      if (method === 'DELETE') {
        return void this.#sessions.end(found.session.id).then(
          () => response.writeHead(200, { 'content-length': 0 }).end(),
          (error: unknown) => this.#fail(response, error, NO_ID),
        );
      }
      const reply = this.#open(response, found);
      if (reply.isOpen) this.#sessions.attach(found, reply);
      else if (!response.destroyed) sendError(response, 406, 'The Accept header must list text/event-stream.');
    });
  }

  /** Ends the sessions that this caller has here, and their calls. */
  endSessionsOf(caller: Caller): void {
    this.#sessions.endAllOf(caller);
  }

  close(): void {
    this.#keepAlive.stop();
    this.#sessions.close();
  }

  #post(request: IncomingMessage, response: ServerResponse, view: EndpointView, origin: RequestOrigin): void {
    const type = request.headers['content-type'];
    // A web page can send a form or plain text to any address without a CORS preflight, but not JSON.
    if (type !== 'application/json' && !/^application\/json\s*(?:;|$)/i.test(type ?? '')) {
      return sendError(response, 415, 'The Content-Type must be application/json.');
    }
    const { bufferBudget } = this.services;
    const limits = this.services.limits();
    readBody(request, response, limits.messageSize, bufferBudget, (text) => {
      if (typeof text === 'string')
        return this.#route(request, response, view, origin, decodeFromClient(text, limits.nesting));
      // A response that is too large must still settle the question that it answers.
      if (text.isResponse) return this.#route(request, response, view, origin, text);
      const mayFitLater = text.error instanceof GatewayError && text.error.details.limit === 'bufferSize';
      sendError(response, mayFitLater ? 503 : 413, text.error, text.id);
    });
  }

  #route(
    request: IncomingMessage,
    response: ServerResponse,
    view: EndpointView,
    origin: RequestOrigin,
    received: Message | Message[],
  ): void {
    received = this.services.telemetry.traces?.received(received, request.headers) ?? received;
    const single = Array.isArray(received) ? undefined : received;
    if (single?.kind === 'invalid' && !single.isResponse) return sendError(response, 400, single.error, single.id);
    if (single?.kind === 'request' && isModern(request, single))
      return this.#modern(request, response, view, origin, single);
    if (single?.kind === 'notification' && !request.headers['mcp-session-id'])
      return void response.writeHead(202).end();
    const id = single?.kind === 'request' ? single.id : NO_ID;
    const answerIn = (found: HttpSession): void => this.#legacy(response, found, origin, received);
    if (single?.kind !== 'request' || single.method !== 'initialize')
      return this.#withSession(request, response, view, id, answerIn);
    const { caller, only, options } = view;
    this.#sessions.create({ caller, only, options }).then(
      (created) => {
        response.setHeader('mcp-session-id', created.session.id);
        answerIn(created);
      },
      (error: unknown) => this.#fail(response, error, id),
    );
  }

  #legacy(response: ServerResponse, found: HttpSession, origin: RequestOrigin, received: Message | Message[]): void {
    const reply = this.#open(response, found, origin);
    // In the legacy era, closing a stream does not cancel a call. Only the notification does.
    found.session.receive(received, reply).then(
      (answer) => {
        if (answer !== undefined) return reply.finish(answer);
        return [received].flat().some(({ kind }) => kind === 'request')
          ? reply.end()
          : void response.writeHead(202).end();
      },
      (error: unknown) => this.#fail(response, error, NO_ID),
    );
  }

  #modern(
    { headers }: IncomingMessage,
    response: ServerResponse,
    view: EndpointView,
    origin: RequestOrigin,
    message: RequestMessage,
  ): void {
    const { id, method, params } = message;
    let client: Client;
    try {
      client = modernClient(message, new RequestChannel(view, message));
      if (headers['mcp-protocol-version'] !== client.version) throw headerMismatch('MCP-Protocol-Version');
      checkVersion(client);
      checkStandardHeaders(headers, method, params);
    } catch (error) {
      return sendError(response, 400, error as Error, id);
    }
    const cancellation = new Cancellation();
    const reply = new HttpReply(response);
    const key = this.#keepAlive.replies.add(reply);
    response.on('close', () => {
      this.#keepAlive.replies.take(key);
      if (!response.writableEnded) cancellation.cancel(cancelled('The client closed the stream.'));
    });
    const { bufferBudget } = this.services;
    const call = { method, params, client, cancellation, notify: notifier(reply, bufferBudget), headers, origin };
    void withinBudget(bufferBudget, params, () => answerModern(this.services, view, id, call)).then((answer) =>
      reply.finish(encodeWithinBudget(bufferBudget, reply, id, answer), statusOf(answer)),
    );
  }

  #open(response: ServerResponse, session: HttpSession, origin?: RequestOrigin): HttpReply {
    const reply = new HttpReply(response, origin);
    // The response may have closed while the session was being read from the store.
    if (response.destroyed) return reply;
    const key = this.#keepAlive.replies.add(reply);
    session.opened();
    response.on('close', () => {
      this.#keepAlive.replies.take(key);
      session.closed();
    });
    return reply;
  }

  /** If this process already knows the session, `use` is called synchronously. */
  #withSession(
    { headers }: IncomingMessage,
    response: ServerResponse,
    view: EndpointView,
    id: Json,
    use: (found: HttpSession) => void,
  ): void {
    const named = headers['mcp-session-id'];
    if (typeof named !== 'string')
      return sendError(response, 400, 'There is no Mcp-Session-Id header. Send initialize first.', id);
    const check = (found: HttpSession | undefined): void => {
      if (!found) return sendError(response, 404, 'Session not found. Send initialize again.', id);
      if (speaksLegacy(headers)) return use(found);
      const text = `Unsupported MCP-Protocol-Version. A session speaks one of ${LEGACY_VERSIONS.join(', ')}.`;
      sendError(response, 400, text, id);
    };
    const found = this.#sessions.find(named, view);
    if (found instanceof Promise) found.then(check, (error: unknown) => this.#fail(response, error, id));
    else check(found);
  }

  /** Never answers 404, because the client would then abandon a session that may still exist. */
  #fail(response: ServerResponse, error: unknown, id: Json): void {
    if (isStoreUnavailable(error))
      return sendError(response.setHeader('retry-after', 2), 503, storeUnavailableError(), id);
    if (error instanceof GatewayError) return sendError(response, 503, error, id);
    this.services.log.error({ err: error }, 'A session failed inside the gateway.');
    sendError(response, 500, error as Error, id);
  }
}
