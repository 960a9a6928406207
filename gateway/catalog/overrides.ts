import { inOrderOfPrecedence, isToolGlob, type ToolOverrides } from '../../config/tool-overrides.ts';
import { foldKey } from '../../policy/arguments.ts';
import { compileGlob } from '../../policy/glob.ts';
import { Json, type JsonRecord } from '../../protocol/json.ts';
import { didYouMean } from './nearest.ts';
import { portableTool } from './portable-schema.ts';

/** Applies an entry's `tools` to the definitions that clients see and to the arguments that they send. */

export interface FixedArgument {
  name: string;
  value: unknown;
  /** False if a glob gave it to a tool that does not take it. It then only replaces a value that the caller sends. */
  isAdded: boolean;
}

/** What all the keys that match one tool say together. */
export interface AppliedOverride {
  description: string | undefined;
  fixed: FixedArgument[];
}

/** Undefined if the tool does not say which arguments it takes. */
function argumentNames(definition: Json | undefined): readonly string[] | undefined {
  if (!definition) return undefined;
  const listed = [definition, portableTool(definition).tool].flatMap(
    (tool) => tool.get('inputSchema')?.object('properties') ?? [],
  );
  return listed.length > 0 ? listed.flatMap(({ keys }) => keys) : undefined;
}

export function overrideFor(overrides: ToolOverrides, tool: string, definition: Json | undefined): AppliedOverride {
  let description: string | undefined;
  const fixed = new Map<string, FixedArgument>();
  for (const [pattern, override] of inOrderOfPrecedence(overrides)) {
    if (!compileGlob(pattern)(tool)) continue;
    description = override.description ?? description;
    for (const [name, value] of Object.entries(override.arguments ?? {})) {
      const isAdded = !isToolGlob(pattern) || (argumentNames(definition)?.includes(name) ?? true);
      fixed.set(name, { name, value, isAdded });
    }
  }
  return { description, fixed: [...fixed.values()] };
}

/** Other spellings of a fixed argument's name are dropped too, since some servers' parsers ignore case. */
export function withFixedArguments(given: Json | undefined, fixed: FixedArgument[]): Json {
  const sent = [...(given?.members ?? [])];
  const [sentKeys, fixedKeys] = [new Set(sent.map(([key]) => foldKey(key))), fixed.map(({ name }) => foldKey(name))];
  const members: JsonRecord = Object.fromEntries([
    ...sent.filter(([key]) => !fixedKeys.includes(foldKey(key))),
    ...fixed
      .filter(({ name, isAdded }) => isAdded || sentKeys.has(foldKey(name)))
      .map(({ name, value }) => [name, value]),
  ]);
  return Json.of(members);
}

function withoutArguments(definition: Json, names: string[]): Json {
  // Arguments that are declared in a schema's branches can be removed only after the branches are merged.
  const isBranched = ['$ref', 'allOf', 'anyOf', 'oneOf'].some((keyword) => definition.get('inputSchema')?.get(keyword));
  const schema = (isBranched ? portableTool(definition).tool : definition).object('inputSchema');
  if (!schema) return definition;
  const required = schema.get('required')?.items.filter(({ value }) => !names.includes(value as string));
  return definition.with({
    inputSchema: schema.with({
      properties: schema.object('properties')?.with(Object.fromEntries(names.map((name) => [name, undefined]))),
      required: required?.length ? required : undefined,
    }),
  });
}

/** The definition that clients see, apart from its name. */
export function overriddenDefinition(definition: Json, { description, fixed }: AppliedOverride): Json {
  const described = description === undefined ? definition : definition.with({ description });
  const names = fixed.map(({ name }) => name);
  return names.length > 0 ? withoutArguments(described, names) : described;
}

/**
 * The new name of each renamed tool among `tools`, which are those of one server that are switched on. A tool whose new
 * name is taken keeps its own, so no call that is meant for one tool reaches another.
 */
export function renamesOf(
  overrides: ToolOverrides,
  tools: string[],
): { renames: Map<string, string>; collisions: [tool: string, wanted: string][] } {
  const renames = new Map<string, string>();
  for (const tool of tools) {
    const wanted = Object.hasOwn(overrides, tool) ? overrides[tool]?.name : undefined;
    if (wanted !== undefined && wanted !== tool) renames.set(tool, wanted);
  }
  const collisions: [string, string][] = [];
  // A tool that gets its own name back may collide with another rename in turn.
  while (renames.size > 0) {
    const uses = new Map<string, number>();
    for (const name of tools.map((tool) => renames.get(tool) ?? tool)) uses.set(name, (uses.get(name) ?? 0) + 1);
    const colliding = [...renames].filter(([, wanted]) => uses.get(wanted) !== 1);
    if (colliding.length === 0) break;
    for (const [tool] of colliding) renames.delete(tool);
    collisions.push(...colliding);
  }
  return { renames, collisions };
}

/** Says which keys of `tools` match no tool, and which fixed arguments no matching tool takes. */
export function unmatchedOverrides(overrides: ToolOverrides, definitions: Json[]): string[] {
  const names = definitions.map((definition) => definition.string('name') as string);
  return Object.entries(overrides).flatMap(([pattern, override]) => {
    const matches = compileGlob(pattern);
    const matching = definitions.filter((_definition, at) => matches(names[at] as string));
    const key = `Under "tools", ${JSON.stringify(pattern)}`;
    if (matching.length === 0) return `${key} matches none of the server's tools.${didYouMean(pattern, names)}`;
    const lists = override.arguments ? matching.map(argumentNames) : [];
    if (lists.includes(undefined)) return [];
    const taken = lists.flatMap((list) => list ?? []);
    return Object.keys(override.arguments ?? {})
      .filter((name) => !taken.includes(name))
      .map(
        (name) => `${key} fixes ${JSON.stringify(name)}, which is not among its arguments.${didYouMean(name, taken)}`,
      );
  });
}
