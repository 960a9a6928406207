import { randomUUID } from 'node:crypto';
import type { Limits } from '../../config/servers-schema.ts';
import { type BufferBudget, BufferReservation, SMALL_MESSAGE_BYTES } from '../../protocol/buffer-budget.ts';
import type { Channel, Client, ClientSession, Notify } from '../../protocol/call.ts';
import { Cancellation, cancelled } from '../../protocol/cancellation.ts';
import { LEGACY_VERSIONS } from '../../protocol/eras.ts';
import { limitExceeded, RpcCode, RpcError } from '../../protocol/errors.ts';
import {
  type Encoded,
  encodeResponse,
  type Message,
  type NotificationMessage,
  partsOf,
  type RequestMessage,
  type ResponseMessage,
} from '../../protocol/messages.ts';
import { failure, type Reply } from '../../protocol/replies.ts';
import { InFlightMap } from '../../system/in-flight.ts';
import type { CallerContexts } from '../catalog/caller-contexts.ts';
import { answerOverBudget, encodeWithinBudget, withinBudget } from './budget.ts';
import { askingReplicaOf, ClientQuestions } from './client-questions.ts';
import { type ClientStream, notifier } from './client-stream.ts';
import { ContextLease, type EndpointAccess } from './context-lease.ts';
import { LegacyClient, type LegacyServices, type SharedState } from './legacy.ts';
import { answerModern, checkVersion, claimedVersion, modernClient, type ModernServices } from './modern.ts';

export interface SessionServices extends LegacyServices, ModernServices {
  callerContexts: CallerContexts;
  bufferBudget: BufferBudget;
  limits: () => Limits;
}

function isModern(message: RequestMessage): boolean {
  const version = claimedVersion(message);
  return version === undefined ? message.method === 'server/discover' : !LEGACY_VERSIONS.includes(version);
}

/** The way to reach the copies of a session on other replicas. */
export interface SessionReplication extends SharedState {
  /** The session's id. */
  readonly id: string;
  /** This replica's id. */
  readonly replica: string;
  /** Forwards a client's message to the replica `to`, or to all replicas. */
  forward(message: NotificationMessage | ResponseMessage, to?: string): Promise<void>;
}

/** One client's connection: a stdio pipe, on which requests of either era may come, or a legacy HTTP session. */
export class Session implements ClientSession {
  isConnected = true;
  readonly id: string;
  readonly legacy: LegacyClient;
  readonly #lease: ContextLease;
  readonly #channel: Channel & { notify: Notify };
  /** The same connection for modern requests. A modern client cannot be sent anything outside a request. */
  readonly #modernChannel: Channel;
  /** A modern notification does not describe its client, so the latest request's description is used. */
  #latestModernClient: Client | undefined;
  readonly #questions: ClientQuestions;
  readonly #inFlight = new InFlightMap<string, Cancellation>();
  readonly #closed = new Cancellation();
  readonly #leaveListeners = new Set<() => void>();

