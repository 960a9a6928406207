/**
 * Globs over names and values, which are not paths: `*` matches any characters, slashes too, `?` any one,
 * `[abc]` one of a set and `{a,b}` either. There is no escape character, so `[*]` is a literal star.
 */

export type Matcher = (text: string) => boolean;

const MOST_ALTERNATIVES = 256;

export function isGlob(pattern: string): boolean {
  return /[*?]|\[.+\]|\{[^{}]*,[^{}]*\}/s.test(pattern);
}

function alternatives(pattern: string): string[] {
  const done: string[] = [];
  const pending = [pattern];
  for (let next = pending.pop(); next !== undefined; next = pending.pop()) {
    const text = next;
    const group = /\{([^{}]*,[^{}]*)\}/.exec(text);
    if (!group) done.push(text);
    for (const choice of group?.[1]?.split(',') ?? []) {
      pending.push(text.slice(0, group?.index) + choice + text.slice((group?.index ?? 0) + (group?.[0].length ?? 0)));
    }
    if (done.length + pending.length > MOST_ALTERNATIVES)
      throw new RangeError(`has over ${MOST_ALTERNATIVES} alternatives`);
  }
  return done;
}

/** The source of a regular expression for each stretch between stars. Each has a fixed length. */
function stretches(pattern: string): string[] {
  const sources = [''];
  for (const [token, negated, set] of pattern.matchAll(/\[([!^]?)([^\]]+)\]|./gsu)) {
    if (token === '*') sources.push('');
    else if (token === '?') sources.push(`${sources.pop()}.`);
    else if (set === undefined) sources.push(sources.pop() + token.replace(/[\\^$.+()[\]{}|/]/, '\\$&'));
    else sources.push(`${sources.pop()}[${negated ? '^' : ''}${set.replace(/[\\[^]/g, '\\$&')}]`);
  }
  return sources;
}

/** Takes each stretch at its first place, which never needs undoing: no input can make matching slow. */
function compileOne(pattern: string): Matcher {
  const sources = stretches(pattern);
  const last = sources.length - 1;
  const steps = sources.map((source, at) => new RegExp(at === last ? `${source}$` : source, at === 0 ? 'suy' : 'sug'));
  return (text) => {
    let position = 0;
    for (const [at, step] of steps.entries()) {
      if (sources[at] === '' && last > 0) continue;
      step.lastIndex = position;
      if (!step.test(text)) return false;
      position = step.lastIndex;
    }
    return true;
  };
}

/** A pattern also matches its own text, so a literal that happens to hold brackets still works. */
export function compileGlob(pattern: string): Matcher {
  if (!isGlob(pattern)) return (text) => text === pattern;
  const matchers = alternatives(pattern).map(compileOne);
  return (text) => text === pattern || matchers.some((matches) => matches(text));
}

export function compileGlobs(patterns: string | string[] | undefined): Matcher {
  const matchers = [patterns ?? '*'].flat().map(compileGlob);
  return (text) => matchers.some((matches) => matches(text));
}
