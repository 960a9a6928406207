import { readFileSync } from 'node:fs';
import { createAppAuth } from '@octokit/auth-app';
import { Octokit } from '@octokit/core';
import { paginateRest } from '@octokit/plugin-paginate-rest';
import * as z from 'zod';
import { errorText, UserError } from '../../../system/error-text.ts';
import { PRODUCT } from '../../../system/product.ts';
import type { ColonyConfig } from '../config.ts';
import { explain, GitHubError, isGone } from './errors.ts';
import { type GitHubIssue, issueSchema, type Pull, pullSchema, repoSchema } from './shapes.ts';

const Client = Octokit.plugin(paginateRest);
const TIMEOUT_MS = 30_000;

/** How far GitHub's clock may differ from ours. */
export const MAX_CLOCK_SKEW_MS = 15 * 60_000;

type Client = InstanceType<typeof Client>;

export interface GitHubList {
  items: unknown[];
  /** The ETag of the first page. */
  etag: string | undefined;
}

/** GitHub's API, with a token or as an App. It retries nothing: only the outbox knows whether a write may be repeated. */
export class GitHub {
  readonly #installations = new Map<string, Client>();
  #limit: GitHubError | undefined;

  constructor(
    private readonly settings: ColonyConfig['github'],
    private readonly fetch: typeof globalThis.fetch,
  ) {}

  get credentials(): 'app' | 'token' | undefined {
    return this.settings.app ? 'app' : this.settings.token ? 'token' : undefined;
  }

  requireCredentials(): void {
    if (!this.credentials)
      throw new UserError(
        'This writes to GitHub, and has no credentials. Set GITHUB_TOKEN, or github.app in colony.config.yaml.',
      );
  }

  /** `route` is a method and a path below the repository's. */
  request(repo: string, route: `${string} ${string}`, parameters: Record<string, unknown> = {}): Promise<unknown> {
    return this.#call(
      repo,
      async (client) => (await client.request(route.replace(' ', ` /repos/${repo}`), parameters)).data as unknown,
    );
  }

  /** Like `request`, but resolves with undefined if GitHub answers with one of these statuses. */
  async requestUnless(statuses: number[], ...request: Parameters<GitHub['request']>): Promise<unknown> {
    try {
      return await this.request(...request);
    } catch (error) {
      if (error instanceof GitHubError && error.isFinal && statuses.includes(error.status as number)) return undefined;
      throw error;
    }
  }

  /** A 404 here is about the endpoint, and must not be taken to mean that an issue is gone. */
  async graphql(repo: string, query: string, variables: Record<string, unknown> = {}): Promise<unknown> {
    try {
      return await this.#call(repo, (client) => client.graphql(query, variables));
    } catch (error) {
      if (!isGone(error)) throw error;
      throw new GitHubError("GitHub's GraphQL API was not found. Check GITHUB_API_URL.", 422, undefined);
    }
  }

  /** Returns a token for git. An App's token lasts an hour at most, so do not cache it. */
  async token(repo: string): Promise<string> {
    this.requireCredentials();
    try {
      const client = await this.#client(repo);
      return z.object({ token: z.string() }).parse(await client.auth({ type: 'installation' })).token;
    } catch (error) {
      throw explain(error, repo);
    }
  }

  /**
   * Reads a list page by page until it has at least `maxItems` items. If the first page still has this `etag`, the
   * result is empty and does not count against the rate limit.
   */
  list(
    repo: string,
    path: string,
    parameters: Record<string, unknown> = {},
    { etag, maxItems = Infinity }: { etag?: string | undefined; maxItems?: number } = {},
  ): Promise<GitHubList> {
    return this.#call(repo, async (client) => {
      const query = { per_page: 100, ...parameters, headers: etag ? { 'if-none-match': etag } : {} };
      const listing: GitHubList = { items: [], etag: undefined };
      try {
        for await (const { data, headers } of client.paginate.iterator(`GET /repos/${repo}${path}`, query)) {
          listing.etag ??= headers.etag;
          listing.items.push(...z.array(z.unknown()).parse(data));
          if (listing.items.length >= maxItems) break;
        }
        return listing;
      } catch (error) {
        if ((error as { status?: number }).status === 304) return { items: [], etag };
        throw error;
      }
    });
  }

  async issue(repo: string, number: number): Promise<GitHubIssue> {
    return issueSchema.parse(await this.request(repo, `GET /issues/${number}`));
  }

  async pull(repo: string, number: number): Promise<Pull> {
    return pullSchema.parse(await this.request(repo, `GET /pulls/${number}`));
  }

  async repository(repo: string): Promise<z.output<typeof repoSchema>> {
    return repoSchema.parse(await this.request(repo, 'GET '));
  }

  /** Reads a text file from the default branch. */
  async file(repo: string, path: string): Promise<string | undefined> {
    const found = z
      .object({ content: z.string() })
      .safeParse(await this.requestUnless([404], repo, `GET /contents/${path}`));
    return (
      found.data &&
      Buffer.from(found.data.content, 'base64')
        .toString()
        .replace(/^\uFEFF/, '')
    );
  }

  /** Newest first, without the pull requests that GitHub lists among them. */
  async issues(
    repo: string,
    filter: { state: 'open' | 'all'; since?: string },
    maxItems = Infinity,
  ): Promise<GitHubIssue[]> {
    const { items } = await this.list(repo, '/issues', { ...filter, sort: 'created', direction: 'desc' }, { maxItems });
    return z
      .array(issueSchema)
      .parse(items)
      .filter((issue) => !issue.pull_request);
  }

  /** No request is sent during a rate limit, because GitHub may ban credentials that keep trying. */
  async #call<T>(repo: string, work: (client: Client) => Promise<T>): Promise<T> {
    if (this.#limit?.retryAt && this.#limit.retryAt > Date.now()) throw this.#limit;
    try {
      return await work(await this.#client(repo));
    } catch (error) {
      const fault = explain(error, repo);
      if (fault.retryAt) this.#limit = fault;
      throw fault;
    }
  }

  async #client(repo: string): Promise<Client> {
    const { apiUrl: baseUrl, token, app } = this.settings;
    const known = this.#installations.get(repo);
    if (known) return known;
    const fetch: typeof globalThis.fetch = (url, init) =>
      this.fetch(url, { ...init, signal: AbortSignal.timeout(TIMEOUT_MS) });
    const quiet = { debug() {}, info() {}, warn() {}, error() {} };
    const options = { baseUrl, userAgent: `${PRODUCT.name}/${PRODUCT.version}`, request: { fetch }, log: quiet };
    let client = new Client({ ...options, auth: token });
    if (app) {
      const auth = { appId: app.id, privateKey: readKey(app.private_key_path) };
      const asApp = new Client({ ...options, authStrategy: createAppAuth, auth });
      const installationId =
        app.installation_id ??
        z.object({ id: z.number() }).parse((await asApp.request(`GET /repos/${repo}/installation`)).data).id;
      client = new Client({ ...options, authStrategy: createAppAuth, auth: { ...auth, installationId } });
    }
    this.#installations.set(repo, client);
    return client;
  }
}

function readKey(path: string): string {
  try {
    return readFileSync(path, 'utf8');
  } catch (error) {
    throw new GitHubError(
      `The App's private key cannot be read: ${errorText(error)}. Set github.app.private_key_path, or GITHUB_APP_PRIVATE_KEY_PATH.`,
      undefined,
      undefined,
    );
  }
}
