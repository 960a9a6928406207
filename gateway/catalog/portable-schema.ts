import { unescape as unescapeUri } from 'node:querystring';
import type { Json, JsonRecord } from '../../protocol/json.ts';

/**
 * A model's API refuses every prompt of a chat if it cannot take one tool's input schema. This rewrites the forms that
 * are known to cause that into equivalent or looser ones. The server still checks the arguments that it gets.
 */

export interface PortableTool {
  tool: Json;
  /** What was rewritten. Empty if `tool` is the original. */
  reasons: string[];
}

const ALTERNATIVES = ['oneOf', 'anyOf'];
const NOT_AT_TOP = [...ALTERNATIVES, 'allOf', 'not', 'enum', 'const', '$ref'];
const HOLDS_A_MAP = ['properties', 'patternProperties', 'definitions', '$defs', 'dependentSchemas'];
const HOLDS_A_LIST = [...ALTERNATIVES, 'allOf', 'prefixItems'];
const HOLDS_ONE = ['items', 'additionalProperties', 'contains', 'not', 'if', 'then', 'else'];
const TYPES: unknown[] = ['object', 'array', 'string', 'number', 'integer', 'boolean', 'null'];
const PROPERTY_NAME = /^[\w.-]{1,64}$/;
/** Bounds the work on a schema whose references fan out. */
const MAX_BRANCHES = 200;
const MAX_QUOTED_LENGTH = 1000;

