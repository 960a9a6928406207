import type { Dispatcher } from 'undici';
import { Cancellation } from '../protocol/cancellation.ts';

export type ResponseHeaders = Record<string, string | string[] | undefined>;

export interface Response {
  readonly statusCode: number;
  readonly headers: ResponseHeaders;
  readonly body: ResponseBody;
}

export interface ResponseBody extends AsyncIterable<Buffer> {
  /** Whether the server has sent all of it. */
  readonly isComplete: boolean;
  /** Closes the connection, unless the body is complete. A reader gets the error. */
  destroy(error?: Error): void;
}

/** Reading from the socket pauses while this many bytes wait for the reader. */
const HIGH_WATER_MARK = 64 * 1024;

/** One request's handler, and the body of its response. */
class Exchange implements Dispatcher.DispatchHandler, ResponseBody, AsyncIterator<Buffer> {
  isComplete = false;
  #controller: Dispatcher.DispatchController | undefined;
  #error: Error | undefined;
  #chunks: Buffer[] = [];
  #length = 0;
  #wakeReader: (() => void) | undefined;
  onEnd: (() => void) | undefined;

  constructor(
    private readonly resolve: (response: Response) => void,
    private readonly reject: (error: Error) => void,
  ) {}

  onRequestStart(controller: Dispatcher.DispatchController): void {
    this.#controller = controller;
    if (this.#error) controller.abort(this.#error);
  }

  onResponseStart(_controller: unknown, statusCode: number, headers: ResponseHeaders): void {
    if (statusCode >= 200) this.resolve({ statusCode, headers, body: this });
  }

  onResponseData(controller: Dispatcher.DispatchController, chunk: Buffer): void {
    this.#chunks.push(chunk);
    this.#length += chunk.length;
    if (this.#length >= HIGH_WATER_MARK) controller.pause();
    this.#wakeReader?.();
  }

  onResponseEnd(): void {
    this.isComplete = true;
    this.#wakeReader?.();
    this.onEnd?.();
  }

  onResponseError(_controller: unknown, error: Error): void {
    this.#error ??= error;
    this.reject(error);
    this.#wakeReader?.();
    this.onEnd?.();
  }

  destroy(error = new Error('The request was aborted.')): void {
    if (this.#error) return;
    this.#chunks = [];
    this.#length = 0;
    this.onResponseError(undefined, error);
    if (!this.isComplete) this.#controller?.abort(error);
  }

  [Symbol.asyncIterator](): AsyncIterator<Buffer> {
    return this;
  }

  /** Gives everything that has arrived since the last call. What arrived before a connection broke is still given. */
  async next(): Promise<IteratorResult<Buffer>> {
    while (this.#length === 0) {
      if (this.#error) throw this.#error;
      if (this.isComplete) return { done: true, value: undefined };
      await new Promise<void>((resolve) => (this.#wakeReader = resolve));
      this.#wakeReader = undefined;
    }
    const chunks = this.#chunks;
    this.#chunks = [];
    this.#length = 0;
    if (!this.isComplete && !this.#error) this.#controller?.resume();
    return { done: false, value: chunks.length === 1 ? (chunks[0] as Buffer) : Buffer.concat(chunks) };
  }

  /** A `for await` loop calls this when it is left early. */
  async return(): Promise<IteratorResult<Buffer>> {
    this.destroy();
    return { done: true, value: undefined };
  }
}

/**
 * Sends a request, and resolves when the response's headers arrive. undici's own `request` is not used, because the
 * stream and the abort listener that it creates for each response cost more than the rest of a remote call.
 */
export function exchange(
  dispatcher: Dispatcher,
  options: Dispatcher.DispatchOptions,
  signal: AbortSignal | Cancellation,
): Promise<Response> {
  return new Promise((resolve, reject) => {
    if (signal.reason) return reject(signal.reason);
    const handler = new Exchange(resolve, reject);
    const abort = (): void => handler.destroy(signal.reason as Error);
    if (signal instanceof Cancellation) signal.onCancel(abort);
    else {
      signal.addEventListener('abort', abort);
      handler.onEnd = () => signal.removeEventListener('abort', abort);
    }
    dispatcher.dispatch(options, handler);
  });
}
