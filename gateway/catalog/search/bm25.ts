import { mapInSlices } from '../../../system/time-slices.ts';
import { isWithinEdits, relatedTo } from './related.ts';
import { termsOf } from './terms.ts';
import { topicsOf } from './topics.ts';

export interface FieldWeight {
  weight: number;
  /** How much a long field reduces the weight of a match in it, from 0 to 1. */
  lengthPenalty: number;
}

const SATURATION = 2;
const RELATED_WEIGHT = 0.6;
const TOPIC_WEIGHT = 0.7;
const PREFIX_WEIGHT = 0.6;
const TYPO_WEIGHT = 0.6;
const MIN_FUZZY_LENGTH = 4;
const MAX_FIELD_LENGTH = 4000;
const MAX_QUERY_TERMS = 64;
const MAX_VARIANTS = 12;
/** Two documents are compared by this many of the first one's most telling terms. */
const KEY_TERMS = 24;

interface Postings {
  items: number[];
  /** The term's saturated frequency in each item. */
  weights: number[];
}

/**
 * A BM25 index over weighted fields. A word of the query also matches synonyms, its topic, longer and shorter forms, and
 * typos. Documents are known by their position.
 */
export class Bm25<Field extends string> {
  readonly #postings = new Map<string, Postings>();
  /** The vocabulary by its first letter, which a typo seldom changes. */
  readonly #byInitial = new Map<string, string[]>();
  /** The length of each document's vector of weighted terms. */
  #norms = new Float64Array();
  #averageLengths: number[] = [];
  readonly #fields: [Field, FieldWeight][];

  private constructor(
    private readonly documents: Record<Field, string>[],
    weights: Record<Field, FieldWeight>,
  ) {
    this.#fields = Object.entries(weights) as [Field, FieldWeight][];
  }

  static async of<Field extends string>(
    documents: Record<Field, string>[],
    weights: Record<Field, FieldWeight>,
  ): Promise<Bm25<Field>> {
    const index = new Bm25(documents, weights);
    await index.#build();
    return index;
  }

  async #build(): Promise<void> {
    const terms = await mapInSlices(this.documents, (document) => this.#termsByField(document));
    this.#averageLengths = this.#fields.map(
      (_field, at) => terms.reduce((sum, each) => sum + (each[at]?.length ?? 0), 0) / this.size || 1,
    );
    await mapInSlices(terms, (each, item) => {
      for (const [term, weight] of this.#weighted(each)) this.#add(term, item, weight);
    });
    const squares = new Float64Array(this.size);
    await mapInSlices(this.#postings, ([term, { items, weights }]) => {
      const rarity = this.#rarity(term);
      items.forEach(
        (item, at) => (squares[item] = (squares[item] as number) + (rarity * (weights[at] as number)) ** 2),
      );
    });
    this.#norms = squares.map(Math.sqrt);
  }

  get size(): number {
    return this.documents.length;
  }

  /** Each document's score. It is zero for one that matches nothing. */
  scores(query: string): Float64Array {
    const scores = new Float64Array(this.size);
    const best = new Float64Array(this.size);
    for (const term of [...new Set(termsOf(query.slice(0, MAX_FIELD_LENGTH)))].slice(0, MAX_QUERY_TERMS)) {
      // A rare synonym must not score higher than the common word that was asked for.
      const ceiling = this.#postings.has(term) ? this.#rarity(term) : Infinity;
      best.fill(0);
      for (const [variant, weight] of this.#variants(term)) {
        const { items, weights } = this.#postings.get(variant) as Postings;
        const factor = weight * Math.min(ceiling, this.#rarity(variant));
        for (let at = 0; at < items.length; at++) {
          const [item, score] = [items[at] as number, factor * (weights[at] as number)];
          const gain = score - (best[item] as number);
          if (gain <= 0) continue;
          best[item] = score;
          scores[item] = (scores[item] as number) + gain;
        }
      }
    }
    return scores;
  }

  /** Adds to each other document's total its cosine similarity to this one, times `factor`. */
  addSimilarity(totals: Float64Array, document: number, factor: number): void {
    const keyTerms = [...this.#weighted(this.#termsByField(this.documents[document] as Record<Field, string>))]
      .map(([term, weight]) => ({ term, weight: weight * this.#rarity(term) }))
      .toSorted((a, b) => b.weight - a.weight)
      .slice(0, KEY_TERMS);
    for (const { term, weight } of keyTerms) {
      const { items, weights } = this.#postings.get(term) as Postings;
      const own = (factor * weight * this.#rarity(term)) / (this.#norms[document] as number);
      items.forEach((item, at) => {
        if (item !== document)
          totals[item] = (totals[item] as number) + (own * (weights[at] as number)) / (this.#norms[item] as number);
      });
    }
  }

  #termsByField(document: Record<Field, string>): string[][] {
    return this.#fields.map(([field]) => termsOf(document[field].slice(0, MAX_FIELD_LENGTH)));
  }

  /** The saturated frequency of each of a document's terms. */
  #weighted(termsByField: string[][]): Map<string, number> {
    const frequencies = new Map<string, number>();
    for (const [at, [, { weight, lengthPenalty }]] of this.#fields.entries()) {
      const own = termsByField[at] as string[];
      const step = weight / (1 - lengthPenalty + (lengthPenalty * own.length) / (this.#averageLengths[at] as number));
      for (const term of own) frequencies.set(term, (frequencies.get(term) ?? 0) + step);
    }
    for (const [term, frequency] of frequencies) frequencies.set(term, frequency / (frequency + SATURATION));
    return frequencies;
  }

  #add(term: string, item: number, weight: number): void {
    let postings = this.#postings.get(term);
    if (!postings) {
      postings = { items: [], weights: [] };
      this.#postings.set(term, postings);
      const initial = term[0] as string;
      if (term.length >= MIN_FUZZY_LENGTH - 1 && !this.#byInitial.get(initial)?.push(term))
        this.#byInitial.set(initial, [term]);
    }
    postings.items.push(item);
    postings.weights.push(weight);
  }

  #rarity(term: string): number {
    const count = this.#postings.get(term)?.items.length ?? 0;
    return Math.log(1 + (this.size - count + 0.5) / (count + 0.5));
  }

  /** The indexed terms that match one term of the query, each with its weight. */
  #variants(term: string): [string, number][] {
    const isKnown = this.#postings.has(term);
    const variants: [string, number][] = isKnown ? [[term, 1]] : [];
    for (const other of relatedTo(term)) if (this.#postings.has(other)) variants.push([other, RELATED_WEIGHT]);
    for (const topic of topicsOf(term)) if (this.#postings.has(topic)) variants.push([topic, TOPIC_WEIGHT]);
    if (term.length < MIN_FUZZY_LENGTH) return variants;
    const maxTypos = term.length >= 8 ? 2 : 1;
    const edits = isKnown || variants.length > 0 ? 0 : maxTypos;
    const inexact: [string, number][] = [];
    for (const other of this.#byInitial.get(term[0] as string) ?? []) {
      if (other === term) continue;
      if (other.length >= MIN_FUZZY_LENGTH && (other.startsWith(term) || term.startsWith(other)))
        inexact.push([other, PREFIX_WEIGHT]);
      else if (edits > 0 && isWithinEdits(term, other, edits)) inexact.push([other, TYPO_WEIGHT]);
    }
    const distance = ([other]: [string, number]): number => Math.abs(other.length - term.length);
    return [...variants, ...inexact.toSorted((a, b) => distance(a) - distance(b)).slice(0, MAX_VARIANTS)];
  }
}
