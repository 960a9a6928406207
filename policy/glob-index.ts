import { mapInSlices } from '../system/time-slices.ts';

const FRAGMENT_LENGTH = 3;
/** Marks both ends of a text, so that a glob's prefix and suffix count as fragments too. */
const EDGE = '\0';

function fragments(text: string): string[] {
  const found: string[] = [];
  for (let at = 0; at + FRAGMENT_LENGTH <= text.length; at++) found.push(text.slice(at, at + FRAGMENT_LENGTH));
  return found;
}

/** Every run of three characters in a text. */
export function fragmentsIn(text: string): string[] {
  return fragments(EDGE + text + EDGE);
}

/** Fragments that every text which matches this glob has. Whatever follows a set or a choice is left out. */
export function fragmentsRequiredBy(glob: string): string[] {
  const [plain = ''] = (EDGE + glob + EDGE).split(/[[{]/);
  return plain.split(/[*?]/).flatMap(fragments);
}

/** An inverted index. It narrows a search to a few candidates, so that each glob is not tried on every item. */
export class CandidateIndex<T> {
  readonly #byKey = new Map<string, T[]>();

  private constructor(private readonly items: T[]) {}

  static async of<T>(items: T[], keysOf: (item: T) => string[]): Promise<CandidateIndex<T>> {
    const index = new CandidateIndex(items);
    await mapInSlices(items, (item) => {
      for (const key of keysOf(item)) if (!index.#byKey.get(key)?.push(item)) index.#byKey.set(key, [item]);
    });
    return index;
  }

  /** The items with the rarest of these keys. They include every item that has all the keys, perhaps more than once. */
  candidates(keys: string[]): T[] {
    return keys
      .map((key) => this.#byKey.get(key) ?? [])
      .reduce((fewest, items) => (items.length < fewest.length ? items : fewest), this.items);
  }
}
