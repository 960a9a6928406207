import { readTextFile } from '../../config/text-file.ts';
import { writeAtomically } from '../../system/atomic-write.ts';
import { errorText, UserError } from '../../system/error-text.ts';
import { PRODUCT } from '../../system/product.ts';
import { within } from '../../system/waiting.ts';

export type KeySource = 'keychain' | 'file' | 'environment';

/** Somewhere that the text from which the vault's key is derived can be kept. */
export interface KeyPlace {
  read(): Promise<string | undefined>;
  write(text: string): Promise<void>;
}

/** This system has no keychain, as opposed to one that would not open. */
export class NoKeychain extends UserError {}

/** Long enough for a person to answer the system's own unlock dialog. */
const KEYCHAIN_TIMEOUT = 30_000;

interface Entry {
  getPassword(): Promise<string | null | undefined>;
  setPassword(text: string): Promise<void>;
}

export function keychain(id: string): KeyPlace {
  const use = async <T>(work: (entry: Entry) => Promise<T>): Promise<T> => {
    let entry: Entry;
    try {
      const { AsyncEntry } = await import('@napi-rs/keyring');
      // The default on Linux may fall back to a kernel keyring, which a reboot empties.
      entry = new AsyncEntry(PRODUCT.name, id, { linux: { store: 'secret-service' } });
    } catch (error) {
      throw new NoKeychain(`The system keychain cannot be reached (${errorText(error)}).`);
    }
    const locked = (cause: string): UserError =>
      new UserError(`The system keychain is locked or refused access (${cause}). Unlock it and try again.`);
    const done = await within(
      KEYCHAIN_TIMEOUT,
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
  };
}

export function keyFile(path: string): KeyPlace {
  return {
    read: async () => readTextFile(path)?.text.trim() || undefined,
    write: (text) => writeAtomically(path, `${text}\n`, 0o600),
  };
}
