import { randomUUID } from 'node:crypto';
import { statSync } from 'node:fs';
import type { Kysely } from 'kysely';
import type { Store } from '../../store/store.ts';
import { deriveKey, seal, unseal } from '../../system/cipher.ts';
import type { Environment } from '../../system/environment.ts';
import { errorText, UserError } from '../../system/error-text.ts';
import {
  environmentKey,
  keychain,
  keyFile,
  keysIn,
  type KeySource,
  obtainKey,
  previousEnvironmentKey,
  describeKeySource,
} from './key-sources.ts';

export interface KeyRecord {
  id: string;
  source: KeySource;
  /** A known text encrypted with the key. It distinguishes a wrong key from a damaged row. */
  proof: string;
  /** The keys that it replaced, encrypted with it. Text that `Vault.encrypt` gave out before a rotation needs them. */
  earlier: string | null;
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
const EARLIER = 'earlier vault keys';
const MAX_EARLIER_KEYS = 3;
const START_AFRESH = 'To start afresh instead, run `gateway secret reset`.';
const NEEDS_ENVIRONMENT_KEY =
  'In Postgres, secrets and sign-ins need GATEWAY_SECRET_KEY, the same on every replica. `openssl rand -hex 32` makes one.';

function earlierKeys({ earlier }: KeyRecord, key: Buffer): Buffer[] {
  const text = earlier === null ? undefined : unseal(key, EARLIER, earlier);
  return text?.split(',').map((hex) => Buffer.from(hex, 'hex')) ?? [];
}

/** Whether this text gives the vault's key. */
export async function opensVault(text: string, { id, proof }: KeyRecord): Promise<boolean> {
  return unseal(await deriveKey(text, id), PROOF, proof) !== undefined;
}

/** Another process can replace the key at any moment, so each write checks the key with this. */
export async function isKeyOf(transaction: Kysely<VaultSchema>, key: Buffer): Promise<boolean> {
  const record = await transaction.selectFrom('vault_key').select('proof').executeTakeFirst();
  return record !== undefined && unseal(key, PROOF, record.proof) !== undefined;
}

/** The vault's key. It is fetched when first needed, and only `replace` changes it while the vault holds items. */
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
    const record = await this.record();
    if (!record || !(await this.holdsItems())) {
      await this.#database.deleteFrom('vault_key').execute();
      return;
    }
    if (!this.#environmentKey) throw new UserError(NEEDS_ENVIRONMENT_KEY);
    const id = randomUUID();
    await this.replace(await this.openAnyhow(record), id, ...(await this.#obtainKey(id)));
  }

  /** Opens the key from its recorded source too, if GATEWAY_SECRET_KEY is meant to replace it. */
  openAnyhow(record: KeyRecord): Promise<Buffer> {
    return this.#fetch(record, this.#environmentKey).catch((error: unknown) =>
      record.source === 'environment' || !this.#environmentKey
        ? Promise.reject(error as Error)
        : this.#fetch(record, undefined),
    );
  }

  /** Encrypts every item with a new key, in one transaction. Resolves with how many there are. */
  async replace(before: Buffer, id: string, source: KeySource, text: string): Promise<number> {
    const key = await this.#derive(text, id);
    return this.store.serially<VaultSchema, number>('vault', async (transaction) => {
      const record = await transaction.selectFrom('vault_key').selectAll().executeTakeFirst();
      if (!record || !(await isKeyOf(transaction, before)))
        throw new UserError("Another gateway process has just changed the vault's key. Try again.");
      const earlier = [before, ...earlierKeys(record, before)]
        .slice(0, MAX_EARLIER_KEYS)
        .map((one) => one.toString('hex'));
      await transaction
        .updateTable('vault_key')
        .set({ id, source, proof: seal(key, PROOF, PROOF), earlier: seal(key, EARLIER, earlier.join()) })
        .execute();
      const rows = await transaction.selectFrom('vault').selectAll().execute();
      for (const { name, sealed } of rows) {
        const value = unseal(before, name, sealed);
        if (value === undefined) continue;
        await transaction
          .updateTable('vault')
          .set({ sealed: seal(key, name, value) })
          .where('name', '=', name)
          .execute();
      }
      return rows.length;
    });
  }

  /** Gets the key, and creates one if the vault is empty. */
  async prepare(): Promise<Buffer> {
    const known = await this.record();
    if (known && ((this.#key?.id === known.id && known.source !== 'file') || (await this.holdsItems())))
      return (await this.current()) ?? this.prepare();
    return this.store.exclusively('vault-key', async () => {
      const record = await this.record();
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
    const record = await this.record();
    const key = this.#environmentKey ? 'environment' : (record?.source ?? null);
    const location = key && this.#where(key);
    if (!record || !(await this.holdsItems())) return { key, location, error: null };
    if (key === 'keychain' && !mayPrompt) return { key, location, error: this.#failure };
    return { key, location, error: await this.current().then(() => null, errorText) };
  }

  /** Absent if the store has no record of a key. */
  async current(): Promise<Buffer | undefined> {
    return (await this.all())[0];
  }

  /** The current key, and then those that it has replaced. */
  async all(): Promise<Buffer[]> {
    const record = await this.record();
    if (!record) return [];
    try {
      const key = await this.#open(record);
      return [key, ...earlierKeys(record, key)];
    } catch (error) {
      // A rotation may have removed the key just after its record was read.
      if ((await this.record())?.id === record.id) throw error;
      return this.all();
    }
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

  record(): Promise<KeyRecord | undefined> {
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
    const previous = given ? previousEnvironmentKey(this.env) : undefined;
    for (const candidate of [...keysIn(text), ...keysIn(previous)]) {
      const key = await this.#derive(candidate, id);
      if (unseal(key, PROOF, proof) !== undefined) return key;
    }
    throw new UserError(
      `The key in ${given ? 'GATEWAY_SECRET_KEY' : where} is not the one that the vault was made with. ${given ? 'To change the key, put the earlier one in GATEWAY_PREVIOUS_SECRET_KEY and run `gateway secret rotate-key`. ' : ''}${START_AFRESH}`,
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
