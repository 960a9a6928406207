import { randomUUID } from 'node:crypto';
import type { Kysely } from 'kysely';
import type { Store } from '../../store/store.ts';
import type { Tables } from '../../store/tables.ts';
import { seal, unseal } from '../../system/cipher.ts';
import type { Environment } from '../../system/environment.ts';
import { UserError } from '../../system/error-text.ts';
import { KeyHolders } from './key-holders.ts';
import { KeyRotation, type Rotation } from './key-rotation.ts';
import { environmentKey } from './key-sources.ts';
import { isKeyOf, type VaultSchema, VaultKey, type VaultStatus } from './vault-key.ts';

export type { Rotation, VaultStatus };

export const VAULT_TABLES: Tables = {
  owner: 'vault',
  migrations: [
    async ({ schema }) => {
      await schema
        .createTable('vault')
        .addColumn('name', 'text', (column) => column.primaryKey())
        .addColumn('sealed', 'text', (column) => column.notNull())
        .addColumn('revision', 'text', (column) => column.notNull())
        .addColumn('updated_at', 'bigint', (column) => column.notNull())
        .execute();
      await schema
        .createTable('vault_key')
        .addColumn('id', 'text', (column) => column.primaryKey())
        .addColumn('source', 'text', (column) => column.notNull())
        .addColumn('proof', 'text', (column) => column.notNull())
        .execute();
    },
    async ({ schema }) => {
      await schema.alterTable('vault_key').addColumn('earlier', 'text').execute();
      await schema
        .createTable('vault_key_holders')
        .addColumn('process', 'text', (column) => column.primaryKey())
        .addColumn('host', 'text', (column) => column.notNull())
        .addColumn('proof', 'text', (column) => column.notNull())
        .addColumn('started_at', 'bigint', (column) => column.notNull())
        .execute();
    },
  ],
};

/** What can be known of an item without the key. The revision changes at each write. */
export interface VaultItem {
  name: string;
  revision: string;
  updatedAt: number;
}

/** Keeps tokens and secrets encrypted in the store. */
export class Vault {
  readonly #database: Kysely<VaultSchema>;
  readonly #key: VaultKey;
  #listener: (() => void) | undefined;

  constructor(
    private readonly store: Store,
    private readonly keyPath: string,
    private readonly env: Environment,
    /** Is told the key's text whenever that is read, so that it can be kept out of logs and results. */
    onKey: (text: string) => void = () => {},
  ) {
    this.#database = store.tables<VaultSchema>();
    this.#key = new VaultKey(store, keyPath, env, async () => (await this.items()).length > 0, onKey);
  }

  items(): Promise<VaultItem[]> {
    return this.#database
      .selectFrom('vault')
      .select(['name', 'revision', 'updated_at as updatedAt'])
      .orderBy('name')
      .execute();
  }

  async get(name: string): Promise<string | undefined> {
    const row = await this.#database.selectFrom('vault').select('sealed').where('name', '=', name).executeTakeFirst();
    if (!row) return undefined;
    // The key may have been rotated since the row was read.
    const value = await this.decrypt(name, row.sealed);
    if (value === undefined) throw new UserError(`An item in the vault is damaged. Set the secret, or sign in, again.`);
    return value;
  }

  /** Resolves when the value is on disk. */
  async set(name: string, value: string): Promise<void> {
    const key = await this.#key.prepare();
    const row = { sealed: seal(key, name, value), revision: randomUUID(), updated_at: Date.now() };
    const isStored = await this.store.serially<VaultSchema, boolean>('vault', async (transaction) => {
      if (!(await isKeyOf(transaction, key))) return false;
      const insert = transaction.insertInto('vault').values({ name, ...row });
      await insert.onConflict((conflict) => conflict.column('name').doUpdateSet(row)).execute();
      return true;
    });
    await (isStored ? this.#announce() : this.set(name, value));
  }

  /** Encrypts text that the caller stores elsewhere. Decryption needs the same `name`. */
  async encrypt(name: string, text: string): Promise<string> {
    return seal(await this.#key.prepare(), name, text);
  }

  /** Resolves with undefined if the text was encrypted with a key that the vault no longer knows. */
  async decrypt(name: string, sealed: string): Promise<string | undefined> {
    return (await this.#key.all()).map((key) => unseal(key, name, sealed)).find((text) => text !== undefined);
  }

  /** This does not need the key. */
  async hasAny(names: string[]): Promise<boolean> {
    return (await this.#database.selectFrom('vault').select('name').where('name', 'in', names).execute()).length > 0;
  }

  /**
   * Renames an item in one transaction, so that it never has both names. An existing item with the new name is kept.
   */
  async move(from: string, to: string): Promise<void> {
    const key = await this.#key.prepare();
    const isDone = await this.store.serially<VaultSchema, boolean>('vault', async (transaction) => {
      if (!(await isKeyOf(transaction, key))) return false;
      const row = await transaction.deleteFrom('vault').where('name', '=', from).returningAll().executeTakeFirst();
      if (!row) return true;
      const value = unseal(key, from, row.sealed);
      // A damaged item stays damaged, and is reported when it is read.
      const sealed = value === undefined ? row.sealed : seal(key, to, value);
      const insert = transaction.insertInto('vault').values({ ...row, name: to, sealed, revision: randomUUID() });
      await insert.onConflict((conflict) => conflict.column('name').doNothing()).execute();
      return true;
    });
    await (isDone ? this.#announce() : this.move(from, to));
  }

  /** Deletes every item, without needing the key. Resolves with how many there were. */
  async clear(): Promise<number> {
    const { numDeletedRows } = await this.#database.deleteFrom('vault').executeTakeFirst();
    await this.#announce();
    return Number(numDeletedRows);
  }

  /** Does not need the key. Resolves with whether there was such an item. */
  async delete(name: string): Promise<boolean> {
    const { numDeletedRows } = await this.#database.deleteFrom('vault').where('name', '=', name).executeTakeFirst();
    await this.#announce();
    return numDeletedRows > 0n;
  }

  /** Calls the listener at each change by any process, if the store can signal changes. Returns whether it can. */
  onChange(listener: () => void): boolean {
    const signals = this.store.replicaSignals;
    if (!signals) return false;
    this.#listener = listener;
    signals.on('vault', listener);
    signals.onResume(listener);
    return true;
  }

  moveToEnvironmentKey(): Promise<void> {
    return this.#key.moveToEnvironmentKey();
  }

  /** `reencryptOthers` runs while both keys can be read. */
  rotateKey(reencryptOthers: () => Promise<void>): Promise<Rotation> {
    return new KeyRotation(this.store, this.#key, this.keyPath, this.env).run(reencryptOthers);
  }

  /** A replica calls this when it starts, so that the key is not rotated to one that it lacks. */
  async registerReplica(): Promise<void> {
    const key = environmentKey(this.env);
    if (key && this.store.replicaSignals) await new KeyHolders(this.store).register(key);
  }

  /** Call this before requesting a token, to find out in time if the token could not be stored. */
  async prepare(): Promise<void> {
    await this.#key.prepare();
  }

  status(mayPrompt: boolean): Promise<VaultStatus> {
    return this.#key.status(mayPrompt);
  }

  /** Tells other processes about a change. If that fails, the write still holds and they see it when they next poll. */
  async #announce(): Promise<void> {
    this.#listener?.();
    await this.store.replicaSignals?.send('vault').catch(() => {});
  }
}
