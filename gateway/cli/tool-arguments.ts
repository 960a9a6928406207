import { isRecord, Json, type JsonRecord } from '../../protocol/json.ts';
import { didYouMean } from '../catalog/nearest.ts';
import { portableTool, resolveReference } from '../catalog/portable-schema.ts';
import { say, UsageError } from './terminal.ts';

/** Reads a tool's arguments from its schema, and their values from a command line. */

export interface Parameter {
  name: string;
  isRequired: boolean;
  /** Empty if the schema allows any type. */
  types: string[];
  itemTypes: string[];
  choices: unknown[];
  description: string | undefined;
  default: unknown;
}

/** `key=value` is read by the argument's type. `key:=value` is always JSON. */
export interface Assignment {
  key: string;
  value: string;
  isJson: boolean;
}

const MAX_BRANCHES = 50;

const USAGE =
  `Give the arguments as key=value, such as path=notes.txt, or as one JSON object, such as '{"path": "notes.txt"}'. ` +
  'Use - to read the JSON from stdin.';

/** The schema, and those that it refers to or offers as alternatives. */
function branchesOf(schemas: unknown[], root: JsonRecord): JsonRecord[] {
  const found = new Set(schemas.filter(isRecord));
  for (const { $ref, anyOf, oneOf, allOf } of found) {
    if (found.size > MAX_BRANCHES) break;
    for (const branch of [resolveReference(root, $ref), anyOf, oneOf, allOf].flat())
      if (isRecord(branch)) found.add(branch);
  }
  return [...found];
}

function choicesIn(branches: JsonRecord[]): unknown[] {
  return branches.flatMap((branch) => ('const' in branch ? [branch.const] : [branch.enum ?? []].flat()));
}

function typesIn(branches: JsonRecord[]): string[] {
  const types = [
    ...branches.flatMap(({ type }) => type),
    ...choicesIn(branches)
      .filter((one) => typeof one === 'string')
      .map(() => 'string'),
  ];
  return [...new Set(types.filter((type) => typeof type === 'string'))];
}

export function parametersOf(definition: Json): Parameter[] {
  const [own, merged] = [definition, portableTool(definition).tool].map(
    (tool) => (tool.object('inputSchema')?.value ?? {}) as JsonRecord,
  ) as [JsonRecord, JsonRecord];
  const required = [own.required, merged.required].flat();
  const properties = { ...(merged.properties as object), ...(own.properties as object) };
  return Object.entries(properties).map(([name, schema]) => {
    const branches = branchesOf([schema], own);
    return {
      name,
      isRequired: required.includes(name),
      types: typesIn(branches),
      itemTypes: typesIn(
        branchesOf(
          branches.map(({ items }) => items),
          own,
        ),
      ),
      choices: choicesIn(branches),
      description: branches.map(({ description }) => description).find((text) => typeof text === 'string'),
      default: branches[0]?.default,
    };
  });
}

/** Keeps the text, so that a large integer keeps its digits. */
function jsonIn(text: string): Json | undefined {
  try {
    return new Json(text.trim(), JSON.parse(text));
  } catch {
    return undefined;
  }
}

/** Checks the form of the words before any gateway is asked. The first may be a JSON object, which the others add to. */
export function parseArguments(words: string[]): { base: Json; assignments: Assignment[] } {
  const [first = '{}'] = words;
  const hasBase = !/^[^\s{[]*[^\s{[]=/.test(first);
  const base = hasBase ? jsonIn(first) : Json.EMPTY;
  if (!base?.isObject) throw new UsageError(USAGE);
  const assignments = words.slice(hasBase ? 1 : 0).map((word) => {
    const [, key, colon, value = ''] = /^([^=]+?)(:?)=(.*)$/s.exec(word) ?? [];
    if (key === undefined) throw new UsageError(USAGE);
    return { key, value, isJson: colon === ':' };
  });
  return { base, assignments };
}

function hasType({ value }: Json, types: string[]): boolean {
  if (Array.isArray(value) || value === null) return types.includes(value ? 'array' : 'null');
  return types.includes(typeof value) || (Number.isInteger(value) && types.includes('integer'));
}

function valueOf({ key, value, isJson }: Assignment, types: string[]): Json {
  const json = jsonIn(value);
  if (isJson && !json) throw new UsageError(`The value after ${key}:= is not valid JSON.`);
  if (json && (isJson || types.length === 0)) return json;
  // Where text is allowed, a value stays text, as "1.10" and "null" must. Only a list or an object is plainly not text.
  const isText = types.length === 0 || types.includes('string');
  if (json && hasType(json, types) && (!isText || json.isArray || json.isObject)) return json;
  if (isText) return Json.of(value);
  throw new UsageError(`The argument "${key}" must be of type ${types.join(' or ')}.`);
}

function valueOfAll(given: Assignment[], { types = [], itemTypes = [] }: Partial<Parameter> = {}): Json {
  const [first, second] = given as [Assignment, Assignment?];
  const isList = types.includes('array');
  if (second && !isList && types.length > 0)
    throw new UsageError(`The argument "${first.key}" is given twice, and is not a list.`);
  const isOneItem =
    isList &&
    !first.isJson &&
    types.every((type) => type === 'array' || type === 'null') &&
    !jsonIn(first.value)?.isArray;
  return second || isOneItem ? Json.of(given.map((item) => valueOf(item, itemTypes))) : valueOf(first, types);
}

/** Without a definition, a value that is valid JSON is taken as JSON, and any other as text. */
export function withAssignments(base: Json, assignments: Assignment[], definition: Json | undefined): Json {
  const parameters = new Map((definition ? parametersOf(definition) : []).map((one) => [one.name, one]));
  const values = [...new Set(assignments.map(({ key }) => key))].map((key): [string, Json] => {
    if (parameters.size > 0 && !parameters.has(key))
      say(`The tool lists no argument "${key}".${didYouMean(key, [...parameters.keys()])}`);
    return [
      key,
      valueOfAll(
        assignments.filter((one) => one.key === key),
        parameters.get(key),
      ),
    ];
  });
  return values.length === 0 ? base : Json.of(Object.fromEntries([...base.members, ...values]));
}
