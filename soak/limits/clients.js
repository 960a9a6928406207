import { deepEqual, equal, ok } from 'node:assert/strict';
import { encode } from '../clients/client.js';
import { until } from '../until.js';
import { calling, MIB, tally, times } from './rig.js';

/** Trials of how much a client may send, and how slowly it may read. */

const PADDED = calling('local', 'echo', { text: 'PADDING' });
const [UNDER, OVER] = [64 * MIB - 1000, 64 * MIB];

export const textOf = (size) =>
  Buffer.alloc(size, 'x')
    .fill('"', 0, 1)
    .fill('"', size - 1);
const nested = (depth) => '['.repeat(depth) + ']'.repeat(depth);

/** Asserts that some calls passed, and that the others were refused by the buffer budget. */
export function someRefused(outcomes) {
  deepEqual(Object.keys(tally(outcomes)).toSorted(), ['bufferSize', 'ok'], JSON.stringify(tally(outcomes)));
}

export const CLIENTS = {
  'messageSize, of a request over HTTP': {
    async run(rig) {
      equal(await rig.ask(PADDED, { padding: textOf(UNDER) }), 'ok');
      equal(await rig.ask(PADDED, { padding: textOf(OVER) }), 'messageSize');
      ok(['messageSize', 'closed'].includes(await rig.ask(PADDED, { padding: textOf(400 * MIB) })));
    },
  },
  'messageSize, of a request over stdio': {
    async run(rig) {
      const { ask } = await rig.link();
      equal(await ask(PADDED, textOf(UNDER)), 'ok');
      equal(await ask(PADDED, textOf(OVER)), 'messageSize');
      equal(await ask(PADDED, textOf(400 * MIB)), 'messageSize');
      equal(await ask(PADDED, '1'), 'ok');
    },
  },
  'a request of very many values': {
    async run(rig) {
      const list = (item, count) => `[${`${item},`.repeat(count)}0]`;
      const keys = (count) => `{${Array.from({ length: count }, (_, at) => `"${at.toString(36)}_":{}`).join()}}`;
      for (const padding of [list('{}', 499_000), keys(499_000), list('0', 999_000)])
        equal(await rig.ask(PADDED, { padding }), 'ok');
      for (const item of ['{}', '[]', '0']) equal(await rig.ask(PADDED, { padding: list(item, 20e6) }), '-32600');
    },
  },
  nesting: {
    async run(rig) {
      equal(await rig.ask(PADDED, { padding: nested(125) }), 'ok');
      for (const depth of [126, 30e6]) equal(await rig.ask(PADDED, { padding: nested(depth) }), 'nesting');
    },
  },
  'messages in a batch': {
    async run(rig) {
      const session = await rig.session();
      const batch = (count) => `[${Array.from({ length: count }, (_, id) => encode({ id, method: 'ping' })).join()}]`;
      const outcomes = [];
      for (const count of [100, 101, 1e6]) outcomes.push(await rig.ask({}, { session, body: batch(count) }));
      deepEqual(outcomes, ['ok', '-32600', '-32600']);
    },
  },
  'a batch of large results': {
    async run(rig) {
      const one = (id) => encode({ id, ...calling('local', 'large', { size: 20 * MIB }) });
      const body = `[${Array.from({ length: 100 }, (_, id) => one(id)).join()}]`;
      equal(await rig.ask({}, { session: await rig.session(), body }), 'messageSize');
    },
  },
  'bufferSize, with 40 requests of 60 MiB at once': {
    async run(rig) {
      const padding = textOf(60 * MIB);
      // A request that arrives while another is still being written to the server is refused for messageSize.
      someRefused((await times(40, () => rig.ask(PADDED, { padding }))).filter((outcome) => outcome !== 'messageSize'));
      equal(await rig.ask(PADDED, { padding }), 'ok');
    },
  },
  'bufferSize, with 200 requests of 10 MiB that a server sits on': {
    // `held` asks over HTTP, and must reach the process that the link's calls went to.
    settings: { defaults: { scope: 'shared' } },
    async run(rig) {
      const [{ ask }, padding, outcomes] = [await rig.link(), textOf(10 * MIB), []];
      const calls = times(200, async () =>
        outcomes.push(await ask(calling('local', 'hold', { text: 'PADDING' }), padding)),
      );
      await until('each is held or refused', async () => outcomes.length + (await rig.held('local')) === 200, 500);
      await rig.held('local', true);
      await calls;
      deepEqual([outcomes.includes('ok'), outcomes.includes('bufferSize')], [true, true]);
    },
  },
  'bufferSize, with 100 results of 20 MiB unread over HTTP': {
    async run(rig) {
      const large = calling('local', 'large', { size: 20 * MIB });
      const responses = await times(100, () => rig.post(large));
      equal(await rig.ask(large), 'bufferSize');
      await until('the idle readers have been cut off', async () => (await rig.ask(large)) === 'ok', 2000);
      const outcomes = await Promise.all(responses.map(async (response) => (await rig.read(response)).outcome));
      ok(outcomes.includes('bufferSize') && outcomes.includes('closed'), JSON.stringify(tally(outcomes)));
    },
  },
  'bufferSize, with 100 results of 20 MiB unread over stdio': {
    async run(rig) {
      const { ask, lines } = await rig.link();
      lines.pause();
      const calls = times(100, () => ask(calling('local', 'large', { size: 20 * MIB })));
      const audited = async () => (await rig.home.operate('GET', '/api/audit?tool=large&limit=100'))?.length === 100;
      await until('the server has answered them', audited, 500);
      lines.resume();
      someRefused(await calls);
    },
  },
  'unread output, of 200 calls that each log 8 MB': {
    servers: { remote: { isRemote: true } },
    async run(rig) {
      const session = await rig.session();
      const flood = calling('remote', 'flood', { kind: 'logs', count: 160 });
      const responses = [];
      while (responses.length < 200) responses.push(...(await times(20, () => rig.post(flood, { session }))));
      const outcomes = await Promise.all(responses.map(async (response) => (await rig.read(response)).outcome));
      deepEqual(tally(outcomes), { ok: 200 });
    },
  },
  'unread output, of 1 GB of logs and then of updates': {
    async run(rig) {
      const logs = await rig.post(calling('local', 'flood', { kind: 'logs', count: 20_000 }), {
        session: await rig.session(),
      });
      const audited = async () => (await rig.home.operate('GET', '/api/audit?tool=flood'))?.length === 1;
      await until('the flood is over', audited, 500);
      const { outcome, size } = await rig.read(logs);
      deepEqual([outcome, size < 20 * MIB], ['ok', true]);

      const params = { notifications: { resourceSubscriptions: ['local://1'] } };
      const streams = await times(100, () => rig.post({ method: 'subscriptions/listen', params }));
      equal(await rig.call('local', 'flood', { kind: 'updates', count: 600 }), 'ok');
      deepEqual(tally(await Promise.all(streams.map(async (stream) => (await rig.read(stream)).outcome))), {
        closed: 100,
      });
    },
  },
  'a body of the community': {
    servers: { community: { builtin: 'community' } },
    async run(rig) {
      const { token } = await rig.home.operate('POST', '/api/tokens', { user: 'member-1' });
      const options = { path: '/api/v1/colonies', isLegacy: true, headers: { authorization: `Bearer ${token}` } };
      const body = textOf(60 * MIB);
      deepEqual(tally(await times(40, async () => (await rig.post({}, { ...options, body }))?.statusCode)), {
        413: 40,
      });
    },
  },
  'bodies of the admin API': {
    async run(rig) {
      const { token } = await rig.home.operate('POST', '/api/tokens', { user: 'member-1' });
      const options = { path: '/api/approvals/settle', isLegacy: true, headers: { authorization: `Bearer ${token}` } };
      const body = textOf(60 * MIB);
      const statuses = await times(40, async () => (await rig.post({}, { ...options, body }))?.statusCode);
      ok(
        statuses.every((status) => status >= 400),
        JSON.stringify(tally(statuses)),
      );
    },
  },
};
