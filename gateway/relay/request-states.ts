import { createHmac, randomBytes, timingSafeEqual } from 'node:crypto';
import type { Caller } from '../../config/load.ts';
import type { Call } from '../../protocol/call.ts';
import { RpcCode, RpcError } from '../../protocol/errors.ts';
import { canonical } from '../../protocol/json.ts';
import type { Target } from '../targets.ts';

/** What one round of a call leaves for the next. */
export interface RequestState {
  /** The server's own `requestState`. */
  server?: string | undefined;
  /** The handle of a legacy server's call that is waiting for the answers. */
  parked?: string;
  /** The questions stand for a legacy server's demand that URLs be opened first. */
  urls?: true;
  /** The question is the gateway's own, and the call has not been let through yet. */
  isApproval?: true;
  /** Who let the call through, if a person did. */
  approver?: string | undefined;
}

interface Sealed {
  state: RequestState;
  nonce: string;
  expires: number;
}

const SWEEP_EVERY = 60_000;

/**
 * Signs the state that travels through the client between rounds. It is good for one use, by the same caller, on the
 * same request, until it expires. The key dies with the process, as does the record of what was used.
 */
export class RequestStates {
  readonly #key = randomBytes(32);
  readonly #used = new Map<string, number>();
  #sweptAt = Date.now();

  constructor(private readonly lifetime: () => number) {}

  seal(state: RequestState, caller: Caller, call: Call, target: Target): string {
    const sealed: Sealed = {
      state,
      nonce: randomBytes(12).toString('base64url'),
      expires: Date.now() + this.lifetime(),
    };
    const payload = Buffer.from(JSON.stringify(sealed)).toString('base64url');
    return `${payload}.${this.#sign(payload, caller, call, target)}`;
  }

  /** The state that the call carries, if it carries one. */
  open(caller: Caller, call: Call, target: Target): RequestState | undefined {
    const given = call.params.get('requestState');
    if (!given || given.isNull) return undefined;
    const token = typeof given.value === 'string' ? given.value : '';
    const payload = token.slice(0, Math.max(0, token.indexOf('.')));
    const [actual, expected] = [
      Buffer.from(token),
      Buffer.from(`${payload}.${this.#sign(payload, caller, call, target)}`),
    ];
    if (actual.length !== expected.length || !timingSafeEqual(actual, expected))
      throw invalidState('is not valid for this request');
    const { state, nonce, expires } = JSON.parse(Buffer.from(payload, 'base64url').toString()) as Sealed;
    if (expires < Date.now()) throw invalidState('has expired');
    if (this.#used.has(nonce)) throw invalidState('was already used');
    this.#sweep();
    this.#used.set(nonce, expires);
    return state;
  }

  #sign(payload: string, { user, workspace }: Caller, { method, params }: Call, { placement, name }: Target): string {
    const request = JSON.stringify([
      payload,
      user,
      workspace,
      method,
      placement.server.name,
      placement.server.identity,
      name,
    ]);
    return createHmac('sha256', this.#key)
      .update(request)
      .update(canonical(params.get('arguments')))
      .digest('base64url');
  }

  #sweep(): void {
    const now = Date.now();
    if (now - this.#sweptAt < SWEEP_EVERY) return;
    this.#sweptAt = now;
    for (const [nonce, expires] of this.#used) if (expires < now) this.#used.delete(nonce);
  }
}

export function invalidState(fault: string): RpcError {
  return new RpcError(RpcCode.invalidParams, `The requestState ${fault}. Make the call again without it.`);
}
