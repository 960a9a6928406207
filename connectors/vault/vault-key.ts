import { randomUUID } from 'node:crypto';
import { statSync } from 'node:fs';
import type { Kysely } from 'kysely';
import type { Store } from '../../store/store.ts';
import { deriveKey, seal, unseal } from '../../system/cipher.ts';
import type { Environment } from '../../system/environment.ts';
import { errorText, UserError } from '../../system/error-text.ts';
import { environmentKey, keychain, keyFile, type KeySource, obtainKey, describeKeySource } from './key-sources.ts';

interface KeyRecord {
  id: string;
  source: KeySource;
  /** A known text encrypted with the key. It distinguishes a wrong key from a damaged row. */
  proof: string;
}

export interface VaultSchema {
  vault: { name: string; sealed: string; revision: string; updated_at: number };
  vault_key: KeyRecord;
}

export interface VaultStatus {
  /** Null until something is first stored. */
  key: KeySource | null;
  location: string | null;
  error: string | null;
}

const PROOF = 'vault key';
const START_AFRESH = 'To start afresh instead, run `gateway secret reset`.';
const NEEDS_ENVIRONMENT_KEY =
  'In Postgres, secrets and sign-ins need GATEWAY_SECRET_KEY, the same on every replica. `openssl rand -hex 32` makes one.';

/** Another process can replace the key of an empty vault at any moment, so each write checks the key with this. */
export async function isKeyOf(transaction: Kysely<VaultSchema>, key: Buffer): Promise<boolean> {
  const record = await transaction.selectFrom('vault_key').select('proof').executeTakeFirst();
  return record !== undefined && unseal(key, PROOF, record.proof) !== undefined;
}

/** The vault's key. It is fetched when first needed, and never replaced while the vault holds items. */
export class VaultKey {
  readonly #database: Kysely<VaultSchema>;
  #key: { id: string; bytes: Promise<Buffer>; fileVersion?: string } | undefined;
  /** Why the key could not be fetched when it was last needed. */
  #failure: string | null = null;

  constructor(
    private readonly store: Store,
    private readonly keyPath: string,
    private readonly env: Environment,
    private readonly holdsItems: () => Promise<boolean>,
    private readonly onKey: (text: string) => void,
  ) {
    this.#database = store.tables<VaultSchema>();
  }

  /** Encrypts every item again with GATEWAY_SECRET_KEY, which is the only key that replicas can share. */
  async moveToEnvironmentKey(): Promise<void> {
    const record = await this.#record();
    const rows = await this.#database.selectFrom('vault').selectAll().execute();
    if (!record || rows.length === 0) {
      await this.#database.deleteFrom('vault_key').execute();
      return;
    }
    if (!this.#environmentKey) throw new UserError(NEEDS_ENVIRONMENT_KEY);
    const before = await this.#fetch(record, this.#environmentKey).catch((error: unknown) =>
      record.source === 'environment' ? Promise.reject(error as Error) : this.#fetch(record, undefined),
    );
    const [source, text] = await this.#obtainKey(record.id);
    const key = await this.#derive(text, record.id);
    await this.store.serially<VaultSchema, void>('vault', async (transaction) => {
      await transaction
        .updateTable('vault_key')
        .set({ source, proof: seal(key, PROOF, PROOF) })
        .execute();
      for (const { name, sealed } of rows) {
        const value = unseal(before, name, sealed);
        if (value === undefined) continue;
        await transaction
          .updateTable('vault')
          .set({ sealed: seal(key, name, value) })
          .where('name', '=', name)
          .execute();
      }
    });
    this.#key = undefined;
  }

