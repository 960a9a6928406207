import { TokenRefused } from '../../connectors/credentials.ts';
import { accountOf } from '../../connectors/oauth/records.ts';
import type { SignIns } from '../../connectors/oauth/sign-ins.ts';
import type { Pool, ServerBinding } from '../../connectors/pool.ts';
import type { StoredSecrets } from '../../connectors/vault/stored-secrets.ts';
import type { UserSecrets } from '../../connectors/vault/user-secrets.ts';
import type { Vault } from '../../connectors/vault/vault.ts';
import { everySeconds } from '../../system/ticker.ts';
import { Semaphore } from '../../system/waiting.ts';
import type { CallerContexts } from '../catalog/caller-contexts.ts';
import type { Catalogs } from '../catalog/catalogs.ts';

/** If changes are signalled, polling only covers a process that died before it could signal. */
const FALLBACK_POLL_INTERVAL_MS = 60_000;

export interface VaultWatchOptions {
  vault: Vault;
  storedSecrets: StoredSecrets;
  userSecrets: UserSecrets;
  signIns: SignIns;
  callerContexts: CallerContexts;
  pool: Pool;
  catalogs: Catalogs;
}

/**
 * Applies changes that any process makes to the vault: a secret reloads the config, and a sign-in makes its server
 * reachable.
 */
export class VaultWatch {
  readonly #semaphore = new Semaphore(1);
  #stopPolling: (() => void) | undefined;
  #nextPollAt = Infinity;
  #isStopped = false;
  readonly #hasSignals: boolean;
  /** Set while a check is queued. That check will also see any further changes. */
  #isQueued = false;

  constructor(private readonly options: VaultWatchOptions) {
    this.#hasSignals = options.vault.onChange(() => {
      if (this.#isQueued) return;
      this.#isQueued = true;
      void this.check();
    });
  }

  /** Never rejects. With `retry`, a keychain that was locked is asked again. */
  check(retry = false): Promise<void> {
    return this.#semaphore.run(async () => {
      if (this.#isStopped) return;
      this.#nextPollAt = Infinity;
      this.#stopPolling ??= everySeconds(2, () => performance.now() >= this.#nextPollAt && void this.check());
      this.#isQueued = false;
      const isCurrent = await this.#apply(retry).then(
        () => this.#hasSignals,
        () => false,
      );
      this.#nextPollAt = isCurrent ? performance.now() + FALLBACK_POLL_INTERVAL_MS : 0;
    });
  }

  stop(): void {
    this.#isStopped = true;
    this.#stopPolling?.();
  }

  async #apply(retry: boolean): Promise<void> {
    const { vault, storedSecrets, userSecrets, signIns, callerContexts, pool, catalogs } = this.options;
    const items = await vault.items();
    const accounts = signIns.syncWithVault(items);
    for (const cache of [storedSecrets, userSecrets])
      if ((await cache.load(items, retry)) && !this.#isStopped) await callerContexts.reload();
    if (accounts.size === 0) return;
    const isAffected = ({ server: { target } }: ServerBinding): boolean =>
      target.kind === 'remote' && accounts.has(accountOf(target)) && signIns.has(target);
    // Each attempt to reach such a server renews its token. To try again because of that would never end.
    const refusesTokens = (binding: ServerBinding): boolean =>
      pool.history(binding).lastError?.error instanceof TokenRefused;
    for (const callerContext of callerContexts.all) {
      const bindings = callerContext
        .view()
        .bindings.filter((binding) => isAffected(binding) && !refusesTokens(binding));
      for (const history of bindings.map((binding) => pool.history(binding))) {
        history.resetFailures();
        history.clearCredentialsError();
      }
      if (callerContext.isServing) void catalogs.discover(bindings);
    }
  }
}
