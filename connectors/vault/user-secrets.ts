import { isStoreUnavailable } from '../../store/unavailable.ts';
import { digest } from '../../system/digest.ts';
import { errorText, UserError } from '../../system/error-text.ts';
import type { Secrets } from '../../system/secrets.ts';
import type { Vault, VaultItem } from './vault.ts';

const PREFIX = 'user-secret:';

/** One line that a header can hold. Anything shorter could not be kept out of logs and results. */
export const USER_SECRET = /^[!-~][ -~]{6,8190}[!-~]$/;
export const NOT_A_USER_SECRET = 'A key of your own is one line of 8 to 8,192 ASCII characters. Nothing was stored.';

/** Every value is remembered for redaction, so nobody may add values without end. */
const MAX_CHANGES_PER_HOUR = 30;
const HOUR_MS = 3_600_000;

interface StoredUserSecret {
  member: string | undefined;
  name: string;
  value: string;
}

/** Without a member, the prefix of the gateway's owner. */
function prefixOf(member: string | undefined): string {
  return `${PREFIX}${digest(member ?? null).slice(0, 32)}:`;
}

/** The values of `${userSecret:NAME}`. They are cached in memory, because the config is resolved synchronously. */
export class UserSecrets {
  /** By the name of the vault's item. */
  #cache = new Map<string, { revision: string; value: string | UserError | undefined }>();
  #changes = { until: 0, byMember: new Map<string | undefined, number>() };

  constructor(
    private readonly vault: Vault,
    private readonly secrets: Secrets,
  ) {}

  /** Throws if the secret is there but cannot be read. */
  read(member: string | undefined, name: string): string | undefined {
    const value = this.#cache.get(prefixOf(member) + name)?.value;
    if (value instanceof UserError) throw value;
    return value;
  }

  /** Resolves with whether anything changed. Unreadable secrets are read again only if `retry` is set. */
  async load(items: VaultItem[], retry: boolean): Promise<boolean> {
    const before = this.#cache;
    const cache: typeof before = new Map();
    let hasRead = false;
    for (const { name, revision } of items.filter((item) => item.name.startsWith(PREFIX))) {
      const known = before.get(name);
      const isCurrent = known?.revision === revision && !(retry && known.value instanceof UserError);
      hasRead ||= !isCurrent;
      cache.set(name, isCurrent ? known : { revision, value: await this.#readFromVault(name) });
    }
    if (!hasRead && cache.size === before.size) return false;
    this.#cache = cache;
    this.secrets.setStoredKeys([...cache.values()].flatMap(({ value }) => (typeof value === 'string' ? value : [])));
    return true;
  }

  /** When each of the user's secrets was set, by name. */
  async list(member: string | undefined): Promise<Map<string, string>> {
    const prefix = prefixOf(member);
    const own = (await this.vault.items()).filter(({ name }) => name.startsWith(prefix));
    return new Map(own.map(({ name, updatedAt }) => [name.slice(prefix.length), new Date(updatedAt).toISOString()]));
  }

  async set(member: string | undefined, name: string, value: string): Promise<void> {
    if (Date.now() > this.#changes.until) this.#changes = { until: Date.now() + HOUR_MS, byMember: new Map() };
    const changes = (this.#changes.byMember.get(member) ?? 0) + 1;
    if (changes > MAX_CHANGES_PER_HOUR) throw new UserError('You have set your keys too often. Try again in an hour.');
    this.#changes.byMember.set(member, changes);
    await this.vault.set(prefixOf(member) + name, JSON.stringify({ member, name, value } satisfies StoredUserSecret));
  }

  async remove(member: string | undefined, name: string): Promise<void> {
    if (!(await this.vault.delete(prefixOf(member) + name))) throw new UserError(`You have not set ${name}.`);
  }

  /** Resolves with their names. */
  async removeAll(member: string): Promise<string[]> {
    const names = [...(await this.list(member)).keys()];
    for (const name of names) await this.vault.delete(prefixOf(member) + name);
    return names;
  }

  async #readFromVault(item: string): Promise<string | UserError | undefined> {
    try {
      const text = await this.vault.get(item);
      if (text === undefined) return undefined;
      const { member, name, value } = JSON.parse(text) as StoredUserSecret;
      this.secrets.addCredential(value, name, member);
      return value;
    } catch (error) {
      // An outage is temporary, so the earlier values stay. The next load tries again.
      if (isStoreUnavailable(error)) throw error;
      return new UserError(errorText(error));
    }
  }
}
