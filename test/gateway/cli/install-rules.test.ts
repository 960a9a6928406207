import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { parse as parseToml, stringify } from 'smol-toml';
import { expect, test } from 'vitest';
import { connect } from '../../support/clients.ts';
import { editorSandbox } from '../../support/editors.ts';
import { GATEWAY } from '../../support/sandbox.ts';
import { fake } from '../../support/servers.ts';

const SETTINGS = '.claude/settings.json';

const server = (box) => fake(box, { tools: ['read', 'write'] }).entry;
const install = (box, editor, ...flags) => box.json(['install', editor, '--yes', '--no-deny', ...flags]);
const names = (entries) => entries.map(({ name }) => name);
const entriesOf = (box, editor) => box.parsed(box.fileOf(editor)).mcpServers;

async function withServers(editor, serverNames, files = {}) {
  const box = editorSandbox(files);
  box.write(box.fileOf(editor), { mcpServers: Object.fromEntries(serverNames.map((name) => [name, server(box)])) });
  await box.run(['import', '--yes']);
  return box;
}

async function open(box, { args }) {
  box.onClose(() => box.run(['stop']));
  return connect(box, { args: args.slice(2) });
}

test("Claude Code's rules follow a server, or the server keeps its name and leaves the combined list", async () => {
  const box = editorSandbox({
    [SETTINGS]: {
      permissions: { allow: ['mcp__memory', 'mcp__memory__*'] },
      hooks: { PreToolUse: [{ matcher: 'Bash|mcp__files__write', hooks: [{ type: 'command', command: 'guard' }] }] },
    },
  });
  const other = join(box.root, 'other');
  const local = box.write(join(other, '.claude/settings.local.json'), { permissions: { ask: ['mcp__memory__write'] } });
  const shared = box.write(join(other, SETTINGS), { permissions: { ask: ['mcp__db__write'] } });
  const mcpServers = {
    memory: server(box),
    files: server(box),
    db: server(box),
    broken: { command: 'no-such-program' },
  };
  box.write(box.fileOf('claude-code'), { mcpServers, projects: { [other]: {} } });
  await box.run(['import', '--yes']);
  const before = [box.snapshot(box.userHome), box.snapshot(other)];

  expect(await install(box, 'claude-code')).toMatchObject({
    retire: [{ name: 'memory' }],
    ownName: [
      { name: 'files', reason: expect.stringContaining('PreToolUse hook') },
      { name: 'db', reason: expect.stringContaining(shared) },
    ],
    keep: [{ name: 'broken', reason: expect.stringContaining('could not start') }],
  });
  expect(box.parsed(box.fileOf(SETTINGS)).permissions.allow.slice(2)).toEqual(['mcp__gateway__memory__*']);
  expect(box.parsed(local).permissions.ask).toEqual(['mcp__memory__write', 'mcp__gateway__memory__write']);
  const { gateway, files } = entriesOf(box, 'claude-code');
  expect(await (await open(box, gateway)).toolNames()).toEqual(['memory__read', 'memory__write']);
  expect(await (await open(box, files)).toolNames()).toEqual(['read', 'write']);
  expect([gateway.args.at(-1), files.args.at(-1)]).toEqual(['--editor-asks', '--editor-asks']);

  expect(await install(box, 'claude-code')).toMatchObject({ applied: false });
  await box.run(['uninstall', 'claude-code', '--yes']);
  expect([box.snapshot(box.userHome), box.snapshot(other)]).toEqual(before);
});

test('a later install gives a server its name back for a new project, and adds that project to the profile', async () => {
  const box = await withServers('claude-code', ['a', 'b']);
  await install(box, 'claude-code');
  const other = join(box.root, 'other');
  mkdirSync(join(other, '.git'), { recursive: true });
  box.write(join(other, SETTINGS), { permissions: { ask: ['mcp__a__write'] } });
  box.write(box.fileOf('claude-code'), {
    mcpServers: entriesOf(box, 'claude-code'),
    projects: { [other.replaceAll('\\', '/')]: { mcpServers: { c: server(box) } } },
  });
  const config = box.parsed('servers.json');
  config.profiles['claude-code'].servers.push('mine');
  box.write('servers.json', config);
  await box.run(['import', '--yes', '--workspace', other]);
  const plan = await install(box, 'claude-code', '--workspace', other);
  expect([names(plan.ownName), names(plan.retire), plan.profile.servers]).toEqual([
    ['a'],
    ['c'],
    ['b', 'mine', 'c', '!a'],
  ]);
  expect(await install(box, 'claude-code')).toMatchObject({ applied: false });
});

