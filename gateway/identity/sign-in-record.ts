import type { IncomingMessage } from 'node:http';
import type { RequestOrigin } from '../../protocol/call.ts';
import { credentialOf, type Grant } from './principal.ts';
import { SignInThrottle } from './throttle.ts';

export interface SignInEvent {
  action: 'console.sign-in' | 'sign-in.fail';
  by: Grant | undefined;
  origin: RequestOrigin;
  details?: object;
  isRefused?: boolean;
}

/** Anyone can fail to sign in, and must not be able to push other rows out of the log that way. These are per minute. */
const MAX_FAILURES_OF_ADDRESS = 10;
const MAX_FAILURES = 60;

/** Reports sign-ins to the audit log. */
export class SignInRecord {
  readonly #byAddress: SignInThrottle;
  readonly #inAll = new SignInThrottle(() => MAX_FAILURES, 0);
  #skipped = 0;

  constructor(
    private readonly record: (event: SignInEvent) => void,
    proxies: number,
  ) {
    this.#byAddress = new SignInThrottle(() => MAX_FAILURES_OF_ADDRESS, proxies);
  }

  consoleSignIn(request: IncomingMessage, grant: Grant): void {
    this.record({ action: 'console.sign-in', by: grant, origin: this.#originOf(request, grant) });
  }

  /** Pass the grant if the credential was genuine, but is no longer accepted. */
  failure(request: IncomingMessage, reason: string, grant?: Grant): void {
    const address = this.#byAddress.addressOf(request);
    if (this.#byAddress.refusal(address) ?? this.#inAll.refusal('')) {
      this.#skipped++;
      return;
    }
    this.#byAddress.fail(address);
    this.#inAll.fail('');
    const details = { reason, unrecordedBefore: this.#skipped || undefined };
    this.#skipped = 0;
    this.record({
      action: 'sign-in.fail',
      by: grant,
      origin: this.#originOf(request, grant),
      details,
      isRefused: true,
    });
  }

  #originOf(request: IncomingMessage, grant: Grant | undefined): RequestOrigin {
    return { token: grant ? credentialOf(grant) : null, address: this.#byAddress.clientOf(request) };
  }
}
