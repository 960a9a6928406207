import { scanChildren } from '../../protocol/json-scan.ts';
import { MessageBuffer } from '../../protocol/lines.ts';
import type { InvalidMessage } from '../../protocol/messages.ts';

/** The link passes messages on as the bytes that they came in, and reads only as much of each as it must. */

/** One line with its line break, in the pieces that it arrived in. */
export type Line = readonly Buffer[];

const NEWLINE = 0x0a;
const LINE_BREAK = Buffer.from('\n');

/** The largest message size that a gateway can be configured for. The gateway applies its own limit. */
const MAX_LINE_BYTES = 257 * 1024 * 1024;

/** How every release of the gateway begins a result. An id of another form makes the link read the whole message. */
const RESULT_START = /^\{"jsonrpc":"2\.0","id":(\d+|"[ !#-[\]-~]*"),"result":/;
const RESULT_START_BYTES = 128;

export function lineOf(text: string): Line {
  return [Buffer.from(`${text}\n`)];
}

export function textOf(line: Line): string {
  return (line.length === 1 ? (line[0] as Buffer) : Buffer.concat(line)).toString().trim();
}

/** The id of the request, as JSON, if this line from a gateway is plainly a result. */
export function resultIdOf([first]: Line): string | undefined {
  return RESULT_START.exec((first as Buffer).toString('latin1', 0, RESULT_START_BYTES))?.[1];
}

/** Undefined unless the text is plainly one request. The id is JSON. */
export function requestIn(text: string): { id: string; method: string } | undefined {
  let [id, method] = ['', ''];
  try {
    if (text[0] !== '{') return undefined;
    scanChildren(text, (key, value) => {
      if (key === 'id') id = value;
      else if (key === 'method') method = value;
    });
  } catch {
    return undefined;
  }
  return /^["\d]/.test(id) && /^"[\w/]+"$/.test(method) ? { id, method: method.slice(1, -1) } : undefined;
}

/** Splits a byte stream into lines. Only whole lines are passed on, since a gateway can die in the middle of one. */
export class ByteLineReader {
  readonly #buffer = new MessageBuffer(() => MAX_LINE_BYTES);

  constructor(private readonly onLine: (line: Line | InvalidMessage) => void) {}

  push(chunk: Buffer): void {
    let start = 0;
    for (let end = chunk.indexOf(NEWLINE) + 1; end > 0; end = chunk.indexOf(NEWLINE, start) + 1) {
      const piece = end - start === chunk.length ? chunk : chunk.subarray(start, end);
      start = end;
      if (this.#buffer.isEmpty) this.onLine([piece]);
      else {
        this.#buffer.add(piece);
        this.onLine(this.#buffer.takeBytes());
      }
      if (start === chunk.length) return;
    }
    this.#buffer.add(chunk.subarray(start));
  }

  /** Delivers a last line that has no line break. */
  end(): void {
    if (!this.#buffer.isEmpty) this.push(LINE_BREAK);
  }
}
