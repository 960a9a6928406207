import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { hasChromium } from '../../support/chromium.js';
import { connect, refusalOf } from '../../support/clients.ts';
import { ROOT, sandbox } from '../../support/sandbox.ts';
import { fake } from '../../support/servers.ts';
import { api, teamGateway } from '../../support/team.ts';
import { openConsole } from './support.ts';

const SEED = Number(process.env.SEED ?? 1);
const ROUNDS = Number(process.env.ROUNDS ?? 10);

const SERVERS = ['alpha', 'beta', 'gamma'];
const TOOLS = ['read_a', 'read_b', 'write_a', 'drop'];
/** One call matches each rule about arguments, and the other matches none. */
const ARGUMENTS = [{ mode: 'safe' }, { mode: 'other' }];

const maybe = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 2 });
const toolPattern = fc.constantFrom(...TOOLS, 'read_*', '*_a');
const rule = fc.record({
  match: fc.record({
    server: maybe(fc.constantFrom(...SERVERS, '*ta')),
    tool: fc.option(toolPattern, { nil: undefined }),
    args: fc.constantFrom(undefined, undefined, undefined, { mode: 'safe' }),
  }),
  action: fc.constantFrom('approve', 'approve', 'ask', 'reject'),
});
const server = fc.record({
  tools: fc.subarray(TOOLS, { minLength: 2 }),
  hasResources: fc.boolean(),
  scope: fc.constantFrom(undefined, 'shared', 'workspace'),
  disabled: fc.constantFrom(false, false, false, false, true),
  switchedOff: maybe(toolPattern),
  isRenamed: fc.boolean(),
});
const world = fc.record({
  servers: fc.tuple(...SERVERS.map(() => server)),
  global: fc.tuple(
    fc.array(rule, { maxLength: 4 }),
    fc.constantFrom([], [{ action: 'approve' }], [{ action: 'approve' }]),
  ),
  teams: fc.record({ red: fc.array(rule, { maxLength: 3 }), blue: fc.array(rule, { maxLength: 3 }) }),
  team: fc.constantFrom('', 'red', 'blue', 'red,blue'),
});

function entryOf(box, { tools, hasResources, scope, disabled, switchedOff, isRenamed }) {
  const resources = hasResources && { extend: join(ROOT, 'test/support/behaviours/resources.js'), uris: ['a://b'] };
  const overrides = {
    ...(isRenamed && { read_a: { name: 'fetch' } }),
    ...(switchedOff && { [switchedOff]: { disabled: true } }),
  };
  return { ...fake(box, { tools, ...resources }).entry, scope, disabled, tools: overrides };
}

/** Each row's listed name, with what its Decision column says. */
async function shownRows(page) {
  await page.locator('[aria-busy=false] :is(table, .empty)').waitFor();
  const rows = await page
    .locator('tbody tr')
    .evaluateAll((all) =>
      all.map((row) => [/tools\/([^?]+)/.exec(row.querySelector('a').hash)[1], row.cells[2].textContent]),
    );
  return new Map(rows);
}

const OUTCOMES = { undefined: 'Approve', APPROVAL_REQUIRED: 'Ask', POLICY_REJECTED: 'Reject' };
const ACTIONS = { approve: 'Approve', ask: 'Ask', reject: 'Reject' };

describe.skipIf(!hasChromium)('with chromium', () => {
  test(
    'for random policies, teams and servers, the Tools view is what a client of that team lists and is allowed',
    { timeout: ROUNDS * 20_000 },
    async () => {
      const box = sandbox();
      const gateway = await teamGateway(() => box.configure({}), { box });
      const page = await openConsole(gateway.operator);
      const seen = new Set();

      for (const [round, { servers, global, teams, team }] of fc
        .sample(world, { seed: SEED, numRuns: ROUNDS })
        .entries()) {
        const where = `seed ${SEED}, round ${round}`;
        box.write('policy.json', { 'mcp::call': global.flat() });
        for (const [name, rules] of Object.entries(teams)) box.write(`teams/${name}.json`, { 'mcp::call': rules });
        const entries = Object.fromEntries(SERVERS.map((name, at) => [name, entryOf(box, servers[at])]));
        box.configure(entries, { limits: { discoveryWait: '20s' } });
        // An operator's request applies the files that were just saved.
        const member = await gateway.member(`member-${round}`, ...team.split(',').filter(Boolean));
        const client = await connect(box, { to: member, era: round % 2 === 0 ? 'legacy' : 'modern' });
        const listed = await client.toolNames();

        await page.go('policy');
        await page.shows('Draft');
        await page.go(`tools?team=${team}`);
        const rows = await shownRows(page);
        const all = servers.reduce((sum, { disabled, tools }) => sum + (disabled ? 0 : tools.length), 0);
        expect(rows.size, where).toBe(all);
        const offered = [...rows].filter(([, label]) => label !== 'Reject' && label !== 'Off').map(([name]) => name);
        expect(new Set(offered), where).toEqual(new Set(listed));

        for (const [name, label] of rows) {
          seen.add(label);
          for (const input of ARGUMENTS) {
            const outcome = OUTCOMES[refusalOf(await client.call(name, input))];
            const check = { name, arguments: JSON.stringify(input) };
            const { action } = (await api(gateway.operator, `/api/catalog/check?team=${team}`, check)).body;
            expect(ACTIONS[action], `${where}, ${name}`).toBe(outcome);
            if (label !== 'Depends') expect(label === 'Off' ? 'Reject' : label, `${where}, ${name}`).toBe(outcome);
          }
        }
        await client.close();
        await api(gateway.operator, '/api/users/remove', { name: `member-${round}` });
      }
      expect(seen).toEqual(new Set(['Approve', 'Ask', 'Depends', 'Off', 'Reject']));
    },
  );
});
