import type { RequestListener, Server } from 'node:http';

/** Requests wait no longer than this, even if connections go on arriving. */
const MAX_WAIT_MS = 250;

/**
 * Node accepts one connection in each turn of the event loop. On a busy gateway a turn is long, so the last of a hundred
 * new connections would wait for seconds. Therefore, while connections keep arriving, the requests of older connections
 * wait, which keeps the turns short.
 */
export function serveAfterAccepting(server: Server, handle: RequestListener, maxWaitMs = MAX_WAIT_MS): void {
  const waiting: (() => void)[] = [];
  let isAccepting = false;
  let hasAcceptedThisTurn = false;

  function serveWaiting(): void {
    for (const serve of waiting.splice(0)) serve();
  }

  /** The time counts from the end of the first turn, which is still a long one. */
  function endTurn(deadline = performance.now() + maxWaitMs): void {
    isAccepting = hasAcceptedThisTurn && performance.now() < deadline;
    hasAcceptedThisTurn = false;
    if (isAccepting) setImmediate(endTurn, deadline);
    else serveWaiting();
  }

  server.on('connection', () => {
    if (!isAccepting) setImmediate(endTurn);
    isAccepting = hasAcceptedThisTurn = true;
  });
  server.on('request', (request, response) => {
    const { socket } = response;
    // A connection's first request never waits, because its client may close its side at once.
    if (isAccepting && socket && socket.bytesWritten > 0)
      return void waiting.push(() => socket.destroyed || handle(request, response));
    // A pipelined request has no socket yet. It must not overtake the one before it, and only serving it lets Node slow
    // its client down.
    if (!socket) serveWaiting();
    handle(request, response);
  });
}
