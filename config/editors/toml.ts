import { parse, stringify, TomlError } from 'smol-toml';
import { BrokenFile, startOf } from '../problems.ts';
import { isTable, type Table, valueAt } from './values.ts';

/** Adds and removes tables in TOML by editing the text, since printing the parsed file would lose its comments. */

/** A header or a `key = value`, from the start of its first line to the end of its last. */
interface Statement {
  start: number;
  end: number;
  path: string[];
  isHeader: boolean;
}

const TOKEN = /"""(?:[^\\]|\\[^])*?"{3,5}|'''[^]*?'{3,5}|"(?:[^"\\]|\\.)*"|'[^']*'|#[^\n]*|[[\]{}=\n]|$/g;

export function parseToml(text: string, file: string): Table {
  try {
    return parse(text, { integersAsBigInt: 'asNeeded' });
  } catch (error) {
    if (!(error instanceof TomlError)) throw error;
    // The rest of the message quotes the file, which may hold a secret.
    throw BrokenFile.at({ file, line: error.line, column: error.column }, `${error.message.split('\n')[0]}.`);
  }
}

/** The path of the only key in a line of TOML. */
function pathOf(line: string): string[] {
  const descend = (value: unknown): string[] => {
    const [key, inner] = (isTable(value) && Object.entries(value)[0]) || [];
    return key === undefined ? [] : [key, ...descend(inner)];
  };
  return descend(parse(line));
}

/** The text must be valid. */
function statementsOf(text: string): Statement[] {
  const statements: Statement[] = [];
  let table: string[] = [];
  let [start, depth] = [0, 0];
  let key: string | undefined;
  for (const { 0: token, index } of text.matchAll(TOKEN)) {
    if (token === '[' || token === '{') depth++;
    else if (token === ']' || token === '}') depth--;
    else if (token === '=') key ??= text.slice(start, index);
    else if (depth === 0 && (token === '\n' || token === '')) {
      const end = index + token.length;
      const isHeader = text.slice(start, end).trimStart().startsWith('[');
      if (isHeader) table = pathOf(text.slice(start, end));
      if (isHeader || key)
        statements.push({ start, end, isHeader, path: key ? [...table, ...pathOf(`${key}= 0`)] : table });
      [start, key] = [end, undefined];
    }
  }
  return statements;
}

/** The stretches that define a table, each with the comments between its statements. */
function stretchesOf(text: string, path: readonly string[]): Statement[] {
  const stretches: Statement[] = [];
  let open: Statement | undefined;
  for (const statement of statementsOf(text)) {
    if (!path.every((key, at) => statement.path[at] === key)) open = undefined;
    else if (open && (open.isHeader || !statement.isHeader)) open.end = statement.end;
    else stretches.push((open = { ...statement }));
  }
  return stretches;
}

export function tableText(path: readonly string[], value: unknown): string {
  return stringify(path.reduceRight((inner, key) => ({ [key]: inner }), value));
}

/** Text that defines the table again when it is put at the end of a file. */
export function writtenTable(text: string, file: string, path: readonly string[]): string | undefined {
  const value = valueAt(parseToml(text, file), path);
  if (value === undefined) return undefined;
  const stretches = stretchesOf(text, path);
  const standsAlone = stretches.length > 0 && stretches.every(({ isHeader }) => isHeader);
  return standsAlone ? stretches.map(({ start, end }) => text.slice(start, end)).join('') : tableText(path, value);
}

function inlineTable(file: string, path: readonly string[]): BrokenFile {
  const advice = `Write each of its entries as a [${path[0]}.NAME] table, and run this again.`;
  return BrokenFile.at(startOf(file), `"${path[0]}" is written in { }, which cannot be edited in place. ${advice}`);
}

export function removeTable(text: string, file: string, path: readonly string[]): string {
  const edited = stretchesOf(text, path).reduceRight((rest, { start, end, isHeader }) => {
    const before = rest.slice(0, start);
    return (isHeader ? before.replace(/(?<=\n)\r?\n$/, '') : before) + rest.slice(end);
  }, text);
  if (valueAt(parseToml(edited, file), path) !== undefined) throw inlineTable(file, path);
  return edited;
}

/** Replaces the table at a path with `written`, which has its own header. */
export function putTable(text: string, file: string, path: readonly string[], written: string): string {
  const rest = removeTable(text, file, path);
  if (statementsOf(rest).some((one) => !one.isHeader && one.path.length === 1 && one.path[0] === path[0]))
    throw inlineTable(file, path);
  const gap = rest === '' ? '' : rest.endsWith('\n') ? '\n' : '\n\n';
  const edited = rest + `${gap}${written.trimEnd()}\n`.replace(/\r?\n/g, text.includes('\r\n') ? '\r\n' : '\n');
  parseToml(edited, file);
  return edited;
}
