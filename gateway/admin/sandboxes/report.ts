import { statSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname } from 'node:path';
import * as z from 'zod';
import { type Locations, protectedPaths } from '../../../config/locations.ts';
import type { LocalTarget } from '../../../config/resolve.ts';
import { MEMBER_SANDBOX } from '../../../config/sandbox.ts';
import type { BlockTable } from '../../../connectors/sandbox/block-table.ts';
import { privateHome } from '../../../connectors/sandbox/launcher.ts';
import { errorText, UserError } from '../../../system/error-text.ts';
import { followLinks } from '../../../system/real-path.ts';
import type { Block } from '../../../system/sandbox/blocks.ts';
import { FileView } from '../../../system/sandbox/file-view.ts';
import { type Grants, isWithin } from '../../../system/sandbox/grants.ts';
import { covers, parseHostPatterns } from '../../../system/sandbox/hosts.ts';
import type { Secrets } from '../../../system/secrets.ts';
import type { CallerContext } from '../../catalog/caller-contexts.ts';
import type { Tokens } from '../../identity/tokens.ts';
import { serverNamed } from '../switches/change.ts';
import { type Confinement, confinementOf } from './confinement.ts';

export interface SandboxReportServices {
  locations: Locations;
  sandboxBlocks: BlockTable;
  secrets: Secrets;
  tokens: Tokens;
}

export const sandboxReportSchema = z.object({
  server: z.string(),
  file: z.string(),
  confinement: z
    .enum(['confined', 'members', 'none'])
    .describe("With `members`, only members' processes are confined."),
  mechanism: z.string().nullable().describe('How this machine confines it, or would.'),
  problem: z.string().nullable().describe('Why this machine cannot.'),
  grants: z
    .object({
      read: z.array(z.string()),
      write: z.array(z.string()),
      network: z.union([z.array(z.string()), z.literal('all')]),
    })
    .nullable(),
  home: z.string().nullable().describe('Its private home. Each member has another.'),
  notes: z.array(z.string()).describe('Grants that have no effect.'),
  blocked: z
    .array(
      z.object({
        kind: z.enum(['read', 'write', 'network']),
        target: z.string(),
        time: z.string(),
        offers: z.array(z.string()).describe('Grants that would allow it, narrowest first. Empty if none can.'),
      }),
    )
    .describe('What was lately blocked and still would be, most recent first. The server itself reported the paths.'),
});

export type SandboxReport = z.output<typeof sandboxReportSchema>;

function viewOf(grants: Pick<Grants, 'read' | 'write'>, locations: Locations): FileView {
  return new FileView({ grants, own: { read: [], write: [] }, protectedPaths: protectedPaths(locations) });
}

function allows(grants: Grants, { kind, target }: Block, locations: Locations): boolean {
  if (kind !== 'network') return [kind, 'write'].includes(viewOf(grants, locations).accessTo(followLinks(target).path));
  const [wanted] = parseHostPatterns([target]);
  return (
    grants.network === 'all' || parseHostPatterns(grants.network).some((pattern) => wanted && covers(pattern, wanted))
  );
}

/** A file's folder is offered too, unless that is the person's whole home or more. */
function offersFor(block: Block, locations: Locations): string[] {
  const { kind, target } = block;
  if (kind === 'network') return [target];
  const stats = statSync(target, { throwIfNoEntry: false });
  const folder = stats?.isDirectory() || isWithin(homedir(), dirname(target)) ? [] : [dirname(target)];
  const paths = stats || folder.length === 0 ? [target, ...folder] : folder;
  return paths.filter((path) => allows({ read: [], write: [], network: [], [kind]: [path] }, block, locations));
}

export function localTargetOf(callerContext: CallerContext, name: string): LocalTarget {
  const { server, unusable } = serverNamed(callerContext, name);
  if (!server) throw new UserError(`Server "${name}" cannot be used. ${unusable.reason}`);
  if (server.target.kind === 'local') return server.target;
  throw new UserError(
    `Server "${name}" is ${server.target.kind === 'remote' ? 'remote' : 'built in'}. Only a local server has a sandbox.`,
  );
}

/** On a gateway that has no members, their default sandbox is not worth a mention. */
export async function confinementIn(
  { tokens }: SandboxReportServices,
  callerContext: CallerContext,
  name: string,
): Promise<Confinement> {
  const confinement = confinementOf(serverNamed(callerContext, name)) ?? 'none';
  if (confinement !== 'members') return confinement;
  return callerContext.snapshot.settings.oidc || (await tokens.list()).length > 0 ? 'members' : 'none';
}

export async function sandboxReport(
  services: SandboxReportServices,
  callerContext: CallerContext,
  server: string,
): Promise<SandboxReport> {
  const { locations, sandboxBlocks, secrets } = services;
  const target = localTargetOf(callerContext, server);
  const confinement = await confinementIn(services, callerContext, server);
  const forMembers: Grants = { read: [], write: [], network: MEMBER_SANDBOX.network && 'all' };
  const grants = target.sandbox ?? (confinement === 'members' ? forMembers : undefined);
  const { findMechanism } = await import('../../../system/sandbox/mechanism.ts');
  const [mechanism, problem] = await findMechanism(grants ?? { network: [] }).then(
    ({ name }) => [name, null],
    (error: unknown) => [null, errorText(error)],
  );
  const blocks = await sandboxBlocks.list({ server, project: target.project });
  const granted = (['read', 'write'] as const).flatMap((kind) =>
    (grants?.[kind] ?? []).map((path) => ({ kind, target: path })),
  );
  return secrets.redactAll({
    server,
    file: serverNamed(callerContext, server).written.place.file,
    confinement,
    mechanism: mechanism ?? null,
    problem: problem ?? null,
    grants: grants ? { read: grants.read, write: grants.write, network: grants.network } : null,
    home: confinement === 'confined' ? privateHome(locations, server, target) : null,
    notes: [
      ...granted
        .filter((one) => grants && !allows(grants, one, locations))
        .map(
          ({ kind, target: path }) =>
            `It cannot ${kind} ${path}, which has the gateway's own files or is a link that the server could have made.`,
        ),
      ...(target.sandbox?.withheld ?? []).map(
        (item) => `It cannot reach ${item}, since the sandbox in ${locations.servers} does not allow that.`,
      ),
    ],
    blocked: blocks
      .filter((block) => grants && !allows(grants, block, locations))
      .map((block) => ({ ...block, time: new Date(block.time).toISOString(), offers: offersFor(block, locations) })),
  });
}
