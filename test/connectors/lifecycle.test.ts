import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { describe, expect, test } from 'vitest';
import { connect, refusalOf, serversTools, textOf } from '../support/clients.ts';
import { isRunning } from '../support/is-running.js';
import { sandbox } from '../support/sandbox.ts';
import { fake, faulty } from '../support/servers.ts';

const running = (server) => server.starts().filter(isRunning);
const pidOf = async (client, server) => Number(textOf(await client.call(`mcp__${server}__pid`)));

describe('starting on demand', () => {
  test('a new server is read once and closed, a second gateway lists it with no child, and 20 calls start one', async () => {
    const box = sandbox();
    const server = fake(box);
    box.configure({ one: server.entry });
    const first = await connect(box);
    const names = await first.toolNames();
    expect(names).toContain('mcp__one__echo');
    await expect.poll(() => running(server)).toEqual([]);
    await first.close();

    const second = await connect(box, { era: 'modern' });
    expect(await second.toolNames()).toEqual(names);
    expect(await box.serverStatus('one')).toMatchObject({ state: 'idle', tools: 5, pid: null });
    expect(server.starts()).toHaveLength(1);

    const pids = await Promise.all(Array.from({ length: 20 }, () => pidOf(second, 'one')));
    expect([...new Set(pids)]).toEqual(server.starts().slice(1));
  });

  test('the stored catalog is refreshed by a later connection', async () => {
    const box = sandbox();
    box.configure({ one: fake(box, { toolsFile: box.write('tools.json', ['pid']) }).entry });
    await box.run(['tools']);
    box.write('tools.json', ['pid', 'new']);
    const client = await connect(box);
    expect(await client.toolNames()).toEqual(['mcp__one__pid']);
    await pidOf(client, 'one');
    await expect.poll(() => client.toolNames()).toContain('mcp__one__new');
  });

  test('idleTimeout closes a server but never during a call, and "never" keeps it', async () => {
    const box = sandbox();
    const [brief, kept] = [fake(box), fake(box)];
    box.configure(
      { brief: brief.entry, kept: { ...kept.entry, idleTimeout: 'never' } },
      { defaults: { idleTimeout: '100ms' } },
    );
    const client = await connect(box);
    const keptPid = await pidOf(client, 'kept');
    const pid = Number(textOf(await client.call('mcp__brief__sleep', { ms: 500 })));
    expect(brief.starts()).toContain(pid);
    await expect.poll(() => running(brief)).toEqual([]);
    expect(await pidOf(client, 'brief')).toBe(brief.starts().at(-1));
    expect(await pidOf(client, 'kept')).toBe(keptPid);
  });

  test('scope decides which clients share a process', async () => {
    const box = sandbox();
    box.configure({ common: { ...fake(box).entry, scope: 'workspace' }, own: { ...fake(box).entry, scope: 'client' } });
    const to = await box.serve();
    const [a, b] = await Promise.all([connect(box, { to }), connect(box, { to })]);
    expect(await pidOf(a, 'common')).toBe(await pidOf(b, 'common'));
    const [ofA, ofB] = [await pidOf(a, 'own'), await pidOf(b, 'own')];
    expect(ofA).not.toBe(ofB);
    await a.transport.terminateSession();
    await expect.poll(() => isRunning(ofA)).toBe(false);
    expect(await pidOf(b, 'own')).toBe(ofB);
  });

  test('another workspace gets a process of its own, unless the scope is "shared"', async () => {
    const box = sandbox();
    box.configure({ usual: fake(box).entry, shared: { ...fake(box).entry, scope: 'shared' } });
    const client = await connect(box, { to: await box.serve() });
    const elsewhere = async (server) =>
      Number(textOf(await box.json(['call', `mcp__${server}__pid`, '--workspace', box.userHome])));
    const [usual, shared] = await Promise.all(['usual', 'shared'].map(elsewhere));
    expect(isRunning(usual)).toBe(true);
    expect(await pidOf(client, 'usual')).not.toBe(usual);
    expect(await pidOf(client, 'shared')).toBe(shared);
  });

  test('a slow start holds up neither handshake nor list, and goes on when its first caller gives up', async () => {
    const box = sandbox();
    const server = faulty(box, { startAfter: join(box.home, 'go') });
    box.configure({ slow: server.entry }, { limits: { discoveryWait: '100ms' } });
    const client = await connect(box);
    expect(serversTools((await client.listTools(undefined, { timeout: 3000 })).tools)).toEqual([]);
    await expect(client.call('mcp__slow__echo', {}, { timeout: 200 })).rejects.toThrow(/timed out/);
    expect((await box.serverStatus('slow')).state).toBe('connecting');
    box.write('go', '');
    await expect.poll(() => client.notices.map(({ method }) => method)).toContain('notifications/tools/list_changed');
    await expect.poll(() => client.toolNames()).toContain('mcp__slow__echo');
    expect(server.starts()).toHaveLength(1);
    expect(server.calls()).toEqual([]);
  });

  test.skipIf(process.platform === 'win32')('100 new servers are discovered a few at a time', async () => {
    const box = sandbox();
    // A shell starts far faster than node. Each notes when it starts and when it has given its list.
    const script = box.write(
      'server.sh',
      `echo + >> "$1"
      while read -r line; do
        id=\${line#*'"id":'}; id=\${id%%[,\\}]*}
        case $line in
          *server/discover*) result='"supportedVersions":["2026-07-28"],"capabilities":{"tools":{}}' ;;
          *tools/list*) result='"tools":[{"name":"run","inputSchema":{"type":"object"}}]'; echo - >> "$1" ;;
          *) continue ;;
        esac
        echo '{"jsonrpc":"2.0","id":'$id',"result":{'$result'}}'
      done`,
    );
    const entry = (number) => [`s${number}`, { command: 'sh', args: [script, join(box.home, 'marks'), number] }];
    box.configure(Object.fromEntries(Array.from({ length: 100 }, (_, number) => entry(number))));
    expect(await box.json(['tools'])).toHaveLength(100);
    let open = 0;
    const levels = box
      .read('marks')
      .match(/[+-]/g)
      .map((mark) => (open += mark === '+' ? 1 : -1));
    expect(levels).toHaveLength(200);
    expect(Math.max(...levels)).toBeLessThanOrEqual(6);
  });
});

