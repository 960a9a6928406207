import { expect, test } from 'vitest';
import { connect, textOf } from '../support/clients.ts';
import { sandbox } from '../support/sandbox.ts';
import { scriptedRemote } from '../support/scripted-remote.ts';

async function callThrough(box, remote) {
  box.configure({ remote: { url: remote.url } }, { limits: { discoveryWait: '50s' } });
  const client = await connect(box, { to: await box.serve() });
  return textOf(await client.call('mcp__remote__run'));
}

test("a session's first request waits for its standing stream to open", async () => {
  const box = sandbox();
  const remote = await scriptedRemote(box);
  const open = new Set();
  const early = [];
  remote.intercept = ({ method }, response, { headers }) => {
    const session = headers['mcp-session-id'];
    if (method.startsWith('tools/') && !open.has(session)) early.push(method);
    if (method !== 'GET') return false;
    return setTimeout(() => {
      open.add(session);
      response.writeHead(200, { 'content-type': 'text/event-stream' }).flushHeaders();
    }, 30);
  };
  expect(await callThrough(box, remote)).toBe('ran');
  expect(early).toEqual([]);
});

test('a standing stream that never opens does not stop calls', async () => {
  const box = sandbox();
  const remote = await scriptedRemote(box);
  remote.intercept = ({ method }) => method === 'GET';
  expect(await callThrough(box, remote)).toBe('ran');
});
