import { existsSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import * as z from 'zod';
import { leaveAllColonies } from '../../colony/community/removal.ts';
import type { ConfigLoader } from '../../config/load.ts';
import { type Locations, userFolder } from '../../config/locations.ts';
import { readTextFile } from '../../config/text-file.ts';
import type { SignIns } from '../../connectors/oauth/sign-ins.ts';
import type { Packages } from '../../connectors/packages/packages.ts';
import { bindServer, type Pool, type ServerBinding } from '../../connectors/pool.ts';
import type { UserSecrets } from '../../connectors/vault/user-secrets.ts';
import type { Store } from '../../store/store.ts';
import { writeAtomically } from '../../system/atomic-write.ts';
import type { Environment } from '../../system/environment.ts';
import { errorText } from '../../system/error-text.ts';
import type { Log } from '../../system/log.ts';
import type { ApprovalTable } from '../approvals/table.ts';
import type { StoredResults } from '../calls/large-results/table.ts';
import type { CallerContexts } from '../catalog/caller-contexts.ts';
import type { CatalogTable } from '../catalog/table.ts';
import type { IdentityCache } from '../identity/identity-cache.ts';
import type { Users } from '../identity/users.ts';
import { remoteOf } from '../sign-ins/authorizations.ts';
import { isPerUser } from '../sign-ins/per-user.ts';
import type { VaultWatch } from '../sign-ins/vault-watch.ts';

export interface OffboardingServices {
  store: Store;
  locations: Locations;
  env: Environment;
  log: Log;
  config: ConfigLoader;
  users: Users;
  identityCache: IdentityCache;
  callerContexts: CallerContexts;
  pool: Pool;
  packages: Packages;
  catalogTable: CatalogTable;
  approvalTable: ApprovalTable;
  userSecrets: UserSecrets;
  storedResults: StoredResults;
  signIns: SignIns;
  vaultWatch: VaultWatch;
}

export const removalSchema = z.object({
  user: z.string(),
  tokens: z.array(z.string()).describe('The ids of the tokens that were revoked.'),
  approvals: z.int().describe('How many approvals were waiting, or given and not yet used.'),
  remembered: z.int(),
  secrets: z.array(z.string()).describe('Their own keys. The gateway cannot revoke these at their services.'),
  signIns: z.array(
    z.object({
      server: z.string(),
      revoked: z.boolean().describe('Whether the issuer revoked the tokens. They are deleted in any case.'),
      error: z.string().nullable(),
    }),
  ),
});

/** Removes a member, so that nothing of theirs goes on working or passes to the next person with that name. */
export class Offboarding {
  constructor(private readonly services: OffboardingServices) {}

  /** Access ends first. Every step can be repeated, and the name cannot be used again until all are done. */
  async remove(user: string, by: string): Promise<z.output<typeof removalSchema>> {
    const { users, identityCache, approvalTable, userSecrets, signIns, catalogTable, store } = this.services;
    const bindings = this.#ownBindings(user);
    const tokens = await users.beginRemoval(user, by);
    await identityCache.changed();
    const secrets = await userSecrets.removeAll(user);
    const ended = await signIns.logoutMember(user, bindings.filter(isPerUser).map(remoteOf));
    const { approvals, remembered } = await approvalTable.forgetUser(user);
    await catalogTable.forget(bindings);
    await this.services.storedResults.forgetMember(user);
    await leaveAllColonies(store, user);
    await this.services.vaultWatch.check();
    await users.finishRemoval(user);
    await identityCache.changed();
    return { user, tokens, approvals, remembered, secrets, signIns: ended };
  }

  /** Each process runs this when it learns of a removal, which for a stopped replica is at its next start. */
  async endLocally(user: string, removedAt: number): Promise<void> {
    const { callerContexts, pool, locations, log } = this.services;
    const theirs = callerContexts.all.filter(({ caller }) => caller.isMember && caller.user === user);
    const upstreams = theirs
      .flatMap(({ snapshot }) => [...snapshot.bindings.values()])
      .flatMap((binding) => (binding.user === undefined ? [] : pool.upstreams(binding)));
    for (const callerContext of theirs) callerContexts.evict(callerContext);
    await Promise.all(upstreams.map((upstream) => upstream.disconnect()));

    // The marker says that the folder now belongs to whoever has had the name since that removal.
    const folder = userFolder(locations, user);
    const marker = `${folder}.removed`;
    try {
      if (readTextFile(marker)?.text === String(removedAt) || !existsSync(locations.home)) return;
      await rm(folder, { recursive: true, force: true, maxRetries: 3 });
      await this.services.packages.store.removeMember(user);
      await writeAtomically(marker, String(removedAt));
    } catch (error) {
      log.error({ user }, `Delete ${folder}. Until then, this user's name is refused here: ${errorText(error)}`);
      throw error;
    }
  }

  #ownBindings(user: string): ServerBinding[] {
    const { config, env } = this.services;
    const member = { user, teams: [], workspace: undefined, env, isMember: true };
    return [...config.load(member).configuredServers.values()]
      .flatMap(({ server }) => (server ? [bindServer(server, member)] : []))
      .filter((binding) => binding.user !== undefined);
  }
}
