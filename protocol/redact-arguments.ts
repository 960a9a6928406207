import { isSecretName, REDACTED, type Redactor } from '../system/secrets.ts';
import { Json } from './json.ts';

/** Arguments as they may be stored and shown. */
export interface RedactedArguments {
  /** The redacted arguments, as JSON. */
  text: string;
  /** The path to each value that was redacted or cut. An empty path stands for all the arguments. */
  hidden: string[][];
}

/** Text that does not match has no key that `isSecretName` accepts, and no escape that could disguise such a key. */
const MAY_NAME_A_SECRET = /secret|pass|credential|auth|cookie|token|key|pwd|pat"|\\[u/]/i;

/** A flag, or the name of a secret in place of its value. */
const HOLDS_NO_SECRET = /^(?:null|true|false|"(?:Bearer )?\$\{(?:secret:|env:)?[\w.-]{1,64}\}")$/;

/** A secret that crosses the cut must still be recognised, so this many more characters are read than are kept. */
const LOOKAHEAD_LENGTH = 4096;

function redactTo(args: Json, secrets: Redactor, maxLength: number): RedactedArguments {
  const hidden: string[][] = [];
  const maxChildren = Math.max(8, maxLength >> 3);
  const visit = (json: Json, path: string[]): unknown => {
    const hide = (shown: unknown): unknown => {
      hidden.push(path);
      return shown;
    };
    if (isSecretName(path.at(-1) ?? '') && !HOLDS_NO_SECRET.test(json.text)) return hide(REDACTED);
    if (json.isArray) {
      const { items } = json;
      const shown = items.slice(0, maxChildren).map((item, at) => visit(item, [...path, String(at)]));
      return items.length > maxChildren ? hide([...shown, `… ${items.length - maxChildren} more`]) : shown;
    }
    if (json.isObject) {
      const members = [...json.members];
      const shown = members
        .slice(0, maxChildren)
        .map(([key, member]) => [clean(key), visit(member, [...path, key])] as const);
      const more = members.length > maxChildren ? [['…', `${members.length - maxChildren} more`] as const] : [];
      const object = Object.fromEntries<unknown>([...shown, ...more]);
      if (more.length === 0 && shown.every(([key], at) => key === members[at]?.[0])) return object;
      // Drop the paths inside this object, because they may contain the keys that were just redacted.
      while (hidden.at(-1)?.slice(0, path.length).join() === path.join()) hidden.pop();
      return hide(object);
    }
    if (json.text[0] !== '"') return secrets.redact(json.text) === json.text ? json : hide(REDACTED);
    const shown = clean(json.value as string);
    return shown === json.value ? json : hide(shown);
  };
  const clean = (text: string): string => {
    const redacted = secrets.redact(text.slice(0, maxLength + LOOKAHEAD_LENGTH));
    const isCut = redacted.length > maxLength || text.length > maxLength + LOOKAHEAD_LENGTH;
    return isCut ? `${redacted.slice(0, maxLength)}… (${text.length} characters in all)` : redacted;
  };
  return { text: Json.of(visit(args, [])).text, hidden };
}

/** Whether redaction would remove anything even with no size limit. */
export function mayHoldSecret(args: Json, secrets: Redactor): boolean {
  return redactTo(args, secrets, 2 ** 30).hidden.length > 0;
}

/** Removes secrets, then shortens the longest values until the whole fits, so that every key stays visible. */
export function redactArguments(args: Json | undefined, secrets: Redactor, size: number): RedactedArguments {
  if (!args?.isObject) return { text: '{}', hidden: [] };
  const { text } = args;
  if (text.length <= size && !MAY_NAME_A_SECRET.test(text) && secrets.redact(text) === text)
    return { text, hidden: [] };
  for (let maxLength = size; maxLength >= 32; maxLength >>= 2) {
    const redacted = redactTo(args, secrets, maxLength);
    if (redacted.text.length <= size && JSON.stringify(redacted.hidden).length <= size) return redacted;
  }
  return { text: JSON.stringify({ '…': `${text.length} characters, too many to show` }), hidden: [[]] };
}
