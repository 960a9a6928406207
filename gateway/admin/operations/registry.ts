import * as z from 'zod';
import { setupSchema, setupsOf } from '../../../connectors/registry/setups.ts';
import { oneLine, summaryOf, summarySchema } from '../../../connectors/registry/summary.ts';
import type { Audit } from '../../audit/audit.ts';
import { addFromRegistry, additionInput, additionSchema, type AdditionServices } from '../registry-add.ts';
import { type CallerServices, operationsUsing, recordAction, withEditedContext } from './operation.ts';

export type RegistryOperationServices = AdditionServices & CallerServices & { audit: Audit };

const operation = operationsUsing<RegistryOperationServices>();

/** Finding servers in MCP registries, and adding them. Titles and descriptions are their publishers' own text. */
export const REGISTRY_OPERATIONS = {
  registrySearch: operation({
    method: 'GET',
    path: '/api/registry/search',
    summary: 'Search the MCP registries.',
    input: z.object({ query: z.string().max(200), limit: z.coerce.number().int().min(1).max(1000).default(20) }),
    output: z.object({ servers: z.array(summarySchema), truncated: z.boolean(), errors: z.array(z.string()) }),
    async run({ services }, { query, limit }) {
      const { found, isTruncated, errors } = await services.registries.search(query, limit);
      return { servers: found.map(summaryOf), truncated: isTruncated, errors };
    },
  }),
  registryShow: operation({
    method: 'GET',
    path: '/api/registry/server',
    summary: "Give a registry's server, its versions, and each way to run it.",
    input: z.object({ id: z.string().max(500) }),
    output: summarySchema.extend({ versions: z.array(z.string()), setups: z.array(setupSchema) }),
    async run({ services: { registries } }, { id }) {
      const found = await registries.find(id);
      // Not every registry lists versions, and the rest is useful without them.
      const versions = await registries.versionsOf(found).catch(() => []);
      return { ...summaryOf(found), versions: versions.map(oneLine), setups: setupsOf(found) };
    },
  }),
  registryAdd: operation({
    method: 'POST',
    path: '/api/registry/add',
    summary: "Show the entry for a registry's server, or write the one with that digest.",
    input: additionInput,
    output: additionSchema,
    run: (context, input) =>
      withEditedContext(context, async ({ caller }) => {
        const addition = await addFromRegistry(context.services, caller, input);
        if (input.accept === undefined) return addition;
        const { name: server, server: listed, via, source, secrets, added } = addition;
        for (const name of secrets) await recordAction(context, 'secret.set', { details: { name } });
        if (added)
          await recordAction(context, 'server.add', {
            server,
            details: { id: listed.id, version: listed.version, via, source },
          });
        return addition;
      }),
  }),
};
