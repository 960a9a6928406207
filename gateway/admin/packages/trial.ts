import type { LockedPackage } from '../../../config/lock-file.ts';
import type { Limits } from '../../../config/servers-schema.ts';
import type { Dialer } from '../../../connectors/dialer.ts';
import type { PackageEntry } from '../../../connectors/packages/entry.ts';
import { Cancellation } from '../../../protocol/cancellation.ts';
import type { Json } from '../../../protocol/json.ts';
import type { Secrets } from '../../../system/secrets.ts';
import { buildCatalog, reportOf } from '../../catalog/build-catalog.ts';
import { readLists } from '../../catalog/read-lists.ts';

export interface TrialServices {
  dialer: Dialer;
  secrets: Secrets;
  limits: () => Limits;
}

/** Starts a version that is not locked yet, reads its tools and stops it. No client can reach it. */
export async function toolsOfVersion(
  { dialer, limits, secrets }: TrialServices,
  { server, target, ref }: PackageEntry,
  candidate: LockedPackage,
): Promise<Json[]> {
  const connection = await dialer.dial({
    server: { ...server, target: { ...target, package: { ...ref, candidate } } },
    known: undefined,
    prefersLegacy: false,
    clientCapabilities: undefined,
    rootsHolder: { roots: undefined, rootsWanted: () => false, rootsGiven: () => {} },
    askingTools: new Set(),
    onChange: () => {},
    cancellation: new Cancellation(),
  });
  try {
    const { listPages, messageSize, nesting } = limits();
    const { lists, complete } = await readLists(connection, undefined, {
      listPages,
      messageSize,
      timeout: server.startTimeout,
    });
    // Only the tools matter here, and the other lists fail when the connection closes.
    complete?.catch(() => {});
    return (await buildCatalog(reportOf(connection, lists, secrets), undefined, nesting))?.tools ?? [];
  } finally {
    await dialer.closePeer(connection.peer);
  }
}
