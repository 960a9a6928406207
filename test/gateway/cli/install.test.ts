import { chmodSync, readFileSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { parse as parseToml } from 'smol-toml';
import { expect, test } from 'vitest';
import { EDITORS } from '../../../config/editors/known.ts';
import { editorSandbox, sampleOf } from '../../support/editors.ts';
import { GATEWAY } from '../../support/sandbox.ts';
import { fake, official } from '../../support/servers.ts';

const env = { TEAM: 'a', NOTES: 'b', DB_HOST: 'c', LANG: 'C' };

const contentOf = (box, editor) =>
  editor === 'codex' ? parseToml(box.read(box.fileOf(editor))) : box.parsed(box.fileOf(editor));

/** Imports an editor's servers, and swaps each for a fake, since the samples' commands and addresses are made up. */
async function importAsFakes(box) {
  await box.run(['import', '--yes']);
  const { servers } = box.parsed('servers.json');
  const fakes = Object.entries(servers).map(([name, { disabled }]) => [name, { ...fake(box).entry, disabled }]);
  box.write('servers.json', { servers: Object.fromEntries(fakes) });
}

test.each([
  ['claude-code', 'mcpServers', '.claude/settings.json'],
  ['claude-desktop', 'mcpServers'],
  ['cursor', 'mcpServers'],
  ['vscode', 'servers'],
  ['windsurf', 'mcpServers'],
  ['zed', 'context_servers', 'zed'],
  ['codex', 'mcp_servers', '.codex/rules/colony-gateway.rules'],
  ['gemini', 'mcpServers', '.gemini/policies/colony-gateway.toml'],
  ['opencode', 'mcp', 'opencode'],
  ['cline', 'mcpServers'],
  ['cola', 'servers'],
  ['agency', 'mcpServers'],
])(
  'in %s, install retires what the gateway can serve, once, and uninstall gives back every byte',
  async (editor, key, denials) => {
    const box = editorSandbox({ [editor]: sampleOf(editor) });
    const original = box.snapshot(box.userHome);
    await importAsFakes(box);
    const config = box.read('servers.json');
    const { backups, retire, ownName, keep } = await box.json(['install', editor, '--yes'], { env });
    const servers = contentOf(box, editor)[key];
    const staying = [...ownName, ...keep].map(({ name }) => name);
    expect(retire.length + ownName.length).toBeGreaterThan(0);
    expect(new Set(Object.keys(servers))).toEqual(new Set([...staying, 'gateway']));
    for (const { name } of ownName) expect([servers[name].command, servers[name].args].flat()).toContain('--server');
    expect([servers.gateway.command, servers.gateway.args].flat().slice(1, 3)).toEqual([GATEWAY, 'stdio']);
    expect(servers.gateway.env ?? servers.gateway.environment).toEqual({ GATEWAY_HOME: box.home });
    await box.run([
      'restore-backup',
      backups.find((one) => one.endsWith(`${basename(box.fileOf(editor))}.enc`) && !one.includes('-1-')),
      join(box.root, 'restored'),
    ]);
    expect(box.read(join(box.root, 'restored'))).toBe(sampleOf(editor));
    if (denials)
      expect(box.read(box.fileOf(denials))).toMatch(/gateway.*approve[^]*trust[^]*review[^]*allow[^]*enable/);

    const installed = box.snapshot(box.userHome);
    expect(await box.json(['install', editor, '--yes'], { env })).toMatchObject({ applied: false });
    expect(box.snapshot(box.userHome)).toEqual(installed);
    expect((await box.run(['uninstall', editor, '--yes'])).code).toBe(0);
    expect(box.snapshot(box.userHome)).toEqual(original);
    expect(box.read('servers.json')).toBe(config);
  },
);

test('the registered command works with no PATH, from any folder, and with another config', async () => {
  const box = editorSandbox();
  const config = box.write(join(box.root, 'my config/servers.json'), {
    servers: { memory: official('memory') },
    limits: { discoveryWait: '30s' },
  });
  await box.run(['install', 'cursor', '--yes', '--config', config]);
  const { command, args, env: own } = contentOf(box, 'cursor').mcpServers.gateway;
  expect(args.slice(-4)).toEqual(['--config', config, '--workspace', '${workspaceFolder}']);
  const client = new Client({ name: 'editor', version: '1' });
  box.onClose(() => box.run(['stop']));
  box.onClose(() => client.close());
  const bare = { PATH: '', HOME: box.userHome, GATEWAY_KEY_STORE: 'file', ...own };
  await client.connect(
    new StdioClientTransport({
      command,
      args: args.with(-1, box.workspace),
      env: bare,
      cwd: box.root,
      stderr: 'ignore',
    }),
  );
  expect((await client.listTools()).tools.map(({ name }) => name)).toContain('memory__read_graph');
});

test.each([
  ['zed', (text) => text.replace('One Dark', 'Light'), ['// Zed settings']],
  ['opencode', (text) => text.replace('db_drop', 'other_drop'), ['// Local and remote.']],
  ['codex', (text) => text.replace('large', 'small'), ['# My settings', '# needs Node', '# The design tool']],
])("uninstall keeps what was edited in %s's file since", async (editor, edit, comments) => {
  const box = editorSandbox({ [editor]: edit(sampleOf(editor)) });
  const expected = contentOf(box, editor);
  const file = box.write(box.fileOf(editor), sampleOf(editor).replaceAll('\n', '\r\n'));
  await importAsFakes(box);
  await box.run(['install', editor, '--yes'], { env });
  box.write(file, edit(box.read(file)).replace('GATEWAY_HOME', 'EDITED'));
  await box.run(['uninstall', editor, '--yes']);
  expect(contentOf(box, editor)).toEqual(expected);
  for (const comment of comments) expect(box.read(file)).toContain(comment);
  expect(box.read(file)).not.toMatch(/[^\r]\n/);
});

test("uninstall leaves the person's own deny rules, and an entry that took a retired name", async () => {
  const box = editorSandbox({
    'claude-code': { mcpServers: { a: { command: 'a' }, b: { command: 'b' } } },
    '.claude/settings.json': { permissions: { deny: ['Bash(gateway trust:*)'] } },
  });
  const [file, settings] = [box.fileOf('claude-code'), box.fileOf('.claude/settings.json')];
  await importAsFakes(box);
  await box.run(['install', 'claude-code', '--yes']);
  box.write(file, { mcpServers: { ...box.parsed(file).mcpServers, a: { command: 'newer' } } });
  box.write(settings, { permissions: { deny: [...box.parsed(settings).permissions.deny, 'Read(.env)'] } });
  expect((await box.run(['uninstall', 'claude-code', '--yes'])).stdout).toContain('Leave "mcpServers.a"');
  expect(box.parsed(file).mcpServers).toEqual({ a: { command: 'newer' }, b: { command: 'b' } });
  expect(box.parsed(settings).permissions.deny).toEqual(['Bash(gateway trust:*)', 'Read(.env)']);
  expect(await box.json(['uninstall', 'claude-code', '--yes'])).toMatchObject({ applied: false, changes: [] });
});

test('a file of deny rules from an earlier install stays, and the newer commands get a file beside it', async () => {
  const earlier = 'prefix_rule(pattern = ["gateway", ["approve","trust","review"]], decision = "forbidden")\n';
  const box = editorSandbox({ '.codex/rules/colony-gateway.rules': earlier });
  const rules = (name) => box.read(box.fileOf(`.codex/rules/${name}.rules`));
  await box.run(['install', 'codex', '--yes']);
  expect([rules('colony-gateway'), rules('colony-gateway-upgrade-allow-enable-sandbox')]).toEqual([
    earlier,
    expect.stringContaining('["upgrade","allow","enable","sandbox"]'),
  ]);
  expect(await box.json(['install', 'codex', '--yes'])).toMatchObject({ applied: false });
  await box.run(['uninstall', 'codex', '--yes']);
  expect(rules('colony-gateway-upgrade-allow-enable-sandbox')).toBe('');
});

test('without a yes nothing changes, and each offer can be declined', async () => {
  const box = editorSandbox({ gemini: { mcpServers: { a: { command: 'a' } } } });
  await importAsFakes(box);
  const settings = () => [box.snapshot(box.userHome), box.read('servers.json')];
  const before = settings();
  expect(await box.run(['install', 'gemini'])).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('Retire "a"'),
  });
  expect((await box.run(['install', 'gemini', '--dry-run'])).code).toBe(0);
  expect(settings()).toEqual(before);

  expect((await box.converse(['install', 'gemini'], /Register/)).questions).toHaveLength(3);
  expect(await box.json(['install', 'gemini', '--yes', '--no-retire', '--no-deny'])).toMatchObject({ applied: false });
  expect(Object.keys(contentOf(box, 'gemini').mcpServers)).toEqual(['a', 'gateway']);
  await box.run(['install', 'gemini', '--yes']);
  const installed = box.snapshot();
  expect([
    (await box.run(['uninstall', 'gemini'])).code,
    (await box.run(['uninstall', 'gemini', '--dry-run'])).code,
  ]).toEqual([1, 0]);
  expect(box.snapshot()).toEqual(installed);
  await box.run(['uninstall', 'gemini', '--yes']);
  expect(settings()).toEqual(before);
});

