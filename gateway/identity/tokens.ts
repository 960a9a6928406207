import { hash, randomBytes } from 'node:crypto';
import type { Kysely } from 'kysely';
import type { Store } from '../../store/store.ts';
import { UserError } from '../../system/error-text.ts';
import { type IdentitySchema, isoTime, storedTeams, type StoredToken } from './tables.ts';

export interface TokenInfo {
  id: string;
  user: string;
  teams: string[];
  operator: boolean;
  readOnly: boolean;
  issuedBy: string | null;
  createdAt: string;
  /** It may be up to a minute behind. */
  lastUsedAt: string | null;
  expiresAt: string | null;
  expired: boolean;
}

export interface TokenRequest {
  user: string;
  teams: string[];
  operator: boolean;
  readOnly?: boolean | undefined;
  lifetime?: number | undefined;
  issuedBy?: string;
}

/** Each role's token looks different, so that an operator's can be kept out of editors. */
export const TOKEN_SHAPE = /^gw[mor]_[\w-]{43}$/;

export function tokenInfo(stored: StoredToken): TokenInfo {
  const { id, user_name, is_operator, created_at, expires_at } = stored;
  return {
    id,
    user: user_name,
    teams: storedTeams(stored.teams),
    operator: is_operator === 1,
    readOnly: stored.is_read_only === 1,
    issuedBy: stored.issued_by,
    createdAt: new Date(created_at).toISOString(),
    lastUsedAt: isoTime(stored.last_used_at),
    expiresAt: isoTime(expires_at),
    expired: expires_at !== null && expires_at <= Date.now(),
  };
}

/** Issues, lists and revokes tokens. `onChange` is called with the user whose tokens have changed. */
export class Tokens {
  readonly #database: Kysely<IdentitySchema>;

  constructor(
    private readonly store: Store,
    private readonly onChange?: (user: string) => Promise<unknown>,
  ) {
    this.#database = store.tables();
  }

  async create(request: TokenRequest): Promise<TokenInfo & { token: string }> {
    const { user, teams, operator, readOnly = false, lifetime, issuedBy = null } = request;
    const token = `gw${operator ? 'o' : readOnly ? 'r' : 'm'}_${randomBytes(32).toString('base64url')}`;
    const stored: StoredToken = {
      id: randomBytes(6).toString('hex'),
      hash: hash('sha256', token),
      user_name: user,
      teams: [...new Set(teams)].toSorted().join(),
      is_operator: Number(operator),
      is_read_only: Number(readOnly),
      issued_by: issuedBy,
      created_at: Date.now(),
      last_used_at: null,
      expires_at: lifetime === undefined ? null : Date.now() + lifetime,
    };
    await this.store.serially<IdentitySchema, void>('users', async (transaction) => {
      const known = await transaction.selectFrom('users').selectAll().where('name', '=', user).executeTakeFirst();
      if (known?.is_being_removed)
        throw new UserError(`The removal of ${user} has not finished. Run \`gateway user remove\` for them again.`);
      if (!known)
        await transaction
          .insertInto('users')
          .values({ name: user })
          .onConflict((conflict) => conflict.doNothing())
          .execute();
      await transaction.insertInto('tokens').values(stored).execute();
    });
    await this.onChange?.(user);
    return { ...tokenInfo(stored), token };
  }

  async list(): Promise<TokenInfo[]> {
    return (await this.#database.selectFrom('tokens').selectAll().orderBy('created_at').execute()).map(tokenInfo);
  }

  async users(): Promise<string[]> {
    const rows = await this.#database.selectFrom('tokens').select('user_name').distinct().execute();
    return rows.map(({ user_name }) => user_name);
  }

  async revoke(id: string): Promise<TokenInfo> {
    const gone = await this.#database.deleteFrom('tokens').where('id', '=', id).returningAll().executeTakeFirst();
    if (!gone) throw new UserError('There is no token with this id. `gateway token list` shows the ids.');
    await this.onChange?.(gone.user_name);
    return tokenInfo(gone);
  }
}
