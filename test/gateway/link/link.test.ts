import { once } from 'node:events';
import { cpSync, mkdirSync, symlinkSync, utimesSync } from 'node:fs';
import { connect as connectSocket } from 'node:net';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { locate } from '../../../config/locations.ts';
import { controlSocketPath } from '../../../config/socket-path.ts';
import {
  LINK_HEADER,
  LINK_PATH,
  LINK_PROTOCOL,
  HANDING_OVER,
  OTHER_CONFIG,
} from '../../../gateway/link/wire-protocol.ts';
import { connect, ERAS, refusalOf, textOf } from '../../support/clients.ts';
import { isRunning } from '../../support/is-running.js';
import { canLink } from '../../support/links.ts';
import { initializeParams, rawStdio } from '../../support/raw-client.ts';
import { ROOT, sandbox } from '../../support/sandbox.ts';
import { fake, sdkServer } from '../../support/servers.ts';

const gatewayOf = (box) => box.json(['status']);
const pidOf = async (client, server = 's') => textOf(await client.call(`mcp__${server}__pid`));
const starts = (box) => box.read('logs/gateway.log').match(/Started in the background/g)?.length;

/** Begins a link's request. The function that it gives ends the request, and resolves with the status. */
async function knock(box, terms = {}) {
  const locations = locate(undefined, box.home);
  const socket = connectSocket(controlSocketPath(locations)).setEncoding('utf8');
  box.onClose(() => socket.destroy());
  const header = JSON.stringify({ version: '0.0.0', config: locations.servers, earlier: 0, ...terms });
  const head = `GET ${LINK_PATH} HTTP/1.1\r\nhost: gateway\r\nconnection: upgrade\r\nupgrade: ${LINK_PROTOCOL}\r\n`;
  await new Promise((written) => socket.write(head, written));
  return async () => {
    socket.write(`${LINK_HEADER}: ${Buffer.from(header).toString('base64url')}\r\n\r\n`);
    return Number((await once(socket, 'data'))[0].split(' ')[1]);
  };
}

test('ten links in one project share one gateway and one child of a server that asks for it, and survive its being killed', async () => {
  const box = sandbox();
  const [used, unused] = [fake(box), fake(box)];
  box.configure({ s: { ...used.entry, scope: 'workspace' }, unused: unused.entry });
  const clients = await Promise.all(
    Array.from({ length: 10 }, (_, at) => connect(box, { era: ERAS[at % 2], env: { WINDOW: String(at) } })),
  );
  const pids = async () => new Set(await Promise.all(clients.map((client) => pidOf(client))));
  await clients[0].toolNames();
  const before = await pids();
  expect([before.size, starts(box), unused.starts().length]).toEqual([1, 1, 1]);

  const hanging = clients.slice(0, 2).map((client) => client.call('mcp__s__hang'));
  const hangs = () => used.calls().filter(({ name }) => name === 'hang');
  await expect.poll(hangs).toHaveLength(2);
  process.kill((await gatewayOf(box)).pid, 'SIGKILL');
  for (const result of await Promise.all(hanging)) {
    expect([refusalOf(result), textOf(result)]).toEqual([
      'SERVER_UNAVAILABLE',
      expect.stringContaining('not sent again'),
    ]);
  }
  await Promise.all(clients.map((client) => client.listPrompts()));
  const after = await pids();
  expect([after.size, starts(box), hangs().length, unused.starts().length]).toEqual([1, 2, 2, 1]);
  await expect.poll(() => isRunning(Number([...before][0]))).toBe(false);
});

test.each(ERAS)('a %s editor keeps its subscriptions, questions and notices on the next gateway', async (era) => {
  const box = sandbox().configure({ s: sdkServer('legacy') });
  const client = await connect(box, { era, elicit: () => ({ action: 'accept', content: { answer: 'yes' } }) });
  await client.toolNames();
  if (era === 'legacy') await client.subscribeResource({ uri: 'test://shared' });
  else await client.listen({ toolsListChanged: true, resourceSubscriptions: ['test://shared'] });
  process.kill((await gatewayOf(box)).pid, 'SIGKILL');
  await expect.poll(() => starts(box)).toBe(2);

  const heard = () => client.notices.map(({ method }) => method);
  await expect
    .poll(async () => (await client.call('mcp__s__touch', { uri: 'test://shared' }), heard()))
    .toContain('notifications/resources/updated');
  expect(textOf(await client.call('mcp__s__elicit', { message: 'Sure?' }))).toContain('yes');
  await client.call('mcp__s__grow');
  await expect.poll(heard).toContain('notifications/tools/list_changed');
});

test('serve takes over from a background gateway, and a call under way finishes', async () => {
  const box = sandbox().configure({ s: sdkServer('legacy') });
  const answers = [];
  const client = await connect(box, { elicit: () => new Promise((answer) => answers.push(answer)) });
  const first = client.call('mcp__s__elicit', { message: 'Before' });
  await expect.poll(() => answers).toHaveLength(1);
  const old = await gatewayOf(box);

  const { child } = await box.serve();
  expect([old.mode, await gatewayOf(box)]).toMatchObject(['background', { mode: 'serve', pid: child.pid }]);
  const second = client.call('mcp__s__elicit', { message: 'After' });
  await expect.poll(() => answers).toHaveLength(2);
  for (const [at, answer] of answers.entries()) answer({ action: 'accept', content: { answer: `answer ${at}` } });
  expect([textOf(await first), textOf(await second)]).toEqual([
    expect.stringContaining('answer 0'),
    expect.stringContaining('answer 1'),
  ]);
  await expect.poll(() => isRunning(old.pid)).toBe(false);
  expect(starts(box)).toBe(1);
});

