import { parseJson } from './json-parse.ts';
import { scanChildren } from './json-scan.ts';
import { Members } from './members.ts';

export type JsonRecord = Record<string, unknown>;

export function isRecord(value: unknown): value is JsonRecord {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

const EMPTY_OBJECT = /^\{\s*\}$/;
const NEEDS_NO_ESCAPE = /^[ !#-[\]-~]{0,100}$/;

/**
 * A JSON value kept as the text it arrived in. Editing one member leaves the text of the others alone, which is
 * how unknown fields and 64-bit integers pass through, and why a large result is never parsed and printed.
 */
export class Json {
  static readonly EMPTY = new Json('{}');

  /** The text has no line break and no surrounding space, so it can be sent unchanged as a line or an event. */
  readonly text: string;
  #value: unknown;
  #members: Members<Json> | undefined;
  /** Whether the text was joined from the members' texts. V8 copies such a text when any character of it is read. */
  #isJoined = false;

  constructor(text: string, value?: unknown) {
    this.text = text;
    this.#value = value;
  }

  /** Serialises a value. Any `Json` inside it is written as its text. */
  static of(value: unknown): Json {
    return value instanceof Json ? value : new Json(stringify(value));
  }

  /** Wraps a long message, and indexes its top two levels of members in a single pass. */
  static outlined(text: string): Json {
    const json = new Json(text);
    if (!json.isObject) return json;
    const members = new Members<Json>();
    json.#members = members;
    let inner = new Members<Json>();
    const add = (key: string, value: string): void => {
      const member = new Json(value);
      member.#members = inner;
      inner = new Members();
      members.set(key, member);
    };
    scanChildren(text, add, (key, value) => inner.set(key, new Json(value)));
    return json;
  }

  /** The parsed value. Large integers are rounded in it, so use it only for reading, and forward `text`. */
  get value(): unknown {
    if (this.#value === undefined) this.#value = parseJson(this.text);
    return this.#value;
  }

  get isObject(): boolean {
    return this.#isJoined || this.text[0] === '{';
  }

  get isArray(): boolean {
    return this.text[0] === '[';
  }

  get isNull(): boolean {
    return this.text === 'null';
  }

  /** Empty unless this is an object. */
  get keys(): readonly string[] {
    return this.#scanned().keys;
  }

  /** Empty unless this is an object. */
  get members(): ReadonlyMap<string, Json> {
    const { keys, values } = this.#scanned();
    const parsed = this.#value as JsonRecord | null | undefined;
    // Parsing a member again would make another copy of it.
    if (parsed) for (const [at, member] of values.entries()) member.#value = parsed[keys[at] as string];
    return new Map(keys.map((key, at) => [key, values[at] as Json]));
  }

  /** Empty unless this is an array. */
  get items(): Json[] {
    const items: Json[] = [];
    if (this.isArray) scanChildren(this.text, (_key, text) => items.push(new Json(text)));
    return items;
  }

  /** The text in consecutive parts, which can be read without copying it. */
  *parts(): Generator<string> {
    if (!this.#isJoined) return yield this.text;
    const { keys, values } = this.#scanned();
    yield '{';
    for (const [at, value] of values.entries()) {
      yield `${at === 0 ? '' : ','}${quoted(keys[at] as string)}:`;
      yield* value.parts();
    }
    yield '}';
  }

  /** Most lookups are for absent members. If the value is already parsed, that is known without scanning the text. */
  get(key: string): Json | undefined {
    const parsed = this.#value as JsonRecord | null | undefined;
    const value = parsed?.[key];
    if (parsed && value === undefined) return undefined;
    const member = this.#scanned().get(key);
    if (member && parsed) member.#value = value;
    return member;
  }

  /** The member if it is a string. */
  string(key: string): string | undefined {
    const member = this.get(key);
    return member?.text[0] === '"' ? (member.value as string) : undefined;
  }

  /** The member if it is an object. */
  object(key: string): Json | undefined {
    const member = this.get(key);
    return member?.isObject ? member : undefined;
  }

  /** A copy of this object with members set, or removed where the change is `undefined`. */
  with(changes: JsonRecord): Json {
    let isChanged = false;
    for (const key in changes) {
      if (this.get(key)) return this.#rebuilt(changes);
      isChanged ||= changes[key] !== undefined;
    }
    if (!isChanged) return this;
    // If the members are already indexed, the copy reuses them, so that a long text is never scanned twice.
    if (this.#members || !this.isObject || EMPTY_OBJECT.test(this.text)) return this.#rebuilt(changes);
    return new Json(`${this.text.slice(0, -1)},${stringify(changes).slice(1)}`);
  }

  /** Like `with`, for the members of `_meta`. A `_meta` left empty is removed. */
  withMeta(changes: JsonRecord): Json {
    const before = this.object('_meta') ?? Json.EMPTY;
    const after = before.with(changes);
    return after === before ? this : this.with({ _meta: after.keys.length > 0 ? after : undefined });
  }

  #scanned(): Members<Json> {
    if (this.#members) return this.#members;
    const members = new Members<Json>();
    if (this.isObject) scanChildren(this.text, (key, text) => members.set(key, new Json(text)));
    this.#members = members;
    return members;
  }

  #rebuilt(changes: JsonRecord): Json {
    const before = this.#scanned();
    const keys = before.keys.slice();
    const values: unknown[] = before.values.slice();
    for (const key in changes) {
      const at = before.indexOf(key);
      if (at < 0) {
        keys.push(key);
        values.push(changes[key]);
      } else {
        values[at] = changes[key];
      }
    }
    const members = new Members<Json>();
    let text = '';
    keys.forEach((key, at) => {
      if (values[at] === undefined) return;
      const member = Json.of(values[at]);
      members.set(key, member);
      text += `${text === '' ? '' : ','}${quoted(key)}:${member.text}`;
    });
    const copy = new Json(`{${text}}`);
    copy.#members = members;
    copy.#isJoined = true;
    return copy;
  }
}

/** `JSON.stringify` for a string, with a fast path: the regular expression is several times cheaper. */
export function quoted(text: string): string {
  return NEEDS_NO_ESCAPE.test(text) ? `"${text}"` : JSON.stringify(text);
}

function stringify(value: unknown): string {
  if (typeof value === 'string') return quoted(value);
  if (typeof value !== 'object' || value === null) return JSON.stringify(value) ?? 'null';
  if (value instanceof Json) return value.text;
  if (Array.isArray(value)) return `[${value.map(stringify).join(',')}]`;
  let text = '';
  for (const key of Object.keys(value)) {
    const member = (value as JsonRecord)[key];
    if (member !== undefined) text += `${text === '' ? '' : ','}${quoted(key)}:${stringify(member)}`;
  }
  return `{${text}}`;
}

/** The text of a value with its keys sorted and its strings in one spelling. Numbers keep every digit. */
export function canonical(json: Json | undefined): string {
  if (json?.isArray) return `[${json.items.map(canonical).join(',')}]`;
  if (!json?.isObject) return json?.text[0] === '"' ? JSON.stringify(json.value) : (json?.text ?? '');
  const members = [...json.members].toSorted(([a], [b]) => (a < b ? -1 : 1));
  return `{${members.map(([key, member]) => `${JSON.stringify(key)}:${canonical(member)}`).join(',')}}`;
}
