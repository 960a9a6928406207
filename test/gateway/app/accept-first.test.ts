import { once } from 'node:events';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { describe, expect, onTestFinished, test } from 'vitest';
import { serveAfterAccepting } from '../../../gateway/app/accept-first.ts';
import { sandbox } from '../../support/sandbox.ts';
import { listen } from '../../support/scripted-remote.ts';

const BURST = 40;
const get = (path) => `GET ${path} HTTP/1.1\r\nHost: localhost\r\n\r\n`;

/** `served` has each request's path, and how many connections of a burst had been accepted by then. */
async function setUp(maxWaitMs) {
  const [server, served] = [createServer(), []];
  let accepted = -1;
  server.on('connection', () => accepted++);
  const handle = ({ url }, response) => (served.push([url, accepted]), response.end());
  serveAfterAccepting(server, handle, maxWaitMs);
  const port = await listen(sandbox(), server);
  const open = () => {
    const socket = connect(port, '127.0.0.1');
    onTestFinished(() => socket.destroy());
    return socket;
  };
  const older = open();
  older.write(get('/first'));
  await once(older, 'data');
  served.length = 0;

  /** Sends this on the older connection once the first connection of a burst has been accepted. */
  const duringBurst = async (requests) => {
    Array.from({ length: BURST }, open);
    await once(server, 'connection');
    older.write(requests);
    await once(older, 'data');
  };
  return { served, open, duringBurst };
}

// Only Linux is known to have a connection ready for the server as soon as `connect` returns.
describe.runIf(process.platform === 'linux')('during a burst of connections', () => {
  test("an older connection's request waits until all are accepted", async () => {
    const { served, duringBurst } = await setUp(60_000);
    await duringBurst(get('/a'));
    expect(served).toEqual([['/a', BURST]]);
  });

  test('it waits no longer than the limit', async () => {
    const { served, duringBurst } = await setUp(0);
    await duringBurst(get('/a'));
    expect(served[0][1]).toBeLessThan(BURST);
  });

  test('pipelined requests do not wait, and keep their order', async () => {
    const { served, duringBurst } = await setUp(60_000);
    await duringBurst(get('/a') + get('/b') + get('/c'));
    expect(served.map(([path]) => path)).toEqual(['/a', '/b', '/c']);
    expect(served[2][1]).toBeLessThan(BURST);
  });

  test('a client that sends one request and closes its side is answered', async () => {
    const { open } = await setUp(60_000);
    const answers = await Promise.all(Array.from({ length: BURST }, () => text(open().end(get('/a')))));
    expect(answers.filter((answer) => answer.startsWith('HTTP/1.1 200'))).toHaveLength(BURST);
  });
});
