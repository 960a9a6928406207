import * as z from 'zod';
import { isRecord } from '../protocol/json.ts';
import { expand, type Variables } from './variables.ts';

/** An entry's `tools`: what changes about a tool, by the server's own name for it or by a glob. */

export function isToolGlob(pattern: string): boolean {
  return /[*?]/.test(pattern);
}

/** Such a number was rounded when the file was read, so the server would get another one. */
function hasRoundedInteger(value: unknown): boolean {
  if (typeof value === 'object' && value !== null) return Object.values(value).some(hasRoundedInteger);
  return typeof value === 'number' && Math.abs(value) > Number.MAX_SAFE_INTEGER;
}

const overrideSchema = z.strictObject({
  disabled: z.boolean().optional().describe('Switches the tool off. With false, it is an exception to a glob.'),
  name: z
    .string()
    .regex(/^[\w-]{1,128}$/, 'may hold only letters, digits, "-" and "_", up to 128 of them')
    .optional()
    .describe('The name under which the tool is offered.'),
  description: z.string().optional().describe("Replaces the server's description."),
  arguments: z
    .record(
      z.string().min(1),
      z
        .unknown()
        .refine((value) => !hasRoundedInteger(value), 'has a number too large to keep exact: put it in quotes'),
    )
    .optional()
    .describe('Arguments that every call gets. They leave the schema, and a caller cannot change them.'),
});

export const toolOverridesSchema = z
  .record(z.string().regex(/^[^[\]{}]+$/, 'must be a name, with * for any characters'), overrideSchema)
  .superRefine((overrides, context) => {
    for (const [pattern, { name }] of Object.entries(overrides)) {
      if (name === undefined || !isToolGlob(pattern)) continue;
      const message = "cannot be given for a glob. Put it under the tool's own name";
      context.addIssue({ code: 'custom', message, path: [pattern, 'name'] });
    }
  });

export type ToolOverride = z.output<typeof overrideSchema>;
export type ToolOverrides = z.output<typeof toolOverridesSchema>;

/** Where several keys match a tool, the later one in this order wins: globs as they are written, then exact names. */
export function inOrderOfPrecedence(overrides: ToolOverrides = {}): [pattern: string, override: ToolOverride][] {
  return Object.entries(overrides).toSorted(([a], [b]) => Number(isToolGlob(b)) - Number(isToolGlob(a)));
}

function expandAll(value: unknown, variables: Variables): unknown {
  if (typeof value === 'string') return expand(value, variables);
  if (Array.isArray(value)) return value.map((item) => expandAll(item, variables));
  if (!isRecord(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, member]) => [key, expandAll(member, variables)]));
}

/** Expands the variables in the fixed arguments. */
export function resolveOverrides(overrides: ToolOverrides, variables: Variables): ToolOverrides {
  return Object.fromEntries(
    Object.entries(overrides).map(([pattern, override]) => [
      pattern,
      { ...override, arguments: expandAll(override.arguments, variables) as ToolOverride['arguments'] },
    ]),
  );
}
