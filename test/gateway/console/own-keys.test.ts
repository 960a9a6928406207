import { describe, expect, test } from 'vitest';
import { hasChromium } from '../../support/chromium.js';
import { textOf } from '../../support/clients.ts';
import { protectedServer } from '../../support/oauth/protected-server.ts';
import { call } from '../../support/replicas.ts';
import { sandbox } from '../../support/sandbox.ts';
import { teamGateway } from '../../support/team.ts';
import { expectAccessible, openConsole } from './support.ts';

describe.skipIf(!hasChromium)('with chromium', () => {
  test('a member sets their key where the refusal says, and a lead approves their call', async () => {
    const box = sandbox();
    const { url } = await protectedServer(box, { scopesOf: (key) => key === 'my-own-key-123' && ['read'] });
    const { member, operator } = await teamGateway(
      () => {
        box.write('policy.json', { 'mcp::call': [{ action: 'ask', approver: 'team:leads' }] });
        box.write('teams/leads.json', {});
        box.configure({ tracker: { url, headers: { authorization: 'Bearer ${userSecret:TRACKER_KEY}' } } });
      },
      { box },
    );
    const [developer, lead] = [await member('developer'), await member('lead', 'leads')];
    const read = async () => (await call(developer, 'tracker__read')).result;
    const placeIn = async () => new URL((await read())._meta['gateway/error'].url).hash.slice(2);

    const operators = await openConsole(operator, 'servers/tracker');
    await operators.shows('Set your TRACKER_KEY');
    expect(await operators.getByRole('button', { name: 'Authorize' }).count()).toBe(0);

    const own = await openConsole(developer, await placeIn());
    await own.shows(/tracker TRACKER_KEY\s+No key/);
    const field = own.getByLabel('Your TRACKER_KEY');
    await field.fill('short');
    await own.press('Save TRACKER_KEY');
    await own.shows('Nothing was stored');
    await field.fill('my-own-key-123');
    await own.press('Save TRACKER_KEY');
    await own.shows('Key set');
    expect(await field.inputValue()).toBe('');
    await expectAccessible(own);

    const place = await placeIn();
    await own.evaluate((hash) => (location.hash = hash), `#/${place}`);
    await own.shows('Only someone else in the team "leads"');
    const leads = await openConsole(lead, place);
    await leads.press('Approve once');
    await leads.shows('Approved by lead');
    expect(textOf(await read())).toBe('read done');
  });
});
