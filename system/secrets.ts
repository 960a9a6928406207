export const REDACTED = '[redacted]';

const SHORTEST = 6;
const TRACKED = 12;
const LONGEST_PIECE = 8192;
const PIECES = new RegExp(`.{1,${LONGEST_PIECE}}`, 'gs');

/** Names of variables, headers and arguments whose values are secret whatever they look like. */
const SECRET_NAME =
  /(?:secret|passw(?:or)?d|passphrase|credentials?|authorization|cookie|token|(?:api|access|private|secret|signing)[-_]?key|(?:^|[-_])(?:key|pass|pwd|auth|pat))$/i;

export function isSecretName(name: string): boolean {
  return SECRET_NAME.test(name);
}

/** Credentials that show what they are. The first group is kept. */
const SECRET_SHAPES = [
  /(\b(?:Bearer|Basic) )(?=[\w.~+/=-]*[\d=_])[\w.~+/=-]{8,}/g,
  /(:\/\/[^\s/:@"\\]{0,256}:)[^\s/@"\\]{1,256}(?=@)/g,
  /([?&][\w-]{0,32}(?:token|key|secret|password|signature|sig|code)=)[^\s&"\\]+/gi,
  /()\b(?:gw[mo]_|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|sk-|[sr]k_live_)[\w-]{16,}/g,
  /()\bAKIA[A-Z0-9]{16}\b/g,
  /()(?<![\w-])eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,}/g,
  /()-----BEGIN [A-Z ]{0,32}PRIVATE KEY-----[^"]*?(?:-----END [A-Z ]{0,32}PRIVATE KEY-----|(?=")|$)/g,
];

const ANY_SHAPE = new RegExp(SECRET_SHAPES.map((shape) => shape.source).join('|'), 'i');

/** Also covers the forms that a value takes in JSON, in a URL, and line by line. */
function patternOf(values: string[]): RegExp | null {
  const forms = values.flatMap((value) => {
    const inUrl = new URLSearchParams({ value }).toString().slice('value='.length);
    return [value, JSON.stringify(value).slice(1, -1), inUrl, inUrl.replaceAll('+', '%20'), ...value.split(/\r?\n/)];
  });
  const sources = [...new Set(forms)]
    .filter((form) => form.length >= SHORTEST)
    .toSorted((a, b) => b.length - a.length)
    // A regular expression cannot hold an unbounded literal, so a long value is matched piece by piece.
    .flatMap((form) =>
      form.length > LONGEST_PIECE ? (form.match(PIECES) ?? []).filter((piece) => piece.length >= SHORTEST) : form,
    )
    .map((form) => form.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&'));
  return sources.length > 0 ? new RegExp(sources.join('|'), 'g') : null;
}

/** Knows the secrets this process has handled, and takes them out of text that is logged, stored or shown. */
export class Secrets {
  readonly #known = new Set<string>();
  readonly #tracked = new Map<string, string[]>();
  #pattern: RegExp | null | undefined;

  add(value: string): void {
    if (this.#known.has(value)) return;
    this.#known.add(value);
    this.#pattern = undefined;
  }

  /** For tokens, which are replaced again and again: only the latest few of each holder are remembered. */
  track(holder: string, values: string[]): void {
    const earlier = this.#tracked.get(holder) ?? [];
    if (values.every((value) => earlier.includes(value))) return;
    this.#tracked.set(holder, [...new Set([...values, ...earlier])].slice(0, TRACKED));
    this.#pattern = undefined;
  }

  redact(text: string): string {
    if (this.#pattern === undefined) this.#pattern = patternOf([...this.#known, ...[...this.#tracked.values()].flat()]);
    const clean = this.#pattern ? text.replace(this.#pattern, REDACTED) : text;
    if (!ANY_SHAPE.test(clean)) return clean;
    return SECRET_SHAPES.reduce((partly, shape) => partly.replace(shape, `$1${REDACTED}`), clean);
  }

  /** A copy of a JSON value with every string in it redacted. */
  redactAll<T>(value: T): T {
    const text = JSON.stringify(value, (_key, item: unknown) => (typeof item === 'string' ? this.redact(item) : item));
    return JSON.parse(text) as T;
  }
}
