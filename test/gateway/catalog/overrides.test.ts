import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseServersFile } from '../../../config/servers-file.ts';
import { renamesOf } from '../../../gateway/catalog/overrides.ts';
import { textOf } from '../../support/clients.ts';
import { inProcessGateway } from '../../support/in-process.ts';
import { sandbox } from '../../support/sandbox.ts';
import { fake } from '../../support/servers.ts';

const text = { type: 'string' };
const TOOLS = [
  {
    name: 'search_issues',
    description: 'Searches.',
    inputSchema: { type: 'object', properties: { owner: text, query: text }, required: ['owner', 'query'] },
  },
  { name: 'get_me', inputSchema: { type: 'object', properties: { verbose: text } } },
  'delete_repo',
  'delete_draft',
];

async function gatewayWith(entry, policy) {
  const box = sandbox();
  const server = fake(box, { tools: TOOLS });
  if (policy) box.write('policy.json', { 'mcp::call': policy });
  box.configure({ hub: { ...server.entry, ...entry } });
  const gateway = await inProcessGateway(box);
  return { box, server, gateway, client: await gateway.connect() };
}

const RENAMED = { search_issues: { name: 'find_bugs', description: 'Finds our bugs.', arguments: { owner: 'us' } } };

test('a tool is offered under its new name and description, without its fixed arguments', async () => {
  const { client } = await gatewayWith({ tools: RENAMED });
  const offered = {
    description: 'Finds our bugs.',
    inputSchema: { type: 'object', properties: { query: text }, required: ['query'] },
  };
  expect((await client.listTools()).tools).toContainEqual({ name: 'mcp__hub__find_bugs', ...offered });
  const described = await client.call('mcp__gateway__describe_tool', { name: 'mcp__hub__find_bugs' });
  expect(described.structuredContent.inputSchema).toEqual(offered.inputSchema);
  expect(textOf(await client.call('mcp__gateway__search_tools', { query: 'bugs' }))).toContain('mcp__hub__find_bugs');
  await expect(client.call('mcp__hub__search_issues')).rejects.toThrow('Unknown tool');
});

test('the server, policy and the audit log see the original name and the final arguments', async () => {
  const rule = { match: { tool: 'search_issues', args: { owner: 'us' } }, action: 'approve' };
  const { client, server, gateway } = await gatewayWith({ tools: RENAMED }, [rule]);
  const sent = { query: 'q', owner: 'them', OWNER: 'them' };
  await client.call('mcp__hub__find_bugs', sent);
  for (const args of [sent, JSON.stringify(sent, null, 2)])
    await client.call('mcp__gateway__call_tool', { name: 'mcp__hub__find_bugs', arguments: args });
  const final = { query: 'q', owner: 'us' };
  expect(server.calls().map(({ name, arguments: args }) => [name, args])).toEqual(
    Array.from({ length: 3 }, () => ['search_issues', final]),
  );
  const rows = await gateway.admin.audit.read({ server: 'hub', limit: 5 });
  expect(rows).toMatchObject(Array.from({ length: 3 }, () => ({ tool: 'search_issues', arguments: final })));
});

test('arguments in a string get the checks of a request, and the rules about call_tool', async () => {
  const { client, server } = await gatewayWith({}, [
    { match: { tool: 'call_tool', args: { 'arguments.owner': 'them' } }, action: 'reject' },
    { action: 'approve' },
  ]);
  const call = (args) => client.call('mcp__gateway__call_tool', { name: 'mcp__hub__search_issues', arguments: args });
  await expect(call('{"owner":"us","owner":"them"}')).rejects.toThrow('repeats a key');
  for (const bad of ['[1]', '{"a":', '{},"name":"x"']) await expect(call(bad)).rejects.toThrow('must be an object');
  expect((await call('{"owner":"them"}')).isError).toBe(true);
  expect(server.calls()).toEqual([]);
});

