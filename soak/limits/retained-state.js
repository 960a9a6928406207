import { deepEqual, equal, match, ok } from 'node:assert/strict';
import Sqlite from 'better-sqlite3';
import { flushAudit } from '../evidence.js';
import { until } from '../until.js';
import { textOf } from './clients.js';
import { calling, MIB, tally, times } from './rig.js';

/** Trials of how much state the gateway can be made to keep. */

async function inWaves(count, make, wave = 100) {
  const all = [];
  while (all.length < count)
    all.push(...(await times(Math.min(wave, count - all.length), (at) => make(all.length + at))));
  return all;
}

const listening = (notifications) => ({ method: 'subscriptions/listen', params: { notifications } });
const notes = (count, prefix = '') => Array.from({ length: count }, (_, at) => `local://${prefix}${at}`);

async function whileLocked({ home }, work) {
  const database = new Sqlite(home.path('home/gateway.db'), { timeout: 30_000 });
  await work(database.exec('begin immediate')).finally(() => database.exec('rollback'));
  await flushAudit({ home });
  const kept = database.prepare('select count(*) as rows, max(length(arguments)) as longest from audit').get();
  database.close();
  return kept;
}

export const RETAINED_STATE = {
  callsInFlight: {
    refusesOthers: 'callsInFlight',
    async run(rig) {
      const [{ ask }, outcomes] = [await rig.link(), []];
      const calls = times(20_000, async () => outcomes.push(await ask(calling('local', 'hold'))));
      await until('the rest are refused', () => outcomes.length >= 20_000 - 4096);
      await rig.home.operate('POST', '/api/restart', { server: 'local' });
      await calls;
      const { SERVER_UNAVAILABLE: held, callsInFlight: refused } = tally(outcomes);
      // The bystander's call may have counted towards the limit.
      ok([4095, 4096].includes(held) && held + refused === 20_000, JSON.stringify(tally(outcomes)));
    },
  },
  sessions: {
    async run(rig) {
      const opened = await inWaves(12_000, () => rig.session());
      equal(opened.filter((id) => id === 'sessions').length, 2000);
      equal(await rig.call('local', 'echo', {}, { session: opened[0] }), 'ok');
    },
  },
  'sessions that each began with 10 MiB': {
    async run(rig) {
      const params = {
        protocolVersion: '2025-11-25',
        capabilities: { roots: {} },
        clientInfo: { name: 'a'.repeat(50) },
      };
      const options = { isLegacy: true, padding: textOf(10 * MIB) };
      const open = (more) => () => rig.ask({ method: 'initialize', params: { ...params, ...more } }, options);
      for (const more of [{ unknown: 'PADDING' }, { clientInfo: { name: 'a', icons: 'PADDING' } }])
        deepEqual(tally(await inWaves(150, open(more), 2)), { ok: 150 });
    },
  },
  'subscriptions of one session or stream': {
    async run(rig) {
      const { ask } = await rig.link();
      const subscribe = (uri) => ask({ method: 'resources/subscribe', params: { uri } });
      deepEqual(tally(await Promise.all(notes(1100).map(subscribe))), { ok: 1000, '-32600': 100 });
      equal(await rig.ask(listening({ resourceSubscriptions: notes(1001) })), '-32602');
    },
  },
  'subscriptions, as 100,000 streams on one pipe': {
    async run(rig) {
      const { child, lines } = await rig.link();
      const outcomes = [];
      lines.on('line', (line) =>
        outcomes.push(line.includes('/acknowledged') ? 'ok' : /"limit":"(\w+)"/.exec(line)?.[1]),
      );
      for (let sent = 0; sent < 100_000; sent++)
        child.stdin.write(`${rig.pieces(listening({ toolsListChanged: true }), {})}\n`);
      await until('each is answered', () => outcomes.length === 100_000);
      deepEqual(tally(outcomes), { ok: 20_000, subscriptions: 80_000 });
    },
  },
  'subscriptions, as 100 streams of 1,000 resources': {
    async run(rig) {
      const open = (at) => rig.post(listening({ resourceSubscriptions: notes(1000, `${at}-`) }));
      const streams = await inWaves(100, open, 1);
      const refused = streams.filter(({ headers }) => headers['content-type'] === 'application/json');
      deepEqual(tally(await Promise.all(refused.map(async (one) => (await rig.read(one)).outcome))), {
        subscriptions: 81,
      });
      for (const stream of streams) stream.destroy();
      await until('there is room again', async () => (await open(0)).headers['content-type'] === 'text/event-stream');
    },
  },
  pendingApprovals: {
    rules: [{ match: { tool: 'hold' }, action: 'ask', approver: 'operator' }],
    async run(rig) {
      // Together they stay under messageSize, which also limits one user's waiting calls.
      const padding = textOf(MIB / 4);
      const ask = (at) => rig.call('local', 'hold', { at, text: 'PADDING' }, { padding });
      deepEqual(tally(await inWaves(220, ask, 1)), { APPROVAL_REQUIRED: 200, pendingApprovals: 20 });
      equal((await rig.home.operate('GET', '/api/approvals')).length, 200);
    },
  },
  failedSignIns: {
    async run(rig) {
      const wrong = async (at) => {
        const response = await rig.post(calling('local', 'echo'), { headers: { authorization: `Bearer wrong-${at}` } });
        return response.resume().statusCode;
      };
      deepEqual(tally(await inWaves(2000, wrong, 1)), { 401: 10, 429: 1990 });
    },
  },
  'audit rows that wait for a locked store': {
    async run(rig) {
      const [{ ask }, input] = [await rig.link(), { text: 'x'.repeat(4000) }];
      const { rows } = await whileLocked(rig, async () => {
        deepEqual(tally(await inWaves(70_000, () => ask(calling('local', 'echo', input)))), { ok: 70_000 });
      });
      ok(rows >= 70_000, `${rows} rows were kept.`);
    },
  },
  'audit rows with neither a store nor a spool': {
    refusesOthers: 'STORE_UNAVAILABLE',
    async run(rig) {
      const [{ ask }, input] = [await rig.link(), { text: 'x'.repeat(4000) }];
      rig.home.write('audit-spool', 'A file is in the way of the folder.');
      let outcomes;
      const { rows } = await whileLocked(rig, async () => {
        outcomes = tally(await inWaves(70_000, () => ask(calling('local', 'echo', input))));
      });
      const { ok: ran = 0, STORE_UNAVAILABLE: refused } = outcomes;
      ok(ran + refused === 70_000 && ran < 10_000 && rows >= ran, `${rows} rows for ${JSON.stringify(outcomes)}`);
    },
  },
  'audit.argumentSize, of large calls that wait for a locked store': {
    async run(rig) {
      const [small, padding] = [calling('local', 'echo', { text: 'x'.repeat(100) }), textOf(10 * MIB)];
      const messages = [calling('local', 'echo', { text: 'PADDING' }), { ...small, more: 'PADDING' }];
      const { rows, longest } = await whileLocked(rig, async () => {
        deepEqual(tally(await inWaves(300, (at) => rig.ask(messages[at % 2], { padding }), 2)), { ok: 300 });
      });
      ok(rows >= 300 && longest <= 4096, `${rows} rows were kept, with arguments of up to ${longest} characters.`);
    },
  },
  'the size and depth of a config file': {
    async run({ home }) {
      const problems = async () => JSON.stringify((await home.operate('GET', '/api/status')).problems);
      const rules = (text) =>
        `{"mcp::call": [{"match": {"tool": "${text}"}, "action": "reject"}, {"action": "approve"}]}`;
      const files = [
        [`${rules('a')} // ${'x'.repeat(16 * MIB)}`, /16 MiB/],
        [`${rules('b')} // ${'x'.repeat(16 * MIB - 200)}`, /^\[]$/],
        ['['.repeat(16 * MIB), /64 levels/],
        [`{"mcp::call": [${'0,'.repeat(8 * MIB - 100)}]}`, /250000 values/],
        [`{"mcp::call": [${'{},'.repeat(249_000)}]}`, /more problems/],
      ];
      for (const [text, expected] of files) {
        home.write('policy.json', text);
        await until(`the status matches ${expected}`, async () => expected.test(await problems()), 300);
        match(await problems(), expected);
      }
    },
  },
};
