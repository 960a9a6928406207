import { hash } from 'node:crypto';
import type { Kysely } from 'kysely';
import type { Store } from '../../store/store.ts';
import { everySeconds } from '../../system/ticker.ts';
import { Semaphore } from '../../system/waiting.ts';
import type { Grant } from './principal.ts';
import { type IdentitySchema, storedTeams, type StoredToken, type StoredUser } from './tables.ts';

export interface IdentityListener {
  /** A token or a user may have been added or revoked. */
  onChange(): void;
  /** Called once for each removal, after `onChange` and before the user's servers are ended. */
  onRemoved(user: string): void;
  /** For how long the cache may be used without the store. */
  grace(): number;
}

const TOPIC = 'tokens';

/** A signal announces a change at once. Polling covers a signal that was lost. */
const RELOAD_INTERVAL_MS = 10_000;
/** For a short grace period, and while the store fails. */
const QUICK_CHECK_MS = 250;

function toGrant(stored: StoredToken): Grant {
  return {
    source: 'token',
    tokenId: stored.id,
    user: stored.user_name,
    teams: storedTeams(stored.teams),
    isOperator: stored.is_operator === 1,
    isReadOnly: stored.is_read_only === 1,
    expiresAt: stored.expires_at,
  };
}

/** Keeps all tokens and removed users in memory, so that authenticating a call never waits for the store. */
export class IdentityCache {
  /** When the tables were last read. A revocation since then may not be known. */
  readAt = 0;
  readonly #database: Kysely<IdentitySchema>;
  readonly #readings = new Semaphore(1);
  #byHash = new Map<string, StoredToken>();
  #ids = new Set<string>();
  #removed = new Map<string, StoredUser>();
  /** The time of each user's removal that this process has finished applying. */
  readonly #applied = new Map<string, number | null>();
  #pending = 0;
  #listener: IdentityListener | undefined;

  constructor(
    private readonly store: Store,
    /** Ends what this process holds for a removed user. If it fails, it is called again at the next read. */
    private readonly endLocally: (user: string, removedAt: number) => Promise<void>,
  ) {
    this.#database = store.tables();
  }

  /** Loads the tables and keeps them up to date. Resolves with a function that stops that. */
  async follow(listener: IdentityListener): Promise<() => void> {
    const { signals } = this.store;
    const read = (): void => void this.#read().catch(() => {});
    let timer: NodeJS.Timeout | undefined;
    const check = (): void => {
      clearTimeout(timer);
      const dueIn = this.readAt + Math.min(RELOAD_INTERVAL_MS, listener.grace() / 4) - Date.now();
      if (dueIn < 0 && this.#pending === 0) read();
      if (dueIn < -RELOAD_INTERVAL_MS || listener.grace() < RELOAD_INTERVAL_MS)
        timer = setTimeout(check, QUICK_CHECK_MS).unref();
    };
    const stops = [signals.on(TOPIC, read), signals.onResume(read), everySeconds(2, check), () => clearTimeout(timer)];
    timer = setTimeout(check, QUICK_CHECK_MS).unref();
    this.#listener = listener;
    await signals.ready();
    await this.#read();
    return () => stops.forEach((stop) => stop());
  }

  known(token: string): Grant | undefined {
    const stored = this.#byHash.get(hash('sha256', token));
    return stored && toGrant(stored);
  }

  /** For a token that another replica may have made a moment ago. */
  async lookUp(token: string): Promise<Grant | undefined> {
    const query = this.#database.selectFrom('tokens').select('id').where('hash', '=', hash('sha256', token));
    if (await query.executeTakeFirst()) await this.#read();
    return this.known(token);
  }

  /** Whether the grant's token was revoked, or its user was removed. */
  isRevoked(grant: Grant): boolean {
    if (grant.source === 'token') return !this.#ids.has(grant.tokenId);
    const removal = grant.source === 'oidc' ? this.#removed.get(grant.user) : undefined;
    if (!removal || grant.source !== 'oidc') return false;
    return removal.is_blocked === 1 || !this.#isApplied(removal) || (grant.issuedAt ?? 0) <= (removal.removed_at ?? 0);
  }

  /** Applies a stored change here and tells the other processes. They also poll, so a failure is ignored. */
  async changed(): Promise<void> {
    await Promise.allSettled([this.store.signals.send(TOPIC), this.#read()]);
  }

  #isApplied({ name, removed_at }: StoredUser): boolean {
    return this.#applied.get(name) === removed_at;
  }

  /** Reads run one at a time, so that an earlier result never replaces a later one. */
  #read(): Promise<void> {
    this.#pending++;
    const reading = this.#readings.run(async () => {
      const started = Date.now();
      // Tokens are read first, so that a new person's token is never seen without the removal that came before it.
      const tokens = await this.#database.selectFrom('tokens').selectAll().execute();
      const removed = await this.#database
        .selectFrom('users')
        .selectAll()
        .where('removed_at', 'is not', null)
        .execute();
      this.#removed = new Map(removed.map((user) => [user.name, user]));
      this.readAt = started;
      this.#use(tokens);
      const unapplied = removed.filter((user) => !this.#isApplied(user));
      await Promise.allSettled(
        unapplied.map(async ({ name, removed_at }) => {
          this.#listener?.onRemoved(name);
          await this.endLocally(name, removed_at as number);
          this.#applied.set(name, removed_at);
        }),
      );
      if (unapplied.length > 0) this.#use(tokens);
    });
    return reading.finally(() => this.#pending--);
  }

  /** A new person with a removed user's name is let in only when nothing of the earlier one is left here. */
  #use(tokens: StoredToken[]): void {
    const usable = tokens.filter(({ user_name }) => {
      const removal = this.#removed.get(user_name);
      return !removal || (this.#isApplied(removal) && !removal.is_being_removed);
    });
    this.#byHash = new Map(usable.map((row) => [row.hash, row]));
    this.#ids = new Set(usable.map(({ id }) => id));
    this.#listener?.onChange();
  }
}
