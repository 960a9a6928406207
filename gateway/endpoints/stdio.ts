import type { Readable, Writable } from 'node:stream';
import { LineReader, LineWriter } from '../../protocol/lines.ts';
import { decodeFromClient, type InvalidMessage } from '../../protocol/messages.ts';
import { Roll } from '../../system/under-way.ts';
import { deferred } from '../../system/waiting.ts';
import type { Gateway } from '../gateway.ts';
import type { Outlet } from './outlet.ts';
import type { Access } from './seat.ts';
import { Session } from './session.ts';

/** No more requests are read from a client that has this much of our answers unread. */
const PAUSE_PAST = 8 * 1024 * 1024;

/** Serves one client over a pair of streams, one message a line. */
export class StdioEndpoint implements Outlet {
  readonly #session: Session;
  readonly #writer: LineWriter;
  readonly #ended = deferred();
  #awaited: { method: string; resolve: () => void } | undefined;
  readonly #answering = new Roll<Promise<void>>();

  constructor(
    private readonly gateway: Gateway,
    access: Access,
    private readonly input: Readable,
    private readonly output: Writable,
  ) {
    this.#writer = new LineWriter(output);
    this.#session = new Session(gateway, access, this);
    const reader = new LineReader(
      () => gateway.limits.messageSize,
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

  send(text: string): void {
    this.#writer.write(text);
    if (this.backlog > PAUSE_PAST) this.input.pause();
  }

  abort(): void {
    this.#session.endInput();
    this.#ended.resolve();
  }

  /** Resolves when the client next sends this notification. */
  heard(method: string): Promise<void> {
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
    const received = typeof line === 'string' ? decodeFromClient(line, this.gateway.limits.nesting) : line;
    if (this.#awaited && 'method' in received && received.method === this.#awaited.method) this.#awaited.resolve();
    const answering = this.#session.receive(received, this).then((answer) => {
      void this.#answering.take(key);
      return answer === undefined ? undefined : this.send(answer);
    });
    const key: number = this.#answering.add(answering);
  }
}
