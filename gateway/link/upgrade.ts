import type { Socket } from 'node:net';

const END_OF_HEAD = '\r\n\r\n';
const MAX_HEAD_BYTES = 16_384;
const TIMEOUT_MS = 4000;

export interface UpgradeAnswer {
  status: number;
  /** The names of its headers, in lower case. */
  headers: string[];
}

/**
 * Asks for an HTTP upgrade, and leaves the socket paused just after the answer's head. Resolves with undefined if no answer
 * comes. Node's HTTP client would take a tenth of a link's start and of its memory.
 */
export function requestUpgrade(
  socket: Socket,
  path: string,
  headers: Record<string, string>,
): Promise<UpgradeAnswer | undefined> {
  const lines = Object.entries({ host: 'localhost', connection: 'upgrade', ...headers }).map(
    ([name, value]) => `${name}: ${value}`,
  );
  socket.write([`GET ${path} HTTP/1.1`, ...lines].join('\r\n') + END_OF_HEAD);
  return new Promise((resolve) => {
    let received = Buffer.alloc(0);
    const timer = setTimeout(() => socket.destroy(), TIMEOUT_MS);
    const onClose = (): void => {
      clearTimeout(timer);
      resolve(undefined);
    };
    const onData = (chunk: Buffer): void => {
      received = Buffer.concat([received, chunk]);
      const end = received.indexOf(END_OF_HEAD);
      if (end < 0 && received.length > MAX_HEAD_BYTES) socket.destroy();
      if (end < 0) return;
      clearTimeout(timer);
      socket
        .off('data', onData)
        .off('close', onClose)
        .pause()
        .unshift(received.subarray(end + END_OF_HEAD.length));
      const [first = '', ...rest] = received.toString('latin1', 0, end).toLowerCase().split('\r\n');
      resolve({ status: Number(first.split(' ')[1]), headers: rest.map((line) => line.split(':')[0] as string) });
    };
    socket.on('data', onData).on('close', onClose);
  });
}
