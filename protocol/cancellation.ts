import { GatewayError } from './errors.ts';

export function cancelled(reason = 'The request was cancelled.'): GatewayError {
  return new GatewayError('CANCELLED', reason);
}

/** The abort signal of one request. It replaces `AbortController`, which costs several microseconds for each call. */
export class Cancellation {
  reason: Error | undefined;
  #listeners: ((reason: Error) => void)[] | undefined;
  #controller: AbortController | undefined;

  /** The same cancellation, for an API that takes an `AbortSignal`. */
  get signal(): AbortSignal {
    if (!this.#controller) {
      const controller = (this.#controller = new AbortController());
      this.onCancel((reason) => controller.abort(reason));
    }
    return this.#controller.signal;
  }

  cancel(reason: Error = cancelled()): void {
    if (this.reason) return;
    this.reason = reason;
    const listeners = this.#listeners;
    this.#listeners = undefined;
    for (const listener of listeners ?? []) listener(reason);
  }

  /** Runs at once if already cancelled. A listener lives as long as the request, so none is ever removed. */
  onCancel(listener: (reason: Error) => void): void {
    if (this.reason) listener(this.reason);
    else (this.#listeners ??= []).push(listener);
  }

  /** Stops waiting when cancelled. The work itself goes on. */
  race<T>(work: Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      work.then(resolve, reject);
      this.onCancel(reject);
    });
  }
}
