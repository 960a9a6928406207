import { createServer } from 'node:http';
import { describe, expect, test } from 'vitest';
import { connect, refusalOf, textOf } from '../support/clients.ts';
import { sandbox } from '../support/sandbox.ts';
import { listen, scriptedRemote } from '../support/scripted-remote.ts';
import { sdkScript } from '../support/servers.ts';

describe('a remote server', () => {
  test('that restarts and answers 404 or 400 gets one new session, and each call runs once', async () => {
    const box = sandbox();
    const remotes = {
      a: await scriptedRemote(box),
      b: await scriptedRemote(box, { unknownSession: [400, 'Bad Request: No valid session ID provided'] }),
    };
    box.configure({ a: { url: remotes.a.url }, b: { url: remotes.b.url } });
    const client = await connect(box);
    for (const [name, remote] of Object.entries(remotes)) {
      await client.call(`mcp__${name}__run`, { number: -1 });
      const sessions = remote.count('initialize');
      remote.sessions.clear();
      const numbers = Array.from({ length: 20 }, (_, number) => number);
      const results = await Promise.all(numbers.map((number) => client.call(`mcp__${name}__run`, { number })));
      expect(results.map(textOf)).toEqual(numbers.map(() => 'ran'));
      expect(remote.count('initialize')).toBe(sessions + 1);
      expect(remote.ran.map(({ number }) => number).toSorted((x, y) => x - y)).toEqual([-1, ...numbers]);
    }
  });

  test('never gets a call again that may have run, and only one retry of a call that did not', async () => {
    const box = sandbox();
    const remote = await scriptedRemote(box);
    box.configure({ one: { url: remote.url } });
    const client = await connect(box);
    const faults = [
      [(response) => response.destroy(), 1, /may have run/],
      [(response) => response.writeHead(200, { 'content-type': 'text/event-stream' }).end(), 1, /may have run/],
      [(response) => response.writeHead(502).end('<html>Bad gateway</html>'), 1, /HTTP 502/],
      [(response) => response.writeHead(429, { 'retry-after': '3' }).end(), 1, /in 3 s/],
      [(response) => response.writeHead(401).end(), 1, /401/],
      [(response) => response.writeHead(404).end(), 2, /session/],
    ];
    for (const [fail, sent, text] of faults) {
      const before = remote.count('tools/call');
      remote.intercept = ({ method }, response) => method === 'tools/call' && (fail(response), true);
      expect(textOf(await client.call('mcp__one__run'))).toMatch(text);
      expect(remote.count('tools/call') - before, String(text)).toBe(sent);
    }
    remote.intercept = undefined;
    expect(textOf(await client.call('mcp__one__run'))).toBe('ran');
  });

  test('gets its headers on every request, and its session is ended when idle', async () => {
    const box = sandbox();
    const remote = await scriptedRemote(box);
    box.configure({ one: { url: remote.url, headers: { 'X-Key': 'Key ${KEY}' }, idleTimeout: '100ms' } });
    const client = await connect(box, { env: { KEY: 'abc' } });
    await client.call('mcp__one__run');
    await expect.poll(() => remote.sessions.size).toBe(0);
    expect(new Set(remote.seen.map(({ headers }) => headers['x-key']))).toEqual(new Set(['Key abc']));
    expect(textOf(await client.call('mcp__one__run'))).toBe('ran');
  });

  test('is reached by the transport that "type" names, or else the one that works', async () => {
    const box = sandbox();
    const [sse, modern] = await Promise.all([
      box.listening([sdkScript('legacy'), '--sse']),
      box.listening([sdkScript('modern'), '--http']),
    ]);
    const page = await listen(
      box,
      createServer((_request, response) => response.end('<html>Hello</html>')),
    );
    box.configure({
      detected: { url: sse.url },
      named: { url: sse.url, type: 'sse' },
      misnamed: { url: sse.url, type: 'http' },
      modern: { url: modern.url },
      page: { url: `http://127.0.0.1:${page}/` },
    });
    const client = await connect(box);
    const reached = async () => [...new Set((await client.toolNames()).map((name) => name.split('__')[1]))];
    await expect.poll(reached).toEqual(['detected', 'modern', 'named']);
    expect(textOf(await client.call('mcp__misnamed__any'))).toMatch(/HTTP 405/);
    expect(textOf(await client.call('mcp__page__any'))).toMatch(/no MCP message. Check its "url"/);

    modern.child.kill();
    await modern.child.exited;
    const name = (await client.toolNames()).find((one) => one.startsWith('mcp__modern__'));
    const result = await client.call(name);
    expect([refusalOf(result), textOf(result)]).toEqual([
      'SERVER_UNAVAILABLE',
      expect.stringContaining('cannot be reached'),
    ]);
  });
});
