// Exporting the audit log across restarts, kills and restores, with the manual's own backup commands.
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { textOf } from '../../support/clients.ts';
import { database, freePort, hasPostgres } from '../../support/postgres.ts';
import { call } from '../../support/replicas.ts';
import { ROOT, sandbox } from '../../support/sandbox.ts';
import { faulty } from '../../support/servers.ts';

const MANUAL = readFileSync(join(ROOT, 'docs/guides/deployment.md'), 'utf8');

function fromManual(box, program) {
  const [line] = new RegExp(`^${program} .*`, 'm').exec(MANUAL);
  execFileSync('sh', ['-c', line], { cwd: box.root, env: box.env });
}

const ENGINES = {
  sqlite: {
    env: async () => ({}),
    backup: async (box) => expect(await box.run(['backup', 'saved'])).toMatchObject({ code: 0 }),
    restore: async (box) => expect(await box.run(['restore', 'saved', '--yes'])).toMatchObject({ code: 0 }),
  },
  postgres: {
    env: async () => ({ GATEWAY_DATABASE_URL: await database(), GATEWAY_SECRET_KEY: 'the key of this store' }),
    backup: (box) => fromManual(box, 'pg_dump'),
    async restore(box) {
      box.env.GATEWAY_DATABASE_URL = await database();
      fromManual(box, 'pg_restore');
    },
  },
};

describe.for(Object.entries(ENGINES))('on %s', ([name, engine]) => {
  test.skipIf(name === 'postgres' && !hasPostgres)('an export has each row once', async () => {
    const box = sandbox();
    Object.assign(box.env, await engine.env());
    const server = faulty(box);
    box.configure({ a: { ...server.entry, env: { WORD: '${secret:WORD}' } } });
    const port = String(await freePort());
    const serve = () => box.serve(['--port', port]);
    await box.run(['secret', 'set', 'WORD'], { input: 'word' });
    let gateway = await serve();
    const { token } = await box.json(['token', 'create', '--user', 'monitoring', '--read-only']);
    const made = [];
    const calls = async (count) => {
      for (; count > 0; count--) await call(gateway, 'a__echo', { text: String(made.push(String(made.length)) - 1) });
    };
    const stop = (signal) => (gateway.child.kill(signal), gateway.child.exited);
    const args = ['audit', '--json', '--cursor-file', 'cursor', '--url', gateway.url];
    const options = { env: { GATEWAY_TOKEN: token } };
    const follower = box.spawn([...args, '--follow'], options);
    const rowsIn = (text) =>
      text
        .split('\n')
        .slice(0, -1)
        .map((line) => JSON.parse(line));
    const exported = () => rowsIn(follower.output.stdout).flatMap((row) => row.arguments.text ?? []);

    await calls(3);
    await engine.backup(box);
    await expect.poll(exported).toEqual(made);

    // These rows are only in the journal when the gateway dies, and so is the call that is still running.
    await calls(5);
    void call(gateway, 'a__wait', { file: join(box.root, 'never') }).catch(() => {});
    await expect.poll(() => server.calls().at(-1).name, { interval: 1 }).toBe('wait');
    await fetch(new URL('/healthz', gateway.url));
    await stop('SIGKILL');
    gateway = await serve();
    await expect.poll(() => rowsIn(follower.output.stdout).at(-1)).toMatchObject({ tool: 'wait', outcome: 'unknown' });
    expect(exported()).toEqual(made);

    await stop();
    await engine.restore(box);
    gateway = await serve();
    await calls(12);
    await expect.poll(exported).toEqual(made);
    follower.kill();
    expect(await follower.exited).toBe(0);

    const { result } = await call(gateway, 'a__surroundings');
    expect(JSON.parse(textOf(result)).env.WORD).toBe('word');
    expect(rowsIn((await box.run(args, options)).stdout)).toMatchObject([{ tool: 'surroundings' }]);
  });
});
