import type { Duplex, Readable, Writable } from 'node:stream';
import { toModern } from '../../protocol/bridge.ts';
import { Meta } from '../../protocol/eras.ts';
import { GatewayError } from '../../protocol/errors.ts';
import { Json } from '../../protocol/json.ts';
import {
  decodeFromServer,
  encodeNotification,
  encodeResponse,
  type InvalidMessage,
  type Message,
  type RequestMessage,
} from '../../protocol/messages.ts';
import { failure, refusal } from '../../protocol/replies.ts';
import { errorText } from '../../system/error-text.ts';
import { InFlightMap } from '../../system/in-flight.ts';
import { deferred } from '../../system/waiting.ts';
import { ByteLineReader, type Line, lineOf, requestIn, resultIdOf, textOf } from './byte-lines.ts';
import { REPLAY_ID, SESSION_METHODS, SessionReplay } from './session-replay.ts';
import { LEAVING, LEFT } from './wire-protocol.ts';

export interface GatewayConnector {
  /** Connects to a gateway, starting one if necessary. */
  connect(): Promise<Duplex>;
  /** Connects only if a gateway is already running. */
  find(): Promise<Duplex | undefined>;
}

interface GatewayConnection {
  socket: Duplex;
  openedAt: number;
}

interface PendingRequest {
  /** As JSON. */
  id: string;
  method: string;
  line: Line;
  /** The connection that the request was sent on. Undefined while it waits for a gateway. */
  connection: GatewayConnection | undefined;
  attempts: number;
}

/**
 * These methods have no side effects on a server, so retrying is safe. An extension's method may do anything, whatever
 * its name.
 */
const REPEATABLE = new Set([
  'initialize',
  'ping',
  'server/discover',
  'logging/setLevel',
  'resources/subscribe',
  'resources/unsubscribe',
  ...['tools', 'prompts', 'resources', 'resources/templates', 'tasks'].map((topic) => `${topic}/list`),
]);
const MAX_ATTEMPTS = 3;
const PAUSE_THRESHOLD_BYTES = 8 * 1024 * 1024;
const POLL_INTERVAL_MS = 500;

/** After this many gateways in a row have exited soon after starting, only a new request starts another. */
const MAX_EARLY_EXITS = 3;
const EARLY_EXIT_MS = 30_000;

/** After this long without a gateway, the config may have changed without the editor being notified. */
const STALE_LISTS_AFTER_MS = 3000;

function write(stream: Writable, line: Line): void {
  if (stream.writable) for (const piece of line) stream.write(piece);
}

/** The request is decoded only when something other than its answer happens. It may be one of a batch. */
function decode({ id, line }: PendingRequest): RequestMessage | undefined {
  return decodeFromServer(textOf(line))
    .filter((one) => one.kind === 'request')
    .find((one) => one.id.text === id);
}

/** Gives the reader each chunk. Whatever is written to `destination` meanwhile goes out in one system call. */
function readLines(source: Readable, reader: ByteLineReader, destination: () => Writable | undefined): void {
  source.on('data', (chunk: Buffer) => {
    const stream = destination();
    stream?.cork();
    reader.push(chunk);
    stream?.uncork();
  });
}

/**
 * Relays an editor's stdio to the shared gateway. It reconnects when a gateway stops, so the editor sees one server
 * that is always there.
 */
export class Link {
  readonly #session = new SessionReplay();
  readonly #pending = new InFlightMap<string, PendingRequest>();
  /** The gateways' questions that the editor has not answered yet. */
  readonly #questions = new Map<string, GatewayConnection>();
  readonly #ended = deferred();
  /** What the editor sent while there was no gateway. */
  #queued: { line: Line; ids: string[]; isInvalid?: boolean }[] = [];
  #idle: (() => void) | undefined;
  #connection: GatewayConnection | undefined;
  #isConnecting = false;
  #pollTimer: NodeJS.Timeout | undefined;
  #lostAt: number | undefined;
  #earlyExits = 0;
  #isClosing = false;

