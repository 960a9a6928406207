import { type Buffers, type Holder, Holding, noRoom, SMALL } from '../../protocol/buffers.ts';
import type { GatewayError } from '../../protocol/errors.ts';
import type { Json } from '../../protocol/json.ts';
import { encodeResponse } from '../../protocol/messages.ts';
import { failure, type Reply } from '../../protocol/replies.ts';

/** How the endpoints keep requests and answers within `limits.bufferSize`. */

export function noRoomForRequest(): GatewayError {
  return noRoom('this request', 'It did not run.');
}

export function noRoomForAnswer(): GatewayError {
  return noRoom('the answer', 'The call has run.');
}

/** A request keeps its room until it is answered. */
export function inRoom(buffers: Buffers, { text }: Json, answer: () => Promise<Reply>): Promise<Reply> {
  if (text.length <= SMALL) return answer();
  const holding = new Holding(buffers);
  if (!holding.grow(text.length)) return Promise.resolve(failure(noRoomForRequest()));
  return answer().finally(() => holding.release());
}

/** The text to send to that reader: the answer, or else an error in its place. */
export function fitted(buffers: Buffers, reader: Holder, id: Json, reply: Reply): string {
  const text = encodeResponse(id, reply);
  const fits = text.length <= SMALL || buffers.admits(reader, text.length);
  return fits ? text : encodeResponse(id, failure(noRoomForAnswer()));
}
