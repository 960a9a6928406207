import { createServer } from 'node:http';
import { toNodeHandler } from '@modelcontextprotocol/node';
import { McpServer as LegacyServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import { createMcpHandler, McpServer } from '@modelcontextprotocol/server';
import { expect, test } from 'vitest';
import { connect, textOf } from '../support/clients.ts';
import { sandbox } from '../support/sandbox.ts';
import { listen, scriptedRemote } from '../support/scripted-remote.ts';

async function clientOf(box, url) {
  box.configure({ one: { url } }, { limits: { discoveryWait: '50s' } });
  return connect(box, { to: await box.serve() });
}

test('a server with no sessions that changes its era between two calls is greeted again', async () => {
  const box = sandbox();
  const ran = [];
  const build = (Server, era) => {
    const server = new Server({ name: era, version: '1' });
    server.registerTool('run', {}, () => (ran.push(era), { content: [] }));
    return server;
  };
  const handlers = {
    modern: toNodeHandler(createMcpHandler(() => build(McpServer, 'modern'), { legacy: 'reject' })),
    async legacy(request, response) {
      const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
      await build(LegacyServer, 'legacy').connect(transport);
      await transport.handleRequest(request, response);
    },
  };
  let deployed = 'legacy';
  const port = await listen(
    box,
    createServer((...exchange) => void handlers[deployed](...exchange)),
  );
  const client = await clientOf(box, `http://127.0.0.1:${port}/mcp`);
  for (deployed of ['legacy', 'modern', 'legacy']) await client.call('mcp__one__run');
  expect(ran).toEqual(['legacy', 'modern', 'legacy']);
});

test("a call's own error is not taken for a change of era", async () => {
  const box = sandbox();
  const remote = await scriptedRemote(box);
  const error = { code: -32000, message: 'Unsupported protocol version: TLS 1.0' };
  remote.intercept = ({ id, method }, response) =>
    method === 'tools/call' && response.writeHead(400).end(JSON.stringify({ jsonrpc: '2.0', id, error }));
  await expect((await clientOf(box, remote.url)).call('mcp__one__run')).rejects.toThrow('TLS 1.0');
  expect(remote.count('tools/call')).toBe(1);
});

test('Retry-After may be a date', async () => {
  const box = sandbox();
  const remote = await scriptedRemote(box);
  remote.intercept = ({ method }, response) =>
    method === 'tools/call' &&
    response.writeHead(429, { 'retry-after': new Date(Date.now() + 555_000).toUTCString() }).end();
  expect(textOf(await (await clientOf(box, remote.url)).call('mcp__one__run'))).toMatch(/in 5\d\d s/);
});
