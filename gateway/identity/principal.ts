import type { ServerResponse } from 'node:http';
import type { Caller } from '../../config/load.ts';
import { AccessDenied } from '../../protocol/access-denied.ts';
import { InFlightSet } from '../../system/in-flight.ts';
import type { CallerContext } from '../catalog/caller-contexts.ts';

/** A proven identity and the source of the proof. It is stored as JSON with a browser's session. */
export type Grant = { user: string; teams: string[]; isOperator: boolean; expiresAt: number | null } & (
  | { source: 'token'; tokenId: string; isReadOnly?: boolean }
  | {
      source: 'oidc';
      /** A digest of the `oidc` settings under which the claims were read. */
      settings: string;
      /** When the provider issued the token. Absent in a session of version 0.1.0. */
      issuedAt?: number;
      /** Set if the token's audience is only the endpoints of these servers. */
      servers?: string[] | undefined;
    }
  | { source: 'control socket'; workspace: string | undefined }
);

export function credentialOf(grant: Grant | undefined): string {
  if (!grant) return 'editors';
  if (grant.source === 'token') return grant.tokenId;
  return grant.source === 'oidc' ? 'oidc' : 'console';
}

export function readOnlyRefusal(): AccessDenied {
  return new AccessDenied(403, 'This token is read-only. It can only read /metrics and the audit log.');
}

/** A caller who was authenticated over HTTP. Without a grant, they hold the editors' token. */
export class Principal {
  readonly isOperator: boolean;
  /** The holder may read the metrics and the audit log, and do nothing else. */
  readonly isReadOnly: boolean;
  /** What the audit log calls the credential. */
  readonly credential: string;
  /** When it last made a request, and when that time was last stored. */
  usedAt = 0;
  useStoredAt = 0;
  /** Cleared periodically, so that a principal that stays unused is dropped. */
  wasUsed = true;
  readonly #responses = new InFlightSet<ServerResponse>();

  constructor(
    readonly callerContext: CallerContext,
    readonly grant: Grant | undefined,
  ) {
    this.isOperator = grant?.isOperator === true;
    this.isReadOnly = grant?.source === 'token' && grant.isReadOnly === true;
    this.credential = credentialOf(grant);
  }

  get caller(): Caller {
    return this.callerContext.caller;
  }

  get isBusy(): boolean {
    return this.#responses.size > 0;
  }

  /** Tracks a response, so that it can be aborted when the grant ends. */
  track(response: ServerResponse): void {
    this.wasUsed = true;
    if (!this.grant) return;
    this.usedAt = Date.now();
    const key = this.#responses.add(response);
    response.on('close', () => this.#responses.take(key));
  }

  /** Aborts the open responses. With `streamsOnly`, calls may finish and only endless streams are aborted. */
  abortResponses(streamsOnly: boolean): void {
    for (const response of this.#responses.values()) {
      // A finished response's connection is free again, and a load balancer may be sending someone else's request on
      // it.
      if (response.writableFinished) continue;
      const { method, headers } = response.req;
      if (!streamsOnly || method === 'GET' || headers['mcp-method'] === 'subscriptions/listen') response.destroy();
    }
  }
}

/** The credential was never issued, as opposed to expired. Only these failures are throttled. */
export class UnknownCredential extends AccessDenied {
  constructor(message = 'This token is not valid. It may have been revoked.') {
    super(401, message);
  }
}