  /** Gets the key, and creates one if the vault is empty. */
  async prepare(): Promise<Buffer> {
    const known = await this.#record();
    if (known && ((this.#key?.id === known.id && known.source !== 'file') || (await this.holdsItems())))
      return this.#open(known);
    return this.store.exclusively('vault-key', async () => {
      const record = await this.#record();
      const isEmpty = !(await this.holdsItems());
      if (!record && !isEmpty) throw new UserError(`The store has lost the record of the vault's key. ${START_AFRESH}`);
      const key =
        record &&
        (await this.#open(record).catch((error: unknown) => (isEmpty ? undefined : Promise.reject(error as Error))));
      return key ?? this.#create();
    });
  }

  /**
   * Tests the key. A keychain may prompt for a password, so unless `mayPrompt` is set its last result is reported
   * instead.
   */
  async status(mayPrompt: boolean): Promise<VaultStatus> {
    const record = await this.#record();
    const key = this.#environmentKey ? 'environment' : (record?.source ?? null);
    const location = key && this.#where(key);
    if (!record || !(await this.holdsItems())) return { key, location, error: null };
    if (key === 'keychain' && !mayPrompt) return { key, location, error: this.#failure };
    return { key, location, error: await this.#open(record).then(() => null, errorText) };
  }

  /** Absent if the store has no record of a key. */
  async current(): Promise<Buffer | undefined> {
    const record = await this.#record();
    return record && this.#open(record);
  }

  get #environmentKey(): string | undefined {
    return environmentKey(this.env);
  }

  #derive(text: string, id: string): Promise<Buffer> {
    this.onKey(text);
    return deriveKey(text, id);
  }

  #where(source: KeySource): string {
    return describeKeySource(source, this.keyPath);
  }

  #record(): Promise<KeyRecord | undefined> {
    return this.#database.selectFrom('vault_key').selectAll().executeTakeFirst();
  }

  /**
   * A failure is not cached, so unlocking the keychain is enough to recover. A key file is read again when it changes,
   * because anything encrypted with the old key would be lost at the next start.
   */
  #open(record: KeyRecord): Promise<Buffer> {
    const stats =
      record.source === 'file' && !this.#environmentKey && statSync(this.keyPath, { throwIfNoEntry: false });
    const fileVersion = stats === false ? undefined : `${stats?.ino} ${stats?.mtimeMs} ${stats?.size}`;
    if (this.#key?.id === record.id && this.#key.fileVersion === fileVersion) return this.#key.bytes;
    const bytes = this.#fetch(record, this.#environmentKey);
    this.#key = { id: record.id, bytes, fileVersion };
    bytes.then(
      () => (this.#failure = null),
      (error: unknown) => {
        this.#failure = errorText(error);
        if (this.#key?.bytes === bytes) this.#key = undefined;
      },
    );
    return bytes;
  }

  async #fetch({ id, source, proof }: KeyRecord, given: string | undefined): Promise<Buffer> {
    if (!given && this.store.engine === 'postgres')
      throw new UserError(
        'GATEWAY_SECRET_KEY is not set here. Every replica needs the one that the vault was made with.',
      );
    const where = this.#where(source);
    const keyStore = source === 'keychain' ? keychain(id) : source === 'file' ? keyFile(this.keyPath) : undefined;
    const text =
      given ??
      (await keyStore?.read().catch((error: unknown) => {
        throw new UserError(`The vault's key is in ${where}, and cannot be read. ${errorText(error)}`);
      }));
    if (text === undefined)
      throw new UserError(`The vault's key was in ${where}, and is not there now. Restore it. ${START_AFRESH}`);
    const key = await this.#derive(text, id);
    if (unseal(key, PROOF, proof) !== undefined) return key;
    throw new UserError(
      `The key in ${given ? 'GATEWAY_SECRET_KEY' : where} is not the one that the vault was made with. ${START_AFRESH}`,
    );
  }

  async #create(): Promise<Buffer> {
    const id = randomUUID();
    const [source, text] = await this.#obtainKey(id);
    const key = await this.#derive(text, id);
    await this.store.serially<VaultSchema, void>('vault', async (transaction) => {
      if (await transaction.selectFrom('vault').select('name').executeTakeFirst())
        throw new UserError('Another gateway process has just stored something under the earlier key. Try again.');
      await transaction.deleteFrom('vault_key').execute();
      await transaction
        .insertInto('vault_key')
        .values({ id, source, proof: seal(key, PROOF, PROOF) })
        .execute();
    });
    this.#key = { id, bytes: Promise.resolve(key) };
    return key;
  }

  async #obtainKey(id: string): Promise<[KeySource, string]> {
    if (!this.#environmentKey && this.store.engine === 'postgres') throw new UserError(NEEDS_ENVIRONMENT_KEY);
    return obtainKey(id, this.keyPath, this.env);
  }
}
