import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { hasChromium } from '../../support/chromium.js';
import { connect, refusalOf, textOf } from '../../support/clients.ts';
import { fake } from '../../support/servers.ts';
import { api, teamGateway } from '../../support/team.ts';
import { expectAccessible, openConsole } from './support.ts';

describe.skipIf(!hasChromium)('with chromium', () => {
  let team, servers, editor;
  beforeAll(async () => {
    team = await teamGateway((box) => {
      servers = { files: fake(box, { tools: ['write_file', 'echo', 'pid'] }).entry };
      box.write('policy.json', {});
      box.configure(servers);
    });
    editor = await connect(team.box, { to: await team.member('member-1') });
  });
  afterAll(() => team.box.close());

  const ask = async (tool, input, client = editor) =>
    (await client.call(`mcp__files__${tool}`, input))._meta['gateway/error'].approvalId;

  test("a file's body is shown as lines, and an unused approval is withdrawn in its author's name", async () => {
    const input = { path: 'C:\\notes\\a.txt', content: 'first "line"\n\tsecond\u3164\n"path": "other"', mode: 6 };
    const id = await ask('write_file', input);
    expect((await team.box.run(['approvals'])).stdout).toMatch(/│ first "line"\n.*│ \tsecond\\u3164\n.*│ "path"/);
    const page = await openConsole(team.operator, `approvals/${id}`);
    await page.shows('“Always” lets member-1 call write_file with any arguments');
    expect(await page.locator('.text-lines').allTextContents()).toEqual([
      'first "line"\n\tsecond\\u3164\n"path": "other"',
    ]);
    await expectAccessible(page);
    await page.press('Approve once');
    await page.shows('Unused');

    await page.go('approvals?only=unused');
    await page.shows(/write_file\s+member-1\s+Unused\s+on-call/);
    await expectAccessible(page);
    await page.press(`Withdraw ${id}`);
    await page.shows('No answer matches');
    expect(refusalOf(await editor.call('mcp__files__write_file', input))).toBe('APPROVAL_DECLINED');
    await page.getByLabel('Answer', { exact: true }).selectOption('Rejected');
    await page.shows(/write_file\s+member-1\s+Rejected\s+on-call/);

    await page.go('activity?text=mcp__files__write_file&user=ember');
    await page.shows(/\b2 calls/);
    await page.getByLabel('Decision').selectOption('Rejected by a person');
    await page.shows(/Rejected by on-call[^]*\b1 call/);
    expect(await team.box.json(['audit', '--rejected', '--tool', 'mcp__files__write_file'])).toMatchObject([
      { rejectedBy: 'on-call' },
    ]);
  });

  test('"Always" releases the other waiting calls that it covers, and no others', async () => {
    const other = await connect(team.box, { to: await team.member('member-2') });
    const first = await ask('echo', { text: 'one' });
    await ask('echo', { text: 'two' });
    const uncovered = [await ask('pid'), await ask('echo', { text: 'one' }, other)];
    const page = await openConsole(team.operator, `approvals/${first}`);
    await page.press('Always');
    await page.shows('Approved by on-call');
    expect(await page.getByRole('button', { name: 'Withdraw' }).count()).toBe(0);
    expect((await api(team.operator, '/api/approvals')).body.map(({ id }) => id)).toEqual(uncovered);
    expect(textOf(await editor.call('mcp__files__echo', { text: 'two' }))).toBe('two');
  });

  test('an approval that expires unused says so', async () => {
    const id = await ask('write_file', { path: 'late' });
    const page = await openConsole(team.operator, `approvals/${id}`);
    team.box.configure(servers, { limits: { approvalTimeout: '1s' } });
    await page.press('Approve once');
    await page.shows(/Expired[^]*on-call approved it, but it expired unused/);
  });
});
