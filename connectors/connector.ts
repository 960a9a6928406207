import { type ErrorCode, GatewayError } from '../protocol/errors.ts';
import type { Message } from '../protocol/messages.ts';

export interface Outgoing {
  text: string;
  /** Set on a request. */
  id?: number;
  /** For a built-in server: the call's `context`. */
  context?: unknown;
  /** For transports that have headers. */
  headers?: Readonly<Record<string, string | string[] | undefined>> | undefined;
}

export interface TransportEvents {
  /** `during` is the id of the request whose response stream carried the message, if the transport knows it. */
  message(message: Message, during?: number): void;
  /** This request will get no answer, but the transport stays open. */
  failed(id: number, error: Error): void;
  /** The transport ended by itself. Its resources are released once `close` resolves. */
  closed(error: Error): void;
}

/** Carries messages to and from one server without interpreting them. */
export interface Transport {
  readonly kind: 'stdio' | 'http' | 'sse' | 'builtin';
  readonly pid?: number | undefined;
  /** Never rejects. If it returns a promise, that resolves once a later message can no longer overtake this one. */
  send(message: Outgoing): Promise<void> | undefined;
  /** Stops listening for a request's answer. */
  abandon?(id: number): void;
  /** Opens the standalone stream, on which a legacy server sends messages that belong to no request. */
  listen?(headers: Outgoing['headers']): void;
  /** See `ServerProcess`. */
  explainBlocks?(failure: string, since: number): string | undefined;
  close(): Promise<void>;
}

/** Creates the transport to a server. Every kind of server is reached through one of these. */
export type Connector = (events: TransportEvents) => Transport;

export function unavailable(server: string, cause: string): GatewayError {
  return new GatewayError('SERVER_UNAVAILABLE', `Server "${server}" ${cause}`);
}

/** The request certainly did not run and the connection is unusable, so it is safe to retry on a new connection. */
export class Undelivered extends GatewayError {
  constructor(server: string, cause: string) {
    super('SERVER_UNAVAILABLE', `Server "${server}" ${cause}`);
  }
}

/** The server cannot be reached at all, so trying another transport or era would not help. */
export class Unreachable extends Undelivered {}

/** Nothing was sent, because credentials are missing for now. The connection itself is still usable. */
export class CannotAuthenticate extends GatewayError {
  constructor(server: string, cause: string, code: ErrorCode = 'SERVER_UNAVAILABLE') {
    super(code, `Server "${server}" ${cause}`);
  }
}

/** An HTTP response that contains no JSON-RPC message. */
export class UnexpectedResponse extends GatewayError {
  constructor(
    server: string,
    readonly status: number,
    cause: string,
  ) {
    super('SERVER_UNAVAILABLE', `Server "${server}" ${cause}`);
  }
}
