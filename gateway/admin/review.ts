import type { ConfiguredServer } from '../../config/load.ts';
import type { Pool, ServerBinding } from '../../connectors/pool.ts';
import { Json } from '../../protocol/json.ts';
import { digest } from '../../system/digest.ts';
import { UserError } from '../../system/error-text.ts';
import type { CallerContext } from '../catalog/caller-contexts.ts';
import type { Catalogs } from '../catalog/catalogs.ts';
import { fingerprintOf } from '../catalog/pins/fingerprint.ts';
import type { ToolChange } from '../catalog/pins/pins.ts';
import { bindingNamed } from './operations/operation.ts';
import { type Findings, isAbout, type Survey } from './survey.ts';

export interface ReviewServices {
  catalogs: Catalogs;
  pool: Pool;
  survey: Survey;
}

export interface Review {
  server: string;
  digest: string;
  changes: { tool: string; change: 'changed' | 'new'; before: unknown; after: unknown }[];
  accepted: boolean;
}

type PinChange = ToolChange & { identity: string };

/** The changes that any caller's connection has met. */
function changesOf({ changes }: Findings, configured: ConfiguredServer): PinChange[] {
  return changes.filter(isAbout(configured)).map(({ identity, tool, before, after }) => ({
    identity,
    tool,
    before: before === null ? undefined : new Json(before),
    after: new Json(after),
  }));
}

/** Replicas find the same changes in different orders. */
function digestOf(changes: ToolChange[]): string {
  return digest([...new Set(changes.map(({ after }) => fingerprintOf(after)))].toSorted());
}

/** Reads the server's tools again. Resolves with the error if it did not list them. */
async function readTools({ catalogs, pool }: ReviewServices, binding: ServerBinding): Promise<Error | undefined> {
  const history = pool.history(binding);
  const before = history.lastError;
  await catalogs.probe(binding);
  return history.backoff ?? (history.lastError === before ? undefined : history.lastError?.error);
}

/** Shows how a server's tools differ from their pins. Given the digest of those changes, it accepts them. */
export async function review(
  services: ReviewServices,
  callerContext: CallerContext,
  server: string,
  accept: string | undefined,
): Promise<Review> {
  const { catalogs, survey } = services;
  const binding = bindingNamed(callerContext, server);
  const configured = callerContext.snapshot.config.configuredServers.get(server);
  if (!configured) throw new UserError(`The tools of "${server}" are the gateway's own, and need no review.`);
  await catalogs.loaded([binding]);
  let changes = accept === undefined ? [] : changesOf(await survey.take(), configured);
  if (accept !== digestOf(changes)) {
    const error = await readTools(services, binding);
    changes = changesOf(await survey.take(configured), configured);
    // A server that cannot be reached must not be reported as having no changes. Others may still have reached it.
    if (error && changes.length <= catalogs.changes(binding).length)
      throw new UserError(`The server did not list its tools, so they cannot be reviewed. ${error.message}`);
  }
  const shown = digestOf(changes);
  if (accept !== undefined && accept !== shown)
    throw new UserError('The tools changed again meanwhile. Review them once more.');
  if (accept !== undefined)
    for (const identity of new Set(changes.map((change) => change.identity)))
      await catalogs.accept(
        { ...binding, server: { ...binding.server, identity } },
        changes.filter((change) => change.identity === identity),
      );
  // A server that runs in each workspace has pins for each, and the same change is shown once.
  const distinct = new Map(changes.map((change) => [`${change.before?.text} ${change.after.text}`, change]));
  return {
    server,
    digest: shown,
    changes: Array.from(distinct.values(), ({ tool, before, after }) => ({
      tool,
      change: before ? 'changed' : 'new',
      before: before?.value ?? null,
      after: after.value,
    })),
    accepted: accept !== undefined,
  };
}
