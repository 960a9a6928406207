import { randomUUID } from 'node:crypto';
import type { RemoteTarget } from '../../config/remote-target.ts';
import { StoreUnavailable } from '../../store/unavailable.ts';
import type { Environment } from '../../system/environment.ts';
import { errorText, UserError } from '../../system/error-text.ts';
import { finishGuardedWork, guardFromExit, isExitPostponed } from '../../system/exit-guard.ts';
import type { Log } from '../../system/log.ts';
import type { Secrets } from '../../system/secrets.ts';
import { deferred, waitAtMost } from '../../system/waiting.ts';
import type { VaultItem } from '../vault/vault.ts';
import { unionOfScopes } from './challenge.ts';
import type { SignInAttempt, Flows } from './flows.ts';
import type { PublicFlow } from './public-flow.ts';
import {
  accountOf,
  type OAuthRecords,
  type PendingFlow,
  SIGN_IN_PREFIX,
  type SignIn,
  urlAccountOf,
} from './records.ts';
import { UnsavedRenewal } from './unsaved-renewal.ts';
import { UrlSignIns } from './url-sign-ins.ts';

export interface RemoteServer {
  name: string;
  target: RemoteTarget;
}

export interface SignInsOptions {
  records: OAuthRecords;
  env: Environment;
  secrets: Secrets;
  log: Log;
  /** Every entry that may use OAuth, in the global config and in all trusted projects. */
  everyTarget: () => RemoteTarget[];
  /** The URL at which browsers reach the gateway, if there is one. */
  publicUrl?: () => string | undefined;
}

export interface LogoutOutcome {
  wasSignedIn: boolean;
  revoked: boolean;
  error: string | null;
}

/** Paths under the public URL. */
export const SIGN_IN_PATH = '/oauth/sign-in';
export const CALLBACK_PATH = '/oauth/callback';

/** After an early renewal fails, the still valid token is used for this long before the next attempt. */
const RENEWAL_RETRY_DELAY_MS = 10_000;
/** A call whose token is still valid waits this long for a new one. The renewal then continues in the background. */
const EARLY_RENEWAL_TIMEOUT_MS = 1000;

function ownerOf({ member, entry, url }: RemoteTarget): SignIn['owner'] {
  return member === undefined ? undefined : { member, server: entry.name, url };
}

/** Caches every server's tokens. A stale token is renewed once, however many calls and processes notice it. */
export class SignIns {
  readonly records: OAuthRecords;
  readonly #cached = new Map<string, Promise<SignIn | undefined>>();
  readonly #renewing = new Map<string, Promise<SignIn | undefined>>();
  readonly #unsaved = new Map<string, UnsavedRenewal>();
  readonly #pausedUntil = new Map<string, number>();
  readonly #urlSignIns: UrlSignIns;
  #revisions = new Map<string, string>();
  #isClosed = false;

  constructor(private readonly options: SignInsOptions) {
    this.records = options.records;
    this.#urlSignIns = new UrlSignIns(options.records, options.everyTarget);
  }

