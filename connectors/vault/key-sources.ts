import { randomBytes } from 'node:crypto';
import { readTextFile } from '../../config/text-file.ts';
import { writeAtomically } from '../../system/atomic-write.ts';
import type { Environment } from '../../system/environment.ts';
import { errorText, UserError } from '../../system/error-text.ts';
import { PRODUCT } from '../../system/product.ts';
import { waitAtMost } from '../../system/waiting.ts';

export type KeySource = 'keychain' | 'file' | 'environment';

/** A place that stores the text from which the vault's key is derived. */
export interface KeyStore {
  read(): Promise<string | undefined>;
  write(text: string): Promise<void>;
}

/** A key store has one line, except during a rotation, when the earlier keys follow the new one. */
export function keysIn(text: string | undefined): string[] {
  return text ? [...new Set([text, ...text.split(/\s*\n\s*/)])] : [];
}

export function newKeyText(): string {
  return randomBytes(32).toString('hex');
}

/** This system has no keychain at all. A locked keychain is a different error. */
class NoKeychain extends UserError {}

/** Long enough for a person to answer the system's own unlock dialog. */
const KEYCHAIN_TIMEOUT_MS = 30_000;

const MIN_KEY_LENGTH = 16;

interface Entry {
  getPassword(): Promise<string | null | undefined>;
  setPassword(text: string): Promise<void>;
  deletePassword(): Promise<unknown>;
}

export function keychain(id: string): KeyStore & { remove(): Promise<unknown> } {
  const use = async <T>(work: (entry: Entry) => Promise<T>): Promise<T> => {
    let entry: Entry;
    try {
      const { AsyncEntry } = await import('@napi-rs/keyring');
      // The default on Linux may fall back to a kernel keyring, which a reboot empties.
      entry = new AsyncEntry(PRODUCT.name, id, { linux: { store: 'secret-service' } });
    } catch (error) {
      const advice =
        process.platform === 'linux'
          ? " If it is running, set DBUS_SESSION_BUS_ADDRESS in the home's env file, and run `gateway stop`."
          : '';
      throw new NoKeychain(`The system keychain cannot be reached (${errorText(error)}).${advice}`);
    }
    const locked = (cause: string): UserError =>
      new UserError(`The system keychain is locked or refused access (${cause}). Unlock it and try again.`);
    const done = await waitAtMost(
      KEYCHAIN_TIMEOUT_MS,
      work(entry).then((value) => ({ value })),
    ).catch((error: unknown) => {
      throw locked(errorText(error));
    });
    if (!done) throw locked('it did not answer');
    return done.value;
  };
  return {
    read: async () => (await use((entry) => entry.getPassword())) ?? undefined,
    write: (text) => use((entry) => entry.setPassword(text)),
    remove: () => use((entry) => entry.deletePassword()),
  };
}

export function keyFile(path: string): KeyStore {
  return {
    read: async () => readTextFile(path)?.text.trim() || undefined,
    write: (text) => writeAtomically(path, `${text}\n`, 0o600),
  };
}

export function environmentKey(env: Environment): string | undefined {
  return env.GATEWAY_SECRET_KEY?.trim() || undefined;
}

/** The key that GATEWAY_SECRET_KEY replaces. It is only read with. */
export function previousEnvironmentKey(env: Environment): string | undefined {
  return env.GATEWAY_PREVIOUS_SECRET_KEY?.trim() || undefined;
}

export function describeKeySource(source: KeySource, keyPath: string): string {
  return { keychain: 'the system keychain', file: keyPath, environment: 'GATEWAY_SECRET_KEY' }[source];
}

async function readOrCreate(keyStore: KeyStore): Promise<string> {
  const text = await keyStore.read();
  if (text) return text.split(/\s*\n/)[0] as string;
  const made = newKeyText();
  await keyStore.write(made);
  return made;
}

/** Chooses where a key is stored and returns its text. An existing key is reused, because a backup may need it. */
export async function obtainKey(id: string, keyPath: string, env: Environment): Promise<[KeySource, string]> {
  const given = environmentKey(env);
  if (given) {
    if (given.length >= MIN_KEY_LENGTH) return ['environment', given];
    throw new UserError(
      `GATEWAY_SECRET_KEY must have at least ${MIN_KEY_LENGTH} characters. \`openssl rand -hex 32\` makes a good one.`,
    );
  }
  const wanted = env.GATEWAY_KEY_STORE || undefined;
  if (wanted && wanted !== 'file' && wanted !== 'keychain')
    throw new UserError('GATEWAY_KEY_STORE must be "keychain" or "file".');
  try {
    if (wanted !== 'file') return ['keychain', await readOrCreate(keychain(id))];
  } catch (error) {
    if (wanted || !(error instanceof NoKeychain))
      throw new UserError(`${errorText(error)} To keep the key in a file instead, set GATEWAY_KEY_STORE=file.`);
  }
  return ['file', await readOrCreate(keyFile(keyPath))];
}
