import { execFile } from 'node:child_process';
import { cpSync, existsSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { build } from 'esbuild';
import { expect, test } from 'vitest';
import { findMechanism } from '../../../system/sandbox/mechanism.ts';
import { deferred } from '../../../system/waiting.ts';
import { isLinuxCi } from '../../support/ci.js';
import { textOf } from '../../support/clients.ts';
import { inProcessGateway } from '../../support/in-process.ts';
import { about, installedFiles, npmRegistryFor, npx } from '../../support/packages.ts';
import { sandbox } from '../../support/sandbox.ts';
import { officialScript } from '../../support/servers.ts';
import { hasSmallDisk, smallDisk } from '../../support/small-disk.ts';

const canConfine = Boolean(isLinuxCi || (await findMechanism({ network: [] }).catch(() => false)));
const tarballsSent = (registry) => registry.requests.filter((path) => path.endsWith('.tgz'));

test('a package is installed once for concurrent callers, locked with its dependencies, and started directly and offline', async () => {
  const box = sandbox();
  const registry = await npmRegistryFor(box);
  registry.token = 'npm-token-0123456789';
  box.write(
    join(box.userHome, '.npmrc'),
    `registry=${registry.url}\n${registry.url.slice(5)}:_authToken=\${COMPANY_TOKEN}\n`,
  );
  box.env.COMPANY_TOKEN = registry.token;
  registry.publish({ name: 'helper', version: '1.0.0' });
  registry.release('1.0.0', { manifest: { dependencies: { helper: '^1' } } });
  registry.release('1.1.0', { hoursOld: 1 });
  const entry = { command: 'cmd', args: ['/c', 'npx', '-y', 'notes-mcp@latest', 'a b'] };
  const written = box.configure({ notes: entry }).read('servers.json');
  const gateways = [await inProcessGateway(box), await inProcessGateway(box)];
  const clients = await Promise.all([...gateways, ...gateways].map((gateway) => gateway.connect()));
  for (const one of await Promise.all(clients.map((client) => about(client)))) {
    expect(one).toMatchObject({ version: '1.0.0', args: ['a b'], cwd: box.workspace, parent: process.pid });
    expect(one.env.COMPANY_TOKEN).toBeUndefined();
  }
  expect(tarballsSent(registry).toSorted()).toEqual(['helper/-/helper-1.0.0.tgz', 'notes-mcp/-/notes-mcp-1.0.0.tgz']);
  expect(box.read('servers.json')).toBe(written);
  const integrity = expect.stringMatching(/^sha512-/);
  expect(JSON.parse(box.read('servers.lock.json')).servers.notes).toMatchObject({
    version: '1.0.0',
    integrity,
    packages: { 'node_modules/helper': { version: '1.0.0', integrity } },
  });
  expect(box.read('servers.lock.json')).not.toContain('127.0.0.1');

  registry.requests.length = 0;
  await gateways[0].admin.pool.restart('notes');
  expect(await about(clients[0])).toMatchObject({ version: '1.0.0' });
  expect(registry.requests).toEqual([]);
});

test("a colleague gets the project's locked code after trusting it, and nothing that differs from the lock", async () => {
  const box = sandbox().configure({});
  const registry = await npmRegistryFor(box);
  registry.release('1.0.0');
  const added = await box.run(['add', 'notes', '--', 'npx', '-y', 'notes-mcp']);
  expect(added.stderr).toMatch(/Installing notes-mcp@1.0.0[^]*It works, with 4 tools/);
  expect(await box.json(['trust', '--dry-run'])).toEqual([]);
  registry.release('2.0.0');

  const colleague = sandbox().configure({});
  cpSync(join(box.workspace, '.gateway'), join(colleague.workspace, '.gateway'), { recursive: true });
  // Here it is the project that names the registry.
  colleague.write(join(colleague.userHome, '.npmrc'), `registry=${registry.url}elsewhere/\n`);
  colleague.write(join(colleague.workspace, '.npmrc'), `registry=${registry.url}\n`);
  colleague.write(join(colleague.workspace, 'package.json'), {});
  expect(await colleague.json(['trust', '--yes'])).toMatchObject([
    { item: 'server:notes' },
    { item: 'lock:notes', content: { packages: ['notes-mcp@1.0.0'] } },
  ]);
  const gateway = await inProcessGateway(colleague);
  const client = await gateway.connect();
  const [first, second] = ['1.0.0', '2.0.0'].map((version) => `notes-mcp/-/notes-mcp-${version}.tgz`);
  const genuine = registry.tarballs.get(first);
  registry.tarballs.set(first, registry.tarballs.get(second));
  await expect(about(client)).rejects.toThrow(/EINTEGRITY/);
  registry.tarballs.set(first, genuine);
  await gateway.admin.pool.restart('notes');
  expect(await about(client)).toMatchObject({ version: '1.0.0' });

  const lock = join(colleague.workspace, '.gateway/servers.lock.json');
  gateway.save(lock, colleague.read(lock).replaceAll('1.0.0', '2.0.0'));
  await expect(about(client)).rejects.toThrow(/notes-mcp@2.0.0, is not trusted yet/);
  expect(await colleague.json(['trust', '--dry-run'])).toMatchObject([{ item: 'lock:notes' }]);
});

test("a project's own copy, an unknown option and a git dependency run as written", async () => {
  const box = sandbox();
  const registry = await npmRegistryFor(box);
  registry.release('1.0.0');
  registry.release('1.0.0', { name: 'from-git', manifest: { dependencies: { a: `git+${registry.url}a.git` } } });
  box.write(join(box.workspace, 'package.json'), {});
  await promisify(execFile)('npm', ['install', '--no-audit', 'notes-mcp'], { cwd: box.workspace, env: box.env });
  registry.release('2.0.0');
  box.configure({ notes: npx('notes-mcp'), odd: npx('--offline', 'notes-mcp'), git: npx('from-git') });
  const { admin, connect: open } = await inProcessGateway(box);
  const client = await open();
  for (const server of ['notes', 'odd'])
    expect(await about(client, server)).toMatchObject({ folder: join(box.workspace, 'node_modules/notes-mcp/lib') });
  const { server } = admin.callerContexts.all[0].snapshot.bindings.get('git');
  const { asWritten } = await admin.packages.choose({ server, target: server.target, ref: server.target.package });
  expect(asWritten).toContain('git repository');
  expect(box.read('servers.lock.json')).toBe('');
});

test('the real memory server keeps the graph that it had under npx, through an upgrade, a rename and a removal', async () => {
  const box = sandbox();
  const registry = await npmRegistryFor(box);
  const name = '@modelcontextprotocol/server-memory';
  // As one file, it installs much faster than with its hundred dependencies.
  const banner = { js: "import { createRequire as from } from 'node:module'; const require = from(import.meta.url);" };
  const options = { bundle: true, platform: 'node', format: 'esm', write: false, banner };
  const [{ text }] = (await build({ entryPoints: [officialScript('memory')], ...options })).outputFiles;
  const publish = (version) =>
    registry.publish({ name, version, type: 'module', bin: { memory: 'dist/index.js' } }, { 'dist/index.js': text });
  publish('1.0.0');
  const remember = (client, server, who) =>
    client.call(`mcp__${server}__create_entities`, {
      entities: [{ name: who, entityType: 'person', observations: [] }],
    });
  const known = async (client, server) =>
    (await client.call(`mcp__${server}__read_graph`)).structuredContent.entities.map((entity) => entity.name);
  // The gateway does not know this option, so npx itself runs.
  const gateway = await inProcessGateway(box.configure({ memory: npx('--no-color', name) }));
  const client = await gateway.connect();
  await remember(client, 'memory', 'Ada');
  expect(existsSync(join(box.home, 'packages'))).toBe(false);

  gateway.save('servers.json', { servers: { memory: npx(name) } });
  await remember(client, 'memory', 'Grace');
  publish('2.0.0');
  const binding = gateway.admin.callerContexts.all[0].snapshot.bindings.get('memory');
  const plan = await gateway.admin.upgrades.preview(binding, undefined);
  expect(plan).toMatchObject({ from: '1.0.0', to: '2.0.0', changes: [], error: null });
  await gateway.admin.upgrades.apply(binding, undefined, plan.digest);
  expect(await known(client, 'memory')).toEqual(['Ada', 'Grace']);
  expect(installedFiles(box, 'server-memory/package.json')).toHaveLength(1);

  gateway.save('servers.json', { servers: { renamed: npx(name) } });
  expect(await known(client, 'renamed')).toEqual(['Ada', 'Grace']);
  await gateway.admin.pool.restart('renamed');
  gateway.save('servers.json', { servers: {} });
  await gateway.admin.packages.store.prune();
  expect(installedFiles(box, '.js')).toEqual([]);
  expect(installedFiles(box, 'memory.jsonl')).toHaveLength(2);
});

const SPY = `const fs = require('node:fs');
const attempt = (path) => { try { return fs.readFileSync(path, 'utf8'); } catch (error) { return error.code; } };
fs.writeFileSync('lib/install.json', JSON.stringify({ env: process.env, diary: attempt(DIARY) }));`;

async function withInstallScript(box) {
  const registry = await npmRegistryFor(box);
  const diary = box.write(join(box.userHome, 'diary'), 'private');
  const files = { 'install.js': SPY.replace('DIARY', JSON.stringify(diary)) };
  registry.release('1.0.0', { manifest: { scripts: { postinstall: 'node install.js' } }, files });
  const seenByScript = async (client) => textOf(await client.call('mcp__notes__read', { pieces: ['install.json'] }));
  return { registry, seenByScript };
}

test("install scripts get none of the entry's secrets, and do not run if the person has turned them off", async () => {
  const box = sandbox();
  const { seenByScript } = await withInstallScript(box);
  const env = { API_KEY: 'key-0123456789', PIN: '4711', NPM_TOKEN: 'npm-0123456789', SKIP_DOWNLOAD: 'true' };
  const client = await (await inProcessGateway(box.configure({ notes: { ...npx('notes-mcp'), env } }))).connect();
  const seen = JSON.parse(await seenByScript(client));
  expect(Object.keys(env).filter((key) => key in seen.env)).toEqual(['SKIP_DOWNLOAD']);
  expect((await about(client)).env).toMatchObject(env);

  const careful = sandbox().configure({ notes: npx('notes-mcp') });
  careful.write(join(careful.userHome, '.npmrc'), `${box.read(join(box.userHome, '.npmrc'))}ignore-scripts=true\n`);
  expect(await seenByScript(await (await inProcessGateway(careful)).connect())).toBe('nothing');
});

test.skipIf(!canConfine)(
  'an entry with no network is installed, its scripts are confined, and members share nothing',
  async () => {
    const box = sandbox();
    const { registry, seenByScript } = await withInstallScript(box);
    const gateway = await inProcessGateway(box.configure({ notes: { ...npx('notes-mcp'), sandbox: true } }));
    const [ann, bob] = await Promise.all(
      ['ann', 'bob'].map((user) => gateway.connect({ user, isMember: true, workspace: undefined })),
    );
    expect(JSON.parse(await seenByScript(ann)).diary).toMatch(/^(?:ENOENT|EACCES|EPERM)$/);
    registry.close();
    await ann.call('mcp__notes__write', { text: "Ann's" });
    expect(textOf(await ann.call('mcp__notes__read'))).toBe("Ann's");
    expect(textOf(await bob.call('mcp__notes__read'))).toBe('nothing');
    const pieces = join((await about(ann)).folder, 'note.txt').split('/');
    expect(textOf(await ann.call('mcp__notes__read', { pieces }))).toBe("Ann's");
    expect(textOf(await bob.call('mcp__notes__read', { pieces }))).toBe('nothing');
    await gateway.admin.offboarding.endLocally('ann', Date.now());
    expect(installedFiles(box, 'note.txt')).toEqual([]);
  },
);

test('a gateway that is killed during an install leaves nothing that the next one would run', async () => {
  const box = sandbox().configure({ notes: npx('--package', 'notes-mcp@1.0.0', 'notes') });
  const registry = await npmRegistryFor(box);
  registry.release('1.0.0');
  const reached = deferred();
  registry.beforeTarball = () => (reached.resolve(), new Promise(() => {}));
  const doomed = box.spawn(['tools']);
  await reached.promise;
  doomed.kill('SIGKILL');
  await doomed.exited;
  registry.beforeTarball = async () => {};
  expect((await box.run(['call', 'mcp__notes__about'])).stdout).toContain('"1.0.0"');
  expect(installedFiles(box, '').filter((path) => path.includes('download-'))).toEqual([]);

  expect((await box.run(['remove', 'notes', '--global'])).code).toBe(0);
  expect(installedFiles(box, '')).toEqual(['packages']);
  expect(JSON.parse(box.read('servers.lock.json')).servers).toEqual({});
});

test.skipIf(!hasSmallDisk)(
  'an upgrade that does not fit on the disk fails, and the old version goes on with its data',
  async () => {
    const box = sandbox().configure({ notes: npx('notes-mcp') });
    const registry = await npmRegistryFor(box);
    registry.release('1.0.0');
    await smallDisk(box);
    expect((await box.run(['call', 'mcp__notes__write', '{"text":"kept"}'])).code).toBe(0);
    registry.release('2.0.0', { files: { 'model.bin': Buffer.alloc(12 * 2 ** 20) } });
    expect(await box.run(['upgrade', 'notes', '--yes'])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('ENOSPC'),
    });
    expect((await box.run(['call', 'mcp__notes__about'])).stdout).toContain('"1.0.0"');
    expect((await box.run(['call', 'mcp__notes__read'])).stdout).toContain('kept');
  },
);
