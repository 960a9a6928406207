import { chmodSync, existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { TOOL_OPERATIONS } from '../../../gateway/admin/operations/tools.ts';
import { connect, refusalOf } from '../../support/clients.ts';
import { inProcessGateway } from '../../support/in-process.ts';
import { sandbox } from '../../support/sandbox.ts';
import { fake } from '../../support/servers.ts';

const TOOLS = ['get_a', 'get_b', 'delete_a'];

/** `run` runs an admin operation, and `offered` gives the own names of the tools that an editor then sees. */
async function scene({ entry = {}, rules = [], prepare } = {}) {
  const box = sandbox();
  const server = fake(box, { tools: TOOLS });
  box.write('policy.json', typeof rules === 'string' ? rules : { 'mcp::call': rules });
  box.configure({ s: { ...server.entry, ...entry } });
  await prepare?.(box, server);
  const { admin, connect: open } = await inProcessGateway(box);
  const caller = { user: 'person', teams: [], env: box.env, workspace: box.workspace };
  const run = (name, input) =>
    TOOL_OPERATIONS[name].run({ services: admin, caller, isOperator: true }, { server: 's', ...input });
  const client = await open();
  const offered = async () => (await client.toolNames()).map((name) => name.split('__')[2]);
  return { box, run, client, offered };
}

test('the commands apply at once, say what changed, and keep comments', async () => {
  const box = sandbox();
  box.write('policy.json', '{\n  // My rules.\n  "mcp::call": []\n}\n');
  const { command, args } = fake(box, { tools: TOOLS }).entry;
  const text = `{
  "servers": {
    // Mine.
    "s": {
      "command": ${JSON.stringify(command)}, // Node.
      "args": ${JSON.stringify(args)}
    }
  }
}\n`;
  box.configure({}).write('servers.json', text);
  const client = await connect(box);
  const run = async (...words) => (await box.run(words)).stderr;
  expect(await run('disable', 's', 'get_*')).toMatch(
    /^Disabled the tools matching "get_\*".*servers.json.*get_a, get_b/s,
  );
  expect(await client.toolNames()).toEqual(['mcp__s__delete_a']);
  expect(refusalOf(await client.call('mcp__s__delete_a'))).toBe('APPROVAL_REQUIRED');
  expect(await run('allow', 's.delete_a')).toMatch(/^Allowed the tool "delete_a".*policy.json/);
  expect((await client.call('mcp__s__delete_a')).isError).toBeUndefined();
  expect(await box.json(['disable', 's'])).toMatchObject({ outcome: 'changed', tool: null });
  expect(await client.toolNames()).toEqual([]);
  expect(JSON.stringify(await box.json(['audit', '--admin']))).toMatch(/server.disable.*policy.allow.*delete_a/);
  expect(await run('disable', 's')).toContain('Nothing to change');
  await run('enable', 's');
  await run('enable', 's', 'get_*');
  expect([box.read('servers.json'), box.read('policy.json')]).toEqual([text, expect.stringContaining('// My rules.')]);
});

test.each([
  { disabledTools: ['get_a', 'get_b'] },
  { disabledTools: ['get_*'] },
  { includeTools: ['delete_a'] },
  { tools: { 'get_*': { disabled: true }, get_a: { disabled: true, description: 'Kept.' } } },
])('enable switches on one tool, and disable with a glob undoes that, in an entry with %j', async (entry) => {
  const { run, offered } = await scene({ entry });
  expect(await run('switch', { tool: 'get_a', enabled: true })).toMatchObject({ outcome: 'changed', tools: ['get_a'] });
  expect(await offered()).toEqual(['get_a', 'delete_a']);
  expect(await run('switch', { tool: 'get_*', enabled: false })).toMatchObject({ tools: ['get_a'] });
  expect(await offered()).toEqual(['delete_a']);
});

test('a mistyped name is refused with the nearest one, and an offered name is understood', async () => {
  const { run, box } = await scene({ entry: { tools: { get_a: { name: 'first' } } } });
  const before = box.read('servers.json');
  await expect(run('switch', { tool: 'delet_a', enabled: false })).rejects.toThrow('nearest is "delete_a"');
  await expect(run('allow', { server: 'ss' })).rejects.toThrow('nearest is "s"');
  expect(box.read('servers.json')).toBe(before);
  expect(await run('switch', { tool: 'mcp__s__first', enabled: false })).toMatchObject({ tool: 'get_a' });
});

test("a project's entry stays as trusted as it was, and its rule stays out of shared files", async () => {
  const prepare = async (box, { entry }) => {
    const file = join(box.workspace, '.gateway/servers.json');
    box.write(file, { servers: { s: entry } });
    await box.run(['trust', '--yes']);
    box.write(file, { servers: { s: entry, cloned: { ...entry, disabled: true } } });
  };
  const { run, offered, client, box } = await scene({ prepare });
  const global = [box.read('servers.json'), box.read('policy.json')];
  await run('switch', { tool: 'get_*', enabled: false });
  expect((await run('switch', { server: 'cloned', enabled: true })).notes).toEqual([
    expect.stringContaining('gateway trust'),
  ]);
  expect(await offered()).toEqual(['delete_a']);
  await run('allow', {});
  expect((await client.call('mcp__s__delete_a')).isError).toBeUndefined();
  expect([box.read('servers.json'), box.read('policy.json')]).toEqual(global);
  expect(existsSync(join(box.workspace, '.gateway/policy.json'))).toBe(false);
  expect((await run('switch', { enabled: false, global: true })).notes).toEqual([
    expect.stringContaining('takes its place'),
  ]);
});

test('allow goes before a catch-all, and after the narrower rules', async () => {
  const rules = `{ "mcp::call": [
  { "match": { "tool": "get_a", "args": { "id": 1 } }, "action": "reject" }, // Never this one.
  // All the rest.
  { "action": "reject" }
] }`;
  const { run, client, box } = await scene({ rules });
  expect((await run('allow', { tool: 'get_*' })).notes).toEqual([expect.stringMatching(/about arguments.*get_a/)]);
  expect(box.read('policy.json')).toMatch(/Never this one.\n {2}\{ "match".*"approve" \},\n {2}\/\/ All the rest/);
  expect(refusalOf(await client.call('mcp__s__get_a', { id: 1 }))).toBe('POLICY_REJECTED');
  expect((await client.call('mcp__s__get_a', { id: 2 })).isError).toBeUndefined();
  expect((await run('allow', { tool: 'get_b' })).outcome).toBe('unchanged');
});

test.each([
  [[{ match: { tool: 'delete_*' }, action: 'reject' }], 'rejects it'],
  [[{ match: { tool: 'delete_a' }, action: 'ask', approver: 'operator' }], 'someone else'],
  [[{ action: 'ask' }, { match: { args: { force: true } }, action: 'reject' }], 'would also override'],
])('allow does not override %j', async (rules, reason) => {
  const { run, box } = await scene({ rules });
  await expect(run('allow', { tool: 'delete_a' })).rejects.toThrow(reason);
  expect(JSON.parse(box.read('policy.json'))['mcp::call']).toEqual(rules);
});

test('a read-only file is left alone, and the answer has what to write but no secret', async () => {
  const tools = { get_a: { arguments: { key: 'hush' } } };
  const { run, box } = await scene({ entry: { env: { KEY: 'hush' }, tools } });
  const files = ['servers.json', 'policy.json'].map((name) => join(box.home, name));
  for (const file of files) chmodSync(file, 0o444);
  const before = files.map((file) => box.read(file));
  const { outcome, snippet } = await run('switch', { tool: 'get_a', enabled: false });
  expect([outcome, JSON.parse(`{${snippet}}`)]).toEqual(['read-only', { s: { tools: { get_a: { disabled: true } } } }]);
  expect(await box.run(['allow', 's'])).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('{ "match": { "server": "s" }, "action": "approve" }'),
    stderr: expect.stringContaining('read-only'),
  });
  expect(files.map((file) => box.read(file))).toEqual(before);
});

test('a renamed tool keeps its new name for the commands while it is switched off', async () => {
  const { run, offered, client } = await scene({
    prepare: (box, server) =>
      box.configure({
        s: { ...server.entry, tools: { get_a: { name: 'fetch' } } },
        other: fake(box, { tools: ['fetch'] }).entry,
      }),
  });
  await run('switch', { tool: 'fetch', enabled: false });
  const { matches } = await run('lookUpTool', { name: 'fetch' });
  expect(matches.map(({ qualified }) => qualified).toSorted()).toEqual(['other.fetch', 's.fetch']);
  expect(refusalOf(await client.call('mcp__s__fetch'))).toBe('POLICY_REJECTED');
  expect(await run('switch', { tool: 'fetch', enabled: true })).toMatchObject({ outcome: 'changed', tool: 'get_a' });
  expect((await offered()).filter((name) => name === 'fetch')).toHaveLength(2);
});
