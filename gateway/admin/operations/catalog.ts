import * as z from 'zod';
import { RESERVED_NAME } from '../../../config/servers-schema.ts';
import type { Pool, ServerBinding } from '../../../connectors/pool.ts';
import { parseJson } from '../../../protocol/json-parse.ts';
import { digest } from '../../../system/digest.ts';
import { UserError } from '../../../system/error-text.ts';
import type { Secrets } from '../../../system/secrets.ts';
import type { CallerContext } from '../../catalog/caller-contexts.ts';
import type { EndpointView } from '../../catalog/endpoint-view.ts';
import type { Route } from '../../catalog/route.ts';
import {
  catalogPage,
  catalogPageSchema,
  catalogRow,
  catalogRowSchema,
  POLICY_PREVIEWS,
} from '../console-support/catalog.ts';
import { callTool, type OwnCallServices } from '../own-call.ts';
import { explain, type ExplainServices, type Explanation } from '../policy-tools/check.ts';
import { type CallerServices, operationsUsing, withCallerContext, withObservedContext } from './operation.ts';

export interface CatalogOperationServices extends CallerServices, ExplainServices, OwnCallServices {
  pool: Pool;
  secrets: Secrets;
}

const operation = operationsUsing<CatalogOperationServices>();

const named = z.object({ name: z.string() });
const call = named.extend({ arguments: z.string().default('{}').describe('JSON text.') });

/** The console polls, and must not start a failing server again each time. */
const RETRY_INTERVAL_MS = 30_000;

function failedLately(pool: Pool, binding: ServerBinding): boolean {
  const { isFailing, lastError } = pool.history(binding);
  return isFailing && Date.now() - (lastError?.time ?? 0) < RETRY_INTERVAL_MS;
}

/** Servers are asked only if no stored catalog has the tool. */
async function routeNamed(view: EndpointView, name: string): Promise<Route> {
  const route = (await view.stored()).routes('tools').get(name) ?? (await view.ready()).routes('tools').get(name);
  if (!route) throw new UserError(`There is no tool "${name}". Its server may be gone, or closed to this team.`);
  return route;
}

function parseArguments(text: string): unknown {
  try {
    return parseJson(text);
  } catch {
    throw new UserError('The arguments are not valid JSON.');
  }
}

async function explainCall(
  services: ExplainServices,
  callerContext: CallerContext,
  input: z.output<typeof call>,
): Promise<Explanation> {
  const { server, name } = await routeNamed(callerContext.view(), input.name);
  return explain(services, callerContext, { kind: 'call', server, name }, parseArguments(input.arguments));
}

/** A trial call must not be decided by other rules than those that the page shows. */
function requireSameAction({ action: theirs }: Explanation, { action: mine }: Explanation): void {
  if (theirs === mine) return;
  throw new UserError(
    `The call was not made. It would run in your name, and your rules say "${mine}" where this workspace's say "${theirs}". To call under your own rules, leave the workspace.`,
  );
}

/**
 * These all use the workspace that `status` describes, so that a tool is checked and called exactly as it is listed.
 */
export const CATALOG_OPERATIONS = {
  catalog: operation({
    method: 'GET',
    path: '/api/catalog',
    summary:
      'A page of the tools, with what policy says of each. It has those that policy hides, and starts the servers whose tools are not known.',
    input: z.object({
      query: z.string().max(500).optional(),
      server: z.string().optional(),
      outlook: z.enum(POLICY_PREVIEWS).optional(),
      offset: z.coerce.number().int().min(0).default(0),
      limit: z.coerce.number().int().min(1).max(500).default(100),
    }),
    output: catalogPageSchema,
    run: (context, query) =>
      withObservedContext(context, async (callerContext) => {
        const { catalogs, pool, survey } = context.services;
        const view = callerContext.view();
        // A member has catalogs of their own where a server lists resources, so stored ones alone would leave it out.
        await catalogs.discover(view.bindings.filter((binding) => !failedLately(pool, binding)));
        const isWithheld = await survey.withheldAmong(view.bindings);
        const unlisted = view.bindings
          .filter((binding) => binding.server.name !== RESERVED_NAME && !catalogs.get(binding))
          .map((binding) => ({ server: binding.server.name, isStarting: catalogs.isDiscovering(binding) }));
        return { ...(await catalogPage(view.routing, isWithheld, query)), unlisted };
      }),
  }),
  catalogTool: operation({
    method: 'GET',
    path: '/api/catalog/tool',
    summary: "One tool's definition.",
    input: named,
    output: catalogRowSchema.extend({
      definition: z.record(z.string(), z.unknown()),
      policyDigest: z.string().describe('It changes when the rules for this caller do.'),
      hasHandlers: z.boolean().describe('Whether checking a call may run a handler.'),
    }),
    run: (context, { name }) =>
      withObservedContext(context, async (callerContext) => {
        const route = await routeNamed(callerContext.view(), name);
        const { routing } = callerContext.view();
        const isWithheld = await context.services.survey.withheldAmong(callerContext.view().bindings);
        const { layers } = routing.source.policy;
        return {
          ...catalogRow(routing, isWithheld, name, route),
          definition: route.offeredDefinition.value as Record<string, unknown>,
          policyDigest: digest(
            layers.map(({ content, isTrusted, fault, outdatedBy }) => [content?.content, isTrusted, fault, outdatedBy]),
          ),
          hasHandlers: layers.some(({ content }) => Boolean(content?.handlers.length)),
        };
      }),
  }),
  catalogCheck: operation({
    method: 'POST',
    path: '/api/catalog/check',
    summary: 'Explain the decision for a call of a tool in the catalog.',
    input: call,
    output: z.custom<Explanation>().meta({ type: 'object', description: 'As /api/policy/check gives it.' }),
    run: (context, input) =>
      withObservedContext(context, async (callerContext) =>
        context.services.secrets.redactAll(await explainCall(context.services, callerContext, input)),
      ),
  }),
  catalogCall: operation({
    method: 'POST',
    path: '/api/catalog/call',
    summary: 'Call a tool in the catalog. Policy and the audit log apply as usual.',
    input: call,
    output: z.object({ result: z.string().optional(), error: z.string().optional() }).describe('One, as JSON text.'),
    run: (context, input) =>
      withObservedContext(context, (shown) => {
        const callIn = (callerContext: CallerContext): ReturnType<typeof callTool> =>
          callTool(context, callerContext.view(), input.name, input.arguments, 'gateway console');
        if (!context.caller.isMember) return callIn(shown);
        // An operator with a token calls in their own name, never as the owner of the workspace that they are viewing.
        return withCallerContext(context, async (own) => {
          if (own !== shown)
            requireSameAction(
              await explainCall(context.services, shown, input),
              await explainCall(context.services, own, input),
            );
          return callIn(own);
        });
      }),
  }),
};
