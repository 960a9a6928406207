import { Shared } from '../state/shared.ts';

/** The admin API reports an error in `error`, and the community's routes in `detail`. */
export interface ApiErrorBody {
  error?: string;
  oidc?: boolean;
  detail?: { code: string; message: string; approvalId?: string; fields?: { field: string; message: string }[] };
}

/** A request to the gateway failed. */
export class ApiError extends Error {
  /** The status is 0 if the gateway did not answer. */
  constructor(
    readonly status: number,
    readonly body: ApiErrorBody,
  ) {
    // With `fields`, the message is a validator's report for a model.
    const fields = body.detail?.fields?.map(({ field, message }) => `${field}: ${message}`).join('\n');
    super(body.error ?? (fields || body.detail?.message) ?? `The gateway answered ${status}.`);
  }
}

export const isReachable = new Shared(true);

export interface ApiRequest {
  method: 'GET' | 'POST' | 'DELETE';
  path: string;
  query?: object | undefined;
  body?: object | undefined;
  signal?: AbortSignal | undefined;
}

export function queryText(query: object = {}): string {
  const given = Object.entries(query).filter(([, value]) => value !== undefined);
  return given.length > 0 ? `?${new URLSearchParams(given).toString()}` : '';
}

/** Rejects with an `ApiError`, unless the request was aborted. */
export async function send<Answer>(
  { method, path, query, body, signal }: ApiRequest,
  sessionKey = '',
): Promise<Answer> {
  const headers = { 'content-type': 'application/json', 'x-console-session': sessionKey };
  let response: Response;
  let answer: unknown;
  try {
    response = await fetch(path + queryText(query), { method, headers, body: body && JSON.stringify(body), signal });
    // A proxy's own error page is not JSON.
    answer = await response.json();
  } catch (error) {
    if (signal?.aborted) throw error;
    isReachable.set(false);
    throw new ApiError(0, { error: 'The gateway did not answer.' });
  }
  isReachable.set(true);
  if (!response.ok) throw new ApiError(response.status, answer as ApiErrorBody);
  return answer as Answer;
}
