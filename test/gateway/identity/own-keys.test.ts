import { expect, test } from 'vitest';
import { connect } from '../../support/clients.ts';
import { protectedServer } from '../../support/oauth/protected-server.ts';
import { sandbox } from '../../support/sandbox.ts';
import { fake } from '../../support/servers.ts';
import { api, teamGateway } from '../../support/team.ts';

const GENERATED = 'key-6f1d0c27a9e84b55';
const ORDINARY = 'drop table customers';

test("a member's key is kept out of the record, but cannot blank out other text in it", async () => {
  const box = sandbox();
  const remote = await protectedServer(box, { scopesOf: () => ['read'] });
  remote.intercept = (request, response) => response.writeHead(500).end(`Bad key: ${request.headers['x-key']}`);
  const servers = {
    plain: fake(box).entry,
    local: { ...fake(box).entry, env: { A: '${userSecret:A}', B: '${userSecret:B}' } },
    remote: { url: remote.url, headers: { 'x-key': '${userSecret:B}' } },
  };
  const { member, operator } = await teamGateway(() => box.configure(servers), { box });
  const [one, other] = [await member('member-1'), await member('member-2')];
  const cli = await box.run(['call', 'local.echo', '--url', one.url], { env: { GATEWAY_TOKEN: one.token } });
  expect(cli.stdout + cli.stderr).toContain('gateway secret set A');

  await api(one, '/api/user-secrets/set', { name: 'A', value: GENERATED });
  await api(one, '/api/user-secrets/set', { name: 'B', value: ORDINARY });
  const [own, others] = [await connect(box, { to: one }), await connect(box, { to: other })];
  const text = `${ORDINARY} ${GENERATED}`;
  for (const client of [own, others]) await client.call('mcp__plain__echo', { text });
  const rows = (await api(operator, '/api/audit?server=plain')).body;
  expect(Object.fromEntries(rows.map((row) => [row.user, [row.arguments.text, row.outcome, row.code]]))).toEqual({
    'member-1': [`${ORDINARY} [redacted]`, 'refused', 'MASKED_SECRET'],
    'member-2': [text, 'ok', null],
  });

  await own.call('mcp__local__crash', { stderr: 'Own:', variables: ['B', 'A'] });
  await own.call('mcp__remote__read');
  await others.call('mcp__plain__crash', { stderr: `Other: ${text}` });
  const log = box.read('logs/gateway.log');
  for (const line of ['Own: [redacted] [redacted]', 'Bad key: [redacted]', `Other: ${ORDINARY} [redacted]`])
    expect(log).toContain(line);
  expect(log.replaceAll(`Other: ${ORDINARY}`, '')).not.toContain(ORDINARY);
});

test('a key that is set while a call runs hides nothing of that call', async () => {
  const box = sandbox();
  const servers = { plain: fake(box).entry, local: { ...fake(box).entry, env: { A: '${userSecret:A}' } } };
  const { member, operator } = await teamGateway(() => box.configure(servers), { box });
  const one = await member('member-1');
  const client = await connect(box, { to: one });
  const calling = client.call('mcp__plain__hang', { table: GENERATED });
  await expect.poll(async () => (await api(operator, '/api/audit?outcome=unknown&underWay=true')).body).toHaveLength(1);
  await api(one, '/api/user-secrets/set', { name: 'A', value: GENERATED });
  await client.call('mcp__plain__crash');
  await calling;
  expect((await api(operator, '/api/audit?tool=hang')).body).toMatchObject([{ arguments: { table: GENERATED } }]);
});

test("what a headers command makes of a member's key hides nothing in the record, and a removed key is plain text again", async () => {
  const box = sandbox();
  const remote = await protectedServer(box, { scopesOf: () => ['read'] });
  const print = 'console.log(JSON.stringify({ authorization: "Bearer " + process.env.B }))';
  const env = { A: '${userSecret:A}', B: '${userSecret:B}' };
  const servers = {
    plain: fake(box).entry,
    remote: { url: remote.url, headersCommand: [process.execPath, '-e', print], env },
  };
  const { member, operator } = await teamGateway(() => box.configure(servers), { box });
  const one = await member('member-1');
  await api(one, '/api/user-secrets/set', { name: 'A', value: GENERATED });
  await api(one, '/api/user-secrets/set', { name: 'B', value: ORDINARY });
  const client = await connect(box, { to: one });
  await client.call('mcp__remote__read');
  expect(remote.seen.at(-1).headers.authorization).toBe(`Bearer ${ORDINARY}`);

  await api(one, '/api/user-secrets/remove', { name: 'A' });
  const text = `${ORDINARY} ${GENERATED}`;
  await client.call('mcp__plain__echo', { text });
  expect((await api(operator, '/api/audit?server=plain')).body).toMatchObject([{ arguments: { text }, outcome: 'ok' }]);
});
