import { once } from 'node:events';
import { createServer, type IncomingMessage, type RequestListener, type Server, type ServerResponse } from 'node:http';
import { type AddressInfo, Server as Listener, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Caller } from '../../config/load.ts';
import type { Expose } from '../../config/servers-schema.ts';
import { viewOptionsIn } from '../../config/view-options.ts';
import { AccessDenied } from '../../protocol/access-denied.ts';
import { errorCode, errorText, UserError } from '../../system/error-text.ts';
import { waitAtMost } from '../../system/waiting.ts';
import type { ServingProcess } from '../admin/operations/operation.ts';
import type { CallerContext } from '../catalog/caller-contexts.ts';
import { findProfile, missingProfile } from '../catalog/profiles.ts';
import { mayUse } from '../catalog/visibility.ts';
import { HttpMcp } from '../endpoints/http-mcp.ts';
import { sendError, sendJson } from '../endpoints/http-reply.ts';
import { Authenticator } from '../identity/authenticator.ts';
import { METADATA_PATH } from '../identity/oidc.ts';
import { Principal, readOnlyRefusal } from '../identity/principal.ts';
import { serveAfterAccepting } from './accept-first.ts';
import { HttpGuard, type HttpGuardOptions } from './http-guard.ts';
import { closeWithConnection } from './http-pipelining.ts';
import { limitIdleConnections } from './idle-connections.ts';
import type { Parts } from './parts.ts';

export interface WebServerOptions extends HttpGuardOptions {
  port: number;
  /** The path of the endpoint that offers all servers, normally `/mcp`. */
  path: string;
  expose?: Expose | undefined;
  /** The person who runs this gateway. */
  owner: Caller;
  /**
   * The context that the editors' token grants, and the token itself unless `--no-auth`. Without this, MCP is not
   * served.
   */
  editors?: { callerContext: CallerContext; token: string | undefined };
  /** How many reverse proxies are in front of the gateway. */
  proxies?: number | undefined;
}

/**
 * Longer than clients and load balancers keep an idle connection, so that the gateway never closes one just as a
 * request arrives.
 */
const KEEP_ALIVE_TIMEOUT_MS = 125_000;
const SERVER_PATH = /^\/servers\/([\w-]+)\/mcp$/;
const WEB_PATH = /^\/(?:api|metrics|console|oauth)(?:\/|$)/;
const BACKLOG = 4096;
const FLUSH_TIMEOUT_MS = 2000;
/** A load balancer that has not used its connections for this long is unlikely to use them just as they close. */
const QUIET_PERIOD_MS = 250;
const POLL_INTERVAL_MS = 25;

/** The HTTP listener. MCP routes are answered straight from `node:http`: a framework would cost more than the call. */
export class WebServer {
  readonly #server: Server;
  readonly #sockets = new Set<Socket>();
  readonly #guard: HttpGuard;
  readonly #authenticator: Authenticator;
  readonly #mcp: HttpMcp;
  #web: Promise<RequestListener> | undefined;
  #isDraining = false;
  /** When the console or the API last got a request. */
  webUsedAt = 0;

