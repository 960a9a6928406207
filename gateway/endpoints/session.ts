import { randomUUID } from 'node:crypto';
import { Holding, SMALL } from '../../protocol/buffers.ts';
import type { Channel, Notify } from '../../protocol/call.ts';
import { Cancellation, cancelled } from '../../protocol/cancellation.ts';
import { LEGACY_VERSIONS } from '../../protocol/eras.ts';
import { limitExceeded, RpcCode, RpcError } from '../../protocol/errors.ts';
import {
  encodeResponse,
  type Message,
  type NotificationMessage,
  type RequestMessage,
  type ResponseMessage,
} from '../../protocol/messages.ts';
import { failure, type Reply } from '../../protocol/replies.ts';
import { UnderWay } from '../../system/under-way.ts';
import type { Gateway } from '../gateway.ts';
import { askerOf, ClientQuestions } from './client-questions.ts';
import { LegacyClient, type SharedState } from './legacy.ts';
import { answerModern, checkVersion, claimedVersion, modernClient } from './modern.ts';
import { notifier, type Outlet } from './outlet.ts';
import { fitted, inRoom, noRoomForAnswer } from './room.ts';
import { type Access, Seat } from './seat.ts';

function isModern(message: RequestMessage): boolean {
  const version = claimedVersion(message);
  return version === undefined ? message.method === 'server/discover' : !LEGACY_VERSIONS.includes(version);
}

/** The copies of a session at other replicas. */
export interface Siblings extends SharedState {
  /** The session's. */
  readonly id: string;
  /** This one. */
  readonly replica: string;
  /** Passes on what the client sent, to the replica concerned or to all. */
  pass(message: NotificationMessage | ResponseMessage, to?: string): Promise<void>;
}

/** One client's connection: a stdio pipe, on which requests of either era may come, or a legacy HTTP session. */
export class Session {
  readonly id: string;
  readonly legacy: LegacyClient;
  readonly #seat: Seat;
  readonly #channel: Channel & { notify: Notify };
  /** The same connection as a modern request sees it: nothing can be said to such a client outside a request. */
  readonly #modernChannel: Channel;
  readonly #questions: ClientQuestions;
  readonly #inFlight = new UnderWay<string, Cancellation>();
  readonly #closed = new Cancellation();

