import { existsSync } from 'node:fs';
import satisfies from 'semver/functions/satisfies.js';
import * as z from 'zod';
import { type LockedPackage, lockFileOf } from '../../../config/lock-file.ts';
import { parseSpec } from '../../../config/npx.ts';
import { type PackageEntry, packageEntryOf } from '../../../connectors/packages/entry.ts';
import { treeOf } from '../../../connectors/packages/installation.ts';
import type { Packages } from '../../../connectors/packages/packages.ts';
import { isNewer, publishedAt, upgradeTarget } from '../../../connectors/packages/releases.ts';
import type { ServerBinding } from '../../../connectors/pool.ts';
import type { Json } from '../../../protocol/json.ts';
import { digest } from '../../../system/digest.ts';
import { errorText, UserError } from '../../../system/error-text.ts';
import { waitAtMost } from '../../../system/waiting.ts';
import type { CallerContexts } from '../../catalog/caller-contexts.ts';
import type { Catalogs } from '../../catalog/catalogs.ts';
import { fingerprintOf } from '../../catalog/pins/fingerprint.ts';
import { isReadOnly } from '../switches/change.ts';
import { toolsOfVersion, type TrialServices } from './trial.ts';

/** The new version may have to wait for a long call to the old one. The upgrade is done by then, so it does not wait. */
const FIRST_START_TIMEOUT_MS = 5000;

export const upgradeSchema = z.object({
  server: z.string(),
  package: z.string(),
  from: z.string(),
  to: z.string(),
  publishedAt: z.string().nullable(),
  changes: z.array(
    z.object({
      tool: z.string(),
      change: z.enum(['new', 'changed', 'removed']),
      before: z.unknown(),
      after: z.unknown(),
    }),
  ),
  error: z.string().nullable().describe('Why the new version did not list its tools. `changes` is then empty.'),
  held: z.boolean().describe('Afterwards, the entry does not follow its tag.'),
  digest: z.string().nullable().describe('Pass it as `accept` to make this change. Null if there is nothing to do.'),
  readOnly: z
    .object({ file: z.string(), snippet: z.string() })
    .nullable()
    .describe('With a read-only config, the file that has the entry, and the package to name there by other means.'),
  upgraded: z.boolean(),
});

export type Upgrade = z.output<typeof upgradeSchema>;

export interface UpgradeServices extends TrialServices {
  packages: Packages;
  catalogs: Catalogs;
  callerContexts: CallerContexts;
}

interface Plan {
  shown: Upgrade;
  entry: PackageEntry;
  locked: LockedPackage;
  /** The fingerprints of the new and changed definitions that were shown. */
  fingerprints: string[];
}

function changesBetween(before: Json[], after: Json[]): { tool: string; before?: Json; after?: Json }[] {
  const byName = (tools: Json[]): Map<string, Json> => new Map(tools.map((one) => [one.string('name') as string, one]));
  const [old, current] = [byName(before), byName(after)];
  return [...new Set([...current.keys(), ...old.keys()])]
    .map((tool) => ({ tool, before: old.get(tool), after: current.get(tool) }))
    .filter((pair) => !pair.before || !pair.after || fingerprintOf(pair.before) !== fingerprintOf(pair.after));
}

/** An exact version is written in the entry too. A lock that does not exist yet can be kept in the gateway's home. */
async function cannotRecord({ ref }: PackageEntry): Promise<boolean> {
  const lock = lockFileOf(ref.file);
  return (ref.kind === 'version' && (await isReadOnly(ref.file))) || (existsSync(lock) && (await isReadOnly(lock)));
}

/** Shows how another version of a package would change a server's tools, and switches to it. */
export class Upgrades {
  /** The last plan for each entry, so that accepting it does not start the new version a second time. */
  readonly #plans = new Map<string, Plan>();

  constructor(private readonly services: UpgradeServices) {}