test("a project's file is retired only on request, and only once the project is trusted", async () => {
  const box = editorSandbox();
  const file = box.write(join(box.workspace, '.mcp.json'), { mcpServers: { a: fake(box).entry } });
  const retired = async (...flags) => (await box.json(['install', 'claude-code', '--yes', ...flags])).retire;
  await box.run(['import', '--yes']);
  expect(await retired('--retire-project')).toEqual([]);
  await box.run(['trust', '--yes']);
  expect(await retired()).toEqual([]);
  expect(await retired('--retire-project')).toEqual([{ name: 'a', file }]);
  expect(box.parsed(file).mcpServers).toEqual({});
});

test('another server named gateway is not overwritten until it is imported', async () => {
  const box = editorSandbox({ cola: { servers: { gateway: { command: 'other' } } } });
  expect(await box.run(['install', 'cola', '--yes'])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('another server'),
  });
  await importAsFakes(box);
  await box.run(['install', 'cola', '--yes']);
  expect(contentOf(box, 'cola').servers.gateway.args).toContain('stdio');
});

test('two entries of one file with one address stay two servers, since they may be two accounts', async () => {
  const entry = { url: 'http://127.0.0.1:1/mcp' };
  const box = editorSandbox({ cursor: { mcpServers: { work: entry, personal: entry } } });
  await box.run(['import', '--yes']);
  expect(Object.keys(box.parsed('servers.json').servers)).toEqual(['work', 'personal']);
  expect(await box.json(['import', '--yes'])).toMatchObject({ applied: false });
  await importAsFakes(box);
  expect((await box.json(['install', 'cursor', '--yes'])).ownName).toHaveLength(2);
});

