import * as z from 'zod';
import { runsNpx } from '../../../config/npx.ts';
import type { Server } from '../../../config/resolve.ts';
import { packageEntryOf } from '../../../connectors/packages/entry.ts';
import type { Packages } from '../../../connectors/packages/packages.ts';
import { isNewer, publishedAt, upgradeTarget } from '../../../connectors/packages/releases.ts';
import { errorText } from '../../../system/error-text.ts';

export const packageRowSchema = z.object({
  server: z.string(),
  package: z.string().nullable(),
  spec: z.string().nullable().describe('As the entry writes it.'),
  current: z.string().nullable().describe('Null if nothing is locked.'),
  wanted: z.string().nullable().describe('What `upgrade` would move to.'),
  latest: z.string().nullable(),
  publishedAt: z.string().nullable().describe('When `wanted` was published.'),
  outdated: z.boolean().describe('Whether `wanted` or `latest` is newer than `current`.'),
  upgradable: z.boolean().describe('Whether `wanted` is.'),
  follows: z.boolean().describe('Whether it follows its tag in the background.'),
  held: z.boolean(),
  asWritten: z.string().nullable().describe('Why the gateway does not install it.'),
  error: z.string().nullable(),
});

export type PackageRow = z.output<typeof packageRowSchema>;

const NOTHING_KNOWN = {
  package: null,
  spec: null,
  current: null,
  wanted: null,
  latest: null,
  publishedAt: null,
  outdated: false,
  upgradable: false,
  follows: false,
  held: false,
  asWritten: null,
  error: null,
};

/** Compares a server's locked version with the npm registry. Undefined for a server that `npx` does not run. */
export async function packageRow(packages: Packages, server: Server): Promise<PackageRow | undefined> {
  const { target } = server;
  if (target.kind !== 'local' || !runsNpx(target.command, target.args)) return undefined;
  const entry = packageEntryOf(server);
  const row: PackageRow = { server: server.name, ...NOTHING_KNOWN };
  if (!entry) return { ...row, asWritten: 'the gateway does not understand this form of npx' };
  const { ref } = entry;
  Object.assign(row, { package: ref.name, spec: ref.spec });
  try {
    const { locked, asWritten } = packages.chosen(entry) ?? {};
    if (!locked) return { ...row, asWritten: asWritten ?? null };
    const held = locked.held === true;
    Object.assign(row, { current: locked.version, held, follows: ref.kind === 'tag' && !held });
    const releases = await packages.releases(entry);
    const [wanted, latest] = [upgradeTarget(ref, releases) ?? locked.version, releases['dist-tags'].latest ?? null];
    const upgradable = isNewer(wanted, locked.version);
    const outdated = upgradable || isNewer(latest ?? '', locked.version);
    return { ...row, wanted, latest, publishedAt: publishedAt(releases, wanted) ?? null, upgradable, outdated };
  } catch (error) {
    return { ...row, error: errorText(error) };
  }
}
