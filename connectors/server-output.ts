import { StringDecoder } from 'node:string_decoder';
import { stripVTControlCharacters } from 'node:util';
import type { Log } from '../system/log.ts';
import type { Secrets } from '../system/secrets.ts';

const LONGEST_LINE = 8192;
const SHOWN_OF_A_LINE = 1000;
const TAIL_LINES = 12;
const LOGGED_PER_SECOND = 200;

/** What a local server prints besides protocol: logged at a bounded rate, with the end kept for error messages. */
export class ServerOutput {
  readonly #decoder = new StringDecoder();
  #partial = '';
  #tail: string[] = [];
  #second = 0;
  #logged = 0;

  constructor(
    private readonly log: Log,
    private readonly secrets: Secrets,
    /** Whether it may speak of one user's calls, and so is for the log alone. */
    private readonly isConfidential: () => boolean,
  ) {}

  stderr(chunk: Buffer): void {
    const lines = (this.#partial + this.#decoder.write(chunk)).split(/\r?\n/);
    this.#partial = (lines.pop() as string).slice(0, LONGEST_LINE);
    for (const line of lines) this.#stderrLine(line);
  }

  /** A line of stdout that is not a message, such as a banner. */
  stray(line: string): void {
    this.#write('stdout', line.slice(0, LONGEST_LINE));
  }

  /** The last lines of stderr. Call it when the server has ended or is given up on. */
  tail(): string {
    this.#stderrLine(this.#partial);
    this.#partial = '';
    return this.isConfidential() ? '' : this.#tail.map((line) => this.#clean(line)).join('\n');
  }

  #stderrLine(whole: string): void {
    if (whole.trim() === '') return;
    const line = whole.slice(0, LONGEST_LINE);
    this.#tail = [...this.#tail.slice(1 - TAIL_LINES), line];
    this.#write('stderr', line);
  }

  /** Redacts before it cuts, so that no cut leaves half a secret. */
  #clean(line: string): string {
    return this.secrets.redact(stripVTControlCharacters(line)).slice(0, SHOWN_OF_A_LINE);
  }

  #write(stream: 'stdout' | 'stderr', line: string): void {
    const second = Math.floor(Date.now() / 1000);
    if (second !== this.#second) [this.#second, this.#logged] = [second, 0];
    if (++this.#logged <= LOGGED_PER_SECOND) this.log.info({ stream }, this.#clean(line));
    else if (this.#logged === LOGGED_PER_SECOND + 1) this.log.warn({ stream }, 'Too much output; some is not logged.');
  }
}
