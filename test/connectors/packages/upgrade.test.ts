import { utimesSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { textOf } from '../../support/clients.ts';
import { inProcessGateway } from '../../support/in-process.ts';
import { about, installedFiles, NOTE_TOOLS, npmRegistryFor, npx } from '../../support/packages.ts';
import { sandbox } from '../../support/sandbox.ts';

const CHANGED = { about: 'About.', read: 'Reads, differently.', write: 'Writes.', added: 'New.' };

const bindingOf = ({ admin }) => admin.callerContexts.all[0].snapshot.bindings.get('notes');

async function upgrade(gateway, to) {
  const { digest } = await gateway.admin.upgrades.preview(bindingOf(gateway), to);
  return gateway.admin.upgrades.apply(bindingOf(gateway), to, digest);
}

function makeCheckOld(box) {
  const past = new Date(Date.now() - 25 * 3_600_000);
  for (const file of installedFiles(box, 'checked.json')) utimesSync(join(box.home, file), past, past);
}

test('outdated lists what is newer, upgrade shows the changes and needs consent, and --to goes back offline', async () => {
  const box = sandbox().configure({ notes: npx('notes-mcp@latest') });
  const registry = await npmRegistryFor(box);
  registry.release('1.0.0');
  await box.run(['call', 'mcp__notes__write', '{"text":"kept"}']);
  registry.release('2.0.0', { tools: CHANGED });
  expect((await box.run(['outdated'])).stdout).toMatch(/^notes +notes-mcp +1.0.0 +2.0.0 +2.0.0/m);
  const locked = () => JSON.parse(box.read('servers.lock.json')).servers.notes;

  const shown = await box.run(['upgrade', 'notes']);
  expect(shown).toMatchObject({ code: 1, stderr: expect.stringContaining('Pass --yes') });
  expect(shown.stdout).toContain(
    '"read" is changed:\n  - description: "Reads."\n  + description: "Reads, differently."',
  );
  expect(shown.stdout).toMatch(/"added" is new[^]*"writeAfter" is removed/);
  expect(locked().version).toBe('1.0.0');

  expect(await box.json(['upgrade', '--yes'])).toMatchObject([{ from: '1.0.0', to: '2.0.0', upgraded: true }]);
  expect(await box.serverStatus('notes')).toMatchObject({ changedTools: [] });
  registry.close();
  expect((await box.run(['upgrade', 'notes', '--to', '1.0.0', '--yes'])).code).toBe(0);
  expect(locked()).toMatchObject({ version: '1.0.0', held: true });
  expect((await box.run(['call', 'mcp__notes__read'])).stdout).toContain('kept');
});

test('upgrading an exact version rewrites the entry, and only a changed tool loses its "always"', async () => {
  const box = sandbox();
  box.write('policy.json', {});
  box.configure({});
  const registry = await npmRegistryFor(box);
  registry.release('1.0.0');
  await box.run(['add', 'notes', '--no-check', '--', 'npx', '-y', 'notes-mcp@1.0.0']);
  const gateway = await inProcessGateway(box);
  const asked = [];
  const elicit = ({ message }) => (asked.push(message), { action: 'accept', content: { decision: 'always' } });
  const client = await gateway.connect({ elicit });
  const callBoth = async () => (await client.call('mcp__notes__read'), (await about(client)).version);
  expect([await callBoth(), asked.splice(0).length]).toEqual(['1.0.0', 2]);

  registry.release('2.0.0', { tools: CHANGED });
  await upgrade(gateway);
  expect(JSON.parse(box.read(join(box.workspace, '.gateway/servers.json'))).servers.notes).toEqual(
    npx('notes-mcp@2.0.0'),
  );
  expect([await callBoth(), asked]).toEqual(['2.0.0', [expect.stringContaining('read')]]);
  expect(gateway.admin.catalogs.changes(bindingOf(gateway))).toEqual([]);
});

test('a call in flight finishes on the old version, and what it writes reaches the new one', async () => {
  const box = sandbox().configure({ notes: npx('notes-mcp') });
  const registry = await npmRegistryFor(box);
  registry.release('1.0.0');
  const gateway = await inProcessGateway(box);
  const client = await gateway.connect();
  await client.call('mcp__notes__write', { text: 'first' });
  registry.release('2.0.0');
  const [started, gate] = [join(box.root, 'started'), join(box.root, 'gate')];
  const slow = client.call('mcp__notes__writeAfter', { started, gate, text: 'last' });
  await expect.poll(() => box.read(started)).toBe('yes');
  const upgraded = upgrade(gateway);
  await expect.poll(() => gateway.admin.pool.upstreams(bindingOf(gateway)).some((one) => one.isConnecting)).toBe(true);
  const next = client.call('mcp__notes__read');
  box.write(gate, '');
  expect([textOf(await slow), textOf(await next), (await upgraded).to]).toEqual(['1.0.0', 'last', '2.0.0']);
  expect(await about(client)).toMatchObject({ version: '2.0.0' });
});

test('a tag is followed daily, to releases that are a day old and start, once the server has stopped', async () => {
  const box = sandbox().configure({ notes: npx('notes-mcp@latest'), fixed: npx('notes-mcp') });
  const registry = await npmRegistryFor(box);
  registry.release('1.0.0');
  const gateway = await inProcessGateway(box);
  const { packageUpkeep, pool } = gateway.admin;
  const client = await gateway.connect();
  const versions = async () => [(await about(client)).version, (await about(client, 'fixed')).version];
  expect(await versions()).toEqual(['1.0.0', '1.0.0']);

  registry.release('1.1.0', { tools: { ...NOTE_TOOLS, read: 'Reads, differently.' } });
  registry.release('1.2.0', { hoursOld: 23 });
  registry.requests.length = 0;
  await packageUpkeep.round();
  expect(registry.requests).toEqual([]);

  makeCheckOld(box);
  await packageUpkeep.round();
  expect(await versions()).toEqual(['1.0.0', '1.0.0']);
  await pool.restart('notes');
  await packageUpkeep.round();
  expect(await versions()).toEqual(['1.1.0', '1.0.0']);
  expect(gateway.admin.catalogs.changes(bindingOf(gateway)).map(({ tool }) => tool)).toEqual(['read']);

  registry.release('1.3.0', { files: { 'lib/server.js': '#!/usr/bin/env node\nprocess.exit(1);' } });
  makeCheckOld(box);
  await pool.restart('notes');
  await packageUpkeep.round();
  expect(box.read('logs/gateway.log')).toContain('exited with code 1');
  expect(await versions()).toEqual(['1.1.0', '1.0.0']);
});

test("a replica applies the lock that another has changed, and its clients' lists follow", async () => {
  const [first, second] = [sandbox(), sandbox()].map((box) => box.configure({ notes: npx('notes-mcp') }));
  const registry = await npmRegistryFor(first);
  // Only the first leaves out peer dependencies, and both must install what it locked.
  second.write(join(second.userHome, '.npmrc'), first.read(join(first.userHome, '.npmrc')));
  first.write(join(first.userHome, '.npmrc'), `registry=${registry.url}\nlegacy-peer-deps=true\n`);
  registry.publish({ name: 'peer', version: '1.0.0' });
  registry.release('1.0.0');
  const replica = await inProcessGateway(second);
  replica.admin.packageUpkeep.start();
  const client = await replica.connect();
  expect(await about(client)).toMatchObject({ version: '1.0.0' });

  registry.release('2.0.0', { tools: CHANGED, manifest: { peerDependencies: { peer: '1' } } });
  await about(await (await inProcessGateway(first)).connect());
  replica.save('servers.lock.json', first.read('servers.lock.json'));
  await expect.poll(client.toolNames).toContain('mcp__notes__added');
  expect(await about(client)).toMatchObject({ version: '2.0.0' });
  expect(await second.json(['list'])).toMatchObject([{ locked: '2.0.0' }]);
});

test('a serving gateway follows a tag without being asked', async () => {
  const box = sandbox().configure({ notes: npx('notes-mcp@latest') });
  const registry = await npmRegistryFor(box);
  registry.release('1.0.0');
  await box.run(['tools']);
  registry.release('1.1.0');
  makeCheckOld(box);
  await box.serve();
  await expect
    .poll(() => JSON.parse(box.read('servers.lock.json')).servers.notes.version, { timeout: 50_000 })
    .toBe('1.1.0');
});
