import * as z from 'zod';
import type { Call } from '../../protocol/call.ts';
import { Meta, MODERN_VERSION } from '../../protocol/eras.ts';
import { Json } from '../../protocol/json.ts';
import { decodeFromClient, encodeRequest } from '../../protocol/messages.ts';
import { UserError } from '../../system/error-text.ts';
import { PRODUCT } from '../../system/product.ts';
import { modernClient } from '../endpoints/modern.ts';
import type { Profile } from '../profiles.ts';
import { findTools } from '../search/tool-search.ts';
import { AUTH_OPERATIONS } from './auth-operations.ts';
import { diagnose } from './doctor.ts';
import {
  type AdminContext,
  DISCOVERY_PATIENCE,
  nothing,
  operation,
  placementNamed,
  withObservedProfile,
  withProfile,
} from './operation.ts';
import { POLICY_OPERATIONS } from './policy-operations.ts';
import { readStatus } from './status.ts';

const FOUND_BY_DEFAULT = 10;

const CLI_META = {
  [Meta.version]: MODERN_VERSION,
  [Meta.clientInfo]: { name: 'gateway call', version: PRODUCT.version },
  [Meta.capabilities]: {},
};

/** Makes the request that a client would have sent, so that it meets the same checks. Answers are JSON text. */
async function callTool(
  { gateway, caller, cancellation }: AdminContext,
  profile: Profile,
  name: string,
  args: string,
): Promise<{ result?: string; error?: string }> {
  try {
    JSON.parse(args);
  } catch {
    throw new UserError('The arguments are not valid JSON.');
  }
  const params = Json.of({ name, arguments: new Json(args.trim()), _meta: CLI_META });
  const message = decodeFromClient(encodeRequest(1, 'tools/call', params), gateway.limits.nesting);
  if (Array.isArray(message) || message.kind !== 'request')
    throw new UserError((message as { error: Error }).error.message);
  const client = modernClient(message, { key: JSON.stringify([caller.user, 'cli']), isAggregate: true });
  const call: Call = { method: message.method, params: message.params, client, cancellation, notify: () => {} };
  const { result, error } = await gateway.dispatcher.handle(profile.view(), call);
  return { result: result?.with({ resultType: undefined }).text, error: error?.text };
}

export const OPERATIONS = {
  ...POLICY_OPERATIONS,
  ...AUTH_OPERATIONS,
  status: operation({
    method: 'GET',
    path: '/api/status',
    input: nothing,
    run: (context) => withObservedProfile(context, (profile) => readStatus(context.gateway, context.host, profile)),
  }),
  doctor: operation({
    method: 'POST',
    path: '/api/doctor',
    input: nothing,
    run: async (context) => {
      await context.gateway.vaultWatch.check(true);
      return withObservedProfile(context, (profile) => diagnose(context.gateway, profile));
    },
  }),
  tools: operation({
    method: 'GET',
    path: '/api/tools',
    input: z.object({ query: z.string().optional(), limit: z.coerce.number().int().min(1).optional() }),
    run: (context, { query, limit }) =>
      withObservedProfile(context, async (profile) => {
        const view = profile.view();
        await context.gateway.catalogs.discovered(view.placements, DISCOVERY_PATIENCE);
        return findTools(view.listing, query, limit ?? (query ? FOUND_BY_DEFAULT : undefined));
      }),
  }),
  call: operation({
    method: 'POST',
    path: '/api/call',
    input: z.object({ name: z.string(), arguments: z.string().default('{}') }),
    run: (context, input) => withProfile(context, (profile) => callTool(context, profile, input.name, input.arguments)),
  }),
  restart: operation({
    method: 'POST',
    path: '/api/restart',
    input: z.object({ server: z.string() }),
    run: (context, { server }) =>
      withObservedProfile(context, async (profile) => {
        const { gateway, host } = context;
        await gateway.vaultWatch.check(true);
        const placement = placementNamed(profile, server);
        await gateway.pool.restart(server);
        await gateway.catalogs.probe(placement, { stayOpen: true });
        return (await readStatus(gateway, host, profile)).servers.find(({ name }) => name === server);
      }),
  }),
  makeWay: operation({
    method: 'POST',
    path: '/api/make-way',
    input: nothing,
    run: async ({ host }) => ({ madeWay: await host?.makeWay() }),
  }),
  stop: operation({
    method: 'POST',
    path: '/api/stop',
    input: nothing,
    run: async ({ host }) => {
      await host?.stop();
      return { pid: process.pid };
    },
  }),
};

export type Operations = typeof OPERATIONS;
