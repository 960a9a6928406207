import { afterAll, beforeAll, expect, test } from 'vitest';
import { connect, ERAS, refusalOf, textOf } from '../../support/clients.ts';
import { Sandbox, sandbox } from '../../support/sandbox.ts';
import { fake } from '../../support/servers.ts';

const [company, laptop] = [new Sandbox(), new Sandbox()];
const LONG = 'a_tool_whose_name_goes_on_and_on';
const wiki = fake(company, { tools: ['read', 'erase', 'publish', 'costly', 'asks', 'private', LONG] });
const LOCAL_POLICY = {
  'mcp::call': [{ match: { server: 'team', tool: 'mcp__wiki__private' }, action: 'reject' }, { action: 'approve' }],
};
let team, personal, client;

const entry = (query = '') => ({ url: team.url + query, headers: team.headers, namespace: false });
const answered = (result) => JSON.parse(textOf(result)).name;

beforeAll(async () => {
  company.write('policy.json', {
    'mcp::call': [
      { match: { tool: 'publish' }, action: 'ask', approver: 'operator' },
      { match: { tool: 'asks' }, action: 'ask' },
      { match: { tool: 'erase', args: { all: true } }, action: 'reject', reason: 'Not all at once.' },
      { action: 'approve' },
    ],
    limits: [{ match: { tool: 'costly' }, rate: '1/1h' }],
  });
  team = await company.configure({ wiki: wiki.entry, files: fake(company, { tools: ['theirs'] }).entry }).serve();
  laptop.write('policy.json', { ...LOCAL_POLICY, limits: [{ match: { tool: '*asks' }, rate: '2/1h' }] });
  laptop.configure({ team: entry(), files: fake(laptop, { tools: ['mine'] }).entry }, { names: { maxLength: 40 } });
  personal = await laptop.serve();
  client = await connect(laptop, { to: personal });
  await client.listTools();
});
afterAll(async () => {
  await laptop.close();
  await company.close();
});

test("a team's names are kept, except those that are taken or too long, which status names", async () => {
  const names = (await client.listTools()).tools.map(({ name }) => name);
  const kept = ['mcp__wiki__read', 'mcp__files__mine', 'mcp__gateway__list_servers'];
  const moved = ['mcp__team__mcp__files__theirs', 'mcp__team__mcp__gateway__list_servers'];
  expect(names).toEqual(expect.arrayContaining([...kept, ...moved]));
  expect(names).not.toContain('mcp__wiki__private');
  const cut = names.find((name) => name.startsWith('mcp__wiki__a_tool'));
  expect([cut.length, answered(await client.call(cut))]).toEqual([40, LONG]);
  expect(answered(await client.call(moved[0]))).toBe('theirs');
  expect(textOf(await client.call(kept[2]))).toMatch(/^files: .*\nteam: /);
  expect(textOf(await client.call(moved[1]))).toMatch(/^files: .*\nwiki: /);
  expect((await laptop.serverStatus('team')).warnings).toEqual([
    expect.stringContaining(`"mcp__files__theirs" is ${moved[0]}, "mcp__wiki__${LONG}" is ${cut}.`),
  ]);
});

test('search finds them, and neither call_tool gets round the local policy', async () => {
  const { structuredContent } = await client.call('mcp__gateway__search_tools', { query: 'wiki read' });
  expect(structuredContent.tools[0]).toMatchObject({
    name: 'mcp__wiki__read',
    server: 'team',
    tool: 'mcp__wiki__read',
  });
  for (const tool of ['mcp__gateway__call_tool', 'mcp__team__mcp__gateway__call_tool']) {
    expect(answered(await client.call(tool, { name: 'mcp__wiki__read' }))).toBe('read');
    expect(refusalOf(await client.call(tool, { name: 'mcp__wiki__private' }))).toBe('POLICY_REJECTED');
  }
  expect(wiki.calls().map(({ name }) => name)).not.toContain('private');
});

test("the team's refusals arrive as it gave them", async () => {
  const direct = await connect(company, { to: team });
  for (const call of [['mcp__wiki__erase', { all: true }], ['mcp__wiki__publish']]) {
    const [through, given] = [await client.call(...call), await direct.call(...call)];
    expect(refusalOf(given)).toMatch(/^POLICY_REJECTED|APPROVAL_REQUIRED$/);
    expect([textOf(through), through._meta['gateway/error']]).toEqual([textOf(given), given._meta['gateway/error']]);
  }
  await client.call('mcp__wiki__costly');
  expect((await client.call('mcp__wiki__costly'))._meta['gateway/error']).toEqual({
    code: 'RATE_LIMITED',
    retryAfterMs: expect.any(Number),
  });
});

test("the team's question reaches the editor, and its two rounds count as one call here", async () => {
  const elicit = () => ({ action: 'accept', content: { decision: 'once' } });
  for (const era of ERAS)
    expect(answered(await (await connect(laptop, { era, to: personal, elicit })).call('mcp__wiki__asks'))).toBe('asks');
  expect(refusalOf(await client.call('mcp__wiki__asks'))).toBe('RATE_LIMITED');
});

test('a kept name can be called before the first discovery, and says why if the team cannot be reached', async () => {
  const box = sandbox().configure({});
  const add = (token) =>
    box.run([
      'add',
      'team',
      '--global',
      '--force',
      '--no-check',
      '--no-namespace',
      '--url',
      team.url,
      '--header',
      `Authorization: Bearer ${token}`,
    ]);
  await add('not-the-token');
  const refused = await box.run(['call', 'mcp__wiki__read']);
  expect(refused.stdout + refused.stderr).toContain('Server "team" answered 401');
  await add(team.token);
  expect(JSON.parse((await box.run(['call', 'mcp__wiki__read'])).stdout).name).toBe('read');
});

test('a tool that the team hides behind search is judged by its own name too, and a broken entry keeps its names', async () => {
  const box = sandbox();
  box.write('policy.json', LOCAL_POLICY);
  box.configure({ team: entry('?expose=search'), also: entry(), wiki: { command: '${UNSET}' } });
  const editor = await connect(box, { args: ['--standalone'] });
  const call = (name) => editor.call('mcp__team__mcp__gateway__call_tool', { name });
  expect(answered(await call('mcp__wiki__read'))).toBe('read');
  expect(refusalOf(await call('mcp__wiki__private'))).toBe('POLICY_REJECTED');
  expect(refusalOf(await editor.call('mcp__wiki__read'))).toBe('SERVER_UNAVAILABLE');
});
