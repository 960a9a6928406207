import * as z from 'zod';
import { entriesIn, projectToEdit, withEntry } from '../../config/entries.ts';
import { allProjectsOf, type Locations, type Project, projectsOf } from '../../config/locations.ts';
import type { Values } from '../../connectors/registry/inputs.ts';
import type { Registries } from '../../connectors/registry/registries.ts';
import { chooseSetup } from '../../connectors/registry/setups.ts';
import { oneLine, summaryOf } from '../../connectors/registry/summary.ts';
import { UserError } from '../../system/error-text.ts';

/**
 * Plans the change that `add_server` or `remove_server` makes. It runs once to show the person, and again to apply it.
 */

const name = z.string().describe('Letters, digits, "-" and "_".');
const global = z.boolean().optional().describe("Use the global config rather than the project's.");
const values = z.record(z.string(), z.string());

export const addInput = z.strictObject({
  name,
  registry: z.string().optional().describe('An id from search_registry, in place of a command or url.'),
  values: z
    .record(z.string(), z.union([z.string(), z.array(z.string())]))
    .optional()
    .describe("What the registry's server needs, by name. Leave secrets out."),
  via: z.string().optional().describe('One of the ways that search_registry gave.'),
  command: z.string().optional().describe('The program of a local server.'),
  args: z.array(z.string()).optional(),
  env: values.optional(),
  url: z.string().optional().describe('The address of a remote server.'),
  headers: values.optional(),
  oauth: z.boolean().optional().describe('It needs a sign-in.'),
  global,
});

export const removeInput = z.strictObject({ name, global });

export interface ServerChange {
  project: Project | undefined;
  /** What the person is asked to agree to. */
  summary: string;
}

export function commandLine(words: readonly string[]): string {
  return words.map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : JSON.stringify(word))).join(' ');
}

/** An empty value counts as none. */
export function asValues(given: Record<string, string | string[]>): Values {
  return Object.fromEntries(Object.entries(given).map(([key, one]) => [key, [one].flat().filter(Boolean)]));
}

/** The server's name comes first, so that a listing cannot name a secret that belongs to another server. */
export function secretNameFor(server: string, input: string): string {
  return `${server.slice(0, 60).replace(/^-/, '_')}.${input.replace(/[^\w-]/g, '_').slice(0, 60)}`;
}

/**
 * Replaces a registry id with the command or address that it stands for. The person then approves, and the tool then
 * writes, exactly that, whatever the registry says later. `origin` is a sentence about the publisher.
 */
export async function expandRegistryId(
  { registry, values: given = {}, via, name: server, global: isGlobal, ...rest }: z.output<typeof addInput>,
  registries: Registries,
): Promise<{ input: z.output<typeof addInput>; origin: string }> {
  if (Object.keys(rest).length > 0) throw new UserError(`With "registry", leave out "${Object.keys(rest)[0]}".`);
  const found = await registries.find(registry ?? '');
  const filled = asValues(given);
  for (const { name: key, secret, required } of chooseSetup(found, via, {}).inputs) {
    const own = Object.hasOwn(filled, key) ? (filled[key] as string[]) : [];
    if (secret && own.some((one) => !one.includes('${')))
      throw new UserError(`${key} is a secret. Leave it out, and the person is told how to store it.`);
    if (secret && required && own.length === 0) filled[key] = [`\${secret:${secretNameFor(server, key)}}`];
  }
  const { entry, missing } = chooseSetup(found, via, filled);
  if (missing.length > 0) throw new UserError(oneLine(`It needs "values" for ${missing.join(', ')}.`));
  // The gateway detects a remote server's transport by itself.
  const { type: _type, ...written } = entry;
  const { id, version, publisher, status } = summaryOf(found);
  const warning = status === 'deprecated' ? ' It is deprecated.' : '';
  return {
    input: { name: server, ...written, global: isGlobal },
    origin: `It is ${id} ${commandLine([version])} from ${found.registry}, published by ${publisher}.${warning} `,
  };
}

export function planAdd(
  input: z.output<typeof addInput>,
  workspace: string | undefined,
  locations: Locations,
): ServerChange & { entry: object } {
  const { name: server, global: isGlobal, oauth, registry, values: given, via, ...written } = input;
  if (registry !== undefined)
    throw new UserError('The policy changed while this call was being judged. Make it again.');
  if (given ?? via) throw new UserError('"values" and "via" go with "registry".');
  const project =
    isGlobal || projectsOf(workspace, locations).length === 0 ? undefined : projectToEdit(workspace, locations);
  const file = project?.servers ?? locations.servers;
  const entry = { ...written, auth: oauth ? 'oauth' : undefined };
  withEntry('', file, server, entry, project !== undefined);
  if (entriesIn(locations, project).has(server)) throw new UserError(`${file} already has a server "${server}".`);
  const what = written.command
    ? `will run this command as you: ${commandLine([written.command, ...(written.args ?? [])])}`
    : `will connect to ${JSON.stringify(written.url)}`;
  return { project, entry, summary: `It adds "${server}" to ${file}. The gateway ${what}` };
}

export function planRemove(
  { name: server, global: isGlobal }: z.output<typeof removeInput>,
  workspace: string | undefined,
  locations: Locations,
): ServerChange {
  const candidates = [...(isGlobal ? [] : allProjectsOf(workspace, locations)), undefined];
  const at = candidates.findIndex((project) => entriesIn(locations, project).has(server));
  if (at < 0) throw new UserError(`There is no server "${server}".`);
  const project = candidates[at];
  return { project, summary: `It removes "${server}" from ${project?.servers ?? locations.servers}.` };
}
