import type { Writable } from 'node:stream';
import { TurnBatcher } from '../system/turn-batcher.ts';
import { limitExceeded } from './errors.ts';
import { type Encoded, type InvalidMessage, unreadable } from './messages.ts';

const NEWLINE = 0x0a;
const BYTES_KEPT_AT_EACH_END = 1024;

export function tooLarge(head: string, tail: string, limit: number): InvalidMessage {
  return unreadable(head, tail, limitExceeded('messageSize', `The message is larger than ${limit} bytes.`));
}

/** Collects the bytes of one message. Past the size limit it keeps only the start and the end, where the id can be. */
export class MessageBuffer {
  #chunks: Buffer[] = [];
  #size = 0;
  #head: Buffer | undefined;

  constructor(private readonly limit: () => number) {}

  get isEmpty(): boolean {
    return this.#size === 0;
  }

  add(chunk: Buffer): void {
    this.#chunks.push(chunk);
    this.#size += chunk.length;
    if (!this.#head && this.#size <= this.limit()) return;
    this.#head ??= Buffer.concat(this.#chunks, Math.min(this.#size, BYTES_KEPT_AT_EACH_END));
    this.#chunks = [Buffer.concat(this.#chunks.slice(-BYTES_KEPT_AT_EACH_END)).subarray(-BYTES_KEPT_AT_EACH_END)];
  }

  /** The text so far, unless it is over the limit. */
  peek(): string | undefined {
    return this.#head ? undefined : Buffer.concat(this.#chunks).toString();
  }

  take(): string | InvalidMessage {
    const taken = this.takeBytes();
    if (!Array.isArray(taken)) return taken;
    return (taken.length === 1 ? (taken[0] as Buffer) : Buffer.concat(taken)).toString();
  }

  takeBytes(): Buffer[] | InvalidMessage {
    const [chunks, head] = [this.#chunks, this.#head];
    this.#chunks = [];
    this.#size = 0;
    this.#head = undefined;
    return head ? tooLarge(head.toString().trimStart(), Buffer.concat(chunks).toString(), this.limit()) : chunks;
  }
}

/** Splits a byte stream into lines, however it is cut into chunks. Blank lines are skipped. */
export class LineReader {
  readonly #buffer: MessageBuffer;

  constructor(
    private readonly limit: () => number,
    private readonly onLine: (line: string | InvalidMessage) => void,
  ) {
    this.#buffer = new MessageBuffer(limit);
  }

  push(chunk: Buffer): void {
    let start = 0;
    for (let end = chunk.indexOf(NEWLINE); end >= 0; end = chunk.indexOf(NEWLINE, start)) {
      if (this.#buffer.isEmpty && end - start <= this.limit()) {
        this.#emit(chunk.toString('utf8', start, end));
      } else {
        this.#buffer.add(chunk.subarray(start, end));
        this.#emit(this.#buffer.take());
      }
      start = end + 1;
    }
    if (start < chunk.length) this.#buffer.add(chunk.subarray(start));
  }

  /** Delivers a last line that has no line break. */
  end(): void {
    if (!this.#buffer.isEmpty) this.#emit(this.#buffer.take());
  }

  /** Delivers the unfinished line now, if `isWhole` says that nothing of it is missing. */
  endLineIf(isWhole: (text: string) => boolean): void {
    const text = this.#buffer.peek();
    if (text !== undefined && isWhole(text)) this.end();
  }

  #emit(line: string | InvalidMessage): void {
    if (typeof line !== 'string' || /\S/.test(line)) this.onLine(line);
  }
}

const MAX_BATCH_LENGTH = 64 * 1024;

/** Writes lines, in batches under load. */
export class LineWriter {
  #batch = '';
  readonly #batcher = new TurnBatcher(() => this.flush());

  constructor(private readonly output: Writable) {}

  write(line: Encoded): void {
    if (typeof line !== 'string') return this.#writeParts(line);
    this.#batch += `${line}\n`;
    if (this.#batch.length > MAX_BATCH_LENGTH) this.flush();
    else this.#batcher.added();
  }

  flush(): void {
    const text = this.#batch;
    this.#batch = '';
    if (text !== '' && this.output.writable) this.output.write(text);
  }

  #writeParts(parts: readonly string[]): void {
    this.flush();
    if (!this.output.writable) return;
    this.output.cork();
    for (const part of [...parts, '\n']) this.output.write(part);
    this.output.uncork();
  }
}
