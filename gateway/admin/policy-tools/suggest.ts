import { dirname, isAbsolute, resolve } from 'node:path';
import { compileConditions } from '../../../policy/arguments.ts';
import type { Kind } from '../../../policy/file.ts';
import { escapeGlob } from '../../../policy/glob.ts';
import { contains } from '../../../policy/paths.ts';
import type { Condition, WrittenRule } from '../../../policy/schema.ts';
import { isRecord } from '../../../protocol/json.ts';
import type { AuditRow } from '../../audit/rows.ts';

export interface Suggestion {
  kind: AuditRow['kind'];
  rule: WrittenRule;
  /** How many approved calls it covers. */
  calls: number;
  /** The arguments that it leaves open, because they were free text, hidden, or not always given. */
  open: string[];
  /** Written "ask" rules that it must come before in order to have any effect. */
  overrides: string[];
}

/** More values than this, or longer ones, are free text rather than a choice. */
const MAX_CHOICES = 8;
const MAX_CHOICE_LENGTH = 120;
const MAX_DEPTH = 4;

/** Each plain value with its dotted path. As in a rule, list indexes are not part of the path. */
function leaves(value: unknown, path: string[] = []): [string, unknown][] {
  if (Array.isArray(value)) return value.flatMap((item) => leaves(item, path));
  if (!isRecord(value) || path.length === MAX_DEPTH) return [[path.join('.'), value]];
  return Object.entries(value).flatMap(([key, member]) => leaves(member, [...path, key]));
}

function commonFolder(paths: string[]): string | undefined {
  let folder = resolve(paths[0] as string);
  while (!paths.every((path) => contains(folder, resolve(path))) && dirname(folder) !== folder)
    folder = dirname(folder);
  return dirname(folder) === folder ? undefined : folder;
}

/** Several paths become the deepest folder that holds them all. Anything else is listed as it was. */
function conditionFor(values: unknown[]): Condition | undefined {
  const distinct = [...new Set(values)];
  const arePaths = distinct.every((value) => typeof value === 'string' && isAbsolute(value) && !value.includes('\n'));
  const folder = arePaths && distinct.length > 1 ? commonFolder(distinct as string[]) : undefined;
  if (folder) return { within: folder.replaceAll('${', () => '$${') };
  const isChoice = (value: unknown): boolean =>
    typeof value === 'string'
      ? (arePaths || value.length <= MAX_CHOICE_LENGTH) && !value.includes('\n')
      : value === null || typeof value !== 'object';
  if (distinct.length > MAX_CHOICES || !distinct.every(isChoice)) return undefined;
  const literals = distinct.map((value) => (typeof value === 'string' ? escapeGlob(value) : value));
  return (literals.length === 1 ? literals[0] : literals) as Condition;
}

function suggestFor(rows: AuditRow[]): Suggestion {
  const { kind, server, tool } = rows[0] as AuditRow;
  const values = new Map<string, unknown[]>();
  for (const [path, value] of kind === 'read' ? [] : rows.flatMap((row) => leaves(row.arguments))) {
    if (!values.get(path)?.push(value)) values.set(path, [value]);
  }
  const hidden = [
    ...new Set(rows.flatMap((row) => row.hidden.map((path) => path.filter((step) => !/^\d+$/.test(step)).join('.')))),
  ];
  const args: [string, Condition][] = [];
  const open: string[] = [];
  for (const [path, seen] of values) {
    const isHidden = hidden.some((other) => other === '' || path === other || path.startsWith(`${other}.`));
    const condition = isHidden || path === '' ? undefined : conditionFor(seen);
    const evaluate =
      condition === undefined
        ? undefined
        : compileConditions({ [path]: condition }, { isLocal: false, bases: [], folder: (folder) => folder });
    if (condition !== undefined && rows.every((row) => evaluate?.(row.arguments).every)) args.push([path, condition]);
    else open.push(path);
  }
  const key = { call: 'tool', prompt: 'prompt', read: 'uri' }[kind as Kind];
  const match = {
    server: server as string,
    [key]: escapeGlob(tool),
    ...(args.length > 0 && { args: Object.fromEntries(args) }),
  };
  const overrides = [...new Set(rows.flatMap(({ rule }) => (rule && rule !== 'default' ? rule : [])))];
  return { kind, rule: { match, action: 'approve' }, calls: rows.length, open, overrides };
}

/** One rule for each tool that a person approved, as narrow as the recorded calls allow. */
export function suggest(approved: AuditRow[]): Suggestion[] {
  const groups = new Map<string, AuditRow[]>();
  for (const row of approved) {
    // No rule can approve a path among the gateway's own files.
    if (row.decision !== 'ask' || row.rule === 'protected') continue;
    const key = JSON.stringify([row.kind, row.server, row.tool]);
    if (!groups.get(key)?.push(row)) groups.set(key, [row]);
  }
  return [...groups].toSorted(([a], [b]) => (a < b ? -1 : 1)).map(([, rows]) => suggestFor(rows));
}
