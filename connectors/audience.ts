import type { Call, Channel, Client } from '../protocol/call.ts';
import { deferred, within } from '../system/waiting.ts';
import type { Exchange, Peer } from './peer.ts';

/** A server may go on with a cancelled call, so for this long a question may still be about it. */
const AFTER_CANCEL = 5000;

const LONGEST_WAIT_FOR_TURN = 30_000;

export type Addressee =
  | { kind: 'call'; exchange: Exchange; call: Call }
  | { kind: 'session'; client: Client }
  | { kind: 'nobody' | 'unclear' };

/**
 * Who a server's message is for. On a shared stream nothing says which call caused a message, so it goes to a
 * client only when no other client could be meant.
 */
export class Audience {
  /** The legacy sessions that have called on this connection and are still there. */
  readonly sessions = new Set<Client>();
  #onlyChannel: Channel | 'several' | undefined;
  readonly #abandoned = new Set<Call>();
  #turn: { channel: Channel; calls: number; over: ReturnType<typeof deferred<void>> } | undefined;

  constructor(private readonly peer: Peer) {}

  join(client: Client): void {
    const { channel } = client;
    this.#onlyChannel = (this.#onlyChannel ?? channel) === channel ? channel : 'several';
    if (!channel.notify || this.sessions.has(client)) return;
    this.sessions.add(client);
    // The session outlives connections, so its listener must not keep this one alive.
    const sessions = new WeakRef(this.sessions);
    channel.onClose?.(forgetter(sessions, client));
  }

  abandoned(call: Call): void {
    this.#abandoned.add(call);
    setTimeout(() => this.#abandoned.delete(call), AFTER_CANCEL).unref();
  }

  callsInFlight(): Call[] {
    return [...this.peer.exchanges.values()].flatMap(({ call }) => (call ? [call] : []));
  }

  find(during: Exchange | undefined): Addressee {
    if (during) return during.call ? { kind: 'call', exchange: during, call: during.call } : { kind: 'nobody' };
    const candidates = [...this.peer.exchanges.values()].filter(({ call }) => call);
    const exchange = candidates.findLast(({ call }) => call?.ask) ?? candidates.at(-1);
    if (exchange?.call) {
      const { channel } = exchange.call.client;
      const isClear = [...this.callsInFlight(), ...this.#abandoned].every((call) => call.client.channel === channel);
      return isClear ? { kind: 'call', exchange, call: exchange.call } : { kind: 'unclear' };
    }
    const [client] = this.sessions;
    return client && client.channel === this.#onlyChannel ? { kind: 'session', client } : { kind: 'nobody' };
  }

  /** Runs calls that are known to ask questions one client at a time, which keeps their questions clear. */
  async inTurn<T>(call: Call, send: () => Promise<T>): Promise<T> {
    const { channel } = call.client;
    const deadline = Date.now() + LONGEST_WAIT_FOR_TURN;
    while (this.#turn && this.#turn.channel !== channel) {
      if (Date.now() >= deadline) return send();
      await within(deadline - Date.now(), call.cancellation.race(this.#turn.over.promise));
    }
    const turn = (this.#turn ??= { channel, calls: 0, over: deferred() });
    turn.calls++;
    try {
      return await send();
    } finally {
      if (--turn.calls === 0) {
        this.#turn = undefined;
        turn.over.resolve();
      }
    }
  }
}

function forgetter(sessions: WeakRef<Set<Client>>, client: Client): () => void {
  return () => sessions.deref()?.delete(client);
}
