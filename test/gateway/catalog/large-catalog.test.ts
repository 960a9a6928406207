import { expect, test, vi } from 'vitest';
import { findTools } from '../../../gateway/catalog/search/tool-search.ts';
import { inProcessGateway } from '../../support/in-process.ts';
import { ROOT, sandbox } from '../../support/sandbox.ts';

const TOOLS = 300;
const policy = (...rules) => ({ 'mcp::call': [...rules, { action: 'approve' }] });

/** The clock jumps at each reading, so that every step uses up its time slice, as it would in a far larger catalog. */
async function setUp() {
  const box = sandbox();
  box.configure({ s: { command: process.execPath, args: [`${ROOT}/bench/echo-server.js`, '--tools', String(TOOLS)] } });
  const gateway = await inProcessGateway(box);
  const savePolicy = (...rules) => gateway.save(`${box.home}/policy.json`, policy(...rules));
  savePolicy();
  const client = await gateway.connect();
  await expect.poll(async () => (await client.toolNames()).length).toBe(TOOLS);
  await client.call('mcp__s__echo', { text: 'started' });
  const now = performance.now.bind(performance);
  let skipped = 0;
  const clock = vi.spyOn(performance, 'now').mockImplementation(() => now() + (skipped += 2));
  box.onClose(() => clock.mockRestore());
  return { ...gateway, client, savePolicy };
}

test('while a new list is built, calls are answered by the new policy, and the list is of the latest edit', async () => {
  const { client, savePolicy } = await setUp();
  savePolicy({ match: { tool: 'large' }, action: 'reject' });
  const listing = client.toolNames();
  const refusal = client.call('mcp__s__large', { bytes: 1 });
  expect(await Promise.race([listing, refusal])).toMatchObject({ isError: true });

  savePolicy({ match: { tool: 'length' }, action: 'reject' });
  const names = await listing;
  expect([names.includes('mcp__s__large'), names.includes('mcp__s__length')]).toEqual([true, false]);

  client.notices.length = 0;
  savePolicy();
  await expect.poll(() => client.notices.map(({ method }) => method)).toContain('notifications/tools/list_changed');
});

test('a call is answered while the search index is built', async () => {
  const { admin, client, savePolicy } = await setUp();
  savePolicy({ match: { tool: 'large' }, action: 'reject' });
  const searching = findTools(await admin.callerContexts.all.at(-1).view().prepared(), 'length', 1);
  const refusal = client.call('mcp__s__large', { bytes: 1 });
  expect(await Promise.race([searching, refusal])).toMatchObject({ isError: true });
  expect(await searching).toMatchObject([{ tool: 'length' }]);
});
