import { readFileSync } from 'node:fs';
import { createAppAuth } from '@octokit/auth-app';
import { Octokit } from '@octokit/core';
import { paginateRest } from '@octokit/plugin-paginate-rest';
import * as z from 'zod';
import { errorText, UserError } from '../../../system/error-text.ts';
import { PRODUCT } from '../../../system/product.ts';
import type { ColonyConfig } from '../config.ts';

const Client = Octokit.plugin(paginateRest);
const TIMEOUT = 30_000;

/** After a limit that names no time, GitHub asks for a minute's wait. */
const UNSTATED_WAIT = 60_000;

export const issueSchema = z.object({
  id: z.number(),
  number: z.number(),
  html_url: z.string(),
  title: z.string(),
  body: z.string().nullish(),
  labels: z.array(z.union([z.string(), z.object({ name: z.string() }).transform(({ name }) => name)])),
  assignees: z.array(z.object({ login: z.string() }).transform(({ login }) => login)).nullish(),
  pull_request: z.unknown().optional(),
  state: z.string().optional(),
  state_reason: z.string().nullish(),
});

export type GitHubIssue = z.output<typeof issueSchema>;

const repoSchema = z.object({
  default_branch: z.string(),
  clone_url: z.string().default(''),
  archived: z.boolean().optional(),
  has_issues: z.boolean().optional(),
  permissions: z.object({ push: z.boolean().optional() }).optional(),
});

export class GitHubError extends UserError {
  constructor(
    message: string,
    /** Absent if no answer came. */
    readonly status: number | undefined,
    /** Set for a rate limit. */
    readonly retryAt: number | undefined,
  ) {
    super(message);
  }

  /** The same request will get the same answer. Bad credentials are not that: they can be put right. */
  get isFinal(): boolean {
    return (
      this.retryAt === undefined &&
      this.status !== undefined &&
      this.status >= 400 &&
      this.status < 500 &&
      this.status !== 401 &&
      this.status !== 408
    );
  }
}

function explain(error: unknown, repo: string): GitHubError {
  if (error instanceof GitHubError) return error;
  const { response } = error as { response?: { status: number; headers: Record<string, string | undefined> } };
  const said = errorText(error)
    .replace(/ - https?:\S+/, '')
    .slice(0, 300);
  if (!response) return new GitHubError(`GitHub cannot be reached: ${said}.`, undefined, undefined);
  const { status, headers } = response;
  const stated = headers['retry-after']
    ? Date.now() + Number(headers['retry-after']) * 1000
    : headers['x-ratelimit-remaining'] === '0'
      ? Number(headers['x-ratelimit-reset']) * 1000
      : undefined;
  // A secondary limit may come as a 403 with no header at all.
  if (status === 429 || (status === 403 && (stated !== undefined || /rate limit/i.test(said)))) {
    const retryAt = Math.ceil(stated || Date.now() + UNSTATED_WAIT);
    return new GitHubError(`GitHub is limiting requests until ${new Date(retryAt).toISOString()}.`, status, retryAt);
  }
  const advice =
    status === 401
      ? ' Check GITHUB_TOKEN, or the App.'
      : status === 404
        ? ' Check the name, and that the credentials can see it.'
        : '';
  return new GitHubError(`GitHub answered ${status} for ${repo}: ${said}.${advice}`, status, undefined);
}

/** GitHub's API, with a token or as an App. It retries nothing: only the outbox knows whether a write may be repeated. */
export class GitHub {
  readonly #installations = new Map<string, InstanceType<typeof Client>>();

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
  async request(
    repo: string,
    route: `${string} ${string}`,
    parameters: Record<string, unknown> = {},
  ): Promise<unknown> {
    try {
      return (await (await this.#client(repo)).request(route.replace(' ', ` /repos/${repo}`), parameters))
        .data as unknown;
    } catch (error) {
      throw explain(error, repo);
    }
  }

  /** Resolves with nothing if GitHub answers with one of these statuses. */
  async unless(statuses: number[], ...request: Parameters<GitHub['request']>): Promise<unknown> {
    try {
      return await this.request(...request);
    } catch (error) {
      if (error instanceof GitHubError && error.isFinal && statuses.includes(error.status as number)) return undefined;
      throw error;
    }
  }

  async graphql(repo: string, query: string, variables: Record<string, unknown> = {}): Promise<unknown> {
    try {
      return await (await this.#client(repo)).graphql(query, variables);
    } catch (error) {
      // GraphQL refuses with a 200 and a list of errors.
      const { errors } = error as { errors?: { type?: string }[] };
      if (!errors) throw explain(error, repo);
      const retryAt = errors.some(({ type }) => type === 'RATE_LIMITED') ? Date.now() + UNSTATED_WAIT : undefined;
      throw new GitHubError(`GitHub refused for ${repo}: ${errorText(error).slice(0, 300)}`, 422, retryAt);
    }
  }

  /** For git. An App's lasts an hour at most, so ask each time. */
  async token(repo: string): Promise<string> {
    this.requireCredentials();
    try {
      const client = await this.#client(repo);
      return z.object({ token: z.string() }).parse(await client.auth({ type: 'installation' })).token;
    } catch (error) {
      throw explain(error, repo);
    }
  }

  /** One page of a list, or nothing if it is as it was when it had this `etag`, which costs none of the rate limit. */
  async page(
    repo: string,
    path: string,
    parameters: Record<string, unknown>,
    etag?: string,
  ): Promise<{ items: unknown[]; etag: string | undefined; hasMore: boolean } | undefined> {
    try {
      const client = await this.#client(repo);
      const { data, headers } = await client.request(`GET /repos/${repo}${path}`, {
        per_page: 100,
        ...parameters,
        headers: etag ? { 'if-none-match': etag } : {},
      });
      return {
        items: z.array(z.unknown()).parse(data),
        etag: headers.etag,
        hasMore: /rel="next"/.test(headers.link ?? ''),
      };
    } catch (error) {
      if ((error as { status?: number }).status === 304) return undefined;
      throw explain(error, repo);
    }
  }

  async repository(repo: string): Promise<z.output<typeof repoSchema>> {
    return repoSchema.parse(await this.request(repo, 'GET '));
  }

  /** A text file on the default branch. */
  async file(repo: string, path: string): Promise<string | undefined> {
    const found = z.object({ content: z.string() }).safeParse(await this.unless([404], repo, `GET /contents/${path}`));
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
    most = Infinity,
  ): Promise<GitHubIssue[]> {
    const found: GitHubIssue[] = [];
    try {
      const pages = (await this.#client(repo)).paginate.iterator(`GET /repos/${repo}/issues`, {
        ...filter,
        sort: 'created',
        direction: 'desc',
        per_page: 100,
      });
      for await (const { data } of pages) {
        if (
          found.push(
            ...z
              .array(issueSchema)
              .parse(data)
              .filter((issue) => !issue.pull_request),
          ) >= most
        )
          break;
      }
      return found;
    } catch (error) {
      throw explain(error, repo);
    }
  }

  async #client(repo: string): Promise<InstanceType<typeof Client>> {
    const { apiUrl: baseUrl, token, app } = this.settings;
    const known = this.#installations.get(repo);
    if (known) return known;
    const fetch: typeof globalThis.fetch = (url, init) =>
      this.fetch(url, { ...init, signal: AbortSignal.timeout(TIMEOUT) });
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
