import type { Settings } from '../../config/servers-schema.ts';
import { expand, type Variables } from '../../config/variables.ts';
import { errorText, UserError } from '../../system/error-text.ts';
import { RegistryClient } from './client.ts';
import { type Listing, SERVER_ID } from './schema.ts';

/** Each word is one search of each registry. */
const MAX_WORDS = 5;

export interface RegistriesOptions {
  configured: () => Settings['registries'];
  /** For `${…}` in a registry's headers. */
  variables: Variables;
  fetch: typeof globalThis.fetch;
}

/** A listing, and the registry that has it. */
export type Found = Listing & { registry: string };

export interface SearchResult {
  found: Found[];
  /** More servers match than were read or returned. */
  isTruncated: boolean;
  /** One message for each registry that could not be searched. */
  errors: string[];
}

/** Lower is better: servers named by the words come first, and deprecated ones last. */
function rankOf({ name, status }: Listing, words: string[]): number {
  const own = name.slice(name.indexOf('/') + 1).toLowerCase();
  const parts = own.split(/[._-]/);
  const misses = words.reduce((sum, word) => sum + (parts.includes(word) ? 0 : own.includes(word) ? 1 : 3), 0);
  return (status === 'active' ? 0 : 100) + misses + parts.length / 100;
}

/** The configured MCP registries. If several have the same id, the first one's counts. */
export class Registries {
  constructor(private readonly options: RegistriesOptions) {}

  /** Finds servers whose name has one of the words, and whose name, title or description has all of them. */
  async search(query: string, limit: number): Promise<SearchResult> {
    const words = [...new Set(query.toLowerCase().split(/\s+/).filter(Boolean))];
    if (words.length === 0 || words.length > MAX_WORDS) throw new UserError(`Search for 1 to ${MAX_WORDS} words.`);
    const clients = this.#clients();
    const answers = await Promise.allSettled(
      clients.map((client) => Promise.all(words.map((word) => client.search(word)))),
    );
    const errors = answers.flatMap((answer) => (answer.status === 'rejected' ? [errorText(answer.reason)] : []));
    if (errors.length === clients.length) throw new UserError(errors.join('\n'));

    const byId = new Map<string, Found>();
    let isTruncated = false;
    for (const [at, answer] of answers.entries()) {
      for (const pages of answer.status === 'fulfilled' ? answer.value : []) {
        isTruncated ||= pages.isTruncated;
        for (const listing of pages.listings)
          if (!byId.has(listing.name))
            byId.set(listing.name, { ...listing, registry: (clients[at] as RegistryClient).url });
      }
    }
    const matches = [...byId.values()].filter(({ name, title = '', description = '', status }) => {
      const text = `${name} ${title} ${description}`.toLowerCase();
      return status !== 'deleted' && words.every((word) => text.includes(word));
    });
    const found = matches.toSorted((a, b) => rankOf(a, words) - rankOf(b, words)).slice(0, limit);
    return { found, isTruncated: isTruncated || matches.length > limit, errors };
  }

  /**
   * Finds `ID` or `ID@VERSION`. A registry that fails is not skipped, because a later one may have another server with
   * the same id.
   */
  async find(reference: string): Promise<Found> {
    const [, id = '', version] = /^([^@]*)(?:@(.+))?$/s.exec(reference) ?? [];
    if (!SERVER_ID.test(id))
      throw new UserError(
        'A registry id looks like io.github.owner/server. `gateway registry search WORDS` finds them.',
      );
    for (const client of this.#clients()) {
      const listing = await client.find(id, version ?? 'latest');
      if (listing) return { ...listing, registry: client.url };
      if (version === undefined || !(await client.find(id, 'latest'))) continue;
      const known = await this.versionsOf({ name: id, registry: client.url });
      throw new UserError(`${id} has no version ${version}. It has ${known.slice(0, 10).join(', ')}.`);
    }
    throw new UserError(`No registry has ${id}. \`gateway registry search WORDS\` finds ids.`);
  }

  /** Newest first, without deleted ones. */
  async versionsOf({ name, registry }: Pick<Found, 'name' | 'registry'>): Promise<string[]> {
    const listings =
      (await this.#clients()
        .find(({ url }) => url === registry)
        ?.versions(name)) ?? [];
    return listings.filter(({ status }) => status !== 'deleted').map(({ version }) => version);
  }

  #clients(): RegistryClient[] {
    const { configured, variables, fetch } = this.options;
    if (configured().length === 0)
      throw new UserError('"registries" in servers.json is empty, so there is no registry to ask.');
    return configured().map((registry) => {
      const { url, headers = {} } = typeof registry === 'string' ? { url: registry } : registry;
      const expanded = Object.entries(headers).map(([name, value]) => [name, expand(value, variables)]);
      // fetch would quote such a value in its error.
      const [broken] = expanded.find(([, value]) => /[^\t -~]/.test(value?.trim() ?? '')) ?? [];
      if (broken)
        throw new UserError(`The header ${broken} of the registry ${url} has a character that HTTP does not allow.`);
      return new RegistryClient(url, Object.fromEntries(expanded) as Record<string, string>, fetch);
    });
  }
}
