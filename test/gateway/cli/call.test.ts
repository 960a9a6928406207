import { expect, test } from 'vitest';
import { toolsMeant } from '../../../gateway/catalog/tool-lookup.ts';
import { parseArguments, withAssignments } from '../../../gateway/cli/tool-arguments.ts';
import { Json } from '../../../protocol/json.ts';
import { Terminal } from '../../editors/support/terminal.ts';
import { hasProgram } from '../../support/programs.ts';
import { GATEWAY, sandbox } from '../../support/sandbox.ts';
import { fake } from '../../support/servers.ts';

const FIND = {
  name: 'find',
  description: 'Finds things.',
  inputSchema: {
    type: 'object',
    properties: {
      text: { type: 'string', description: 'What to find.' },
      limit: { anyOf: [{ type: 'integer' }, { type: 'null' }], default: 10 },
      exact: { type: 'boolean' },
      tags: { type: 'array', items: { type: 'string' } },
      order: { $ref: '#/$defs/order' },
      any: {},
    },
    required: ['text'],
    $defs: { order: { enum: ['1', 'newest'] } },
  },
};

function argumentsOf(...words) {
  const { base, assignments } = parseArguments(words);
  return withAssignments(base, assignments, Json.of(FIND)).text;
}

test.each([
  [[], '{}'],
  [
    ['text=1.10', 'limit=12345678901234567890', 'exact=true'],
    '{"text":"1.10","limit":12345678901234567890,"exact":true}',
  ],
  [['text={"a":1}=b', 'order=1', 'limit=null'], '{"text":"{\\"a\\":1}=b","order":"1","limit":null}'],
  [['tags=1'], '{"tags":["1"]}'],
  [['tags=a', 'tags=b,c'], '{"tags":["a","b,c"]}'],
  [['tags=["a"]', 'any=3', 'text='], '{"tags":["a"],"any":3,"text":""}'],
  [['{"text":"a=b","limit":1}', 'limit=2', 'any:="3"'], '{"text":"a=b","limit":2,"any":"3"}'],
])('the words %j are the arguments %s', (words, json) => {
  expect(argumentsOf(...words)).toBe(json);
});

test.each([
  [['limit=many'], 'must be of type integer or null'],
  [['text=a', 'text=b'], 'given twice'],
  [['any:=x'], 'not valid JSON'],
  [['[1]'], 'key=value'],
  [['text=a', 'b'], 'key=value'],
])('the words %j are refused', (words, reason) => {
  expect(() => argumentsOf(...words)).toThrow(reason);
});

test("a tool is found under every editor's form of its name", () => {
  const tool = (server, name) => [`mcp__${server}__${name}`, { server, name, alias: name }];
  const tools = [tool('my-files', 'read_file'), tool('my-files', 'status'), tool('git', 'status')];
  const meant = (typed) => toolsMeant(typed, tools).map(([name]) => name);
  const forms = [
    ['read_file', 'my-files.read_file', 'my-files/read_file', 'my-files__read_file', 'mcp:my-files:read_file'],
    ['mcp__gateway__mcp__my-files__read_file', 'mcp__gateway__my_files__read_file', 'mcp_gateway_my-files__read_file'],
    ['gateway_my-files__read_file', 'gateway.my-files__read_file', 'gateway - my-files__read_file (MCP)'],
  ].flat();
  for (const form of forms) expect(meant(form), form).toEqual(['mcp__my-files__read_file']);
  expect([meant('status').length, meant('file'), meant('git.read_file')]).toEqual([2, [], []]);
});

test('call and describe take short names, and suggest the nearest', async () => {
  const box = sandbox();
  const [one, two] = [fake(box, { tools: [FIND, 'echo'] }), fake(box, { tools: ['echo'] })];
  box.configure({ one: one.entry, two: { ...two.entry, disabledTools: ['echo'] } });
  expect((await box.run(['call', 'find', 'text=5', 'limit=5'])).code).toBe(0);
  expect(one.calls()).toMatchObject([{ name: 'find', arguments: { text: '5', limit: 5 } }]);
  expect(await box.run(['call', 'echo'])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('one.echo, two.echo'),
  });
  expect(await box.run(['call', 'one.fnd', '--json'])).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('"code":-32602'),
    stderr: expect.stringContaining('Did you mean one.find?'),
  });
  expect((await box.run(['describe', 'one.find'])).stdout).toMatch(
    /Finds things.*text \(string, required\)\n +What to find.*limit \(integer or null, default 10\).*"1" \| "newest"/s,
  );
});

test('a command gets the whole result, whatever maxResult says', async () => {
  const box = sandbox();
  box.configure({ s: { ...fake(box).entry, maxResult: '1KB' } });
  const text = 'x'.repeat(5000);
  expect((await box.run(['call', 's.echo', `text=${text}`])).stdout).toBe(`${text}\n`);
});

test.skipIf(!hasProgram('tmux'))('on a terminal it asks, and in a script it does not', async () => {
  const box = sandbox();
  const server = fake(box);
  box.write('policy.json', {});
  box.configure({ s: server.entry });
  const script = await box.run(['call', 's.echo', 'text=piped'], { input: 'o\n' });
  expect(script).toMatchObject({ code: 1, stderr: expect.stringContaining('gateway approve') });
  for (const [answer, shown] of [
    ['n', /It did not run.\nexit 1/],
    ['o', /\nsaid-o\nexit 0/],
  ]) {
    const command = [process.execPath, GATEWAY, 'call', 's.echo', `text=said-${answer}`];
    const terminal = new Terminal(box, ['sh', '-c', '"$@"; echo "exit $?"', 'sh', ...command]);
    await terminal.shows(/text: "said-.*\[o\]nce/s);
    terminal.press(answer, 'Enter');
    await terminal.shows(shown);
  }
  expect(server.calls().map((call) => call.arguments.text)).toEqual(['said-o']);
});
