import type { Call, Notify } from '../protocol/call.ts';
import type { Cancellation } from '../protocol/cancellation.ts';
import { GatewayError } from '../protocol/errors.ts';
import { Json } from '../protocol/json.ts';
import {
  encodeNotification,
  encodeRequest,
  encodeResponse,
  type Message,
  type NotificationMessage,
  type RequestMessage,
} from '../protocol/messages.ts';
import { failure, type Reply } from '../protocol/replies.ts';
import { copyWith } from '../system/copy-with.ts';
import { InFlightMap } from '../system/in-flight.ts';
import { formatDuration } from '../system/waiting.ts';
import { type Connector, type Outgoing, type Transport, unavailable, Undelivered } from './connector.ts';

export interface RequestOptions {
  /** How long the server may stay silent about this request. */
  timeout?: number;
  cancellation?: Cancellation;
  /** The client's call that this request carries. Progress notifications go to it. */
  call?: Call;
  headers?: Outgoing['headers'];
  /** Changes to `_meta`. */
  meta?: Record<string, unknown>;
}

export interface Exchange {
  readonly call: Call | undefined;
  readonly progressToken: Json | undefined;
  readonly timer: NodeJS.Timeout | undefined;
  /** How many of the server's questions a person is still answering. The request does not time out meanwhile. */
  questions: number;
  resolve(reply: Reply): void;
  reject(error: Error): void;
}

export interface PeerHandlers {
  request(message: RequestMessage, during: Exchange | undefined): void;
  notification(message: NotificationMessage, during: Exchange | undefined): void;
  /** The gateway stopped waiting for a call that the server may still be running. */
  abandoned(call: Call): void;
  /** The connection has ended, from either side. */
  ended(): void;
}

/**
 * Sees each notification and request of a server first, and returns the params to use in place of the original ones.
 */
export type MessageFilter = (server: string, message: NotificationMessage | RequestMessage) => Json;

const MAX_PENDING_RESPONSES = 100;
const MAX_TASKS_WITH_PROGRESS = 1000;

/** The gateway's end of JSON-RPC with one server. It assigns request ids and settles each request exactly once. */
export class Peer {
  readonly transport: Transport;
  readonly exchanges = new InFlightMap<number, Exchange>();
  /** Sent with every message. */
  headers: Outgoing['headers'];
  /** Whether closing a request's stream is how it is cancelled, as in modern HTTP. */
  cancelsByClosing = false;
  /** Whether this connection has carried calls of users who must not see each other's data. */
  isMultiUser = false;
  /** Makes the last change to the params of each request. */
  finishParams: ((method: string, params: Json) => Json) | undefined;
  handlers: PeerHandlers | undefined;
  onClosed: ((error: Error) => void) | undefined;
  /** A legacy task goes on reporting progress under the token of the request that created it. Keyed by that request's id. */
  readonly #taskProgress = new Map<number, { progressToken: Json; notify: Notify }>();
  #nextId = 1;
  #responding = 0;
  #ended: Error | undefined;

