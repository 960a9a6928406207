import { StringDecoder } from 'node:string_decoder';
import { stripVTControlCharacters } from 'node:util';
import type { Log } from '../system/log.ts';
import type { Redactor } from '../system/secrets.ts';

const MAX_LINE_LENGTH = 8192;
const MAX_SHOWN_LENGTH = 1000;
const TAIL_LINES = 12;
const MAX_LINES_PER_SECOND = 200;

/**
 * Logs what a local server prints besides protocol messages, at a limited rate, and keeps the last lines for errors.
 */
export class ServerOutput {
  readonly #decoder = new StringDecoder();
  #partial = '';
  #tail: string[] = [];
  #second = 0;
  #logged = 0;

  constructor(
    private readonly log: Log,
    private readonly secrets: Redactor,
    /** Whether the output may mention one user's calls. If so, it goes only to the log and never into errors. */
    private readonly isConfidential: () => boolean,
  ) {}

  stderr(chunk: Buffer): void {
    const lines = (this.#partial + this.#decoder.write(chunk)).split(/\r?\n/);
    this.#partial = (lines.pop() as string).slice(0, MAX_LINE_LENGTH);
    for (const line of lines) this.#stderrLine(line);
  }

  /** Logs a line of stdout that is not a message, such as a banner. */
  stdout(line: string): void {
    this.#write('stdout', line.slice(0, MAX_LINE_LENGTH));
  }

  /** The last lines of stderr. Call this only when the server has exited or the gateway has given up on it. */
  tail(): string {
    this.#stderrLine(this.#partial);
    this.#partial = '';
    return this.isConfidential() ? '' : this.#tail.map((line) => this.#clean(line)).join('\n');
  }

  #stderrLine(whole: string): void {
    if (whole.trim() === '') return;
    const line = whole.slice(0, MAX_LINE_LENGTH);
    this.#tail = [...this.#tail.slice(1 - TAIL_LINES), line];
    this.#write('stderr', line);
  }

  /** Redacts before truncating, so that truncation cannot leave half a secret. */
  #clean(line: string): string {
    return this.secrets.redact(stripVTControlCharacters(line)).slice(0, MAX_SHOWN_LENGTH);
  }

  #write(stream: 'stdout' | 'stderr', line: string): void {
    const second = Math.floor(Date.now() / 1000);
    if (second !== this.#second) {
      this.#second = second;
      this.#logged = 0;
    }
    if (++this.#logged <= MAX_LINES_PER_SECOND) this.log.info({ stream }, this.#clean(line));
    else if (this.#logged === MAX_LINES_PER_SECOND + 1)
      this.log.warn({ stream }, 'Too much output; some is not logged.');
  }
}
