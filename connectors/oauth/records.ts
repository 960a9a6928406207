import type { Kysely } from 'kysely';
import type { ServerMetadata } from 'openid-client';
import type { RemoteTarget } from '../../config/remote-target.ts';
import type { Store } from '../../store/store.ts';
import type { Tables } from '../../store/tables.ts';
import { isStoreUnavailable } from '../../store/unavailable.ts';
import { digest } from '../../system/digest.ts';
import type { Vault } from '../vault/vault.ts';
import type { Demand } from './challenge.ts';
import type { Discovered } from './discovery.ts';

/** The gateway's client registration at one issuer. The secret of a configured client is never stored. */
export interface Registration {
  issuer: string;
  origin: 'configured' | 'document' | 'dynamic';
  clientId: string;
  clientSecret?: string | undefined;
  secretExpiresAt?: number | undefined;
  authMethod?: string | undefined;
  /** Some issuers compare this exactly, including the port. */
  redirectUri?: string | undefined;
  grants?: string[];
  scope?: string | undefined;
  /** When it was registered. Set only for a client of the public callback, which all users share. */
  sharedSince?: number;
}

/**
 * A stored sign-in. It includes everything that renewal needs, so that the refresh token only ever goes to its own
 * issuer.
 */
export interface SignIn {
  metadata: ServerMetadata;
  client: Registration;
  resource: string | undefined;
  /** The scope that was requested. */
  scope: string | undefined;
  accessToken: string;
  refreshToken: string | undefined;
  /** Absent in what version 0.1.0 stored. */
  issuedAt?: number;
  expiresAt: number | undefined;
  renewAt: number | undefined;
  /** Identifies a sign-in made through the public callback. Renewal keeps the id. */
  id?: string | undefined;
  /** Set for a member's own sign-in, so that it can be found and revoked after its entry has changed or gone. */
  owner?: { member: string; server: string; url: string } | undefined;
}

/** A sign-in whose browser has been sent to the issuer and has not yet returned to the public callback. */
export interface PendingFlow {
  /** Starts with the account and a dot. */
  state: string;
  server: string;
  found: Discovered;
  client: Registration;
  verifier: string;
  expiresAt: number;
}

export const OAUTH_TABLES: Tables = {
  owner: 'oauth',
  migrations: [
    ({ schema }) =>
      schema
        .createTable('oauth_demands')
        .addColumn('account', 'text', (column) => column.primaryKey())
        .addColumn('challenge', 'text')
        .addColumn('scopes', 'text')
        .execute(),
  ],
};

/** The user who owns the gateway's home folder. Their sign-in serves every caller, unless the entry sets `perUser`. */
const OWNER = '';

/**
 * The key for a sign-in: a digest of the user, entry, URL, client and issuer. If any of these changes, the entry gets a
 * new account and none of the old tokens.
 */
export function accountOf(target: RemoteTarget): string {
  const { name, file = null } = target.entry;
  return digest([urlAccountOf(target), name, file]).slice(0, 32);
}

/**
 * The key that version 0.1.0 stored sign-ins under: like `accountOf`, but without the entry. No person consents to a
 * client credentials token, so its scopes are part of the key too.
 */
export function urlAccountOf({ url, oauth = {}, member }: RemoteTarget): string {
  const unattended = oauth.grant === 'client_credentials' && [oauth.scope ?? ''];
  return digest([
    member === undefined ? OWNER : [member],
    url,
    oauth.issuer ?? '',
    oauth.clientId ?? '',
    unattended,
  ]).slice(0, 32);
}

/** The key of the registration that all users of one issuer share. */
export function sharedClientKey(issuer: string, redirectUri: string | undefined): string {
  return digest(['shared client', issuer, redirectUri]).slice(0, 32);
}

export const SIGN_IN_PREFIX = 'sign-in:';

/**
 * Stores OAuth state. An account has one sign-in and one registration, and each names the issuer that it is valid for.
 */
export class OAuthRecords {
  readonly #database: Kysely<{ oauth_demands: Demand & { account: string } }>;

  constructor(
    private readonly store: Store,
    readonly vault: Vault,
  ) {
    this.#database = store.tables();
  }

  /** Runs `work` under the account's cross-process lock. Every change to a sign-in must hold this lock. */
  exclusively<T>(account: string, work: () => Promise<T>): Promise<T> {
    return this.store.exclusively(`sign-in-${account}`, work);
  }

  signIn(account: string): Promise<SignIn | undefined> {
    return this.#read(SIGN_IN_PREFIX + account);
  }

