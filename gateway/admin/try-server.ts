import * as z from 'zod';
import type { Packages } from '../../connectors/packages/packages.ts';
import type { Pool } from '../../connectors/pool.ts';
import type { Secrets } from '../../system/secrets.ts';
import { waitAtMost } from '../../system/waiting.ts';
import type { CallerContext } from '../catalog/caller-contexts.ts';
import type { Catalogs } from '../catalog/catalogs.ts';
import { findTools } from '../catalog/search/tool-search.ts';

const POLL_INTERVAL_MS = 250;
/** Time spent installing the server's package does not count. */
const ANSWER_TIMEOUT_MS = 20_000;

export const attemptSchema = z.object({
  state: z.enum(['works', 'needs-auth', 'failed', 'starting', 'unusable']),
  error: z.string().nullable(),
  tools: z.array(z.object({ name: z.string(), description: z.string() })),
});

export type Attempt = z.output<typeof attemptSchema>;

export interface AttemptServices {
  catalogs: Catalogs;
  pool: Pool;
  packages: Packages;
  secrets: Secrets;
}

/** Starts a server now, and says whether it works. */
export async function tryServer(
  services: AttemptServices,
  callerContext: CallerContext,
  name: string,
): Promise<Attempt> {
  const { catalogs, pool, packages, secrets } = services;
  const { bindings, config } = callerContext.snapshot;
  const binding = bindings.get(name);
  if (!binding) {
    const reason = config.configuredServers.get(name)?.unusable?.reason ?? `There is no server "${name}".`;
    return { state: 'unusable', error: secrets.redact(reason), tools: [] };
  }
  const history = pool.history(binding);
  await catalogs.loaded([binding]);
  history.resetFailures();
  const probe = catalogs.probe(binding).then(() => true);
  for (let waited = 0; !(await waitAtMost(POLL_INTERVAL_MS, probe));) {
    waited = packages.progress.some(({ server }) => server === name) ? 0 : waited + POLL_INTERVAL_MS;
    if (waited >= ANSWER_TIMEOUT_MS) return { state: 'starting', error: null, tools: [] };
  }
  const { error } = (history.isFailing && history.lastError) || {};
  if (error)
    return {
      state: error.code === 'AUTH_REQUIRED' ? 'needs-auth' : 'failed',
      error: secrets.redact(error.message),
      tools: [],
    };
  const tools = (await findTools(callerContext.view().routing, undefined)).filter(({ server }) => server === name);
  return {
    state: 'works',
    error: null,
    tools: tools.map((tool) => ({ name: tool.name, description: tool.description })),
  };
}
