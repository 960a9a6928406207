import { expect, test } from 'vitest';
import { connect, textOf } from '../../support/clients.ts';
import { NOTE_TOOLS, npmRegistryFor, npx } from '../../support/packages.ts';
import { sandbox } from '../../support/sandbox.ts';
import { holding, teamGateway } from '../../support/team.ts';

test('an upgrade in one folder releases the changed tool for members too, even one who was not connected', async () => {
  const box = sandbox();
  const npm = await npmRegistryFor(box);
  npm.release('1.0.0');
  const notes = { ...npx('notes-mcp@1.0.0'), pin: 'block', sandbox: false };
  const team = await teamGateway(() => box.configure({ notes }), { box });
  const [absent, present] = [await team.member('absent'), await team.member('present')];
  await (await connect(box, { to: absent, era: 'modern' })).call('mcp__notes__read');
  team.editors.child.kill();
  await team.editors.child.exited;

  const gateway = await box.serve();
  const clientOf = ({ token }) => connect(box, { to: holding(gateway, token) });
  await (await clientOf(present)).toolNames();
  npm.release('2.0.0', { tools: { ...NOTE_TOOLS, read: 'Reads anew.' } });
  expect(await box.run(['upgrade', 'notes', '--yes'])).toMatchObject({ code: 0 });

  const client = await clientOf(absent);
  await expect.poll(client.toolNames).toContain('mcp__notes__read');
  expect(textOf(await client.call('mcp__notes__read'))).toBe('nothing');
  await expect.poll(async () => (await box.serverStatus('notes')).changedTools).toEqual([]);
});
