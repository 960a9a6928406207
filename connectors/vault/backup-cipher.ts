import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { type BackupCipher, type Encrypted, Undecryptable } from '../../config/editors/backups.ts';
import { ensureHome, type Locations } from '../../config/locations.ts';
import { withFileLock } from '../../store/file-lock.ts';
import { deriveKey, seal, unseal } from '../../system/cipher.ts';
import type { Environment } from '../../system/environment.ts';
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

/** The name of the keychain's entry, and the name that each value is authenticated with. */
const NAME = 'editor backups';

/**
 * Encrypts the editor backups that `uninstall` needs. The key comes from the same sources as the vault's. Nothing is
 * kept in the store, so the backups survive `secret reset`, the loss of the database and a move to Postgres.
 */
export class HomeBackupCipher implements BackupCipher {
  #writing: Promise<{ source: KeySource; salt: string; key: Buffer }> | undefined;
  /** The decryption keys, by salt. */
  readonly #reading = new Map<string, Promise<Buffer[]>>();

  constructor(
    private readonly locations: Locations,
    private readonly env: Environment,
  ) {}

  async prepare(): Promise<void> {
    await this.#keyForWriting();
  }

  async encrypt(content: Buffer): Promise<Encrypted> {
    const { source, salt, key } = await this.#keyForWriting();
    return { key: source, salt, data: seal(key, NAME, content.toString('base64')) };
  }

  async decrypt({ key: source, salt, data }: Encrypted): Promise<Buffer> {
    const keys = this.#reading.get(salt) ?? this.#keysForReading(source, salt);
    this.#reading.set(salt, keys);
    for (const key of await keys) {
      const content = unseal(key, NAME, data);
      if (content !== undefined) return Buffer.from(content, 'base64');
    }
    const where = describeKeySource(source, this.locations.vaultKey);
    throw new Undecryptable(`The backups' key was in ${where}, and is missing or is another one now.`);
  }

  #keyForWriting(): Promise<{ source: KeySource; salt: string; key: Buffer }> {
    const { locations, env } = this;
    ensureHome(locations);
    // The vault creates its key under this lock too, and may use the same file.
    return (this.#writing ??= withFileLock(join(locations.run, 'vault-key.lock'), async () => {
      const [source, text] = await obtainKey(NAME, locations.vaultKey, env);
      const salt = randomUUID();
      return { source, salt, key: await deriveKey(text, salt) };
    }));
  }

  /**
   * Tries both sources: the key file's text may have moved to GATEWAY_SECRET_KEY, or that variable may now hold a
   * different key.
   */
  async #keysForReading(source: KeySource, salt: string): Promise<Buffer[]> {
    const keyStore = source === 'keychain' ? keychain(NAME) : keyFile(this.locations.vaultKey);
    const texts = [environmentKey(this.env), previousEnvironmentKey(this.env), ...keysIn(await keyStore.read())].filter(
      (text) => text !== undefined,
    );
    return Promise.all(texts.map((text) => deriveKey(text, salt)));
  }
}
