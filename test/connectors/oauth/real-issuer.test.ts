import { expect, test } from 'vitest';
import { hasChromium, launchChromium } from '../../support/chromium.js';
import { connect, refusalOf, textOf } from '../../support/clients.ts';
import { oidcIssuer } from '../../support/oauth/oidc-issuer.ts';
import { approve, authorize, filesHolding, startAuthorize } from '../../support/oauth/person.ts';
import { protectedServer } from '../../support/oauth/protected-server.ts';
import { sandbox } from '../../support/sandbox.ts';

const SECRET = 'a client-secret_with:odd+signs%';

async function setUp(entry, clients) {
  const box = sandbox();
  const issuer = await oidcIssuer(box, clients);
  const server = await protectedServer(box, issuer);
  box.configure({ notes: { url: server.url, ...entry } });
  return { box, issuer, server };
}

async function openPage(box) {
  const browser = await launchChromium();
  box.onClose(() => browser.close());
  return browser.newPage();
}

test.skipIf(!hasChromium)('with chromium: sign in, stay signed in, and sign out', async () => {
  const { box, issuer, server } = await setUp({ auth: 'oauth' });
  const [gateway, page] = await Promise.all([box.serve(), openPage(box)]);
  const client = await connect(box, { to: gateway });
  expect(await client.toolNames()).toEqual([]);

  const { link, query, result } = await startAuthorize(box, 'notes');
  expect(query).toMatchObject({ resource: server.url, scope: 'read offline_access', code_challenge_method: 'S256' });
  const hosts = new Set();
  page.on('request', (request) => hosts.add(new URL(request.url()).hostname));
  await page.goto(link);
  await page.getByRole('button', { name: 'Allow' }).click();
  await page.getByText('You are signed in to notes').waitFor();
  expect([...hosts]).toEqual(['127.0.0.1']);
  expect(await result).toMatchObject({ code: 0, stderr: expect.stringContaining('which has 2 tools') });
  expect(await client.toolNames()).toEqual(['mcp__notes__read', 'mcp__notes__write']);
  await expect.poll(() => client.notices.map(({ method }) => method)).toContain('notifications/tools/list_changed');

  for (const _round of [1, 2]) {
    await issuer.expire(issuer.grants.at(-1).access_token);
    const results = await Promise.all(Array.from({ length: 5 }, () => client.call('mcp__notes__read')));
    expect(results.map(textOf)).toEqual(Array(5).fill('read done'));
  }
  expect(issuer.grants.map(({ type }) => type)).toEqual(['authorization_code', 'refresh_token', 'refresh_token']);
  const tokens = issuer.grants.flatMap((grant) => [grant.access_token, grant.refresh_token]);
  expect(new Set(tokens).size).toBe(6);
  expect(filesHolding(box, tokens)).toEqual([]);
  expect(JSON.stringify(server.seen)).not.toContain(gateway.token);

  expect(await issuer.provider.RefreshToken.find(tokens.at(-1))).toBeDefined();
  expect((await box.run(['logout', 'notes'])).stderr).toContain('revoked and forgotten');
  expect(await issuer.provider.RefreshToken.find(tokens.at(-1))).toBeUndefined();
  expect(await issuer.scopesOf(tokens.at(-2), server.url)).toBe(false);
  const refused = await client.call('mcp__notes__read');
  expect([refusalOf(refused), textOf(refused)]).toEqual([
    'AUTH_REQUIRED',
    expect.stringContaining('`gateway authorize notes`'),
  ]);
  expect(tokens.filter((token) => gateway.child.output.stderr.includes(token))).toEqual([]);
});

test('over SSH, the redirect is pasted; a grant that the issuer revokes needs a new sign-in', async () => {
  const { box, issuer } = await setUp({});
  const { child, link, result } = await startAuthorize(box, 'notes');
  child.stdin.write('http://127.0.0.1/callback?code=1&state=another\n');
  await expect.poll(() => child.output.stderr).toContain('That is not the address');
  child.stdin.write(`  ${await approve(link)}\r\n`);
  expect(await result).toMatchObject({ code: 0 });
  expect(await box.run(['call', 'mcp__notes__read'])).toMatchObject({ stdout: 'read done\n' });

  const [{ access_token, refresh_token }] = issuer.grants;
  await issuer.expire(access_token);
  await (await issuer.provider.RefreshToken.find(refresh_token)).destroy();
  expect((await box.run(['call', 'mcp__notes__read'])).stderr).toContain('`gateway authorize notes`');
  expect(await box.serverStatus('notes')).toMatchObject({ state: 'needs-auth', auth: 'oauth' });
});

test('the device flow', async () => {
  const { box, issuer } = await setUp({ auth: 'oauth' });
  issuer.provider.on('device_authorization.success', (_ctx, body) => (body.interval = 0.1));
  await box.serve();
  const { link, query, result } = await startAuthorize(box, 'notes', ['--device']);
  await approve(link);
  expect(await result).toMatchObject({ code: 0, stderr: expect.stringContaining(`The code is ${query.user_code}`) });
  expect(issuer.grants).toMatchObject([{ type: expect.stringContaining('device_code') }]);
});

test('a configured client, with its secret in the vault, comes back to the fixed redirect URI', async () => {
  const redirect = 'http://127.0.0.1:9301/callback';
  const { box } = await setUp({ oauth: { clientId: 'mine', clientSecret: '${secret:mine}' } }, [
    { client_id: 'mine', client_secret: SECRET, redirect_uris: [redirect] },
  ]);
  await box.run(['secret', 'set', 'mine'], { input: `${SECRET}\n` });
  expect(await authorize(box, 'notes')).toMatchObject({
    code: 0,
    query: { client_id: 'mine', redirect_uri: redirect },
  });
  expect(filesHolding(box, [SECRET])).toEqual([]);
});

test('client credentials need no command, and a stale token is replaced', async () => {
  const oauth = { grant: 'client_credentials', clientId: 'robot', clientSecret: '${ROBOT}' };
  const robot = { client_id: 'robot', client_secret: SECRET, redirect_uris: [], response_types: [] };
  const { box, issuer } = await setUp({ oauth }, [{ ...robot, grant_types: ['client_credentials'] }]);
  const call = (ROBOT) => box.run(['call', 'mcp__notes__read'], { env: { ROBOT } });
  expect((await call('not the secret')).stderr).toMatch(/invalid_client(?!.*not the secret)/);
  expect(await call(SECRET)).toMatchObject({ stdout: 'read done\n' });
  await issuer.expire(issuer.grants[0].access_token);
  expect(await call(SECRET)).toMatchObject({ stdout: 'read done\n' });
  expect(issuer.grants).toHaveLength(2);
  expect(filesHolding(box, [SECRET, ...issuer.grants.map((grant) => grant.access_token)])).toEqual([]);
});
