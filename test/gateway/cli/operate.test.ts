import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { isRunning } from '../../support/is-running.js';
import { Sandbox, sandbox } from '../../support/sandbox.ts';
import { scriptedRemote } from '../../support/scripted-remote.ts';
import { fake, faulty } from '../../support/servers.ts';

test('bad usage exits with 2 and prints no data, and help exits with 0', async () => {
  const box = sandbox();
  const wrong = [
    [],
    ['nonsense'],
    ['call'],
    ['call', 'x', '[]'],
    ['tools', '--limit', '0'],
    ['serve', '--port', '70000'],
  ];
  const runs = await Promise.all(wrong.map((words) => box.run(words)));
  expect(runs).toEqual(wrong.map(() => ({ code: 2, stdout: '', stderr: expect.stringMatching(/\w/) })));
  expect(await box.run(['--help'])).toMatchObject({ code: 0, stdout: expect.stringContaining('doctor') });
});

test('`tools` waits for a slow first start when it has nothing else to show', { timeout: 60_000 }, async () => {
  const box = sandbox();
  const { entry } = fake(box);
  const gate = join(box.home, 'gate');
  const hold = `import { existsSync } from 'node:fs';
    while (!existsSync(${JSON.stringify(gate)})) await new Promise((resolve) => setTimeout(resolve, 100));`;
  box.configure({
    slow: { ...entry, args: ['--import', `data:text/javascript,${encodeURIComponent(hold)}`, ...entry.args] },
  });
  const child = box.spawn(['tools']);
  await expect.poll(() => child.output.stderr, { timeout: 40_000 }).toContain('Waiting for slow to start.');
  box.write(gate, '');
  expect([await child.exited, child.output.stdout]).toEqual([0, expect.stringContaining('mcp__slow__echo')]);
});

describe('with a running gateway', () => {
  let box;
  let served;
  let server;
  beforeAll(async () => {
    box = new Sandbox();
    server = fake(box);
    const remote = await scriptedRemote(box);
    remote.intercept = (_message, response) => response.writeHead(401).end();
    box.configure({
      one: server.entry,
      broken: faulty(box, { brokenUntil: join(box.home, 'never') }).entry,
      locked: { url: remote.url, headers: { Authorization: 'Bearer stale' } },
      off: { command: 'x', disabled: true },
      wrong: {},
    });
    served = await box.serve();
  });
  afterAll(() => box.close());

  test('tools lists and searches', async () => {
    const [all, found] = await Promise.all([box.run(['tools']), box.json(['tools', 'tool', 'SLEEP', '--limit', '1'])]);
    expect(all.stdout).toMatch(/^mcp__one__echo +The echo tool\.$/m);
    expect(found).toEqual([{ name: 'mcp__one__sleep', server: 'one', tool: 'sleep', description: 'The sleep tool.' }]);
  });

  test('call prints the result, and exits with 1 on any failure', async () => {
    const [plain, piped, json, failed, unknown] = await Promise.all([
      box.run(['call', 'mcp__one__echo', '{"text": "hi \\u001b[2J"}']),
      box.run(['call', 'mcp__one__echo', '-'], { input: '\uFEFF{\r\n"text": "piped"}\r\n' }),
      box.json(['call', 'mcp__one__echo', '{"text": "hi"}']),
      box.run(['call', 'mcp__off__x']),
      box.run(['call', 'mcp__one__absent', '--json']),
    ]);
    expect([plain, piped]).toMatchObject([
      { code: 0, stdout: 'hi \\u001b[2J\n' },
      { code: 0, stdout: 'piped\n' },
    ]);
    expect(json).toMatchObject({ content: [{ type: 'text', text: 'hi' }] });
    expect(failed).toMatchObject({ code: 1, stdout: '', stderr: expect.stringContaining('disabled') });
    expect([unknown.code, JSON.parse(unknown.stdout).error.code]).toEqual([1, -32602]);
  });

  test("status shows each server's state, and each problem's place", async () => {
    const pid = Number((await box.run(['call', 'mcp__one__pid'])).stdout);
    const settled = async () => await box.json(['status'], { cwd: box.userHome });
    await expect.poll(settled).toMatchObject({
      running: true,
      pid: served.child.pid,
      servers: [
        { name: 'broken', state: 'failed', lastError: expect.stringContaining('No licence file') },
        { name: 'locked', state: 'needs-auth', auth: 'headers' },
        { name: 'off', state: 'disabled' },
        { name: 'one', source: 'global', state: 'connected', auth: 'none', tools: 5, pid, lastError: null },
        { name: 'wrong', state: 'invalid' },
      ],
      problems: [{ file: join(box.home, 'servers.json'), line: box.read('servers.json').split('\n').length - 2 }],
    });
    expect((await box.run(['status'])).stdout).toMatch(
      new RegExp(`^one +global +connected +none +5 +${pid} +\\d+s ago$`, 'm'),
    );
  });

  test('restart replaces the process, and fails if the server does', async () => {
    const before = Number((await box.run(['call', 'mcp__one__pid'])).stdout);
    const [good, broken, absent] = await Promise.all(
      ['one', 'broken', 'absent'].map((name) => box.run(['restart', name, '--json'])),
    );
    expect([good.code, JSON.parse(good.stdout).pid, isRunning(before)]).toEqual([0, server.starts().at(-1), false]);
    expect(broken).toMatchObject({ code: 1, stderr: expect.stringContaining('No licence file') });
    expect(absent).toMatchObject({ code: 1, stderr: expect.stringContaining('no server "absent"') });
  });

  test("logs shows one server's part", async () => {
    const { stdout } = await box.run(['logs', 'broken']);
    expect(stdout).toContain('[broken stderr] No licence file.');
    expect(stdout).not.toContain('[one');
  });

  test('stop returns once the servers have ended, and is harmless when nothing runs', async () => {
    expect(await box.json(['stop'])).toEqual({ stopped: true, pid: served.child.pid });
    expect(server.starts().filter(isRunning)).toEqual([]);
    expect(await served.child.exited).toBe(0);
    expect(await box.json(['stop'])).toEqual({ stopped: false, pid: null });
    expect(await box.json(['status'])).toMatchObject({ running: false, pid: null });
  });
});

