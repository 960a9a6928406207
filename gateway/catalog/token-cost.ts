import type { RoutingTable } from './routing-table.ts';

/** Tokenizers differ between models. This is the ratio of the o200k encoding on the official servers' definitions. */
const BYTES_PER_TOKEN = 4.5;

const costs = new WeakMap<RoutingTable, Map<string, number>>();

/** Roughly how many tokens a server's offered tools take when they are all listed. */
export function listTokens(routing: RoutingTable, server: string): number {
  let bytes = costs.get(routing);
  if (!bytes) {
    bytes = new Map<string, number>();
    costs.set(routing, bytes);
    for (const [name, route] of routing.offered('tools')) {
      // Editors do not give icons or `_meta` to the model.
      const { text } = route.offeredDefinition.with({ name, icons: undefined, _meta: undefined });
      bytes.set(route.server, (bytes.get(route.server) ?? 0) + Buffer.byteLength(text));
    }
  }
  return Math.ceil((bytes.get(server) ?? 0) / BYTES_PER_TOKEN);
}
