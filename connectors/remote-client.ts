import { STATUS_CODES } from 'node:http';
import { Readable } from 'node:stream';
import { finished } from 'node:stream/promises';
import { StringDecoder } from 'node:string_decoder';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Dispatcher } from 'undici';
import type { RemoteTarget } from '../config/remote-target.ts';
import { type BufferBudget, BufferReservation, overBudget } from '../protocol/buffer-budget.ts';
import type { Cancellation } from '../protocol/cancellation.ts';
import { GatewayError, limitExceeded } from '../protocol/errors.ts';
import { errorCode, errorText } from '../system/error-text.ts';
import { USER_AGENT } from '../system/product.ts';
import { type BodyHandlers, BodyParser } from './body-parser.ts';
import { type Outgoing, unavailable, UnexpectedResponse, Unreachable } from './connector.ts';
import { decompress } from './content-encoding.ts';
import { Cookies } from './cookies.ts';
import type { CredentialHeaders, Credentials } from './credentials.ts';
import { FloodThrottle } from './flood-throttle.ts';
import { exchange, type Response } from './http-exchange.ts';
import { trustAdvice } from './network.ts';
import { mentionsLostSession, SessionLost } from './session-monitor.ts';

export interface RemoteRequest {
  method: 'GET' | 'POST' | 'DELETE';
  url?: URL;
  headers: Outgoing['headers'];
  body?: string;
  signal: AbortSignal | Cancellation;
  /** Whether it opens the connection, and so belongs to no user's call. */
  isHandshake?: boolean;
  /** Whether it names a session, which the server may have forgotten. */
  hasSession?: boolean;
}

export interface RemoteClientOptions {
  name: string;
  target: RemoteTarget;
  credentials: Credentials;
  /** Whether several users may share the connection. */
  isShared: boolean;
  dispatcher: Dispatcher;
  messageSize: () => number;
  bufferBudget: BufferBudget;
}

const MAX_REDIRECTS = 5;
const SHORT_BODY_TIMEOUT_MS = 5000;
/** After this much silence, a message that is complete is used although nothing has marked its end. */
const QUIET_PERIOD_MS = 100;

/** Error codes that occur before any byte of the request is sent. */
const NOT_CONNECTED = /^(?:ECONNREFUSED|ENOTFOUND|EAI_AGAIN|EHOSTUNREACH|ENETUNREACH|UND_ERR_CONNECT_TIMEOUT)$/;

export function header(response: Response, name: string): string | undefined {
  const value = response.headers[name];
  return Array.isArray(value) ? value.join(', ') : value;
}

export function isLabelledAsStream(response: Response): boolean {
  return /^text\/event-stream/i.test(header(response, 'content-type') ?? '');
}

/** Whether `to` has the origin of `from`, or is its upgrade from HTTP to HTTPS on the default ports. */
export function isWithinOrigin(from: URL, to: URL): boolean {
  return to.origin === from.origin || (from.port === '' && to.origin === `https://${from.hostname}`);
}

/** Reading a body to its end lets the connection be used again. One that does not end soon is cut off. */
export async function discard({ body }: Response): Promise<void> {
  if (body.isComplete) return;
  const timer = setTimeout(() => body.destroy(), QUIET_PERIOD_MS);
  await finished(Readable.from(body).resume()).catch(() => {});
  clearTimeout(timer);
}

/** Retry-After is a number of seconds or a date. */
function secondsUntil(when: string): number | undefined {
  const seconds = Number.isNaN(Number(when)) ? Math.ceil((Date.parse(when) - Date.now()) / 1000) : Number(when);
  return seconds > 0 ? seconds : undefined;
}

/** The HTTP client for one remote server, which both the HTTP and the SSE transport use. */
export class RemoteClient {
  readonly name: string;
  readonly url: URL;
  readonly #cookies = new Cookies();

  constructor(private readonly options: RemoteClientOptions) {
    this.name = options.name;
    this.url = new URL(options.target.url);
  }

  /** A request that is refused with 401 has not run, so it is sent once more if there are other credentials to try. */
  async send(request: RemoteRequest): Promise<Response> {
    const { credentials } = this.options;
    for (let isRetry = false; ; isRetry = true) {
      const headers = await credentials.headers();
      const response = await this.#follow(request, headers);
      const { statusCode } = response;
      if (statusCode < 300) credentials.accepted?.(headers);
      if (statusCode !== 401 && statusCode !== 403) return response;
      const challenge = header(response, 'www-authenticate');
      // Some servers use 401 to say that a valid token lacks a scope. Renewing the token would not help.
      const mayLackScope = statusCode === 403 || headers.authorization !== undefined;
      const forbidden = mayLackScope ? await credentials.forbidden?.(challenge) : undefined;
      if (statusCode === 403 && !forbidden) return response;
      const body = await this.shortText(response);
      if (forbidden) throw forbidden;
      if (!isRetry && request.method !== 'DELETE' && (await credentials.renew(headers, challenge))) continue;
      // Some servers answer 401 to a session that they have forgotten. If the credentials are the cause after all, the
      // new handshake reports that.
      if (request.hasSession && mentionsLostSession(body)) throw new SessionLost(this.name);
      throw await credentials.refused(challenge);
    }
  }

  /** Reads a body that should be one short message, such as an error. If it is slow or breaks, what arrived is used. */
  async shortText(response: Response): Promise<string> {
    let body = '';
    const timer = setTimeout(() => response.body.destroy(), SHORT_BODY_TIMEOUT_MS);
    await this.read(response, {
      text: (text) => (body = text),
      event: ({ data }) => (body = body === '' || /"(?:result|error)"/.test(data) ? data : body),
    }).catch(() => {});
    clearTimeout(timer);
    return body;
  }

