import { resolve } from 'node:path';
import * as z from 'zod';
import { UserError } from '../system/error-text.ts';
import { type Grants, isWithinAny } from '../system/sandbox/grants.ts';
import { covers, parseHostPattern, parseHostPatterns } from '../system/sandbox/hosts.ts';
import { realFolder, withHome } from './locations.ts';
import { expand, type Variables } from './variables.ts';

const NOT_A_HOST = 'must be a host such as "api.example.com", "*.example.com" or "localhost:5432", and not a URL';

const paths = z.array(z.string().regex(/^[^\0]+$/, 'must be a path'));
const hosts = z.array(z.string().refine((text) => text.includes('${') || parseHostPattern(text), NOT_A_HOST));

export const sandboxSchema = z.union(
  [
    z.boolean(),
    z.strictObject({
      read: paths.optional().describe('Files and folders that it may read.'),
      write: paths.optional().describe('Files and folders that it may read and change.'),
      network: z
        .union([hosts, z.boolean()], 'must be a list of hosts, or true for the whole network')
        .optional()
        .describe('Hosts that it may reach, with * and :port. With true, the whole network, loopback included.'),
    }),
  ],
  'must be true, false, or an object with "read", "write" and "network"',
);

export type SandboxSetting = z.output<typeof sandboxSchema>;

/** A local server's grants, with variables expanded and paths made absolute. */
export interface Sandbox extends Grants {
  /** What a project asked for and did not get, because the global sandbox does not allow it. */
  withheld?: string[];
  /** The server is started for a team's members, who cannot change its grants. */
  isForMember?: boolean;
}

/** A `sandbox` key, with the folder that its relative paths start from. */
export interface WrittenSandbox {
  setting: SandboxSetting | undefined;
  base: string;
}

/** What a member's server gets when neither its entry nor the defaults have a `sandbox` key. */
export const MEMBER_SANDBOX = { network: true } as const satisfies SandboxSetting;

/** Undefined means that the server is not confined. */
export function resolveSandbox({ setting, base }: WrittenSandbox, variables: Variables): Sandbox | undefined {
  if (!setting) return undefined;
  const { read = [], write = [], network = false } = setting === true ? {} : setting;
  const toPath = (written: string): string => {
    const path = expand(written, variables);
    // An empty path would mean the whole base folder.
    if (path === '') throw new UserError(`The sandbox's path "${written}" is empty. Set its variable.`);
    return resolve(base, withHome(path));
  };
  const toHost = (written: string): string => {
    const host = expand(written, variables);
    if (!parseHostPattern(host)) throw new UserError(`The sandbox's "${written}" ${NOT_A_HOST}.`);
    return host;
  };
  return {
    read: read.map(toPath),
    write: write.map(toPath),
    network: network === true ? 'all' : (network || []).map(toHost),
  };
}

/** Gives a project's entry only those of its grants that the global sandbox has too. */
export function limitSandbox(wanted: Sandbox | undefined, limit: Sandbox): Sandbox {
  if (!wanted) return limit;
  const withheld: string[] = [];
  const keep = (items: string[], isAllowed: (item: string) => boolean): string[] => {
    withheld.push(...items.filter((item) => !isAllowed(item)));
    return items.filter(isAllowed);
  };
  // A repository can hold a link to anywhere, so the real paths are compared.
  const isUnder = (folders: string[]) => (path: string) => isWithinAny(realFolder(path), folders.map(realFolder));
  const read = keep(wanted.read, isUnder([...limit.read, ...limit.write]));
  const write = keep(wanted.write, isUnder(limit.write));
  let { network } = wanted;
  if (limit.network !== 'all') {
    const allowed = parseHostPatterns(limit.network);
    const isAllowed = (host: string): boolean =>
      parseHostPatterns([host]).every((one) => allowed.some((pattern) => covers(pattern, one)));
    if (network === 'all') withheld.push('the whole network');
    network = network === 'all' ? limit.network : keep(network, isAllowed);
  }
  return { read, write, network, ...(withheld.length > 0 && { withheld }) };
}
