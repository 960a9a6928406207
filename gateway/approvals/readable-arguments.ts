import { scanChildren } from '../../protocol/json-scan.ts';
import { Json } from '../../protocol/json.ts';
import { escapeUnits } from '../../system/printable.ts';
import type { Secrets } from '../../system/secrets.ts';

/** Characters that draw nothing, or that change the order of the text around them. */
const INVISIBLE = /[\p{Default_Ignorable_Code_Point}\p{Cc}\p{Cf}\p{Zl}\p{Zp}\u2800]/gu;

/**
 * A call's arguments as a person must read them before approving it. Nothing is left out, needless escapes are decoded,
 * and invisible characters are escaped. Only the gateway's own credentials are replaced, each by its name.
 */
export function readableArguments(args: Json | undefined, secrets: Secrets): Json {
  const quote = (text: string): string => JSON.stringify(secrets.mask(text)).replace(INVISIBLE, escapeUnits);
  const write = (json: Json): string => {
    if (json.isArray) return `[${json.items.map(write).join(',')}]`;
    if (json.isObject)
      return `{${[...json.members].map(([key, member]) => `${quote(key)}:${write(member)}`).join(',')}}`;
    return json.text[0] === '"' ? quote(json.value as string) : json.text;
  };
  return args?.isObject ? new Json(write(args)) : Json.EMPTY;
}

/**
 * JSON text for a terminal. A string with several lines is shown as those lines, each behind a bar so that none can
 * pose as another value. Every other escape stays.
 */
export function asLines(json: string): string {
  if (json[0] !== '"') return json;
  const plain: Partial<Record<string, string>> = { '\\n': '\n', '\\"': '"', '\\\\': '\\', '\\t': '\t' };
  const text = json.slice(1, -1).replace(/\\./g, (escape) => plain[escape] ?? escape);
  return text.includes('\n') ? `\n${text}`.replaceAll('\n', '\n  │ ') : json;
}

/** One argument per line, each as JSON, so that no value can look like another line of a prompt. */
export function argumentLines(args: Json, format = (json: string) => json): string[] {
  const label = (key: string): string =>
    /^[\w.-]+$/.test(key) ? key : JSON.stringify(key).replace(INVISIBLE, escapeUnits);
  const lines: string[] = [];
  // Two keys may be identical after masking, and `members` would keep only the last.
  if (args.isObject) scanChildren(args.text, (key, value) => lines.push(`${label(key)}: ${format(value)}`));
  return lines;
}
