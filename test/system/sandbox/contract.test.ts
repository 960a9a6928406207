import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { constants, existsSync, mkdirSync, symlinkSync } from 'node:fs';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { describe, expect, onTestFinished, test } from 'vitest';
import { ChildProcesses } from '../../../system/children.ts';
import { Sandbox } from '../../../system/sandbox/sandbox.ts';
import { greeter, hasBubblewrap, hasLandlock, mechanism, processesWith } from '../../support/confinement.ts';
import { sandbox } from '../../support/sandbox.ts';
import { INTRUDER } from '../../support/servers.ts';

/** Starts the intruder confined. The result runs one of its tools, and rejects if that fails. */
async function confined(box, using, grants = {}, env = {}) {
  const blocks = [];
  const request = {
    file: process.execPath,
    args: [INTRUDER],
    cwd: box.workspace,
    env,
    inherited: box.env,
    grants: { read: [], write: [], network: [], ...grants },
    ownFolders: { read: [], write: [] },
    protectedPaths: { hidden: [box.home], readOnly: [join(box.root, 'config')] },
    home: join(box.home, 'homes/intruder'),
  };
  const { sandbox, command } = await Sandbox.prepare(request, ({ target }) => blocks.push(target), using);
  const children = new ChildProcesses(join(box.root, 'children'));
  const child = children.start(command);
  child.stderr.pipe(process.stderr);
  sandbox.attach(child);
  const stop = () => sandbox.stop(child).then(() => children.end(child).then(() => sandbox.close()));
  box.onClose(stop);
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  async function attempt(name, input = {}) {
    child.stdin.write(`${JSON.stringify({ id: 1, method: 'tools/call', params: { name, arguments: input } })}\n`);
    const { content, isError } = JSON.parse((await lines.next()).value).result;
    if (isError) throw new Error(content[0].text);
    return content[0].text;
  }
  return Object.assign(attempt, { blocks, stop });
}

const DENIED = /ENOENT|EACCES|EPERM|EROFS|EBUSY|EXDEV|ESRCH|ECONNREFUSED/;
const landlock = (version) => ({ name: 'Landlock', landlockVersion: Math.min(version, mechanism?.landlockVersion) });

