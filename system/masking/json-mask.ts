import { spellingsInJson } from './spellings.ts';
import { type Match, StringSearch } from './string-search.ts';

/** The marker has no character that JSON or a URL would escape, so it is recognised when a model sends it back. */
const MARKER = 'gateway-masked-secret';
const MASK = new RegExp(`${MARKER}(?::|%3A)[\\w.-]`, 'i');

/** The gateway stores only hashes of the tokens that it issues, so it knows those by their format. */
const OWN_TOKEN = /gw[mo]?_[\w-]{43}(?![\w-])/g;

const ESCAPE = /\\(?:u00[2-7][\da-fA-F]|[\\/])/g;

export interface Credential {
  value: string;
  name: string;
  /** The member who chose the value. It is masked only for them, so that nobody can censor other members' results. */
  member?: string | undefined;
}

export function holdsMask(text: string): boolean {
  return text.includes(MARKER) && MASK.test(text);
}

function maskFor(name: string): string {
  return `[${MARKER}:${name.replace(/[^\w.-]+/g, '-')}]`;
}

/** Matches an escape that could hide one of these secrets. Others, such as Go's for `<`, are common and cost nothing. */
function needlessEscapeOf(secrets: string[]): RegExp {
  const symbols = new Set(`${secrets.join('')}%_-`.replace(/[^ -~]|[A-Za-z\d]/g, ''));
  const lettersAndDigits = '3\\d|[46][1-9a-f]|[57][\\da]';
  const codes = [lettersAndDigits, ...[...symbols].map((symbol) => symbol.charCodeAt(0).toString(16))];
  return new RegExp(`\\\\(?:u00(?:${codes.join('|')})${symbols.has('/') ? '|/' : ''})`, 'i');
}

/** Writes `\u0041` as `A`, and `\/` as `/`. The JSON means the same. */
function withoutNeedlessEscapes(json: string): string {
  return json.replace(ESCAPE, (escape) => JSON.stringify(JSON.parse(`"${escape}"`)).slice(1, -1));
}

/** Returns a test for ascending positions: whether one is inside a JSON string, and not in the middle of an escape. */
function stringPositions(json: string): (position: number) => boolean {
  const special = /["\\]/g;
  let [next, isInString, escapeEnd] = [special.exec(json), false, 0];
  return (position) => {
    for (; next && next.index < position; next = special.exec(json)) {
      if (next[0] === '"') isInString = !isInString;
      else special.lastIndex = escapeEnd = next.index + (json[next.index + 1] === 'u' ? 6 : 2);
    }
    return isInString && position >= escapeEnd;
  };
}

/** Replaces known credentials in JSON text, without parsing it. */
export class JsonMask {
  #spellings = new Map<string, string[]>();
  #credentials = new Map<string, Credential[]>();
  #search: StringSearch | undefined;
  #hidingEscape = needlessEscapeOf([]);

  setCredentials(credentials: readonly Credential[]): void {
    const earlier = this.#spellings;
    this.#spellings = new Map(credentials.map(({ value }) => [value, earlier.get(value) ?? spellingsInJson(value)]));
    this.#credentials = new Map();
    for (const credential of credentials) {
      for (const spelling of this.#spellings.get(credential.value) ?? [])
        this.#credentials.set(spelling, [...(this.#credentials.get(spelling) ?? []), credential]);
    }
    const needles = [...this.#credentials.keys()];
    this.#search = needles.length > 0 ? new StringSearch(needles) : undefined;
    this.#hidingEscape = needlessEscapeOf([...this.#spellings.keys()]);
  }

  /** Returns `json` itself if it holds no credential. Members' own are masked if `mayBeFor` accepts the member. */
  apply(json: string, mayBeFor: (member: string) => boolean): string {
    const text = this.#hidingEscape.test(json) ? withoutNeedlessEscapes(json) : json;
    const matches: (Match & { name: string })[] = [];
    for (const match of this.#search?.findAll(text) ?? []) {
      const credential = this.#credentials.get(match.needle)?.find(({ member }) => !member || mayBeFor(member));
      if (credential) matches.push({ ...match, name: credential.name });
    }
    for (const { 0: needle, index: at } of text.includes('gw') ? text.matchAll(OWN_TOKEN) : []) {
      // A long name of the same shape has no capitals.
      if (/[A-Z]/.test(needle)) matches.push({ at, needle, name: 'gateway-token' });
    }
    if (matches.length === 0) return json;

    const isInString = stringPositions(text);
    let [masked, end] = ['', 0];
    for (const { at, needle, name } of matches.sort((a, b) => a.at - b.at || b.needle.length - a.needle.length)) {
      if (!isInString(at)) continue;
      if (at >= end) masked += text.slice(end, at) + maskFor(name);
      end = Math.max(end, at + needle.length);
    }
    return end === 0 ? json : masked + text.slice(end);
  }
}
