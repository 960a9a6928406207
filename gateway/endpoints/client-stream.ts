import type { BufferBudget } from '../../protocol/buffer-budget.ts';
import type { Notify, RequestOrigin } from '../../protocol/call.ts';
import { encodeNotification } from '../../protocol/messages.ts';

/** A stream of messages to a client: a stdio pipe, or one HTTP response. */
export interface ClientStream {
  readonly isOpen: boolean;
  /** Set if the stream is the response to an HTTP request. */
  readonly origin?: RequestOrigin | undefined;
  /** Bytes that the client has not read yet. */
  readonly backlog: number;
  send(text: string): void;
  /** Disconnects a client that has stopped reading. */
  abort(): void;
}

const SKIP_THRESHOLD_BYTES = 1024 * 1024;
const ABORT_THRESHOLD_BYTES = 16 * 1024 * 1024;

/**
 * A server is shared, so it cannot be slowed down for one slow client. That client misses progress and log messages
 * instead, and is disconnected if it leaves too many other notifications unread.
 */
export function notifier(clientStream: ClientStream, bufferBudget: BufferBudget): Notify {
  let unread = 0;
  return (method, params) => {
    const isDroppable = method === 'notifications/progress' || method === 'notifications/message';
    const isBehind = clientStream.backlog > SKIP_THRESHOLD_BYTES;
    if (isBehind && isDroppable) return;
    const text = encodeNotification(method, params);
    unread = isBehind ? unread + text.length : 0;
    if (unread <= ABORT_THRESHOLD_BYTES && bufferBudget.admits(clientStream, text.length, isDroppable))
      clientStream.send(text);
    else if (!isDroppable) clientStream.abort();
  };
}
