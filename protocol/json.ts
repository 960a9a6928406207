import { scanChildren } from './json-scan.ts';

export type JsonRecord = Record<string, unknown>;

export function isRecord(value: unknown): value is JsonRecord {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

const NO_MEMBERS: ReadonlyMap<string, Json> = new Map();

/**
 * A JSON value kept as the text it arrived in. Editing one member leaves the text of the others alone, which is
 * how unknown fields and 64-bit integers pass through, and why a large result is never parsed and printed.
 */
export class Json {
  static readonly EMPTY = new Json('{}');

  /** Has no line break and no space around it, so it can be framed as a line or an event as it is. */
  readonly text: string;
  #value: unknown;
  #members: ReadonlyMap<string, Json> | undefined;

  constructor(text: string, value?: unknown) {
    this.text = text;
    this.#value = value;
  }

  /** Serialises a value. Any `Json` inside it is written as its text. */
  static of(value: unknown): Json {
    return value instanceof Json ? value : new Json(stringify(value));
  }

  /** The parsed value, in which large integers are rounded: read it, and forward `text`. */
  get value(): unknown {
    if (this.#value === undefined) this.#value = JSON.parse(this.text);
    return this.#value;
  }

  get isObject(): boolean {
    return this.text[0] === '{';
  }

  get isArray(): boolean {
    return this.text[0] === '[';
  }

  get isNull(): boolean {
    return this.text === 'null';
  }

  /** Empty unless this is an object. */
  get members(): ReadonlyMap<string, Json> {
    if (this.#members) return this.#members;
    if (!this.isObject) return NO_MEMBERS;
    const parsed = this.#value as JsonRecord | undefined;
    const members = new Map<string, Json>();
    scanChildren(this.text, (key, text) => members.set(key, new Json(text, parsed?.[key])));
    return (this.#members = members);
  }

  /** Empty unless this is an array. */
  get items(): Json[] {
    const items: Json[] = [];
    if (this.isArray) scanChildren(this.text, (_key, text) => items.push(new Json(text)));
    return items;
  }

  get(key: string): Json | undefined {
    return this.members.get(key);
  }

  /** The member if it is a string. */
  string(key: string): string | undefined {
    const member = this.members.get(key);
    return member?.text[0] === '"' ? (member.value as string) : undefined;
  }

  /** The member if it is an object. */
  object(key: string): Json | undefined {
    const member = this.members.get(key);
    return member?.isObject ? member : undefined;
  }

  /** A copy of this object with members set, or removed where the change is `undefined`. */
  with(changes: JsonRecord): Json {
    const keys = Object.keys(changes);
    if (keys.every((key) => changes[key] === undefined && !this.members.has(key))) return this;
    const members = new Map<string, Json>();
    for (const [key, member] of this.members) members.set(key, member);
    for (const key of keys) {
      const change = changes[key];
      if (change === undefined) members.delete(key);
      else members.set(key, Json.of(change));
    }
    let text = '';
    for (const [key, member] of members) text += `${text === '' ? '' : ','}${JSON.stringify(key)}:${member.text}`;
    const copy = new Json(`{${text}}`);
    copy.#members = members;
    return copy;
  }

  /** Like `with`, for the members of `_meta`. A `_meta` left empty is removed. */
  withMeta(changes: JsonRecord): Json {
    const before = this.object('_meta') ?? Json.EMPTY;
    const after = before.with(changes);
    return after === before ? this : this.with({ _meta: after.members.size > 0 ? after : undefined });
  }
}

function stringify(value: unknown): string {
  if (typeof value !== 'object' || value === null) return JSON.stringify(value) ?? 'null';
  if (value instanceof Json) return value.text;
  if (Array.isArray(value)) return `[${value.map(stringify).join(',')}]`;
  const members = Object.entries(value).filter(([, member]) => member !== undefined);
  return `{${members.map(([key, member]) => `${JSON.stringify(key)}:${stringify(member)}`).join(',')}}`;
}

/** The text of a value with its keys sorted and its strings in one spelling. Numbers keep every digit. */
export function canonical(json: Json | undefined): string {
  if (json?.isArray) return `[${json.items.map(canonical).join(',')}]`;
  if (!json?.isObject) return json?.text[0] === '"' ? JSON.stringify(json.value) : (json?.text ?? '');
  const members = [...json.members].toSorted(([a], [b]) => (a < b ? -1 : 1));
  return `{${members.map(([key, member]) => `${JSON.stringify(key)}:${canonical(member)}`).join(',')}}`;
}
