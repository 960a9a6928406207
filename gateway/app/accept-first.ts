import type { RequestListener, Server } from 'node:http';

/** Requests wait for at most this many new connections, so that a flood of connections cannot hold them up. */
const MAX_CONNECTIONS_IN_A_ROW = 256;

/**
 * Node accepts one connection in each turn of the event loop. On a busy gateway a turn is long, so the last of a hundred
 * new connections would wait for seconds. Therefore, while connections keep arriving, requests wait and turns are short.
 */
export function serveAfterAccepting(server: Server, handle: RequestListener): void {
  let waiting: (() => void)[] | undefined;
  let accepted = 0;

  function endTurn(acceptedBefore: number): void {
    if (accepted > acceptedBefore && accepted < MAX_CONNECTIONS_IN_A_ROW) return void setImmediate(endTurn, accepted);
    const due = waiting ?? [];
    waiting = undefined;
    accepted = 0;
    for (const serve of due) serve();
  }

  server.on('connection', () => {
    if (accepted++ > 0) return;
    waiting = [];
    setImmediate(endTurn, 0);
  });
  server.on('request', (request, response) => {
    if (waiting) waiting.push(() => request.socket.destroyed || handle(request, response));
    else handle(request, response);
  });
}
