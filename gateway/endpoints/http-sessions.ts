import { limitExceeded } from '../../protocol/errors.ts';
import type { Gateway } from '../gateway.ts';
import type { HttpReply } from './http-reply.ts';
import type { Outlet } from './outlet.ts';
import type { Access } from './seat.ts';
import { Session } from './session.ts';

const HELD_MESSAGES = 32;

/** A legacy session's GET stream. While there is none, the latest few messages wait for the next. */
class StandingStream implements Outlet {
  readonly isOpen = true;
  #reply: HttpReply | undefined;
  #held: string[] = [];

  get backlog(): number {
    return this.#reply?.isOpen ? this.#reply.backlog : 0;
  }

  send(text: string): void {
    if (this.#reply?.isOpen) this.#reply.send(text);
    else if (text.length < 65_536 && !this.#held.includes(text))
      this.#held = [...this.#held.slice(1 - HELD_MESSAGES), text];
  }

  /** A new stream replaces the old, which a client that reconnects has usually lost without our knowing. */
  attach(reply: HttpReply | undefined): void {
    this.#reply?.end();
    this.#reply = reply;
    reply?.keepAlive();
    for (const text of this.#held.splice(0)) reply?.send(text);
  }

  abort(): void {
    this.#reply?.abort();
  }
}

export class HttpSession {
  readonly standing = new StandingStream();
  readonly session: Session;
  #openReplies = 0;
  readonly #expiry: NodeJS.Timeout;

  constructor(gateway: Gateway, access: Access, expire: () => void) {
    this.session = new Session(gateway, access, this.standing);
    this.#expiry = setTimeout(() => this.#openReplies === 0 && expire(), gateway.limits.sessionTimeout).unref();
  }

  /** A session lasts while its client has any response open, and for `sessionTimeout` after the last. */
  opened(): void {
    this.#openReplies++;
  }

  closed(): void {
    if (--this.#openReplies === 0) this.#expiry.refresh();
  }

  end(): void {
    clearTimeout(this.#expiry);
    this.session.close();
    this.standing.attach(undefined);
  }
}

/** Where legacy HTTP sessions live. */
export interface HttpSessions {
  create(access: Access): HttpSession;
  /** A session is only found by the user who made it, at the endpoint where they did. */
  find(id: string, access: Access): HttpSession | undefined;
  end(id: string): void;
  close(): void;
}

export class LocalHttpSessions implements HttpSessions {
  readonly #sessions = new Map<string, HttpSession>();

  constructor(private readonly gateway: Gateway) {}

  create(access: Access): HttpSession {
    const { sessions } = this.gateway.limits;
    if (this.#sessions.size >= sessions) throw limitExceeded('sessions', `${sessions} sessions are already open.`);
    const created: HttpSession = new HttpSession(this.gateway, access, () => this.end(created.session.id));
    this.#sessions.set(created.session.id, created);
    return created;
  }

  find(id: string, { caller, only }: Access): HttpSession | undefined {
    const found = this.#sessions.get(id);
    return found?.session.access.caller.user === caller.user && found.session.access.only === only ? found : undefined;
  }

  end(id: string): void {
    this.#sessions.get(id)?.end();
    this.#sessions.delete(id);
  }

  close(): void {
    for (const id of this.#sessions.keys()) this.end(id);
  }
}
