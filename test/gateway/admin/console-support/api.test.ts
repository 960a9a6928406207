import fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import { locate } from '../../../../config/locations.ts';
import { serverLog } from '../../../../gateway/admin/console-support/server-log.ts';
import { OPERATIONS } from '../../../../gateway/admin/operations/index.ts';
import { AUDIT_TABLES } from '../../../../gateway/audit/schema.ts';
import { AuditTable } from '../../../../gateway/audit/table.ts';
import { Usage } from '../../../../gateway/audit/usage.ts';
import { ROUTES } from '../../../../gateway/console/api/routes.ts';
import { indented, jsonParts } from '../../../../gateway/console/format.ts';
import { Store } from '../../../../store/store.ts';
import { onEachEngine } from '../../../colony/support.ts';
import { connect } from '../../../support/clients.ts';
import { database } from '../../../support/postgres.ts';
import { sandbox } from '../../../support/sandbox.ts';
import { fake } from '../../../support/servers.ts';
import { api, teamGateway } from '../../../support/team.ts';

const MINUTE = 60_000;

test("the app's routes are those of the operations", () => {
  const own = Object.keys(ROUTES).map((name) => [name, [OPERATIONS[name].method, OPERATIONS[name].path]]);
  expect(ROUTES).toEqual(Object.fromEntries(own));
});

test('JSON is laid out as the language would, and keeps every digit', () => {
  const isLaidOut = (value) => indented(JSON.stringify(value, null, '\t')) === JSON.stringify(value, null, 2);
  fc.assert(fc.property(fc.jsonValue({ maxDepth: 5 }), isLaidOut), { seed: 1, numRuns: 300 });
  expect(indented('{"id":12345678901234567891}')).toBe('{\n  "id": 12345678901234567891\n}');
});

test('a text with several lines is one part with all of its characters, whatever it holds', () => {
  const text = fc.array(fc.constantFrom('\n', '\\', 'n', '"', ':', ',', '\t', '}', ' ')).map((all) => all.join(''));
  const isWhole = (key, value) => {
    const parts = jsonParts(JSON.stringify({ [key]: value, last: 1 }));
    expect(parts.filter(({ isLines }) => isLines).map((part) => part.text)).toEqual(
      value.includes('\n') ? [value] : [],
    );
    expect(parts.at(-1).text).toContain('  "last": 1\n}');
  };
  fc.assert(fc.property(text, text, isWhole), { seed: 1, numRuns: 300 });
});

test("a server's log is its own last lines, across a rotation and past a line that is cut", async () => {
  const box = sandbox();
  const line = (server, msg) => `${JSON.stringify({ level: 30, time: 'then', server, stream: 'stderr', msg })}\n`;
  box.write('log.1', line('a', 'one') + line('a', 'two'));
  const file = box.write('log', `${line('ab', '"server":"a"') + line('a', 'three')}{"server":"a","ms`);
  expect((await serverLog(file, 'a', 2)).map(({ text }) => text)).toEqual(['two', 'three']);
  expect(await serverLog(`${file}.absent`, 'a', 2)).toEqual([]);
});

onEachEngine((engine) => {
  async function emptyLog() {
    const box = sandbox();
    const env = { GATEWAY_DATABASE_URL: engine === 'postgres' ? await database() : undefined };
    const store = await Store.ofHome(locate(undefined, box.home).database, env, [AUDIT_TABLES]);
    const table = new AuditTable(store);
    box.onClose(() => (table.close(), store.close()));
    const row = ({ ago = 0, server = 'a', tool = 'read', outcome = 'ok', duration = 1 }) => {
      const caller = ['ops', '', null, null];
      const verdict = ['approve', 'default', null];
      return [Date.now() - ago, ...caller, 'call', server, tool, '{}', null, ...verdict, outcome, null, duration];
    };
    let number = 0;
    const add = (rows) => table.write({ writer: 'w', number: ++number, rows: rows.map(row), underWay: [], ended: [] });
    return { table, store, add };
  }

  test('a search that runs out of time says where to go on, and misses nothing in either direction', async () => {
    const { table, store, add } = await emptyLog();
    await add([{ tool: '100%_Sure' }, { tool: '100 percent sure' }, { tool: '100%_sure' }]);
    // A gap of ids costs a search as many steps as that many rows would.
    await store.tables().updateTable('audit').set({ id: 50_000 }).where('id', '=', 3).execute();
    const walk = async (range, next) => {
      const page = await table.search({ text: '%_SURE', limit: 10, ...range }, 0);
      return [page.rows.map(({ id }) => id), ...(page.hasMore ? await walk(next(page), next) : [])];
    };
    expect(await walk({}, ({ oldest }) => ({ before: oldest }))).toEqual([[50_000], [], [1]]);
    expect(await walk({ after: 0 }, ({ newest }) => ({ after: newest }))).toEqual([[1], [], [50_000]]);
  });

  test('a long read comes in pieces, and has each row once', async () => {
    const { table, add } = await emptyLog();
    await add(Array(1500).fill({}));
    const ids = async (range) => (await table.select({ limit: 1200, ...range })).map(({ id }) => id);
    const from = (newest) => Array.from({ length: 1200 }, (_, at) => newest - at);
    expect([await ids({}), await ids({ after: 0 })]).toEqual([from(1500), from(1200)]);
  });

  test('usage counts each call once, in its period, with percentiles within 5%', async () => {
    vi.setSystemTime(new Date('2030-01-01T12:00:30Z'));
    onTestFinished(() => vi.useRealTimers());
    const { table, add } = await emptyLog();
    const usage = new Usage(table);
    await add([{ ago: 25 * 60 * MINUTE }, { ago: 120 * MINUTE }, { server: null }]);
    await add(Array.from({ length: 100 }, (_, at) => ({ server: 'b', ago: 10 * MINUTE, duration: (at + 1) * 10 })));
    expect((await usage.report('hour')).total.calls).toBe(101);
    await add([{ outcome: 'error' }, { outcome: 'refused', duration: 9000 }]);

    const { servers, points } = await usage.report('hour');
    const [b, a] = servers;
    expect(a).toMatchObject({ name: 'a', calls: 2, errors: 1, refused: 1, p95: expect.closeTo(1, 1) });
    expect([b.p50 / 500, b.p95 / 950]).toEqual([expect.closeTo(1, 1), expect.closeTo(1, 1)]);
    expect(points.flatMap(({ calls }, at) => (calls > 0 ? [[at, calls]] : []))).toEqual([
      [49, 100],
      [59, 3],
    ]);
    expect((await usage.report('day', 'a')).total.calls).toBe(3);
    await add([{ server: 'c', outcome: 'cancelled' }]);
    expect((await usage.report('hour', 'c')).total).toMatchObject({ calls: 1, unfinished: 1, p50: null });
    vi.setSystemTime(Date.now() + 55 * MINUTE);
    expect((await usage.report('hour')).total.calls).toBe(4);
  });
});

