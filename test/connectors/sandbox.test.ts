import { randomUUID } from 'node:crypto';
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { hasChromium } from '../support/chromium.js';
import { connect, refusalOf, textOf } from '../support/clients.ts';
import {
  canImitateContainer,
  greeter,
  hasBubblewrap,
  LIKE_A_CONTAINER,
  processesWith,
} from '../support/confinement.ts';
import { inProcessGateway } from '../support/in-process.ts';
import { ROOT, sandbox } from '../support/sandbox.ts';
import { intruder, official } from '../support/servers.ts';
import { teamGateway } from '../support/team.ts';

const unseen = (...steps) => ({ path: `hex:${Buffer.from(join(...steps)).toString('hex')}` });
const noticeOf = (result) => result.content.find(({ _meta }) => _meta?.['gateway/notice'])?.text;

describe.for([
  ['with user namespaces', [], hasBubblewrap],
  ['with user namespaces switched off', LIKE_A_CONTAINER, canImitateContainer],
])("a team's gateway %s", ([, launcher, isAvailable]) => {
  test.runIf(isAvailable)("confines members' servers by default, and not the owner's", async () => {
    const box = Object.assign(sandbox(), { launcher });
    const env = { GATEWAY_SECRET_KEY: randomUUID(), VISIBLE: randomUUID() };
    const servers = { s: intruder(), all: intruder({ scope: 'shared' }), free: intruder({ sandbox: false }) };
    const team = await teamGateway(() => box.configure(servers), { box, env });
    const [one, two, owner] = await Promise.all(
      [await team.member('member-1'), await team.member('member-2'), team.editors].map((to) => connect(box, { to })),
    );
    const database = unseen(box.home, 'gateway.db');
    const environ = unseen(`/proc/${team.editors.child.pid}/environ`);

    expect(textOf(await owner.call('mcp__all__read', environ))).toContain(env.VISIBLE);
    expect(textOf(await one.call('mcp__free__read', environ))).toContain(env.VISIBLE);
    for (const server of ['s', 'all'])
      for (const input of [database, environ])
        expect(textOf(await one.call(`mcp__${server}__read`, input))).toMatch(/^E(?:NOENT|ACCES)/);
    const control = await one.call('mcp__s__connect', unseen(box.home, 'run/control.sock'));
    expect(textOf(control)).toMatch(/ENOENT|EACCES/);
    const startUp = await one.call('mcp__s__write', { path: join(box.userHome, '.bashrc') });
    expect(noticeOf(startUp)).toMatch(/blocked writing .*\.bashrc.*operator to run `gateway sandbox s`/);
    expect(textOf(await one.call('mcp__s__connect', { host: '127.0.0.1', port: await greeter() }))).toBe('hello');

    for (const path of ['~/data', '$TMPDIR/data']) await one.call('mcp__s__write', { path, text: 'of member 1' });
    const { HOME, TMPDIR } = JSON.parse(textOf(await one.call('mcp__s__env')));
    for (const path of ['~/data', join(HOME, 'data'), join(TMPDIR, 'data')])
      expect(textOf(await two.call('mcp__s__read', unseen(path)))).toMatch(/^E(?:NOENT|ACCES)/);
    await box.run(['restart', 's'], { env });
    expect(textOf(await one.call('mcp__s__read', { path: '~/data' }))).toBe('of member 1');
  });

  test.runIf(isAvailable)('leaves no process behind when it is killed', async () => {
    const box = Object.assign(sandbox(), { launcher });
    const to = await box.configure({ s: intruder({ sandbox: true }) }).serve();
    const marker = `daemon-${randomUUID()}`;
    await (await connect(box, { to })).call('mcp__s__daemon', { marker });
    await expect.poll(() => processesWith(`\0${marker}`)).toHaveLength(1);
    to.child.kill('SIGKILL');
    await expect.poll(() => processesWith(marker)).toEqual([]);
  });
});

test.runIf(canImitateContainer)(
  'a sandbox that cannot be made stops the server, and says what is missing',
  async () => {
    const box = Object.assign(sandbox(), { launcher: LIKE_A_CONTAINER });
    const started = join(box.workspace, 'started');
    box.configure({
      s: { command: 'touch', args: [started], sandbox: { write: [box.workspace], network: ['a.test'] } },
    });
    const { stdout, stderr } = await box.run(['doctor']);
    expect(stdout + stderr).toMatch(/list of hosts needs bubblewrap\. .*(?:user namespaces|Install bubblewrap)/);
    expect(existsSync(started)).toBe(false);
  },
);

