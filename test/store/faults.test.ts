import { closeSync, copyFileSync, openSync, readFileSync, renameSync, writeFileSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { describe, expect, test } from 'vitest';
import { ENGINES } from '../support/engines.ts';
import { database, hasPostgres } from '../support/postgres.ts';
import { call } from '../support/replicas.ts';
import { ROOT, sandbox } from '../support/sandbox.ts';
import { fake } from '../support/servers.ts';
import { failWrites, hasPrlimit, hasSmallDisk, smallDisk } from '../support/small-disk.ts';
import { api } from '../support/team.ts';

function setUp() {
  const box = sandbox();
  return { box: box.configure({ s: fake(box).entry }), file: join(box.home, 'gateway.db') };
}

const failure = (pattern) => ({ code: 1, stderr: expect.stringMatching(pattern) });
const setSecret = (box) => box.run(['secret', 'set', 'WORD'], { input: 'a stored secret' });
const createToken = (box) => box.run(['token', 'create', '--user', 'member-1']);

async function expectReported(box, gateway, readiness, pattern) {
  await expect.poll(() => api(gateway, '/readyz')).toMatchObject({ status: 503, body: readiness });
  for (const command of ['status', 'doctor'])
    expect(await box.run([command])).toMatchObject({ code: 1, stdout: expect.stringMatching(pattern) });
}

const storeFault = (cause) => ({ status: 'store-unavailable', cause });

/** Overwrites the first page of a table that no command here reads. */
function damage(file) {
  const store = new Database(file);
  const page = store.prepare("select rootpage from sqlite_master where name = 'used_request_states'").pluck().get();
  store.pragma('wal_checkpoint(truncate)');
  store.close();
  const descriptor = openSync(file, 'r+');
  writeSync(descriptor, Buffer.alloc(4096, 0xab), 0, 4096, (page - 1) * 4096);
  closeSync(descriptor);
}

const replace = (file) => renameSync(`${file}.backup`, file);

test.for([
  ['deleted', ({ box }) => box.remove('gateway.db'), 'missing', /gateway.db was deleted/],
  ['left without its log', ({ box }) => box.remove('gateway.db-wal'), 'missing', /gateway.db-wal was deleted/],
  ['replaced', ({ file }) => replace(file), 'replaced', /gateway.db was replaced/],
  ['emptied', ({ file }) => writeFileSync(file, ''), 'damaged', /gateway.db is damaged/],
  ['damaged', ({ file }) => damage(file), 'damaged', /gateway.db is damaged/],
])('a store that is %s while in use refuses writes, and says why', async ([, harm, cause, pattern]) => {
  const { box, file } = setUp();
  await setSecret(box);
  copyFileSync(file, `${file}.backup`);
  const gateway = await box.serve();
  expect((await api(gateway, '/readyz')).status).toBe(200);
  harm({ box, file });
  expect([await setSecret(box), await createToken(box)]).toMatchObject([failure(pattern), failure(pattern)]);
  await expectReported(box, gateway, storeFault(cause), pattern);
});

test('a store that was moved away is whole, and the one in its place is unharmed and gets the later rows', async () => {
  const { box, file } = setUp();
  await box.run(['status']);
  copyFileSync(file, `${file}.backup`);
  const gateway = await box.serve();
  await createToken(box);
  renameSync(file, `${file}.moved`);
  replace(file);
  await call(gateway, 's__echo');
  expect((await box.run(['stop'])).code).toBe(0);
  await gateway.child.exited;
  expect([await box.json(['token', 'list']), await box.json(['audit'])]).toMatchObject([[], [{ tool: 'echo' }]]);
  renameSync(`${file}.moved`, file);
  expect(await box.json(['token', 'list'])).toMatchObject([{ user: 'member-1' }]);
});

test('a damaged store is refused at the start, untouched', async () => {
  const { box, file } = setUp();
  await box.run(['status']);
  damage(file);
  const before = readFileSync(file);
  expect(await box.run(['status'])).toMatchObject(failure(/is damaged.*backup/));
  expect(readFileSync(file).equals(before)).toBe(true);
});

test.skipIf(!hasSmallDisk)('a disk that fills while the gateway is idle shows, and so does its return', async () => {
  const { box } = setUp();
  const disk = await smallDisk(box);
  const gateway = await box.serve();
  disk.fill();
  await expectReported(box, gateway, storeFault('disk-full'), /disk that holds .*gateway.db is full/);
  expect(await createToken(box)).toMatchObject(failure(/is full/));
  disk.free();
  await expect.poll(async () => (await api(gateway, '/readyz')).status).toBe(200);
});

test.skipIf(!hasSmallDisk)('a full or read-only disk at the start is named, and the store is not blamed', async () => {
  const { box } = setUp();
  await createToken(box);
  const disk = await smallDisk(box);
  const expectNamed = async (pattern) => {
    for (const words of [['serve', '--port', '0'], ['token', 'list'], ['doctor']]) {
      const result = await box.run(words);
      expect(result).toMatchObject(failure(pattern));
      expect(result.stderr).not.toMatch(/aside|restore/i);
    }
  };
  disk.fill();
  await expectNamed(/is full/);
  disk.free();
  disk.remount('ro');
  await expectNamed(/read-only file system/);
  disk.remount('rw');
  expect(await box.json(['token', 'list'])).toHaveLength(1);
});

test.skipIf(!hasPrlimit)('writes that the system refuses show, though the disk has room', async () => {
  const { box } = setUp();
  const gateway = await box.serve();
  failWrites(gateway.child);
  await expectReported(box, gateway, storeFault('failing'), /system refuses.*SQLITE_IOERR/);
});

test.skipIf(!hasPostgres).for([
  ['missing', 'drop schema colony_gateway cascade', /does not exist/],
  [
    'read-only',
    `do $$ begin execute format('alter database %I set default_transaction_read_only = on', current_database()); end $$;
     commit; select pg_terminate_backend(pid) from pg_stat_activity where datname = current_database() and pid <> pg_backend_pid()`,
    /read-only transaction/,
  ],
])('a Postgres store that is %s refuses writes, and says why', async ([cause, harm, pattern]) => {
  const { box } = setUp();
  box.env.GATEWAY_DATABASE_URL = await database();
  const gateway = await box.serve();
  await ENGINES.postgres.restore(box, harm);
  await expectReported(box, gateway, storeFault(cause), pattern);
  expect(await createToken(box)).toMatchObject(failure(pattern));
});

test('a key file that goes while in use shows, and nothing more is sealed under it', async () => {
  const { box } = setUp();
  const gateway = await box.serve();
  await setSecret(box);
  const key = box.read('vault.key');
  box.remove('vault.key');
  expect(await setSecret(box)).toMatchObject(failure(/not there now/));
  await expectReported(box, gateway, { status: 'vault-unavailable' }, /not there now/);
  box.write('vault.key', key);
  await expect.poll(async () => (await api(gateway, '/readyz')).status).toBe(200);
});

describe.for(Object.entries(ENGINES))('on %s', ([name, engine]) => {
  const run = test.skipIf(name === 'postgres' && !hasPostgres);

  run('a wrong vault key shows', async () => {
    const { box } = setUp();
    Object.assign(box.env, { GATEWAY_SECRET_KEY: 'the key that it was made with' }, await engine.create());
    await setSecret(box);
    box.env.GATEWAY_SECRET_KEY = 'another key altogether';
    await expectReported(box, await box.serve(), { status: 'vault-unavailable' }, /GATEWAY_SECRET_KEY is not the one/);
  });

  run.for(['colony', 'community', 'later'])('newer tables of %s make every program refuse the store', async (owner) => {
    const { box } = setUp();
    Object.assign(box.env, await engine.create());
    await box.run(['status']);
    const table = name === 'postgres' ? 'colony_gateway.schema_versions' : 'schema_versions';
    await engine.restore(box, `insert into ${table} values ('${owner}', 99)`);
    const before = await engine.dump(box);
    const colony = async (env) => {
      const child = box.node([join(ROOT, 'dist/colony.js'), 'status'], { env });
      return { code: await child.exited, ...child.output };
    };
    const runs = [await createToken(box), await colony()];
    if (name === 'postgres') {
      const source = sandbox();
      await source.run(['status']);
      runs.push(await source.run(['store', 'copy', '--to', box.env.GATEWAY_DATABASE_URL]));
      runs.push(await colony({ GATEWAY_DATABASE_URL: '', DATABASE_URL: box.env.GATEWAY_DATABASE_URL }));
    } else runs.push(await box.run(['store', 'copy', '--to', 'a URL that is never reached']));
    expect(runs).toMatchObject(runs.map(() => failure(`newer colony-gateway.*${owner}`)));
    expect(await engine.dump(box)).toBe(before);
  });
});
