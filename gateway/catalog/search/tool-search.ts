import { RESERVED_NAME } from '../../../config/servers-schema.ts';
import { mapInSlices } from '../../../system/time-slices.ts';
import type { Route } from '../route.ts';
import type { RoutingTable } from '../routing-table.ts';
import type { Searchable, SearchIndex } from './search-index.ts';

export interface ToolRow {
  name: string;
  server: string;
  tool: string;
  description: string;
}

type Offered = [name: string, route: Route];

const indexes = new WeakMap<RoutingTable, Promise<SearchIndex<Offered>>>();

function textOf([, { name, alias, server, offeredDefinition: definition }]: Offered): Searchable {
  const title = definition.string('title') ?? definition.get('annotations')?.string('title') ?? '';
  const parameters = [...(definition.get('inputSchema')?.get('properties')?.members ?? [])];
  return {
    name: alias,
    server,
    description: definition.string('description') ?? '',
    details: [title, name === alias ? '' : name, ...parameters.map(([key]) => key)].join(' '),
    arguments: parameters.flatMap(([, schema]) => [schema.string('description'), schema.get('enum')?.text]).join(' '),
  };
}

/** What the person's entry and the server itself say about a server. */
function aboutServer({ source: { catalogs, configuredServers } }: RoutingTable, server: string): string {
  const { info, instructions } = catalogs.get(server) ?? {};
  const note = configuredServers?.get(server)?.written.entry?.description;
  return [note, info?.string('title'), info?.string('description'), instructions].join(' ');
}

function rowOf([name, route]: Offered): ToolRow {
  return {
    name,
    server: route.server,
    tool: route.name,
    description: route.offeredDefinition.string('description') ?? '',
  };
}

/**
 * The servers' tools that a caller may use: the best matches for a query, or all of them without one. The gateway's own
 * tools are always listed, so they are left out here.
 */
export async function findTools(
  routing: RoutingTable,
  query: string | undefined,
  limit = Infinity,
  wasUsed?: (server: string, tool: string) => boolean,
): Promise<ToolRow[]> {
  await routing.evaluate();
  const offered = (): Offered[] => routing.offered('tools').filter(([, { server }]) => server !== RESERVED_NAME);
  if (!query?.trim()) return mapInSlices(offered().slice(0, limit), rowOf);
  let index = indexes.get(routing);
  if (!index) {
    // Loading the lists of words takes time, which a gateway that is never searched need not spend.
    index = import('./search-index.ts').then(({ SearchIndex }) =>
      SearchIndex.of(offered(), textOf, (server) => aboutServer(routing, server)),
    );
    indexes.set(routing, index);
  }
  // For a listed name, search for the tool's original name, so that the prefix that all names share does not match.
  const route = routing.routes('tools').get(query.trim());
  const found = (await index).search(
    route ? route.alias : query,
    route ? Infinity : limit,
    wasUsed && (([, { server, name }]) => wasUsed(server, name)),
  );
  const ranked = found.toSorted(([, a], [, b]) => Number(b === route) - Number(a === route));
  return mapInSlices(ranked.slice(0, limit), rowOf);
}