  /** Reads a body to its end, in whichever format it is. The size limit counts the bytes after decompression. */
  async read(response: Response, handlers: BodyHandlers): Promise<void> {
    const limit = this.options.messageSize();
    const decoder = new StringDecoder();
    const throttle = new FloodThrottle();
    const reservation = new BufferReservation(this.options.bufferBudget);
    const counted: BodyHandlers = {
      ...handlers,
      event: (event) => {
        throttle.countMessage();
        handlers.event(event);
      },
    };
    const parser = new BodyParser(counted, isLabelledAsStream(response), limit, () => this.#tooLarge());
    const encoding = header(response, 'content-encoding');
    const mayStayOpen = response.headers['content-length'] === undefined;
    const chunks: AsyncIterable<Uint8Array> = encoding ? decompress(response.body, encoding) : response.body;
    const flush = (): void => {
      try {
        if (parser.flushIfWhole()) reservation.release();
      } catch (error) {
        response.body.destroy(error as Error);
      }
    };
    let quiet: NodeJS.Timeout | undefined;
    try {
      for await (const chunk of chunks) {
        clearTimeout(quiet);
        if (parser.feed(decoder.write(chunk))) reservation.release();
        else this.#reserve(reservation, chunk.length, limit);
        if (mayStayOpen && parser.hasPending) quiet = setTimeout(flush, QUIET_PERIOD_MS);
        const pauseMs = throttle.pauseMs();
        if (pauseMs > 0) await sleep(pauseMs);
      }
      parser.end();
    } catch (error) {
      // The connection may have broken after the whole answer arrived.
      if (!(error instanceof GatewayError)) parser.flushIfWhole();
      throw error;
    } finally {
      clearTimeout(quiet);
      reservation.release();
    }
  }

  unexpected(response: Response, body: string): GatewayError {
    const { statusCode } = response;
    const retryAfter = secondsUntil(header(response, 'retry-after') ?? '');
    if (statusCode === 429) {
      const when = retryAfter ? `in ${retryAfter} s` : 'later';
      const details = { retryAfterMs: retryAfter && retryAfter * 1000 };
      return new GatewayError(
        'RATE_LIMITED',
        `Server "${this.name}" is limiting requests. Try again ${when}.`,
        details,
      );
    }
    const excerpt = /^\s*</.test(body) ? '' : body.slice(0, 2000).replace(/\s+/g, ' ').trim();
    const shown = excerpt.length > 300 ? excerpt.slice(0, Math.max(0, excerpt.lastIndexOf(' ', 300))) : excerpt;
    const status = `HTTP ${statusCode} ${STATUS_CODES[statusCode] ?? ''}`.trim();
    const cause = `answered ${status} at ${this.url.origin} with no MCP message${shown ? `: ${shown}` : '. Check its "url".'}`;
    return new UnexpectedResponse(this.name, statusCode, cause);
  }

  /** Turns any error of a request or a stream into the error that the caller gets. */
  explain(error: unknown): GatewayError {
    if (error instanceof GatewayError) return error;
    const code = errorCode(error) ?? '';
    const where = `cannot be reached at ${this.url.origin}: ${errorText(error) || code}.`;
    // A proxy's refusal of a tunnel has no code of its own.
    if (NOT_CONNECTED.test(code) || /^Proxy (?:response|Authentication)/.test(errorText(error)))
      return new Unreachable(this.name, where);
    if (trustAdvice(error)) return new Unreachable(this.name, where + trustAdvice(error));
    return unavailable(this.name, `lost its connection (${errorText(error)}). A call that was under way may have run.`);
  }

  /** Credentials go to the configured origin and nowhere else, so only a redirect within it is followed. */
  async #follow(
    { method, url = this.url, headers, body, signal, isHandshake }: RemoteRequest,
    credentials: CredentialHeaders,
  ): Promise<Response> {
    const all: Record<string, string | string[] | undefined> = { 'user-agent': USER_AGENT, ...credentials, ...headers };
    let next = url;
    for (let redirects = 0; ; redirects++) {
      const path = next.pathname + next.search;
      all.cookie = this.#cookies.header(next, credentials.cookie);
      const options = { origin: next.origin, path, method, headers: all, body };
      const response = await exchange(this.options.dispatcher, options, signal);
      const setCookie = response.headers['set-cookie'];
      // On a shared connection, a cookie from one user's call must not go out with another user's.
      if (setCookie && (isHandshake || !this.options.isShared)) await this.#cookies.store(setCookie, next);
      const { statusCode } = response;
      const isMoved = [301, 302, 307, 308].includes(statusCode) || (statusCode === 303 && method === 'GET');
      const location = isMoved && header(response, 'location');
      if (!location) return response;
      await discard(response);
      next = new URL(location, next);
      if (!isWithinOrigin(this.url, next) || redirects === MAX_REDIRECTS) {
        throw new Unreachable(
          this.name,
          `redirects to ${next.origin}${next.pathname}. If you trust that, make it the "url".`,
        );
      }
    }
  }

  #reserve(reservation: BufferReservation, bytes: number, limit: number): void {
    if (reservation.backlog + bytes > limit) throw this.#tooLarge();
    if (!reservation.grow(bytes)) throw overBudget(`a message of server "${this.name}"`, 'The call may have run.');
  }

  #tooLarge(): GatewayError {
    return limitExceeded(
      'messageSize',
      `Server "${this.name}" sent more than ${this.options.messageSize()} bytes in one message.`,
    );
  }
}
