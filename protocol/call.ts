import type { Cancellation } from './cancellation.ts';
import { type Era, type LogLevel, severity } from './eras.ts';
import type { Json } from './json.ts';
import type { Reply } from './replies.ts';

export type Notify = (method: string, params: Json) => void;

/** Sends a server's question to a client. Cancelling withdraws the question. */
export type Ask = (method: string, params: Json, cancellation: Cancellation) => Promise<Reply>;

/** A client that stays connected between requests: an editor's link, or a legacy HTTP session. */
export interface ClientSession {
  /** False while an HTTP client has no request or stream open, and once the session has ended. */
  readonly isConnected: boolean;
  /** The listener is called when the client has gone. Returns a function that removes it. */
  onLeave(listener: () => void): () => void;
}

/** One connection from a client: a stdio pipe or a legacy HTTP session. A modern HTTP request is one by itself. */
export interface Channel {
  /** Equal for the requests of one client, which share that client's own connections to servers. */
  readonly key: string;
  /** Absent for a modern HTTP request and for a command. */
  readonly session?: ClientSession;
  /** Whether the channel serves many servers, so that a question or a log message must name its server. */
  readonly isAggregate: boolean;
  /** Set for `gateway call` and the console, whose results go to a person or a script and not to a model. */
  readonly isCommand?: boolean;
  /** `notify` and `ask` reach the client outside any request. Only a legacy session has them. */
  readonly notify?: Notify;
  readonly ask?: Ask;
  /** The client's cached answer to `roots/list`, and when that answer expires. */
  roots?: { answer: Json | undefined; until: number } | undefined;
  /** Called when the cached roots change. */
  rootsListeners?: Set<() => void>;
  /** Registers a listener for the end of the connection. Absent if the connection ends with the request. */
  readonly onClose?: (listener: () => void) => void;
}

/** Describes the client. A modern client sends this in each request's `_meta`, and a legacy client once per session. */
export interface Client {
  readonly channel: Channel;
  readonly era: Era;
  readonly version: string;
  readonly info: Json | undefined;
  readonly capabilities: Json;
  readonly logLevel: LogLevel | undefined;
}

/** How an HTTP request reached the gateway, for the audit log. */
export interface RequestOrigin {
  /** Names the credential. It is never the credential itself. */
  readonly token: string | null;
  readonly address: string;
}

/**
 * A self-contained request. Every request has this form between the endpoint and the connector, whatever their eras.
 */
export interface Call {
  readonly method: string;
  readonly params: Json;
  readonly client: Client;
  readonly cancellation: Cancellation;
  /** Sends progress and log messages to the client, on the request's own stream. */
  readonly notify: Notify;
  /** Present where the client can be asked in mid-call, without an `input_required` round. */
  readonly ask?: Ask | undefined;
  readonly origin?: RequestOrigin | undefined;
  /** Set if the gateway polls a modern server's task on behalf of a legacy client. */
  readonly acceptsTask?: boolean;
  /** The caller's identity. It is passed only to built-in servers. */
  readonly context?: unknown;
  /** Set for a member's call to a server that other users share. */
  readonly isSharedWithOtherUsers?: boolean;
  /** The `Mcp-Param-*` and other headers, in lower case: as received on the way in, as to be sent on the way out. */
  readonly headers?: Readonly<Record<string, string | string[] | undefined>> | undefined;
}

/** A modern client gets logs only by asking. A legacy one that set no level gets whatever the server sends. */
export function wantsLog(client: Pick<Client, 'era' | 'logLevel'>, params: Json): boolean {
  if (client.logLevel === undefined) return client.era === 'legacy';
  return severity(params.string('level')) >= severity(client.logLevel);
}
