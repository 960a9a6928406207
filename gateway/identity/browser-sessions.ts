import { hash, randomBytes } from 'node:crypto';
import type { Kysely } from 'kysely';
import type { Store } from '../../store/store.ts';
import type { Grant } from './principal.ts';
import type { IdentitySchema } from './tables.ts';

export const SESSION_LASTS = 12 * 3_600_000;

type Kind = IdentitySchema['browser_sessions']['kind'];

/** One-time links and the sessions of browsers. Each stands for a grant, and only a hash of its secret is kept. */
export class BrowserSessions {
  readonly #database: Kysely<IdentitySchema>;

  constructor(store: Store) {
    this.#database = store.tables();
  }

  /** Resolves with the secret. */
  async create(kind: Kind, grant: Grant, lifetime: number): Promise<string> {
    const secret = randomBytes(32).toString('base64url');
    const expires_at = Math.min(Date.now() + lifetime, grant.expiresAt ?? Infinity);
    await this.#database.deleteFrom('browser_sessions').where('expires_at', '<', Date.now()).execute();
    await this.#database
      .insertInto('browser_sessions')
      .values({ hash: hash('sha256', secret), kind, granted: JSON.stringify(grant), expires_at })
      .execute();
    return secret;
  }

  async find(secret: string): Promise<Grant | undefined> {
    const query = this.#database.selectFrom('browser_sessions').selectAll().where('kind', '=', 'session');
    return grantIn(await query.where('hash', '=', hash('sha256', secret)).executeTakeFirst());
  }

  /** Of any number of processes that take one at once, one gets its grant. */
  async take(kind: Kind, secret: string): Promise<Grant | undefined> {
    const query = this.#database.deleteFrom('browser_sessions').where('kind', '=', kind);
    return grantIn(await query.where('hash', '=', hash('sha256', secret)).returningAll().executeTakeFirst());
  }
}

function grantIn(row: IdentitySchema['browser_sessions'] | undefined): Grant | undefined {
  return row && row.expires_at > Date.now() ? (JSON.parse(row.granted) as Grant) : undefined;
}
