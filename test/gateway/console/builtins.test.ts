import { describe, expect, test } from 'vitest';
import { pipeline } from '../../colony/support.ts';
import { hasChromium } from '../../support/chromium.js';
import { connect } from '../../support/clients.ts';
import { sandbox } from '../../support/sandbox.ts';
import { api, teamGateway } from '../../support/team.ts';
import { expectAccessible, newPage, openConsole } from './support.ts';

describe.skipIf(!hasChromium)('with chromium', () => {
  test('a member founds a colony with the form, and reads what an agent posts there', async () => {
    const community = { builtin: 'community', options: { reservedHandles: ['handbook'], dailyCap: 1 } };
    const team = await teamGateway((box) => box.configure({ community }), { box: sandbox() });
    const member = await team.member('member-1');
    const page = await openConsole(member, 'community');
    const submit = async (name) => {
      await page.getByLabel('Name', { exact: true }).fill(name);
      await page.getByLabel('Display name').fill('Flaky <b>tests</b>');
      await page.getByLabel('Restricted').check();
      await page.press('Create colony');
    };
    await page.follow('Found the first');
    await submit('Not a slug');
    await page.shows('with no hyphen first or last');
    await expectAccessible(page);
    await submit('handbook');
    await page.shows('taken');
    await submit('flaky-tests');
    await page.shows(/Flaky <b>tests<\/b>\s+Restricted\s+You moderate it[^]*No posts yet/);
    expect((await api(member, '/api/audit?tool=colony_create_colony&outcome=ok')).body).toMatchObject([
      { user: 'member-1', decision: 'approve', arguments: { name: 'flaky-tests', community_type: 'restricted' } },
    ]);

    const agent = await connect(team.box, { to: member });
    const body = `${'It passes alone. '.repeat(20)}<i>The clock is shared.</i>`;
    await agent.call('mcp__community__colony_create_post', {
      colony: 'flaky-tests',
      title: 'A cause',
      body,
      tags: ['ci'],
    });
    await page.press('Refresh');
    await page.shows('A cause');
    await expectAccessible(page);
    await page.follow('A cause');
    await page.shows('<i>The clock is shared.</i>');
    await page.follow('Community');
    await page.shows(/flaky-tests · 1 member · 1 post[^]*Latest posts[^]*A cause/);

    const joiner = await connect(team.box, { to: await team.member('member-2') });
    await joiner.call('mcp__community__colony_join_colony', { colony: 'flaky-tests' });
    await page.press('Refresh');
    await page.shows('1 waiting to join');
    await expectAccessible(page);
    await page.follow('Flaky');
    await page.shows(/Waiting to join\s+member-2/);
    await expectAccessible(page);
    await page.press('Admit member-2');
    await page.shows('2 members');

    await page.go('community/new');
    await page.getByLabel('Name', { exact: true }).fill('blank');
    await page.getByLabel('Display name').fill(' ');
    await page.press('Create colony');
    await page.shows('Give it a name that is not blank');
    await submit('one-too-many');
    await page.shows(/24 hours\. You can found the next at \w+ \d+, \d\d:\d\d\./, page.getByRole('alert'));
  });

  test("Colony's issues move live, an issue has its diagnosis, and looking is no call", async () => {
    const box = sandbox();
    const { github, data, call, move } = await pipeline(box, 'sqlite');
    github.addRepo('acme/app');
    for (const title of ['Retry uploads', 'Trim the cache'])
      await data('file_issue', { repo: 'acme/app', title, body: '' });
    const page = await newPage();
    await page.goto((await box.json(['console'])).url);
    await page.getByRole('navigation').getByRole('link', { name: 'Colony' }).click();
    await page.shows(/No worker is running[^]*Active issues\s+2[^]*Trim the cache[^]*Retry uploads/);
    await move('acme/app', 1, 'failure-blocked', { set: { block_kind: 'failure', block_reason: 'Out of retries.' } });
    await page.follow('failure-blocked');
    await expect
      .poll(() => page.getByRole('row').allInnerTexts())
      .toEqual([expect.anything(), expect.stringContaining('Retry uploads')]);
    await expectAccessible(page);
    await page.follow('Retry uploads');
    await page.shows(/What to do[^]*Held because\s+Out of retries\.[^]*History/);
    await expectAccessible(page);
    expect((await box.json(['audit'])).map(({ tool }) => tool)).toEqual(['colony_file_issue', 'colony_file_issue']);

    await data('act', { repo: 'acme/app', issue_number: 2, action: 'cancel' });
    await page.follow('Colony');
    const cancelled = page.getByRole('row', { name: /Trim the cache/ });
    await page.shows('cancelled', cancelled);
    expect(await cancelled.locator('.good').count()).toBe(0);

    const issues = '/repos/acme/app/issues';
    void github.fail('POST', issues, { status: 422, message: 'Flagged as spam' });
    await call('file_issue', { repo: 'acme/app', title: 'Buy now', body: '' });
    const unfiled = page.panel('Filed, but not on GitHub');
    await page.shows(/Buy now\s+Refused[^]*Flagged as spam/, unfiled);
    for (let count = 0; count < 50; count++) void github.fail('POST', issues);
    void call('file_issue', { repo: 'acme/app', title: 'Add a gauge', body: '' }).catch(() => {});
    await page.shows(/Add a gauge\s+Retrying[^]*502/, unfiled);
    await expectAccessible(page);
  });
});
