import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { textOf } from '../../support/clients.ts';
import {
  initializeParams,
  MODERN,
  modernMeta,
  post,
  postModern,
  rawGateway,
  rawSession,
  rpc,
} from '../../support/raw-client.ts';
import { Sandbox } from '../../support/sandbox.ts';
import { fake } from '../../support/servers.ts';

const REGIONAL = {
  name: 'regional',
  inputSchema: { type: 'object', properties: { region: { type: 'string', 'x-mcp-header': 'Region' } } },
};

let box;
let server;
let served;
let client;
let session;

beforeAll(async () => {
  box = new Sandbox();
  server = fake(box, { tools: ['echo', REGIONAL] });
  box.configure({ s: server.entry });
  [served, client] = await Promise.all([box.serve(), rawGateway(box)]);
  session = await rawSession(served);
});

afterAll(() => box.close());

const echo = (id, text, more) => rpc(id, 'tools/call', { name: 'mcp__s__echo', arguments: { text }, ...more });
const calling = (params) => `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":${params}}`;

describe.each(['stdio', 'http'])('over %s', (transport) => {
  const exchange = async (text) => {
    if (transport === 'http') return (await post(session, text)).answer;
    client.send(text);
    return client.next((message) => !message.method);
  };

  test.each([
    ['a repeated name', calling('{"name":"mcp__s__echo","name":"mcp__s__regional"}'), 1, -32600],
    ['a repeated argument', calling('{"name":"mcp__s__echo","arguments":{"text":"a","t\\u0065xt":"b"}}'), 1, -32600],
    ['a name in another case', calling('{"name":"mcp__s__echo","Name":"regional"}'), 1, -32600],
    ['arguments that are a list', calling('{"name":"mcp__s__echo","arguments":[]}'), 1, -32602],
    ['params that are a list', calling('[]'), 1, -32600],
    ['an unknown tool', calling('{"name":"mcp__s__nothing"}'), 1, -32602],
    ['an unknown method', rpc(1, 'tools/steal'), 1, -32601],
    ['half a message', calling('{"name":'), 1, -32700],
    ['a null id', echo(null, 'a'), null, -32600],
    ['an id that is an object', echo({}, 'a'), null, -32600],
    ['a bare word', 'hello', null, -32700],
    ['an empty batch', '[ ]', null, -32600],
    ['a batch of 101', `[${Array.from({ length: 101 }, (_, id) => echo(id, 'a')).join(',')}]`, null, -32600],
  ])('%s is refused, no server sees it, and the connection goes on', async (_fault, text, id, code) => {
    const before = server.calls().length;
    expect(await exchange(text)).toMatchObject({ id, error: { code } });
    expect(textOf((await exchange(echo(2, 'on'))).result)).toBe('on');
    expect(server.calls()).toHaveLength(before + 1);
  });

  test('a batch gets one answer for each request, and takes no modern one', async () => {
    const batch = [
      echo(1, 'a'),
      rpc(undefined, 'notifications/initialized'),
      '7',
      echo(2, 'b'),
      echo(3, 'c', { _meta: modernMeta() }),
    ];
    const answers = await exchange(`[${batch.join(',')}]`);
    expect(answers.map(({ id, result, error }) => [id, error?.code ?? textOf(result)])).toEqual([
      [1, 'a'],
      [null, -32600],
      [2, 'b'],
      [3, -32600],
    ]);
  });

  test('a byte order mark and CRLF are read past', async () => {
    expect(textOf((await exchange(`\uFEFF${echo(1, 'a')}\r`)).result)).toBe('a');
  });
});

describe('the headers of a modern request', () => {
  const send = (headers) =>
    postModern(
      served,
      'tools/call',
      { name: 'mcp__s__regional', arguments: { region: 'eu' } },
      { headers: { 'mcp-param-region': 'eu', ...headers } },
    );

  test.each([
    { 'mcp-method': undefined },
    { 'mcp-method': 'tools/list' },
    { 'mcp-name': undefined },
    { 'mcp-name': 'regional' },
    { 'mcp-param-region': undefined },
    { 'mcp-param-region': 'us' },
    { 'mcp-protocol-version': undefined },
    { 'mcp-protocol-version': '2025-11-25' },
  ])('must match its body, unlike %o', async (headers) => {
    const before = server.calls().length;
    expect(await send(headers)).toMatchObject({ status: 400, answer: { id: 1, error: { code: -32020 } } });
    expect(server.calls()).toHaveLength(before);
  });

  test('may be in Base64', async () => {
    const { answer } = await send({
      'mcp-name': `=?base64?${btoa('mcp__s__regional')}?=`,
      'mcp-param-region': '=?base64?ZXU=?=',
    });
    expect(JSON.parse(textOf(answer.result))).toMatchObject({ name: 'regional', args: { region: 'eu' } });
  });
});

test('an unknown version is told which one to use', async () => {
  const more = { _meta: { 'io.modelcontextprotocol/protocolVersion': '2099-01-01' } };
  const refused = await postModern(served, 'tools/list', more, { headers: { 'mcp-protocol-version': '2099-01-01' } });
  expect(refused).toMatchObject({
    status: 400,
    answer: { error: { code: -32022, data: { supported: [MODERN], requested: '2099-01-01' } } },
  });
});

test.each(['ping', 'logging/setLevel', 'resources/subscribe', 'tasks/list'])(
  '%s does not exist for a modern client',
  async (method) => {
    expect(await postModern(served, method)).toMatchObject({ status: 404, answer: { error: { code: -32601 } } });
  },
);

test.each([
  ['2024-11-05', '2024-11-05'],
  ['2025-03-26', '2025-03-26'],
  ['1999-01-01', '2025-11-25'],
])('initialize for %s is answered with %s, even after server/discover', async (protocolVersion, agreed) => {
  expect((await client.request('server/discover', { _meta: modernMeta() })).result.supportedVersions).toEqual([MODERN]);
  expect((await client.request('initialize', { ...initializeParams(), protocolVersion })).result.protocolVersion).toBe(
    agreed,
  );
});