function isRecord(value: unknown): value is JsonRecord {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

function listIn(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [];
}

function entriesIn(value: unknown): [string, unknown][] {
  return isRecord(value) ? Object.entries(value) : [];
}

function without(schema: JsonRecord, keywords: string[]): JsonRecord {
  return Object.fromEntries(Object.entries(schema).filter(([keyword]) => !keywords.includes(keyword)));
}

function withNote(schema: JsonRecord, note: string, about: unknown): JsonRecord {
  const said = typeof schema.description === 'string' ? `${schema.description}\n` : '';
  return { ...schema, description: `${said}${note} ${JSON.stringify(about).slice(0, MAX_QUOTED_LENGTH)}` };
}

/** Follows a reference within the schema, such as `#/$defs/Item`. */
export function resolveReference(root: JsonRecord, reference: unknown): unknown {
  if (typeof reference !== 'string' || !/^#(?:\/|$)/.test(reference)) return undefined;
  let found: unknown = root;
  for (const step of reference.split('/').slice(1)) {
    const key = unescapeUri(step).replaceAll('~1', '/').replaceAll('~0', '~');
    found = typeof found === 'object' && found && Object.hasOwn(found, key) ? (found as JsonRecord)[key] : undefined;
  }
  return found;
}

/** Merges the branches at the top of a schema into one object, which has the arguments of all of them. */
function flatten(root: JsonRecord): JsonRecord {
  let branches = 0;
  type Shape = { properties: Map<string, unknown[]>; required: unknown[] };
  const shapeOf = (schema: unknown): Shape => {
    if (!isRecord(schema) || branches++ > MAX_BRANCHES) return { properties: new Map(), required: [] };
    const properties = new Map(entriesIn(schema.properties).map(([name, one]) => [name, [one]]));
    const required = [...listIn(schema.required)];
    const all = [...(schema.$ref ? [resolveReference(root, schema.$ref)] : []), ...listIn(schema.allOf)].map(shapeOf);
    for (const part of all) {
      for (const [name, ones] of part.properties) if (!properties.has(name)) properties.set(name, ones);
      required.push(...part.required);
    }
    const certain = new Set(properties.keys());
    for (const choices of ALTERNATIVES.map((keyword) => listIn(schema[keyword]).map(shapeOf))) {
      for (const [name, ones] of choices.flatMap((choice) => [...choice.properties]))
        if (!certain.has(name)) properties.set(name, [...(properties.get(name) ?? []), ...ones]);
      required.push(
        ...(choices[0]?.required ?? []).filter((name) => choices.every((one) => one.required.includes(name))),
      );
    }
    return { properties, required };
  };
  const { properties, required } = shapeOf(root);
  const merged = [...properties].map(([name, ones]): [string, unknown] => {
    const distinct = [...new Map(ones.map((one) => [JSON.stringify(one), one])).values()];
    return [name, distinct.length === 1 ? distinct[0] : { anyOf: distinct }];
  });
  const flat = {
    ...without(root, [...NOT_AT_TOP, 'required', 'additionalProperties', 'unevaluatedProperties']),
    properties: Object.fromEntries(merged),
    ...(required.length > 0 && { required: [...new Set(required)] }),
  };
  const choices = ALTERNATIVES.flatMap((keyword) => listIn(root[keyword]));
  branches = 0;
  const sets = choices.map((choice) => shapeOf(choice).required).filter((names) => names.length > 0);
  return sets.length > 1 ? withNote(flat, 'Give one of these sets of arguments:', sets) : flat;
}

/** An API refuses an argument's name such as `$filter` only where it is a key of `properties`. */
function withoutOddNames(schema: JsonRecord, odd: [string, unknown][]): JsonRecord {
  const names = odd.map(([name]) => name);
  const loosened = {
    ...without(schema, ['additionalProperties', 'unevaluatedProperties']),
    properties: without(schema.properties as JsonRecord, names),
    required: listIn(schema.required).filter((name) => !names.includes(name as string)),
  };
  const needed = (name: string): boolean => listIn(schema.required).includes(name);
  const described = odd.map(([name, one]) => [needed(name) ? `${name} (required)` : name, one]);
  return withNote(loosened, 'It also takes these arguments:', Object.fromEntries(described));
}

/** Corrects what is not valid JSON Schema 2020-12, at any depth. */
function correct(schema: unknown, root: JsonRecord, reasons: Set<string>): unknown {
  if (!isRecord(schema)) return schema;
  const own = { ...schema };
  const drop = (keyword: string, reason: string): void => {
    delete own[keyword];
    reasons.add(reason);
  };
  if ('type' in own && ![own.type].flat().every((type) => TYPES.includes(type))) drop('type', 'an unknown type');
  if ('required' in own && !Array.isArray(own.required)) drop('required', '"required" that is not a list');
  for (const bound of ['exclusiveMinimum', 'exclusiveMaximum'])
    if (typeof own[bound] === 'boolean') drop(bound, `"${bound}" that is not a number`);
  if (typeof own.$ref === 'string' && own.$ref.startsWith('#/') && resolveReference(root, own.$ref) === undefined)
    drop('$ref', 'a reference to nothing');
  if (Array.isArray(own.items)) {
    own.prefixItems = own.items;
    drop('items', '"items" that is a list');
  }
  if (own.type === 'array' && own.items === undefined) {
    own.items = {};
    reasons.add('an array without "items"');
  }
  const inner = (one: unknown): unknown => correct(one, root, reasons);
  for (const [keyword, value] of Object.entries(own)) {
    if (HOLDS_A_MAP.includes(keyword) && isRecord(value))
      own[keyword] = Object.fromEntries(entriesIn(value).map(([name, one]) => [name, inner(one)]));
    else if (HOLDS_A_LIST.includes(keyword) && Array.isArray(value)) own[keyword] = value.map(inner);
    else if (HOLDS_ONE.includes(keyword)) own[keyword] = inner(value);
  }
  return own;
}

function rewrite(tool: Json): PortableTool {
  const original = tool.object('inputSchema')?.value as JsonRecord | undefined;
  if (!original) return { tool, reasons: [] };
  const atTop = NOT_AT_TOP.filter((keyword) => keyword in original);
  const reasons = new Set(atTop.map((keyword) => `"${keyword}" at the top`));
  let schema = atTop.length > 0 ? flatten(original) : original;
  const odd = entriesIn(schema.properties).filter(([name]) => !PROPERTY_NAME.test(name));
  if (odd.length > 0) {
    reasons.add('an argument whose name has unusual characters');
    schema = withoutOddNames(schema, odd);
  }
  const inputSchema = correct(schema, schema, reasons);
  return { tool: reasons.size > 0 ? tool.with({ inputSchema }) : tool, reasons: [...reasons] };
}

const rewritten = new WeakMap<Json, PortableTool>();

export function portableTool(tool: Json): PortableTool {
  let portable = rewritten.get(tool);
  if (!portable) {
    portable = rewrite(tool);
    rewritten.set(tool, portable);
  }
  return portable;
}
