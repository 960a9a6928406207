import * as z from 'zod';
import { viewOptionsSchema } from '../../../config/view-options.ts';
import type { Packages } from '../../../connectors/packages/packages.ts';
import { UserError } from '../../../system/error-text.ts';
import type { Audit } from '../../audit/audit.ts';
import type { RecentTools } from '../../audit/recent-tools.ts';
import { findProfile, missingProfile } from '../../catalog/profiles.ts';
import { findTools } from '../../catalog/search/tool-search.ts';
import type { Replicas } from '../../replicas/replicas.ts';
import type { VaultWatch } from '../../sign-ins/vault-watch.ts';
import { diagnose, type DoctorServices } from '../doctor.ts';
import { callTool, type OwnCallServices } from '../own-call.ts';
import { readStatus, type StatusServices } from '../status.ts';
import {
  bindingNamed,
  type CallerServices,
  DISCOVERY_TIMEOUT_MS,
  noInput,
  operationsUsing,
  recordAction,
  withCallerContext,
  withObservedContext,
} from './operation.ts';

export interface ServerOperationServices extends CallerServices, StatusServices, DoctorServices, OwnCallServices {
  audit: Audit;
  packages: Packages;
  recentTools: RecentTools;
  replicas: Replicas;
  vaultWatch: VaultWatch;
}

const operation = operationsUsing<ServerOperationServices>();

const DEFAULT_SEARCH_LIMIT = 10;

/** The state of the servers, calls to them, and stopping the gateway's process. */
export const SERVER_OPERATIONS = {
  status: operation({
    method: 'GET',
    path: '/api/status',
    summary: "Give each server's state, and the problems in the config.",
    audience: 'members',
    input: noInput,
    async run(context) {
      const status = await withObservedContext(context, (callerContext) => readStatus(context, callerContext));
      const installs = context.isOperator ? context.services.packages.progress : [];
      return { ...status, notes: [...status.notes, ...installs.map(({ server, text }) => `${server}: ${text}.`)] };
    },
  }),
  doctor: operation({
    method: 'POST',
    path: '/api/doctor',
    summary: 'Try each server, and explain what is wrong.',
    input: noInput,
    run: async (context) => {
      await context.services.vaultWatch.check(true);
      return withObservedContext(context, (callerContext) => diagnose(context.services, callerContext));
    },
  }),
  tools: operation({
    method: 'GET',
    path: '/api/tools',
    summary: 'List or search the tools that the asker is offered.',
    audience: 'members',
    input: viewOptionsSchema
      .pick({ profile: true, names: true, editor: true })
      .extend({ query: z.string().optional(), limit: z.coerce.number().int().min(1).optional() }),
    run: (context, { query, limit, ...options }) =>
      withObservedContext(context, async (callerContext) => {
        if (options.profile !== undefined && !findProfile(callerContext.snapshot.settings, options.profile))
          throw new UserError(missingProfile(options.profile));
        const view = callerContext.view(undefined, options);
        await context.services.catalogs.discovered(view.bindings, DISCOVERY_TIMEOUT_MS);
        if (!query) return findTools(view.routing, undefined, limit);
        const wasUsed = await context.services.recentTools.of(view.caller.user);
        return findTools(view.routing, query, limit ?? DEFAULT_SEARCH_LIMIT, wasUsed);
      }),
  }),
  call: operation({
    method: 'POST',
    path: '/api/call',
    summary: "Call a tool under the asker's policy. The arguments and the answer are JSON text.",
    audience: 'members',
    input: z.object({ name: z.string(), arguments: z.string().default('{}') }),
    run: (context, input) => {
      const call = (): ReturnType<typeof callTool> =>
        withCallerContext(context, (callerContext) =>
          callTool(context, callerContext.view(), input.name, input.arguments),
        );
      return context.host ? call() : context.services.audit.guardCommand(call);
    },
  }),
  restart: operation({
    method: 'POST',
    path: '/api/restart',
    summary: "End every user's connections to a server, and start it again.",
    input: z.object({ server: z.string() }),
    run: (context, { server }) =>
      withObservedContext(context, async (callerContext) => {
        const { services } = context;
        await services.vaultWatch.check(true);
        const binding = bindingNamed(callerContext, server);
        services.replicas.sendBestEffort('restart', server);
        await services.pool.restart(server);
        await recordAction(context, 'server.restart', { server });
        await services.catalogs.probe(binding, { stayOpen: true });
        return (await readStatus(context, callerContext)).servers.find(({ name }) => name === server);
      }),
  }),
  makeWay: operation({
    method: 'POST',
    path: '/api/make-way',
    audience: 'local',
    input: noInput,
    run: async ({ host }) => ({ madeWay: await host?.handOver() }),
  }),
  stop: operation({
    method: 'POST',
    path: '/api/stop',
    audience: 'local',
    input: noInput,
    run: async ({ host }) => {
      await host?.stop();
      return { pid: process.pid };
    },
  }),
};