  /** `standing` takes what belongs to no request. */
  constructor(
    private readonly gateway: Gateway,
    readonly access: Access,
    standing: Outlet,
    private readonly siblings?: Siblings,
  ) {
    this.id = siblings?.id ?? randomUUID();
    this.#seat = new Seat(gateway.profiles, access);
    this.#questions = new ClientQuestions(
      standing,
      () => gateway.limits.inputTimeout,
      access.questionsFrom,
      siblings?.replica,
    );
    this.#modernChannel = {
      key: this.id,
      isAggregate: access.only === undefined,
      onClose: (listener) => this.#closed.onCancel(listener),
    };
    this.#channel = {
      ...this.#modernChannel,
      notify: notifier(standing, gateway.buffers),
      ask: this.#questions.askOn(standing),
    };
    this.legacy = new LegacyClient(this.#channel, gateway, this.#seat, siblings);
  }

  /**
   * Resolves with the text of the answer, if one is due. What comes before the answer goes to `outlet`. It rejects
   * only if the message is for another replica, and cannot be passed on.
   */
  receive(received: Message | Message[], outlet: Outlet): Promise<string | undefined> {
    if (Array.isArray(received)) return this.#batch(received, outlet);
    if (received.kind === 'request') return this.#request(received, outlet);
    if (received.kind === 'invalid' && !received.isResponse)
      return Promise.resolve(encodeResponse(received.id, failure(received.error)));
    return this.#takeOrPass(received);
  }

  /** Takes what needs no answer. Returns whether that was the end of it, with no concern for another replica. */
  take(message: NotificationMessage | ResponseMessage): boolean {
    if (message.kind === 'response') {
      this.#questions.settle(message.id, message.reply);
      return true;
    }
    const { method, params } = message;
    if (method === 'notifications/roots/list_changed') {
      this.legacy.rootsChanged();
      return false;
    }
    if (method !== 'notifications/cancelled') return true;
    const cancellation = this.#inFlight.get(params.get('requestId')?.text ?? '');
    cancellation?.cancel(cancelled(params.string('reason')));
    return cancellation !== undefined;
  }

  /** The client can send nothing more, so its open questions will never be answered. */
  endInput(): void {
    this.#questions.close();
  }

  close(): void {
    for (const cancellation of this.#inFlight.values()) cancellation.cancel(cancelled('The client has gone.'));
    this.endInput();
    this.legacy.close();
    this.#closed.cancel();
    this.#seat.leave();
  }

  async #batch(messages: Message[], outlet: Outlet): Promise<string | undefined> {
    // The modern revision has no batches, and no header could vouch for a request inside one.
    const receive = async (message: Message): Promise<string | undefined> =>
      message.kind === 'request' && isModern(message)
        ? encodeResponse(
            message.id,
            failure(new RpcError(RpcCode.invalidRequest, 'Send this request by itself, not in a batch.')),
          )
        : this.receive(message, outlet).catch(() => undefined);
    const { limits, buffers } = this.gateway;
    const holding = new Holding(buffers);
    const gather = async (message: Message): Promise<string | undefined> => {
      const answer = await receive(message);
      if (answer === undefined || answer.length <= SMALL || message.kind !== 'request') return answer;
      const fits = holding.backlog + answer.length <= limits.messageSize;
      if (fits && holding.grow(answer.length)) return answer;
      const tooLarge = `The call has run, but the answers to its batch are larger than ${limits.messageSize} bytes.`;
      return encodeResponse(message.id, failure(fits ? noRoomForAnswer() : limitExceeded('messageSize', tooLarge)));
    };
    const answers = (await Promise.all(messages.map(gather))).filter(Boolean);
    const size = holding.backlog;
    holding.release();
    // The room passes to the reader.
    buffers.admits(outlet, size);
    return answers.length > 0 ? `[${answers.join(',')}]` : undefined;
  }

  async #request(message: RequestMessage, outlet: Outlet): Promise<string | undefined> {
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
      reply = await inRoom(this.gateway.buffers, message.params, () => this.#answer(message, cancellation, outlet));
    } catch (error) {
      reply = failure(error);
    }
    this.#inFlight.take(id.text);
    return cancellation.reason ? undefined : fitted(this.gateway.buffers, outlet, id, reply);
  }

  #answer(message: RequestMessage, cancellation: Cancellation, outlet: Outlet): Promise<Reply> {
    const { id, method, params } = message;
    const send = notifier(outlet, this.gateway.buffers);
    const notify: Notify = (...notice) => (cancellation.reason ? undefined : send(...notice));
    if (!isModern(message)) {
      return this.legacy.answer({
        method,
        params,
        client: this.legacy,
        cancellation,
        notify,
        ask: this.#questions.askOn(outlet),
      });
    }
    const client = modernClient(message, this.#modernChannel);
    checkVersion(client);
    return answerModern(this.gateway, this.#seat.view, id, { method, params, client, cancellation, notify });
  }

  async #takeOrPass(message: Exclude<Message, RequestMessage>): Promise<undefined> {
    const { siblings } = this;
    const asker = message.kind === 'notification' || !siblings ? undefined : askerOf(message.id);
    if (message.kind !== 'notification' && asker !== undefined && asker !== siblings?.replica) {
      const reply = message.kind === 'response' ? message.reply : failure(message.error);
      await siblings?.pass({ kind: 'response', id: message.id, reply }, asker);
    } else if (message.kind === 'invalid') this.#questions.settle(message.id, message.error);
    else if (!this.take(message)) await siblings?.pass(message);
    return undefined;
  }
}
