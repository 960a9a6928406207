import type { IncomingMessage, ServerResponse } from 'node:http';
import { type Buffers, Holding, SMALL } from '../../protocol/buffers.ts';
import { MessageBuffer, tooLarge } from '../../protocol/lines.ts';
import type { InvalidMessage } from '../../protocol/messages.ts';
import { sendFault } from './http-reply.ts';
import { noRoomForRequest } from './room.ts';

/** A body up to this many times the limit is read to its end, so that the error has its id and the connection goes on. */
const READ_ON = 4;

/** Gives the text of a body, or why it was not kept. It gives nothing if the client leaves or has to be cut off. */
export function readBody(
  request: IncomingMessage,
  response: ServerResponse,
  limit: number,
  buffers: Buffers,
  onBody: (body: string | InvalidMessage) => void,
): void {
  let size = 0;
  let kept = limit;
  let holding: Holding | undefined;
  const body = new MessageBuffer(() => kept);
  const hold = (): void => {
    if (!holding) request.once('close', () => holding?.release());
    holding ??= new Holding(buffers, () => request.destroy());
    if (size <= kept && holding.grow(size - holding.backlog)) return;
    // From here on only the two ends are kept.
    kept = 0;
    holding.release();
  };
  request.on('data', (chunk: Buffer) => {
    size += chunk.length;
    if (size > SMALL) hold();
    if (size <= limit * READ_ON + 2 ** 24) return body.add(chunk);
    request.removeAllListeners('data').removeAllListeners('end');
    sendFault(response.setHeader('connection', 'close'), 413, tooLarge('', '', limit).error);
  });
  request.on('end', () => {
    holding?.release();
    const text = body.take();
    if (typeof text === 'string') return onBody(text);
    onBody({ ...text, error: size > limit ? tooLarge('', '', limit).error : noRoomForRequest() });
  });
}
