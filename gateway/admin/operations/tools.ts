import * as z from 'zod';
import { RESERVED_NAME } from '../../../config/servers-schema.ts';
import { switchedOff } from '../../../policy/switched-off.ts';
import { mapInSlices } from '../../../system/time-slices.ts';
import type { AdminAction } from '../../audit/administration.ts';
import type { Audit } from '../../audit/audit.ts';
import type { CallerContext } from '../../catalog/caller-contexts.ts';
import type { EndpointView } from '../../catalog/endpoint-view.ts';
import { foldName, type Listed, suggestionsFor, toolsMeant } from '../../catalog/tool-lookup.ts';
import { mayUse } from '../../catalog/visibility.ts';
import type { Replicas } from '../../replicas/replicas.ts';
import { allowTools } from '../switches/allow.ts';
import { type Change, changeInput, changeSchema } from '../switches/change.ts';
import { switchServer, type SwitchServices } from '../switches/switch.ts';
import {
  type AdminContext,
  type CallerServices,
  DISCOVERY_TIMEOUT_MS,
  noInput,
  operationsUsing,
  recordAction,
  withCallerContext,
  withEditedContext,
} from './operation.ts';

export interface ToolOperationServices extends CallerServices, SwitchServices {
  audit: Audit;
  replicas: Replicas;
}

const operation = operationsUsing<ToolOperationServices>();

const lookupInput = z.object({
  name: z.string().max(1000),
  stored: z
    .union([z.boolean(), z.stringbool()])
    .default(false)
    .describe('Use only stored catalogs, and start no server.'),
});

const lookupSchema = z.object({
  matches: z
    .array(
      z.object({
        name: z.string().describe('As `/api/call` takes it.'),
        qualified: z.string().describe('As `server.tool`.'),
        definition: z
          .string()
          .nullable()
          .describe('JSON text. Null if the tool is not offered, or the name is ambiguous.'),
      }),
    )
    .describe('More than one if the name is ambiguous.'),
  suggestions: z.array(z.string()).describe('The nearest names, if nothing matches.'),
  presumed: z
    .string()
    .describe('The name to call if nothing matches, whose refusal says what is wrong with its server.'),
});

export type ToolLookup = z.output<typeof lookupSchema>;

const namesSchema = z.array(
  z.object({
    server: z.string(),
    isDisabled: z.boolean(),
    tools: z.array(
      z.object({
        name: z.string().describe('As it is listed.'),
        tool: z.string().describe("The server's own name."),
        alias: z.string().describe('The name that the entry gives it, or else its own.'),
        isDisabled: z.boolean(),
        isOffered: z.boolean(),
      }),
    ),
  }),
);

type StoredNames = z.output<typeof namesSchema>;

/** A hidden tool counts too, so that switching one off never makes its bare name lead to another server's tool. */
function knownTools({ caller, routing }: EndpointView): Listed[] {
  return caller.isMember ? routing.usable('tools') : [...routing.routes('tools')];
}

async function lookUp(
  { catalogs }: SwitchServices,
  callerContext: CallerContext,
  { name: typed, stored }: z.output<typeof lookupInput>,
): Promise<ToolLookup> {
  const view = callerContext.view();
  const { prefix } = view.naming;
  const [, server = '', tool] = /^([\w-]+)\.(.+)$/s.exec(typed) ?? [];
  const isQualified = view.snapshot.config.configuredServers.has(server);
  if (!(await view.stored()).routes('tools').has(typed) && !stored) {
    // Only a bare name needs every server's list, to be sure that it is unique.
    const isNamed = (name: string): boolean => `_${foldName(typed)}`.includes(`_${foldName(name)}_`);
    const isBare = !isQualified && !typed.includes('__');
    const needed = view.bindings.filter(({ server: { name } }) => isBare || isNamed(name) || name === RESERVED_NAME);
    await catalogs.discovered(needed, DISCOVERY_TIMEOUT_MS);
  }
  await view.prepared();
  const known = knownTools(view);
  let found = toolsMeant(typed, known);
  if (found.length === 0) {
    // With short names, a long name is cut in another place.
    const short = toolsMeant(typed, knownTools(callerContext.view(undefined, { names: 'short' })));
    found = known.filter(([, route]) => short.some(([, one]) => one.definition === route.definition));
  }
  const usable = view.routing.usable('tools');
  return {
    matches: found.map(([name, route]) => ({
      name,
      qualified: `${route.server}.${route.alias}`,
      definition:
        found.length === 1 && usable.some(([one]) => one === name) ? route.offeredDefinition.with({ name }).text : null,
    })),
    suggestions: found.length > 0 ? [] : suggestionsFor(typed, usable),
    presumed: isQualified && (!view.caller.isMember || mayUse(view, server)) ? `${prefix}${server}__${tool}` : typed,
  };
}

async function storedNames(callerContext: CallerContext): Promise<StoredNames> {
  await callerContext.view().stored();
  const routing = await callerContext.view().prepared();
  const offered = new Set(routing.usable('tools').map(([name]) => name));
  const routes = [...routing.routes('tools')];
  return mapInSlices(callerContext.snapshot.config.configuredServers, ([server, { written, unusable }]) => ({
    server,
    isDisabled: unusable?.kind === 'disabled',
    tools: routes
      .filter(([, route]) => route.server === server)
      .map(([name, { name: tool, alias }]) => ({
        name,
        tool,
        alias,
        isDisabled: switchedOff(written.toolSwitches, tool) !== undefined,
        isOffered: offered.has(name),
      })),
  }));
}

function changing(
  context: AdminContext<ToolOperationServices>,
  action: AdminAction,
  work: (callerContext: CallerContext) => Promise<Change>,
): Promise<Change> {
  return withEditedContext(context, async (callerContext) => {
    const change = await work(callerContext);
    if (change.outcome !== 'changed') return change;
    await recordAction(context, action, { server: change.server, details: { tool: change.tool } });
    if (context.services.replicas.id)
      change.notes.push('If other replicas have their own copy of that file, make the same change there.');
    return change;
  });
}

/** Switching and approving tools, and finding them by the names that people type. */
export const TOOL_OPERATIONS = {
  switch: operation({
    method: 'POST',
    path: '/api/switch',
    summary: 'Switch a server, or some of its tools, on or off in servers.json.',
    input: changeInput.extend({ enabled: z.boolean() }),
    output: changeSchema,
    run: (context, input) =>
      changing(context, input.enabled ? 'server.enable' : 'server.disable', (callerContext) =>
        switchServer(context.services, callerContext, input),
      ),
  }),
  allow: operation({
    method: 'POST',
    path: '/api/allow',
    summary: "Write a rule that approves a server's tools, or some of them.",
    input: changeInput,
    output: changeSchema,
    run: (context, input) =>
      changing(context, 'policy.allow', (callerContext) => allowTools(context.services, callerContext, input)),
  }),
  lookUpTool: operation({
    method: 'GET',
    path: '/api/tools/lookup',
    summary: 'Find a tool by its listed name, by `server.tool`, by a bare name, or by the name that an editor shows.',
    audience: 'members',
    input: lookupInput,
    output: lookupSchema,
    run: (context, input) =>
      withCallerContext(context, (callerContext) => lookUp(context.services, callerContext, input)),
  }),
  names: operation({
    method: 'GET',
    path: '/api/names',
    summary:
      'List the servers and their tools from the stored catalogs, with what is switched off. It starts no server.',
    input: noInput,
    output: namesSchema,
    run: (context) => withEditedContext(context, storedNames),
  }),
};
