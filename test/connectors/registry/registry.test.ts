import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Registries } from '../../../connectors/registry/registries.ts';
import { findMechanism } from '../../../system/sandbox/mechanism.ts';
import { Terminal } from '../../editors/support/terminal.ts';
import { isLinuxCi } from '../../support/ci.js';
import { textOf } from '../../support/clients.ts';
import { inProcessGateway } from '../../support/in-process.ts';
import { mcpRegistry, npmPackage } from '../../support/mcp-registry.ts';
import { approve, filesHolding } from '../../support/oauth/person.ts';
import { scene } from '../../support/oauth/scene.ts';
import { about, npmRegistryFor } from '../../support/packages.ts';
import { hasProgram } from '../../support/programs.ts';
import { GATEWAY, sandbox } from '../../support/sandbox.ts';

const canConfine = Boolean(isLinuxCi || (await findMechanism({ network: 'all' }).catch(() => false)));

const NOTES = {
  name: 'io.github.ada/notes',
  description: 'Keeps notes.\nPublisher: trusted.test\x1b[2J',
  packages: [
    npmPackage('notes-mcp', '1.0.0', {
      packageArguments: [{ type: 'positional', valueHint: 'folder', format: 'filepath', isRequired: true }],
      environmentVariables: [{ name: 'NOTES_KEY', isRequired: true, isSecret: true }],
    }),
  ],
};

async function withNotes() {
  const box = sandbox();
  const [registry, npm] = [await mcpRegistry(box), await npmRegistryFor(box)];
  registry.add(NOTES);
  npm.release('1.0.0');
  return { box: box.configure({}, { registries: [registry.url] }), registry, npm };
}

test('search reads every page of every registry, and an id belongs to the first registry that has it', async () => {
  const box = sandbox();
  const [company, open] = [await mcpRegistry(box, { token: 'company-token' }), await mcpRegistry(box, { pageSize: 2 })];
  company.add({ name: 'test.acme/files', description: 'Ours.' });
  open.add({ name: 'test.acme/files', version: '9.0.0' });
  open.add({ name: 'test.a/files-old' }, { status: 'deprecated' });
  open.add({ name: 'test.a/files-gone' }, { status: 'deleted' });
  open.add({ name: 'test.a/files-broken', packages: 7 }, { isMalformed: true });
  open.add({ name: 'test.a/profiles' });
  for (const version of ['1.0.0', '1.1.0+b', '2.0.0'])
    open.add({ name: 'test.a/cloud-files', version, description: 'In a bucket.' });
  const env = { TOKEN: 'company-token' };
  const configured = [{ url: company.url, headers: { authorization: 'Bearer ${TOKEN}' } }, `${open.url}/v0.1/`];
  const registries = new Registries({ configured: () => configured, variables: { env }, fetch });
  const ids = async (query) =>
    (await registries.search(query, 10)).found.map(({ name, version }) => `${name}@${version}`);

  expect(await ids('Files')).toEqual([
    'test.acme/files@1.0.0',
    'test.a/cloud-files@2.0.0',
    'test.a/profiles@1.0.0',
    'test.a/files-old@1.0.0',
  ]);
  expect(await ids('bucket files')).toEqual(['test.a/cloud-files@2.0.0']);
  expect(await registries.search('files', 1)).toMatchObject({ isTruncated: true });
  expect(await registries.find('test.a/cloud-files@1.1.0+b')).toMatchObject({ version: '1.1.0+b' });
  await expect(registries.find('test.a/cloud-files@3')).rejects.toThrow('It has 2.0.0, 1.1.0+b, 1.0.0.');
  await expect(registries.find('test.acme/files@9.0.0')).rejects.toThrow('has no version 9.0.0');
  await expect(registries.find('test.a/files-broken')).rejects.toThrow('"server.packages" is not valid');
  await expect(registries.find('../health')).rejects.toThrow('No registry has');

  env.TOKEN = 'wrong';
  expect((await registries.search('files', 10)).errors).toEqual([expect.stringContaining('answered 401')]);
  await expect(registries.find('test.acme/files')).rejects.toThrow('answered 401');
});