describe.runIf(hasBubblewrap)("a person's own server", () => {
  test('finds a granted part of the home, and the model is told of a block but not of other failures', async () => {
    const box = sandbox().configure({ s: intruder({ sandbox: { read: ['~/.aws'] } }) });
    box.write('../user/.aws/config', 'region');
    const key = box.write('../user/.ssh/key', 'key');
    const client = await connect(box, { to: await box.serve() });

    expect(textOf(await client.call('mcp__s__read', { path: '~/.aws/config' }))).toBe('region');
    const blocked = await client.call('mcp__s__read', { path: '~/.ssh/key' });
    expect(blocked.content.at(-1)._meta['gateway/notice']).toEqual({ type: 'sandbox-blocked', server: 's' });
    expect(noticeOf(blocked)).toContain(`blocked reading ${key}`);
    expect(noticeOf(await client.call('mcp__s__fetch', { url: 'http://api.example.test/' }))).toMatch(
      /blocked connecting to api\.example\.test:80.*ask the person to run `gateway sandbox s`/,
    );
    for (const path of ['~/.aws/absent', '~/absent', '/absent/folder/file'])
      expect(noticeOf(await client.call('mcp__s__read', { path })), path).toBeUndefined();
  });

  test('that a block stops from starting says so', async () => {
    const box = sandbox();
    const settings = box.write('../user/settings', '');
    const gateway = await inProcessGateway(
      box.configure({ s: intruder({ sandbox: true, env: { READ_AT_START: settings } }) }),
    );
    const result = await (await gateway.connect()).call('mcp__s__env');
    expect(refusalOf(result)).toBe('SERVER_UNAVAILABLE');
    expect(textOf(result)).toContain(`blocked reading ${settings}`);
  });

  test('gets a new process when its grants change, and leaves none while it is idle', async () => {
    const [box, marker] = [sandbox(), randomUUID()];
    const path = box.write('../user/notes', 'a note');
    const entry = (grants) => ({
      s: { ...intruder({ sandbox: grants, idleTimeout: '300ms' }), args: [...intruder().args, marker] },
    });
    const gateway = await inProcessGateway(box.configure(entry({ read: [path] })));
    const client = await gateway.connect();
    expect(textOf(await client.call('mcp__s__read', { path }))).toBe('a note');
    gateway.save('servers.json', { servers: entry(true) });
    expect((await client.call('mcp__s__read', { path })).isError).toBe(true);
    await expect.poll(() => processesWith(marker)).toEqual([]);
  });

  test('in a project can narrow the global sandbox, but not loosen it', async () => {
    const box = sandbox();
    const [notes, key] = [box.write('../user/notes/a', 'a note'), box.write('../user/key', 'key')];
    box.configure(
      { off: intruder({ sandbox: { read: [join(notes, '..')] } }) },
      { defaults: { sandbox: { read: [notes] } } },
    );
    box.write('../project/.gateway/servers.json', {
      servers: {
        off: intruder({ sandbox: false }),
        wider: intruder({ sandbox: { read: [notes, key], network: true } }),
        narrower: intruder({ sandbox: true }),
      },
    });
    await box.run(['trust', '--yes']);
    const client = await (await inProcessGateway(box)).connect();
    const readable = async (server) => {
      const results = await Promise.all([notes, key].map((path) => client.call(`mcp__${server}__read`, { path })));
      return results.map(({ isError }) => !isError);
    };
    expect(await readable('off')).toEqual([true, false]);
    expect(await readable('wider')).toEqual([true, false]);
    expect(await readable('narrower')).toEqual([false, false]);
    expect((await box.json(['status'])).problems.map(({ message }) => message)).toEqual([
      `Server "wider" may not reach ${key}, the whole network: the global sandbox does not allow it.`,
    ]);
  });
});

describe.runIf(hasBubblewrap)("the manual's recipes", () => {
  test('filesystem and memory', async () => {
    const box = sandbox();
    const key = box.write('../user/key', 'key');
    box.configure({
      files: { ...official('filesystem', '${workspaceFolder}', '/'), sandbox: { write: ['${workspaceFolder}'] } },
      memory: {
        ...official('memory'),
        env: { MEMORY_FILE_PATH: '${userHome}/memory/graph.jsonl' },
        sandbox: { write: ['~/memory'] },
      },
    });
    const client = await connect(box);
    await client.call('mcp__files__write_file', { path: join(box.workspace, 'a.txt'), content: 'text' });
    expect(box.read('../project/a.txt')).toBe('text');
    expect(noticeOf(await client.call('mcp__files__read_text_file', { path: key }))).toContain(
      `blocked reading ${key}`,
    );
    await client.call('mcp__memory__create_entities', {
      entities: [{ name: 'Ant', entityType: 'insect', observations: [] }],
    });
    expect(box.read('../user/memory/graph.jsonl')).toContain('Ant');
  });

  test.runIf(hasChromium)('Playwright', async () => {
    const box = sandbox();
    box.write(
      '../site/site.cjs',
      `const s = require('http').createServer((_, r) => r.end('<title>Granted</title>')).listen(0, '127.0.0.1', () => console.log('http://localhost:' + s.address().port))`,
    );
    const { url } = await box.listening([join(box.root, 'site/site.cjs')]);
    const browser = [
      '--headless',
      '--no-sandbox',
      '--executable-path',
      '/usr/bin/chromium',
      '--output-dir',
      '${workspaceFolder}/.playwright-mcp',
    ];
    box.configure({
      browser: {
        command: process.execPath,
        args: [join(ROOT, 'node_modules/playwright-core/cli.js'), 'mcp', ...browser],
        sandbox: { write: ['${workspaceFolder}/.playwright-mcp'], network: [new URL(url).host] },
      },
    });
    const client = await connect(box);
    expect(textOf(await client.call('mcp__browser__browser_navigate', { url }))).toContain('Granted');
    await client.call('mcp__browser__browser_take_screenshot', { type: 'png' });
    expect(readdirSync(join(box.workspace, '.playwright-mcp')).join()).toContain('.png');
    const elsewhere = await client.call('mcp__browser__browser_navigate', { url: 'https://other.example.test/' });
    expect(noticeOf(elsewhere)).toContain('other.example.test:443');
  });
});
