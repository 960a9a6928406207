import { join } from 'node:path';
import Database from 'better-sqlite3';
import { describe, expect, test } from 'vitest';
import { textOf } from '../../support/clients.ts';
import { database, hasPostgres, wire } from '../../support/postgres.ts';
import { postModern } from '../../support/raw-client.ts';
import { call } from '../../support/replicas.ts';
import { sandbox } from '../../support/sandbox.ts';
import { fake } from '../../support/servers.ts';
import { failWrites, hasPrlimit, hasSmallDisk, smallDisk } from '../../support/small-disk.ts';
import { api, holding } from '../../support/team.ts';

function setUp() {
  const box = sandbox();
  const server = fake(box);
  box.configure({ s: server.entry });
  const audited = async (...words) =>
    (await box.json(['audit', ...words])).map(({ tool, outcome }) => `${tool} ${outcome}`);
  return { box, server, audited };
}

function lock(box) {
  const holder = new Database(join(box.home, 'gateway.db')).exec('begin immediate');
  box.onClose(() => holder.close());
  return () => holder.close();
}

const codeOf = ({ result }) => result._meta?.['gateway/error']?.code;

describe.for(['sqlite', 'postgres'])('on %s', (engine) => {
  const run = test.skipIf(engine === 'postgres' && !hasPostgres);

  /** `breakStore` returns the function that mends it. */
  async function onEngine() {
    const scene = setUp();
    const link = engine === 'postgres' && (await wire(await database()));
    if (link) scene.box.env.GATEWAY_DATABASE_URL = link.url;
    return { ...scene, breakStore: () => (link ? (link.cut(), link.restore) : lock(scene.box)) };
  }

  run('a call under way is on record, and after a kill it stays there once, with an unknown outcome', async () => {
    const { box, audited } = await onEngine();
    const { token } = await box.json(['token', 'create', '--user', 'ops', '--operator']);
    const gateway = await box.serve();
    call(gateway, 's__hang', { text: 'mine', password: 'swordfish' }).catch(() => {});
    const row = { tool: 'hang', decision: 'approve', outcome: 'unknown', arguments: { password: '[redacted]' } };
    await expect.poll(() => box.json(['audit'])).toMatchObject([{ ...row, id: null }]);
    expect((await api(holding(gateway, token), '/api/activity')).body).toMatchObject({ rows: [], underWay: [row] });
    gateway.child.kill('SIGKILL');
    await gateway.child.exited;
    await expect.poll(() => box.json(['audit'])).toMatchObject([{ ...row, id: expect.any(Number) }]);
    const { body } = await api(holding(await box.serve(), token), '/api/usage');
    expect(body.total).toEqual({ calls: 1, errors: 0, refused: 0, unfinished: 1, p50: null, p95: null });
    expect(await audited('--outcome', 'unknown')).toEqual(['hang unknown']);
  });

  run('a call that lasts ends as one row, which a follower sees once', async () => {
    const { box, server, audited } = await onEngine();
    const gateway = await box.serve();
    const follower = box.spawn(['audit', '--follow', '--json']);
    const followed = () => (follower.output.stdout.match(/.+\n/g) ?? []).map((line) => JSON.parse(line));
    await call(gateway, 's__echo');
    await expect.poll(followed).toHaveLength(1);
    const hanging = call(gateway, 's__hang');
    await expect.poll(audited).toEqual(['hang unknown', 'echo ok']);
    process.kill(server.starts().at(-1));
    await hanging;
    await expect.poll(followed).toMatchObject([{ id: 1 }, { id: 2, tool: 'hang', outcome: 'error' }]);
    expect(await audited()).toEqual(['hang error', 'echo ok']);
  });

  run.for(['stop', 'kill'])('rows that wait for the store outlive a %s, and are taken in once', async (ending) => {
    const { box, audited, breakStore } = await onEngine();
    const gateway = await box.serve();
    await call(gateway, 's__pid');
    await expect.poll(audited).toEqual(['pid ok']);
    const mend = breakStore();
    for (const text of ['a', 'b']) expect(textOf((await call(gateway, 's__echo', { text })).result)).toBe(text);
    await expect.poll(async () => (await box.json(['status'])).store.audit).toMatch(/audit-spool, 2 so far/);
    if (ending === 'stop') expect((await box.run(['stop'])).code).toBe(0);
    else gateway.child.kill('SIGKILL');
    expect(await gateway.child.exited).toBe(ending === 'stop' ? 0 : 'SIGKILL');
    mend();
    await Promise.all([audited(), audited()]);
    expect(await audited()).toEqual(['echo ok', 'echo ok', 'pid ok']);
  });
});

