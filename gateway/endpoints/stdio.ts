import type { Readable, Writable } from 'node:stream';
import { LineReader, LineWriter } from '../../protocol/lines.ts';
import { decodeFromClient, type Encoded, type InvalidMessage } from '../../protocol/messages.ts';
import { InFlightSet } from '../../system/in-flight.ts';
import { deferred } from '../../system/waiting.ts';
import type { ClientStream } from './client-stream.ts';
import type { EndpointAccess } from './context-lease.ts';
import { Session, type SessionServices } from './session.ts';

/** The gateway stops reading requests from a client that has this many bytes of responses unread. */
const PAUSE_THRESHOLD_BYTES = 8 * 1024 * 1024;

/** Serves one client over a pair of streams, with one message per line. */
export class StdioEndpoint implements ClientStream {
  readonly #session: Session;
  readonly #writer: LineWriter;
  readonly #ended = deferred();
  #awaited: { method: string; resolve: () => void } | undefined;
  readonly #answering = new InFlightSet<Promise<void>>();

  constructor(
    private readonly services: SessionServices,
    access: EndpointAccess,
    private readonly input: Readable,
    private readonly output: Writable,
  ) {
    this.#writer = new LineWriter(output);
    this.#session = new Session(services, access, this);
    const reader = new LineReader(
      () => services.limits().messageSize,
      (line) => this.#onLine(line),
    );
    input.on('data', (chunk: Buffer) => reader.push(chunk));
    input.once('end', () => reader.end());
    output.on('drain', () => input.resume());
    for (const event of ['end', 'close', 'error']) input.on(event, () => this.abort());
    output.on('error', () => this.abort());
  }

  /** Resolves when the client has closed its end, or is gone. */
  get ended(): Promise<void> {
    return this.#ended.promise;
  }

  get isOpen(): boolean {
    return this.output.writable;
  }

  get backlog(): number {
    return this.output.destroyed ? 0 : this.output.writableLength;
  }

  send(message: Encoded): void {
    this.#writer.write(message);
    if (this.backlog > PAUSE_THRESHOLD_BYTES) this.input.pause();
  }

  abort(): void {
    this.#session.endInput();
    this.#ended.resolve();
  }

  /** Resolves when the client next sends this notification. */
  waitForNotification(method: string): Promise<void> {
    return new Promise((resolve) => (this.#awaited = { method, resolve }));
  }

  /** Resolves when every request read so far has been answered, and the answers written. */
  async answered(): Promise<void> {
    await Promise.all(this.#answering.values());
    this.#writer.flush();
    if (this.isOpen) await new Promise((written) => this.output.write('', written));
  }

  close(): void {
    this.#session.close();
    this.#writer.flush();
  }

  #onLine(line: string | InvalidMessage): void {
    const received = typeof line === 'string' ? decodeFromClient(line, this.services.limits().nesting) : line;
    if (this.#awaited && 'method' in received && received.method === this.#awaited.method) this.#awaited.resolve();
    const answering = this.#session.receive(received, this).then((answer) => {
      void this.#answering.take(key);
      return answer === undefined ? undefined : this.send(answer);
    });
    const key: number = this.#answering.add(answering);
  }
}
