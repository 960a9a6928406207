/** Which secrets can be masked without changing ordinary text, and how each may be written in a JSON message. */

const MIN_LENGTH = 8;
const LONG_ENOUGH = 16;
const MAX_WORD_LENGTH = 20;
const MIN_DISTINCT_CHARACTERS = 5;

/** A path, a URL without a password, an e-mail address or a host name. People keep these in the vault too. */
const ADDRESS = /^(?:[a-z][\w+.-]*:\/\/[^@\s]*|[\w.~:-]*[\\/][\w.~:\\/-]*|(?:[\w.+-]+@)?[\w.-]+\.[a-z]{2,}(?::\d+)?)$/i;

/** How often the text changes between words, capitals, digits and symbols. A random text does so often. */
function countChanges(text: string): number {
  const words = text.split(/[-_. ]+/).filter(Boolean);
  return words.reduce(
    (sum, word) => sum + (word.match(/[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[^A-Za-z\d]+/g)?.length ?? 1) - 1,
    0,
  );
}

/** Whether a part of a value is neither a word nor a number, as a part of almost every generated key is. */
export function hasRandomPart(value: string): boolean {
  return value.split(/[^A-Za-z\d]+/).some((piece) => piece.length > MAX_WORD_LENGTH || countChanges(piece) >= 4);
}

/** Whether a value is too unusual to occur by chance. `postgres` and `us-east-1` are not. */
export function isUnusual(value: string): boolean {
  if (value.length < MIN_LENGTH || new Set(value).size < MIN_DISTINCT_CHARACTERS) return false;
  if (value.length < 4096 && ADDRESS.test(value)) return hasRandomPart(value);
  if (/^(?:[A-Z]?[a-z]+|[A-Z]+)$/.test(value)) return value.length > MAX_WORD_LENGTH;
  return value.length >= LONG_ENOUGH || countChanges(value) >= (value.length >= 10 ? 3 : 5);
}

/** The value, and the parts that are as secret as the whole: a URL's password, a header's token, a private key's lines. */
function secretParts(value: string): string[] {
  const password = URL.parse(value)?.password ?? '';
  const decoded = new URLSearchParams(`p=${password.replaceAll('+', '%2B').replaceAll('&', '%26')}`).get('p') ?? '';
  const lines = value.split(/\r?\n|\\n/).filter((line) => /^[\w+/=]{32,}$/.test(line));
  return [value, value.trim(), value.replace(/^(?:Bearer|Basic|token) +/i, ''), password, decoded, ...lines];
}

function urlSpellings(text: string): string[] {
  const inForm = new URLSearchParams({ v: text }).toString().slice('v='.length);
  const inComponent = encodeURIComponent(Buffer.from(text).toString());
  const strict = inComponent.replace(/[!'()*]/g, (one) => `%${one.charCodeAt(0).toString(16).toUpperCase()}`);
  const all = [inForm, inComponent, strict, strict.replaceAll('%20', '+'), strict.replaceAll('%2F', '/')];
  return [...all, ...all.map((one) => one.replace(/%[\dA-F]{2}/g, (escape) => escape.toLowerCase()))];
}

function escaped(text: string, characters: RegExp, inCapitals = false): string {
  return text.replace(characters, (one) => {
    const digits = one.charCodeAt(0).toString(16).padStart(4, '0');
    return `\\u${inCapitals ? digits.toUpperCase() : digits}`;
  });
}

/** Inside a JSON string whose ASCII characters have no needless escapes. */
function plainJsonSpellings(text: string): string[] {
  const plain = JSON.stringify(text).slice(1, -1);
  return [plain, escaped(plain, /[^\0-\x7f]/g), escaped(plain, /[^\0-\x7f]/g, true)];
}

/** As the JSON libraries of JavaScript, Python, PHP, Go, Java and .NET write it. */
function jsonSpellings(text: string): string[] {
  const [plain = '', ascii = '', capitals = ''] = plainJsonSpellings(text);
  const inDotNet = escaped(capitals.replaceAll('\\"', '\\u0022'), /[<>&'+`]/g, true);
  return [plain, ascii, ascii.replaceAll('/', '\\/'), escaped(plain, /[<>&]/g), escaped(plain, /[<>&=']/g), inDotNet];
}

/** The texts to look for in a message. A tool's text is often JSON itself, so a secret may be escaped twice. */
export function spellingsInJson(value: string): string[] {
  const parts = [...new Set(secretParts(value))].filter(isUnusual);
  const inText = new Set(parts.flatMap((part) => [part, ...urlSpellings(part), ...jsonSpellings(part)]));
  return [...new Set([...inText].flatMap(plainJsonSpellings))];
}