  constructor(
    private readonly connector: GatewayConnector,
    private readonly input: Readable,
    private readonly output: Writable,
  ) {
    const reader = new ByteLineReader((line) => this.#fromEditor(line));
    readLines(input, reader, () => this.#connection?.socket);
    input.on('data', () => this.#applyBackpressure()).once('end', () => reader.end());
    for (const event of ['end', 'close', 'error']) input.on(event, () => this.#ended.resolve());
    output.on('error', () => this.#ended.resolve()).on('drain', () => this.#applyBackpressure());
    void this.#connect();
  }

  /** Resolves when the editor has closed its end. */
  get ended(): Promise<void> {
    return this.#ended.promise;
  }

  /** Resolves when every request so far has been answered. */
  async answered(): Promise<void> {
    // The editor can answer nothing more.
    for (const [id, connection] of this.input.readable ? [] : this.#questions) {
      const gone = failure(new GatewayError('CLIENT_CANNOT_ANSWER', 'The client has gone.'));
      write(connection.socket, lineOf(encodeResponse(new Json(id), gone)));
    }
    if (this.#pending.size > 0) await new Promise<void>((resolve) => (this.#idle = resolve));
  }

  close(): void {
    this.#isClosing = true;
    clearTimeout(this.#pollTimer);
    for (const pending of this.#pending.values())
      this.#fail(pending, 'The link was closed while this was under way. It may have run.');
    this.#connection?.socket.destroy();
  }

  #tellEditor(text: string): void {
    write(this.output, lineOf(text));
  }

  #fromEditor(line: Line | InvalidMessage): void {
    if ('error' in line) return this.#tellEditor(encodeResponse(line.id, failure(line.error)));
    const text = textOf(line);
    const plain = requestIn(text);
    if (this.#connection && plain && plain.method !== 'subscriptions/listen') {
      this.#track(plain.id, plain.method, line, this.#connection, 1);
      return write(this.#connection.socket, line);
    }
    const messages = text ? decodeFromServer(text) : [];
    const connection = messages.map((message) => this.#connectionFor(message)).find(Boolean) ?? this.#connection;
    const requests = messages.filter((message) => message.kind === 'request');
    const isBatched = messages.length > 1;
    for (const { id, method } of requests) {
      if (method === 'subscriptions/listen' && !isBatched) this.#session.listen(id.text, text);
      else this.#track(id.text, method, line, connection, isBatched ? MAX_ATTEMPTS : 1);
    }
    if (connection) return write(connection.socket, line);
    const isInvalid = messages.some(({ kind }) => kind === 'invalid');
    if (isInvalid || requests.length > 0)
      this.#queued.push({ line, ids: requests.map(({ id }) => id.text), isInvalid });
    if (this.#queued.length > 0) void this.#connect();
  }

  #track(id: string, method: string, line: Line, connection: GatewayConnection | undefined, attempts: number): void {
    if (!this.#pending.get(id)) this.#pending.set(id, { id, method, line, connection, attempts });
  }

  /** The connection that a response or a cancellation must go to. That may belong to a gateway that is stopping. */
  #connectionFor(message: Message): GatewayConnection | undefined {
    if (message.kind === 'request') return undefined;
    if (message.kind === 'notification') {
      const id = message.method === 'notifications/cancelled' ? (message.params.get('requestId')?.text ?? '') : '';
      this.#session.stopListening(id);
      return this.#settle(id)?.connection;
    }
    const connection = this.#questions.get(message.id.text);
    this.#questions.delete(message.id.text);
    return connection;
  }

  /**
   * Applies backpressure: requests are read only while the gateway keeps up with them, and the editor with the
   * responses.
   */
  #applyBackpressure(): void {
    if (this.#connection?.socket.writableNeedDrain || this.output.writableLength > PAUSE_THRESHOLD_BYTES)
      this.input.pause();
    else if (this.input.isPaused()) this.input.resume();
  }

  #settle(id: string): PendingRequest | undefined {
    const pending = this.#pending.take(id);
    if (this.#pending.size === 0) this.#idle?.();
    return pending;
  }

  #fromGateway(connection: GatewayConnection, line: Line): void {
    const id = resultIdOf(line);
    const method = id && this.#pending.get(id)?.method;
    if (method && !SESSION_METHODS.has(method)) this.#settle(id);
    else {
      // Every message must be looked at, because `#isForEditor` also updates the link's state.
      const isForEditor = decodeFromServer(textOf(line)).map((message) => this.#isForEditor(connection, message));
      if (!isForEditor.includes(true)) return;
    }
    write(this.output, line);
  }

  /** Stops reading from a gateway while the editor is behind. */
  #waitForEditor(connection: GatewayConnection): void {
    if (!this.output.writableNeedDrain || connection.socket.isPaused()) return;
    this.#applyBackpressure();
    connection.socket.pause();
    this.output.once('drain', () => connection.socket.resume());
  }

  #isForEditor(connection: GatewayConnection, message: Message): boolean {
    if (message.kind === 'request') {
      this.#questions.set(message.id.text, connection);
      return true;
    }
    if (message.kind === 'notification') {
      const { method, params } = message;
      if (method === LEAVING) this.#leave(connection, params.get('restart')?.value === true);
      if (method === 'notifications/cancelled') this.#questions.delete(params.get('requestId')?.text ?? '');
      return method === 'notifications/subscriptions/acknowledged'
        ? this.#session.acknowledge(params)
        : method !== LEAVING;
    }
    const id = message.id.text;
    if (id.startsWith(`"${REPLAY_ID}`)) return false;
    // A stream that a stopping gateway ends is opened again on the next gateway.
    if (this.#session.isListening(id) && connection !== this.#connection) return false;
    this.#session.stopListening(id);
    const pending = this.#settle(id);
    const request = pending && message.kind === 'response' && message.reply.result && decode(pending);
    const replay = request && this.#session.record(request);
    // The session was replayed to the next gateway before the stopping one had answered this request.
    if (replay && this.#connection && this.#connection !== connection) write(this.#connection.socket, lineOf(replay));
    return true;
  }

  /**
   * Calls in flight finish on the old gateway. A gateway that was told to stop is not started again until it is needed.
   */
  #leave(connection: GatewayConnection, restart: boolean): void {
    write(connection.socket, lineOf(encodeNotification(LEFT, Json.EMPTY)));
    this.#lose(connection);
    if (restart) void this.#connect();
    else this.#poll();
  }

  #lose(connection: GatewayConnection): void {
    if (connection !== this.#connection) return;
    this.#connection = undefined;
    this.#lostAt = Date.now();
    this.#applyBackpressure();
  }

  /** Polls for a gateway that another process starts. */
  #poll(): void {
    clearTimeout(this.#pollTimer);
    this.#pollTimer = setTimeout(() => {
      void this.connector.find().then(
        (socket) => {
          if (this.#connection || this.#isConnecting) socket?.destroy();
          else if (socket) this.#adopt(socket);
          else this.#poll();
        },
        () => this.#poll(),
      );
    }, POLL_INTERVAL_MS).unref();
  }

  #closed(connection: GatewayConnection): void {
    const wasCurrent = connection === this.#connection;
    this.#lose(connection);
    for (const [id, asker] of this.#questions) {
      if (asker !== connection) continue;
      this.#questions.delete(id);
      this.#tellEditor(
        encodeNotification(
          'notifications/cancelled',
          Json.of({ requestId: new Json(id), reason: 'The gateway stopped.' }),
        ),
      );
    }
    for (const pending of this.#pending.values()) {
      if (pending.connection !== connection) continue;
      pending.connection = this.#connection;
      if (!REPEATABLE.has(pending.method) || pending.attempts++ >= MAX_ATTEMPTS) {
        this.#fail(pending, 'The gateway stopped while this was under way. It may have run, and was not sent again.');
      } else if (this.#connection) write(this.#connection.socket, pending.line);
      else this.#queued.push({ line: pending.line, ids: [pending.id] });
    }
    if (wasCurrent) this.#earlyExits = Date.now() - connection.openedAt < EARLY_EXIT_MS ? this.#earlyExits + 1 : 0;
    if (this.#connection) return;
    if (this.#queued.length > 0 || (wasCurrent && this.#earlyExits < MAX_EARLY_EXITS))
      setTimeout(() => void this.#connect(), Math.random() * 50);
    else if (wasCurrent) this.#poll();
  }

  #fail(pending: PendingRequest, text: string): void {
    const { id, method } = pending;
    const reply = refusal(method, new GatewayError('SERVER_UNAVAILABLE', text));
    // A line that only began like a request decodes to none.
    const isModern = decode(pending)?.params.get('_meta')?.get(Meta.version);
    this.#tellEditor(encodeResponse(new Json(id), isModern ? toModern(method, reply) : reply));
    this.#settle(id);
  }

  async #connect(): Promise<void> {
    if (this.#connection || this.#isConnecting || this.#isClosing) return;
    clearTimeout(this.#pollTimer);
    this.#isConnecting = true;
    try {
      this.#adopt(await this.connector.connect());
    } catch (error) {
      // The link keeps running, because some editors never restart a server. The next request tries again.
      this.#queued = [];
      for (const pending of this.#pending.values())
        if (!pending.connection) this.#fail(pending, `The gateway cannot start. ${errorText(error)}`);
    } finally {
      this.#isConnecting = false;
    }
  }

  #adopt(socket: Duplex): void {
    const connection = { socket, openedAt: Date.now() };
    const reader = new ByteLineReader((line) => 'error' in line || this.#fromGateway(connection, line));
    readLines(socket, reader, () => this.output);
    socket
      .on('data', () => this.#waitForEditor(connection))
      .on('drain', () => this.#applyBackpressure())
      .resume();
    socket
      .on('error', () => {})
      .on('end', () => socket.destroy())
      .on('close', () => this.#closed(connection));
    this.#connection = connection;
    for (const text of this.#session.replay()) write(socket, lineOf(text));
    for (const { line, ids, isInvalid } of this.#queued.splice(0)) {
      const waiting = ids.flatMap((id) => this.#pending.get(id) ?? []);
      for (const pending of waiting) pending.connection = connection;
      // Skip a request that was cancelled while it waited, and a `subscriptions/listen` that the replay has just sent.
      if (waiting.length > 0 || isInvalid) write(socket, line);
    }
    this.#applyBackpressure();
    if (this.#lostAt === undefined || Date.now() - this.#lostAt < STALE_LISTS_AFTER_MS) return;
    for (const notification of this.#session.listChanges()) this.#tellEditor(encodeNotification(...notification));
  }
}