describe('finding the era', () => {
  test('of a server that refuses, ignores or dies of the probe, or starts slowly; the verdict is stored', async () => {
    const box = sandbox();
    const startAfter = join(box.home, 'go');
    const servers = {
      refuses: fake(box),
      ignores: faulty(box, { onProbe: 'silence' }),
      dies: faulty(box, { onProbe: 'exit' }),
      modern: fake(box, { era: 'modern' }),
      'slow-modern': faulty(box, { era: 'modern', startAfter }),
      'slow-dies': faulty(box, { onProbe: 'exit', startAfter }),
    };
    box.configure(Object.fromEntries(Object.entries(servers).map(([name, { entry }]) => [name, entry])));
    const discovery = box.run(['tools']);
    // By now the gateway has taken the slow ones' silence for an answer too.
    await expect.poll(() => servers.ignores.received('tools/list')).toHaveLength(1);
    box.write('go', '');
    expect((await discovery).stderr).toMatch(/^\nListing the tools takes .*\n$/);

    const clients = { legacy: await connect(box), modern: await connect(box, { era: 'modern' }) };
    const eras = Object.fromEntries((await box.json(['status'])).servers.map(({ name, era }) => [name, era]));
    for (const [name, server] of Object.entries(servers)) {
      expect(eras[name], name).toBe(name.endsWith('modern') ? 'modern' : 'legacy');
      const wrongGreeting = eras[name] === 'modern' ? 'initialize' : 'server/discover';
      const [starts, probes] = [server.starts().length, server.received(wrongGreeting).length];
      expect([await pidOf(clients[eras[name]], name)], name).toEqual(server.starts().slice(starts));
      expect(server.received(wrongGreeting), name).toHaveLength(probes);
    }
  });

  test('again, when an upgrade has changed it', async () => {
    const box = sandbox();
    const [command, launcher] = [process.execPath, join(box.home, 'launch.cjs')];
    const install = (era) => {
      const [script, options] = fake(box, { era }).entry.args;
      box.write(launcher, `process.argv[2] = ${JSON.stringify(options)}; import("${pathToFileURL(script).href}");`);
    };
    box.configure({ one: { command, args: [launcher] } });
    for (const era of ['legacy', 'modern', 'legacy']) {
      install(era);
      expect(await box.json(['restart', 'one'])).toMatchObject({ era, lastError: null });
    }
  });
});

