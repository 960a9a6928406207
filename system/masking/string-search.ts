const GRAM_LENGTH = 4;
const MAX_STRIDE = 24;
const HASH_BITS = 18;

export interface Match {
  at: number;
  needle: string;
}

function hashAt(text: string, at: number): number {
  const gram =
    text.charCodeAt(at) ^
    (text.charCodeAt(at + 1) << 8) ^
    (text.charCodeAt(at + 2) << 16) ^
    (text.charCodeAt(at + 3) << 24);
  return Math.imul(gram, 0x9e3779b1) >>> (32 - HASH_BITS);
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
      for (let back = 0; back < this.#stride; back++) {
        const at = needle.length - GRAM_LENGTH - back;
        const hash = hashAt(needle, at);
        if (this.#mayMatch[hash]) this.#candidates.get(hash)?.push({ at, needle });
        else this.#candidates.set(hash, [{ at, needle }]);
        this.#mayMatch[hash] = 1;
      }
    }
  }

  /** Every occurrence, overlapping ones too, in no particular order. */
  findAll(text: string): Match[] {
    const matches: Match[] = [];
    const [stride, mayMatch, last] = [this.#stride, this.#mayMatch, text.length - GRAM_LENGTH];
    for (let position = 0; position <= last; position += stride) {
      const hash = hashAt(text, position);
      if (mayMatch[hash] === 0) continue;
      for (const { at, needle } of this.#candidates.get(hash) ?? [])
        if (at <= position && text.startsWith(needle, position - at)) matches.push({ at: position - at, needle });
    }
    return matches;
  }
}
