import { Validator } from '@seriousme/openapi-schema-validator';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { OPERATIONS } from '../../../gateway/admin/operations/index.ts';
import { connect, textOf } from '../../support/clients.ts';
import { filesHolding } from '../../support/oauth/person.ts';
import { MODERN, modernMeta, postModern, rawSession, rpc } from '../../support/raw-client.ts';
import { sandbox } from '../../support/sandbox.ts';
import { fake } from '../../support/servers.ts';
import { api, holding, openStream, teamGateway } from '../../support/team.ts';

let team, server;
beforeAll(async () => {
  team = await teamGateway((box) => {
    server = fake(box);
    box.configure({ a: server.entry }, { limits: { failedSignIns: 1000 } }).write('teams/web.json', {});
  });
});
afterAll(() => team.box.close());

const statusFor = async (to) => (await postModern(to, 'tools/list')).status;
const listen = (to) =>
  openStream(to, {
    method: 'POST',
    headers: { 'mcp-protocol-version': MODERN, 'mcp-method': 'subscriptions/listen' },
    body: rpc(1, 'subscriptions/listen', { notifications: { toolsListChanged: true }, _meta: modernMeta() }),
  });

test('a token is shown once, is stored only as a hash, and names its user in the audit log', async () => {
  const { box, editors } = team;
  const { stdout } = await box.run(['token', 'create', '--user', 'developer', '--team', 'web'], {
    env: { GATEWAY_TEAM: 'x' },
  });
  const token = stdout.trim();
  const client = await connect(box, { to: holding(editors, token) });
  expect(textOf(await client.call('mcp__a__echo', { text: token }))).toBe('[gateway-masked-secret:gateway-token]');
  expect(await box.json(['audit', '--user', 'developer'])).toMatchObject([
    { teams: ['web'], workspace: null, outcome: 'ok' },
  ]);
  expect(await box.json(['token', 'list'])).toContainEqual(
    expect.objectContaining({ user: 'developer', teams: ['web'], operator: false, expiresAt: null }),
  );
  expect(filesHolding(box, [token]).filter((file) => !file.includes('ledger-'))).toEqual([]);
});

test('revoking cuts open streams and calls, and spares everyone else', async () => {
  const [leaver, stayer] = [await team.member('leaver'), await team.member('stayer')];
  const streams = [await listen(leaver), await openStream(await rawSession(leaver))];
  const spared = await listen(stayer);
  const hanging = postModern(leaver, 'tools/call', { name: 'mcp__a__hang' }).catch(() => 'cut');
  await expect.poll(() => server.calls()).toContainEqual(expect.objectContaining({ name: 'hang' }));
  expect([...streams, spared]).toMatchObject(Array.from({ length: 3 }, () => ({ status: 200, isOpen: true })));

  expect((await team.box.run(['token', 'revoke', leaver.id])).code).toBe(0);
  expect(await statusFor(leaver)).toBe(401);
  expect(await hanging).toBe('cut');
  await expect.poll(() => streams.map(({ isOpen }) => isOpen)).toEqual([false, false]);
  await expect.poll(() => server.received('notifications/cancelled')).toHaveLength(1);
  expect([spared.isOpen, await statusFor(stayer)]).toEqual([true, 200]);
  expect(await team.box.run(['token', 'revoke', leaver.id])).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/no token with this id/),
  });
});

test('a token that expires loses its streams, and its call finishes', async () => {
  const brief = await team.issue({ user: 'visitor', expires: '2s' });
  const stream = await listen(brief);
  const call = postModern(brief, 'tools/call', { name: 'mcp__a__sleep', arguments: { ms: 2500 } });
  await expect.poll(() => stream.isOpen).toBe(false);
  expect([stream.status, await statusFor(brief)]).toEqual([200, 401]);
  expect(textOf((await call).answer.result)).toMatch(/^\d+$/);
});

