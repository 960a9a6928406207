import type { Cancellation } from './cancellation.ts';
import { type Era, type LogLevel, severity } from './eras.ts';
import type { Json } from './json.ts';
import type { Reply } from './replies.ts';

export type Notify = (method: string, params: Json) => void;

/** Puts a server's question to a client. Cancelling withdraws the question. */
export type Ask = (method: string, params: Json, cancellation: Cancellation) => Promise<Reply>;

/** One connection from a client: a stdio pipe or a legacy HTTP session. A modern HTTP request is one by itself. */
export interface Channel {
  /** Equal for requests that may share a connection whose scope is `client`. */
  readonly key: string;
  /** Whether many servers answer here, so that a question or a log must say which one it is from. */
  readonly isAggregate: boolean;
  /** Reach the client outside any request. Only a legacy session has them. */
  readonly notify?: Notify;
  readonly ask?: Ask;
  /** The client's answer to `roots/list`, and until when it can be relied on. */
  roots?: { answer: Json | undefined; until: number } | undefined;
  /** Called when that answer is a new one. */
  rootsListeners?: Set<() => void>;
  /** Registers work for when the connection ends. Absent where it ends with the request. */
  readonly onClose?: (listener: () => void) => void;
}

/** What a modern request says of its client in `_meta`, and a legacy session says once. */
export interface Client {
  readonly channel: Channel;
  readonly era: Era;
  readonly version: string;
  readonly info: Json | undefined;
  readonly capabilities: Json;
  readonly logLevel: LogLevel | undefined;
}

/** A self-contained request: the one shape in which everything moves between the two edges. */
export interface Call {
  readonly method: string;
  readonly params: Json;
  readonly client: Client;
  readonly cancellation: Cancellation;
  /** Takes progress and log messages, on the request's own stream. */
  readonly notify: Notify;
  /** Present where the client can be asked in mid-call, without an `input_required` round. */
  readonly ask?: Ask | undefined;
  /** Set where the gateway follows a modern server's task in the place of a legacy client. */
  readonly acceptsTask?: boolean;
  /** Who is calling, as the gateway knows them. Only a built-in server is ever given it. */
  readonly context?: unknown;
  /** Set for a member's call to a server that other users share. */
  readonly isAmongStrangers?: boolean;
  /** The `Mcp-Param-*` and other headers, in lower case: as received on the way in, as to be sent on the way out. */
  readonly headers?: Readonly<Record<string, string | string[] | undefined>> | undefined;
}

/** A modern client gets logs only by asking. A legacy one that set no level gets whatever the server sends. */
export function wantsLog(client: Pick<Client, 'era' | 'logLevel'>, params: Json): boolean {
  if (client.logLevel === undefined) return client.era === 'legacy';
  return severity(params.string('level')) >= severity(client.logLevel);
}