  constructor(
    private readonly parts: Parts,
    private readonly host: ServingProcess,
    private readonly options: WebServerOptions,
  ) {
    const { owner, editors, path, proxies = 0 } = options;
    this.#guard = new HttpGuard(options);
    this.#mcp = new HttpMcp(parts.endpoints);
    this.#authenticator = new Authenticator(parts.identity, {
      owner,
      editors: editors && { principal: new Principal(editors.callerContext, undefined), token: editors.token },
      path,
      proxies,
      onRevoked: (caller) => this.#mcp.endSessionsOf(caller),
    });
    this.#server = createServer({ keepAliveTimeout: KEEP_ALIVE_TIMEOUT_MS, keepAlive: true });
    serveAfterAccepting(this.#server, (request, response) => this.#handle(request, response));
  }

  /** Resolves with the URL of the endpoint. */
  async listen(): Promise<string> {
    const { host, port, path } = this.options;
    await this.#authenticator.open();
    this.#server.on('connection', (socket) =>
      this.#sockets.add(socket.once('close', () => this.#sockets.delete(socket))),
    );
    limitIdleConnections(this.#server, this.#sockets);
    try {
      await once(this.#server.listen({ host, port, backlog: BACKLOG }), 'listening');
    } catch (error) {
      this.#authenticator.close();
      const cause = errorCode(error) === 'EADDRINUSE' ? 'it is in use. Choose another with --port' : errorText(error);
      throw new UserError(`Cannot listen on ${host} port ${port}: ${cause}.`);
    }
    const bracketed = host.includes(':') ? `[${host}]` : host;
    const shown = host === '0.0.0.0' || host === '::' ? 'localhost' : bracketed;
    return `http://${shown}:${(this.#server.address() as AddressInfo).port}${path}`;
  }

  /**
   * Lets a load balancer move to the other replicas without failing a request. New connections are refused, so the
   * balancer retries them elsewhere. Each open connection serves one last request, because a POST that was sent cannot
   * be repeated. Resolves when no call is left, with what remains of `timeout`.
   */
  async drain(timeout: number): Promise<number> {
    const { dispatcher } = this.parts.admin;
    const deadline = Date.now() + timeout;
    this.#isDraining = true;
    // The HTTP server's own `close` would also cut the idle connections.
    Listener.prototype.close.call(this.#server);
    for (let busyAt = Date.now(); Date.now() < deadline && !dispatcher.isDraining; await sleep(POLL_INTERVAL_MS)) {
      if (dispatcher.load > 0) busyAt = Date.now();
      else if (this.#sockets.size === 0 || Date.now() - busyAt > QUIET_PERIOD_MS) break;
    }
    return Math.max(0, deadline - Date.now());
  }

  /** Call this after the gateway has drained. Responses that are still being written get a short time to finish. */
  async close(): Promise<void> {
    await new Promise(setImmediate);
    this.#authenticator.close();
    this.#mcp.close();
    const closed = new Promise((resolve) => this.#server.close(resolve));
    // Node does not count a connection as idle until it has carried a request.
    for (const socket of this.#sockets) if (socket.bytesRead === 0) socket.destroy();
    const sweep = setInterval(() => this.#server.closeIdleConnections(), 20);
    await waitAtMost(FLUSH_TIMEOUT_MS, closed);
    clearInterval(sweep);
    this.#server.closeAllConnections();
  }

  async #sendReadiness(response: ServerResponse): Promise<void> {
    const isStopping = this.#isDraining || this.parts.admin.dispatcher.isDraining;
    const answer = isStopping ? { status: 'stopping' } : await this.parts.admin.health.readiness();
    sendJson(response, answer.status === 'ready' ? 200 : 503, JSON.stringify(answer));
  }

  #handle(request: IncomingMessage, response: ServerResponse): void {
    const { url = '', headers } = request;
    if (!response.socket) closeWithConnection(response);
    const path = url === this.options.path ? url : url.replace(/(?<=.)\/?(?:\?.*)?$/s, '');
    if (this.#isDraining) response.setHeader('connection', 'close');
    if (path === '/healthz') return sendJson(response, 200, '{"status":"ok"}');
    if (path === '/readyz') return void this.#sendReadiness(response);
    this.parts.admin.watcher.keepCurrent();
    const reason = this.#guard.refusalReason(headers);
    if (reason) return sendError(response, 403, reason);
    if (!this.#isMcp(path)) return this.#handleNonMcp(request, response, path);

    const known = this.#authenticator.recognise(headers.authorization);
    if (known) return this.#serve(request, response, path, known);
    this.#authenticator
      .identify(request)
      .then(async (principal) => {
        // Whether a member may see a server can depend on its tools, so load the stored catalogs first.
        if (principal.grant) await principal.callerContext.view().stored();
        const current = principal.grant
          ? this.#authenticator.admit(headers.authorization ?? '', principal.grant)
          : principal;
        if (!response.destroyed) this.#serve(request, response, path, current);
      })
      .catch((error: unknown) => this.#deny(request, response, path, error));
  }

  #isMcp(path: string): boolean {
    return this.options.editors !== undefined && (path === this.options.path || SERVER_PATH.test(path));
  }

  #serve(request: IncomingMessage, response: ServerResponse, path: string, principal: Principal): void {
    const { url = '' } = request;
    const { callerContext, grant } = principal;
    if (principal.isReadOnly) return this.#deny(request, response, path, readOnlyRefusal());
    const only = path === this.options.path ? undefined : SERVER_PATH.exec(path)?.[1];
    if (grant?.source === 'oidc' && grant.servers && !grant.servers.includes(only ?? ''))
      return this.#deny(request, response, path, new AccessDenied(401, "This token is for another server's endpoint."));
    if (
      only !== undefined &&
      !(callerContext.snapshot.config.configuredServers.has(only) && (!grant || mayUse(callerContext.view(), only)))
    )
      return sendError(response, 404, `There is no server "${only}".`);
    const query = url === path ? undefined : viewOptionsIn(new URLSearchParams(url.replace(/^[^?]*/, '')));
    if (typeof query === 'string') return sendError(response, 400, query);
    if (query?.profile !== undefined && !findProfile(callerContext.snapshot.settings, query.profile))
      return sendError(response, 404, missingProfile(query.profile));
    const { expose } = this.options;
    principal.track(response);
    const view = callerContext.view(only, expose ? { expose, ...query } : query);
    this.#mcp.handle(request, response, view, this.#authenticator.originOf(request, principal));
  }

  #deny(request: IncomingMessage, response: ServerResponse, path: string, error: unknown): void {
    if (!(error instanceof AccessDenied)) {
      this.parts.admin.log.error({ err: error }, 'A request failed before it was let in.');
      return void response.destroy();
    }
    if (error.status === 401) response.setHeader('www-authenticate', this.#challenge(request, path));
    if (error.retryAfter) response.setHeader('retry-after', error.retryAfter);
    sendError(response, error.status, error.message);
  }

  /** RFC 6750 includes an error code only if the request had a token. */
  #challenge({ headers }: IncomingMessage, path = this.options.path): string {
    const error = /^bearer +\S/i.test(headers.authorization ?? '') ? ['error="invalid_token"'] : [];
    return `Bearer ${['realm="gateway"', ...error, ...(this.#authenticator.oidc?.challenge(path) ?? [])].join(', ')}`;
  }

  #handleNonMcp(request: IncomingMessage, response: ServerResponse, path: string): void {
    const { oidc } = this.#authenticator;
    const described = path.startsWith(METADATA_PATH) ? path.slice(METADATA_PATH.length) : undefined;
    if (oidc && described !== undefined && (described === '' || this.#isMcp(described)))
      return sendJson(response, 200, JSON.stringify(oidc.metadata(described)));
    if (!WEB_PATH.test(path)) return sendError(response, 404, `Nothing is here. MCP is at ${this.options.path}.`);
    this.webUsedAt = Date.now();
    this.#web ??= import('./web-routes.ts').then(({ webApp }) =>
      webApp(this.parts, this.host, this.#authenticator, (from) => this.#challenge(from)),
    );
    this.#web
      .then((web) => web(request, response))
      .catch((error: unknown) => this.#deny(request, response, path, error));
  }
}
