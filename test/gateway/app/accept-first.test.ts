import { once } from 'node:events';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { expect, test } from 'vitest';
import { serveAfterAccepting } from '../../../gateway/app/accept-first.ts';
import { sandbox } from '../../support/sandbox.ts';
import { listen } from '../../support/scripted-remote.ts';

/** Opens this many connections at once, each with a request. Gives how many had been accepted as each was served. */
async function burst(size) {
  const server = createServer();
  const acceptedWhenServed = [];
  let accepted = 0;
  server.on('connection', () => accepted++);
  serveAfterAccepting(server, (_request, response) => {
    acceptedWhenServed.push(accepted);
    response.end();
  });
  const port = await listen(sandbox(), server);
  const sockets = Array.from({ length: size }, () => connect(port, '127.0.0.1'));
  for (const socket of sockets) socket.write('GET / HTTP/1.1\r\nHost: localhost\r\n\r\n');
  await Promise.all(sockets.map((socket) => once(socket, 'data').then(() => socket.destroy())));
  return acceptedWhenServed;
}

test('a burst of connections is accepted before its requests are served', async () => {
  expect(await burst(40)).toEqual(Array(40).fill(40));
});

// Other systems may queue fewer connections than this.
test.runIf(process.platform === 'linux')('a flood of connections does not hold up requests until it ends', async () => {
  const acceptedWhenServed = await burst(400);
  expect(acceptedWhenServed).toHaveLength(400);
  expect(acceptedWhenServed[0]).toBe(256);
});
