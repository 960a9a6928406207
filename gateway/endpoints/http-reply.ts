import type { ServerResponse } from 'node:http';
import { SMALL_MESSAGE_BYTES } from '../../protocol/buffer-budget.ts';
import type { RequestOrigin } from '../../protocol/call.ts';
import { RpcCode, RpcError } from '../../protocol/errors.ts';
import { type Encoded, encodeResponse, NO_ID, partsOf } from '../../protocol/messages.ts';
import { failure } from '../../protocol/replies.ts';
import { InFlightSet } from '../../system/in-flight.ts';
import { TurnBatcher } from '../../system/turn-batcher.ts';
import type { ClientStream } from './client-stream.ts';

const EVENT_START = 'event: message\ndata: ';
const STREAM_HEADERS = {
  'content-type': 'text/event-stream',
  'cache-control': 'no-cache, no-transform',
  'x-accel-buffering': 'no',
};

/** Answers on different connections are batched too, since one client or proxy often has many connections. */
const queuedAnswers: (() => void)[] = [];
const batcher = new TurnBatcher(() => queuedAnswers.splice(0).forEach((write) => write()));

export function sendJson(response: ServerResponse, status: number, body: Encoded): void {
  // Node counts unsent text in characters, but the buffer budget needs its bytes.
  const parts = partsOf(body).map((part) => (part.length > SMALL_MESSAGE_BYTES ? Buffer.from(part) : part));
  const length = parts.reduce((sum, part) => sum + Buffer.byteLength(part), 0);
  response.writeHead(status, ['content-type', 'application/json', 'content-length', String(length)]);
  for (const part of parts.slice(0, -1)) response.write(part);
  response.end(parts.at(-1));
}

/** An HTTP error whose body a JSON-RPC client can read. */
export function sendError(response: ServerResponse, status: number, cause: string | Error, id = NO_ID): void {
  const error = typeof cause === 'string' ? new RpcError(RpcCode.invalidRequest, cause) : cause;
  sendJson(response, status, encodeResponse(id, failure(error)));
}

/**
 * The response to one request: plain JSON if it holds only the result, or an event stream if other messages come first.
 */
export class HttpReply implements ClientStream {
  /** Whether nothing was written since the last round of keep-alives. */
  isQuiet = false;
  #isStream = false;

  constructor(
    private readonly response: ServerResponse,
    readonly origin?: RequestOrigin,
  ) {}

  get isOpen(): boolean {
    return (
      !this.response.writableEnded && !this.response.destroyed && (this.#isStream || this.#accepts('text/event-stream'))
    );
  }

  get backlog(): number {
    return this.response.req.socket.destroyed ? 0 : this.response.writableLength;
  }

  send(message: Encoded): void {
    if (typeof message === 'string') return this.#write(`${EVENT_START}${message}\n\n`);
    for (const part of [EVENT_START, ...message, '\n\n']) this.#write(part);
  }

  /** Also opens the stream, so that a proxy sees a slow call as alive. */
  keepAlive(): void {
    this.#write(': keep-alive\n\n');
  }

  finish(answer: Encoded, status = 200): void {
    // The buffer budget must see a large answer in `backlog` at once.
    if (typeof answer !== 'string' || answer.length > SMALL_MESSAGE_BYTES) return this.#finishNow(answer, status);
    queuedAnswers.push(() => this.#finishNow(answer, status));
    batcher.added();
  }

  /** Ends a request that gets no answer, because it was cancelled. */
  end(): void {
    this.keepAlive();
    this.response.end();
  }

  abort(): void {
    // A pipelined response that is still queued has no socket of its own yet.
    this.response.destroy().req.socket.destroy();
  }

  #finishNow(answer: Encoded, status: number): void {
    if (!this.#isStream && (status !== 200 || this.#accepts('application/json') || !this.isOpen)) {
      return sendJson(this.response, status, answer);
    }
    this.send(answer);
    this.response.end();
  }

  #accepts(type: string): boolean {
    const { accept } = this.response.req.headers;
    return accept === undefined || accept.includes(type) || accept.includes('*/*');
  }

  #write(text: string): void {
    if (!this.isOpen) return;
    if (!this.#isStream) this.response.writeHead(200, STREAM_HEADERS);
    this.#isStream = true;
    this.isQuiet = false;
    this.response.write(text);
  }
}

/** Sends a comment on every reply that is open and silent, with one timer for all of them. */
export class KeepAlive {
  readonly replies = new InFlightSet<HttpReply>();
  #timer: NodeJS.Timeout | undefined;

  constructor(private readonly interval: () => number) {
    this.#tick();
  }

  stop(): void {
    clearTimeout(this.#timer);
  }

  /** A reply is silent for two ticks at most, so a tick is half the interval. */
  #tick(): void {
    for (const reply of this.replies.values()) {
      if (reply.isQuiet && reply.backlog === 0) reply.keepAlive();
      else reply.isQuiet = true;
    }
    this.#timer = setTimeout(() => this.#tick(), this.interval() / 2).unref();
  }
}
