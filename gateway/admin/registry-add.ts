import { existsSync } from 'node:fs';
import { isAbsolute } from 'node:path';
import * as z from 'zod';
import { addEntry, entriesIn, projectToEdit, withEntry } from '../../config/entries.ts';
import type { Caller } from '../../config/load.ts';
import type { Locations } from '../../config/locations.ts';
import { nameFault } from '../../config/servers-schema.ts';
import { readTextFile } from '../../config/text-file.ts';
import type { FileWatcher } from '../../config/watch.ts';
import { type Input, inputSchema, type Values } from '../../connectors/registry/inputs.ts';
import type { Registries } from '../../connectors/registry/registries.ts';
import { chooseSetup, type ListedEntry } from '../../connectors/registry/setups.ts';
import { summaryOf, summarySchema } from '../../connectors/registry/summary.ts';
import { MAX_SECRET_LENGTH, type StoredSecrets } from '../../connectors/vault/stored-secrets.ts';
import { digest } from '../../system/digest.ts';
import { UserError } from '../../system/error-text.ts';
import { asValues, secretNameFor } from '../calls/server-change.ts';
import type { VaultWatch } from '../sign-ins/vault-watch.ts';
import { isReadOnly } from './switches/change.ts';

const value = z.string().max(MAX_SECRET_LENGTH);

export const additionInput = z.object({
  name: z.string(),
  id: z.string().describe('With @VERSION, or else the latest.'),
  via: z.string().optional(),
  values: z.record(z.string(), z.union([value, z.array(value)])).default({}),
  sandbox: z.boolean().optional().describe('Default: the proposed sandbox, if there is one.'),
  global: z.boolean().default(false),
  force: z.boolean().default(false).describe('Replace an entry of that name.'),
  accept: z.string().optional().describe('The digest of the plan that was shown. Without it, nothing is written.'),
});

const proposalSchema = z.object({ write: z.array(z.string()).optional(), network: z.literal(true) });

export const additionSchema = z.object({
  name: z.string(),
  source: z.enum(['global', 'project']),
  file: z.string(),
  server: summarySchema,
  via: z.string(),
  entry: z.record(z.string(), z.unknown()).describe('As it is written to the file.'),
  inputs: z.array(inputSchema),
  missing: z.array(z.string()),
  secrets: z.array(z.string()).describe('The names under which the given secrets go into the vault.'),
  proposedSandbox: proposalSchema.nullable(),
  digest: z.string(),
  snippet: z
    .string()
    .nullable()
    .describe('With a read-only file, what to write there. Accepting then stores only the secrets.'),
  added: z.boolean(),
});

export type Addition = Omit<z.output<typeof additionSchema>, 'entry'> & { entry: ListedEntry & { sandbox?: unknown } };

export interface AdditionServices {
  registries: Registries;
  storedSecrets: StoredSecrets;
  vaultWatch: VaultWatch;
  locations: Locations;
  watcher: FileWatcher;
}

/** Such a value says where the secret is, and is written as it is. */
const REFERENCE = /\$\{(?:\w+:)?[\w.-]+\}/;

/** Replaces each secret with a reference to a name in the vault. No stored secret is overwritten, as another entry may use it. */
function withoutSecrets(
  server: string,
  inputs: Input[],
  given: Values,
  taken: string[],
): { values: Values; secrets: Map<string, string> } {
  const secrets = new Map<string, string>();
  const store = (input: string, secret: string): string => {
    const base = secretNameFor(server, input);
    let name = base;
    for (let count = 2; taken.includes(name) || secrets.has(name); count++) name = `${base}-${count}`;
    secrets.set(name, secret);
    return `\${secret:${name}}`;
  };
  const values = Object.entries(given).map(([name, all]) => {
    const isSecret = inputs.some((input) => input.name === name && input.secret);
    return [name, all.map((one) => (isSecret && !REFERENCE.test(one) ? store(name, one) : one))];
  });
  return { values: Object.fromEntries(values) as Values, secrets };
}

