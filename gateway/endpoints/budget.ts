import {
  type BufferBudget,
  type BufferHolder,
  BufferReservation,
  overBudget,
  SMALL_MESSAGE_BYTES,
} from '../../protocol/buffer-budget.ts';
import type { GatewayError } from '../../protocol/errors.ts';
import type { Json } from '../../protocol/json.ts';
import { type Encoded, encodeResponseInParts, encodeResponse } from '../../protocol/messages.ts';
import { failure, type Reply } from '../../protocol/replies.ts';

/** How the endpoints keep requests and answers within `limits.bufferSize`. */

export function requestOverBudget(): GatewayError {
  return overBudget('this request', 'It did not run.');
}

export function answerOverBudget(): GatewayError {
  return overBudget('the answer', 'The call has run.');
}

/** A large request keeps its share of the buffer budget until it is answered. */
export function withinBudget(bufferBudget: BufferBudget, { text }: Json, answer: () => Promise<Reply>): Promise<Reply> {
  if (text.length <= SMALL_MESSAGE_BYTES) return answer();
  const reservation = new BufferReservation(bufferBudget);
  if (!reservation.grow(text.length)) return Promise.resolve(failure(requestOverBudget()));
  return answer().finally(() => reservation.release());
}

/** Encodes the response for `reader`, or an error in its place if the response does not fit the buffer budget. */
export function encodeWithinBudget(bufferBudget: BufferBudget, reader: BufferHolder, id: Json, reply: Reply): Encoded {
  const length = id.text.length + (reply.result ?? reply.error).text.length;
  if (length <= SMALL_MESSAGE_BYTES) return encodeResponse(id, reply);
  return bufferBudget.admits(reader, length)
    ? encodeResponseInParts(id, reply)
    : encodeResponse(id, failure(answerOverBudget()));
}
