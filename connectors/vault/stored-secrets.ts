import { isStoreUnavailable } from '../../store/unavailable.ts';
import { errorText, UserError } from '../../system/error-text.ts';
import type { Secrets } from '../../system/secrets.ts';
import type { Vault, VaultItem } from './vault.ts';

const PREFIX = 'secret:';
export const MAX_SECRET_LENGTH = 65_536;

/** The values of `gateway secret set`. They are cached in memory, because the config is resolved synchronously. */
export class StoredSecrets {
  #values = new Map<string, string | UserError>();
  #stamp: string | undefined;

  constructor(
    private readonly vault: Vault,
    private readonly secrets: Secrets,
  ) {}

  /** Throws if the secret is there but cannot be read. */
  read(name: string): string | undefined {
    if (this.#stamp === undefined)
      throw new UserError('The vault is still being opened. If the system asks for a password, give it.');
    const value = this.#values.get(name);
    if (value instanceof UserError) throw value;
    return value;
  }

  /** Resolves with whether anything changed. Unreadable secrets are read again only if `retry` is set. */
  async load(items: VaultItem[], retry: boolean): Promise<boolean> {
    const own = items.filter(({ name }) => name.startsWith(PREFIX));
    const stamp = own.map(({ revision }) => revision).join();
    const hasErrors = [...this.#values.values()].some((value) => value instanceof UserError);
    if (stamp === this.#stamp && !(retry && hasErrors)) return false;
    const values = await Promise.all(
      own.map(
        async ({ name }) =>
          [
            name.slice(PREFIX.length),
            await this.vault.get(name).catch((error: unknown) => {
              // An outage is temporary, so keep the earlier values. The next load tries again.
              if (isStoreUnavailable(error)) throw error;
              return new UserError(errorText(error));
            }),
          ] as const,
      ),
    );
    for (const [name, value] of values) if (typeof value === 'string') this.secrets.addCredential(value, name);
    this.#values = new Map(values.flatMap(([name, value]) => (value === undefined ? [] : [[name, value]])));
    this.#stamp = stamp;
    return true;
  }

  async list(): Promise<{ name: string; updatedAt: string }[]> {
    return (await this.vault.items())
      .filter(({ name }) => name.startsWith(PREFIX))
      .map(({ name, updatedAt }) => ({
        name: name.slice(PREFIX.length),
        updatedAt: new Date(updatedAt).toISOString(),
      }));
  }

  set(name: string, value: string): Promise<void> {
    this.secrets.addCredential(value, name);
    return this.vault.set(PREFIX + name, value);
  }

  async remove(name: string): Promise<void> {
    if (!(await this.vault.delete(PREFIX + name)))
      throw new UserError(`There is no secret ${name}. \`gateway secret list\` shows them.`);
  }
}
