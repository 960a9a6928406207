import { randomUUID } from 'node:crypto';
import type { Channel, Notify } from '../../protocol/call.ts';
import { Cancellation, cancelled } from '../../protocol/cancellation.ts';
import { LEGACY_VERSIONS } from '../../protocol/eras.ts';
import { RpcCode, RpcError } from '../../protocol/errors.ts';
import {
  encodeResponse,
  type Message,
  type NotificationMessage,
  type RequestMessage,
} from '../../protocol/messages.ts';
import { failure, type Reply } from '../../protocol/replies.ts';
import type { Gateway } from '../gateway.ts';
import { ClientQuestions } from './client-questions.ts';
import { LegacyClient } from './legacy.ts';
import { answerModern, checkVersion, claimedVersion, modernClient } from './modern.ts';
import { notifier, type Outlet } from './outlet.ts';
import { type Access, Seat } from './seat.ts';

function isModern(message: RequestMessage): boolean {
  const version = claimedVersion(message);
  return version === undefined ? message.method === 'server/discover' : !LEGACY_VERSIONS.includes(version);
}

/** One client's connection: a stdio pipe, on which requests of either era may come, or a legacy HTTP session. */
export class Session {
  readonly id = randomUUID();
  readonly #seat: Seat;
  readonly #channel: Channel & { notify: Notify };
  /** The same connection as a modern request sees it: nothing can be said to such a client outside a request. */
  readonly #modernChannel: Channel;
  readonly #legacy: LegacyClient;
  readonly #questions: ClientQuestions;
  readonly #inFlight = new Map<string, Cancellation>();
  readonly #closed = new Cancellation();

  /** `standing` takes what belongs to no request. */
  constructor(
    private readonly gateway: Gateway,
    readonly access: Access,
    standing: Outlet,
  ) {
    this.#seat = new Seat(gateway.profiles, access);
    this.#questions = new ClientQuestions(standing, () => gateway.limits.inputTimeout, access.questionsFrom);
    this.#modernChannel = {
      key: this.id,
      isAggregate: access.only === undefined,
      onClose: (listener) => this.#closed.onCancel(listener),
    };
    this.#channel = { ...this.#modernChannel, notify: notifier(standing), ask: this.#questions.askOn(standing) };
    this.#legacy = new LegacyClient(this.#channel, gateway, this.#seat);
  }

  /** Resolves with the text of the answer, if one is due. What comes before the answer goes to `outlet`. */
  receive(received: Message | Message[], outlet: Outlet): Promise<string | undefined> {
    if (Array.isArray(received)) return this.#batch(received, outlet);
    if (received.kind === 'request') return this.#request(received, outlet);
    if (received.kind === 'notification') this.#notification(received);
    else if (received.kind === 'response') this.#questions.settle(received.id, received.reply);
    else if (received.isResponse) this.#questions.settle(received.id, received.error);
    else return Promise.resolve(encodeResponse(received.id, failure(received.error)));
    return Promise.resolve(undefined);
  }

  /** The client can send nothing more, so its open questions will never be answered. */
  endInput(): void {
    this.#questions.close();
  }

  close(): void {
    for (const cancellation of this.#inFlight.values()) cancellation.cancel(cancelled('The client has gone.'));
    this.endInput();
    this.#legacy.close();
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
        : this.receive(message, outlet);
    const answers = await Promise.all(messages.map(receive));
    return answers.some(Boolean) ? `[${answers.filter(Boolean).join(',')}]` : undefined;
  }

  async #request(message: RequestMessage, outlet: Outlet): Promise<string | undefined> {
    const { id } = message;
    if (this.#inFlight.has(id.text)) {
      return encodeResponse(
        id,
        failure(new RpcError(RpcCode.invalidRequest, 'A request with this id is still under way.')),
      );
    }
    const cancellation = new Cancellation();
    this.#inFlight.set(id.text, cancellation);
    let reply: Reply;
    try {
      reply = await this.#answer(message, cancellation, outlet);
    } catch (error) {
      reply = failure(error);
    }
    this.#inFlight.delete(id.text);
    return cancellation.reason ? undefined : encodeResponse(id, reply);
  }

  #answer(message: RequestMessage, cancellation: Cancellation, outlet: Outlet): Promise<Reply> {
    const { id, method, params } = message;
    const send = notifier(outlet);
    const notify: Notify = (...notice) => (cancellation.reason ? undefined : send(...notice));
    if (!isModern(message)) {
      return this.#legacy.answer({
        method,
        params,
        client: this.#legacy,
        cancellation,
        notify,
        ask: this.#questions.askOn(outlet),
      });
    }
    const client = modernClient(message, this.#modernChannel);
    checkVersion(client);
    return answerModern(this.gateway, this.#seat.view, id, { method, params, client, cancellation, notify });
  }

  #notification({ method, params }: NotificationMessage): void {
    if (method === 'notifications/roots/list_changed') return this.#legacy.rootsChanged();
    if (method !== 'notifications/cancelled') return;
    this.#inFlight.get(params.get('requestId')?.text ?? '')?.cancel(cancelled(params.string('reason')));
  }
}
