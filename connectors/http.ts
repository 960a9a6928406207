import { setImmediate, setTimeout as sleep } from 'node:timers/promises';
import { Cancellation } from '../protocol/cancellation.ts';
import { GatewayError, RpcCode } from '../protocol/errors.ts';
import { Json } from '../protocol/json.ts';
import { decodeAllFromServer } from '../protocol/loose-json.ts';
import type { ResponseMessage } from '../protocol/messages.ts';
import { copyWith } from '../system/copy-with.ts';
import { InFlightMap } from '../system/in-flight.ts';
import { deferred, waitAtMost } from '../system/waiting.ts';
import { type Outgoing, type Transport, type TransportEvents, unavailable, Undelivered } from './connector.ts';
import type { Response } from './http-exchange.ts';
import { discard, header, isLabelledAsStream, type RemoteClient } from './remote-client.ts';
import { ResponseReader } from './response-reader.ts';
import { SessionId } from './session-id.ts';
import {
  BROKEN_CONNECTION,
  type Failure,
  failureIn,
  failureOf,
  isOutage,
  mentionsLostSession,
  SessionLost,
  SessionMonitor,
} from './session-monitor.ts';

type Headers = Outgoing['headers'];

const POST_HEADERS = { 'content-type': 'application/json', accept: 'application/json, text/event-stream' };
const MIN_RETRY_MS = 100;
const MAX_FAILED_RESUMPTIONS = 3;
/** How long a response may stay open after its answer. Without a limit, each call could keep a connection for ever. */
const LINGER_TIMEOUT_MS = 5000;
/** How long an answer has to appear on the standalone stream, after the request's own stream ended without it. */
const STANDALONE_GRACE_MS = 2000;
const MAX_BACKOFF_MS = 30_000;
const CLOSE_TIMEOUT_MS = 2000;
/** Some servers send a stream's headers only with its first event, so the wait for them is short. */
const STREAM_OPEN_TIMEOUT_MS = 300;
const OTHER_VERSION = /unsupported (?:mcp-)?protocol.version/i;

/** Whether the request is part of the handshake, which interprets refusals itself. */
function isInHandshake(headers: Headers): boolean {
  return headers?.['mcp-protocol-version'] === undefined || headers['mcp-method'] === 'server/discover';
}

/**
 * Whether a 400 means that the server no longer speaks our era. A stateless server can be replaced by one of another
 * era between two calls. A response with the request's id may come from a call that ran, so in that case only the error
 * code is trusted, not the text.
 */
function refusesOurEra({ status, text, code, isAnswer }: Failure): boolean {
  if (status !== 400) return false;
  return code === RpcCode.unsupportedVersion || (!isAnswer && (OTHER_VERSION.test(text) || mentionsLostSession(text)));
}

/** Streamable HTTP, of both eras: each message is a POST, answered by JSON or by an event stream. */
export class HttpTransport implements Transport {
  readonly kind = 'http';
  readonly #requests = new InFlightMap<number, Cancellation>();
  readonly #pendingPosts = new Set<Promise<void>>();
  readonly #lifetime = new AbortController();
  readonly #monitor: SessionMonitor = new SessionMonitor((text, id, signal) => this.#probe(text, id, signal));
  readonly #session = new SessionId(() => this.#monitor.isAccepted());
  #isListening = false;
  #answersOnStandalone = false;
  #sessionHeaders: Headers;
  /** A server drops messages for a standalone stream that is not open yet, so requests wait until it is open. */
  #opening: Promise<unknown> | undefined;

  constructor(
    private readonly remote: RemoteClient,
    private readonly events: TransportEvents,
  ) {}

