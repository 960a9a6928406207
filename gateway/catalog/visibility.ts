import type { View } from '../view.ts';
import type { Listing } from './listing.ts';

const offeredCounts = new WeakMap<Listing, Map<string, number>>();

/** How many of a server's tools this listing offers. */
export function offeredBy(listing: Listing, server: string): number {
  let counts = offeredCounts.get(listing);
  if (!counts) {
    offeredCounts.set(listing, (counts = new Map<string, number>()));
    for (const [, route] of listing.offered('tools')) counts.set(route.server, (counts.get(route.server) ?? 0) + 1);
  }
  return counts.get(server) ?? 0;
}

/** A server of which policy rejects everything does not exist for this caller. */
export function mayUse({ snapshot, listing }: View, server: string): boolean {
  if (offeredBy(listing, server) > 0) return true;
  const catalog = listing.source.catalogs.get(server);
  const hasOnlyTools =
    catalog && catalog.tools.length > 0 && !catalog.capabilities.get('resources') && catalog.prompts.length === 0;
  return (
    !hasOnlyTools &&
    !snapshot.policy.judge({ kind: 'read', server, name: '', isLocal: true, bases: [] }).isAlwaysRejected
  );
}
