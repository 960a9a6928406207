import { type Credential, JsonMask } from './masking/json-mask.ts';
import { hasRandomPart, isUnusual } from './masking/spellings.ts';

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
/** Has no spaces and none of a shell's symbols, so it is not a sentence or a command. */
const ONE_TOKEN = /^[\w.~+/=:@-]+$/;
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

function patternFor(values: readonly string[]): RegExp | null {
  return anyOf(values.flatMap((value) => [...spellingsOf(value), ...value.split(/\r?\n/)]).flatMap(piecesOf));
}

/** Members' keys: those that look generated, and each member's that are like a token. */
interface KeyPatterns {
  generated: RegExp | null;
  byMember: Map<string | undefined, RegExp | null>;
}

export interface Redactor {
  redact(text: string): string;
}

export interface CallRedactor extends Redactor {
  /** Matches the keys of the caller that `redact` takes out. */
  readonly ownKeys: RegExp | undefined;
}

/** Where a config's secret values are reported. */
export type SecretSink = Pick<Secrets, 'add'>;

/**
 * Knows the secrets this process has handled, and takes them out of text that is logged, stored or shown.
 *
 * A member chooses their own keys, and must not be able to blank out other text by making it a key. So a member's key is
 * redacted everywhere only if it looks generated. `forServer` and `forCaller` have the rules for the member's own text.
 */
export class Secrets {
  readonly #known = new Set<string>();
  readonly #tracked = new Map<string, { values: string[]; member: string | undefined }>();
  readonly #names = new Map<string, string>();
  readonly #credentials = new Map<string, Credential>();
  readonly #jsonMask = new JsonMask();
  #isJsonMaskCurrent = true;
  #pattern: RegExp | null | undefined;
  #membersKeys: KeyPatterns | undefined;
  #storedKeys: ReadonlySet<string> = new Set();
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
    if (member === undefined) this.add(value, name);
    const key = JSON.stringify([value, member]);
    if (this.#credentials.has(key)) return;
    this.#credentials.set(key, { value, name, member });
    if (member !== undefined) this.#membersKeys = undefined;
    this.#isJsonMaskCurrent = false;
  }

  /** Says which of the members' keys the vault holds now. One that was removed is no longer kept out of audit rows. */
  setStoredKeys(values: Iterable<string>): void {
    this.#storedKeys = new Set(values);
    this.#membersKeys = undefined;
  }

  /**
   * Registers tokens that are rotated often. Only the latest few of each holder are remembered. Name the `member` if
   * they could have chosen the values, which then count as their keys.
   */
  track(holder: string, values: string[], member?: string): void {
    const earlier = this.#tracked.get(holder)?.values ?? [];
    if (values.every((value) => earlier.includes(value))) return;
    const latest = [...new Set([...values, ...earlier])].slice(0, MAX_TOKENS_PER_HOLDER);
    this.#tracked.set(holder, { values: latest, member });
    if (member === undefined) this.#pattern = this.#masks = undefined;
    else this.#membersKeys = undefined;
    this.#isJsonMaskCurrent = false;
  }

  /** For JSON on its way to a model. It replaces only exact credentials, and returns `json` itself if it has none. */
  maskJson(json: string, mayBeFor: (member: string) => boolean = () => true): string {
    if (!this.#isJsonMaskCurrent) {
      this.#jsonMask.setCredentials([...this.#credentials.values(), ...this.#trackedCredentials]);
      this.#isJsonMaskCurrent = true;
    }
    return this.#jsonMask.apply(json, mayBeFor);
  }

  /** Takes out everything that may be a secret, known or only shaped like one. */
  redact(text: string): string {
    return this.#redact(text, this.#keyPatterns.generated);
  }

  /** For what a server prints, and for its errors. It also takes out the user's own keys that the server was given. */
  forServer(keys: readonly string[] = []): Redactor {
    if (keys.length === 0) return this;
    const pattern = patternFor(keys);
    return { redact: (text) => this.#redact(text, pattern, this.#keyPatterns.generated) };
  }

  /**
   * For the record of a call. No other member's key changes it. The caller's own does only if it is like a token, and
   * was set before the call began.
   */
  forCaller({ user, isMember }: { user: string; isMember?: boolean }): CallRedactor {
    const ownKeys = (isMember && this.#keyPatterns.byMember.get(user)) || undefined;
    return { ownKeys, redact: (text) => this.#redact(text, ownKeys) };
  }

  get #keyPatterns(): KeyPatterns {
    if (this.#membersKeys) return this.#membersKeys;
    const isKey = ({ value, member }: Credential): boolean =>
      member !== undefined && ONE_TOKEN.test(value) && isUnusual(value);
    const [everSet, tracked] = [[...this.#credentials.values()].filter(isKey), this.#trackedCredentials.filter(isKey)];
    const keysOf = new Map<string | undefined, string[]>();
    for (const { value, member } of [...everSet.filter(({ value }) => this.#storedKeys.has(value)), ...tracked])
      keysOf.set(member, [...(keysOf.get(member) ?? []), value]);
    return (this.#membersKeys = {
      generated: patternFor([...everSet, ...tracked].map(({ value }) => value).filter(hasRandomPart)),
      byMember: new Map([...keysOf].map(([member, keys]) => [member, patternFor(keys)])),
    });
  }

  /** Members' keys come after the known secrets, so that a key that overlaps one cannot leave the rest of it showing. */
  #redact(text: string, keys: RegExp | null | undefined, moreKeys?: RegExp | null): string {
    if (this.#pattern === undefined) this.#pattern = patternFor([...this.#known, ...this.#tokens]);
    let clean = this.#pattern ? text.replace(this.#pattern, REDACTED) : text;
    if (keys) clean = clean.replace(keys, REDACTED);
    if (moreKeys) clean = clean.replace(moreKeys, REDACTED);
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

  get #trackedCredentials(): Credential[] {
    return [...this.#tracked.values()].flatMap(({ values, member }) =>
      values.map((value) => ({ value, name: 'sign-in-token', member })),
    );
  }

  /** The tracked tokens that no member could have chosen. */
  get #tokens(): string[] {
    return [...this.#tracked.values()].flatMap(({ values, member }) => (member === undefined ? values : []));
  }

  /** A copy of a JSON value with every string in it redacted. */
  redactAll<T>(value: T): T {
    const text = JSON.stringify(value, (_key, item: unknown) => (typeof item === 'string' ? this.redact(item) : item));
    return JSON.parse(text) as T;
  }
}
