import * as z from 'zod';
import { RESERVED_NAME } from '../../../config/servers-schema.ts';
import type { Decision } from '../../../policy/decision.ts';
import { switchedOff } from '../../../policy/switched-off.ts';
import { mapInSlices } from '../../../system/time-slices.ts';
import type { Route } from '../../catalog/route.ts';
import type { RoutingTable } from '../../catalog/routing-table.ts';
import { findTools } from '../../catalog/search/tool-search.ts';
import type { IsWithheld } from '../survey.ts';

/** What policy would decide for a tool, before any call is made. It is `depends` if arguments or a handler matter. */
export const POLICY_PREVIEWS = ['approve', 'ask', 'reject', 'depends'] as const;
export type PolicyPreview = (typeof POLICY_PREVIEWS)[number];

export const catalogRowSchema = z.object({
  name: z.string(),
  server: z.string(),
  tool: z.string(),
  summary: z.string().describe('The start of the description.'),
  outlook: z.enum(POLICY_PREVIEWS),
  isWithheld: z.boolean().describe('It changed, and waits for a review.'),
  isDisabled: z.boolean().describe("It is switched off in its server's entry."),
});

export const catalogPageSchema = z.object({
  total: z.int(),
  rows: z.array(catalogRowSchema),
  servers: z.array(z.string()).describe('Every server that has tools, whatever was asked for.'),
  unlisted: z
    .array(z.object({ server: z.string(), isStarting: z.boolean() }))
    .describe('The servers whose tools are not known.'),
});

export type CatalogRow = z.output<typeof catalogRowSchema>;
type CatalogPage = Omit<z.output<typeof catalogPageSchema>, 'unlisted'>;

export interface CatalogQuery {
  query?: string | undefined;
  server?: string | undefined;
  outlook?: PolicyPreview | undefined;
  offset: number;
  limit: number;
}

const MAX_SUMMARY_LENGTH = 200;

/** No condition can evaluate this value, so every rule about arguments may apply. */
const ANY_ARGUMENTS = Symbol('any arguments');

/** This never runs a handler: if one could be reached, the result is already `depends`. */
export function previewOf({ evaluator }: Route): PolicyPreview {
  if (evaluator.isAlwaysRejected) return 'reject';
  return evaluator.dependsOn(ANY_ARGUMENTS, [[]]) ? 'depends' : (evaluator.decide({}) as Decision).action;
}

/**
 * Names that contain every word come first, which suits a person who is still typing and also finds tools that policy
 * hides. The tools that an agent's search would find follow.
 */
async function namesFor(routing: RoutingTable, query: string): Promise<string[]> {
  const words = query.toLowerCase().match(/\S+/g) ?? [];
  const routes = [...routing.routes('tools')].filter(([, { server }]) => server !== RESERVED_NAME);
  const named = routes
    .filter(([name, route]) => {
      const text = `${route.server} ${route.name} ${route.alias}`.toLowerCase();
      return name === query || words.every((word) => text.includes(word));
    })
    .map(([name]) => name);
  if (words.length === 0) return named;
  const found = (await findTools(routing, query)).map(({ name }) => name);
  const isNamed = new Set(named);
  return [...new Set([...found.filter((name) => isNamed.has(name)), ...named, ...found])];
}

export function catalogRow(routing: RoutingTable, isWithheld: IsWithheld, name: string, route: Route): CatalogRow {
  const switches = routing.source.configuredServers?.get(route.server)?.written.toolSwitches;
  return {
    name,
    server: route.server,
    tool: route.name,
    summary: (route.offeredDefinition.string('description') ?? '').slice(0, MAX_SUMMARY_LENGTH),
    outlook: previewOf(route),
    isWithheld: isWithheld(route.server, route.name),
    isDisabled: switches !== undefined && switchedOff(switches, route.name) !== undefined,
  };
}

/** A page of the servers' tools, including those that policy hides from agents. */
export async function catalogPage(
  routing: RoutingTable,
  isWithheld: IsWithheld,
  { query = '', server, outlook, offset, limit }: CatalogQuery,
): Promise<CatalogPage> {
  const routes = routing.routes('tools');
  const found = await namesFor(routing, query.trim());
  const isWanted = await mapInSlices(found, (name) => {
    const route = routes.get(name) as Route;
    return (server === undefined || route.server === server) && (outlook === undefined || previewOf(route) === outlook);
  });
  const names = found.filter((_name, at) => isWanted[at]);
  return {
    total: names.length,
    rows: names
      .slice(offset, offset + limit)
      .map((name) => catalogRow(routing, isWithheld, name, routes.get(name) as Route)),
    servers: [...routing.source.catalogs.keys()].filter((name) => name !== RESERVED_NAME),
  };
}
