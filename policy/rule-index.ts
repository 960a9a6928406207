import type { Rule } from './file.ts';
import { literalStart } from './glob.ts';

/** Values by a text, found by any text that begins with it. */
class ByStart<T> {
  readonly #values = new Map<string, T>();
  readonly #lengths = new Set<number>();

  /** The value for this start, which `create` makes the first time. */
  at(start: string, create: () => T): T {
    const value = this.#values.get(start) ?? create();
    this.#values.set(start, value);
    this.#lengths.add(start.length);
    return value;
  }

  find(text: string): T[] {
    const found: T[] = [];
    for (const length of this.#lengths) {
      const value = length <= text.length ? this.#values.get(text.slice(0, length)) : undefined;
      if (value) found.push(value);
    }
    return found;
  }
}

/** The positions of rules, by the start of their server's glob and then of their name's. */
type Index = ByStart<ByStart<number[]>>;

const indexes = new WeakMap<Rule[], Index>();

function indexOf(rules: Rule[]): Index {
  const index: Index = new ByStart();
  for (const [at, { written }] of rules.entries()) {
    const { server, tool, prompt } = written.match ?? {};
    const byName = index.at(literalStart(server), () => new ByStart());
    byName.at(literalStart(tool ?? prompt), () => []).push(at);
  }
  indexes.set(rules, index);
  return index;
}

/**
 * The rules that match this server and name, in their order. Only those whose globs begin suitably are tried, so listing
 * many tools under many rules does not compare each with each.
 */
export function rulesMatching(rules: Rule[], server: string, name: string): Rule[] {
  const matching: number[] = [];
  for (const byName of (indexes.get(rules) ?? indexOf(rules)).find(server))
    for (const positions of byName.find(name))
      for (const at of positions) {
        const rule = rules[at] as Rule;
        if (rule.matchesServer(server) && rule.matchesName(name)) matching.push(at);
      }
  return matching.toSorted((a, b) => a - b).map((at) => rules[at] as Rule);
}