/**
 * A listing does not say which hosts a server needs, so the proposal keeps the network and hides the person's files,
 * except for the paths that they gave it themselves.
 */
function proposeSandbox(inputs: Input[], values: Values): z.output<typeof proposalSchema> {
  const isPath = (text: string): boolean =>
    /^(?:~(?:$|[\\/])|\$\{(?:workspaceFolder|userHome)\})/.test(text) || (isAbsolute(text) && existsSync(text));
  const write = inputs.flatMap(({ name, format, secret }) =>
    secret || !Object.hasOwn(values, name)
      ? []
      : (values[name] ?? []).filter((one) => format === 'filepath' || isPath(one)),
  );
  return { write: write.length > 0 ? [...new Set(write)] : undefined, network: true };
}

async function canConfine(): Promise<boolean> {
  const { findMechanism } = await import('../../system/sandbox/mechanism.ts');
  return findMechanism({ network: 'all' }).then(
    () => true,
    () => false,
  );
}

/** Plans the entry for a registry's server. With the plan's digest, it also stores the secrets and writes the entry. */
export async function addFromRegistry(
  services: AdditionServices,
  caller: Caller,
  input: z.output<typeof additionInput>,
): Promise<Addition> {
  const { registries, storedSecrets, locations } = services;
  const { name } = input;
  const fault = nameFault(name);
  if (fault) throw new UserError(`The name "${name}" ${fault}.`);
  const project = input.global ? undefined : projectToEdit(caller.workspace, locations);
  const file = project?.servers ?? locations.servers;
  if (entriesIn(locations, project).has(name) && !input.force)
    throw new UserError(
      `${file} already has a server "${name}". Choose another name, or pass --force to \`gateway add\` to replace it.`,
    );

  const found = await registries.find(input.id);
  const { inputs } = chooseSetup(found, input.via, {});
  const taken = (await storedSecrets.list()).map((secret) => secret.name);
  const { values, secrets } = withoutSecrets(name, inputs, asValues(input.values), taken);
  const setup = chooseSetup(found, input.via, values);
  const { defaults } = withEntry(
    readTextFile(file)?.text ?? '',
    file,
    name,
    setup.entry,
    project !== undefined,
  ).written;

  // A container confines itself, and docker does not work inside a sandbox. A sandbox in the defaults is not widened.
  const isConfinable = setup.entry.command !== undefined && setup.entry.command !== 'docker';
  const proposes = isConfinable && (input.sandbox === true || (!defaults.sandbox && (await canConfine())));
  if (input.sandbox && !isConfinable)
    throw new UserError(`A sandbox cannot confine a server that runs via ${setup.via}.`);
  const proposedSandbox = proposes ? proposeSandbox(inputs, values) : null;
  const entry = { ...setup.entry, sandbox: (input.sandbox !== false && proposedSandbox) || undefined };

  const plan: Addition = {
    name,
    source: project ? 'project' : 'global',
    file,
    server: summaryOf(found),
    via: setup.via,
    entry,
    inputs,
    missing: setup.missing,
    secrets: [...secrets.keys()],
    proposedSandbox,
    digest: digest([file, name, entry]),
    snippet: (await isReadOnly(file)) ? `${JSON.stringify(name)}: ${JSON.stringify(entry, null, 2)}` : null,
    added: false,
  };
  if (input.accept === undefined) return plan;
  if (plan.missing.length > 0) throw new UserError(`It needs a value for ${plan.missing.join(', ')}.`);
  if (input.accept !== plan.digest)
    throw new UserError("The registry's entry changed meanwhile. Look at it once more.");
  for (const [secret, text] of secrets) await storedSecrets.set(secret, text);
  await services.vaultWatch.check();
  if (plan.snippet !== null) return plan;
  await addEntry(locations, project, name, entry, input.force);
  services.watcher.check();
  return { ...plan, added: true };
}
