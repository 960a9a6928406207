import { mapInSlices } from '../../../system/time-slices.ts';
import { Bm25 } from './bm25.ts';
import { stepsOf } from './steps.ts';
import { termsOf } from './terms.ts';

/** The text by which one tool is found. */
export interface Searchable {
  name: string;
  server: string;
  description: string;
  /** Its title, and the names of its arguments. */
  details: string;
  /** The descriptions of its arguments, and the values that they offer. */
  arguments?: string;
}

const TOOL_FIELDS = {
  name: { weight: 3, lengthPenalty: 0.5 },
  server: { weight: 1, lengthPenalty: 0 },
  description: { weight: 1, lengthPenalty: 0.5 },
  details: { weight: 0.4, lengthPenalty: 0.75 },
  arguments: { weight: 0.25, lengthPenalty: 0.75 },
};
const SERVER_FIELDS = { about: { weight: 1, lengthPenalty: 0.5 } };

/** What a server says of itself is about all its tools, so it counts for less than a tool's own words. */
const SERVER_WEIGHT = 0.5;
/** Tools that resemble the best matches gain, since they often say the same thing in other words. */
const FEEDBACK = { matches: 5, weight: 0.2 };
/** The best match for one step of a query, against the best match for all of it. */
const STEP_WEIGHT = 2;
/** Enough for a tool that was used before to win among near equals, and never against a clearly better match. */
const FAMILIAR_FACTOR = 1.2;

/** The positions of the highest scores above zero, best first. */
function best(scores: Float64Array, limit: number): number[] {
  const least = Math.max(Number.MIN_VALUE, scores.toSorted().at(-Math.min(limit, scores.length)) ?? 0);
  const found: number[] = [];
  for (let item = 0; item < scores.length; item++) if ((scores[item] as number) >= least) found.push(item);
  return found.toSorted((a, b) => (scores[b] as number) - (scores[a] as number) || a - b).slice(0, limit);
}

function highest(scores: Float64Array): number {
  return scores.reduce((most, score) => Math.max(most, score), 0);
}

/** A name of several words usually begins with a verb. */
async function verbsIn(texts: Searchable[]): Promise<Set<string>> {
  const names = await mapInSlices(texts, ({ name }) => termsOf(name));
  return new Set(names.filter((terms) => terms.length > 1).map(([verb]) => verb as string));
}

/** Ranks tools for a query. */
export class SearchIndex<T> {
  private constructor(
    private readonly items: T[],
    private readonly tools: Bm25<keyof typeof TOOL_FIELDS>,
    private readonly servers: Bm25<keyof typeof SERVER_FIELDS>,
    /** For each item, the position of its server in `servers`. */
    private readonly serverOf: number[],
    private readonly names: string[],
    private readonly verbs: Set<string>,
  ) {}

  /** Builds the index in time slices. `aboutServer` gives a server's description and instructions. */
  static async of<T>(
    items: T[],
    textOf: (item: T) => Searchable,
    aboutServer: (server: string) => string = () => '',
  ): Promise<SearchIndex<T>> {
    const texts = await mapInSlices(items, (item) => ({ arguments: '', ...textOf(item) }));
    const servers = [...new Set(texts.map(({ server }) => server))];
    const positions = new Map(servers.map((server, at) => [server, at]));
    return new SearchIndex(
      items,
      await Bm25.of(texts, TOOL_FIELDS),
      await Bm25.of(
        servers.map((server) => ({ about: aboutServer(server) })),
        SERVER_FIELDS,
      ),
      texts.map(({ server }) => positions.get(server) as number),
      texts.map(({ name }) => name.toLowerCase()),
      await verbsIn(texts),
    );
  }

  /** Returns the best matches first. Items that match nothing are left out, and an exact name match ranks highest. */
  search(query: string, limit: number, isFamiliar?: (item: T) => boolean): T[] {
    const exact = query.trim().toLowerCase();
    const scores = this.#withSteps(query, this.#withFeedback(this.#scores(query))).map((score, item) => {
      const weighted = score > 0 && isFamiliar?.(this.items[item] as T) ? score * FAMILIAR_FACTOR : score;
      return this.names[item] === exact ? weighted + 1000 : weighted;
    });
    return best(scores, limit).map((item) => this.items[item] as T);
  }

  #scores(query: string): Float64Array {
    const ofServers = this.servers.scores(query);
    return this.tools
      .scores(query)
      .map((score, item) => score + SERVER_WEIGHT * (ofServers[this.serverOf[item] as number] as number));
  }

  #withFeedback(scores: Float64Array): Float64Array {
    const gains = new Float64Array(scores.length);
    for (const item of best(scores, FEEDBACK.matches))
      this.tools.addSimilarity(gains, item, FEEDBACK.weight * (scores[item] as number));
    return scores.map((score, item) => (score > 0 ? score + (gains[item] as number) : 0));
  }

  /** Keeps the step with the most or the rarest words from filling the whole answer. */
  #withSteps(query: string, scores: Float64Array): Float64Array {
    const steps = stepsOf(query, this.verbs);
    if (steps.length < 2) return scores;
    let shares = new Float64Array(scores.length);
    for (const ofStep of steps.map((step) => this.#scores(step))) {
      const top = highest(ofStep);
      // Squaring favours each step's best few.
      if (top > 0) shares = shares.map((share, item) => Math.max(share, ((ofStep[item] as number) / top) ** 2));
    }
    const bonus = STEP_WEIGHT * highest(scores);
    return scores.map((score, item) => score + bonus * (shares[item] as number));
  }
}
