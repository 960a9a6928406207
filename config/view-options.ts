import * as z from 'zod';
import { exposeSchema } from './servers-schema.ts';

/** What a client chooses about its endpoint, with the options of `gateway stdio` or the query of the URL. */
export const viewOptionsSchema = z.object({
  expose: exposeSchema.optional(),
  /** The name of one of the `profiles` in servers.json. */
  profile: z.string().optional(),
  /** With `short`, names leave out `names.prefix`. That is for editors that add a prefix of their own. */
  names: z.enum(['full', 'short']).optional(),
  /** The editor asks its person before each call, so the gateway does not ask again about a call that no rule covers. */
  editorAsks: z.boolean().optional(),
  /** The editor's name, for rules with `exceptEditors`. */
  editor: z.string().max(64).optional(),
});

export type ViewOptions = z.output<typeof viewOptionsSchema>;

const inQuery = viewOptionsSchema.omit({ editorAsks: true, editor: true });

/** Reads the options in a URL's query. Returns a message for the client if one is not valid. */
export function viewOptionsIn(query: URLSearchParams): ViewOptions | string {
  const parsed = inQuery.safeParse(Object.fromEntries(query));
  if (parsed.success) return parsed.data;
  return parsed.error.issues[0]?.path[0] === 'expose'
    ? '"expose" must be all, search or auto.'
    : '"names" must be full or short.';
}

/** Equal options give equal text, which `viewOptionsIn` can read. */
export function viewOptionsQuery({ expose, profile, names, editorAsks, editor }: ViewOptions): string {
  const given = Object.entries({ expose, profile, names, editorAsks, editor }).filter(
    ([, value]) => value !== undefined,
  );
  return new URLSearchParams(given.map(([key, value]) => [key, String(value)] as [string, string])).toString();
}