test.skipIf(process.platform === 'win32')("a file that gets a team's token is closed to other users", async () => {
  const box = editorSandbox({ zed: {} });
  chmodSync(box.fileOf('zed'), 0o644);
  const token = `gwm_${'a'.repeat(43)}`;
  await box.run(['install', 'zed', '--yes', '--url', 'http://127.0.0.1:1'], { env: { GATEWAY_TOKEN: token } });
  expect(box.read(box.fileOf('zed'))).toContain(token);
  expect(statSync(box.fileOf('zed')).mode & 0o777).toBe(0o600);
});

test('a record from a newer release is refused', async () => {
  const box = editorSandbox();
  box.write('editors.json', { version: 4, imported: {}, installed: {} });
  expect(await box.run(['uninstall', 'zed', '--yes'])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('newer'),
  });
});

test('on a terminal, init imports, discovers, offers a policy and installs', async () => {
  const box = editorSandbox({ cursor: { mcpServers: { broken: { command: 'no-such-program' } } }, zed: '{ oops' });
  box.write(box.fileOf('cola'), { servers: { files: official('filesystem', box.workspace) } });
  const { code, stderr } = await box.converse(['init'], /^(?!.*Cursor)/);
  expect(code, stderr).toBe(0);
  expect(stderr).toMatch(/\[\d\/2\] files: \d+ tools/);
  expect(stderr).toMatch(/\[\d\/2\] broken: .*no-such-program/s);
  expect(Object.keys(contentOf(box, 'cola').servers)).toEqual(['gateway']);
  expect(Object.keys(contentOf(box, 'cursor').mcpServers)).toEqual(['broken']);
  expect(box.read('policy.json')).toContain('// The first rule');
  const decisions = await Promise.all(
    ['read_text_file', 'write_file'].map((tool) => box.json(['policy', 'check', 'files', tool])),
  );
  expect(decisions.map(({ action }) => action)).toEqual(['approve', 'ask']);
});

test('every editor is documented', () => {
  const page = readFileSync(new URL('../../../docs/guides/editors.md', import.meta.url), 'utf8');
  expect(EDITORS.filter(({ id }) => !page.includes(`| \`${id}\` |`))).toEqual([]);
});

test('--no-folder leaves the workspace to the gateway', async () => {
  const box = editorSandbox();
  await box.run(['install', 'cursor', '--yes', '--no-folder']);
  expect(contentOf(box, 'cursor').mcpServers.gateway.args.slice(1)).toEqual([
    'stdio',
    '--expose',
    'auto',
    '--names',
    'short',
    '--editor-asks',
  ]);
});
