import type { Kysely } from 'kysely';
import type { Store } from '../../store/store.ts';
import { UserError } from '../../system/error-text.ts';
import type { Grant } from './principal.ts';
import { type IdentitySchema, isoTime, storedTeams, type StoredUser } from './tables.ts';
import { type TokenInfo, tokenInfo } from './tokens.ts';

export interface UserInfo {
  name: string;
  /** `no access` has no valid token and has never come through the provider, but has not been removed. */
  state: 'active' | 'no access' | 'removed' | 'being removed';
  /** The teams of all their valid tokens, and of the provider's latest. */
  teams: string[];
  operator: boolean;
  /** How many valid tokens they have. */
  tokens: number;
  /** Whether they come through the identity provider, or are refused there since their removal. */
  provider: 'allowed' | 'blocked' | null;
  lastSeenAt: string | null;
  removedAt: string | null;
  removedBy: string | null;
}

function userInfo(user: StoredUser, tokens: TokenInfo[]): UserInfo {
  const provider = user.is_blocked ? 'blocked' : user.provider_teams === null ? null : 'allowed';
  let state: UserInfo['state'] = user.is_blocked ? 'removed' : 'no access';
  if (tokens.length > 0 || provider === 'allowed') state = 'active';
  return {
    name: user.name,
    state: user.is_being_removed ? 'being removed' : state,
    teams: [...new Set([...tokens.flatMap(({ teams }) => teams), ...storedTeams(user.provider_teams)])].toSorted(),
    operator: tokens.some(({ operator }) => operator),
    tokens: tokens.length,
    provider,
    lastSeenAt: isoTime(user.last_seen_at),
    removedAt: isoTime(user.removed_at),
    removedBy: user.removed_by,
  };
}

/** Stores who the members are, when they were last seen, and who has been removed. */
export class Users {
  readonly #database: Kysely<IdentitySchema>;

  constructor(
    private readonly store: Store,
    /** Is given every list of teams that the user can now act with, each joined with commas. */
    private readonly onTeams: (user: string, teamLists: string[]) => Promise<unknown>,
  ) {
    this.#database = store.tables();
  }

  find(name: string): Promise<StoredUser | undefined> {
    return this.#database.selectFrom('users').selectAll().where('name', '=', name).executeTakeFirst();
  }

  async list(): Promise<UserInfo[]> {
    const users = await this.#database.selectFrom('users').selectAll().orderBy('name').execute();
    const tokens = new Map(users.map(({ name }) => [name, [] as TokenInfo[]]));
    for (const token of (await this.#database.selectFrom('tokens').selectAll().execute()).map(tokenInfo))
      if (!token.expired) tokens.get(token.user)?.push(token);
    return users.map((user) => userInfo(user, tokens.get(user.name) ?? []));
  }

  /** Reports the user's teams. Someone who has no credential now keeps what they had, as when a token is replaced. */
  async teamsChanged(name: string): Promise<void> {
    const tokens = await this.#database.selectFrom('tokens').selectAll().where('user_name', '=', name).execute();
    const lists = [
      ...tokens.filter((token) => !token.is_read_only && !tokenInfo(token).expired).map(({ teams }) => teams),
      (await this.find(name))?.provider_teams,
    ].filter((list) => typeof list === 'string');
    if (lists.length > 0) await this.onTeams(name, lists);
  }

  /** Stores the teams in one of the provider's tokens, unless a later token has been seen. */
  async cameThroughProvider({ user: name, teams, issuedAt = 0 }: Grant & { source: 'oidc' }): Promise<void> {
    const known = await this.find(name);
    const latest = { provider_teams: teams.join(), provider_issued_at: Math.floor(issuedAt) };
    if (issuedAt < (known?.provider_issued_at ?? 0)) return;
    await this.#database
      .insertInto('users')
      .values({ name, ...latest })
      .onConflict((conflict) => conflict.column('name').doUpdateSet(latest).where('users.is_blocked', '=', 0))
      .execute();
    if (known?.provider_teams !== latest.provider_teams) await this.teamsChanged(name);
  }

  async recordUse(grant: Grant, time: number): Promise<void> {
    if (grant.source === 'control socket') return;
    await this.#database.updateTable('users').set({ last_seen_at: time }).where('name', '=', grant.user).execute();
    if (grant.source === 'token')
      await this.#database.updateTable('tokens').set({ last_used_at: time }).where('id', '=', grant.tokenId).execute();
  }

  /** Ends the user's access in one transaction. Resolves with the ids of their tokens. */
  beginRemoval(name: string, by: string): Promise<string[]> {
    const removal = {
      removed_at: Date.now(),
      removed_by: by,
      is_blocked: 1,
      is_being_removed: 1,
      provider_teams: null,
      provider_issued_at: null,
    };
    return this.store.serially<IdentitySchema, string[]>('users', async (transaction) => {
      const insert = transaction.insertInto('users').values({ name, ...removal });
      await insert.onConflict((conflict) => conflict.column('name').doUpdateSet(removal)).execute();
      const tokens = await transaction.deleteFrom('tokens').where('user_name', '=', name).returning('id').execute();
      return tokens.map(({ id }) => id);
    });
  }

  async finishRemoval(name: string): Promise<void> {
    await this.#database.updateTable('users').set({ is_being_removed: 0 }).where('name', '=', name).execute();
  }

  /** Accepts the provider's tokens for this name again, if they were issued after the removal. */
  async readmit(name: string): Promise<void> {
    const user = await this.find(name);
    if (!user?.is_blocked) throw new UserError(`${name} is not blocked. \`gateway user list\` shows who is.`);
    if (user.is_being_removed)
      throw new UserError(`The removal of ${name} has not finished. Run \`gateway user remove\` for them again.`);
    await this.#database.updateTable('users').set({ is_blocked: 0 }).where('name', '=', name).execute();
  }
}