describe('a failing server', () => {
  test('that crashes fails only its own call, with its exit code and last words, and starts again', async () => {
    const box = sandbox();
    const server = fake(box);
    box.configure({ bad: server.entry, good: fake(box).entry });
    const client = await connect(box);
    const good = await pidOf(client, 'good');
    const stderr = [...Array.from({ length: 50 }, (_, line) => `line ${line}`), '\x1b[31mOut of cheese\x1b[0m'].join(
      '\n',
    );
    const result = await client.call('mcp__bad__crash', { code: 42, stderr });
    expect(refusalOf(result)).toBe('SERVER_UNAVAILABLE');
    expect(textOf(result)).toMatch(/exited with code 42\..*line 49\nOut of cheese$/s);
    expect(textOf(result)).not.toContain('line 0');
    expect(server.calls()).toHaveLength(1);
    expect(await box.serverStatus('bad')).toMatchObject({ state: 'failed', lastError: expect.stringContaining('42') });
    expect(await pidOf(client, 'bad')).toBe(server.starts().at(-1));
    expect(await pidOf(client, 'good')).toBe(good);
  });

  test('is kept after one slow call, and replaced once it is frozen and has ended', async () => {
    const box = sandbox();
    const server = faulty(box, { alone: join(box.home, 'owner') });
    box.configure({ one: { ...server.entry, callTimeout: '400ms' } });
    const client = await connect(box);
    const pid = await pidOf(client, 'one');
    const slow = await client.call('mcp__one__hang');
    expect([refusalOf(slow), textOf(slow)]).toEqual(['TIMEOUT', expect.stringMatching(/400ms.*callTimeout/)]);
    expect(await pidOf(client, 'one')).toBe(pid);

    expect(refusalOf(await client.call('mcp__one__freeze'))).toBe('TIMEOUT');
    let next;
    await expect.poll(async () => refusalOf((next = await client.call('mcp__one__pid')))).not.toBe('TIMEOUT');
    expect(textOf(next)).toBe(String(server.starts().at(-1)));
    expect(isRunning(pid)).toBe(false);
  });

  test('that exits or hangs at start keeps its last known tools, and is left alone for a while', async () => {
    const box = sandbox();
    const exits = faulty(box, { brokenUntil: box.write('licence', '') });
    const hangs = faulty(box, { startAfter: box.write('go', '') });
    const servers = { exits: exits.entry, hangs: hangs.entry, healthy: fake(box).entry };
    box.configure(servers);
    const names = (await box.json(['tools'])).map(({ name }) => name);
    box.remove('licence').remove('go');
    box.configure({ ...servers, hangs: { ...hangs.entry, startTimeout: '300ms' } });

    const client = await connect(box);
    const hung = await client.call('mcp__hangs__pid');
    expect([refusalOf(hung), textOf(hung)]).toEqual(['TIMEOUT', expect.stringMatching(/300ms.*startTimeout/)]);
    expect(textOf(await client.call('mcp__exits__pid'))).toMatch(/code 7.*No licence file/s);
    const again = await client.call('mcp__exits__pid');
    expect(textOf(again)).toMatch(/code 7.*No licence file/s);
    expect(again._meta['gateway/error'].retryAfterMs).toBeGreaterThan(0);
    expect(exits.starts()).toHaveLength(2);
    expect(await client.toolNames()).toEqual(names);
    expect(textOf(await client.call('mcp__healthy__echo', { text: 'fine' }))).toBe('fine');

    box.write('licence', '');
    await expect.poll(async () => refusalOf(await client.call('mcp__exits__pid'))).toBeUndefined();
    await expect.poll(() => running(hangs)).toEqual([]);
  });
});
