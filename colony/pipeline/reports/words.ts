import { stemmer } from 'stemmer';

const COMMON = new Set('and are but can for from has have into not should that the this when will with'.split(' '));

/** The beginning of a text says what it is about. */
const MOST_READ = 4000;

export function wordsOf(text: string): Set<string> {
  const words =
    text
      .slice(0, MOST_READ)
      .replace(/(\p{Ll})(\p{Lu})/gu, '$1 $2')
      .toLowerCase()
      .match(/[\p{L}\p{N}]{3,}/gu) ?? [];
  return new Set(words.filter((word) => !COMMON.has(word)).map((word) => stemmer(word)));
}

/** The cosine of two sets: 0 with no word in common, and 1 with the same words. */
export function likeness(one: Set<string>, other: Set<string>): number {
  const shared = [...one].filter((word) => other.has(word)).length;
  return shared === 0 ? 0 : shared / Math.sqrt(one.size * other.size);
}
