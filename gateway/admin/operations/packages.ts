import * as z from 'zod';
import { Semaphore } from '../../../system/waiting.ts';
import type { Audit } from '../../audit/audit.ts';
import { packageRow, packageRowSchema } from '../packages/outdated.ts';
import { type Upgrades, upgradeSchema } from '../packages/upgrades.ts';
import { attemptSchema, type AttemptServices, tryServer } from '../try-server.ts';
import {
  bindingNamed,
  type CallerServices,
  noInput,
  operationsUsing,
  recordAction,
  withEditedContext,
  withObservedContext,
} from './operation.ts';

export interface PackageOperationServices extends CallerServices, AttemptServices {
  upgrades: Upgrades;
  audit: Audit;
}

const operation = operationsUsing<PackageOperationServices>();

const MAX_CONCURRENT_LOOKUPS = 4;

/** The packages that the gateway installs for `npx` entries. */
export const PACKAGE_OPERATIONS = {
  tryServer: operation({
    method: 'POST',
    path: '/api/try',
    summary: 'Start a server now, installing it if necessary, and give its tools or its error.',
    input: z.object({ server: z.string() }),
    output: attemptSchema,
    run: (context, { server }) =>
      withEditedContext(context, (callerContext) => tryServer(context.services, callerContext, server)),
  }),
  installs: operation({
    method: 'GET',
    path: '/api/packages/installs',
    summary: 'Give the progress of each install.',
    input: noInput,
    output: z.array(z.object({ server: z.string(), text: z.string() })),
    run: async ({ services }) => services.packages.progress,
  }),
  outdated: operation({
    method: 'GET',
    path: '/api/packages',
    summary: "Compare each npx entry's locked version with its npm registry.",
    input: z.object({ server: z.string().optional() }),
    output: z.array(packageRowSchema),
    run: (context, { server: only }) =>
      withObservedContext(context, async ({ snapshot }) => {
        const semaphore = new Semaphore(MAX_CONCURRENT_LOOKUPS);
        const rows = await Promise.all(
          [...snapshot.bindings.values()]
            .filter(({ server }) => (only ?? server.name) === server.name)
            .map(({ server }) => semaphore.run(() => packageRow(context.services.packages, server))),
        );
        return rows.filter((row) => row !== undefined);
      }),
  }),
  upgrade: operation({
    method: 'POST',
    path: '/api/packages/upgrade',
    summary: "Show how another version would change a server's tools, or switch to the one with that digest.",
    input: z.object({ server: z.string(), to: z.string().min(1).optional(), accept: z.string().optional() }),
    output: upgradeSchema,
    run: (context, { server, to, accept }) =>
      withObservedContext(context, async (callerContext) => {
        const { upgrades, secrets } = context.services;
        const binding = bindingNamed(callerContext, server);
        const upgrade = await (accept === undefined
          ? upgrades.preview(binding, to)
          : upgrades.apply(binding, to, accept));
        if (upgrade.upgraded)
          await recordAction(context, 'server.upgrade', {
            server,
            details: { package: upgrade.package, from: upgrade.from, to: upgrade.to },
          });
        return { ...upgrade, error: upgrade.error && secrets.redact(upgrade.error) };
      }),
  }),
  prunePackages: operation({
    method: 'POST',
    path: '/api/packages/prune',
    summary: "Remove the packages that no entry uses. Servers' data is kept.",
    input: noInput,
    run: ({ services }) => services.packages.store.prune(),
  }),
};
