import { errorText, UserError } from '../../system/error-text.ts';
import { type Listing, listingSchema, pageSchema } from './schema.ts';

const TIMEOUT_MS = 30_000;
const MAX_RESPONSE_BYTES = 16 * 1024 * 1024;
const PAGE_SIZE = 100;
const MAX_PAGES = 10;

export interface Listings {
  listings: Listing[];
  /** The registry has more than were read. */
  isTruncated: boolean;
}

/** Reads one MCP registry through version 0.1 of its API. */
export class RegistryClient {
  readonly #base: string;

  constructor(
    readonly url: string,
    private readonly headers: Record<string, string>,
    private readonly fetch: typeof globalThis.fetch,
  ) {
    const base = url.replace(/\/+$/, '').replace(/(\/v0(?:\.\d+)?)\/servers$/, '$1');
    this.#base = /\/v0(?:\.\d+)?$/.test(base) ? base : `${base}/v0.1`;
  }

  /** The latest version of each server that matches. The official registry looks for the text in names only. */
  search(text: string): Promise<Listings> {
    return this.#list('/servers', { search: text, version: 'latest', limit: String(PAGE_SIZE) });
  }

  async versions(id: string): Promise<Listing[]> {
    return (await this.#list(`/servers/${encodeURIComponent(id)}/versions`, {})).listings;
  }

  async find(id: string, version: string): Promise<Listing | undefined> {
    const answer = await this.#get(`/servers/${encodeURIComponent(id)}/versions/${encodeURIComponent(version)}`);
    if (answer === undefined) return undefined;
    const { data, error } = listingSchema.safeParse(answer);
    if (data?.name === id) return data;
    const fault = error ? `its "${error.issues[0]?.path.join('.')}" is not valid` : 'it describes another server';
    throw new UserError(`The registry ${this.url} has an entry for ${id} that cannot be used: ${fault}.`);
  }

  async #list(path: string, query: Record<string, string>): Promise<Listings> {
    const listings: Listing[] = [];
    const cursors = new Set<string>();
    for (let cursor: string | undefined; ;) {
      const search = new URLSearchParams({ ...query, ...(cursor && { cursor }) }).toString();
      const page = pageSchema.safeParse(await this.#get(search ? `${path}?${search}` : path)).data;
      if (!page) throw this.#notARegistry();
      listings.push(...(page.servers ?? []).flatMap((server) => listingSchema.safeParse(server).data ?? []));
      cursor = page.metadata?.nextCursor;
      if (!cursor || cursors.has(cursor)) return { listings, isTruncated: false };
      if (cursors.add(cursor).size >= MAX_PAGES) return { listings, isTruncated: true };
    }
  }

  /** Resolves with undefined if the registry answers 404. */
  async #get(path: string): Promise<unknown> {
    try {
      const response = await this.fetch(this.#base + path, {
        headers: { accept: 'application/json', ...this.headers },
        // A redirect would take the credentials along.
        redirect: Object.keys(this.headers).length > 0 ? 'manual' : 'follow',
        signal: AbortSignal.timeout(TIMEOUT_MS),
      });
      if (response.ok) return JSON.parse(await this.#read(response));
      await response.body?.cancel();
      if (response.status === 404) return undefined;
      const isRefusal = response.status === 401 || response.status === 403;
      const fix = isRefusal
        ? 'Give it credentials, as "headers" in "registries".'
        : 'Try again later, or check "registries".';
      throw new UserError(`The registry ${this.url} answered ${response.status}. ${fix}`);
    } catch (error) {
      if (error instanceof UserError) throw error;
      if (error instanceof SyntaxError) throw this.#notARegistry();
      throw new UserError(`Cannot reach the registry ${this.url}: ${errorText((error as Error).cause ?? error)}.`);
    }
  }

  async #read({ body }: Response): Promise<string> {
    const chunks: Uint8Array[] = [];
    let size = 0;
    for await (const chunk of (body ?? []) as AsyncIterable<Uint8Array>) {
      size += chunk.length;
      if (size > MAX_RESPONSE_BYTES) throw new UserError(`The registry ${this.url} sent an answer of over 16 MiB.`);
      chunks.push(chunk);
    }
    return new TextDecoder().decode(Buffer.concat(chunks));
  }

  #notARegistry(): UserError {
    return new UserError(`${this.url} does not answer like an MCP registry. Check "registries" in servers.json.`);
  }
}
