import type { Placement, Pool } from '../../connectors/pool.ts';
import type { Ask, Call, Client } from '../../protocol/call.ts';
import { Cancellation } from '../../protocol/cancellation.ts';
import { Json } from '../../protocol/json.ts';
import { LIST_ROOTS } from '../../protocol/questions.ts';

const PATIENCE = 5000;

/** A modern client has no way to say that its roots changed. */
const FRESH_FOR = 60_000;

/** A client's roots, asked for once and remembered on its connection. Absent if it has none to give. */
export async function rootsOf({ channel, capabilities, era }: Client, ask: Ask | undefined): Promise<Json | undefined> {
  if (!capabilities.object('roots')) return undefined;
  if (!ask || (channel.roots && channel.roots.until > Date.now())) return channel.roots?.answer;
  const patience = new Cancellation();
  const timer = setTimeout(() => patience.cancel(), PATIENCE);
  const reply = await ask(LIST_ROOTS, Json.EMPTY, patience).catch(() => undefined);
  clearTimeout(timer);
  const answer = reply?.result?.get('roots')?.isArray ? reply.result : undefined;
  channel.roots = { answer, until: era === 'legacy' && answer ? Infinity : Date.now() + FRESH_FOR };
  return answer;
}

/** A legacy server keeps the roots it is told, so once it is known to ask, each set of roots gets a connection of its own. */
export function needsRoots(pool: Pool, placement: Placement, { client }: Call): boolean {
  const { usesRoots, verdict } = pool.history(placement);
  return (
    usesRoots &&
    verdict?.era === 'legacy' &&
    placement.server.scope !== 'shared' &&
    client.capabilities.get('roots') !== undefined
  );
}
