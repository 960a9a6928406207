import { Readable } from 'node:stream';
import { Dispatcher, fetch } from 'undici';
import type { ResponseBody } from './http-exchange.ts';

/** Answers a request with a body that is already arriving. It opens no connection. */
class Replay extends Dispatcher {
  constructor(
    private readonly body: Readable,
    private readonly encoding: string,
  ) {
    super();
  }

  override dispatch(_options: Dispatcher.DispatchOptions, handler: Dispatcher.DispatchHandler): boolean {
    const { body, encoding } = this;
    handler.onConnect?.(() => body.destroy());
    handler.onHeaders?.(200, [Buffer.from('content-encoding'), Buffer.from(encoding)], () => body.resume(), 'OK');
    body.on('data', (chunk: Buffer) => handler.onData?.(chunk) === false && body.pause());
    body.on('end', () => handler.onComplete?.([]));
    body.on('error', (error) => handler.onError?.(error));
    return true;
  }
}

/**
 * Decodes a compressed body as it is read. The official clients use `fetch`, so its decoders define what must work.
 * Requests do not go through `fetch`, because it is slow. undici's `decompress` interceptor is not used, because it
 * refuses raw deflate and prints a warning that it is experimental.
 */
export async function* decompress(body: ResponseBody, encoding: string): AsyncIterable<Uint8Array> {
  try {
    const response = await fetch('http://localhost/', {
      dispatcher: new Replay(Readable.from(body, { objectMode: false }), encoding),
    });
    if (response.body) yield* response.body;
  } finally {
    body.destroy();
  }
}
