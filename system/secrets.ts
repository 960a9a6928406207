export const REDACTED = '[redacted]';

const SHORTEST = 6;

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
  /()\b(?:gh[pousr]_|github_pat_|glpat-|xox[abprs]-|sk-|[sr]k_live_)[\w-]{16,}/g,
  /()\bAKIA[A-Z0-9]{16}\b/g,
  /()(?<![\w-])eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,}/g,
  /()-----BEGIN [A-Z ]{0,32}PRIVATE KEY-----[^"]*?(?:-----END [A-Z ]{0,32}PRIVATE KEY-----|(?=")|$)/g,
];

const ANY_SHAPE = new RegExp(SECRET_SHAPES.map((shape) => shape.source).join('|'), 'i');

/** Knows the secrets this process has handled, and takes them out of text that is logged, stored or shown. */
export class Secrets {
  readonly #known = new Set<string>();
  #pattern: RegExp | undefined;

  /** Also covers the forms the value takes in JSON, in a URL, and line by line. */
  add(value: string): void {
    const lines = value.includes('\n') ? value.split(/\r?\n/) : [];
    const inUrl = new URLSearchParams({ value }).toString().slice('value='.length);
    for (const form of [value, JSON.stringify(value).slice(1, -1), inUrl, inUrl.replaceAll('+', '%20'), ...lines]) {
      if (form.length < SHORTEST || this.#known.has(form)) continue;
      this.#known.add(form);
      this.#pattern = undefined;
    }
  }

  redact(text: string): string {
    let clean = text;
    if (this.#known.size > 0) {
      this.#pattern ??= new RegExp(
        [...this.#known]
          .toSorted((a, b) => b.length - a.length)
          .map((secret) => secret.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&'))
          .join('|'),
        'g',
      );
      clean = clean.replace(this.#pattern, REDACTED);
    }
    if (!ANY_SHAPE.test(clean)) return clean;
    return SECRET_SHAPES.reduce((partly, shape) => partly.replace(shape, `$1${REDACTED}`), clean);
  }

  /** A copy of a JSON value with every string in it redacted. */
  redactAll<T>(value: T): T {
    const text = JSON.stringify(value, (_key, item: unknown) => (typeof item === 'string' ? this.redact(item) : item));
    return JSON.parse(text) as T;
  }
}
