import type { JsonRecord } from './json.ts';

export const RpcCode = {
  parse: -32700,
  invalidRequest: -32600,
  methodNotFound: -32601,
  invalidParams: -32602,
  internal: -32603,
  headerMismatch: -32020,
  missingCapability: -32021,
  unsupportedVersion: -32022,
  legacyResourceNotFound: -32002,
  legacyUrlRequired: -32042,
} as const;

/** An error that the protocol defines, answered as a JSON-RPC error. */
export class RpcError extends Error {
  constructor(
    readonly code: number,
    message: string,
    readonly data?: unknown,
  ) {
    super(message);
  }
}

/** Every reason the gateway itself gives for not completing a request. docs/reference/errors.md describes each. */
export const ERROR_CODES = [
  'POLICY_REJECTED',
  'NOT_TRUSTED',
  'MASKED_SECRET',
  'APPROVAL_REQUIRED',
  'APPROVAL_DECLINED',
  'AUTH_REQUIRED',
  'SERVER_UNAVAILABLE',
  'STORE_UNAVAILABLE',
  'TIMEOUT',
  'RATE_LIMITED',
  'LIMIT_EXCEEDED',
  'CLIENT_CANNOT_ANSWER',
  'CANCELLED',
] as const;

export type ErrorCode = (typeof ERROR_CODES)[number];

/** The `_meta` key, and the key in a JSON-RPC error's `data`, that holds the code. */
export const ERROR_KEY = 'gateway/error';

/** The gateway's own reason for not completing a request, with a code that programs can check. */
export class GatewayError extends Error {
  constructor(
    readonly code: ErrorCode,
    message: string,
    readonly details: JsonRecord = {},
  ) {
    super(message);
  }
}

export function limitExceeded(limit: string, what: string): GatewayError {
  return new GatewayError('LIMIT_EXCEEDED', `${what} Raise "limits.${limit}" in servers.json to allow more.`, {
    limit,
  });
}
