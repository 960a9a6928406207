/**
 * Globs over names and values, which are not paths: `*` matches any characters, slashes too, `?` any one,
 * `[abc]` one of a set and `{a,b}` either. There is no escape character, so `[*]` is a literal star.
 */

export type Matcher = (text: string) => boolean;

const MAX_ALTERNATIVES = 256;

export function isGlob(pattern: string): boolean {
  return /[*?]|\[.+\]|\{[^{}]*,[^{}]*\}/s.test(pattern);
}

/** A set, or one character. */
const TOKEN = /\[[!^]?[^\]]+\]|./gsu;

/** The innermost pair of braces that holds a comma. */
function firstChoice(tokens: string[]): { open: number; close: number } | undefined {
  let open = -1;
  for (const [at, token] of tokens.entries()) {
    if (token === '{') open = at;
    if (token !== '}') continue;
    if (open >= 0 && tokens.slice(open, at).includes(',')) return { open, close: at };
    open = -1;
  }
  return undefined;
}

function alternatives(pattern: string): string[][] {
  const done: string[][] = [];
  const pending: string[][] = [pattern.match(TOKEN) ?? []];
  for (let tokens = pending.pop(); tokens; tokens = pending.pop()) {
    const choice = firstChoice(tokens);
    if (!choice) done.push(tokens);
    for (let start = (choice?.open ?? 0) + 1, at = start; choice && at <= choice.close; at++) {
      if (at < choice.close && tokens[at] !== ',') continue;
      pending.push([...tokens.slice(0, choice.open), ...tokens.slice(start, at), ...tokens.slice(choice.close + 1)]);
      start = at + 1;
    }
    if (done.length + pending.length > MAX_ALTERNATIVES) throw new RangeError('The glob has too many alternatives.');
  }
  return done;
}

/** Returns a regular expression's source for each segment between stars. Each segment matches a fixed length. */
function segmentSources(tokens: string[]): string[] {
  const sources = [''];
  for (const token of tokens) {
    const [, negated, set] = /^\[([!^]?)(.+)\]$/s.exec(token) ?? [];
    if (token === '*') sources.push('');
    else if (token === '?') sources.push(`${sources.pop()}.`);
    else if (set === undefined) sources.push(sources.pop() + token.replace(/[\\^$.+()[\]{}|/]/, '\\$&'));
    else sources.push(`${sources.pop()}[${negated ? '^' : ''}${set.replace(/[\\[^]/g, '\\$&')}]`);
  }
  return sources;
}

/** Matches each segment at its first possible position. That needs no backtracking, so no input can make it slow. */
function compileOne(tokens: string[], flags: string): Matcher {
  const sources = segmentSources(tokens);
  const last = sources.length - 1;
  const steps = sources.map(
    (source, at) => new RegExp(at === last ? `${source}$` : source, flags + (at === 0 ? 'y' : 'g')),
  );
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

/** Most patterns have only stars, and need no regular expression. Patterns with surrogates still use one. */
const ONLY_STARS = /^[^?[{\uD800-\uDFFF]*$/;

function compileStars(pattern: string): Matcher {
  const middle = pattern.split('*');
  const [start, end] = [middle.shift() as string, middle.pop() as string];
  return (text) => {
    if (!text.startsWith(start) || !text.endsWith(end)) return false;
    let position = start.length;
    for (const segment of middle) {
      position = text.indexOf(segment, position);
      if (position < 0) return false;
      position += segment.length;
    }
    return position <= text.length - end.length;
  };
}

/** A pattern also matches its own text, so a literal that happens to hold brackets still works. */
export function compileGlob(pattern: string, { ignoresCase = false } = {}): Matcher {
  if (!isGlob(pattern) && !ignoresCase) return (text) => text === pattern;
  if (ONLY_STARS.test(pattern) && !ignoresCase) return compileStars(pattern);
  const matchers = alternatives(pattern).map((tokens) => compileOne(tokens, ignoresCase ? 'sui' : 'su'));
  return (text) => text === pattern || matchers.some((matches) => matches(text));
}

export function compileGlobs(patterns: string | string[] | undefined): Matcher {
  if (!Array.isArray(patterns)) return compileGlob(patterns ?? '*');
  const matchers = patterns.map((pattern) => compileGlob(pattern));
  return (text) => matchers.some((matches) => matches(text));
}

/** The text with which every match of these patterns begins. */
export function literalStart(patterns: string | string[] = '*'): string {
  const [first = '', ...others] = [patterns].flat().map((pattern) => pattern.split(/[*?[{]/, 1)[0] as string);
  let length = 0;
  while (length < first.length && others.every((other) => other[length] === first[length])) length++;
  return first.slice(0, length);
}

/** The pattern that matches only this text. */
export function escapeGlob(text: string): string {
  return isGlob(text) ? text.replace(/[*?[{]/g, '[$&]') : text;
}
