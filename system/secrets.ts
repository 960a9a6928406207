import { type Credential, JsonMask } from './masking/json-mask.ts';

export const REDACTED = '[redacted]';

const MIN_SECRET_LENGTH = 6;
const MAX_TOKENS_PER_HOLDER = 12;
const MAX_PIECE_LENGTH = 8192;
const PIECES = new RegExp(`.{1,${MAX_PIECE_LENGTH}}`, 'gs');

/** Names of variables, headers and arguments whose values are secret whatever they look like. */
const SECRET_NAME =
  /(?:secret|passw(?:or)?d|passphrase|credentials?|authorization|cookie|token|(?:api|access|private|secret|signing)[-_]?key|(?:^|[-_])(?:key|pass|pwd|auth|pat))$/i;

export function isSecretName(name: string): boolean {
  return SECRET_NAME.test(name);
}

/** Credentials that can be recognised by their format. The first group of each pattern is not redacted. */
const SECRET_SHAPES = [
  /(\b(?:Bearer|Basic) )(?=[\w.~+/=-]*[\d=_])[\w.~+/=-]{8,}/g,
  /(:\/\/[^\s/:@"\\]{0,256}:)[^\s/@"\\]{1,256}(?=@)/g,
  /([?&](?:[\w-]{0,32}(?:token|key|secret|password|signature)|sig|(?:auth|authorization|device)?[-_]?code)=)[^\s&"\\]+/gi,
  /()\b(?:gw[mor]_|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|[sr]k_live_)[\w-]{16,}/g,
  // Ordinary names begin with "sk-" too, but have no digit or capital.
  /()\bsk-(?=[\w-]{0,200}[\dA-Z])[\w-]{16,}/g,
  /()\bAKIA[A-Z0-9]{16}\b/g,
  /()(?<![\w-])eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,}/g,
  // A whole private key, and one that was cut short. Its line breaks may be JSON escapes.
  /()-----BEGIN [A-Z ]{0,32}PRIVATE KEY-----(?:[\w+/=\s\\:,]|-(?!--)){0,16384}-----END [A-Z ]{0,32}PRIVATE KEY-----/g,
  /()-----BEGIN [A-Z ]{0,32}PRIVATE KEY-----(?:(?:\s|\\[nr]){1,16}[\w+/=]{16,}){1,256}/g,
];

const ANY_SHAPE = new RegExp(SECRET_SHAPES.map((shape) => shape.source).join('|'), 'i');

/** The usual form of an issuer's token. Other text is not masked: a hostile issuer could use that to hide a command. */
const OPAQUE_TOKEN = /^\w[\w.~+/=-]{15,}$/;
const PLAIN_WORD = /^[A-Za-z][a-z]{0,11}$/;

/** Returns a value's spellings: plain, escaped for JSON, and escaped for a URL. */
function spellingsOf(value: string): string[] {
  const inUrl = new URLSearchParams({ value }).toString().slice('value='.length);
  return [value, JSON.stringify(value).slice(1, -1), inUrl, inUrl.replaceAll('+', '%20')];
}

/** A regular expression cannot hold an unbounded literal, so a long text is matched piece by piece. */
function piecesOf(text: string): string[] {
  const pieces = text.length > MAX_PIECE_LENGTH ? (text.match(PIECES) ?? []) : [text];
  return pieces.filter((piece) => piece.length >= MIN_SECRET_LENGTH);
}

function anyOf(texts: Iterable<string>): RegExp | null {
  const sources = [...new Set(texts)]
    .toSorted((a, b) => b.length - a.length)
    .map((text) => text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&'));
  return sources.length > 0 ? new RegExp(sources.join('|'), 'g') : null;
}

/** Where a config's secret values are reported. */
export type SecretSink = Pick<Secrets, 'add'>;

/** Knows the secrets this process has handled, and takes them out of text that is logged, stored or shown. */
export class Secrets {
  readonly #known = new Set<string>();
  readonly #tracked = new Map<string, string[]>();
  readonly #names = new Map<string, string>();
  readonly #credentials = new Map<string, Credential>();
  readonly #jsonMask = new JsonMask();
  #isJsonMaskCurrent = true;
  #pattern: RegExp | null | undefined;
  #masks: { pattern: RegExp | null; names: Map<string, string> } | undefined;

  /** Give a `name` only for a credential that the person set, and that no caller could have chosen: see `mask`. */
  add(value: string, name?: string): void {
    if (name !== undefined && !this.#names.has(value) && !PLAIN_WORD.test(value)) {
      this.#names.set(value, name);
      this.#masks = undefined;
    }
    if (this.#known.has(value)) return;
    this.#known.add(value);
    this.#pattern = undefined;
  }

  /** Like `add`, for what the gateway keeps on someone's behalf. These are also kept from models: see `maskJson`. */
  addCredential(value: string, name: string, member?: string): void {
    this.add(value, member === undefined ? name : undefined);
    const key = JSON.stringify([value, member]);
    if (this.#credentials.has(key)) return;
    this.#credentials.set(key, { value, name, member });
    this.#isJsonMaskCurrent = false;
  }

  /** Registers tokens that are rotated often. Only the latest few of each holder are remembered. */
  track(holder: string, values: string[]): void {
    const earlier = this.#tracked.get(holder) ?? [];
    if (values.every((value) => earlier.includes(value))) return;
    this.#tracked.set(holder, [...new Set([...values, ...earlier])].slice(0, MAX_TOKENS_PER_HOLDER));
    this.#pattern = this.#masks = undefined;
    this.#isJsonMaskCurrent = false;
  }

  /** For JSON on its way to a model. It replaces only exact credentials, and returns `json` itself if it has none. */
  maskJson(json: string, mayBeFor: (member: string) => boolean = () => true): string {
    if (!this.#isJsonMaskCurrent) {
      const tokens = this.#tokens.map((value) => ({ value, name: 'sign-in-token' }));
      this.#jsonMask.setCredentials([...this.#credentials.values(), ...tokens]);
      this.#isJsonMaskCurrent = true;
    }
    return this.#jsonMask.apply(json, mayBeFor);
  }

  /** Takes out everything that may be a secret, known or only shaped like one. */
  redact(text: string): string {
    if (this.#pattern === undefined) {
      const values = [...this.#known, ...this.#tokens];
      this.#pattern = anyOf(
        values.flatMap((value) => [...spellingsOf(value), ...value.split(/\r?\n/)]).flatMap(piecesOf),
      );
    }
    const clean = this.#pattern ? text.replace(this.#pattern, REDACTED) : text;
    if (!ANY_SHAPE.test(clean)) return clean;
    return SECRET_SHAPES.reduce((partly, shape) => partly.replace(shape, `$1${REDACTED}`), clean);
  }

  /**
   * For text that a person must approve. Unlike `redact`, it replaces only the gateway's own credentials, and names
   * each one, so whoever wrote the text cannot use it to hide anything.
   */
  mask(text: string): string {
    if (!this.#masks) {
      const tokens = this.#tokens.filter((token) => OPAQUE_TOKEN.test(token));
      const named = [...tokens.map((token) => [token, 'a sign-in token'] as const), ...this.#names];
      const names = new Map(
        named.flatMap(([value, name]) =>
          spellingsOf(value)
            .flatMap(piecesOf)
            .map((piece) => [piece, name] as const),
        ),
      );
      this.#masks = { pattern: anyOf(names.keys()), names };
    }
    const { pattern, names } = this.#masks;
    return pattern ? text.replace(pattern, (found) => `[secret: ${names.get(found)}]`) : text;
  }

  get #tokens(): string[] {
    return [...this.#tracked.values()].flat();
  }

  /** A copy of a JSON value with every string in it redacted. */
  redactAll<T>(value: T): T {
    const text = JSON.stringify(value, (_key, item: unknown) => (typeof item === 'string' ? this.redact(item) : item));
    return JSON.parse(text) as T;
  }
}