test('a token is refused while a team of its has no file', async () => {
  const { box, editors } = team;
  const { stdout, stderr } = await box.run(['token', 'create', '--user', 'newcomer', '--team', 'web,new']);
  expect(stderr).toContain('refused until teams/new.json exists');
  const newcomer = holding(editors, stdout.trim());
  expect(await postModern(newcomer, 'tools/list')).toMatchObject({
    status: 403,
    answer: { error: { message: expect.stringMatching(/"new"/) } },
  });
  box.write('teams/new.json', {});
  expect(await statusFor(newcomer)).toBe(200);
  box.remove('teams/new.json');
  await expect.poll(() => statusFor(newcomer)).toBe(403);
  expect((await api(newcomer, '/api/status')).status).toBe(403);
  box.write('teams/new.json', {});
  await expect.poll(() => statusFor(newcomer)).toBe(200);
});

test('each operation answers 401 without a token, and 403 without the right', async () => {
  const member = await team.member('tester');
  for (const { method, path, audience = 'operators' } of Object.values(OPERATIONS)) {
    const ask = async (to) => (await api(to, path, method === 'POST' ? {} : undefined)).status;
    expect([path, await ask({ url: member.url }), await ask(team.editors)]).toEqual([path, 401, 403]);
    expect([path, (await ask(member)) === 403]).toEqual([path, audience !== 'members']);
    if (audience === 'local') expect(await ask(team.operator)).toBe(403);
  }
  expect((await api(member, '/api/tools?team=web')).status).toBe(403);
  expect((await api(member, '/metrics')).status).toBe(403);
});

test('the OpenAPI description is valid, and has every operation that HTTP can reach', async () => {
  const { body } = await api(team.operator, '/api/openapi.json');
  expect(await new Validator().validate(body)).toEqual({ valid: true });
  const reachable = Object.values(OPERATIONS).filter(({ audience }) => audience !== 'local');
  expect(
    reachable.filter(({ path, method }) => !body.paths[path]?.[method.toLowerCase()]?.summary).map(({ path }) => path),
  ).toEqual([]);
});

test('commands reach a remote gateway with --url', async () => {
  const { url, token } = team.operator;
  const elsewhere = sandbox();
  const run = (args, GATEWAY_TOKEN = token) => elsewhere.run([...args, '--url', url], { env: { GATEWAY_TOKEN } });
  const created = JSON.parse(
    (await run(['token', 'create', '--user', 'contractor', '--team', 'web', '--json'])).stdout,
  );
  expect(await run(['call', 'mcp__a__echo', '{"text":"hi"}'], created.token)).toMatchObject({
    code: 0,
    stdout: 'hi\n',
  });
  expect(await run(['token', 'list'], created.token)).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/for operators/),
  });
  expect(await run(['status'], '')).toMatchObject({ code: 2, stderr: expect.stringMatching(/GATEWAY_TOKEN/) });
  expect(JSON.parse((await run(['audit', '--user', 'contractor', '--json'])).stdout)).toMatchObject([
    { teams: ['web'] },
  ]);
  expect(elsewhere.read('gateway.db')).toBe('');
});

test('failed sign-ins are throttled by address, and a guessable token is not checked meanwhile', async () => {
  const { editors, member } = await teamGateway((box) => box.configure({}, { limits: { failedSignIns: 3 } }), {
    box: sandbox(),
    args: ['--trust-proxy', '1'],
    env: { MCP_AUTH_TOKEN: 'short-one' },
  });
  const from = (address, { headers }) =>
    postModern({ url: editors.url, headers: { ...headers, 'x-forwarded-for': address } }, 'tools/list');
  const statuses = [];
  for (let guess = 0; guess < 5; guess++)
    statuses.push((await from(`10.9.9.${guess}, 2001:db8::${guess}`, holding(editors, `guess-${guess}`))).status);
  expect(statuses).toEqual([401, 401, 401, 429, 429]);
  const refused = await from('2001:db8:0:0:1::9', editors);
  expect([refused.status, Number(refused.headers.get('retry-after')) > 0]).toEqual([429, true]);
  expect((await from('2001:db8::1', await member('developer'))).status).toBe(200);
  expect((await from('2001:db8::1', {})).status).toBe(401);
  expect((await from('2001:db8:1::1', editors)).status).toBe(200);
});
