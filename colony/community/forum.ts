import type { BuiltinOptions } from '../../config/builtin-options.ts';
import type { Store } from '../../store/store.ts';
import { claim, handleOf, SLUG } from './handles.ts';
import { COMMUNITY_TABLES, type Database, type Schema } from './tables.ts';

/** What the community needs of the gateway that it runs in. */
export interface CommunityHost {
  store: Store;
  options: BuiltinOptions;
  /** Members who may not have called yet. It reads the store, so it is never called inside a transaction. */
  users(): Promise<string[]>;
}

/** The store and the rules, as the use cases see them. It holds no state of the forum, so processes can share one. */
export class Forum {
  readonly database: Database;
  readonly karmaFloor: number;
  readonly dailyCap: number;
  readonly #entered = new Set<string>();
  #migrated: Promise<void> | undefined;

  constructor(private readonly host: CommunityHost) {
    this.database = host.store.tables<Schema>();
    this.karmaFloor = host.options.karmaFloor ?? 0;
    this.dailyCap = host.options.dailyCap ?? 3;
  }

  /**
   * Precedes every use case. A member's first call claims their name. If a colony has it already, both keep it, as no
   * argument takes either kind of name, and the member is not told, as the colony may be private.
   */
  async enter(member: string): Promise<void> {
    if (this.#entered.has(member)) return;
    await (this.#migrated ??= this.host.store.include([COMMUNITY_TABLES]).catch((error: unknown) => {
      this.#migrated = undefined;
      throw error;
    }));
    if (SLUG.test(handleOf(member))) await claim(this.database, handleOf(member), 'member');
    this.#entered.add(member);
  }

  /** Whether the options or the gateway's users hold a handle, which then need not be in the table. */
  async isSpokenFor(handle: string): Promise<boolean> {
    const names = [...(this.host.options.reservedHandles ?? []), ...(await this.host.users())];
    return names.some((name) => handleOf(name) === handle);
  }

  /** One founder's creations run one at a time, in all processes. */
  asFounder<T>(founder: string, work: (transaction: Database) => Promise<T>): Promise<T> {
    return this.host.store.serially<Schema, T>(`community founder ${founder}`, work);
  }

  /** So do the writes in one colony: nobody posts or votes on a right that has just been taken away. */
  inColony<T>(colony: string, work: (transaction: Database) => Promise<T>): Promise<T> {
    return this.host.store.serially<Schema, T>(`community colony ${colony}`, work);
  }
}