describe.for([
  ['bubblewrap', mechanism, hasBubblewrap],
  ['Landlock', landlock(Infinity), hasLandlock],
  ['Landlock as in Linux 5.19', landlock(2), hasLandlock],
  ['Seatbelt', mechanism, mechanism?.name === 'Seatbelt'],
])('%s', ([, using, isAvailable]) => {
  const check = test.runIf(isAvailable);
  const isLinux = process.platform === 'linux';

  check('opens the granted paths, its home and its temp folder, and nothing else', async () => {
    const box = sandbox();
    const [key, notes] = [box.write('../user/.ssh/key', 'key'), box.write('../user/notes/a', 'a note')];
    const attempt = await confined(box, using, { read: [join(notes, '..')], write: [box.workspace] });

    expect(await attempt('read', { path: notes })).toBe('a note');
    await attempt('write', { path: join(box.workspace, 'made') });
    expect(box.read('../project/made')).toBe('written');
    await attempt('write', { path: '~/kept' });
    await attempt('write', { path: '$TMPDIR/scratch' });
    const { TMPDIR } = JSON.parse(await attempt('env'));

    await expect(attempt('read', { path: key })).rejects.toThrow(DENIED);
    await expect(attempt('shell', { line: `cat ${key}` })).rejects.toThrow(
      /No such file|Permission denied|not permitted/,
    );
    await expect(attempt('read', { path: '/etc/shadow' })).rejects.toThrow(DENIED);
    for (const path of [notes, join(box.userHome, '.bashrc'), join(box.root, 'stray'), '/usr/stray'])
      await expect(attempt('write', { path })).rejects.toThrow(DENIED);
    await expect(attempt('truncate', { path: notes })).rejects.toThrow(DENIED);
    await expect(attempt('open', { path: notes, flags: constants.O_TRUNC })).rejects.toThrow(DENIED);
    await attempt('link', { path: '~/key', target: key });
    await expect(attempt('read', { path: '~/key' })).rejects.toThrow(DENIED);

    await attempt.stop();
    expect(box.read(notes)).toBe('a note');
    expect(existsSync(TMPDIR)).toBe(false);
    expect(await (await confined(box, using))('read', { path: '~/kept' })).toBe('written');
  });

  check("no grant opens the gateway's home, or lets its config be changed", async () => {
    const box = sandbox();
    const [key, policy] = [box.write('vault.key', 'key'), box.write('../config/policy.json', '{}')];
    symlinkSync(box.home, join(box.userHome, 'shortcut'));
    const attempt = await confined(box, using, { read: ['/', key], write: [box.root, box.home] });

    await attempt('write', { path: join(box.workspace, 'made') });
    expect(await attempt('read', { path: policy })).toBe('{}');
    for (const path of [key, join(box.userHome, 'shortcut/vault.key'), `/proc/${process.pid}/root${key}`])
      await expect(attempt('read', { path })).rejects.toThrow(DENIED);
    for (const path of [join(box.home, 'servers.json'), policy, join(policy, '../teams.json')])
      await expect(attempt('write', { path })).rejects.toThrow(DENIED);
    await expect(attempt('rename', { from: box.home, to: join(box.root, 'moved') })).rejects.toThrow(DENIED);
  });

  check('a link that the program could have made earns it no grant', async () => {
    const box = sandbox();
    const key = box.write('../user/.ssh/key', 'key');
    mkdirSync(join(box.workspace, 'docs'));
    symlinkSync(join(key, '..'), join(box.workspace, 'docs/shared'));
    const attempt = await confined(box, using, { read: [join(box.workspace, 'docs/shared')], write: [box.workspace] });
    await expect(attempt('read', { path: key })).rejects.toThrow(DENIED);
  });

  check('other processes, unix sockets and loopback ports are out of reach', async () => {
    const box = sandbox();
    const marker = randomUUID();
    const other = spawn(process.execPath, ['-e', 'setTimeout(() => {}, 60000)', marker], { env: { SECRET: marker } });
    onTestFinished(() => void other.kill());
    const sockets = [join(box.home, 'control.sock'), join(box.userHome, 'agent.sock')];
    for (const path of sockets) await greeter({ path });
    const port = await greeter();
    const attempt = await confined(box, using);

    for (const file of ['environ', 'cmdline', 'mem'])
      await expect(attempt('read', { path: `/proc/${other.pid}/${file}` })).rejects.toThrow(DENIED);
    await expect(attempt('signal', { pid: other.pid, signal: 'SIGUSR1' })).rejects.toThrow(DENIED);
    for (const address of [...sockets.map((path) => ({ path })), { host: '127.0.0.1', port }])
      await expect(attempt('connect', address)).rejects.toThrow(DENIED);
  });

  check('with the whole network it reaches loopback, but still no unix socket', async () => {
    const box = sandbox();
    const sockets = [join(box.home, 'control.sock'), ...(isLinux ? [`\0gateway-test-${randomUUID()}`] : [])];
    for (const path of sockets) await greeter({ path });
    const attempt = await confined(box, using, { network: 'all' });

    expect(await attempt('connect', { host: '127.0.0.1', port: await greeter() })).toBe('hello');
    for (const path of using.landlockVersion < 6 && using.name === 'bubblewrap' ? sockets.slice(0, 1) : sockets)
      await expect(attempt('connect', { path })).rejects.toThrow(DENIED);
  });

  // On macOS, a process that starts its own session can outlive the server.
  test.runIf(isAvailable && isLinux)('it gets time to end, and nothing outlives it', async () => {
    const box = sandbox();
    const marker = `daemon-${randomUUID()}`;
    const attempt = await confined(box, using, { write: [box.workspace] });
    await attempt('daemon', { marker });
    await attempt('linger', { path: join(box.workspace, 'state') });
    await expect.poll(() => processesWith(`\0${marker}`)).toHaveLength(1);

    await attempt.stop();
    expect(box.read('../project/state')).toBe('saved');
    await expect.poll(() => processesWith(marker)).toEqual([]);
  });

  check("the program's variables reach it unchanged, and do not act before the sandbox is complete", async () => {
    const box = sandbox();
    const preload = box.write(
      '../project/preload.cjs',
      `try { fs = require('fs'); fs.writeFileSync('${box.userHome}/escaped', '') } catch {}`,
    );
    const env = { 'odd.name': 'a "b"\n', NODE_OPTIONS: `--require ${preload}` };
    const attempt = await confined(box, using, { read: [box.workspace], network: 'all' }, env);
    expect(JSON.parse(await attempt('env'))).toMatchObject(env);
    expect(existsSync(join(box.userHome, 'escaped'))).toBe(false);
  });
});

