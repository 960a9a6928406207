import type { Server } from 'node:http';
import type { Socket } from 'node:net';

export interface IdleLimits {
  /** How many connections may be idle. Connections with a request or a stream in progress do not count. */
  maxIdle: number;
  /** How long a new connection may stay silent. After its first request, the server's keep-alive timeout applies. */
  firstRequestTimeoutMs: number;
  sweepIntervalMs: number;
}

const DEFAULT_LIMITS: IdleLimits = { maxIdle: 1024, firstRequestTimeoutMs: 60_000, sweepIntervalMs: 1000 };

/**
 * Keeps idle connections from using up the process's memory and file descriptors. A socket has a timeout exactly while
 * it is idle: this sets one until the first request, and Node sets one between requests.
 */
export function limitIdleConnections(server: Server, sockets: ReadonlySet<Socket>, limits = DEFAULT_LIMITS): void {
  server.on('connection', (socket) => socket.setTimeout(limits.firstRequestTimeoutMs));
  server.prependListener('request', ({ socket }) => {
    if (socket.timeout) socket.setTimeout(0);
  });

  /** How much each idle socket had read at the last sweep. One that has read more since then is in use. */
  let seen = new Map<Socket, number>();
  /** Runs only while there are too many connections. */
  let timer: NodeJS.Timeout | undefined;
  const sweep = (): void => {
    const idle = sockets.size > limits.maxIdle ? [...sockets].filter((socket) => socket.timeout) : [];
    const quiet = idle.filter((socket) => seen.get(socket) === socket.bytesRead);
    // Connections that never sent anything go first, and then the oldest.
    quiet.sort((one, other) => Math.sign(one.bytesRead) - Math.sign(other.bytesRead));
    for (const socket of quiet.slice(0, Math.max(0, quiet.length - limits.maxIdle))) socket.destroy();
    seen = new Map(idle.map((socket) => [socket, socket.bytesRead]));
    timer = sockets.size > limits.maxIdle ? timer?.refresh() : undefined;
  };
  server.on('connection', () => {
    if (sockets.size >= limits.maxIdle) timer ??= setTimeout(sweep, limits.sweepIntervalMs).unref();
  });
  server.once('close', () => clearTimeout(timer));
}
