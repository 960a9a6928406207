import * as z from 'zod';
import { parseSpec } from '../../config/npx.ts';
import { UserError } from '../../system/error-text.ts';
import { InputForm, inputSchema, literal, type Values } from './inputs.ts';
import type { ListedPackage, ListedRemote, Listing } from './schema.ts';

/** Turns each package and remote of a listing into an entry of servers.json. */

const strings = z.record(z.string(), z.string());

const listedEntrySchema = z.object({
  command: z.string().optional(),
  args: z.array(z.string()).optional(),
  env: strings.optional(),
  url: z.string().optional(),
  type: z.literal('sse').optional(),
  headers: strings.optional(),
});

export const setupSchema = z.object({
  via: z.string().describe('npm, remote, pypi or oci, with a number if the server has several of that kind.'),
  entry: listedEntrySchema.nullable(),
  inputs: z.array(inputSchema),
  missing: z.array(z.string()).describe('The required inputs that have no value.'),
  unsupported: z.string().nullable().describe('Why the gateway cannot run it this way.'),
});

export type ListedEntry = z.output<typeof listedEntrySchema>;

/** One way to run a listed server. */
export type Setup = z.output<typeof setupSchema>;

/** The first kind that a server has is the default. The gateway can lock and confine an npm package. */
const PREFERENCE = ['npm', 'remote', 'pypi', 'oci'];

const PYPI_NAME = /^[a-z\d][\w.-]*(?:\[[\w,.-]+\])?$/i;
const IMAGE = /^[a-z\d][\w.:/@-]*$/i;
const VERSION = /^\w[\w.+!-]*$/;

class Unsupported extends Error {}

function pairsOf(listed: ListedRemote['headers'], form: InputForm): Record<string, string> | undefined {
  const pairs = listed.map((one) => [one.name, form.value(one.name, one)]).filter(([, value]) => value !== undefined);
  return pairs.length > 0 ? (Object.fromEntries(pairs) as Record<string, string>) : undefined;
}

/** The package's registry, unless it is the public one. For that, the person's own mirror applies. */
function ownRegistry({ registryBaseUrl }: ListedPackage, publicHost: string): string | undefined {
  if (!registryBaseUrl) return undefined;
  const url = URL.parse(registryBaseUrl);
  if (!url || !/^https?:$/.test(url.protocol)) throw new Unsupported("its package registry's address is not valid");
  return url.host === publicHost ? undefined : literal(registryBaseUrl);
}

/** The listing's `runtimeHint` is ignored, because a registry must not choose which program runs. */
function runnerOf(listed: ListedPackage, form: InputForm, variables: string[]): string[] {
  const { registryType, identifier, version, runtimeArguments } = listed;
  const invalid = new Unsupported("its package's name or version is not valid");
  if (version && !VERSION.test(version)) throw invalid;
  const spec = version ? `${identifier}@${version}` : identifier;
  if (registryType === 'npm') {
    if (parseSpec(spec)?.name !== identifier) throw invalid;
    const registry = ownRegistry(listed, 'registry.npmjs.org');
    const options = [...(registry ? [`--registry=${registry}`] : []), ...form.words(runtimeArguments, ['-y', '--yes'])];
    return ['npx', '-y', ...options, spec];
  }
  if (registryType === 'pypi') {
    if (!PYPI_NAME.test(identifier)) throw invalid;
    const index = ownRegistry(listed, 'pypi.org');
    return ['uvx', ...(index ? [`--default-index=${index}`] : []), ...form.words(runtimeArguments), spec];
  }
  if (registryType !== 'oci') throw new Unsupported(`the gateway does not run ${registryType} packages`);
  if (!IMAGE.test(identifier)) throw invalid;
  const host = URL.parse(ownRegistry(listed, 'docker.io') ?? '')?.host;
  const name = host && !identifier.startsWith(`${host}/`) ? `${host}/${identifier}` : identifier;
  const image = version && !/[:@][^/]*$/.test(name) ? `${name}:${version}` : name;
  const options = form.words(runtimeArguments, ['run', '-i', '--interactive', '--rm']);
  // docker reads each value from its own environment, which keeps secrets off the command line.
  return ['docker', 'run', '-i', '--rm', ...options, ...variables.flatMap((one) => ['-e', literal(one)]), image];
}

