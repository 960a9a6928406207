import { errorText, UserError } from '../../../system/error-text.ts';

/** GitHub asks clients to wait a minute after a rate limit that gives no time. */
const DEFAULT_RETRY_AFTER_MS = 60_000;

/** A failed request to GitHub, with what the caller needs to decide on a retry. */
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

  /** Whether a retry would get the same answer. Bad credentials are not final, because the user can correct them. */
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

type Headers = Record<string, string | undefined>;

/** Some limits come with no status or header of their own, such as a 422 for creating things too fast. */
const LIMIT_MESSAGE = /rate limit|submitted too quickly|abuse detection/i;

/** Any other error of GraphQL, such as a timeout, may pass. */
const FINAL_GRAPHQL_ERRORS = ['NOT_FOUND', 'FORBIDDEN', 'INSUFFICIENT_SCOPES', 'UNPROCESSABLE'];

function statedRetryTime(headers: Headers): number | undefined {
  const resetAt = headers['x-ratelimit-remaining'] === '0' ? Number(headers['x-ratelimit-reset']) * 1000 : undefined;
  return headers['retry-after'] ? Date.now() + Number(headers['retry-after']) * 1000 : resetAt;
}

function rateLimited(status: number, headers: Headers): GitHubError {
  const retryAt = Math.ceil(statedRetryTime(headers) || Date.now() + DEFAULT_RETRY_AFTER_MS);
  return new GitHubError(`GitHub is limiting requests until ${new Date(retryAt).toISOString()}.`, status, retryAt);
}

export function explain(error: unknown, repo: string): GitHubError {
  if (error instanceof GitHubError) return error;
  const {
    response,
    errors,
    headers: graphqlHeaders = {},
  } = error as {
    response?: { status: number; headers: Headers };
    errors?: { type?: string; extensions?: unknown }[];
    headers?: Headers;
  };
  const detail = errorText(error)
    .replace(/ - https?:\S+/, '')
    .slice(0, 300);
  if (!response) return new GitHubError(`GitHub cannot be reached: ${detail}.`, undefined, undefined);
  // GraphQL refuses with a 200 and a list of errors. One about the query itself has `extensions`.
  if (errors) {
    if (errors.some(({ type }) => type?.startsWith('RATE_LIMIT')) || LIMIT_MESSAGE.test(detail))
      return rateLimited(429, graphqlHeaders);
    const isFinal = errors.some(({ type = '', extensions }) => extensions ?? FINAL_GRAPHQL_ERRORS.includes(type));
    return new GitHubError(`GitHub refused for ${repo}: ${detail}`, isFinal ? 422 : 502, undefined);
  }
  const { status, headers } = response;
  const saysLimit = (status === 403 || status === 422) && LIMIT_MESSAGE.test(errorText(error));
  if (status === 429 || saysLimit || (status === 403 && statedRetryTime(headers) !== undefined))
    return rateLimited(status, headers);
  let advice = '';
  if (status === 401) advice = ' Check GITHUB_TOKEN, or the App.';
  if (status === 404) advice = ' Check the name, and that the credentials can see it.';
  return new GitHubError(`GitHub answered ${status} for ${repo}: ${detail}.${advice}`, status, undefined);
}

export function isGone(error: unknown): boolean {
  return error instanceof GitHubError && (error.status === 404 || error.status === 410);
}

/** Rethrows any error except "not found". Something that was deleted since it was listed needs no more handling. */
export function unlessGone(error: unknown): void {
  if (!isGone(error)) throw error;
}
