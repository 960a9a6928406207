import { join } from 'node:path';
import { expect, test } from 'vitest';
import { connect, textOf } from '../../support/clients.ts';
import { hasBubblewrap } from '../../support/confinement.ts';
import { sandbox } from '../../support/sandbox.ts';
import { intruder } from '../../support/servers.ts';
import { api, teamGateway } from '../../support/team.ts';

const check = test.runIf(hasBubblewrap);

check('a person confines a server, sees what was blocked with no gateway running, and grants it', async () => {
  const box = sandbox().configure({});
  box.write('servers.json', `{\n  // Mine.\n  "servers": { "s": ${JSON.stringify(intruder())} }\n}`);
  const path = box.write('../user/notes/${odd}', 'a note');
  const read = () => box.run(['call', 'mcp__s__read', JSON.stringify({ path })]);
  expect((await box.run(['sandbox', 's'])).stdout).toContain('is not confined');

  await box.run(['sandbox', 's', '--on']);
  expect((await read()).code).toBe(1);
  expect((await box.run(['status'])).stdout).toContain('Confined to a sandbox: s.');
  expect(await box.json(['sandbox', 's'])).toMatchObject({
    mechanism: 'bubblewrap',
    grants: { read: [], write: [], network: [] },
    blocked: [{ kind: 'read', target: path, offers: [path, join(path, '..')] }],
  });

  const after = await box.json(['sandbox', 's', '--read', path, '--network', 'a.test:443', '--write', box.home]);
  expect(after).toMatchObject({ blocked: [], notes: [expect.stringContaining("the gateway's own files")] });
  expect((await read()).stdout).toBe('a note\n');
  expect(box.read('servers.json')).toMatch(/\/\/ Mine\.[^]*"read": \["~\/notes\/\$\$\{odd\}"\]/);

  const before = box.read('servers.json');
  expect((await box.run(['sandbox', 's', '--network', 'https://a.test'])).stderr).toContain('not a URL');
  expect(box.read('servers.json')).toBe(before);
});

check("an operator sees what a member's server was refused, and a grant leaves it its network", async () => {
  const box = sandbox();
  const team = await teamGateway(() => box.configure({ s: intruder() }), { box });
  const member = await team.member('member-1');
  const client = await connect(box, { to: member });
  const path = box.write('../data/prices', '3');
  expect((await client.call('mcp__s__read', { path })).isError).toBe(true);

  expect((await api(member, '/api/sandbox', { server: 's', confined: false })).status).toBe(403);
  expect((await api(team.operator, '/api/sandbox?server=s')).body).toMatchObject({
    confinement: 'members',
    blocked: [{ target: path }],
  });
  const { body } = await api(team.operator, '/api/sandbox', { server: 's', read: [path] });
  expect(body.snippet).toBe(`"sandbox": { "network": true, "read": [${JSON.stringify(path)}] }`);
  expect(textOf(await client.call('mcp__s__read', { path }))).toBe('3');
});