  constructor(
    readonly name: string,
    connector: Connector,
    private readonly filter: MessageFilter,
  ) {
    this.transport = connector({
      message: (message, during) =>
        this.#receive(message, during === undefined ? undefined : this.exchanges.get(during)),
      failed: (id, error) => this.#take(id)?.reject(error),
      closed: (error) => {
        if (this.#end(error)) this.onClosed?.(error);
      },
    });
  }

  get isOpen(): boolean {
    return this.#ended === undefined;
  }

  get endedBy(): Error | undefined {
    return this.#ended;
  }

  /** The id that the next request will have. */
  get nextId(): number {
    return this.#nextId;
  }

  request(
    method: string,
    params: Json,
    { timeout, cancellation, call, headers, meta }: RequestOptions = {},
  ): Promise<Reply> {
    if (this.#ended) return Promise.reject(new Undelivered(this.name, 'has closed its connection.'));
    if (cancellation?.reason) return Promise.reject(cancellation.reason);
    const id = this.#nextId++;
    if (call?.isSharedWithOtherUsers) this.isMultiUser = true;
    // Two clients may choose the same token, so the server gets the request's id instead.
    const progressToken = params.get('_meta')?.get('progressToken');
    const changes = progressToken ? { ...meta, progressToken: id } : meta;
    const changed = changes ? params.withMeta(changes) : params;
    const text = encodeRequest(id, method, this.finishParams?.(method, changed) ?? changed);
    return new Promise((resolve, reject) => {
      const timer = timeout === undefined ? undefined : setTimeout(() => this.#expire(id, timeout), timeout);
      this.exchanges.set(id, { call, progressToken, timer, questions: 0, resolve, reject });
      cancellation?.onCancel((reason) => this.#giveUp(id, reason));
      void this.transport.send({
        id,
        text,
        context: call?.context,
        headers: headers ? copyWith(this.headers ?? {}, headers) : this.headers,
      });
    });
  }

  async notify(method: string, params: Json = Json.EMPTY): Promise<void> {
    if (!this.#ended) await this.transport.send({ text: encodeNotification(method, params), headers: this.headers });
  }

  /**
   * Over HTTP each response takes a connection, so responses are dropped when a server asks faster than it accepts
   * them.
   */
  respond(id: Json, reply: Reply): void {
    if (this.#ended || this.#responding >= MAX_PENDING_RESPONSES + this.exchanges.size) return;
    const sending = this.transport.send({ text: encodeResponse(id, reply), headers: this.headers });
    if (!sending) return;
    this.#responding++;
    void sending.finally(() => this.#responding--);
  }

  close(
    reason: Error = unavailable(this.name, 'was stopped before it answered. The call may have run.'),
  ): Promise<void> {
    this.#end(reason);
    return this.transport.close();
  }

  #end(error: Error): boolean {
    if (this.#ended) return false;
    this.#ended = error;
    // A request in flight may have run, so it must not fail with `Undelivered`, which would cause a retry.
    const cause = error instanceof Undelivered && this.handlers ? new GatewayError(error.code, error.message) : error;
    for (const id of this.exchanges.keys()) this.#take(id)?.reject(cause);
    this.handlers?.ended();
    return true;
  }

  #take(id: number): Exchange | undefined {
    const exchange = this.exchanges.take(id);
    clearTimeout(exchange?.timer);
    return exchange;
  }

  #expire(id: number, timeout: number): void {
    const exchange = this.exchanges.get(id);
    if (exchange?.questions) return void exchange.timer?.refresh();
    const silence = `gave no answer or progress for ${formatDuration(timeout)}`;
    const advice = 'The call may have run. Raise its "callTimeout" if it needs longer.';
    this.#giveUp(id, new GatewayError('TIMEOUT', `Server "${this.name}" ${silence}. ${advice}`));
  }

  #giveUp(id: number, reason: Error): void {
    const exchange = this.#take(id);
    if (!exchange) return;
    if (!this.cancelsByClosing)
      void this.notify('notifications/cancelled', Json.of({ requestId: id, reason: reason.message }));
    this.transport.abandon?.(id);
    if (exchange.call) this.handlers?.abandoned(exchange.call);
    exchange.reject(reason);
  }

  #receive(message: Message, during: Exchange | undefined): void {
    switch (message.kind) {
      case 'response':
        return this.#settle(ownId(message.id), message.reply);
      case 'invalid': {
        const { id, error, isResponse } = message;
        if (!isResponse) return id.isNull ? undefined : this.respond(id, failure(error));
        const cause =
          error instanceof GatewayError ? error : unavailable(this.name, 'sent an answer that is not valid JSON.');
        return this.#take(ownId(id))?.reject(cause);
      }
      case 'request':
        if (message.method === 'ping') return this.respond(message.id, { result: Json.EMPTY });
        if (this.handlers) return this.handlers.request(this.#filtered(message), during);
        return this.respond(message.id, failure(unavailable(this.name, 'asked before it was initialized.')));
      case 'notification':
        if (message.method === 'notifications/progress') return this.#progress(this.#filtered(message).params);
        return this.handlers?.notification(this.#filtered(message), during);
    }
  }

  #filtered<Sent extends NotificationMessage | RequestMessage>(message: Sent): Sent {
    const params = this.filter(this.name, message);
    return params === message.params ? message : { ...message, params };
  }

  #settle(id: number, reply: Reply): void {
    const exchange = this.#take(id);
    if (!exchange) return;
    const { call, progressToken } = exchange;
    if (call && progressToken && call.params.get('task') && reply.result?.get('task')) {
      const [oldest] = this.#taskProgress.keys();
      if (this.#taskProgress.size >= MAX_TASKS_WITH_PROGRESS) this.#taskProgress.delete(oldest as number);
      this.#taskProgress.set(id, { progressToken, notify: call.client.channel.notify ?? call.notify });
    }
    exchange.resolve(reply);
  }

  #progress(params: Json): void {
    const token = params.get('progressToken');
    if (!token) return;
    const exchange = this.exchanges.get(ownId(token));
    if (!exchange?.progressToken) {
      const task = this.#taskProgress.get(ownId(token));
      return task?.notify('notifications/progress', params.with({ progressToken: task.progressToken }));
    }
    exchange.timer?.refresh();
    exchange.call?.notify('notifications/progress', params.with({ progressToken: exchange.progressToken }));
  }
}

/** Some servers give a numeric id back as a string. */
function ownId({ text }: Json): number {
  return Number(text[0] === '"' ? text.slice(1, -1) : text);
}
