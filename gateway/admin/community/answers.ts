import type { CommunityCode } from '../../../colony/community/errors.ts';
import { ERROR_KEY, type ErrorCode, RpcCode } from '../../../protocol/errors.ts';

/** The other fields depend on the code, such as `approvalId` or `retryAfterMs`. */
export interface ErrorDetail {
  code: string;
  message: string;
  [more: string]: unknown;
}

type Code = CommunityCode | ErrorCode | 'NOT_CONFIGURED' | 'INTERNAL';

const STATUSES: Partial<Record<string, number>> = {
  INVALID_INPUT: 422,
  KARMA_TOO_LOW: 403,
  RATE_LIMITED: 429,
  CONFLICT: 409,
  FORBIDDEN: 403,
  NOT_FOUND: 404,
  NOT_CONFIGURED: 404,
  POLICY_REJECTED: 403,
  NOT_TRUSTED: 403,
  MASKED_SECRET: 422,
  APPROVAL_REQUIRED: 403,
  APPROVAL_DECLINED: 403,
  LIMIT_EXCEEDED: 429,
  SERVER_UNAVAILABLE: 503,
  STORE_UNAVAILABLE: 503,
  TIMEOUT: 504,
} satisfies Partial<Record<Code, number>>;

/** An error of a community REST route, with its HTTP status and response body. */
export class RestError extends Error {
  constructor(
    readonly detail: ErrorDetail,
    readonly status: number = STATUSES[detail.code] ?? 500,
  ) {
    super(detail.message);
  }
}

type Coded = { [ERROR_KEY]?: { code: string; limit?: string } };

interface ToolResult {
  content: { text?: string }[];
  structuredContent?: { result: string };
  _meta?: Coded;
}

function refusal(message: string, coded: Coded | undefined, fallback: Code): RestError {
  const { code = fallback, ...more } = coded?.[ERROR_KEY] ?? {};
  const prefix = `${code}: `;
  const detail = { code, message: message.startsWith(prefix) ? message.slice(prefix.length) : message, ...more };
  // These limits are on the message itself, so retrying later will not help.
  const limit = coded?.[ERROR_KEY]?.limit;
  return new RestError(detail, limit === 'nesting' || limit === 'messageSize' ? 413 : undefined);
}

/** The JSON text of a tool's result. Throws if the tool or the gateway refused the call. */
export function bodyOf({ result, error }: { result?: string; error?: string }): string {
  if (result === undefined) {
    const { code, message, data } = JSON.parse(error as string) as { code: number; message: string; data?: Coded };
    throw refusal(message, data, code === RpcCode.internal ? 'INTERNAL' : 'INVALID_INPUT');
  }
  const { content, structuredContent, _meta } = JSON.parse(result) as ToolResult;
  if (!structuredContent) throw refusal(content[0]?.text ?? '', _meta, 'INTERNAL');
  return structuredContent.result;
}