test('with no gateway running, tools says itself why a server has none', async () => {
  const box = sandbox().configure({ missing: { command: 'no-such-program' } });
  expect((await box.run(['tools'])).stderr).toContain('"no-such-program" was not found');
});

test('a second gateway takes over the control socket from a killed one, even in a home with a long path', async () => {
  const box = sandbox();
  box.env.GATEWAY_HOME = join(box.root, 'long'.repeat(30));
  const [first, second] = [await box.serve(['--no-auth']), await box.serve(['--no-auth'])];
  expect((await box.json(['status'])).pid).toBe(first.child.pid);
  first.child.kill('SIGKILL');
  await first.child.exited;
  await expect.poll(async () => (await box.json(['status'])).pid).toBe(second.child.pid);
});

test('doctor explains each usual symptom', async () => {
  const box = sandbox();
  const remote = await scriptedRemote(box);
  remote.intercept = (_message, response) => response.writeHead(401).end();
  box.write('policy.json', { 'mcp::call': [{ match: { server: 'hidden' }, action: 'reject' }, { action: 'approve' }] });
  const servers = {
    works: fake(box).entry,
    hidden: fake(box).entry,
    both: { command: 'x', url: remote.url },
    'bad name': { command: 'x' },
    a__b: { command: 'x' },
    locked: { url: remote.url },
    missing: { command: 'no-such-program' },
    misused: { command: 'node', args: ['--no-such-option'] },
  };
  box.write('servers.json', JSON.stringify({ servers }));
  const [{ code, stdout }, plain] = await Promise.all([box.run(['doctor', '--json']), box.run(['doctor'])]);
  const { ok, findings } = JSON.parse(stdout);
  expect([code, plain.code, ok]).toEqual([1, 1, false]);
  expect(plain.stdout).toMatch(/^ok +works: Works, with 5 tools/m);
  const said = findings.map(({ subject, level, message, advice }) => [subject, `${level}: ${message} ${advice}`]);
  expect(Object.fromEntries(said)).toEqual({
    works: expect.stringMatching(/^ok/),
    editors: expect.stringMatching(/offered 5 tools.*start a new chat/),
    hidden: expect.stringMatching(/^warning.*All are switched off or rejected by policy/),
    both: expect.stringMatching(/^error.*both "command" and "url": keep one/),
    'bad name': expect.stringMatching(/^error.*only letters, digits/),
    a__b: expect.stringMatching(/^error.*"__".*Rename it/),
    locked: expect.stringMatching(/^error.*until it is authorized/),
    missing: expect.stringMatching(/^error.*not found.*PATH is/),
    misused: expect.stringMatching(/^error.*bad option.*in a terminal.*: node --no-such-option/s),
  });
});