  /** `standalone` carries the messages that belong to no request. */
  constructor(
    private readonly services: SessionServices,
    readonly access: EndpointAccess,
    standalone: ClientStream,
    private readonly replication?: SessionReplication,
  ) {
    this.id = replication?.id ?? randomUUID();
    this.#lease = new ContextLease(services.callerContexts, access);
    this.#questions = new ClientQuestions(
      standalone,
      () => services.limits().inputTimeout,
      access.questionsFrom,
      replication?.replica,
    );
    this.#modernChannel = {
      key: this.id,
      session: this,
      isAggregate: access.only === undefined,
      onClose: (listener) => this.#closed.onCancel(listener),
    };
    this.#channel = {
      ...this.#modernChannel,
      notify: notifier(standalone, services.bufferBudget),
      ask: this.#questions.askOn(standalone),
    };
    this.legacy = new LegacyClient(this.#channel, services, this.#lease, replication);
  }

  /**
   * Resolves with the response, if the message needs one. Messages that precede the response go to
   * `clientStream`. It rejects only if the message is for another replica and cannot be forwarded.
   */
  receive(received: Message | Message[], clientStream: ClientStream): Promise<Encoded | undefined> {
    if (Array.isArray(received)) return this.#batch(received, clientStream);
    if (received.kind === 'request') return this.#request(received, clientStream);
    if (received.kind === 'invalid' && !received.isResponse)
      return Promise.resolve(encodeResponse(received.id, failure(received.error)));
    return this.#handleOrForward(received);
  }

  /** Handles a notification or a response. Returns false if other replicas may need it too. */
  handleOneWay(message: NotificationMessage | ResponseMessage): boolean {
    if (message.kind === 'response') {
      this.#questions.settle(message.id, message.reply);
      return true;
    }
    const { method, params } = message;
    if (method === 'notifications/roots/list_changed') {
      this.legacy.rootsChanged();
      return false;
    }
    if (method !== 'notifications/cancelled') {
      const client = this.#latestModernClient ?? this.legacy;
      this.services.dispatcher.notify(this.#lease.view, client, message);
      return true;
    }
    const cancellation = this.#inFlight.get(params.get('requestId')?.text ?? '');
    cancellation?.cancel(cancelled(params.string('reason')));
    return cancellation !== undefined;
  }

  /** The client can send nothing more, so its open questions will never be answered. */
  endInput(): void {
    this.#questions.close();
  }

  onLeave(listener: () => void): () => void {
    this.#leaveListeners.add(listener);
    return () => this.#leaveListeners.delete(listener);
  }

  /** Ends the client's own servers. If it turns out to be there after all, its next call starts them again. */
  leave(): void {
    this.isConnected = false;
    for (const listener of this.#leaveListeners) listener();
    this.#leaveListeners.clear();
  }

  close(): void {
    for (const cancellation of this.#inFlight.values()) cancellation.cancel(cancelled('The client has gone.'));
    this.endInput();
    this.legacy.close();
    this.#closed.cancel();
    this.leave();
    this.#lease.release();
  }

  async #batch(messages: Message[], clientStream: ClientStream): Promise<Encoded | undefined> {
    // The modern protocol has no batches, and HTTP headers cannot be checked against a request inside one.
    const receive = async (message: Message): Promise<Encoded | undefined> =>
      message.kind === 'request' && isModern(message)
        ? encodeResponse(
            message.id,
            failure(new RpcError(RpcCode.invalidRequest, 'Send this request by itself, not in a batch.')),
          )
        : this.receive(message, clientStream).catch(() => undefined);
    const { bufferBudget } = this.services;
    const limits = this.services.limits();
    const reservation = new BufferReservation(bufferBudget);
    const gather = async (message: Message): Promise<string | undefined> => {
      const encoded = await receive(message);
      const answer = encoded && partsOf(encoded).join('');
      if (answer === undefined || answer.length <= SMALL_MESSAGE_BYTES || message.kind !== 'request') return answer;
      const fits = reservation.backlog + answer.length <= limits.messageSize;
      if (fits && reservation.grow(answer.length)) return answer;
      const tooLarge = `The call has run, but the answers to its batch are larger than ${limits.messageSize} bytes.`;
      return encodeResponse(message.id, failure(fits ? answerOverBudget() : limitExceeded('messageSize', tooLarge)));
    };
    const answers = (await Promise.all(messages.map(gather))).filter(Boolean);
    const size = reservation.backlog;
    reservation.release();
    // The client's stream takes over this share of the buffer budget.
    bufferBudget.admits(clientStream, size);
    return answers.length > 0 ? `[${answers.join(',')}]` : undefined;
  }

  async #request(message: RequestMessage, clientStream: ClientStream): Promise<Encoded | undefined> {
    const { id } = message;
    if (this.#inFlight.get(id.text)) {
      return encodeResponse(
        id,
        failure(new RpcError(RpcCode.invalidRequest, 'A request with this id is still under way.')),
      );
    }
    const cancellation = new Cancellation();
    this.#inFlight.set(id.text, cancellation);
    let reply: Reply;
    try {
      reply = await withinBudget(this.services.bufferBudget, message.params, () =>
        this.#answer(message, cancellation, clientStream),
      );
    } catch (error) {
      reply = failure(error);
    }
    this.#inFlight.take(id.text);
    return cancellation.reason ? undefined : encodeWithinBudget(this.services.bufferBudget, clientStream, id, reply);
  }

  #answer(message: RequestMessage, cancellation: Cancellation, clientStream: ClientStream): Promise<Reply> {
    const { id, method, params } = message;
    const send = notifier(clientStream, this.services.bufferBudget);
    const notify: Notify = (...notification) => (cancellation.reason ? undefined : send(...notification));
    const { origin } = clientStream;
    if (!isModern(message)) {
      return this.legacy.answer({
        method,
        params,
        client: this.legacy,
        cancellation,
        notify,
        ask: this.#questions.askOn(clientStream),
        origin,
      });
    }
    const client = modernClient(message, this.#modernChannel);
    checkVersion(client);
    this.#latestModernClient = client;
    return answerModern(this.services, this.#lease.view, id, { method, params, client, cancellation, notify, origin });
  }

  async #handleOrForward(message: Exclude<Message, RequestMessage>): Promise<undefined> {
    const { replication } = this;
    const askingReplica = message.kind === 'notification' || !replication ? undefined : askingReplicaOf(message.id);
    if (message.kind !== 'notification' && askingReplica !== undefined && askingReplica !== replication?.replica) {
      const reply = message.kind === 'response' ? message.reply : failure(message.error);
      await replication?.forward({ kind: 'response', id: message.id, reply }, askingReplica);
    } else if (message.kind === 'invalid') this.#questions.settle(message.id, message.error);
    else if (!this.handleOneWay(message)) await replication?.forward(message);
    return undefined;
  }
}
