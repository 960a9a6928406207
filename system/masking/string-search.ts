const GRAM_LENGTH = 4;
const MAX_STRIDE = 24;
const HASH_BITS = 18;

export interface Match {
  at: number;
  needle: string;
}

/** Reading four characters as one number from a copy is several times faster than reading them from the string. */
const block = Buffer.alloc(16 * 1024);
const blockView = new DataView(block.buffer, block.byteOffset);

/** Copies the low byte of each character, for as many as fit. */
function load(text: string): void {
  block.write(text, 'latin1');
}

/** The hash of four characters of the text that was loaded last. */
function hashAt(at: number): number {
  return Math.imul(blockView.getInt32(at, true), 0x9e3779b1) >>> (32 - HASH_BITS);
}

/**
 * Finds many strings in a long text while reading only a part of it. It looks at four characters in every `stride`.
 * Each needle is long enough that one of those looks must fall inside it.
 */
export class StringSearch {
  readonly #stride: number;
  /** A quick test before `#candidates` is asked. */
  readonly #mayMatch = new Uint8Array(1 << HASH_BITS);
  /** By hash: the needles that hold those four characters, and where. */
  readonly #candidates = new Map<number, Match[]>();

  /** Each needle must have at least four characters. */
  constructor(needles: readonly string[]) {
    this.#stride = needles.reduce((stride, { length }) => Math.min(stride, length - GRAM_LENGTH + 1), MAX_STRIDE);
    for (const needle of needles) {
      // The end of a token is used, because many tokens begin alike.
      const start = needle.length - GRAM_LENGTH - this.#stride + 1;
      load(needle.slice(start));
      for (let at = start; at < start + this.#stride; at++) {
        const hash = hashAt(at - start);
        if (this.#mayMatch[hash]) this.#candidates.get(hash)?.push({ at, needle });
        else this.#candidates.set(hash, [{ at, needle }]);
        this.#mayMatch[hash] = 1;
      }
    }
  }

  /** Every occurrence, overlapping ones too, in no particular order. */
  findAll(text: string): Match[] {
    const matches: Match[] = [];
    const [stride, mayMatch] = [this.#stride, this.#mayMatch];
    for (let start = 0; start <= text.length - GRAM_LENGTH;) {
      const part = text.slice(start, start + block.length);
      load(part);
      let offset = 0;
      for (; offset <= part.length - GRAM_LENGTH; offset += stride) {
        const hash = hashAt(offset);
        if (mayMatch[hash] === 0) continue;
        const position = start + offset;
        for (const { at, needle } of this.#candidates.get(hash) ?? [])
          if (at <= position && text.startsWith(needle, position - at)) matches.push({ at: position - at, needle });
      }
      start += offset;
    }
    return matches;
  }
}
