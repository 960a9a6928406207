import { expect, onTestFinished, test, vi } from 'vitest';
import { DEFAULT_SETTINGS } from '../../../config/servers-schema.ts';
import { Audit } from '../../../gateway/audit/audit.ts';
import { Json } from '../../../protocol/json.ts';
import { Secrets } from '../../../system/secrets.ts';
import { deferred } from '../../../system/waiting.ts';

/** An audit log over a table whose every insert waits for `fault.next`. */
function setUp() {
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  const fault = { next: async () => {}, attempts: 0 };
  const written = [];
  const table = {
    async insert(rows) {
      fault.attempts++;
      await fault.next();
      written.push(...rows.map((row) => Number(row[1])));
    },
    prune: async () => false,
    close: () => {},
  };
  const log = { warn: vi.fn(), error: vi.fn() };
  const audit = new Audit(table, () => DEFAULT_SETTINGS.audit, new Secrets(), log);
  const call = { method: 'tools/call', params: Json.EMPTY, client: {} };
  let made = 0;
  const record = (rows) => {
    for (const end = made + rows; made < end; made++)
      audit.record({ caller: { user: String(made), teams: [] }, call, started: 0 }, { result: Json.EMPTY });
  };
  return { audit, fault, written, log, record };
}

test('a store that hangs holds one batch, the backlog is bounded, and the rest is written in order', async () => {
  const { audit, fault, written, record } = setUp();
  const back = deferred();
  fault.next = () => back.promise;
  for (let round = 0; round < 60; round++) {
    record(1000);
    await vi.advanceTimersByTimeAsync(100);
  }
  expect([fault.attempts, audit.rowsWaiting, audit.rowsLost]).toEqual([1, 50_000, 10_000]);
  back.resolve();
  await vi.advanceTimersByTimeAsync(100);
  expect([written.length, written.at(-1), audit.rowsWaiting]).toEqual([50_000, 59_999, 0]);
  expect(written.every((row, at) => at === 0 || row > written[at - 1])).toBe(true);
});

test('a store that fails is tried about once a second, and is reported once', async () => {
  const { audit, fault, written, log, record } = setUp();
  fault.next = () => Promise.reject(new Error('away'));
  for (let round = 0; round < 600; round++) {
    record(1);
    await vi.advanceTimersByTimeAsync(100);
  }
  expect(fault.attempts).toBeLessThan(70);
  expect(log.warn).toHaveBeenCalledOnce();
  fault.next = async () => {};
  await vi.advanceTimersByTimeAsync(1000);
  expect([written.length, audit.rowsLost]).toEqual([600, 0]);
});

test('at exit a write under way is waited for, but not for ever', async () => {
  for (const [takes, lost] of [
    [1000, []],
    [60_000, [[{ rows: 3 }, 'Audit rows were lost at exit.']]],
  ]) {
    const { audit, fault, written, log, record } = setUp();
    fault.next = () => new Promise((resolve) => setTimeout(resolve, takes));
    record(3);
    await vi.advanceTimersByTimeAsync(100);
    const writtenAtExit = audit.close().then(() => written.length);
    await vi.advanceTimersByTimeAsync(4000);
    expect([await writtenAtExit, log.error.mock.calls]).toEqual([lost.length > 0 ? 0 : 3, lost]);
  }
});
