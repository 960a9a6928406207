import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { textOf } from '../../support/clients.ts';
import { initializeParams, post, rawGateway, rawSession, rpc } from '../../support/raw-client.ts';
import { askingServer, verbatimServer } from '../../support/relay-servers.ts';
import { Sandbox, sandbox } from '../../support/sandbox.ts';

const TOO_LONG = 'x'.repeat(100_000);

const limitOf = ({ error }) => error?.data['gateway/error'].limit;
const calling = (id, tool, input) => rpc(id, 'tools/call', { name: `mcp__s__${tool}`, arguments: input });

describe.each(['stdio', 'http'])('past a limit over %s', (transport) => {
  let box;
  let server;
  let asker;
  let send;
  let exchange;

  beforeAll(async () => {
    box = new Sandbox();
    [server, asker] = [verbatimServer(box), askingServer(box)];
    box.configure(
      { s: server.entry, asker: asker.entry },
      { limits: { messageSize: '64KiB', nesting: 16, callsInFlight: 2 } },
    );
    const capabilities = { elicitation: {} };
    if (transport === 'stdio') {
      const client = await rawGateway(box, { capabilities });
      ({ send } = client);
      exchange = (text) => (send(text), client.answerTo(JSON.parse(text).id));
    } else {
      const session = await rawSession(await box.serve(), capabilities);
      send = (text) => post(session, text);
      exchange = async (text) => (await send(text)).answer;
    }
  });

  afterAll(() => box.close());

  const goesOn = async () => {
    const { result } = await exchange(calling('on', 'pid'));
    expect(Number(textOf(result))).toBe(server.starts().at(-1));
    return textOf(result);
  };

  test.each([
    ['a large request', 'messageSize', calling(1, 'echo', { text: TOO_LONG })],
    ['a large result', 'messageSize', calling(1, 'large', { size: TOO_LONG.length })],
    ['a deep request', 'nesting', calling(1, 'echo', { text: JSON.parse(`${'['.repeat(14)}${']'.repeat(14)}`) })],
  ])('%s gets an error that names %s, and both connections go on', async (_what, limit, text) => {
    const pid = await goesOn();
    expect(limitOf(await exchange(text))).toBe(limit);
    expect(await goesOn()).toBe(pid);
  });

  test('a large answer to a question is an error for the server, which is not left waiting', async () => {
    const asking = exchange(rpc(1, 'tools/call', { name: 'mcp__asker__ask', arguments: { message: 'Sure?' } }));
    const answer = JSON.stringify({
      jsonrpc: '2.0',
      id: 'gateway-1',
      result: { action: 'accept', content: { text: TOO_LONG } },
    });
    await expect.poll(async () => (await send(answer), asker.events('answer'))).toHaveLength(1);
    expect(textOf((await asking).result)).toContain('limits.messageSize');
  });

  test('one call too many is refused until another ends', async () => {
    const hanging = [1, 2].map((id) => send(calling(id, 'hang')));
    await expect.poll(() => server.calls().filter(({ name }) => name === 'hang')).toHaveLength(2);
    expect(limitOf(await exchange(calling(3, 'pid')))).toBe('callsInFlight');
    for (const requestId of [1, 2]) await send(rpc(undefined, 'notifications/cancelled', { requestId }));
    await Promise.all(hanging);
    await expect.poll(() => server.received('notifications/cancelled')).toHaveLength(2);
    await goesOn();
  });
});

test('one session too many is refused until another is deleted or expires', async () => {
  const served = await sandbox()
    .configure({}, { limits: { sessions: 2, sessionTimeout: '1s' } })
    .serve();
  const open = () => post(served, rpc(1, 'initialize', initializeParams()));
  const hold = (session) => fetch(session.url, { headers: { ...session.headers, accept: 'text/event-stream' } });
  const kept = await rawSession(served);
  const streams = [await hold(kept)];
  const deleted = await rawSession(served);
  streams.push(await hold(deleted));
  const refused = await open();
  expect([refused.status, limitOf(refused.answer)]).toEqual([503, 'sessions']);

  await fetch(deleted.url, { method: 'DELETE', headers: deleted.headers });
  const left = await rawSession(served);
  expect((await post(left, rpc(1, 'ping'))).status).toBe(200);
  await expect.poll(async () => (await open()).status).toBe(200);
  const statuses = await Promise.all(
    [kept, deleted, left].map(async (session) => (await post(session, rpc(1, 'ping'))).status),
  );
  expect(statuses).toEqual([200, 404, 404]);
  await Promise.all(streams.map(({ body }) => body.cancel()));
});

describe('a client that does not read', () => {
  const FLOOD = { count: 600, size: 50_000 };

  test('misses logs over HTTP, but gets its result, and holds nobody up', async () => {
    const box = sandbox();
    const served = await box.configure({ s: verbatimServer(box).entry }).serve();
    const [slow, other] = await Promise.all([rawSession(served), rawSession(served)]);
    const response = await fetch(slow.url, {
      method: 'POST',
      headers: { ...slow.headers, 'content-type': 'application/json' },
      body: calling(1, 'flood', FLOOD),
    });
    await post(slow, calling(2, 'pid'));
    expect(textOf((await post(other, calling(1, 'echo', { text: 'on' }))).answer.result)).toBe('on');
    const events = (await response.text()).match(/(?<=^data: ).*/gm);
    expect(textOf(JSON.parse(events.at(-1)).result)).toBe('flooded');
    expect(events.length).toBeLessThan(FLOOD.count / 2);
  });

  test('has no more of its requests read over stdio until it does', async () => {
    const box = sandbox();
    const server = verbatimServer(box);
    const client = await rawGateway(box.configure({ s: server.entry }));
    client.child.stdout.pause();
    const large = client.call('mcp__s__large', { size: 10_000_000 });
    await expect.poll(() => client.child.stdout.readableLength).toBeGreaterThan(10_000);
    const next = client.call('mcp__s__echo', { text: 'later' });
    await new Promise((resolve) => setTimeout(resolve, 300));
    expect(server.calls()).toHaveLength(1);
    client.child.stdout.resume();
    expect([textOf((await large).result).length, textOf((await next).result)]).toEqual([10_000_000, 'later']);
  });
});

test('a null requestState does not get past the limit on calls', async () => {
  const box = sandbox();
  const server = verbatimServer(box);
  const client = await rawGateway(box.configure({ s: server.entry }, { limits: { callsInFlight: 1 } }));
  void client.call('mcp__s__hang');
  await expect.poll(server.calls).toHaveLength(1);
  expect(limitOf(await client.call('mcp__s__pid', {}, { requestState: null }))).toBe('callsInFlight');
});