describe.runIf(hasBubblewrap)('a list of hosts', () => {
  async function website() {
    const server = createServer((request, response) => response.end(`${request.headers.host} ${request.url}`));
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => server.close().closeAllConnections());
    return server.address().port;
  }

  /** A company's proxy, which sends every name to loopback. So no test needs a real host, or a name server. */
  async function outerProxy() {
    const asked = [];
    const server = createServer().on('connect', ({ url }, socket) => {
      asked.push(url);
      socket.on('error', () => {}).write('HTTP/1.1 200 OK\r\n\r\n');
      socket.pipe(connect(Number(url.split(':')[1]), '127.0.0.1').on('error', () => {})).pipe(socket);
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void server.close());
    return { asked, env: { HTTPS_PROXY: `http://127.0.0.1:${server.address().port}` } };
  }

  test('granted names are reached, by fetch and by clients that know no proxy, and others are reported', async () => {
    const [web, database, { asked, env }] = [await website(), await greeter(), await outerProxy()];
    const network = ['*.example.test', `db.internal.test:${database}`];
    const attempt = await confined(sandbox(), mechanism, { network }, env);

    expect(await attempt('fetch', { url: `http://api.example.test:${web}/a?b` })).toBe(`api.example.test:${web} /a?b`);
    const viaProxy = `node -e "http.get(process.env.HTTP_PROXY, { path: 'http://www.example.test:${web}/c' }, (r) => r.pipe(process.stdout))"`;
    expect(await attempt('shell', { line: viaProxy })).toBe(`www.example.test:${web} /c`);
    expect(await attempt('connect', { host: 'db.internal.test', port: database })).toBe('hello');
    const refused = [`example.test.evil.test:${web}`, `db.internal.test:${web}`];
    for (const to of refused) expect(await attempt('tunnel', { to })).toBe('403');
    expect(attempt.blocks).toEqual(refused);
    expect(asked).toEqual([`api.example.test:${web}`, `www.example.test:${web}`, `db.internal.test:${database}`]);
  });

  test('a loopback port is reached only by a grant that names it', async () => {
    const [granted, other] = [await greeter(), await greeter()];
    const attempt = await confined(sandbox(), mechanism, { network: ['*', `localhost:${granted}`] });

    expect(await attempt('connect', { host: '127.0.0.1', port: granted })).toBe('hello');
    await expect(attempt('connect', { host: '127.0.0.1', port: other })).rejects.toThrow(/ECONNREFUSED/);
    for (const host of ['localhost', '127.0.0.1', '127.0.0.2', '2130706433', '[::ffff:127.0.0.1]'])
      expect(await attempt('tunnel', { to: `${host}:${other}` }), host).toBe('403');
    expect(await attempt('listen', { path: '$TMPDIR/own.sock' })).toBe('own');
  });
});
