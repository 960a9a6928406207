import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import Database from 'better-sqlite3';
import { sql } from 'kysely';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Store } from '../../store/store.ts';
import { sandbox } from '../support/sandbox.ts';

async function lockedStore() {
  const box = sandbox();
  const file = join(box.home, 'test.db');
  const migrations = [(database) => sql`create table notes (text)`.execute(database)];
  const store = await Store.open(file, [{ owner: 'notes', migrations }]);
  const other = new Database(file).exec('begin immediate');
  box.onClose(() => (other.close(), store.close()));
  const add = (text, database = store.tables()) => database.insertInto('notes').values({ text }).execute();
  const read = async () => (await store.tables().selectFrom('notes').selectAll().execute()).map(({ text }) => text);
  return { store, other, add, read };
}

test('while another process holds the store, timers and reads go on, and writes wait in their order', async () => {
  const { store, other, add, read } = await lockedStore();
  const writes = [];
  for (const write of [() => add('a'), () => store.serially('notes', (within) => add('b', within)), () => add('c')]) {
    writes.push(write());
    await sleep(30);
  }
  expect(await read()).toEqual([]);
  other.exec('rollback');
  await Promise.all([add('d'), ...writes]);
  expect(await read()).toEqual(['a', 'b', 'c', 'd']);
});

test('writes that wait too long all fail, and the store works afterwards', async () => {
  const { store, other, add, read } = await lockedStore();
  const writes = Promise.allSettled([add('a'), store.serially('notes', (within) => add('b', within))]);
  await sleep(30);
  const clock = vi.spyOn(performance, 'now').mockReturnValue(performance.now() + 5001);
  onTestFinished(() => clock.mockRestore());
  expect((await writes).map(({ reason }) => reason.code)).toEqual(['SQLITE_BUSY', 'SQLITE_BUSY']);
  other.exec('rollback');
  await add('c');
  expect(await read()).toEqual(['c']);
});

test('nobody else reads or writes inside a transaction', async () => {
  const { store, other, add, read } = await lockedStore();
  other.exec('rollback');
  const outside = [];
  const undone = store.serially('notes', async (within) => {
    await add('undone', within);
    outside.push(read(), add('kept'));
    await sleep(10);
    throw new Error('Undo it.');
  });
  await expect(undone).rejects.toThrow('Undo it.');
  expect([(await Promise.all(outside))[0], await read()]).toEqual([[], ['kept']]);
});

test('a transaction that the full disk has undone fails for want of the store, and the store works afterwards', async () => {
  const { store, other, add, read } = await lockedStore();
  other.exec('rollback');
  await sql`pragma max_page_count = 20`.execute(store.tables());
  const fill = (within) => add('x'.repeat(200_000), within);
  expect(await store.serially('notes', fill).catch((error) => error)).toMatchObject({ code: 'SQLITE_FULL' });
  const goingOn = store.serially('notes', async (within) => {
    await add('undone', within);
    await fill(within).catch(() => {});
    await add('half of a transaction', within);
  });
  await expect(goingOn).rejects.toThrow('aborted');
  await add('later');
  expect(await read()).toEqual(['later']);
});
