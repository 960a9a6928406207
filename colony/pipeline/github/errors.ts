import { errorText, UserError } from '../../../system/error-text.ts';

/** After a limit that names no time, GitHub asks for a minute's wait. */
const UNSTATED_WAIT = 60_000;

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

export function explain(error: unknown, repo: string): GitHubError {
  if (error instanceof GitHubError) return error;
  const { response, errors } = error as {
    response?: { status: number; headers: Record<string, string | undefined> };
    errors?: { type?: string }[];
  };
  const said = errorText(error)
    .replace(/ - https?:\S+/, '')
    .slice(0, 300);
  if (!response) return new GitHubError(`GitHub cannot be reached: ${said}.`, undefined, undefined);
  // GraphQL refuses with a 200 and a list of errors.
  if (errors) {
    const retryAt = errors.some(({ type }) => type === 'RATE_LIMITED') ? Date.now() + UNSTATED_WAIT : undefined;
    return new GitHubError(`GitHub refused for ${repo}: ${said}`, 422, retryAt);
  }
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

/** What was deleted since it was listed needs nothing more. */
export function unlessGone(error: unknown): void {
  if (!(error instanceof GitHubError && (error.status === 404 || error.status === 410))) throw error;
}
