import { createServer } from 'node:http';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { hasChromium } from '../../support/chromium.js';
import { connect, textOf } from '../../support/clients.ts';
import { companyProvider } from '../../support/company.ts';
import { protectedServer } from '../../support/oauth/protected-server.ts';
import { scriptedIssuer } from '../../support/oauth/scripted-issuer.ts';
import { sandbox } from '../../support/sandbox.ts';
import { listen } from '../../support/scripted-remote.ts';
import { fake } from '../../support/servers.ts';
import { api, teamGateway } from '../../support/team.ts';
import { expectAccessible, newPage, openConsole } from './support.ts';

describe.skipIf(!hasChromium)('with chromium', () => {
  let team, origin, elsewhere, company;
  /** The headers of each request to another server on this machine. */
  const seenElsewhere = [];
  beforeAll(async () => {
    let servers;
    team = await teamGateway(async (box) => {
      const { url } = await protectedServer(box, await scriptedIssuer(box));
      servers = { notes: { url, oauth: { perUser: true } }, wiki: { url: `${url}?wiki`, auth: 'oauth' } };
      box.configure(servers).write('teams/web.json', {});
    });
    origin = new URL(team.editors.url).origin;
    company = await companyProvider(team.box, { 'member-1': ['web'], outsider: [] });
    const { client_id: clientId, client_secret: value } = await company.consoleClient(origin);
    await api(team.operator, '/api/secrets/set', { name: 'CONSOLE', value });
    const clientSecret = '${secret:CONSOLE}';
    team.box.configure(servers, { oidc: { issuer: company.url, scopes: ['mcp'], clientId, clientSecret } });
    await vi.waitUntil(async () => (await api({ url: origin }, '/console/session')).body.oidc, 20_000);
    const frames = `<title>Elsewhere</title><iframe src="${origin}/console"></iframe>`;
    const site = createServer((request, response) => {
      seenElsewhere.push(request.headers);
      response.setHeader('content-type', 'text/html').end(frames);
    });
    elsewhere = `http://127.0.0.1:${await listen(team.box, site)}/`;
  });
  afterAll(() => team.box.close());

  test("an editor's refusal links to its approval in the background gateway, which only the CLI's link opens", async () => {
    const box = sandbox();
    box.write('policy.json', {});
    box.configure({ a: fake(box).entry });
    const [editor, page] = await Promise.all([connect(box), newPage()]);
    const refusal = (await editor.call('mcp__a__echo', { text: 'hello' }))._meta['gateway/error'];
    await page.goto(refusal.url);
    await page.shows('Run gateway console');

    const { url } = await box.json(['console']);
    const tab = await page.context().newPage();
    await tab.goto(url);
    await page.shows('"text": "hello"', tab.getByRole('main'));
    expect([tab.url(), await tab.evaluate(() => document.cookie)]).toEqual([refusal.url, '']);

    await page.evaluate(() => dispatchEvent(new Event('focus')));
    await page.shows('"text": "hello"');
    // Signing in again replaces the session that the first tab knows.
    const storedKey = () => tab.evaluate(() => localStorage.getItem('gateway-session'));
    const replaced = await storedKey();
    await tab.goto((await box.json(['console'])).url);
    await expect.poll(storedKey).not.toBe(replaced);
    await page.evaluate(() => dispatchEvent(new Event('focus')));
    await page.press('Approve once');
    await page.shows('Approved by');
    expect(textOf(await editor.call('mcp__a__echo', { text: 'hello' }))).toBe('hello');

    await page.route('**/console/session', (route) => route.abort(), { times: 1 });
    await page.press('Sign out');
    await page.shows('You are still signed in');
    await page.press('Sign out');
    await page.shows('paste your token');
    await page.goto(url);
    await page.shows('This link was used or has expired');
  });

  test('a token signs in, but only until it is revoked', async () => {
    const [member, page] = await Promise.all([team.member('member-2', 'web'), newPage()]);
    await page.goto(`${origin}/console#/approvals?only=rejected`);
    await page.getByLabel('token').fill(team.editors.token);
    await page.press('Sign in');
    await page.shows('This token can only call tools');
    await expectAccessible(page);
    await page.getByLabel('token').fill(member.token);
    await page.keyboard.press('Enter');
    await page.shows('Nothing is waiting');
    expect(page.url()).toBe(`${origin}/console#/approvals?only=rejected`);
    await api(team.operator, '/api/tokens/revoke', { id: member.id });
    await page.shows('paste your token');
  });

  test("the provider signs a member in on the way to a server's sign-in, which they can end", async () => {
    const page = await newPage();
    await page.goto(`${origin}/console/oidc/callback?code=planted&state=planted`);
    await page.shows('did not begin in this browser');
    company.person = 'outsider';
    await page.press('Continue with single sign-on');
    await page.press('Allow');
    await page.waitForURL(`${origin}/console`);
    await page.shows('does not let you in');
    await page.context().clearCookies();
    company.person = 'member-1';
    const [{ url }] = (await api(await team.member('member-1', 'web'), '/api/sign-ins')).body;
    await page.goto(url);
    await page.press('Continue with single sign-on');
    await page.press('Allow');
    await page.getByText('You are signed in to notes').waitFor();
    await expectAccessible(page);
    expect((await page.context().cookies()).filter(({ name }) => /gateway/.test(name))).toEqual([]);

    await page.goto(`${origin}/console#/sign-ins`);
    await page.shows(/notes\s+Signed in/);
    await expectAccessible(page);
    await page.press('Disconnect notes');
    await page.shows(/Not signed in[^]*revoked and forgotten/);
  });

  test('another local server gets nothing of a session, which lasts through a reload and into a new tab', async () => {
    const page = await newPage();
    await page.goto((await team.box.json(['console'])).url);
    await page.shows('Connections');
    await page.reload();
    await page.shows('Connections');

    const tab = await page.context().newPage();
    await tab.goto(elsewhere);
    expect(await tab.evaluate(() => [document.cookie, localStorage.length])).toEqual(['', 0]);
    const replayed = { url: origin, headers: { cookie: seenElsewhere.at(-1).cookie ?? '' } };
    for (const path of ['/console/session', '/api/audit', '/metrics'])
      expect((await api(replayed, path)).status).toBe(401);
    expect(await page.context().cookies()).toEqual([]);
    await tab.goto(`${origin}/console`);
    await page.shows('Connections', tab.getByRole('main'));
  });

  test('an operator cancels one sign-in to a shared server, and finishes another after leaving its page', async () => {
    const page = await openConsole(team.operator, 'servers/wiki');
    await page.shows('Needs sign-in');
    await page.press('Authorize');
    await page.shows('Paste its address');
    await expectAccessible(page);
    const link = () => page.getByRole('link', { name: 'Open the sign-in page' }).getAttribute('href');
    const cancelled = await link();
    await page.press('Cancel');
    await page.shows('until someone signs in');
    expect(await page.getByRole('alert').count()).toBe(0);
    await expect(fetch(cancelled)).rejects.toThrow('fetch failed');

    await page.press('Authorize');
    const kept = await link();
    await page.follow('Tools');
    await page.shows('have not listed their tools');
    await page.reload();
    await page.go('servers/wiki');
    expect(await link()).toBe(kept);
    await page.follow('Open the sign-in page');
    await page.shows(/The gateway is signed in[^]*2 tools/);
  });

  test('the page runs no script but its own, and another site can neither frame it nor act for it', async () => {
    const page = await openConsole(team.operator);
    await page.shows('Connections');
    const outcomes = await page.evaluate(async (other) => {
      const attempts = [
        () => (document.body.innerHTML = '<b>markup</b>'),
        () => (document.createElement('script').text = '1'),
        () => fetch(other, { mode: 'no-cors' }),
      ];
      return (await Promise.allSettled(attempts.map(async (attempt) => attempt()))).map(({ status }) => status);
    }, elsewhere);
    expect(outcomes).toEqual(['rejected', 'rejected', 'rejected']);
    await expect.poll(() => page.faults.length).toBeGreaterThanOrEqual(3);

    await page.goto(elsewhere);
    expect(page.frames().map((frame) => frame.url())).toEqual([elsewhere, 'chrome-error://chromewebdata/']);
    const answer = page.waitForResponse(`${origin}/api/secrets/reset`);
    await page.evaluate((action) => {
      document.body.appendChild(Object.assign(document.createElement('form'), { action, method: 'post' })).submit();
    }, `${origin}/api/secrets/reset`);
    expect((await answer).status()).toBe(401);
    page.faults.length = 0;
  });
});