  /** The accounts of one member's own sign-ins. Those that cannot be read are left out. */
  async signInsOf(member: string): Promise<Map<string, NonNullable<SignIn['owner']>>> {
    const found = new Map<string, NonNullable<SignIn['owner']>>();
    for (const { name } of await this.vault.items()) {
      if (!name.startsWith(SIGN_IN_PREFIX)) continue;
      const signIn = await this.#read<SignIn>(name).catch((error: unknown) => {
        if (isStoreUnavailable(error)) throw error;
      });
      if (signIn?.owner?.member === member) found.set(name.slice(SIGN_IN_PREFIX.length), signIn.owner);
    }
    return found;
  }

  async setSignIn(account: string, signIn: SignIn | undefined): Promise<boolean> {
    return this.#write(SIGN_IN_PREFIX + account, signIn);
  }

  moveSignIn(from: string, to: string): Promise<void> {
    return this.vault.move(SIGN_IN_PREFIX + from, SIGN_IN_PREFIX + to);
  }

  /** Whether the account has a sign-in or a registration. This does not need the vault's key. */
  holdsAny(account: string): Promise<boolean> {
    return this.vault.hasAny([SIGN_IN_PREFIX + account, `client:${account}`]);
  }

  async forgetAllButSignIn(account: string): Promise<void> {
    await this.#database.deleteFrom('oauth_demands').where('account', '=', account).execute();
    await this.setPendingFlow(account, undefined);
    await this.setRegistration(account, undefined);
  }

  /** Records which sign-in is about to be renewed. A logout clears it. */
  async setLastRenewed(account: string, signIn: SignIn | undefined): Promise<void> {
    await this.#write(`renewed:${account}`, signIn && { token: digest(signIn.accessToken) });
  }

  async wasLastRenewed(account: string, { accessToken }: SignIn): Promise<boolean> {
    return (await this.#read<{ token: string }>(`renewed:${account}`))?.token === digest(accessToken);
  }

  registration(account: string): Promise<Registration | undefined> {
    return this.#read(`client:${account}`);
  }

  async setRegistration(account: string, registration: Registration | undefined): Promise<void> {
    await this.#write(`client:${account}`, registration);
  }

  /**
   * Forgets a client that its issuer no longer knows. If a shared client has been replaced meanwhile, the replacement
   * stays.
   */
  async forgetClient(account: string, { issuer, redirectUri, clientId, sharedSince }: Registration): Promise<void> {
    if (sharedSince === undefined) return this.setRegistration(account, undefined);
    const key = sharedClientKey(issuer, redirectUri);
    if ((await this.registration(key))?.clientId === clientId) await this.setRegistration(key, undefined);
  }

  pendingFlow(account: string): Promise<PendingFlow | undefined> {
    return this.#read(`flow:${account}`);
  }

  async setPendingFlow(account: string, flow: PendingFlow | undefined): Promise<void> {
    await this.#write(`flow:${account}`, flow);
  }

  /**
   * Removes and returns the flow with this state. Anyone can send a state, so no lock is taken until it is known to
   * match.
   */
  async takePendingFlow(state: string): Promise<{ account: string; flow: PendingFlow } | undefined> {
    const account = /^([\da-f]{32})\./.exec(state)?.[1];
    if (!account) return undefined;
    const find = async (): Promise<PendingFlow | undefined> => {
      const flow = await this.pendingFlow(account);
      return flow && digest(flow.state) === digest(state) ? flow : undefined;
    };
    if (!(await find())) return undefined;
    return this.exclusively(account, async () => {
      const flow = await find();
      if (flow) await this.setPendingFlow(account, undefined);
      return flow && flow.expiresAt > Date.now() ? { account, flow } : undefined;
    });
  }

  demand(account: string): Promise<Demand | undefined> {
    return this.#database.selectFrom('oauth_demands').selectAll().where('account', '=', account).executeTakeFirst();
  }

  async setDemand(account: string, demand: Partial<Demand>): Promise<void> {
    const insert = this.#database.insertInto('oauth_demands').values({ account, ...demand });
    await insert.onConflict((conflict) => conflict.column('account').doUpdateSet(demand)).execute();
  }

  async #read<T>(name: string): Promise<T | undefined> {
    const text = await this.vault.get(name);
    return text === undefined ? undefined : (JSON.parse(text) as T);
  }

  #write(name: string, value: object | undefined): Promise<boolean> {
    return value ? this.vault.set(name, JSON.stringify(value)).then(() => true) : this.vault.delete(name);
  }
}
