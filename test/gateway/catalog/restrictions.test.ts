import { join } from 'node:path';
import { expect, test } from 'vitest';
import { loadConfig } from '../../../colony/pipeline/config.ts';
import { connect, refusalOf, textOf } from '../../support/clients.ts';
import { sandbox } from '../../support/sandbox.ts';
import { fake } from '../../support/servers.ts';

test("a tool that an editor's key switches off is not listed, found or called", async () => {
  const box = sandbox();
  const server = fake(box, { tools: ['keep', 'wipe'] });
  const keys = {
    a: { disabledTools: ['wipe'] },
    b: { excludeTools: ['wi*'] },
    c: { disabled_tools: ['wipe'], enabled_tools: ['keep', 'wipe'] },
    d: { includeTools: ['keep(path)'] },
    e: { enabled_tools: [] },
    f: { enabled: false },
  };
  box.configure(Object.fromEntries(Object.entries(keys).map(([name, own]) => [name, { ...server.entry, ...own }])));
  const client = await connect(box);
  await expect.poll(() => client.toolNames()).toEqual(['a', 'b', 'c', 'd'].map((name) => `mcp__${name}__keep`));
  const search = async (query) => textOf(await client.call('mcp__gateway__search_tools', { query }));
  expect(await search('keep')).toContain('mcp__a__keep');
  expect(await search('wipe')).not.toContain('__wipe');
  for (const name of Object.keys(keys).map((one) => `mcp__${one}__wipe`)) {
    const results = [await client.call(name), await client.call('mcp__gateway__call_tool', { name })];
    expect(results.map(refusalOf)).toEqual(
      Array(2).fill(name.includes('f') ? 'SERVER_UNAVAILABLE' : 'POLICY_REJECTED'),
    );
  }
  expect(textOf(await client.call('mcp__a__wipe'))).toMatch(/servers\.json:\d+.*"disabledTools"/);
  expect((await box.run(['call', 'mcp__a__wipe'])).code).not.toBe(0);
  const own = await connect(box, { args: ['--server', 'a'] });
  expect(refusalOf(await own.call('wipe'))).toBe('POLICY_REJECTED');
  expect(server.calls()).toEqual([]);
});

test('an unknown key that is saved while serving takes effect as a refusal', async () => {
  const box = sandbox();
  const { entry } = fake(box);
  const client = await connect(box.configure({ one: entry }));
  const answer = async (text = 'ran') => textOf(await client.call('mcp__one__echo', { text }));
  for (const [servers, settings, reason] of [
    [{ one: { ...entry, disable: true } }, {}, /servers\.json:\d+.*nearest is "disabled"/],
    [{ one: entry }, { defaults: { jail: {} } }, /defaults\.jail/],
    [{ one: entry }, { allowedServers: [] }, /"allowedServers"/],
  ]) {
    box.configure({ one: entry });
    await expect.poll(answer).toBe('ran');
    box.configure(servers, settings);
    await expect.poll(answer).toMatch(reason);
  }
  box.configure({ one: entry }, { audit: { argument: false } });
  await expect.poll(answer).toBe('ran');
  expect(await answer('private words')).toBe('private words');
  await client.call('mcp__one__pid');
  const recorded = async () => JSON.stringify(await box.json(['audit']));
  await expect.poll(recorded).toContain('"tool":"pid"');
  expect(await recorded()).not.toContain('private words');
});

test.each([
  '{ "servers": { "one": { "command": "x", "jail": {} } } }',
  '{ "servres": { "one": { "command": "x" } } }',
  '{ "servers": { "one": { "command": "x" } }',
])("a global server does not stand in for a project's file that holds %s", async (text) => {
  const box = sandbox();
  const global = fake(box);
  box.write(join(box.workspace, '.gateway/servers.json'), text);
  const client = await connect(box.configure({ one: global.entry }));
  expect(textOf(await client.call('mcp__one__pid'))).toMatch(/\.gateway.servers\.json:1:/);
  expect(global.starts()).toEqual([]);
});

test("Colony's config refuses an unknown key that could restrict it, and ignores another Colony's settings", () => {
  const box = sandbox();
  const load = (text) => loadConfig({ env: {}, cwd: undefined, file: box.write('colony.yaml', text) });
  expect(() => load('workers:\n  check: [[npm, test]]')).toThrow(/colony\.yaml:2:3: .*nearest is "checks"/);
  for (const text of [
    'repos: [a/b]',
    'github: { tokn: x }',
    'tracks: [{ name: a, enable: false }]',
    'costs: { max: 5 }',
  ])
    expect(() => load(text)).toThrow(/not a known key/);
  expect(load('logging: { level: debug }').ignored).toHaveLength(1);
});