test("Codex's approval modes follow a tool, and a server's default keeps its name", async () => {
  const box = editorSandbox();
  const tools = { read: { approval_mode: 'prompt' } };
  const mcp_servers = { a: { ...server(box), tools }, b: { ...server(box), default_tools_approval_mode: 'approve' } };
  box.write(box.fileOf('codex'), stringify({ mcp_servers }));
  await box.run(['import', '--yes']);
  await install(box, 'codex');
  const { gateway, a, b } = parseToml(box.read(box.fileOf('codex'))).mcp_servers;
  expect([gateway.tools, a, b.default_tools_approval_mode]).toEqual([{ a__read: tools.read }, undefined, 'approve']);
  expect(b.args).toContain('--server');
  expect(await install(box, 'codex')).toMatchObject({ applied: false });
});

test('an editor gets its own servers, or all that it has not switched off', async () => {
  const box = await withServers('cola', ['theirs']);
  box.write('servers.json', { servers: { theirs: server(box) } });
  box.write(box.fileOf('gemini'), { mcp: { excluded: ['off'] }, mcpServers: { mine: server(box), off: server(box) } });
  await box.run(['import', '--yes']);
  expect((await install(box, 'gemini')).profile.servers).toEqual(['mine', '!off']);
  expect((await install(box, 'gemini', '--servers', 'all')).profile.servers).toEqual(['!off', '*']);
  expect(await install(box, 'gemini')).toMatchObject({ applied: false });
  expect((await box.run(['install', 'gemini', '--servers', 'some'])).code).toBe(2);
});

test.each([
  ['no rule', {}, true],
  ['a blanket allow', { allow: ['mcp__gateway'] }, false],
  ["one tool's allow", { allow: ['mcp__gateway__mcp__a__write'] }, false],
  ['a mode that never asks', { defaultMode: 'bypassPermissions' }, false],
])('an existing install with %s keeps its names, and no call goes unasked', async (_name, permissions, editorAsks) => {
  const gateway = { command: process.execPath, args: [GATEWAY, 'stdio', '--expose', 'all'] };
  const box = editorSandbox({ 'claude-code': { mcpServers: { gateway } }, [SETTINGS]: { permissions } });
  const { command } = await install(box, 'claude-code');
  expect(command.slice(3)).toEqual(['--expose', 'all', ...(editorAsks ? ['--editor-asks'] : [])]);
});

test('an earlier blanket allow for the gateway does not reach a server that moves in', async () => {
  const box = await withServers('claude-code', ['a'], { [SETTINGS]: { permissions: { allow: ['mcp__gateway'] } } });
  const { ownName, command } = await install(box, 'claude-code');
  expect([names(ownName), command.includes('--editor-asks')]).toEqual([['a'], false]);
});

test('an entry stays if the gateway cannot deny exactly what the editor does', async () => {
  const box = await withServers('claude-code', ['a'], {
    '.claude/agents/b.md': '---\ndisallowedTools: mcp__a__write\n---\n',
  });
  const { keep, profile } = await install(box, 'claude-code');
  expect([names(keep), profile.servers]).toEqual([['a'], ['gateway', '!a']]);
});

test("Gemini passes on the servers' variables, unless the person has given one a value", async () => {
  const gateway = { command: process.execPath, args: [GATEWAY, 'stdio'], env: { MINE: 'value' } };
  const box = editorSandbox({ gemini: { mcpServers: { gateway } } });
  box.write('servers.json', { servers: { a: { ...server(box), env: { A: '${API_KEY}', B: '${MINE}' } } } });
  await install(box, 'gemini');
  expect(entriesOf(box, 'gemini').gateway.env).toEqual({
    API_KEY: '${API_KEY:-}',
    MINE: 'value',
    GATEWAY_HOME: box.home,
  });
});

test("Zed's permissions and Cline's approvals follow a tool, and Zed waits ten minutes", async () => {
  const box = editorSandbox();
  const agent = { tool_permissions: { tools: { 'mcp:a:read': { default: 'allow' } } } };
  const a = server(box);
  box.write(box.fileOf('zed'), { context_servers: { a }, agent });
  box.write(box.fileOf('cline'), { mcpServers: { a: { ...a, autoApprove: ['read'] } } });
  await box.run(['import', '--yes']);
  for (const editor of ['zed', 'cline']) await install(box, editor);
  const zed = box.parsed(box.fileOf('zed'));
  expect(zed.agent.tool_permissions.tools['mcp:gateway:mcp__a__read']).toEqual({ default: 'allow' });
  expect(zed.context_servers.gateway.timeout).toBe(600);
  expect(entriesOf(box, 'cline').gateway.autoApprove).toEqual(['a__read']);
});
