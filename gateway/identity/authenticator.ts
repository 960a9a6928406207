import type { IncomingMessage } from 'node:http';
import type { Caller } from '../../config/load.ts';
import type { Limits } from '../../config/servers-schema.ts';
import { AccessDenied } from '../../protocol/access-denied.ts';
import type { RequestOrigin } from '../../protocol/call.ts';
import { digest } from '../../system/digest.ts';
import { errorText } from '../../system/error-text.ts';
import { everySeconds } from '../../system/ticker.ts';
import type { CallerContext, CallerContexts } from '../catalog/caller-contexts.ts';
import { bearerIn, isSameSecret } from './bearer.ts';
import type { IdentityCache } from './identity-cache.ts';
import { Oidc, type OidcServices } from './oidc.ts';
import { type Grant, Principal, UnknownCredential } from './principal.ts';
import { type SignInEvent, SignInRecord } from './sign-in-record.ts';
import { SignInThrottle } from './throttle.ts';
import { TOKEN_SHAPE } from './tokens.ts';
import type { Users } from './users.ts';

export interface AuthenticatorServices extends OidcServices {
  identityCache: IdentityCache;
  users: Users;
  recordSignIn: (event: SignInEvent) => void;
  callerContexts: CallerContexts;
  limits: () => Limits;
}

export interface AuthenticatorOptions {
  /** The person who runs the gateway. Every member's servers are resolved with this person's environment. */
  owner: Caller;
  /**
   * The principal for the editors' token, which with `--no-auth` is everyone. Undefined if only the console is served.
   */
  editors: { principal: Principal; token: string | undefined } | undefined;
  path: string;
  proxies: number;
  /** Called for a caller whose grant was revoked, after their responses were aborted. */
  onRevoked(caller: Caller): void;
}

const JWT_SHAPE = /^[\w-]+\.[\w-]+\.[\w-]+$/;
const EVICT_INTERVAL_MS = 300_000;
const STORE_USE_INTERVAL_MS = 60_000;
const MAX_CACHE_SIZE = 50_000;

/** A token that a person chose and that is shorter than this could be guessed. */
const UNGUESSABLE_LENGTH = 32;

/**
 * Turns credentials into principals. A verified credential is cached, so a plain call costs one lookup. A principal and
 * its open responses are dropped as soon as its grant is no longer valid.
 */
export class Authenticator {
  readonly throttle: SignInThrottle;
  readonly signInRecord: SignInRecord;
  readonly #cache = new Map<string, Principal>();
  /** Principals that were dropped from the cache but may have calls in flight. They can still be revoked. */
  readonly #finishing = new Set<Principal>();
  /**
   * The addresses that have sent the correct editors' token, if it is short enough to guess. Throttling does not lock
   * these out.
   */
  readonly #knownAddresses = new Set<string>();
  readonly #stops: (() => void)[] = [];
  #inHomeFolder: CallerContext | undefined;
  #oidc: Oidc | undefined;
  #oidcSource: object | undefined;
  #forgotAt = Date.now();

  constructor(
    private readonly services: AuthenticatorServices,
    private readonly options: AuthenticatorOptions,
  ) {
    this.throttle = new SignInThrottle(() => services.limits().failedSignIns, options.proxies);
    this.signInRecord = new SignInRecord(services.recordSignIn, options.proxies);
  }

  async open(): Promise<void> {
    this.#stops.push(
      everySeconds(2, () => this.#sweep()),
      await this.services.identityCache.follow({
        onChange: () => this.#sweep(),
        onRemoved: (user) => {
          for (const { caller } of this.services.callerContexts.all)
            if (caller.isMember && caller.user === user) this.options.onRevoked(caller);
        },
        grace: () => this.services.limits().storeGrace,
      }),
    );
  }