test('`gateway call` by itself keeps its row while the store is locked', async () => {
  const { box, audited } = setUp();
  await box.run(['call', 'mcp__s__pid']);
  const unlock = lock(box);
  expect(await box.run(['call', 'mcp__s__echo', '{"text":"hi"}'])).toMatchObject({ code: 0, stdout: 'hi\n' });
  unlock();
  expect(await audited()).toEqual(['echo ok', 'pid ok']);
});

test('`gateway call` by itself is on record after Ctrl-C', async () => {
  const { box, server, audited } = setUp();
  const command = box.spawn(['call', 'mcp__s__hang']);
  await expect.poll(server.calls).toHaveLength(1);
  command.kill('SIGINT');
  expect([await command.exited, await audited()]).toEqual(['SIGINT', ['hang unknown']]);
});

test('`gateway call` by itself runs nothing that it cannot record', async () => {
  const { box, server } = setUp();
  await box.run(['call', 'mcp__s__pid']);
  lock(box);
  box.write('audit-spool', 'not a folder');
  const refusal = { code: 1, stderr: expect.stringContaining('audit log cannot be written') };
  expect(await box.run(['call', 'mcp__s__echo'])).toMatchObject(refusal);
  expect(server.calls()).toMatchObject([{ name: 'pid' }]);
});

test.skipIf(!hasPostgres)('`store copy` takes the waiting rows along, and they are not added again', async () => {
  const { box, audited } = setUp();
  await box.run(['call', 'mcp__s__pid']);
  const unlock = lock(box);
  await box.run(['call', 'mcp__s__echo']);
  unlock();
  box.env.GATEWAY_DATABASE_URL = await database();
  expect((await box.json(['store', 'copy'])).tables.audit).toBe(2);
  expect(await audited()).toEqual(['echo ok', 'pid ok']);
});

test.skipIf(!hasSmallDisk)('on a full disk calls are refused, `stop` too, and no row is lost', async () => {
  const { box, server, audited } = setUp();
  const disk = await smallDisk(box);
  const gateway = await box.serve([], { env: { MCP_AUTH_TOKEN: 'a token for editors' } });
  await call(gateway, 's__echo');
  disk.fill();
  await expect.poll(async () => codeOf(await call(gateway, 's__echo'))).toBe('STORE_UNAVAILABLE');
  const ran = server.calls().length;
  expect(await box.run(['stop'])).toMatchObject({ code: 1, stderr: expect.stringMatching(/not stopped.*is full/) });
  expect((await box.json(['status'])).store).toMatchObject({ cause: 'disk-full', refusesCalls: true });
  disk.free();
  await expect.poll(async () => codeOf(await call(gateway, 's__echo'))).toBeUndefined();
  expect((await box.run(['stop'])).code).toBe(0);
  expect([server.calls().length, await audited('--limit', '9999')]).toEqual([ran + 1, Array(ran + 1).fill('echo ok')]);
});

test.skipIf(!hasPrlimit)('a gateway that is ended while it can write nothing prints its rows, and fails', async () => {
  const { box, audited } = setUp();
  const gateway = await box.serve();
  await call(gateway, 's__pid');
  // If this row failed to be written, the next call would be refused.
  await expect.poll(audited).toEqual(['pid ok']);
  failWrites(gateway.child);
  await call(gateway, 's__echo', { text: 'not to be lost' });
  gateway.child.kill();
  expect(await gateway.child.exited).toBe(1);
  expect(gateway.child.output.stderr).toMatch(/could be saved neither.*EFBIG[^]*not to be lost/);
});

test('a call whose state cannot be sealed gets one row', async () => {
  const { box } = setUp();
  box.write('policy.json', {});
  const gateway = await box.serve();
  const store = new Database(join(box.home, 'gateway.db'));
  store.exec("create trigger fault before insert on signing_keys begin select raise(fail, 'no'); end").close();
  const _meta = { 'io.modelcontextprotocol/clientCapabilities': { elicitation: { form: {} } } };
  const { answer } = await postModern(gateway, 'tools/call', { name: 'mcp__s__echo', _meta });
  expect(answer.error).toBeDefined();
  expect(await box.json(['audit'])).toMatchObject([{ tool: 'echo', decision: 'ask', outcome: 'error' }]);
});