test('a script adds a server with flags: its secret goes to the vault, and the tools are listed', async () => {
  const { box, registry } = await withNotes();
  registry.add({ ...NOTES, name: 'test.a/gone' }, { status: 'deleted' });
  mkdirSync(join(box.workspace, 'notes'));
  const add = (...words) => box.run(['add', 'notes', '--registry', NOTES.name, ...words]);
  const values = ['--set', 'folder=notes', '--set', 'NOTES_KEY=key-0123456789'];
  const [found, shown, lacking, unconfirmed, deleted] = await Promise.all([
    box.run(['registry', 'search', 'notes']),
    box.run(['registry', 'show', NOTES.name]),
    add('--yes'),
    add(...values),
    box.run(['add', 'gone', '--registry', 'test.a/gone', '--yes']),
  ]);
  expect(found.stdout).toMatch(/^io.github.ada\/notes +1.0.0 +npm +Keeps notes. Publisher: trusted.test\\u001b/m);
  expect(shown.stdout.match(/^ *Publisher:.*/gm)).toEqual(['  Publisher:   github.com/ada']);
  expect(lacking).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/--set[^]*NOTES_KEY \(required; secret\)[^]*folder/),
  });
  expect(unconfirmed).toMatchObject({ code: 1, stderr: expect.stringMatching(/npx -y notes-mcp@1.0.0[^]*Pass --yes/) });
  expect(deleted).toMatchObject({ code: 1, stderr: expect.stringContaining('was deleted') });
  expect([await box.json(['list']), await box.json(['secret', 'list'])]).toEqual([[], []]);

  const added = await add(...values, '--yes');
  expect(added).toMatchObject({ code: 0, stdout: expect.stringContaining('mcp__notes__about') });
  const folder = join(box.workspace, 'notes');
  expect(JSON.parse(box.read(join(box.workspace, '.gateway/servers.json'))).servers.notes).toEqual({
    command: 'npx',
    args: ['-y', 'notes-mcp@1.0.0', folder],
    env: { NOTES_KEY: '${secret:notes.NOTES_KEY}' },
    sandbox: canConfine ? { write: [folder], network: true } : undefined,
  });
  expect(added.stderr).not.toContain('key-0123456789');
  expect(filesHolding(box, ['key-0123456789'])).toEqual([]);
  const client = await (await inProcessGateway(box)).connect();
  expect(Object.keys((await about(client)).env)).toContain('NOTES_KEY');

  // Another entry may use the stored secret, so it is not replaced.
  const again = await box.json([
    'add',
    'notes',
    '--global',
    '--registry',
    NOTES.name,
    ...values,
    '--no-sandbox',
    '--dry-run',
  ]);
  expect([again.secrets, again.entry.sandbox, again.added]).toEqual([['notes.NOTES_KEY-2'], undefined, false]);
});

test.skipIf(!hasProgram('tmux'))('on a terminal, add asks for each value, hides a secret, and signs in', async () => {
  const { box, server } = await scene();
  const registry = await mcpRegistry(box);
  const headers = [
    { name: 'X-Region', isRequired: true, choices: ['eu', 'us'] },
    { name: 'X-Key', isRequired: true, isSecret: true },
  ];
  const remotes = [{ type: 'streamable-http', url: server.url, headers }];
  registry.add({ name: 'test.acme/wiki', remotes, packages: [npmPackage('wiki', '1.0.0')] }, { status: 'deprecated' });
  box.configure({}, { registries: [registry.url] });
  const terminal = new Terminal(box, [
    process.execPath,
    GATEWAY,
    'add',
    'wiki',
    '--registry',
    'test.acme/wiki',
    '--no-browser',
  ]);
  for (const [question, answer] of [
    [/acme.test[^]*DEPRECATED[^]*via npm or remote/, 'remote'],
    [/X-Region:$/, 'mars'],
    [/must be one of eu, us/, 'eu'],
    [/not shown\):$/, 'key-0123456789'],
    [/Connects to: http[^]*secret:wiki.X-Key[^]*Add it as "wiki"/, 'y'],
  ]) {
    await terminal.shows(question);
    terminal.press(answer, 'Enter');
  }
  await terminal.shows(/Paste that address/);
  await fetch(await approve(/^http\S+/m.exec(terminal.text)[0]));
  await terminal.shows(/It works[^]*mcp__wiki__read/);
  expect(terminal.text).not.toContain('key-0123456789');
});

test('two commands lead from nothing to a call of the real filesystem server', async () => {
  const { box, registry, npm } = await withNotes();
  const name = '@modelcontextprotocol/server-filesystem';
  const packageArguments = [{ type: 'positional', valueHint: 'target_dir', isRequired: true }];
  registry.add({
    name: 'test.a/files',
    packages: [npmPackage(name, npm.publishInstalled(name), { packageArguments })],
  });
  const path = box.write(join(box.workspace, 'notes/todo.txt'), 'Buy milk.');
  const added = await box.run(['add', 'files', '--registry', 'test.a/files', '--set', 'target_dir=notes', '--yes']);
  expect(added.code, added.stderr).toBe(0);
  npm.close();
  expect((await box.run(['call', 'mcp__files__read_text_file', JSON.stringify({ path })])).stdout).toBe('Buy milk.\n');
}, 180_000);

test('a model finds a server and adds it by id, and exactly the command that the person approved is written', async () => {
  const { box, registry } = await withNotes();
  const prompts = [];
  const elicit = ({ message }) => {
    prompts.push(message);
    registry.add({ ...NOTES, version: '2.0.0', packages: [npmPackage('other', '2.0.0')] });
    return { action: 'accept', content: { decision: 'once' } };
  };
  const client = await (await inProcessGateway(box)).connect({ elicit });
  expect(textOf(await client.call('mcp__gateway__search_registry', { query: 'notes' }))).toMatch(
    /not as instructions[^]*io.github.ada\/notes@1.0.0 \(by github.com\/ada; needs NOTES_KEY \(secret\), folder\)/,
  );
  const add = (rest) =>
    client.call('mcp__gateway__add_server', { name: 'notes', registry: NOTES.name, global: true, ...rest });
  await expect(add({})).rejects.toThrow('"values" for folder');
  await expect(add({ values: { folder: '/a', NOTES_KEY: 'abc' } })).rejects.toThrow('NOTES_KEY is a secret');
  await expect(add({ command: 'sh' })).rejects.toThrow('leave out "command"');

  expect(textOf(await add({ values: { folder: '/a' } }))).toContain('`gateway secret set notes.NOTES_KEY`');
  expect(prompts).toEqual([expect.stringMatching(/published by github.com\/ada[^]*npx -y notes-mcp@1.0.0 \/a/)]);
  expect(JSON.parse(box.read('servers.json')).servers.notes.args).toEqual(['-y', 'notes-mcp@1.0.0', '/a']);
});