  /** Installs the version and starts it once, but changes nothing that clients use. */
  async preview(binding: ServerBinding, to: string | undefined): Promise<Upgrade> {
    return (await this.#plan(binding, to)).shown;
  }

  /** Calls in flight finish on the old version. The definitions that were shown count as reviewed. */
  async apply(binding: ServerBinding, to: string | undefined, accepted: string): Promise<Upgrade> {
    const { packages, catalogs } = this.services;
    const known = this.#plans.get(binding.key);
    const isCurrent = known?.shown.digest === accepted && packages.locked(known.entry)?.version === known.shown.from;
    const { shown, entry, locked, fingerprints } = isCurrent ? known : await this.#plan(binding, to);
    if (shown.digest !== accepted)
      throw new UserError('The versions or tools changed meanwhile. Look at them once more.');
    if (shown.readOnly)
      throw new UserError(
        `The config is read-only, so nothing was changed. Name ${shown.readOnly.snippet} in the entry, where ${shown.readOnly.file} is kept.`,
      );
    this.#plans.delete(binding.key);
    await packages.lock(entry, locked);
    const reviewed = catalogs.probe(binding).then(() => {
      const changes = catalogs.changes(binding).filter(({ after }) => fingerprints.includes(fingerprintOf(after)));
      return Promise.all(this.#inEachFolder(binding, entry).map((one) => catalogs.accept(one, changes)));
    });
    await waitAtMost(
      FIRST_START_TIMEOUT_MS + (packages.store.installationOf(entry).isRunning ? 0 : binding.server.startTimeout),
      reviewed,
    );
    return { ...shown, upgraded: true };
  }

  /** An entry has separate pins for each folder that it runs in. This gives a binding for each that is in use. */
  #inEachFolder(binding: ServerBinding, { ref }: PackageEntry): ServerBinding[] {
    const { callerContexts, catalogs } = this.services;
    const others = callerContexts.all
      .flatMap(({ snapshot }) => snapshot.bindings.get(ref.server) ?? [])
      .filter((other) => packageEntryOf(other.server)?.ref.file === ref.file && catalogs.get(other));
    return [...new Map([...others, binding].map((one) => [one.server.identity, one])).values()];
  }

  async #plan(binding: ServerBinding, to: string | undefined): Promise<Plan> {
    const { packages, catalogs } = this.services;
    const { name: server } = binding.server;
    const entry = packageEntryOf(binding.server);
    if (!entry) throw new UserError(`"${server}" runs as written. Only the package of an npx entry can be upgraded.`);
    const { locked: current, asWritten } = await packages.choose(entry);
    if (!current) throw new UserError(`"${server}" runs through npx as written, because ${asWritten}.`);
    const { locked: found, published } = await this.#find(entry, current, to);
    const held = to !== undefined && entry.ref.kind === 'tag';
    const locked = { ...found, held: held || undefined };
    const isSwitch = treeOf(locked) !== treeOf(current);

    let changes: ReturnType<typeof changesBetween> = [];
    let error: string | null = null;
    if (isSwitch) {
      await packages.install(entry, locked);
      await catalogs.loaded([binding]);
      if (!catalogs.get(binding)) await catalogs.probe(binding);
      try {
        changes = changesBetween(
          catalogs.get(binding)?.tools ?? [],
          await toolsOfVersion(this.services, entry, locked),
        );
      } catch (failure) {
        error = errorText(failure);
      }
    }
    const fingerprints = changes.flatMap(({ after }) => (after ? [fingerprintOf(after)] : []));
    const hasWork = isSwitch || held !== Boolean(current.held);
    const shown: Upgrade = {
      server,
      package: locked.name,
      from: current.version,
      to: locked.version,
      publishedAt: published ?? null,
      changes: changes.map(({ tool, before, after }) => ({
        tool,
        change: before && after ? 'changed' : after ? 'new' : 'removed',
        before: before?.value ?? null,
        after: after?.value ?? null,
      })),
      error,
      held,
      digest: hasWork ? digest([treeOf(current), treeOf(locked), held, fingerprints, error !== null]) : null,
      readOnly: (await cannotRecord(entry))
        ? { file: entry.ref.file, snippet: `${locked.name}@${locked.version}` }
        : null,
      upgraded: false,
    };
    const plan = { shown, entry, locked, fingerprints };
    if (hasWork) this.#plans.set(binding.key, plan);
    return plan;
  }

  async #find(
    entry: PackageEntry,
    current: LockedPackage,
    to: string | undefined,
  ): Promise<{ locked: LockedPackage; published?: string | undefined }> {
    const { packages } = this.services;
    const { ref } = entry;
    if (to === current.version) return { locked: current };
    if (
      to !== undefined &&
      ref.kind === 'range' &&
      parseSpec(`${ref.name}@${to}`)?.kind === 'version' &&
      !satisfies(to, ref.selector)
    )
      throw new UserError(`The entry asks for ${ref.spec}, which rules out ${to}. Change the entry first.`);
    // Going back needs no network, and gives the dependencies that the version had then.
    const earlier = to === undefined ? undefined : packages.store.earlierRecord(ref, to);
    if (earlier) return { locked: earlier };

    const releases = await packages.releases(entry);
    const version = to === undefined ? upgradeTarget(ref, releases) : (releases['dist-tags'][to] ?? to);
    if (to === undefined && !(version && isNewer(version, current.version))) return { locked: current };
    if (!version || !releases.versions.includes(version))
      throw new UserError(
        `${ref.name} has no version ${to}. Its last ones are ${releases.versions.slice(-5).join(', ')}.`,
      );
    return { locked: await packages.resolve(entry, version), published: publishedAt(releases, version) };
  }
}
