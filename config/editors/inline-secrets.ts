import { existsSync } from 'node:fs';
import { isSecretName, REDACTED, Secrets } from '../../system/secrets.ts';
import { mapTexts, type Table, textsAt } from './values.ts';

/** Finds the credentials that are written out in an entry. */

/** Stores a value, and gives what to write in its place. */
type Keep = (value: string) => string;

const VARIABLE = /((?<!\$)\$\{[^}]*\})/;
const SCHEME = /^(?:Bearer|Basic|Token) +/i;
/** `--token=VALUE`, `TOKEN=VALUE` or `Authorization: VALUE`. */
const ASSIGNMENT = /^(-{0,2}([\w-]+)(?:=|: *))(.*)$/s;
const SHAPES = new Secrets();

function isRandomLooking(text: string): boolean {
  if (!/^[\w+=.-]+$/.test(text)) return false;
  const isUuid = /^[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}$/i.test(text);
  return isUuid || (text.match(/[A-Za-z\d]{20,}/g) ?? []).some((run) => /\d/.test(run) && /[A-Za-z]/.test(run));
}

/** A setting or a file's name, under a key such as `USE_AUTH` or `GOOGLE_APPLICATION_CREDENTIALS`. */
function isHarmless(text: string): boolean {
  if (/^(?:true|false|none|oauth|[01]|\W*)$/i.test(text) && !/^\W{6}/.test(text)) return true;
  return /^(?:[~.]{0,2}[\\/]|[A-Za-z]:\\)/.test(text) && (/\.[a-z\d]{2,5}$/.test(text) || existsSync(text));
}

/** Replaces what redaction would. However the text is cut, its pieces join up to the same text again. */
function byShape(text: string, keep: Keep): string {
  if (text.includes(REDACTED)) return text;
  const [first = '', ...rest] = SHAPES.redact(text).split(REDACTED);
  let [result, at] = [first, first.length];
  for (const [order, kept] of rest.entries()) {
    const end = order === rest.length - 1 ? text.length - kept.length : text.indexOf(kept, at + 1);
    if (end <= at) return keep(text);
    result += keep(text.slice(at, end)) + kept;
    at = end + kept.length;
  }
  return result;
}

function inLiteral(text: string, keep: Keep): string {
  if (isRandomLooking(text)) return keep(text);
  const isAddress = /^https?:\/\//.test(text);
  const hide = (part: string): string => (isRandomLooking(part) ? keep(part) : part);
  return byShape(text, keep)
    .split(VARIABLE)
    .map((piece, at) => (at % 2 || !isAddress ? piece : piece.replace(/(?<=[^/]\/|=|:\/\/(?=[^/]*@))[^/?&#@]+/g, hide)))
    .join('');
}

function inValue(text: string, isSecret: boolean, keep: Keep): string {
  const pieces = text.split(VARIABLE);
  const scheme = SCHEME.exec(text)?.[0] ?? '';
  if (isSecret && pieces.length === 1)
    return isHarmless(text.slice(scheme.length)) ? text : scheme + keep(text.slice(scheme.length));
  return pieces
    .map((piece, at) => {
      if (at % 2 === 0) return inLiteral(piece, keep);
      return piece.replace(/(?<=:-).+(?=\}$)/s, (fallback) => inValue(fallback, isSecret, keep));
    })
    .join('');
}

/** The entry with `${secret:NAME}` in place of each. `store` is given a label and the value, and chooses the name. */
export function withoutSecrets(entry: Table, store: (label: string, value: string) => string): Table {
  const keepAs =
    (label: string): Keep =>
    (value) =>
      `\${secret:${store(label, value.replaceAll('$${', '${'))}}`;
  const args = textsAt(entry, ['args']);
  return mapTexts(entry, (text, [field, key = '']) => {
    if (field === 'url') return inValue(text, false, keepAs('url'));
    if (field === 'env' || field === 'headers') return inValue(text, isSecretName(key), keepAs(key));
    if (field === 'oauth' && key === 'clientSecret') return VARIABLE.test(text) ? text : keepAs(key)(text);
    if (field !== 'args') return text;
    const [, head = '', name = '', value = ''] = ASSIGNMENT.exec(text) ?? [];
    if (head && !value.startsWith('//')) return head + inValue(value, isSecretName(name), keepAs(name));
    const option = /^--?([\w-]+)$/.exec(args[Number(key) - 1] ?? '')?.[1] ?? '';
    const isSecret = isSecretName(option) && !option.startsWith('no-') && !text.startsWith('-');
    return inValue(text, isSecret, keepAs(isSecret ? option : 'argument'));
  });
}

/** For showing an entry whose secrets were taken out: hides any that is left, as in a line for the shell. */
export function masked<T>(value: T): T {
  return mapTexts(value, (text) =>
    text
      .split(/(\$\{secret:[\w.-]+\})/)
      .map((piece) => SHAPES.redact(piece))
      .join(''),
  );
}
