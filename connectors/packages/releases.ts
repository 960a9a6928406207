import compare from 'semver/functions/compare.js';
import prerelease from 'semver/functions/prerelease.js';
import valid from 'semver/functions/valid.js';
import maxSatisfying from 'semver/ranges/max-satisfying.js';
import type { PackageSpec } from '../../config/npx.ts';
import type { NpmSettings, Releases } from './npm.ts';

/** Chooses among a package's published versions. */

export const DAY_MS = 86_400_000;

export function isNewer(version: string, than: string): boolean {
  return valid(version) !== null && valid(than) !== null && compare(version, than) > 0;
}

export function publishedAt({ time }: Releases, version: string): string | undefined {
  const at = time[version];
  return typeof at === 'string' ? at : undefined;
}

/** The version that `gateway upgrade` moves an entry to. */
export function upgradeTarget({ kind, selector }: PackageSpec, releases: Releases): string | undefined {
  if (kind === 'range') return maxSatisfying(releases.versions, selector) ?? undefined;
  return releases['dist-tags'][kind === 'tag' ? selector : 'latest'];
}

/** A day ago, or earlier if the person's npm settings ask for older releases than that. */
export function releaseCutoff(settings: NpmSettings, now = Date.now()): Date {
  const days = Math.max(1, settings['min-release-age'] ?? 0);
  return new Date(Math.min(now - days * DAY_MS, settings.before ? Date.parse(settings.before) : Infinity));
}

/**
 * The newest version up to the tag's that was published before the cutoff. A tag that names a prerelease gets only
 * prereleases, and any other tag gets none. A version of unknown age does not count.
 */
export function newestBefore(releases: Releases, tag: string, cutoff: Date): string | undefined {
  const tagged = releases['dist-tags'][tag];
  if (!tagged || !valid(tagged)) return undefined;
  return releases.versions
    .filter((version) => valid(version) && !isNewer(version, tagged) && !prerelease(version) === !prerelease(tagged))
    .filter((version) => Date.parse(publishedAt(releases, version) ?? '') <= cutoff.getTime())
    .toSorted(compare)
    .at(-1);
}
