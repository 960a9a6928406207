import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { SharedRates } from '../../../gateway/calls/rates/shared-rates.ts';
import { RATE_TABLES, RateTable } from '../../../gateway/calls/rates/table.ts';
import { Store } from '../../../store/store.ts';
import { evaluator, layer } from '../../policy/support.ts';
import { sandbox } from '../../support/sandbox.ts';
import { fake } from '../../support/servers.ts';

/** `start` stands for a new process on one store. */
function limitedTo(rate) {
  const box = sandbox();
  const { appliedLimits } = evaluator([layer({ limits: [{ rate }] })]);
  return async function start() {
    const store = await Store.open(join(box.home, 'test.db'), [RATE_TABLES]);
    await store.signals.ready();
    const [table, log] = [new RateTable(store), { warn: vi.fn() }];
    const rates = new SharedRates(table, store.signals, log);
    box.onClose(() => rates.close().then(() => store.close()));
    const passing = async (calls) =>
      (await Promise.all(Array.from({ length: calls }, async () => rates.spend(appliedLimits)))).filter(
        (excess) => !excess,
      ).length;
    return { rates, store, log, passing, settle: vi.spyOn(table, 'settle') };
  };
}

test('a busy process gets the calls that an idle one had reserved, and asks the store rarely', async () => {
  const start = limitedTo('1000/1h');
  const [idle, busy] = [await start(), await start()];
  expect([await idle.passing(1), await busy.passing(1500), await idle.passing(5)]).toEqual([1, 999, 0]);
  expect(busy.settle.mock.calls.length).toBeLessThan(80);
});

test('a stop wastes nothing, and a kill at most a tenth', async () => {
  const start = limitedTo('100/1h');
  const [stopped, killed] = [await start(), await start()];
  await stopped.passing(3);
  await stopped.rates.close();
  await killed.passing(3);
  killed.settle.mockRejectedValue(new Error('killed'));
  expect(await (await start()).passing(200)).toBe(87);
});

test('without the store a process keeps to the limit alone, and stores its calls afterwards', async () => {
  const start = limitedTo('20/1h');
  const alone = await start();
  alone.settle.mockRejectedValueOnce(new Error('away'));
  expect([await alone.passing(30), alone.log.warn.mock.calls.length]).toEqual([20, 1]);
  await alone.rates.close();
  expect(await (await start()).passing(1)).toBe(0);
});

test('a limit holds between commands when no gateway is running', async () => {
  const box = sandbox();
  box.write('policy.json', { 'mcp::call': [{ action: 'approve' }], limits: [{ rate: '1/1h' }] });
  box.configure({ a: fake(box).entry });
  const call = () => box.run(['call', 'mcp__a__echo', '{"text": "hi"}']);
  expect((await call()).code).toBe(0);
  const { stdout, stderr } = await call();
  expect(stdout + stderr).toContain('over the limit of 1 call in 1h');
});