test("a member gets nothing of an operator's, and a draft can neither choose its file nor name new code", async () => {
  const { box, operator, member } = await teamGateway(
    (home) => {
      home.write('policy.json', {
        'mcp::call': [{ match: { args: { text: 'no' } }, action: 'reject' }, { action: 'approve' }],
      });
      home.configure({ a: fake(home).entry }).write('teams/web.json', {});
    },
    { box: sandbox() },
  );
  const own = await member('member-1', 'web');
  for (const who of [own, operator]) await api(who, '/api/call', { name: 'mcp__a__pid' });
  const { rows } = (await api(own, '/api/activity?user=on-call')).body;
  expect(rows).toMatchObject([{ user: 'member-1', rule: expect.stringMatching(/^policy\.json:\d+$/) }]);
  expect((await api(own, '/api/overview')).body).toMatchObject({ teams: [], colonies: [] });
  const closed = Object.values(ROUTES).filter(([, path]) =>
    /catalog|colony|policy|usage|server-|registry|packages|sandbox|switch|tokens|users/.test(path),
  );
  const statuses = await Promise.all(
    closed.map(([method, path]) => api(own, path, method === 'POST' ? {} : undefined)),
  );
  expect(statuses.map(({ status }) => status)).toEqual(Array(28).fill(403));

  expect((await api(operator, '/api/catalog?query=echo')).body.rows).toMatchObject([{ outlook: 'depends' }]);
  const check = (text) => api(operator, '/api/catalog/check', { name: 'mcp__a__echo', arguments: text });
  expect((await check('{"text":"no"}')).body.action).toBe('reject');
  expect(await check('{')).toMatchObject({ status: 400, body: { error: 'The arguments are not valid JSON.' } });
  expect((await api(operator, '/api/policy/file?of=../servers')).status).toBe(400);
  expect((await api(operator, '/api/colony/status?server=a')).body.error).toContain('not the built-in Colony');
  box.write('new.mjs', 'export default () => "reject";');
  const draft = await api(operator, '/api/policy/draft', { text: '{"mcp::call":[{"handler":"./new.mjs"}]}' });
  expect(draft.body.problems).toMatchObject([{ message: expect.stringContaining('only the handlers') }]);
});

test('an operator with a token sees a workspace as its editors do, and calls in their own name', async () => {
  const box = sandbox();
  const { operator } = await teamGateway(
    () => box.configure({ files: fake(box).entry, own: { ...fake(box).entry, env: { KEY: '${EDITORS_ONLY}' } } }),
    { box },
  );
  const editor = await connect(box, { env: { EDITORS_ONLY: 'yes' } });
  const listed = await editor.toolNames();
  expect(listed).toContain('mcp__own__echo');
  const there = `?workspace=${encodeURIComponent(box.workspace)}`;
  const { rows } = (await api(operator, `/api/catalog${there}`)).body;
  expect(rows.map(({ name }) => name)).toEqual(expect.arrayContaining(listed));
  await api(operator, `/api/catalog/call${there}`, { name: 'mcp__files__echo', arguments: '{}' });
  expect((await api(operator, '/api/audit')).body).toMatchObject([{ user: 'on-call', tool: 'echo' }]);

  box.write('teams/strict.json', { 'mcp::call': [{ match: { tool: 'echo' }, action: 'reject' }] });
  await (await connect(box, { env: { GATEWAY_TEAM: 'strict' } })).toolNames();
  const refused = await api(operator, `/api/catalog/call${there}`, { name: 'mcp__files__echo', arguments: '{}' });
  expect(refused).toMatchObject({
    status: 400,
    body: { error: expect.stringContaining('this workspace\'s say "reject"') },
  });
  expect((await api(operator, '/api/audit')).body).toHaveLength(1);
});
