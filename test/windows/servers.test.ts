// Starting and ending local servers on Windows. `npm run test:wine` runs this on Linux.
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { connect, textOf } from '../support/clients.ts';
import { isRunning } from '../support/is-running.js';
import { about, npmRegistryFor, npx } from '../support/packages.ts';
import { sandbox } from '../support/sandbox.ts';
import { fake, faulty } from '../support/servers.ts';
import { throughBatchFile } from './batch-file.ts';

describe.runIf(process.platform === 'win32')('on Windows', () => {
  test('a .cmd server in a path with spaces gets its arguments as written, by its path or by its name', async () => {
    const box = sandbox();
    const args = ['two words', 'a&b', 'C:\\a folder\\', 'é'];
    const entry = { ...throughBatchFile(box, faulty(box).entry), args };
    const PATH = `${join(entry.command, '..')};${process.env.PATH}`;
    box.configure({ path: entry, name: { command: 'serve', args, env: { ...entry.env, PATH } } });
    const client = await connect(box);
    for (const server of ['path', 'name'])
      expect(JSON.parse(textOf(await client.call(`mcp__${server}__surroundings`))).args).toEqual(args);
  });

  test.for(['killed', 'stopped'])("a gateway that is %s leaves none of a server's descendants", async (how) => {
    const box = sandbox();
    const server = faulty(box, { stubborn: true });
    box.configure({ s: throughBatchFile(box, server.entry) });
    const served = await box.serve();
    await (await connect(box, { to: served })).call('mcp__s__pid');
    const descendants = [...server.starts(), ...server.events('grandchild').map(({ pid }) => pid)];
    expect(descendants.filter(isRunning).length).toBeGreaterThan(1);
    if (how === 'killed') served.child.kill();
    else await box.run(['stop']);
    // They end by themselves after a minute, so the wait must be much shorter.
    await expect.poll(() => descendants.filter(isRunning), { timeout: 15_000 }).toEqual([]);
  });

  test('the package of an npx entry is installed and locked, and then starts offline with no shell', async () => {
    const box = sandbox();
    const registry = await npmRegistryFor(box);
    registry.release('1.0.0');
    const wrapped = { command: 'cmd', args: ['/c', 'npx', '-y', 'notes-mcp'] };
    box.configure({ notes: npx('notes-mcp', 'two words'), wrapped }, { limits: { discoveryWait: '100s' } });
    const first = await box.serve();
    const client = await connect(box, { to: first });
    expect(await about(client)).toMatchObject({ version: '1.0.0', args: ['two words'], parent: first.child.pid });
    expect(await about(client, 'wrapped')).toMatchObject({ version: '1.0.0', parent: first.child.pid });
    expect(box.read('servers.lock.json')).toContain('sha512-');
    await box.run(['stop']);

    registry.close();
    expect((await about(await connect(box))).folder).toContain(join(box.home, 'packages'));
  }, 120_000);

  test('a server that asks for a sandbox is not started, and the error says what to do', async () => {
    const box = sandbox();
    const server = fake(box);
    box.configure({ s: { ...server.entry, sandbox: true } });
    const { code, stdout, stderr } = await box.run(['call', 'mcp__s__echo']);
    expect(stdout + stderr).toMatch(/A sandbox needs macOS, or Linux.*WSL 2/);
    expect([code, server.starts()]).toEqual([1, []]);
  });
});
