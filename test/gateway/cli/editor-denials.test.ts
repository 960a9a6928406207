import { join } from 'node:path';
import { stringify } from 'smol-toml';
import { expect, test } from 'vitest';
import { connect, refusalOf } from '../../support/clients.ts';
import { editorSandbox } from '../../support/editors.ts';
import { inProcessGateway } from '../../support/in-process.ts';
import { fake } from '../../support/servers.ts';

const TOOLS = ['drop', 'query', 'vacuum'];

test.each([
  ['claude-code', 'claude-code', '.claude/settings.json', { permissions: { deny: ['mcp__db__dr*'] } }],
  ['codex', 'codex-mcp-client', '.codex/config.toml', '[mcp_servers.db]\ndisabled_tools = ["drop"]\n'],
  ['gemini', 'gemini-cli-mcp-client', '.gemini/settings.json', { tools: { exclude: ['mcp_db_drop'] } }],
])("%s's deny rule holds in a repository that is cloned after install", async (editor, name, file, rules) => {
  const box = editorSandbox();
  const server = fake(box, { tools: TOOLS });
  const servers = { db: server.entry };
  box.write(box.fileOf(editor), editor === 'codex' ? stringify({ mcp_servers: servers }) : { mcpServers: servers });
  await box.run(['import', '--yes']);
  expect((await box.json(['install', editor, '--yes'])).retire).toMatchObject([{ name: 'db' }]);
  box.write('policy.json', { 'mcp::call': [{ action: 'approve' }] });
  const workspace = join(box.root, 'cloned');
  box.write(join(workspace, file), rules);

  const gateway = await inProcessGateway(box);
  const refusal = async (tool, who) => refusalOf(await (await gateway.connect(who)).call(`mcp__db__${tool}`));
  expect([await refusal('drop', { name, workspace }), server.calls()]).toEqual(['POLICY_REJECTED', []]);
  expect([
    await refusal('query', { name, workspace }),
    await refusal('drop', { name }),
    await refusal('drop', { name: 'another editor', workspace }),
  ]).toEqual([undefined, undefined, undefined]);
});

test('a tool that one editor denies stays in the other editor that shares its server', async () => {
  const box = editorSandbox({
    '.claude/settings.json': { permissions: { deny: ['mcp__db__drop', 'mcp__db__vacuum'] } },
  });
  const { entry } = fake(box, { tools: TOOLS });
  box.write(box.fileOf('claude-code'), { mcpServers: { db: entry } });
  box.write(box.fileOf('gemini'), { mcpServers: { db: entry }, tools: { exclude: ['mcp_db_vacuum'] } });
  expect((await box.run(['import', '--yes'])).stdout).toContain('reject drop, except for gemini');
  const policy = box.read('policy.json');
  await box.run(['import', '--yes']);
  expect(box.read('policy.json')).toBe(policy);

  const offered = async (args) =>
    (await (await connect(box, { args })).toolNames()).map((tool) => tool.split('__').at(-1));
  const offeredTo = async (editor) => offered((await box.json(['install', editor, '--yes'])).command.slice(3));
  expect([await offeredTo('claude-code'), await offeredTo('gemini'), await offered([])]).toEqual([
    ['query'],
    ['drop', 'query'],
    ['query'],
  ]);
  const member = await (await inProcessGateway(box)).connect({ isMember: true, options: { editor: 'gemini' } });
  expect(await member.toolNames()).toEqual(['mcp__db__query']);
});
