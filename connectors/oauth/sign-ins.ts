import { randomUUID } from 'node:crypto';
import type { RemoteTarget } from '../../config/remote-target.ts';
import { StoreAway } from '../../store/away.ts';
import type { Environment } from '../../system/environment.ts';
import { errorText } from '../../system/error-text.ts';
import type { Log } from '../../system/log.ts';
import type { Secrets } from '../../system/secrets.ts';
import { within } from '../../system/waiting.ts';
import type { VaultItem } from '../vault/vault.ts';
import { unionOfScopes } from './challenge.ts';
import type { Attempt, Flows } from './flows.ts';
import type { PublicFlow } from './public-flow.ts';
import { accountOf, type OAuthRecords, type PendingFlow, SIGN_IN_PREFIX, type SignIn } from './records.ts';

export interface RemoteServer {
  name: string;
  target: RemoteTarget;
}

export interface SignInsOptions {
  records: OAuthRecords;
  env: Environment;
  secrets: Secrets;
  log: Log;
  /** Where browsers reach the gateway, if they can. */
  publicUrl?: () => string | undefined;
}

/** Paths under the public URL. */
export const SIGN_IN_PATH = '/oauth/sign-in';
export const CALLBACK_PATH = '/oauth/callback';

/** After an early renewal fails, the token that still works is used for this long before the next try. */
const AFTER_FAILURE = 10_000;
/** A call whose token still works waits this long for a better one. The renewal goes on without it. */
const EARLY_PATIENCE = 1000;

/** Every server's tokens: read once, and renewed once however many calls and processes find them stale. */
export class SignIns {
  readonly records: OAuthRecords;
  readonly #cached = new Map<string, Promise<SignIn | undefined>>();
  readonly #renewing = new Map<string, Promise<SignIn | undefined>>();
  /** A renewal that could not be written, with the token that it replaced. The issuer has spent the old one. */
  readonly #unsaved = new Map<string, { signIn: SignIn; replaces: string | undefined }>();
  readonly #pausedUntil = new Map<string, number>();
  #revisions = new Map<string, string>();

  constructor(private readonly options: SignInsOptions) {
    this.records = options.records;
  }

  /** Whether a sign-in was stored when the vault was last looked at. It needs no key. */
  has(target: RemoteTarget): boolean {
    return this.#revisions.has(accountOf(target));
  }

  /** Takes in what any process has written. Returns the accounts whose sign-in has changed. */
  notice(items: VaultItem[]): Set<string> {
    const before = this.#revisions;
    const own = items.filter(({ name }) => name.startsWith(SIGN_IN_PREFIX));
    this.#revisions = new Map(own.map(({ name, revision }) => [name.slice(SIGN_IN_PREFIX.length), revision]));
    const changed = [...before.keys(), ...this.#revisions.keys()].filter(
      (account) => before.get(account) !== this.#revisions.get(account),
    );
    for (const account of changed) this.#cached.delete(account);
    return new Set(changed);
  }

