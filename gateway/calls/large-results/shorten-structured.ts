import { isRecord, Json, type JsonRecord } from '../../../protocol/json.ts';
import { resolveReference } from '../../catalog/portable-schema.ts';
import { startWithin } from './text.ts';

/**
 * Shortens structured content so that it stays valid under its output schema, because clients refuse a result that is
 * not. It cuts strings, ends lists early and leaves out optional members. No validator is run, since a server's patterns
 * could keep one busy for ever. Instead, a value stays whole wherever a keyword might object to a shorter one.
 */

/** A schema, with the document in which its references are resolved. */
interface Constraint {
  schema: JsonRecord;
  root: JsonRecord;
}

const KEEPS_ANY_WHOLE = [
  ['const', 'enum', 'not', 'if', 'contains', 'uniqueItems', 'minProperties', 'unevaluatedItems'],
  ['unevaluatedProperties', 'dependencies', 'dependentRequired', 'dependentSchemas', '$dynamicRef', '$recursiveRef'],
].flat();
const KEEPS_STRINGS_WHOLE = ['pattern', 'format', 'contentEncoding', 'contentMediaType'];

const MAX_DEPTH = 16;
const MAX_CONSTRAINTS = 500;
/** The room that an optional member needs for its value, or it is left out. */
const MIN_MEMBER_BYTES = 24;

function sizeOf({ text }: Json): number {
  return Buffer.byteLength(text);
}

function listIn(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [];
}

/** Whether one required member tells the branches apart, so that a shorter value cannot come to match a second one. */
function isDiscriminated(branches: unknown[]): boolean {
  const tagOf = (branch: unknown, key: string): unknown => {
    if (!isRecord(branch) || !isRecord(branch.properties) || !listIn(branch.required).includes(key)) return undefined;
    const tag = (branch.properties[key] as JsonRecord | undefined)?.const;
    return typeof tag === 'string' ? tag : undefined;
  };
  return listIn((branches[0] as JsonRecord | undefined)?.required).some((key) => {
    const tags = new Set(branches.map((branch) => tagOf(branch, key as string)));
    return tags.size === branches.length && !tags.has(undefined);
  });
}

/**
 * Follows references and branches. A value that obeys the limits of every branch still matches the branch that it matched.
 * Returns undefined if the value must stay whole.
 */
function expanded(given: Constraint[]): Constraint[] | undefined {
  const found = new Map(given.map((constraint) => [constraint.schema, constraint]));
  for (const { schema, root } of found.values()) {
    const referred = schema.$ref === undefined ? true : resolveReference(root, schema.$ref);
    const isUnclear = referred === undefined || (schema.$id !== undefined && schema !== root);
    if (isUnclear || found.size > MAX_CONSTRAINTS || KEEPS_ANY_WHOLE.some((keyword) => keyword in schema))
      return undefined;
    if (schema.oneOf && !isDiscriminated(listIn(schema.oneOf))) return undefined;
    for (const branch of [referred, ...[schema.allOf, schema.anyOf, schema.oneOf].flatMap(listIn)])
      if (isRecord(branch)) found.set(branch, { schema: branch, root });
  }
  return [...found.values()];
}

function inside(constraints: Constraint[], schemasOf: (schema: JsonRecord) => unknown[]): Constraint[] {
  return constraints.flatMap(({ schema, root }) =>
    schemasOf(schema)
      .filter(isRecord)
      .map((inner) => ({ schema: inner, root })),
  );
}

function greatest(constraints: Constraint[], keyword: string): number {
  return Math.max(0, ...constraints.map(({ schema }) => Number(schema[keyword]) || 0));
}

function shortenString(json: Json, constraints: Constraint[], bytes: number): Json {
  if (constraints.some(({ schema }) => KEEPS_STRINGS_WHOLE.some((keyword) => keyword in schema))) return json;
  const text = json.value as string;
  // A schema counts code points, and each of those may take two units of a string.
  const least = text.slice(0, 2 * greatest(constraints, 'minLength')).replace(/[\uD800-\uDBFF]$/, '');
  const fitting = startWithin(text, bytes - Buffer.byteLength('…'));
  const start = fitting.length > least.length ? fitting : least;
  return start.length < text.length ? Json.of(`${start}…`) : json;
}

function shortenList(json: Json, constraints: Constraint[], bytes: number, depth: number): Json {
  const least = Math.max(1, greatest(constraints, 'minItems'));
  const kept: Json[] = [];
  let left = bytes - '[]'.length;
  for (const [at, item] of json.items.entries()) {
    if (at >= least && sizeOf(item) > left) break;
    const schemas = inside(constraints, ({ items, prefixItems, additionalItems }) => [
      listIn(prefixItems)[at] ?? (Array.isArray(items) ? (items[at] ?? additionalItems) : items),
    ]);
    const short = shorten(item, schemas, Math.floor(left / Math.max(1, least - at)), depth + 1);
    kept.push(short);
    left -= sizeOf(short) + ','.length;
  }
  return Json.of(kept);
}

function shortenObject(json: Json, constraints: Constraint[], bytes: number, depth: number): Json {
  const required = new Set(constraints.flatMap(({ schema }) => listIn(schema.required)));
  const overhead = (key: string): number => sizeOf(Json.of(key)) + ':,'.length;
  const members = [...json.members];
  let room = bytes;
  const kept = members
    .toSorted(([a], [b]) => Number(required.has(b)) - Number(required.has(a)))
    .filter(
      ([key, member]) => (room -= overhead(key) + Math.min(sizeOf(member), MIN_MEMBER_BYTES)) > 0 || required.has(key),
    );

  // The small members come first and stay whole. The large ones share what is left.
  let left = kept.reduce((sum, [key]) => sum - overhead(key), bytes - '{}'.length);
  const short = new Map<string, Json>();
  for (const [at, [key, member]] of kept.toSorted(([, a], [, b]) => a.text.length - b.text.length).entries()) {
    const schemas = inside(constraints, ({ properties, patternProperties, additionalProperties }) => [
      isRecord(properties) && Object.hasOwn(properties, key) ? properties[key] : additionalProperties,
      ...Object.values(isRecord(patternProperties) ? patternProperties : {}),
    ]);
    const share = Math.floor(left / (kept.length - at));
    const value = shorten(member, schemas, share, depth + 1);
    if (sizeOf(value) > Math.max(left, MIN_MEMBER_BYTES) && !required.has(key)) continue;
    short.set(key, value);
    left -= sizeOf(value);
  }
  return Json.of(Object.fromEntries(members.map(([key]) => [key, short.get(key)])));
}

function shorten(json: Json, given: Constraint[], bytes: number, depth: number): Json {
  const constraints = sizeOf(json) <= bytes || depth > MAX_DEPTH ? undefined : expanded(given);
  if (!constraints) return json;
  if (json.isArray) return shortenList(json, constraints, bytes, depth);
  if (json.isObject) return shortenObject(json, constraints, bytes, depth);
  return json.text.startsWith('"') ? shortenString(json, constraints, bytes) : json;
}

/** The result is valid under each of the schemas that `structured` is valid under. It fits in `bytes` if they allow that. */
export function shortenStructured(structured: Json, schemas: Json[], bytes: number): Json {
  const roots = schemas.map(({ value }) => value).filter(isRecord);
  return shorten(
    structured,
    roots.map((root) => ({ schema: root, root })),
    bytes,
    0,
  );
}
