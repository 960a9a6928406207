import { join } from 'node:path';
import { expect, test } from 'vitest';
import { connect } from '../../../support/clients.ts';
import { sandbox } from '../../../support/sandbox.ts';
import { fake } from '../../../support/servers.ts';

const oneALine = (rules) => `{ "mcp::call": [\n${rules.map((rule) => JSON.stringify(rule)).join(',\n')}\n] }`;

test('check explains a decision layer by layer', async () => {
  const box = sandbox();
  const tools = [{ name: 'look', inputSchema: { type: 'object' }, annotations: { readOnlyHint: true } }, 'write'];
  box.write(
    'policy.json',
    oneALine([{ match: { server: 's', annotations: { readOnlyHint: true } }, action: 'approve' }]),
  );
  const team = box.write(
    'teams/red.json',
    oneALine([
      { match: { tool: 'write' }, action: 'approve' },
      { match: { args: { path: '/etc/*' } }, action: 'reject', reason: 'No.' },
    ]),
  );
  box.configure({ s: fake(box, { tools }).entry });

  expect(await box.json(['policy', 'check', 's', 'look', '{"path":"/etc/x"}', '--team', 'red'])).toMatchObject({
    action: 'reject',
    file: team,
    line: 3,
    rule: 2,
    reason: 'No.',
    layers: [
      { source: 'global', action: 'approve', rule: 1 },
      { source: 'team', action: 'reject' },
      { source: 'project', action: null, exists: false },
    ],
  });
  expect((await box.run(['policy', 'check', 's', 'write'])).stdout).toMatch(/^ask, by default/);
  expect((await box.run(['policy', 'check', 's', 'typo'])).stderr).toContain('offers "typo"');
  expect((await box.json(['policy', 'check', 's', 'file:///a', '--kind', 'read'])).action).toBe('approve');
  expect((await box.run(['policy', 'check', 's', 'look', '[]'])).code).toBe(2);
});

test('with no call, check lints every file', async () => {
  const box = sandbox();
  box.write(
    'policy.json',
    oneALine([
      { match: { server: 's', tool: 'read_*' }, action: 'approve' },
      { match: { server: 's', tool: 'read_secret' }, action: 'reject' },
      { match: { server: 's', tool: 'mcp__s__write' }, action: 'reject' },
      { match: { server: 'gone' }, action: 'reject' },
      { match: { server: 'far', args: { path: { within: '/srv' } } }, action: 'approve' },
      { match: { server: 's', tool: 'write' }, action: 'ask' },
    ]),
  );
  box.configure({
    s: fake(box, { tools: ['read_secret', 'write'] }).entry,
    far: { url: 'http://127.0.0.1:1/mcp', disabled: true },
  });
  expect((await box.json(['policy', 'check'])).map(({ line, kind }) => [line, kind])).toEqual([
    [3, 'shadowed'],
    [4, 'unmatched'],
    [5, 'unmatched'],
    [6, 'lexical'],
  ]);
  expect([(await box.run(['policy', 'check'])).code, (await box.run(['policy', 'check', '--strict'])).code]).toEqual([
    0, 1,
  ]);

  const team = box.write('teams/red.json', oneALine([{ match: { tools: 'x' }, action: 'approve' }]));
  expect(await box.run(['policy', 'check'])).toMatchObject({ code: 1, stdout: expect.stringContaining(`${team}:2:`) });
});

test('replay shows what would change, and marks what redaction hides', async () => {
  const box = sandbox();
  const server = fake(box, { tools: ['write', 'login'] });
  box.configure({ s: server.entry });
  const client = await connect(box, { args: [] });
  await client.call('mcp__s__write', { path: '/srv/a', token: 'abc' });
  await client.call('mcp__s__write', { path: '/etc/a', token: 'abc' });
  await client.call('mcp__s__login', { password: 'abc' });
  const rules = [
    { match: { tool: 'login', args: { password: 'a*' } }, action: 'reject' },
    { match: { args: { path: { within: '/srv' } } }, action: 'approve' },
  ];
  const draft = box.write(join(box.root, 'draft.json'), oneALine(rules));

  expect(await box.json(['policy', 'replay', draft])).toMatchObject({
    total: 3,
    unchanged: 1,
    changed: [{ tool: 'write', arguments: { path: '/etc/a' }, before: 'approve', after: 'ask' }],
    unjudged: [{ tool: 'login', after: null }],
  });
  expect((await box.run(['policy', 'replay', draft])).stdout).toContain(
    'Of 3 recorded calls, 1 would change. 1 cannot be judged',
  );
  expect(await box.json(['policy', 'replay', draft, '--as', 'team:red'])).toMatchObject({ unchanged: 3, outside: 3 });
  expect(await box.json(['policy', 'replay', draft, '--as', 'project'])).toMatchObject({ unchanged: 2, changed: [] });
  expect(await box.run(['policy', 'replay', box.write(draft, '{ "mcp::call": [ }')])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(`${draft}:1:`),
  });
  expect(server.calls()).toHaveLength(3);
});