test('a stopped gateway stays stopped until a request comes, and one with no client leaves with its servers', async () => {
  const box = sandbox();
  box.configure({ s: fake(box).entry }, { limits: { linger: '1s' } });
  const client = await connect(box);
  await pidOf(client);
  await box.run(['stop']);
  expect((await gatewayOf(box)).running).toBe(false);

  const child = Number(await pidOf(client));
  const { pid } = await gatewayOf(box);
  await client.close();
  await expect.poll(() => [isRunning(pid), isRunning(child)]).toEqual([false, false]);
});

test.skipIf(process.platform === 'win32')(
  'a gateway takes no link once it is stopping, and does not stop for a newer link with another config',
  async () => {
    const box = sandbox().configure({ s: sdkServer('legacy') });
    const answers = [];
    const client = await connect(box, { elicit: () => new Promise((answer) => answers.push(answer)) });
    const call = client.call('mcp__s__elicit', { message: 'Wait' });
    await expect.poll(() => answers).toHaveLength(1);
    const newer = await knock(box, { version: '99.0.0', config: join(box.root, 'other.json') });
    expect(await newer()).toBe(OTHER_CONFIG);

    const late = await knock(box);
    const { pid } = await gatewayOf(box);
    process.kill(pid, 'SIGTERM');
    await expect.poll(() => gatewayOf(box)).toMatchObject({ running: false });
    expect(await late()).toBe(HANDING_OVER);
    answers[0]({ action: 'accept', content: { answer: 'done' } });
    expect(textOf(await call)).toContain('done');
    await expect.poll(() => isRunning(pid)).toBe(false);
  },
);

test.runIf(canLink)('a gateway whose program is replaced makes way for the new one', async () => {
  const box = sandbox();
  box.configure({ s: fake(box).entry });
  const installed = join(box.root, 'installed');
  for (const part of ['dist', 'package.json']) cpSync(join(ROOT, part), join(installed, part), { recursive: true });
  symlinkSync(join(ROOT, 'node_modules'), join(installed, 'node_modules'), 'junction');
  const editor = rawStdio(box.node([join(installed, 'dist/gateway.js'), 'stdio']));
  await editor.request('initialize', initializeParams());
  const before = await gatewayOf(box);

  box.write(join(installed, 'package.json'), {
    ...JSON.parse(box.read(join(installed, 'package.json'))),
    version: '99.0.0',
  });
  utimesSync(join(installed, 'dist/gateway.js'), new Date(), new Date());
  await expect.poll(() => gatewayOf(box)).toMatchObject({ running: true, version: '99.0.0' });
  expect(textOf((await editor.call('mcp__s__echo', { text: 'still here' })).result)).toBe('still here');
  await expect.poll(() => isRunning(before.pid)).toBe(false);
  // An older link joins the newer gateway.
  await pidOf(await connect(box));
  expect((await gatewayOf(box)).version).toBe('99.0.0');
});

describe('each editor', () => {
  test('shares a process as its scope and its variables allow', async () => {
    const box = sandbox();
    const { entry } = fake(box);
    const other = join(box.root, 'other');
    mkdirSync(other);
    box.write('env', 'ACCOUNT=from-the-home\n');
    box.configure({
      s: { ...entry, scope: 'workspace' },
      shared: { ...entry, scope: 'shared' },
      own: { ...entry, scope: 'client' },
      keyed: { ...entry, scope: 'workspace', env: { ACCOUNT: '${ACCOUNT}' } },
    });
    const clients = await Promise.all(
      [{}, { env: { ACCOUNT: 'from-the-home' } }, { env: { ACCOUNT: 'another' } }, { cwd: other }].map((way) =>
        connect(box, way),
      ),
    );
    const sharing = async (server) => {
      const pids = await Promise.all(clients.map((client) => pidOf(client, server)));
      return pids.map((pid) => pids.indexOf(pid)).join('');
    };
    expect([await sharing('s'), await sharing('shared'), await sharing('own'), await sharing('keyed')]).toEqual([
      '0003',
      '0000',
      '0123',
      '0023',
    ]);
  });

  // A background gateway does not get the preload without which it has no TCP under Wine.
  test.skipIf(process.env.UNDER_WINE)(
    "has no say in the gateway's own settings, which come from the home",
    async () => {
      const box = sandbox();
      const { url } = await box.listening(sdkServer('legacy', '--http').args);
      box.configure({ far: { url }, bad: {} });
      box.write('env', 'MCP_LOG_LEVEL=warn\n');
      const client = await connect(box, { env: { HTTP_PROXY: 'http://127.0.0.1:1', MCP_LOG_LEVEL: 'debug' } });
      expect(textOf(await client.call('mcp__far__echo', { text: 'direct' }))).toBe('direct');
      expect(new Set((await box.json(['logs'])).map(({ level }) => level))).toEqual(new Set([40]));
    },
  );

  test('gets a gateway of its own with --standalone, or for another config', async () => {
    const box = sandbox();
    box.configure({ s: fake(box).entry });
    const alone = await connect(box, { args: ['--standalone'] });
    await expect.poll(() => gatewayOf(box)).toMatchObject({ mode: 'standalone', pid: alone.transport.pid });
    const linked = await connect(box);
    expect(await pidOf(linked)).not.toBe(await pidOf(alone));
    expect((await gatewayOf(box)).mode).toBe('background');

    box.write(join(box.root, 'elsewhere/policy.json'), box.read('policy.json'));
    const config = box.write(join(box.root, 'elsewhere/servers.json'), {
      servers: { other: fake(box, { tools: ['echo'] }).entry },
    });
    const apart = await connect(box, { args: ['--config', config] });
    expect([await apart.toolNames(), textOf(await apart.call('mcp__other__echo', { text: 'hi' }))]).toEqual([
      ['mcp__other__echo'],
      'hi',
    ]);
  });
});
