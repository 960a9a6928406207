import { chmodSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { hasChromium } from '../../support/chromium.js';
import { connect, refusalOf, textOf } from '../../support/clients.ts';
import { hasBubblewrap } from '../../support/confinement.ts';
import { mcpRegistry, npmPackage } from '../../support/mcp-registry.ts';
import { about, NOTE_TOOLS, npmRegistryFor } from '../../support/packages.ts';
import { sandbox } from '../../support/sandbox.ts';
import { fake, intruder } from '../../support/servers.ts';
import { api, holding, teamGateway } from '../../support/team.ts';
import { expectAccessible, newPage, openConsole } from './support.ts';

const KEY = 'key-6f1d0c27a9e84b55';
const NOTES = {
  name: 'io.github.acme/notes-mcp',
  title: 'Notes <b>',
  description: 'Keeps notes.',
  packages: [
    npmPackage('notes-mcp', '1.0.0', {
      environmentVariables: [
        { name: 'NOTES_KEY', description: 'Your API key.', isRequired: true, isSecret: true },
        { name: 'REGION', choices: ['eu', 'us'] },
      ],
    }),
  ],
};

async function ownConsole(box) {
  const page = await newPage();
  await page.goto((await box.json(['console'])).url);
  return page;
}

describe.skipIf(!hasChromium)('with chromium', () => {
  test('a server is found in the registry, added with its secret, and upgraded, each after its command is shown', async () => {
    const box = sandbox();
    const [registry, npm] = [await mcpRegistry(box), await npmRegistryFor(box)];
    registry.add(NOTES);
    npm.release('1.0.0');
    npm.release('2.0.0', { tools: { ...NOTE_TOOLS, read: 'Reads.\nThen it forgets.', purge: 'Purges.' } });
    const page = await ownConsole(box.configure({}, { registries: [registry.url] }));
    const dialog = page.getByRole('dialog');
    await page.follow('Find one in the registry');
    await page.getByRole('searchbox').fill('notes');
    await page.shows('published by github.com/acme');
    await expectAccessible(page);
    await page.follow('Notes <b>');
    await page.getByLabel('NOTES_KEY').fill(KEY);
    await page.getByLabel('REGION').selectOption('eu');
    await expectAccessible(page);
    await page.getByLabel('Name', { exact: true }).fill('my notes');
    await page.press('Continue');
    await page.shows('may hold only letters');
    await page.getByLabel('Name', { exact: true }).fill('notes');
    await page.press('Continue');
    await page.shows(/npx -y notes-mcp@1\.0\.0[^]*NOTES_KEY=\$\{secret:[^]*REGION=eu/, dialog);
    await expectAccessible(page);
    expect(box.read('servers.json')).not.toContain('notes-mcp');
    await page.press('Add and start it');
    await page.shows('It works, and offers 4 tools');
    await expectAccessible(page);
    expect(box.read('servers.json')).not.toContain(KEY);
    const editor = await connect(box);
    expect(await about(editor)).toMatchObject({
      version: '1.0.0',
      env: { REGION: 'eu', NOTES_KEY: expect.any(String) },
    });

    await page.go('servers');
    await page.follow('Versions');
    await page.shows(/notes-mcp@1\.0\.0\s+1\.0\.0\s+2\.0\.0 is out/);
    await expectAccessible(page);
    await page.follow('notes');
    await page.press('Upgrade to 2.0.0…');
    await page.shows('npx -y notes-mcp@2.0.0', dialog);
    await page.press('Install and compare');
    await page.shows(/read\s+Changed[^]*│ Then it forgets\.[^]*purge\s+New/);
    await expectAccessible(page);
    expect((await about(editor)).version).toBe('1.0.0');
    await page.press('Switch to 2.0.0');
    await page.shows(/Installed\s+2\.0\.0/);
    await expect.poll(async () => (await about(editor)).version).toBe('2.0.0');

    chmodSync(join(box.home, 'servers.json'), 0o444);
    const before = box.read('servers.json');
    await page.getByLabel('Another version').fill('1.0.0');
    await page.press('Compare');
    await page.press('Install and compare');
    await page.shows(/purge\s+Removed[^]*The config is read-only[^]*notes-mcp@1\.0\.0/);

    await page.go(`servers/~add/${encodeURIComponent(NOTES.name)}`);
    await page.getByLabel('Name', { exact: true }).fill('more');
    await page.getByLabel('NOTES_KEY').fill(KEY);
    await page.press('Continue');
    await page.press('Get the snippet');
    await page.shows(/The config is read-only[^]*"more": \{[^]*\$\{secret:/);
    await expectAccessible(page);
    expect(box.read('servers.json')).toBe(before);

    await page.go('activity?of=admin&server=notes');
    await page.shows(/Version changed[^]*Server added/);
  });

  test('servers and tools are switched off and on, and a read-only config gives the snippet', async () => {
    const box = sandbox();
    const page = await ownConsole(box.configure({ files: fake(box).entry }));
    const editor = await connect(box);
    await page.follow('Tools');
    const echo = page.getByRole('switch', { name: 'files / echo' });
    await echo.click();
    await page.shows(/files \/ echo[^/]*Off/);
    expect(await editor.toolNames()).not.toContain('mcp__files__echo');
    await page.follow('files / echo');
    await page.shows(/The call is refused[^]*switched off in its entry/);
    await echo.click();
    await page.shows('The call runs.');
    expect(textOf(await editor.call('mcp__files__echo', { text: 'back' }))).toBe('back');

    await page.go('servers/files');
    await page.press('Switch off');
    await page.shows(/files\s+Disabled/);
    expect(await editor.toolNames()).toEqual([]);
    await page.press('Switch on');
    await page.shows(/It runs this command[^]*fake-server\.js/, page.getByRole('dialog'));
    await page.keyboard.press('Escape');
    await page.press('Switch on');
    await page.press('Switch it on');
    await expect.poll(editor.toolNames).toContain('mcp__files__echo');

    chmodSync(join(box.home, 'servers.json'), 0o444);
    await page.press('Switch off');
    await page.shows(/The config is read-only[^]*"disabled": true/);
    await expectAccessible(page);
    expect(await editor.toolNames()).toContain('mcp__files__echo');
  });

  test.runIf(hasBubblewrap)('a server is confined, and what its sandbox blocked is granted', async () => {
    const box = sandbox().configure({ reader: intruder() });
    const path = box.write('../user/notes/today.txt', 'a note');
    const [page, editor] = [await ownConsole(box), await connect(box)];
    const read = async () => textOf(await editor.call('mcp__reader__read', { path }));
    await page.follow('reader');
    await page.press('Confine');
    await page.press('Confine it');
    await page.shows(/May reach\s+No host/);
    expect(await read()).not.toBe('a note');
    await page.shows(`It tried to read ${path}`);
    await expectAccessible(page);
    await page.press(`Grant ${path}`);
    await page.press('Grant it');
    await page.shows(/May read\s+\S+today\.txt/);
    expect(await read()).toBe('a note');
    await page.press('Remove sandbox');
    await page.press('Remove the sandbox');
    await page.shows('It is not confined');
  });

  test('a member gets a token and is offboarded, and the record says who did each', async () => {
    const team = await teamGateway(
      (box) => {
        box.write('teams/web.json', { 'mcp::call': [{ match: { tool: 'pid' }, action: 'reject' }] });
        box.configure({ files: fake(box).entry });
      },
      { box: sandbox() },
    );
    const spare = await team.member('member-2');
    const page = await openConsole(team.operator, 'members');
    await page.follow('Issue a token');
    await page.getByLabel('User').fill('member-1');
    await page.getByLabel('web').check();
    await page.getByLabel('Expires').selectOption('In 30 days');
    await expectAccessible(page);
    await page.press('Issue the token');
    const member = holding(team.operator, await page.getByRole('group', { name: 'Token' }).textContent());
    await expectAccessible(page);
    const editor = await connect(team.box, { to: member });
    expect(textOf(await editor.call('mcp__files__echo', { text: 'in' }))).toBe('in');
    expect(refusalOf(await editor.call('mcp__files__pid'))).toBe('POLICY_REJECTED');

    await page.follow('Done');
    await page.shows(/member-1\s+web\s+Active[^]*member-1\s+Member · web\s+on-call[^]*in 29 days/);
    expect(await page.getByRole('main').textContent()).not.toContain(member.token);
    await expectAccessible(page);
    await page.press(`Revoke ${spare.id}`);
    await page.press('Revoke it');
    await page.shows(/member-2\s+–\s+No access/);
    await page.press('Offboard member-1');
    await page.press('Remove them');
    await page.shows(/member-1 is removed\s+That ended 1 token/);
    for (const who of [member, spare]) expect((await api(who, '/api/status')).status).toBe(401);

    await page.follow('Record of administration');
    await page.shows(/User removed\s+user\.remove\s+member-1\s+on-call[^]*Token revoked[^]*Token issued/);
    await page.press('User removed');
    await page.shows('"user": "member-1"');
    await expectAccessible(page);
  });
});