  /** The access token to send, renewed first if its time is near. Absent if a person has to sign in. */
  async token(server: RemoteServer, account: string): Promise<string | undefined> {
    const signIn = await this.#read(account);
    const isDue = signIn ? (signIn.renewAt ?? Infinity) <= Date.now() : isUnattended(server);
    const isAlive = signIn !== undefined && (signIn.expiresAt ?? Infinity) > Date.now();
    if (!isDue) return signIn?.accessToken;
    if (!isAlive) return this.renew(server, account, signIn?.accessToken);
    const canRenew = signIn.refreshToken !== undefined || isUnattended(server);
    if (!canRenew || (this.#pausedUntil.get(account) ?? 0) > Date.now()) return signIn.accessToken;
    const renewal = this.renew(server, account, signIn.accessToken).catch((error: unknown) => {
      this.options.log.warn({ server: server.name }, `The token could not be renewed early: ${errorText(error)}`);
      return undefined;
    });
    const token = await within(EARLY_PATIENCE, renewal);
    if (token === undefined) this.#pausedUntil.set(account, Date.now() + AFTER_FAILURE);
    return token ?? signIn.accessToken;
  }

  /** Resolves with a token other than `stale`, which is on disk. A fault that may pass leaves the sign-in as it is. */
  async renew(server: RemoteServer, account: string, stale: string | undefined): Promise<string | undefined> {
    const known = await this.#read(account);
    if (known && known.accessToken !== stale && (known.renewAt ?? Infinity) > Date.now()) return known.accessToken;
    // One that is under way began with an earlier token, and may end with the very one that was just refused.
    const joined = this.#renewing.get(account);
    const token = (await joined)?.accessToken;
    if (joined && (token === undefined || token !== stale)) return token;
    const renewal =
      this.#renewing.get(account) ??
      this.records
        .exclusively(account, () => this.#renew(server, account, stale))
        .finally(() => this.#renewing.delete(account));
    this.#renewing.set(account, renewal);
    return (await renewal)?.accessToken;
  }

  /** Starts a sign-in. One that needs no person is complete when this resolves, with nothing. */
  async begin(server: RemoteServer, way: 'browser' | 'device', signal: AbortSignal): Promise<Attempt | undefined> {
    const account = accountOf(server.target);
    const store = (signIn: SignIn): Promise<void> =>
      this.records.exclusively(account, () => this.#store(account, signIn));
    const flows = await this.#flows(server);
    if (!isUnattended(server)) return flows[way](signal, store);
    await store(await flows.clientCredentials());
    return undefined;
  }

  /** Where this user begins a sign-in of their own. It holds no secret, and does nothing in anyone else's browser. */
  link({ name, target: { member } }: RemoteServer): string | undefined {
    const base = this.options.publicUrl?.();
    return base && `${base}${SIGN_IN_PATH}/${name}${member === undefined ? '' : `?user=${encodeURIComponent(member)}`}`;
  }

  /** Resolves with the issuer's page, for a browser that has shown itself to be this account's user. */
  async startPublic(server: RemoteServer, lifetime: number): Promise<string> {
    return (await this.#publicFlow(server)).start(`${this.options.publicUrl?.()}${CALLBACK_PATH}`, lifetime);
  }

  /** The flow must be one that was taken for this server's account. */
  async finishPublic(server: RemoteServer, flow: PendingFlow, query: URLSearchParams): Promise<void> {
    const account = accountOf(server.target);
    const signIn = await (await this.#publicFlow(server)).finish(flow, query);
    await this.records.exclusively(account, () => this.#store(account, { ...signIn, id: randomUUID() }));
  }

  /** Forgets everything, whether or not the issuer can be told. */
  logout(server: RemoteServer): Promise<{ wasSignedIn: boolean; revoked: boolean; error: string | null }> {
    const account = accountOf(server.target);
    return this.records.exclusively(account, async () => {
      const revoking = this.#fresh(account).then(
        async (signIn) => signIn !== undefined && (await this.#flows(server)).revoke(signIn),
      );
      const outcome = await revoking.then(
        (revoked) => ({ revoked, error: null }),
        (error: unknown) => ({ revoked: false, error: this.options.secrets.redact(errorText(error)) }),
      );
      const wasSignedIn = await this.records.setSignIn(account, undefined);
      await this.records.setRegistration(account, undefined);
      await this.records.setPendingFlow(account, undefined);
      if (wasSignedIn)
        await this.records.setDemand(account, {
          scopes: null,
          challenge: (await this.records.demand(account))?.challenge ?? 'Bearer',
        });
      this.#cached.delete(account);
      this.#unsaved.delete(account);
      return { wasSignedIn, ...outcome };
    });
  }

  /** Remembers scopes that the server found lacking, for the next sign-in. */
  addScopes(account: string, scope: string | undefined): Promise<void> {
    return this.records.exclusively(account, async () => {
      const scopes = unionOfScopes((await this.records.demand(account))?.scopes, scope);
      if (scopes) await this.records.setDemand(account, { scopes });
    });
  }

  /** A renewal that is cut short loses the only refresh token. */
  async close(): Promise<void> {
    await Promise.allSettled(this.#renewing.values());
  }

  async #flows({ name, target }: RemoteServer): Promise<Flows> {
    const { Flows } = await import('./flows.ts');
    return Flows.open({ name, target, ...this.options });
  }

  async #publicFlow({ name, target }: RemoteServer): Promise<PublicFlow> {
    const { PublicFlow } = await import('./public-flow.ts');
    return PublicFlow.open({ name, target, ...this.options });
  }

  #read(account: string): Promise<SignIn | undefined> {
    const known = this.#cached.get(account);
    if (known) return known;
    const reading: Promise<SignIn | undefined> = this.#fresh(account).catch((error: unknown) => {
      if (this.#cached.get(account) === reading) this.#cached.delete(account);
      // Most servers have no sign-in, and must be reachable without the store.
      if (error instanceof StoreAway && !this.#revisions.has(account)) return undefined;
      throw error;
    });
    this.#cached.set(account, reading);
    return reading;
  }

  async #fresh(account: string): Promise<SignIn | undefined> {
    const signIn = await this.records.signIn(account);
    if (signIn) this.#conceal(account, signIn);
    return signIn;
  }

  #conceal(account: string, { accessToken, refreshToken = '', client }: SignIn): void {
    this.options.secrets.track(account, [accessToken, refreshToken, client.clientSecret ?? '']);
  }

  async #store(account: string, signIn: SignIn | undefined): Promise<void> {
    if (signIn) this.#conceal(account, signIn);
    await this.records.setSignIn(account, signIn);
    this.#unsaved.delete(account);
    this.#cached.set(account, Promise.resolve(signIn));
  }

  /** Under the lock, the store says whether another process has already done it. */
  async #renew(server: RemoteServer, account: string, stale: string | undefined): Promise<SignIn | undefined> {
    const stored = await this.#fresh(account);
    this.#cached.set(account, Promise.resolve(stored));
    const isOthers = stored && stored.accessToken !== stale && (stored.expiresAt ?? Infinity) > Date.now();
    if (isOthers || (!stored && !isUnattended(server))) return stored;

    const unsaved = this.#unsaved.get(account);
    let signIn = unsaved?.replaces === stored?.accessToken ? unsaved?.signIn : undefined;
    if (!signIn) {
      const flows = await this.#flows(server);
      signIn = await (stored && !isUnattended(server) ? flows.refresh(stored) : flows.clientCredentials());
      signIn &&= { ...signIn, id: stored?.id };
    }
    if (signIn) this.#unsaved.set(account, { signIn, replaces: stored?.accessToken });
    await this.#store(account, signIn);
    this.options.log.info({ server: server.name }, signIn ? 'Renewed the token.' : 'The sign-in has ended.');
    return signIn;
  }
}

export function isUnattended({ target }: Pick<RemoteServer, 'target'>): boolean {
  return target.oauth?.grant === 'client_credentials';
}