test('a glob fixes an argument in the tools that take it, with variables expanded', async () => {
  const { client, server, box } = await gatewayWith({ tools: { '*': { arguments: { owner: '${workspaceFolder}' } } } });
  for (const [tool, args] of [['search_issues'], ['get_me'], ['get_me', { owner: 'them' }]])
    await client.call(`mcp__hub__${tool}`, args);
  const fixed = { owner: box.workspace };
  expect(server.calls().map((call) => call.arguments)).toEqual([fixed, {}, fixed]);
});

test.each([
  { tools: { delete_draft: { disabled: false }, '*delete*': { disabled: true } } },
  { tools: { delete_draft: { disabled: false } }, disabledTools: ['delete_*'] },
])('a disabled tool cannot be listed, found or called, and an exact name beats a glob: %j', async (entry) => {
  const { client, server } = await gatewayWith(entry);
  expect(await client.toolNames()).toEqual(
    ['search_issues', 'get_me', 'delete_draft'].map((one) => `mcp__hub__${one}`),
  );
  const name = 'mcp__hub__delete_repo';
  expect(textOf(await client.call('mcp__gateway__search_tools', { query: 'delete repo' }))).not.toContain(name);
  expect(textOf(await client.call(name))).toContain('switched off');
  expect(textOf(await client.call('mcp__gateway__call_tool', { name }))).toContain('switched off');
  expect(server.calls()).toEqual([]);
});

test('a tool can take the name of one that is switched off', async () => {
  const tools = { delete_repo: { disabled: true }, delete_draft: { name: 'delete_repo' } };
  const { client, server } = await gatewayWith({ tools });
  await client.call('mcp__hub__delete_repo');
  expect(server.calls()).toMatchObject([{ name: 'delete_draft' }]);
});

test('status and doctor report what matches nothing and what collides, and status shows the cost', async () => {
  const box = sandbox();
  const { entry } = fake(box, { tools: TOOLS });
  const tools = { serch_issues: {}, get_me: { name: 'delete_repo' }, search_issues: { arguments: { ownr: 'us' } } };
  box.configure({
    hub: { ...entry, tools },
    lean: { ...entry, tools: { '*_*e*': { disabled: true }, get_me: { disabled: false } } },
  });
  const { stdout } = await box.run(['doctor']);
  expect(stdout).toMatch(/"serch_issues" matches none.*"search_issues".*"ownr".*"owner".*"delete_repo" collides/s);
  const [hub, lean] = (await box.json(['status'])).servers;
  expect([hub.warnings.length, lean.warnings.length]).toEqual([3, 0]);
  expect(hub.tokens).toBeGreaterThan(2 * lean.tokens);
  const listed = await box.run(['tools']);
  expect(listed.stdout).toContain('mcp__hub__get_me');
  expect(listed.stderr).toMatch(/tokens.*hub ~\d+, lean ~\d+/);
});

test.each([
  ['{ "*": { "name": "x" } }', 'cannot be given for a glob'],
  ['{ "a": { "name": "a b" } }', 'may hold only letters'],
  ['{ "a": { "arguments": { "id": [12345678901234567890] } } }', 'put it in quotes'],
])('the entry with the tools %s is refused', (tools, reason) => {
  const { entries } = parseServersFile(`{ "servers": { "s": { "command": "x", "tools": ${tools} } } }`, 'f', 'global');
  expect(entries.get('s').errors).toMatchObject([{ message: expect.stringContaining(reason) }]);
});

test('whatever is renamed, no two tools share a name', () => {
  const name = fc.constantFrom('a', 'b', 'c', 'd', 'e', 'f');
  fc.assert(
    fc.property(fc.uniqueArray(name), fc.dictionary(name, fc.record({ name })), (tools, overrides) => {
      const { renames } = renamesOf(overrides, tools);
      expect(new Set(tools.map((tool) => renames.get(tool) ?? tool)).size).toBe(tools.length);
    }),
    { seed: 22, numRuns: 300 },
  );
});