function packageEntry(listed: ListedPackage, form: InputForm): ListedEntry {
  if ((listed.transport?.type ?? 'stdio') !== 'stdio')
    throw new Unsupported('it listens on a port. Start it yourself, and add it with --url');
  const env = pairsOf(listed.environmentVariables, form);
  const [command, ...args] = runnerOf(listed, form, Object.keys(env ?? {}));
  return { command, args: [...args, ...form.words(listed.packageArguments)], env };
}

function remoteEntry({ type, url, headers, variables }: ListedRemote, form: InputForm): ListedEntry {
  if (type !== 'streamable-http' && type !== 'sse')
    throw new Unsupported(`the gateway does not know the transport ${type}`);
  if (!/^(?:https?:\/\/|\{)/.test(url)) throw new Unsupported('its address is not http or https');
  const blank = {
    description: undefined,
    placeholder: undefined,
    format: undefined,
    isSecret: undefined,
    default: undefined,
  };
  return {
    url: form.value('url', { ...blank, value: url, variables, isRequired: true, choices: [] }),
    type: type === 'sse' ? type : undefined,
    headers: pairsOf(headers, form),
  };
}

interface Way {
  via: string;
  render: (form: InputForm) => ListedEntry;
}

function waysOf({ packages, remotes }: Listing): Way[] {
  const ways = [
    ...packages.map((one) => ({ kind: one.registryType, render: (form: InputForm) => packageEntry(one, form) })),
    ...remotes
      .toSorted((a, b) => Number(a.type === 'sse') - Number(b.type === 'sse'))
      .map((one) => ({ kind: 'remote', render: (form: InputForm) => remoteEntry(one, form) })),
  ];
  const rankOf = (kind: string): number => (PREFERENCE.includes(kind) ? PREFERENCE.indexOf(kind) : PREFERENCE.length);
  const counts = new Map<string, number>();
  return ways
    .toSorted((a, b) => rankOf(a.kind) - rankOf(b.kind))
    .map(({ kind, render }) => {
      const count = (counts.get(kind) ?? 0) + 1;
      counts.set(kind, count);
      return { via: count === 1 ? kind : `${kind}-${count}`, render };
    });
}

function setupOf({ via, render }: Way, values: Values): Setup {
  const form = new InputForm(values);
  try {
    const entry = render(form);
    form.check();
    return { via, entry, inputs: [...form.inputs.values()], missing: [...form.missing], unsupported: null };
  } catch (error) {
    if (!(error instanceof Unsupported)) throw error;
    return { via, entry: null, inputs: [], missing: [], unsupported: error.message };
  }
}

/** Every way to run the server, with only the listing's own defaults filled in. */
export function setupsOf(listing: Listing): Setup[] {
  return waysOf(listing).map((way) => setupOf(way, {}));
}

/** The chosen way, or the first that the gateway supports, with the person's values. Throws if it cannot be added. */
export function chooseSetup(listing: Listing, via: string | undefined, values: Values): Setup & { entry: ListedEntry } {
  const { name, version, status } = listing;
  if (status === 'deleted')
    throw new UserError(
      `${name} ${version} was deleted from the registry, which is also done to malware. It cannot be added.`,
    );
  const all = setupsOf(listing);
  const at = all.findIndex((one) => (via === undefined ? one.entry : one.via === via));
  const way = waysOf(listing)[at];
  const setup = way && setupOf(way, values);
  if (setup?.entry) return { ...setup, entry: setup.entry };
  if (via !== undefined && !setup)
    throw new UserError(
      `${name} cannot run via ${via}. It has ${all.map((one) => one.via).join(', ') || 'nothing to run'}.`,
    );
  const reasons = (setup ? [setup] : all).map(({ unsupported }) => unsupported).join('; ');
  throw new UserError(`${name} cannot be added: ${reasons || 'the registry lists no package or address for it'}.`);
}
