import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { sql } from 'kysely';
import { expect, test } from 'vitest';
import { tryLock, withFileLock } from '../../store/file-lock.ts';
import { Store } from '../../store/store.ts';
import { moduleUrl } from '../support/module-url.ts';
import { database, hasPostgres } from '../support/postgres.ts';
import { sandbox } from '../support/sandbox.ts';

const step = (text) => (tables) => sql.raw(text).execute(tables);
const FIRST = [step('create table notes (text)'), step("insert into notes values ('kept')")];
const open = (box, migrations) => Store.open(join(box.home, 'test.db'), [{ owner: 'notes', migrations }]);

test('each step runs once, however many open the store, and a failed upgrade changes nothing', async () => {
  const box = sandbox();
  for (const store of await Promise.all([open(box, FIRST), open(box, FIRST), open(box, FIRST)])) await store.close();
  await expect(open(box, [...FIRST, step('delete from notes'), step('nonsense')])).rejects.toThrow(/Cannot open/);
  const store = await open(box, [...FIRST, step('alter table notes add column size default 4')]);
  box.onClose(() => store.close());
  expect(await store.tables().selectFrom('notes').selectAll().execute()).toEqual([{ text: 'kept', size: 4 }]);
});

test('an addon that cannot be loaded is named, and the store is not blamed', async () => {
  const box = sandbox();
  const env = { NODE_OPTIONS: '--no-addons' };
  const runs = await Promise.all([['status'], ['add', 'a', '--', 'x']].map((words) => box.run(words, { env })));
  const refusal = { code: 1, stdout: '', stderr: expect.stringMatching(/^better-sqlite3 is not built.*npm rebuild/) };
  expect(runs).toEqual([refusal, refusal]);
});

test('gateways can start together on a new home, and refuse a newer store untouched', async () => {
  const box = sandbox();
  const runs = await Promise.all([1, 2, 3, 4].map(() => box.run(['status'])));
  expect(runs.map(({ code, stderr }) => [code, stderr])).toEqual(runs.map(() => [0, '']));
  const file = join(box.home, 'gateway.db');
  new Database(file).exec('update schema_versions set version = version + 1').close();
  const before = readFileSync(file);
  expect(await box.run(['stdio'])).toMatchObject({
    code: 1,
    stdout: '',
    stderr: expect.stringMatching(/newer.*Upgrade/),
  });
  expect(readFileSync(file).equals(before)).toBe(true);
});

test.skipIf(!hasPostgres)('of those that start together on Postgres, one migrates', async () => {
  const url = await database();
  let runs = 0;
  const migrations = [step('select pg_sleep(0.1)'), async () => runs++];
  const stores = await Promise.all([1, 2, 3, 4, 5].map(() => Store.connect(url, [{ owner: 'notes', migrations }])));
  for (const store of stores) await store.close();
  expect(runs).toBe(1);
});

test('a file that is no database is refused untouched', async () => {
  const box = sandbox();
  const text = 'Not a database. '.repeat(100);
  box.write('test.db', text);
  await expect(open(box, FIRST)).rejects.toThrow(/test.db.*move it aside/);
  expect(box.read('test.db')).toBe(text);
  expect(() => tryLock(box.write('test.lock', text))).toThrow(/Cannot lock .*test.lock/);
});

test('a lock keeps other processes out until its holder dies', async () => {
  const box = sandbox();
  const file = join(box.home, 'run', 'test.lock');
  const script = `
    const { tryLock } = await import('${moduleUrl('store/file-lock.ts')}');
    globalThis.unlock = tryLock(${JSON.stringify(file)});
    console.log('held');
    process.stdin.resume();`;
  const { child } = await box.listening(['--input-type=module', '-e', script]);
  await expect(withFileLock(file, async () => 'got it', 50)).rejects.toThrow(/Another gateway process holds/);
  child.kill('SIGKILL');
  expect(await withFileLock(file, async () => 'got it')).toBe('got it');
});
