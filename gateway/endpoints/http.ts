import { once } from 'node:events';
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import type { AddressInfo, Socket } from 'node:net';
import { type Expose, exposeSchema } from '../../config/servers-schema.ts';
import { errorCode, errorText, UserError } from '../../system/error-text.ts';
import { within } from '../../system/waiting.ts';
import type { Gateway } from '../gateway.ts';
import type { Profile } from '../profiles.ts';
import { type GuardOptions, HttpGuard } from './http-guard.ts';
import { HttpMcp } from './http-mcp.ts';
import { sendFault, sendJson } from './http-reply.ts';

export interface HttpOptions extends GuardOptions {
  port: number;
  /** Where all the servers are, normally `/mcp`. */
  path: string;
  expose: Expose | undefined;
}

/** Longer than clients and balancers keep a connection, so that it is never we who close one under a request. */
const KEEP_CONNECTIONS = 125_000;
const BACKLOG = 4096;
const TIME_TO_FLUSH = 2000;

/** The HTTP listener. MCP routes are answered straight from `node:http`: a framework would cost more than the call. */
export class HttpEndpoint {
  readonly #server: Server;
  readonly #sockets = new Set<Socket>();
  readonly #guard: HttpGuard;
  readonly #mcp: HttpMcp;

  constructor(
    private readonly gateway: Gateway,
    private readonly profile: Profile,
    private readonly options: HttpOptions,
  ) {
    this.#guard = new HttpGuard(options);
    this.#mcp = new HttpMcp(gateway);
    this.#server = createServer({ keepAliveTimeout: KEEP_CONNECTIONS, keepAlive: true }, (request, response) =>
      this.#handle(request, response),
    );
  }

  /** Resolves with the URL of the endpoint. */
  async listen(): Promise<string> {
    const { host, port, path } = this.options;
    this.#server.on('connection', (socket) =>
      this.#sockets.add(socket.once('close', () => this.#sockets.delete(socket))),
    );
    try {
      await once(this.#server.listen({ host, port, backlog: BACKLOG }), 'listening');
    } catch (error) {
      const cause = errorCode(error) === 'EADDRINUSE' ? 'it is in use. Choose another with --port' : errorText(error);
      throw new UserError(`Cannot listen on ${host} port ${port}: ${cause}.`);
    }
    const shown = host === '0.0.0.0' || host === '::' ? 'localhost' : host.includes(':') ? `[${host}]` : host;
    return `http://${shown}:${(this.#server.address() as AddressInfo).port}${path}`;
  }

  /** Call it once the gateway has drained. Answers that are still being written get a moment more. */
  async close(): Promise<void> {
    await new Promise(setImmediate);
    this.#mcp.close();
    const closed = new Promise((resolve) => this.#server.close(resolve));
    // Node does not count a connection as idle until it has carried a request.
    for (const socket of this.#sockets) if (socket.bytesRead === 0) socket.destroy();
    const sweep = setInterval(() => this.#server.closeIdleConnections(), 20);
    await within(TIME_TO_FLUSH, closed);
    clearInterval(sweep);
    this.#server.closeAllConnections();
  }

  #handle(request: IncomingMessage, response: ServerResponse): void {
    const { url = '', headers } = request;
    const path = url === this.options.path ? url : url.replace(/(?<=.)\/?(?:\?.*)?$/s, '');
    if (path === '/healthz') return sendJson(response, 200, '{"status":"ok"}');
    if (path === '/readyz') {
      return this.gateway.dispatcher.isDraining
        ? sendJson(response, 503, '{"status":"stopping"}')
        : sendJson(response, 200, '{"status":"ready"}');
    }
    const fault = this.#guard.fault(headers);
    if (fault) return sendFault(response, 403, fault);

    const only = path === this.options.path ? undefined : /^\/servers\/([\w-]+)\/mcp$/.exec(path)?.[1];
    const isMcp = only !== undefined || path === this.options.path;
    if (!isMcp && !/^\/(?:api|metrics)(?:\/|$)/.test(path))
      return sendFault(response, 404, `Nothing is here. MCP is at ${this.options.path}.`);
    if (!this.#guard.hasToken(headers)) {
      response.setHeader('www-authenticate', 'Bearer realm="gateway"');
      return sendFault(response, 401, 'Send the token that `gateway serve` names, as "Authorization: Bearer TOKEN".');
    }
    if (!isMcp) return sendFault(response, 403, "This is for operators. The editors' token can only call tools.");
    if (only !== undefined && !this.profile.snapshot.config.slots.has(only))
      return sendFault(response, 404, `There is no server "${only}".`);
    const expose =
      url === path ? undefined : (new URLSearchParams(url.replace(/^[^?]*/, '')).get('expose') ?? undefined);
    const chosen = expose === undefined ? this.options.expose : exposeSchema.safeParse(expose).data;
    if (expose !== undefined && !chosen) return sendFault(response, 400, '"expose" must be all, search or auto.');
    this.#mcp.handle(request, response, this.profile.view(only, chosen));
  }
}
