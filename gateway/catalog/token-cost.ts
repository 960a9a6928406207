import { mapInSlices } from '../../system/time-slices.ts';
import type { RoutingTable } from './routing-table.ts';

/** Tokenizers differ between models. This is the ratio of the o200k encoding on the official servers' definitions. */
const BYTES_PER_TOKEN = 4.5;

const costs = new WeakMap<RoutingTable, Promise<Map<string, number>>>();

async function countTokens(routing: RoutingTable): Promise<Map<string, number>> {
  await routing.evaluate();
  const bytes = new Map<string, number>();
  await mapInSlices(routing.offered('tools'), ([name, route]) => {
    // Editors do not give icons or `_meta` to the model.
    const { text } = route.offeredDefinition.with({ name, icons: undefined, _meta: undefined });
    bytes.set(route.server, (bytes.get(route.server) ?? 0) + Buffer.byteLength(text));
  });
  return new Map([...bytes].map(([server, size]) => [server, Math.ceil(size / BYTES_PER_TOKEN)]));
}

/** By server, roughly how many tokens its offered tools take when they are all listed. */
export function listTokens(routing: RoutingTable): Promise<Map<string, number>> {
  const tokens = costs.get(routing) ?? countTokens(routing);
  costs.set(routing, tokens);
  return tokens;
}
