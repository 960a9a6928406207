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
  /** `during` is the request on whose own stream the message came, where the transport can tell. */
  message(message: Message, during?: number): void;
  /** This request will get no answer. The transport goes on. */
  failed(id: number, error: Error): void;
  /** The transport ended by itself, and has released what it held once `close` resolves. */
  closed(error: Error): void;
}

/** Carries messages to one server and back, and knows nothing of what they mean. */
export interface Transport {
  readonly kind: 'stdio' | 'http' | 'sse' | 'builtin';
  readonly pid?: number | undefined;
  /** Never rejects. The promise, if any, says when a later message can no longer overtake this one. */
  send(message: Outgoing): Promise<void> | undefined;
  /** Stops listening for a request's answer. */
  abandon?(id: number): void;
  /** Opens the stream on which a legacy server speaks outside any request. */
  listen?(headers: Outgoing['headers']): void;
  close(): Promise<void>;
}

/** How a server is reached. Every kind of server sits behind this. */
export type Connector = (events: TransportEvents) => Transport;

export function unavailable(server: string, cause: string): GatewayError {
  return new GatewayError('SERVER_UNAVAILABLE', `Server "${server}" ${cause}`);
}

/** The request certainly did not run and the connection is of no more use, so it may be sent on a new one. */
export class Undelivered extends GatewayError {
  constructor(server: string, cause: string) {
    super('SERVER_UNAVAILABLE', `Server "${server}" ${cause}`);
  }
}

/** Nothing is there to speak to, so another way of greeting it would not help. */
export class Unreachable extends Undelivered {}

/** Nothing was sent, for want of credentials that may be there next time. The connection itself is sound. */
export class CannotAuthenticate extends GatewayError {
  constructor(server: string, cause: string, code: ErrorCode = 'SERVER_UNAVAILABLE') {
    super(code, `Server "${server}" ${cause}`);
  }
}

/** An HTTP answer that holds no JSON-RPC. */
export class UnexpectedResponse extends GatewayError {
  constructor(
    server: string,
    readonly status: number,
    cause: string,
  ) {
    super('SERVER_UNAVAILABLE', `Server "${server}" ${cause}`);
  }
}
