import { afterAll, beforeAll, expect, test } from 'vitest';
import { connect } from '../../support/clients.ts';
import { filesHolding } from '../../support/oauth/person.ts';
import { postModern } from '../../support/raw-client.ts';
import { sandbox } from '../../support/sandbox.ts';
import { fake } from '../../support/servers.ts';
import { api, teamGateway } from '../../support/team.ts';

let team;
beforeAll(async () => {
  team = await teamGateway((box) => box.configure({}), { args: ['--public-url', 'https://mcp.example.com'] });
});
afterAll(() => team.box.close());

async function signIn(url, proof) {
  const { status, headers, body } = await api({ url }, '/console/session', proof);
  const [cookie = '', ...attributes] = headers.get('set-cookie')?.split('; ') ?? [];
  return { url, status, body, cookie, attributes, headers: { cookie, 'x-csrf-token': body.csrf } };
}

const secretOf = (link) => new URL(link).hash.replace('#link=', '');

test("the CLI's link signs one browser in, once, with a cookie that scripts and other sites cannot use", async () => {
  const { url } = await team.box.json(['console']);
  expect(url).toMatch(/^https:\/\/mcp\.example\.com\/console#link=/);
  const tries = await Promise.all([1, 2, 3].map(() => signIn(team.editors.url, { link: secretOf(url) })));
  const [browser, ...others] = tries.toSorted((a, b) => a.status - b.status);
  expect([browser.body.operator, ...others.map(({ status }) => status)]).toEqual([true, 401, 401]);
  expect(browser.cookie).toMatch(/^__Host-/);
  expect(browser.attributes).toEqual(expect.arrayContaining(['HttpOnly', 'Secure', 'SameSite=Lax']));
  expect((await api(browser, '/api/tokens')).status).toBe(200);
  expect(filesHolding(team.box, [secretOf(url), browser.cookie.split('=')[1]])).toEqual([]);
  expect((await postModern(browser, 'tools/list')).status).toBe(401);
});

test('a change needs the CSRF token of that very session, and an origin of ours', async () => {
  const { url, token } = team.operator;
  const [browser, other] = [await signIn(url, { token }), await signIn(url, { token })];
  const create = async (headers) => (await api({ url, headers }, '/api/tokens', { user: 'x' })).status;
  expect(await create({ cookie: browser.cookie })).toBe(403);
  expect(await create({ ...other.headers, cookie: browser.cookie })).toBe(403);
  expect(await create({ ...browser.headers, origin: 'https://other.example' })).toBe(403);
  expect(await create({ ...browser.headers, origin: 'https://mcp.example.com' })).toBe(200);
  const asForm = await fetch(new URL('/console/session', url), { method: 'POST', body: JSON.stringify({ token }) });
  expect([asForm.status, asForm.headers.get('set-cookie')]).toEqual([400, null]);
});

test('a session ends when it is signed out, or its token is revoked', async () => {
  const developer = await team.member('developer');
  const link = secretOf((await api(developer, '/api/console-link', {})).body.url);
  const [leaving, staying] = [
    await signIn(developer.url, { token: developer.token }),
    await signIn(developer.url, { link }),
  ];
  expect(staying.body).toMatchObject({ user: 'developer', operator: false });
  await fetch(new URL('/console/session', developer.url), { method: 'DELETE', headers: leaving.headers });
  const statuses = () =>
    Promise.all([leaving, staying].map(async (browser) => (await api(browser, '/api/status')).status));
  expect(await statuses()).toEqual([401, 200]);
  await api(team.operator, '/api/tokens/revoke', { id: developer.id });
  expect(await statuses()).toEqual([401, 401]);
});

test("the editors' token signs nobody in", async () => {
  expect(await signIn(team.editors.url, { token: team.editors.token })).toMatchObject({ status: 403, cookie: '' });
});

test('the background gateway opens a console for a refusal, whose link signs nobody in, and serves no MCP there', async () => {
  const box = sandbox();
  box.write('policy.json', {});
  box.configure({ a: fake(box).entry });
  const client = await connect(box);
  const { url, approvalId } = (await client.call('mcp__a__pid'))._meta['gateway/error'];
  expect(url).toMatch(new RegExp(`^http://127.0.0.1:\\d+/console#/approvals/${approvalId}$`));
  expect((await api({ url }, '/api/approvals')).status).toBe(401);
  expect((await signIn(url, { link: approvalId })).status).toBe(401);
  expect((await postModern({ url: new URL('/mcp', url) }, 'tools/list')).status).toBe(404);

  const browser = await signIn(url, { link: secretOf((await box.json(['console'])).url) });
  await api(browser, '/api/approvals/settle', { id: approvalId, action: 'approve' });
  expect((await client.call('mcp__a__pid')).isError).toBeUndefined();
});

test('with no gateway running, the command starts one that waits for the browser', async () => {
  const box = sandbox().configure({}, { limits: { linger: '1ms' } });
  const { url } = await box.json(['console']);
  expect(await box.json(['status'])).toMatchObject({ mode: 'background' });
  expect((await signIn(url, { link: secretOf(url) })).status).toBe(200);
});