test('replay compares with the rules in force, and sees approvers and rate limits', async () => {
  const box = sandbox();
  box.configure({ s: fake(box, { tools: ['read', 'write'] }).entry });
  const client = await connect(box, { args: [] });
  for (const tool of ['write', 'read', 'read', 'read']) await client.call(`mcp__s__${tool}`);
  const rules = (approver) => [{ match: { tool: 'write' }, action: 'ask', approver }, { action: 'approve' }];
  const saved = box.write('policy.json', { 'mcp::call': rules('caller') });
  await expect.poll(async () => (await box.json(['policy', 'check', 's', 'write'])).action).toBe('ask');
  expect(await box.json(['policy', 'replay', saved])).toMatchObject({ total: 4, unchanged: 4 });

  const limits = [{ match: { tool: 'read' }, rate: '2/1h', per: ['user'] }];
  const draft = box.write(join(box.root, 'draft.json'), { 'mcp::call': rules('operator'), limits });
  const { stdout } = await box.run(['policy', 'replay', draft]);
  expect(stdout).toMatch(/1 +s +read +approve +approve, over 2\/1h per user/);
  expect(stdout).toMatch(/2 +s +read +approve +approve, within 2\/1h per user/);
  expect(stdout).toMatch(/1 +s +write +ask +ask operator/);
});

test('suggest drafts rules that cover what was approved and little else', async () => {
  const box = sandbox();
  box.write('policy.json', {});
  box.configure({ s: fake(box, { tools: ['write', 'run*', 'drop'] }).entry });
  const client = await connect(box, {
    elicit: ({ message }) => ({ action: 'accept', content: { decision: message.includes('drop') ? 'no' : 'once' } }),
  });
  const run = (await client.toolNames())[1];
  await client.call('mcp__s__write', { path: '/srv/app/src/a.ts', content: 'one\ntwo', mode: 'append' });
  await client.call('mcp__s__write', { path: '/srv/app/docs/b.md', content: 'three', mode: 'append', token: 'abc' });
  await client.call(run, { command: 'ls *', cwd: '/srv' });
  await client.call('mcp__s__drop');

  expect(await box.json(['policy', 'suggest'])).toEqual({
    'mcp::call': [
      { match: { server: 's', tool: 'run[*]', args: { command: 'ls [*]', cwd: '/srv' } }, action: 'approve' },
      {
        match: { server: 's', tool: 'write', args: { path: { within: '/srv/app' }, mode: 'append' } },
        action: 'approve',
      },
    ],
  });
  const draft = box.write(join(box.root, 'draft.json'), (await box.run(['policy', 'suggest'])).stdout);
  const { changed, unchanged } = await box.json(['policy', 'replay', draft]);
  expect([changed.map(({ after }) => after), unchanged]).toEqual([['approve', 'approve', 'approve'], 1]);
});

test('the lint finds a mistyped argument, and a mistyped server in a list', async () => {
  const box = sandbox();
  const tools = [{ name: 'write', inputSchema: { type: 'object', properties: { path: {}, options: {} } } }];
  const rules = [
    { match: { args: { pth: '/etc/*' } }, action: 'reject' },
    { match: { args: { path: '/etc/*', 'options.force': true } }, action: 'reject' },
    { match: { server: ['s', 'gihub'] }, action: 'ask' },
  ];
  box.write('policy.json', oneALine(rules));
  box.configure({ s: fake(box, { toolsFile: box.write('tools.json', tools) }).entry });
  expect((await box.json(['policy', 'check'])).map(({ message }) => message)).toEqual([
    expect.stringMatching(/^Rule 1 .*takes an argument "pth"/),
    expect.stringMatching(/^Rule 3 .*no configured server is "gihub"/),
  ]);
});