  send(message: Outgoing): Promise<void> {
    if (message.id !== undefined) return this.#request(message, message.id);
    const sent = this.#post(message, this.#lifetime.signal)
      .then(
        (response) => (this.#noteSession(response), discard(response)),
        () => {},
      )
      .finally(() => this.#pendingPosts.delete(sent));
    this.#pendingPosts.add(sent);
    return sent;
  }

  abandon(id: number): void {
    this.#requests.get(id)?.cancel();
  }

  listen(headers: Headers): void {
    this.#sessionHeaders = headers;
    const answered = deferred<void>();
    this.#opening = waitAtMost(STREAM_OPEN_TIMEOUT_MS, answered.promise).then(() => (this.#opening = undefined));
    this.#listen(headers, answered.resolve).catch(() => {});
  }

  async close(): Promise<void> {
    if (this.#lifetime.signal.aborted) return;
    for (const request of this.#requests.values()) request.cancel();
    await waitAtMost(CLOSE_TIMEOUT_MS, Promise.all(this.#pendingPosts));
    this.#lifetime.abort();
    if (this.#session.value === undefined) return;
    const headers = this.#headers(this.#sessionHeaders);
    await this.remote
      .send({ method: 'DELETE', headers, signal: AbortSignal.timeout(CLOSE_TIMEOUT_MS) })
      .then(discard, () => {});
  }

  #headers(own: Headers): Headers {
    return this.#session.value === undefined ? own : copyWith(own ?? {}, { 'mcp-session-id': this.#session.value });
  }

  #post({ id, text, headers }: Outgoing, signal: AbortSignal | Cancellation): Promise<Response> {
    const isHandshake = id !== undefined && isInHandshake(headers);
    const hasSession = this.#session.value !== undefined;
    return this.remote.send({
      method: 'POST',
      headers: this.#headers(copyWith(headers ?? {}, POST_HEADERS)),
      body: text,
      signal,
      isHandshake,
      hasSession,
    });
  }

  async #get(headers: Headers, { lastEventId }: ResponseReader, signal: AbortSignal): Promise<Response> {
    await this.#session.pending;
    const all = { ...headers, accept: 'text/event-stream', 'last-event-id': lastEventId };
    return this.remote.send({ method: 'GET', headers: this.#headers(all), signal });
  }

  #noteSession(response: Response): void {
    if (response.statusCode < 300) this.#session.offer(header(response, 'mcp-session-id'));
  }

  async #request(message: Outgoing, id: number): Promise<void> {
    const cancellation = new Cancellation();
    const { headers } = message;
    let lingering: NodeJS.Timeout | undefined;
    const reader: ResponseReader = new ResponseReader(
      this.remote,
      {
        other: (other) => this.events.message(other, id),
        answer: (answer) => {
          if (reader.isOpen) lingering ??= setTimeout(() => cancellation.cancel(), LINGER_TIMEOUT_MS);
          this.#answer(answer, id);
        },
      },
      { id, isHandshake: isInHandshake(headers) },
    );
    this.#requests.set(id, cancellation);
    try {
      if (this.#opening) await this.#opening;
      if (this.#session.pending) await this.#session.pending;
      if (this.#monitor.pending) await this.#monitor.pending;
      if (this.#monitor.isLost) throw new SessionLost(this.remote.name);
      const response = await this.#post(message, cancellation);
      // An id that comes with the answer to a modern request names no initialized session.
      if (headers?.['mcp-method'] === undefined) this.#noteSession(response);
      if (response.statusCode >= 300) return await this.#readFailure(response, headers, id);
      // The answer will arrive on the standalone stream. The protocol does not ask for this, but some servers do it.
      if (response.statusCode === 202 && this.#isListening) return await discard(response);
      let error = await reader.read(response);
      if (reader.isAnswered) return;
      error = await this.#resume(reader, error, headers, cancellation.signal);
      if (reader.isAnswered) return;
      if (reader.spareAnswer) return this.#answer(reader.spareAnswer, id);
      if (error) throw error;
      await this.#endedWithoutAnswer(response, reader, cancellation.signal);
    } catch (error) {
      if (cancellation.reason) return;
      if (!(error instanceof GatewayError)) this.#suspectSession(BROKEN_CONNECTION);
      this.events.failed(id, this.remote.explain(error));
    } finally {
      clearTimeout(lingering);
      this.#requests.take(id);
      // The caller gets this request's own error first, which says whether it may be sent again.
      const { isLost, pending } = this.#monitor;
      if (isLost || pending) void Promise.all([pending, setImmediate()]).then(() => this.#closeIfLost());
    }
  }

  #answer(answer: ResponseMessage, id: number): void {
    if (answer.reply.result) this.#monitor.succeeded();
    else this.#suspectSession(failureIn(200, answer, id));
    this.events.message(answer, id);
  }

  async #readFailure(response: Response, headers: Headers, id: number): Promise<void> {
    const { remote } = this;
    const text = await remote.shortText(response);
    const failure = failureOf(response.statusCode, text, id);
    if (!isInHandshake(headers)) {
      if (this.#session.value !== undefined && (await this.#monitor.wasRefused(failure)))
        throw new SessionLost(remote.name);
      if (refusesOurEra(failure))
        throw new Undelivered(remote.name, 'no longer speaks the protocol version that was agreed.');
    }
    const isRpc = failure.status !== 429 && text.includes('"jsonrpc"');
    const answer = isRpc && decodeAllFromServer(text).find((message) => message.kind === 'response');
    if (!answer) throw remote.unexpected(response, text);
    this.events.message({ ...answer, id: Json.of(id) }, id);
  }

  /**
   * A legacy server may end the stream early and expect the client to resume it. Resuming never repeats the call.
   * Resolves with the error that ended the last stream, if any.
   */
  async #resume(
    reader: ResponseReader,
    endedBy: Error | undefined,
    headers: Headers,
    signal: AbortSignal,
  ): Promise<Error | undefined> {
    let error = endedBy;
    for (let failures = 0; failures < MAX_FAILED_RESUMPTIONS;) {
      const before = reader.lastEventId;
      if (reader.isAnswered || before === undefined || error instanceof GatewayError) break;
      await sleep(reader.retryAfter, undefined, { signal });
      const response = await this.#get(headers, reader, signal).catch(() => undefined);
      const isResumed = response?.statusCode === 200;
      if (isResumed) error = await reader.read(response);
      else if (response) await discard(response);
      const hasNews = reader.lastEventId !== before;
      if (!hasNews) reader.retryAfter = Math.max(reader.retryAfter, MIN_RETRY_MS);
      // A server that is polled during a long call has nothing new to say, and that is no failure.
      failures = hasNews || (isResumed && isLabelledAsStream(response)) ? 0 : failures + 1;
    }
    return error;
  }

  /** Throws, unless the answer can be expected on the standalone stream. */
  async #endedWithoutAnswer(
    response: Response,
    { isStream, text }: ResponseReader,
    signal: AbortSignal,
  ): Promise<void> {
    if (this.#isListening && text === undefined) {
      if (isStream && !this.#answersOnStandalone) await sleep(STANDALONE_GRACE_MS, undefined, { signal });
      if (this.#answersOnStandalone) return;
    }
    this.#suspectSession(failureOf(response.statusCode, text ?? ''));
    if (!isStream) throw this.remote.unexpected(response, text ?? '');
    throw unavailable(this.remote.name, 'closed the stream without an answer. The call may have run.');
  }

  #suspectSession(failure: Failure): void {
    if (this.#session.value !== undefined && this.#sessionHeaders) void this.#monitor.check(failure);
  }

  /** Lists and subscriptions need a new session too, even if no further call comes. */
  #closeIfLost(): boolean {
    const isOver = this.#monitor.isLost && this.#requests.size === 0;
    if (isOver) this.events.closed(new SessionLost(this.remote.name));
    return isOver;
  }

  async #probe(text: string, id: number, signal: AbortSignal): Promise<Failure | undefined> {
    const response = await this.#post({ text, headers: this.#sessionHeaders }, signal);
    this.#noteSession(response);
    const status = response.statusCode;
    const body = await this.remote.shortText(response);
    const message = decodeAllFromServer(body).find(({ kind }) => kind === 'response');
    const isAccepted = status === 202 || (status < 300 && message?.kind === 'response' && message.reply.result);
    // A stream without an answer says nothing, because the answer may come on another stream.
    const isSilent = status < 300 && body === '' && isLabelledAsStream(response);
    return isAccepted || isSilent ? undefined : failureOf(status, body, id);
  }

  async #listen(headers: Headers, onAnswer: () => void): Promise<void> {
    const { signal } = this.#lifetime;
    const reader = new ResponseReader(this.remote, {
      other: (message) => {
        this.#answersOnStandalone ||= message.kind === 'response';
        this.events.message(message);
      },
    });
    let wasOpen = false;
    this.#isListening = true;
    for (let failures = 0; !signal.aborted;) {
      const response = await this.#get(headers, reader, signal).catch(() => undefined);
      const status = response?.statusCode ?? 0;
      onAnswer();
      if (response && status < 300) {
        await reader.read(response);
        if (!reader.isStream) break;
        wasOpen = true;
        failures = 0;
      } else {
        const text = response ? await this.remote.shortText(response) : '';
        if (!wasOpen && response && status < 500) break;
        // The server may refuse only the position, or only the stream, so a ping decides about the session.
        if (response && status < 500) reader.lastEventId = undefined;
        const isSuspect = wasOpen && this.#session.value !== undefined && !isOutage(status);
        if (isSuspect) await this.#monitor.check(failureOf(status, text));
        if (this.#closeIfLost()) return;
        failures++;
      }
      const backoff = Math.min(Math.max(reader.retryAfter, MIN_RETRY_MS) * 2 ** failures, MAX_BACKOFF_MS);
      await sleep(Math.max(backoff, reader.retryAfter), undefined, { signal });
    }
    this.#isListening = false;
  }
}
