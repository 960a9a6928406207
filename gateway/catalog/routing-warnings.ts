import { RESERVED_NAME } from '../../config/servers-schema.ts';
import { isInNamespace } from './names.ts';
import { unmatchedOverrides } from './overrides.ts';
import { portableTool } from './portable-schema.ts';
import type { Route } from './route.ts';
import type { RoutingTable } from './routing-table.ts';

/** Says where a server's tools are not offered as the server or its entry has them. */
export function routingWarnings(routing: RoutingTable, server: string): string[] {
  return [...overrideWarnings(routing, server), ...renameWarnings(routing, server), ...schemaWarnings(routing, server)];
}

/** Finding these reads every route, so it is done once for all the servers of a table. */
const renamedRoutes = new WeakMap<RoutingTable, [string, Route][]>();

export function overrideWarnings(routing: RoutingTable, server: string): string[] {
  const overrides = routing.source.bindings.get(server)?.server.overrides;
  const catalog = routing.source.catalogs.get(server);
  if (!overrides || !catalog) return [];
  const collisions = routing
    .renamesOf(server)
    .collisions.map(
      ([tool, wanted]) =>
        `Under "tools", the name "${wanted}" collides with another tool's, so ${JSON.stringify(tool)} keeps its own.`,
    );
  return [...unmatchedOverrides(overrides, catalog.tools), ...collisions];
}

/**
 * Warns about names that a server should have kept but could not. A nested gateway's own tools never can, so they are
 * left out.
 */
function renameWarnings(routing: RoutingTable, server: string): string[] {
  const { names } = routing.source;
  const all =
    renamedRoutes.get(routing) ??
    [...routing.offered('tools'), ...routing.offered('prompts')].filter(
      ([listed, route]) =>
        route.keepsName && listed !== route.alias && names && !isInNamespace(RESERVED_NAME, route.name, names),
    );
  renamedRoutes.set(routing, all);
  const renamed = all.filter(([, route]) => route.server === server);
  if (renamed.length === 0) return [];
  const shown = renamed.slice(0, 3).map(([listed, { name }]) => `${JSON.stringify(name.slice(0, 200))} is ${listed}`);
  const more = renamed.length > 3 ? `, and ${renamed.length - 3} more` : '';
  return [`Some names are another server's, too long or not valid, so ${shown.join(', ')}${more}.`];
}

function schemaWarnings(routing: RoutingTable, server: string): string[] {
  const { catalogs, bindings, names } = routing.source;
  if (!names || !bindings.get(server)?.server.upgradeSchemas) return [];
  const changed = (catalogs.get(server)?.tools ?? []).map(portableTool).filter(({ reasons }) => reasons.length > 0);
  if (changed.length === 0) return [];
  const shown = changed
    .slice(0, 3)
    .map(({ tool, reasons }) => `${JSON.stringify(tool.string('name')?.slice(0, 200))} has ${reasons.join(' and ')}`);
  const more = changed.length > 3 ? `, and ${changed.length - 3} more` : '';
  return [
    `Some input schemas are offered in a looser form, since a model's API may refuse them: ${shown.join(', ')}${more}.`,
  ];
}
