import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { verifyClient, verifyServer } from '../../system/peer-proof.ts';

/** Both ends of a connection, and everything that each has received. */
async function pair() {
  const listener = createServer().listen(0, '127.0.0.1');
  await once(listener, 'listening');
  const client = connect(listener.address().port, '127.0.0.1');
  const [server] = await once(listener, 'connection');
  listener.close();
  const received = { client: [], server: [] };
  for (const [name, socket] of Object.entries({ client, server })) {
    socket.on('error', () => {}).on('data', (chunk) => received[name].push(chunk));
    onTestFinished(() => socket.destroy());
  }
  return { client, server, received };
}

test('two ends with the same key accept each other, and never send the key', async () => {
  const { client, server, received } = await pair();
  expect(await Promise.all([verifyClient(server, 'the key'), verifyServer(client, 'the key')])).toEqual([true, true]);
  expect(Buffer.concat([...received.client, ...received.server]).includes('the key')).toBe(false);
});

test('a client with another key is refused, and gets no proof', async () => {
  const { client, server, received } = await pair();
  const accepted = verifyServer(client, 'another key');
  expect(await verifyClient(server, 'the key')).toBe(false);
  server.end();
  expect(await accepted).toBe(false);
  expect(Buffer.concat(received.client)).toHaveLength(32);
});

test('a client that starts with HTTP is refused', async () => {
  const { client, server } = await pair();
  client.write(`POST /api/stop HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\ncontent-length: 0\r\n\r\n`);
  expect(await verifyClient(server, 'the key')).toBe(false);
});

test("a server that returns the client's own proof is refused", async () => {
  const { client, server } = await pair();
  server.on('data', (answer) => server.write(answer.subarray(32))).write(Buffer.alloc(32));
  expect(await verifyServer(client, 'the key')).toBe(false);
});

test('a recording of either end is refused', async () => {
  const first = await pair();
  await Promise.all([verifyClient(first.server, 'the key'), verifyServer(first.client, 'the key')]);

  const second = await pair();
  second.client.write(Buffer.concat(first.received.server));
  expect(await verifyClient(second.server, 'the key')).toBe(false);

  const third = await pair();
  const recording = Buffer.concat(first.received.client);
  third.server.once('data', () => third.server.write(recording.subarray(32))).write(recording.subarray(0, 32));
  expect(await verifyServer(third.client, 'the key')).toBe(false);
});