  close(): void {
    for (const stop of this.#stops.splice(0)) stop();
    for (const principal of this.#cache.values()) this.#storeUse(principal);
  }

  originOf(request: IncomingMessage, { credential }: Principal): RequestOrigin {
    return { token: credential, address: this.throttle.clientOf(request) };
  }

  get oidc(): Oidc | undefined {
    const { oidc: settings } = this.services.callerContexts.settings;
    if (settings === this.#oidcSource) return this.#oidc;
    this.#oidcSource = settings;
    const { path, owner } = this.options;
    if (!settings || digest(settings) !== this.#oidc?.digest)
      this.#oidc = settings && new Oidc(settings, this.services, { path, owner: owner.user });
    return this.#oidc;
  }

  /** The cached principal for a credential, if its grant is still valid. */
  recognise(key: string | undefined): Principal | undefined {
    const principal = this.#cache.get(key ?? '');
    return principal?.grant && this.#denial(principal.grant, principal) ? undefined : principal;
  }

  /** Rejects with `AccessDenied`. */
  async identify(request: IncomingMessage, authorization = request.headers.authorization): Promise<Principal> {
    const { editors } = this.options;
    const key = authorization ?? '';
    const token = bearerIn(authorization);
    const address = this.throttle.addressOf(request);
    const throttled = this.throttle.refusal(address);
    if (editors?.token !== undefined && isSameSecret(token, editors.token)) {
      if (token.length >= UNGUESSABLE_LENGTH) return this.#remember(key, editors.principal);
      if (throttled && !this.#knownAddresses.has(address)) throw throttled;
      if (this.#knownAddresses.size < MAX_CACHE_SIZE) this.#knownAddresses.add(address);
      return editors.principal;
    }
    const { oidc } = this;
    const isOurs = TOKEN_SHAPE.test(token);
    const isJwt = oidc !== undefined && JWT_SHAPE.test(token);
    if (editors && editors.token === undefined && !isOurs && !isJwt) return this.#remember(key, editors.principal);
    if (!token) throw new AccessDenied(401, 'Send your token as "Authorization: Bearer TOKEN".');
    let grant: Grant | undefined;
    try {
      grant = isOurs ? await this.#tokenGrant(token, !throttled) : isJwt ? await oidc.grant(token) : undefined;
      if (!grant) throw new UnknownCredential();
      return this.admit(key, grant);
    } catch (error) {
      if (error instanceof UnknownCredential) throw this.failed(request, error);
      if (error instanceof AccessDenied && error.status !== 503)
        this.signInRecord.failure(request, error.message, grant);
      throw error;
    }
  }

  /** Admits the holder of a grant, and caches them under a key that only they can present. Throws `AccessDenied`. */
  admit(key: string, grant: Grant): Principal {
    const known = this.#cache.get(key);
    const denial = this.#denial(grant, known);
    if (denial) throw denial;
    if (known && !(known.grant && this.#denial(known.grant, known))) return known;
    // The same token was admitted under earlier settings, and the sweep has not dropped it yet.
    if (known) this.#forget(key, known);
    const principal = new Principal(this.services.callerContexts.open(this.#callerOf(grant)), grant);
    const late = this.#denial(grant, principal);
    if (!late && principal.caller.isMember) this.#discoverForMembers();
    if (!late && grant.source === 'oidc') this.#noteProviderUser(grant, principal);
    if (!late) return this.#remember(key, principal);
    principal.callerContext.release();
    throw late;
  }

  /**
   * Members borrow the catalogs of the gateway's own account, which spares starting every server for each of them. Their
   * servers run in the home folder, so a gateway that was started in a project must read the catalogs there too.
   */
  #discoverForMembers(): void {
    const { owner } = this.options;
    if (owner.workspace === undefined) return;
    this.#inHomeFolder ??= this.services.callerContexts.open({ ...owner, workspace: undefined });
    void this.#inHomeFolder.view().ready();
  }

  /** Approvals are matched by teams as well, so a call need not wait for this. */
  #noteProviderUser(grant: Grant & { source: 'oidc' }, principal: Principal): void {
    const { users, log } = this.services;
    principal.useStoredAt = Infinity;
    void users
      .cameThroughProvider(grant)
      .catch((error: unknown) => log.warn({ user: grant.user }, `A user's teams were not stored: ${errorText(error)}`))
      .finally(() => (principal.useStoredAt = 0));
  }

  /** The time is only for display, so a failure is ignored. */
  #storeUse(principal: Principal): void {
    const { grant, usedAt, useStoredAt } = principal;
    if (!grant || usedAt <= useStoredAt) return;
    principal.useStoredAt = Date.now();
    this.services.users.recordUse(grant, usedAt).catch(() => {});
  }

  /** For a browser that signs out. */
  signOut(key: string): void {
    const principal = this.#cache.get(key);
    if (principal) this.#forget(key, principal);
  }

  /** Counts a failed sign-in, and returns the error to send. */
  failed(request: IncomingMessage, error: AccessDenied): AccessDenied {
    const address = this.throttle.addressOf(request);
    const throttled = this.throttle.refusal(address);
    this.signInRecord.failure(request, error.message);
    if (this.throttle.fail(address)) this.services.log.warn({ address }, 'Too many failed sign-ins from one address.');
    return throttled ?? error;
  }

  async #tokenGrant(token: string, asksStore: boolean): Promise<Grant | undefined> {
    const { identityCache, log } = this.services;
    try {
      return identityCache.known(token) ?? (asksStore ? await identityCache.lookUp(token) : undefined);
    } catch (error) {
      log.debug(`A token cannot be looked up: ${errorText(error)}`);
      throw new AccessDenied(503, "The gateway's database cannot be reached, so this token cannot be checked now.", 5);
    }
  }

  #callerOf(grant: Grant): Caller {
    const { user, teams } = grant;
    const { env } = this.options.owner;
    return grant.source === 'control socket'
      ? { user, teams, env, workspace: grant.workspace }
      : { user, teams, env, workspace: undefined, isMember: true };
  }

  /** Why a grant is not valid now, if it is not. Without a principal, team files are checked on disk. */
  #denial(grant: Grant, principal: Principal | undefined): AccessDenied | undefined {
    const now = Date.now();
    const denial = this.#revocation(grant, now);
    if (denial) return denial;
    if (grant.expiresAt !== null && grant.expiresAt <= now) return new AccessDenied(401, 'This token has expired.');
    if (grant.source === 'control socket') return undefined;
    const team = principal
      ? principal.callerContext.missingTeam
      : grant.teams.find((name) => !this.services.hasTeam(name));
    return team === undefined
      ? undefined
      : new AccessDenied(
          403,
          `The team "${team}" has no usable policy file. An operator must write teams/${team}.json.`,
        );
  }

  #revocation(grant: Grant, now: number): AccessDenied | undefined {
    const { identityCache, limits } = this.services;
    if (grant.source === 'control socket') return undefined;
    if (grant.source === 'oidc' && grant.settings !== this.oidc?.digest)
      return new AccessDenied(401, 'Sign in again: the rules have changed.');
    if (identityCache.isRevoked(grant))
      return grant.source === 'token'
        ? new AccessDenied(401, 'This token has been revoked.')
        : new AccessDenied(401, 'This user was removed from the gateway. Ask an operator, and then sign in again.');
    return now - identityCache.readAt > limits().storeGrace
      ? new AccessDenied(
          503,
          "The gateway's database has been away too long to tell whether this token was revoked.",
          5,
        )
      : undefined;
  }

  #remember(key: string, principal: Principal): Principal {
    const isKept = principal.grant !== undefined || this.#cache.size < MAX_CACHE_SIZE;
    if (isKept) this.#cache.set(key, principal);
    return principal;
  }

  #forget(key: string, principal: Principal): void {
    this.#cache.delete(key);
    this.#storeUse(principal);
    if (principal.grant) this.#finishing.add(principal);
  }

  #sweep(): void {
    const now = Date.now();
    const forgets = now - this.#forgotAt > EVICT_INTERVAL_MS || this.#cache.size > MAX_CACHE_SIZE;
    if (forgets) this.#forgotAt = now;
    for (const [key, principal] of this.#cache) {
      const { grant } = principal;
      const isIdle = forgets && !principal.wasUsed && !principal.isBusy;
      if (!grant ? forgets : isIdle || this.#denial(grant, principal)) this.#forget(key, principal);
      if (forgets) principal.wasUsed = false;
      if (now - principal.useStoredAt > STORE_USE_INTERVAL_MS) this.#storeUse(principal);
    }
    for (const principal of this.#finishing) {
      const grant = principal.grant as Grant;
      // A call that was admitted may finish, unless its token was revoked or its user removed.
      const isRevoked = this.services.identityCache.isRevoked(grant);
      principal.abortResponses(!isRevoked);
      if (isRevoked) this.options.onRevoked(principal.caller);
      if (principal.isBusy && !isRevoked) continue;
      this.#finishing.delete(principal);
      principal.callerContext.release();
    }
  }
}
