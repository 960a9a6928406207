import { randomUUID } from 'node:crypto';
import type { Store } from '../../store/store.ts';
import type { Environment } from '../../system/environment.ts';
import { UserError } from '../../system/error-text.ts';
import { KeyHolders } from './key-holders.ts';
import {
  describeKeySource,
  environmentKey,
  keychain,
  keyFile,
  type KeySource,
  newKeyText,
  obtainKey,
  previousEnvironmentKey,
} from './key-sources.ts';
import { type KeyRecord, opensVault, type VaultKey } from './vault-key.ts';

export interface Rotation {
  /** False if the vault already had the key in GATEWAY_SECRET_KEY. */
  rotated: boolean;
  key: KeySource;
  location: string;
  items: number;
}

/**
 * Changes the vault's key. The new key is saved first, the items are encrypted again in one transaction, and only then is
 * the old key dropped. So whenever the process is killed, a key that opens the vault is in place.
 */
export class KeyRotation {
  constructor(
    private readonly store: Store,
    private readonly key: VaultKey,
    private readonly keyPath: string,
    private readonly env: Environment,
  ) {}

  /** `reencryptOthers` runs while both keys can be read, for what else is encrypted with the key. */
  run(reencryptOthers: () => Promise<void>): Promise<Rotation> {
    return this.store.exclusively('vault-rotation', async () => {
      const record = await this.key.record();
      if (!record) throw new UserError('The vault has no key yet, since nothing was ever stored in it.');
      const given = environmentKey(this.env);
      const before = await this.key.openAnyhow(record);
      const key = given ? 'environment' : record.source;
      let items: number | undefined;
      if (given) items = await this.#toEnvironment(record, before, given, reencryptOthers);
      else if (key === 'file') items = await this.#inFile(before, reencryptOthers);
      else items = await this.#inKeychain(record, before);
      return { rotated: items !== undefined, key, location: describeKeySource(key, this.keyPath), items: items ?? 0 };
    });
  }

  async #toEnvironment(
    record: KeyRecord,
    before: Buffer,
    given: string,
    reencryptOthers: () => Promise<void>,
  ): Promise<number | undefined> {
    const isDone = await opensVault(given, record);
    if (isDone && !previousEnvironmentKey(this.env))
      throw new UserError(
        'The key is in GATEWAY_SECRET_KEY, which the gateway cannot change. Move its value to GATEWAY_PREVIOUS_SECRET_KEY, ' +
          'set GATEWAY_SECRET_KEY to a new one from `openssl rand -hex 32`, restart every gateway, and run this again.',
      );
    const hosts = isDone ? [] : await new KeyHolders(this.store).lacking(given);
    if (hosts.length > 0)
      throw new UserError(
        `Nothing was changed, because the replicas on ${[...new Set(hosts)].join(', ')} do not have the new GATEWAY_SECRET_KEY yet. Restart them with both keys first.`,
      );
    const id = randomUUID();
    const items = isDone
      ? undefined
      : await this.key.replace(before, id, ...(await obtainKey(id, this.keyPath, this.env)));
    await reencryptOthers();
    return items;
  }

  async #inFile(before: Buffer, reencryptOthers: () => Promise<void>): Promise<number> {
    const [file, text] = [keyFile(this.keyPath), newKeyText()];
    await file.write(`${text}\n${await file.read()}`);
    const items = await this.key.replace(before, randomUUID(), 'file', text);
    await reencryptOthers();
    await file.write(text);
    return items;
  }

  /** Each key has its own entry, named by its id. */
  async #inKeychain(record: KeyRecord, before: Buffer): Promise<number> {
    const [id, text] = [randomUUID(), newKeyText()];
    await keychain(id).write(text);
    const items = await this.key.replace(before, id, 'keychain', text);
    await keychain(record.id).remove();
    return items;
  }
}
