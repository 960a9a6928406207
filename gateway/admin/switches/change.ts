import { constants } from 'node:fs';
import { access, realpath, stat } from 'node:fs/promises';
import { dirname } from 'node:path';
import * as z from 'zod';
import type { ConfiguredServer } from '../../../config/load.ts';
import { BrokenFile } from '../../../config/problems.ts';
import { isToolGlob } from '../../../config/tool-overrides.ts';
import { compileGlob } from '../../../policy/glob.ts';
import { errorCode, UserError } from '../../../system/error-text.ts';
import type { CallerContext } from '../../catalog/caller-contexts.ts';
import type { Catalogs } from '../../catalog/catalogs.ts';
import { didYouMean } from '../../catalog/nearest.ts';
import { DISCOVERY_TIMEOUT_MS } from '../operations/operation.ts';

/** What `enable`, `disable` and `allow` share: finding the server and the tools that they name, and their answer. */

export const changeInput = z.object({
  server: z.string(),
  tool: z
    .string()
    .regex(/^[^[\]{}]{1,256}$/, 'The tool must be a name, with * for any characters.')
    .optional()
    .describe("The server's own name for a tool, the name that it is offered under, or a glob."),
  global: z.boolean().optional().describe("Change the global file, even if a project's entry has this name."),
});

export const changeSchema = z.object({
  server: z.string(),
  tool: z.string().nullable().describe("The server's own name for the tool, or the glob. Null for the whole server."),
  file: z.string(),
  outcome: z.enum(['changed', 'unchanged', 'read-only']),
  tools: z.array(z.string()).describe('The known tools that the change affects.'),
  snippet: z.string().nullable().describe('With a read-only file, what to write there by other means.'),
  notes: z.array(z.string()).describe('Why the change may not have the effect that was meant.'),
});

export type ChangeRequest = z.output<typeof changeInput>;
export type Change = z.output<typeof changeSchema>;

export function serverNamed({ snapshot: { config } }: CallerContext, server: string): ConfiguredServer {
  const configured = config.configuredServers.get(server);
  if (configured) return configured;
  if (config.faults[0]) throw new BrokenFile(config.faults);
  const hint = didYouMean(server, [...config.configuredServers.keys()]) || ' `gateway list` shows them.';
  throw new UserError(`There is no server "${server}".${hint}`);
}

export interface NamedTools {
  /** The server's own name for the tool, or the glob. */
  pattern: string;
  /** The server's tools that it matches. */
  matching: string[];
  notes: string[];
}

/**
 * Refuses a name that the server does not list, because a typing mistake would leave the real tool as it was. `written`
 * are the names that the entry already has, which may be of tools that are gone.
 */
export async function toolsNamed(
  catalogs: Catalogs,
  callerContext: CallerContext,
  { server, tool }: { server: string; tool: string },
  written: string[] = [],
): Promise<NamedTools> {
  const binding = callerContext.snapshot.bindings.get(server);
  if (binding) await catalogs.discovered([binding], DISCOVERY_TIMEOUT_MS);
  const catalog = binding && catalogs.get(binding);
  if (!catalog) {
    const notes = [`The tools of "${server}" are not known now, so the name "${tool}" was not checked.`];
    return { pattern: tool, matching: isToolGlob(tool) ? [] : [tool], notes };
  }
  const names = catalog.tools.map((one) => one.string('name') as string);
  if (isToolGlob(tool)) {
    const matching = names.filter(compileGlob(tool));
    return { pattern: tool, matching, notes: matching.length > 0 ? [] : [`No tool of "${server}" matches it yet.`] };
  }
  const routes = [...callerContext.view().routing.routes('tools')].filter(([, route]) => route.server === server);
  const name = [...names, ...written].includes(tool)
    ? tool
    : routes.find(([listed, { alias }]) => listed === tool || alias === tool)?.[1].name;
  if (name !== undefined) return { pattern: name, matching: [name], notes: [] };
  throw new UserError(
    `Server "${server}" has no tool "${tool}".${didYouMean(tool, names) || ' `gateway tools` shows them.'}`,
  );
}

/** A file is replaced by renaming, which would succeed on one that its owner has made read-only. */
export async function isReadOnly(file: string): Promise<boolean> {
  try {
    const real = await realpath(file);
    await Promise.all([access(real, constants.W_OK), access(dirname(real), constants.W_OK)]);
    return ((await stat(real)).mode & 0o222) === 0;
  } catch (error) {
    return errorCode(error) === 'ENOENT' ? !(await canCreate(file)) : true;
  }
}

function canCreate(path: string): Promise<boolean> {
  const folder = dirname(path);
  return access(folder, constants.W_OK).then(
    () => true,
    (error: unknown) => errorCode(error) === 'ENOENT' && folder !== path && canCreate(folder),
  );
}