  /** Whether a sign-in was stored when the vault was last read. This does not need the vault's key. */
  has(target: RemoteTarget): boolean {
    if (this.#revisions.has(accountOf(target))) return true;
    return this.#revisions.has(urlAccountOf(target)) && !this.#urlSignIns.isShared(target);
  }

  /** Whether version 0.1.0 left a sign-in that may be this entry's or another's. */
  hasUnassigned(target: RemoteTarget): boolean {
    return this.#revisions.has(urlAccountOf(target)) && this.#urlSignIns.isShared(target);
  }

  /**
   * Updates the cache from the vault's items, which any process may have written. Returns the accounts that changed.
   */
  syncWithVault(items: VaultItem[]): Set<string> {
    const before = this.#revisions;
    const own = items.filter(({ name }) => name.startsWith(SIGN_IN_PREFIX));
    this.#revisions = new Map(own.map(({ name, revision }) => [name.slice(SIGN_IN_PREFIX.length), revision]));
    const changed = [...before.keys(), ...this.#revisions.keys()].filter(
      (account) => before.get(account) !== this.#revisions.get(account),
    );
    for (const account of changed) this.#cached.delete(account);
    return new Set(changed);
  }

  /** The stored sign-in, without renewing it. */
  current(server: RemoteServer, account: string): Promise<SignIn | undefined> {
    return this.#read(server, account);
  }

  /** The access token to send, renewed first if it expires soon. Undefined if a person has to sign in. */
  async token(server: RemoteServer, account: string): Promise<string | undefined> {
    const signIn = await this.#read(server, account);
    const isDue = signIn ? (signIn.renewAt ?? Infinity) <= Date.now() : isUnattended(server);
    const isValid = signIn !== undefined && (signIn.expiresAt ?? Infinity) > Date.now();
    if (!isDue) return signIn?.accessToken;
    if (!isValid) return this.renew(server, account, signIn?.accessToken);
    const canRenew = signIn.refreshToken !== undefined || isUnattended(server);
    if (!canRenew || (this.#pausedUntil.get(account) ?? 0) > Date.now()) return signIn.accessToken;
    const renewal = this.renew(server, account, signIn.accessToken).catch((error: unknown) => {
      this.options.log.warn({ server: server.name }, `The token could not be renewed early: ${errorText(error)}`);
      return undefined;
    });
    const token = await waitAtMost(EARLY_RENEWAL_TIMEOUT_MS, renewal);
    if (isExitPostponed()) throw new UserError('The command was interrupted.');
    if (token === undefined) this.#pausedUntil.set(account, Date.now() + RENEWAL_RETRY_DELAY_MS);
    return token ?? signIn.accessToken;
  }

  /** Resolves with a stored token other than `stale`. A temporary error leaves the sign-in unchanged. */
  async renew(server: RemoteServer, account: string, stale: string | undefined): Promise<string | undefined> {
    await this.#unsaved.get(account)?.save();
    const known = await this.#read(server, account);
    if (known && known.accessToken !== stale && (known.renewAt ?? Infinity) > Date.now()) return known.accessToken;
    // A renewal in flight began with an earlier token, so it may produce the very token that was just refused.
    const joined = this.#renewing.get(account);
    const token = (await joined)?.accessToken;
    if (joined && (token === undefined || token !== stale)) return token;
    const renewal =
      this.#renewing.get(account) ??
      this.#startRenewal(server, account, stale).finally(() => this.#renewing.delete(account));
    this.#renewing.set(account, renewal);
    return (await renewal)?.accessToken;
  }

  /** Starts a sign-in. If it needs no person, it is completed here and the result is undefined. */
  async begin(
    server: RemoteServer,
    flow: 'browser' | 'device',
    signal: AbortSignal,
  ): Promise<SignInAttempt | undefined> {
    await this.#urlSignIns.migrate(server.target);
    const store = (signIn: SignIn): Promise<void> => this.#storeNew(server, signIn);
    const flows = await this.#flows(server);
    if (!isUnattended(server)) return flows[flow](signal, store);
    await store(await flows.clientCredentials());
    return undefined;
  }

  /**
   * The URL at which a user starts their own sign-in. It holds no secret, and does nothing in another user's browser.
   */
  link({ name, target: { member } }: RemoteServer): string | undefined {
    const base = this.options.publicUrl?.();
    return base && `${base}${SIGN_IN_PATH}/${name}${member === undefined ? '' : `?user=${encodeURIComponent(member)}`}`;
  }

  /**
   * Resolves with the URL of the issuer's page. The caller must have checked that the browser belongs to this account's
   * user.
   */
  async startPublic(server: RemoteServer, lifetime: number): Promise<string> {
    await this.#urlSignIns.migrate(server.target);
    return (await this.#publicFlow(server)).start(`${this.options.publicUrl?.()}${CALLBACK_PATH}`, lifetime);
  }

  /** `flow` must come from `takePendingFlow` and belong to this server's account. */
  finishPublic(server: RemoteServer, flow: PendingFlow, query: URLSearchParams): Promise<void> {
    return guardFromExit(async () => {
      this.#checkOpen();
      const signIn = await (await this.#publicFlow(server)).finish(flow, query);
      await this.#storeNew(server, { ...signIn, id: randomUUID() });
    });
  }

  /** Deletes the sign-in and its records, even if the issuer cannot be reached or the vault's key is missing. */
  async logout(server: RemoteServer): Promise<LogoutOutcome> {
    await this.#urlSignIns.migrate(server.target).catch(() => {});
    const old = urlAccountOf(server.target);
    const unassigned = (await this.records.holdsAny(old)) ? await this.#logout(server, old) : undefined;
    const own = await this.#logout(server, accountOf(server.target));
    return own.wasSignedIn ? own : (unassigned ?? own);
  }

  /** Ends all of a member's own sign-ins: those to `servers`, and those to entries that have changed or gone. */
  async logoutMember(
    member: string,
    servers: RemoteServer[],
  ): Promise<({ server: string } & Omit<LogoutOutcome, 'wasSignedIn'>)[]> {
    const outcomes = await Promise.all(
      servers.map(async (server) => [server.name, await this.logout(server)] as const),
    );
    for (const [account, { server: name, url }] of await this.records.signInsOf(member)) {
      const bare = { headers: {}, transport: undefined, oauth: {}, headersCommand: undefined };
      const target: RemoteTarget = { kind: 'remote', entry: { name }, url, member, ...bare };
      outcomes.push([name, await this.#logout({ name, target }, account)]);
    }
    return outcomes.flatMap(([server, { wasSignedIn, ...outcome }]) => (wasSignedIn ? [{ server, ...outcome }] : []));
  }

  #logout(server: RemoteServer, account: string): Promise<LogoutOutcome> {
    return this.records.exclusively(account, async () => {
      const revoking = this.#readFromStore(account).then(
        async (signIn) => signIn !== undefined && (await this.#flows(server)).revoke(signIn),
      );
      const outcome = await revoking.then(
        (revoked) => ({ revoked, error: null }),
        (error: unknown) => ({ revoked: false, error: this.options.secrets.redact(errorText(error)) }),
      );
      await this.records.setLastRenewed(account, undefined);
      const wasSignedIn = await this.records.setSignIn(account, undefined);
      await this.records.setRegistration(account, undefined);
      await this.records.setPendingFlow(account, undefined);
      if (wasSignedIn)
        await this.records.setDemand(account, {
          scopes: null,
          challenge: (await this.records.demand(account))?.challenge ?? 'Bearer',
        });
      this.#cached.delete(account);
      return { wasSignedIn, ...outcome };
    });
  }

  /** Remembers scopes that the server reported as missing, for the next sign-in. */
  addScopes(account: string, scope: string | undefined): Promise<void> {
    return this.records.exclusively(account, async () => {
      const scopes = unionOfScopes((await this.records.demand(account))?.scopes, scope);
      if (scopes) await this.records.setDemand(account, { scopes });
    });
  }

  /** Waits for renewals and code exchanges, and starts no more. Interrupting one would lose the only refresh token. */
  async close(): Promise<void> {
    this.#isClosed = true;
    await finishGuardedWork();
  }

  #checkOpen(): void {
    if (this.#isClosed) throw new UserError('The gateway is stopping.');
  }

  async #flows({ name, target }: RemoteServer): Promise<Flows> {
    const { Flows } = await import('./flows.ts');
    return Flows.open({ name, target, ...this.options });
  }

  async #publicFlow({ name, target }: RemoteServer): Promise<PublicFlow> {
    const { PublicFlow } = await import('./public-flow.ts');
    return PublicFlow.open({ name, target, ...this.options });
  }

  #read({ target }: RemoteServer, account: string): Promise<SignIn | undefined> {
    const known = this.#cached.get(account);
    if (known) return known;
    const forget = (): void => {
      if (this.#cached.get(account) === reading) this.#cached.delete(account);
    };
    const read = async (): Promise<SignIn | undefined> => {
      await this.#urlSignIns.migrate(target);
      const signIn = await this.#readFromStore(account);
      // Do not cache the miss: a config change can still assign the sign-in of version 0.1.0 to this entry.
      if (!signIn && this.#revisions.has(urlAccountOf(target))) forget();
      return signIn;
    };
    const reading: Promise<SignIn | undefined> = read().catch((error: unknown) => {
      forget();
      // Most servers have no sign-in, and must be reachable without the store.
      if (error instanceof StoreUnavailable && !this.has(target)) return undefined;
      throw error;
    });
    this.#cached.set(account, reading);
    return reading;
  }

  async #readFromStore(account: string): Promise<SignIn | undefined> {
    const signIn = await this.records.signIn(account);
    if (signIn) this.#trackSecrets(account, signIn);
    return signIn;
  }

  #trackSecrets(account: string, { accessToken, refreshToken = '', client }: SignIn): void {
    this.options.secrets.track(account, [accessToken, refreshToken, client.clientSecret ?? '']);
  }

  async #store(account: string, signIn: SignIn | undefined): Promise<void> {
    if (signIn) this.#trackSecrets(account, signIn);
    await this.records.setSignIn(account, signIn);
    this.#cached.set(account, Promise.resolve(signIn));
  }

  /**
   * Also deletes an unassigned sign-in of version 0.1.0. It may be the one being replaced, so no other entry may get it
   * later.
   */
  async #storeNew({ target }: RemoteServer, signIn: SignIn): Promise<void> {
    const [account, old] = [accountOf(target), urlAccountOf(target)];
    await this.records.exclusively(account, () => this.#store(account, { ...signIn, owner: ownerOf(target) }));
    if (await this.records.holdsAny(old))
      await this.records.exclusively(old, () => this.records.setSignIn(old, undefined));
  }

  /**
   * If the new token cannot be stored, the caller gets the error at once. We keep the lock and try again, since another
   * process would otherwise present the spent refresh token, for which issuers revoke the whole sign-in.
   */
  #startRenewal(server: RemoteServer, account: string, stale: string | undefined): Promise<SignIn | undefined> {
    const outcome = deferred<SignIn | undefined>();
    const renew = async (exiting: AbortSignal): Promise<SignIn | undefined> => {
      try {
        return await this.#renew(server, account, stale);
      } catch (error) {
        const unsaved = this.#unsaved.get(account);
        if (!unsaved) throw error;
        outcome.reject(error);
        await unsaved.keepTrying(exiting).catch((last: unknown) => {
          const advice = `Run \`gateway authorize ${server.name}\` if it asks for a sign-in.`;
          this.options.log.error(
            { server: server.name },
            `A renewed token was not stored. ${advice} ${errorText(last)}`,
          );
        });
        this.#unsaved.delete(account);
        this.#cached.delete(account);
        return undefined;
      }
    };
    guardFromExit((exiting) => this.records.exclusively(account, () => renew(exiting))).then(
      outcome.resolve,
      outcome.reject,
    );
    return outcome.promise;
  }

  /** Runs under the lock. It reads the store first, because another process may already have renewed the token. */
  async #renew(server: RemoteServer, account: string, stale: string | undefined): Promise<SignIn | undefined> {
    const stored = await this.#readFromStore(account);
    this.#cached.set(account, Promise.resolve(stored));
    const isAlreadyRenewed = stored && stored.accessToken !== stale && (stored.expiresAt ?? Infinity) > Date.now();
    if (isAlreadyRenewed || (!stored && !isUnattended(server))) return stored;

    this.#checkOpen();
    const flows = await this.#flows(server);
    const isRefresh = stored !== undefined && !isUnattended(server);
    // This write comes first, so a store that is full or read-only fails before the refresh token is spent.
    if (isRefresh) await this.records.setLastRenewed(account, stored);
    const renewed = await (isRefresh ? flows.refresh(stored) : flows.clientCredentials());
    const signIn = renewed && { ...renewed, id: stored?.id, owner: ownerOf(server.target) };
    const store = (): Promise<void> => this.#store(account, signIn);
    await store().catch((error: unknown) => {
      if (isRefresh && signIn) this.#unsaved.set(account, new UnsavedRenewal(this.records, account, stored, store));
      throw error;
    });
    this.options.log.info({ server: server.name }, signIn ? 'Renewed the token.' : 'The sign-in has ended.');
    return signIn;
  }
}

export function isUnattended({ target }: Pick<RemoteServer, 'target'>): boolean {
  return target.oauth?.grant === 'client_credentials';
}
