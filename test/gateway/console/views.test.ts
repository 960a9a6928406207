import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { hasChromium } from '../../support/chromium.js';
import { connect, refusalOf, textOf } from '../../support/clients.ts';
import { fake } from '../../support/servers.ts';
import { api, teamGateway } from '../../support/team.ts';
import { expectAccessible, openConsole } from './support.ts';

const HOSTILE = '<img src="/hostile" onerror="document.title=1"><script>document.title=1</script>\u202eevil\u200b';
const SHOWN = HOSTILE.replace('\u202e', '\\u202e').replace('\u200b', '\\u200b');
const PHONE = { viewport: { width: 360, height: 740 } };

const POLICY = `{
  "mcp::call": [
    { "match": { "server": "db", "tool": "echo" }, "action": "ask", "approver": "operator", "reason": "It is live data." },
    { "match": { "server": ["files", "mail"] }, "action": "approve" }
  ]
}`;

const send = (description) => ({
  name: 'send',
  description,
  inputSchema: { type: 'object', properties: { to: { type: 'string', description }, odd: null }, required: ['to'] },
});

describe.skipIf(!hasChromium)('with chromium', () => {
  let team, servers, member, editor;
  beforeAll(async () => {
    team = await teamGateway((box) => {
      const mail = fake(box, { toolsFile: box.write('tools.json', [send('Sends mail.')]) }).entry;
      servers = { files: fake(box).entry, db: fake(box).entry, mail };
      box.write('policy.json', POLICY);
      box.write('teams/web.json', {
        'mcp::call': [{ match: { tool: 'pid', server: 'files' }, action: 'reject', reason: 'Not for web.' }],
      });
      box.configure(servers);
    });
    member = await team.member('member-1', 'web');
    editor = await connect(team.box, { to: member });
    await editor.listTools();
  });
  afterAll(() => team.box.close());

  test('servers change state, and config problems appear, with no reload', async () => {
    const page = await openConsole(team.operator);
    const row = page.panel('All servers').getByRole('row', { name: /^files/ });
    await editor.call('mcp__files__echo', { text: 'one' });
    await page.shows('Connected', row);
    await expect(editor.call('mcp__files__hang', {}, { timeout: 500 })).rejects.toThrow('timed out');
    await editor.call('mcp__files__crash', { stderr: 'The disk is full.' });
    team.box.configure({ ...servers, typo: { comand: 'x' } });
    await page.shows(/Idle|Failed/, row);
    await editor.call('no_such_tool').catch(() => {});
    await page.shows(/Calls in an hour\s+4\b[^]*Passed 1\s+Cancelled 1/);
    await page.shows(/Config problems[^]*servers\.json:\d+:\d+[^]*Errors 1/);
    await expectAccessible(page);

    await page.keyboard.press('/');
    await page.keyboard.type('FIL');
    await expect.poll(() => page.getByRole('table').getByRole('link').allInnerTexts()).toEqual(['files']);
    await page.follow('files');
    await page.shows(/Last error[^]*stderr\s+The disk is full\./);
    await page.press('Restart');
    await page.shows(/files\s+Connected/);
    await page.getByRole('slider', { name: 'Calls' }).press('Home');
    await page.shows(/At \d\d:\d\d\s+Passed 0/);
    team.box.configure(servers);
  });

  test('a call waits while the inbox is open, and gets its answer: once, always or no', async () => {
    const page = await openConsole(team.operator, 'approvals');
    await page.shows('Nothing is waiting');
    const calls = [editor.call('mcp__db__echo', { text: 'first' })];
    await page.shows(/member-1, in legacy-test-client[^]*policy\.json:3[^]*It is live data[^]*"text": "first"/);
    calls.push(editor.call('mcp__db__echo', { text: 'second' }), editor.call('mcp__db__pid'));
    await page.shows(/3\s+waiting/, page.getByRole('navigation'));
    const [first, second, third] = ['first', 'second', 'pid'].map((hasText) =>
      page.getByRole('article').filter({ hasText }),
    );
    await second.waitFor();
    await expectAccessible(page);
    expect(await first.getByRole('button').allInnerTexts()).toEqual(['Approve once', 'Reject']);

    const place = await second.boundingBox();
    await first.getByRole('button', { name: 'Approve once' }).click();
    expect(textOf(await calls[0])).toBe('first');
    await page.getByRole('button', { name: 'Clear answered' }).waitFor();
    expect(await second.boundingBox()).toEqual(place);

    await second.getByLabel('Note').fill('Use the replica.');
    await second.getByRole('button', { name: 'Reject' }).click();
    expect(textOf(await calls[1])).toContain('Use the replica.');
    await third.getByRole('button', { name: 'Always' }).click();
    expect(refusalOf(await calls[2])).toBeUndefined();
    await page.press('Forget pid');
    await page.shows('Nothing is remembered');
    await page.press('Clear answered');
    await page.shows('Nothing is waiting');
  });

  test('long arguments can be read to their end, in the inbox and on their own page', async () => {
    const text = `${'x '.repeat(75_000)}\u202e; rm -rf ~`;
    const id = (await editor.call('mcp__db__echo', { text }))._meta['gateway/error'].approvalId;
    for (const place of ['approvals', `approvals/${id}`]) {
      const page = await openConsole(team.operator, place);
      await page.getByRole('button', { name: /^Show more of 150,0\d\d characters/ }).click();
      await expect
        .poll(async () => (await page.getByRole('group', { name: 'Arguments' }).textContent()).slice(-40))
        .toContain(String.raw`x \u202e; rm -rf ~"`);
      await page.close();
    }
    await api(team.operator, '/api/approvals/settle', { id, action: 'reject' });
  });

  test('a hostile description is text in the diff, the catalog and its page, as are hostile arguments', async () => {
    team.box.write('tools.json', [send(`Sends mail. ${HOSTILE}`)]);
    await api(team.operator, '/api/restart', { server: 'mail' });
    const page = await openConsole(team.operator, 'servers/mail');
    const expectOnlyText = async () => expect(await page.locator('main :is(img, script)').count()).toBe(0);
    await page.press('Review changes');
    await page.shows('</script>\\u202eevil', page.locator('.diff .added').first());
    await expectOnlyText();
    await expectAccessible(page);
    await page.press('Accept 1 change');
    await page.getByRole('region', { name: 'Changed tools' }).waitFor({ state: 'detached' });

    await page.follow('1 tool');
    await page.shows(SHOWN);
    await expectOnlyText();
    await page.follow('mail / send');
    await page.shows(SHOWN, page.getByRole('group', { name: 'Description' }));
    await page.getByLabel('Arguments, as JSON').fill(JSON.stringify({ to: HOSTILE + 'x'.repeat(3000) }));
    await page.press('Call the tool');
    await page.shows('</script>\\u202eevil', page.getByRole('group', { name: 'Result' }));
    await expectOnlyText();
    await page.setViewportSize(PHONE.viewport);
    await expectAccessible(page);
    expect(await page.title()).toBe('send · Gateway');
  });

  test("the catalog gives a team's decision and its rule, and a draft is replayed without being saved", async () => {
    await editor.call('mcp__files__echo', { text: 'to replay' });
    const page = await openConsole(team.operator, 'tools');
    await page.getByRole('searchbox').fill('files pi');
    await page.shows(/files \/ pid.*Approve/s, page.getByRole('row').nth(1));
    await page.getByLabel('Team').selectOption('As team web');
    await page.shows(/files \/ pid.*Reject/s, page.getByRole('row').nth(1));
    await expectAccessible(page);
    await page.follow('files / pid');
    await page.shows(/The call is refused[^]*Not for web[^]*policy\.json:4\s+Approve\s+Team\s+web\.json:3\s+Reject/);
    await page.press('Call the tool');
    await page.shows('POLICY_REJECTED');

    await page.follow('Policy');
    await page.press('Replay');
    await page.shows(/Would change\s+0/);
    await page.getByLabel('Draft policy').fill(POLICY.replace('"approver": "operator"', '"approver": "caller"'));
    await page.press('Replay');
    await page.shows(/db \/ echo\s+Ask an operator\s+→\s+Ask\s+\d/);
    await page.getByLabel('Draft policy').fill(POLICY.replace('{', '{ "limits": [{ "rate": "100/1m" }],'));
    await page.press('Replay');
    await page.shows('Rate limit: none → 100/1m');
    await page.getByLabel('Draft policy').fill('{\n"mcp::call": [{ "action": "allow" }] }');
    await page.press('Replay');
    await page.shows(/Error[^]*draft:2:/);
    await page.getByLabel('Draft policy').fill(POLICY.replace('"files", ', ''));
    await page.press('Replay');
    await page.shows(/files \/ echo\s+Approve\s+→\s+Ask/);
    await page.press('Check the rules');
    await page.shows('No rule is broken');
    await expectAccessible(page);
    expect(team.box.read('policy.json')).toBe(POLICY);
  });

  test('activity is live, is filtered, stays still while a row is open, and has pages', async () => {
    const page = await openConsole(team.operator, 'activity?user=member-3');
    await page.shows('No call matches');
    const other = await connect(team.box, { to: await team.member('member-3') });
    await other.call('mcp__files__echo', { text: 'the oldest' });
    await page.press('files / echo');
    await page.shows(/Paused[^]*policy\.json:4[^]*the oldest/);
    await expectAccessible(page);
    await Promise.all(Array.from({ length: 101 }, () => other.call('mcp__files__pid')));
    await page.shows(/\b1 call\b/);
    await page.press('Resume');
    await page.shows('100 calls');
    await page.press('Next');
    await page.shows(/files \/ pid[^]*files \/ echo[^]*\b2 calls/);
    await page.getByRole('searchbox').fill('ECH');
    await page.shows(/Live[^]*\b1 call\b/);
  });

  test('on a phone, a member sees only what is their own, and cannot answer for an operator', async () => {
    const own = await team.member('member-2');
    await api(own, '/api/call', { name: 'mcp__files__echo' });
    await editor.call('mcp__files__sleep', { ms: 0 });
    const waiting = [own, member].map((who) => api(who, '/api/call', { name: 'mcp__db__echo' }));
    await expect.poll(async () => (await api(team.operator, '/api/approvals')).body).toHaveLength(2);
    const page = await openConsole(own, '', PHONE);
    await page.shows(/Rule\s+policy\.json:3[^]*Only an operator can answer/);
    await page.shows(/^Approvals\s+1\s+waiting\s+Activity\s+Sign-ins$/, page.getByRole('navigation'));
    expect(await page.getByRole('article').allInnerTexts()).toEqual([expect.stringContaining('member-2')]);
    await expectAccessible(page);

    await page.goto(new URL('/console#/activity', own.url).href);
    await page.shows(/files \/\secho/);
    expect(await page.getByRole('main').textContent()).not.toMatch(/sleep|member-1/);
    await expectAccessible(page);
    await page.goto(new URL('/console#/servers', own.url).href);
    await page.shows('not open to you');
    for (const { id } of (await api(team.operator, '/api/approvals')).body)
      await api(team.operator, '/api/approvals/settle', { id, action: 'reject' });
    await Promise.all(waiting);
  });
});
