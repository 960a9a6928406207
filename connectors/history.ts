import { GatewayError } from '../protocol/errors.ts';
import type { Verdict } from './handshake.ts';

const FIRST_BACKOFF = 1000;
const LONGEST_BACKOFF = 60_000;

/** What is known of a server beyond any one connection to it. */
export class History {
  verdict: Verdict | undefined;
  usesRoots = false;
  /** The tools that have been seen to ask questions. */
  readonly asking = new Set<string>();
  lastUsed: number | undefined;
  lastError: { error: GatewayError; time: number } | undefined;
  /** Whether the last error is how things still stand. */
  isFailing = false;
  #failedStarts = 0;
  #retryAt = 0;

  /** The last failed start, while it is too soon to try again. */
  get backoff(): GatewayError | undefined {
    const wait = this.#retryAt - Date.now();
    if (wait <= 0 || !this.lastError) return undefined;
    const { code, message, details } = this.lastError.error;
    return new GatewayError(code, message, { ...details, retryAfterMs: wait });
  }

  started(verdict: Verdict): void {
    this.verdict = verdict;
    this.forgive();
  }

  failedToStart(error: GatewayError): void {
    this.failed(error);
    // That is no fault of the server's, which must work as soon as the store does.
    if (error.code === 'STORE_UNAVAILABLE') return;
    if (error.code === 'TIMEOUT') this.verdict = undefined;
    this.#retryAt = Date.now() + Math.min(FIRST_BACKOFF * 2 ** this.#failedStarts++, LONGEST_BACKOFF);
  }

  failed(error: GatewayError): void {
    this.lastError = { error, time: Date.now() };
    this.isFailing = true;
  }

  forgive(): void {
    this.isFailing = false;
    this.#failedStarts = this.#retryAt = 0;
  }
}
