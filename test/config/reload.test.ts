import { mkdirSync, renameSync, symlinkSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { FileWatcher } from '../../config/watch.ts';
import { connect, refusalOf, textOf } from '../support/clients.ts';
import { isRunning } from '../support/is-running.js';
import { sandbox } from '../support/sandbox.ts';
import { fake, faulty } from '../support/servers.ts';

const pidOf = async (client, server) => Number(textOf(await client.call(`mcp__${server}__pid`)));
const notices = (client) => client.notices.filter(({ method }) => method === 'notifications/tools/list_changed').length;

describe('each save is picked up', () => {
  async function saveThrice(box, path, save) {
    save('0');
    const watcher = new FileWatcher(() => {});
    box.onClose(() => watcher.close());
    const file = watcher.file('test', join(box.home, path), (text) => text);
    for (const text of ['1', '2', '3']) {
      save(text);
      await expect.poll(() => file.value).toBe(text);
    }
    return file;
  }

  test('by rename, and then its removal', async () => {
    const box = sandbox();
    const file = await saveThrice(box, 'file', (text) => box.write('file', text));
    box.remove('file');
    await expect.poll(() => file.value).toBeUndefined();
  });

  test('in place, on a volume whose timestamps do not move', async () => {
    const box = sandbox();
    await saveThrice(box, 'file', (text) => {
      writeFileSync(join(box.home, 'file'), text);
      utimesSync(join(box.home, 'file'), 1, 1);
    });
  });

  test.skipIf(process.platform === 'win32')('through symlinks that are swapped, as a mounted volume does', async () => {
    const box = sandbox();
    symlinkSync('data/file', join(box.home, 'file'));
    await saveThrice(box, 'file', (text) => {
      box.write(`version-${text}/file`, text);
      symlinkSync(`version-${text}`, join(box.home, 'next'));
      renameSync(join(box.home, 'next'), join(box.home, 'data'));
    });
  });
});

test('a file broken at start is explained until it is mended, and half a file leaves the last good one serving', async () => {
  const box = sandbox().configure({});
  box.write('servers.json', '{\n  "servers": {\n    oops');
  const client = await connect(box);
  expect(await client.toolNames()).toEqual([]);
  await expect(client.call('mcp__one__pid')).rejects.toThrow(/servers.json is broken/);
  expect(box.read('logs/gateway.log')).toContain('servers.json:3:5');

  const heard = notices(client);
  box.configure({ one: fake(box).entry });
  await expect.poll(() => notices(client)).toBeGreaterThan(heard);
  await expect.poll(() => client.toolNames()).toContain('mcp__one__pid');
  const pid = await pidOf(client, 'one');

  box.write('servers.json', '{\n  "servers": { "one": ');
  const { problems } = await box.json(['status']);
  expect(problems).toMatchObject([{ file: join(box.home, 'servers.json'), line: 2, column: 23 }]);
  expect(await pidOf(client, 'one')).toBe(pid);
});

test('an edit restarts only the entry whose meaning changed, after its call, and clients hear only of real changes', async () => {
  const box = sandbox();
  const [edited, other] = [faulty(box), fake(box)];
  box.configure({ edited: edited.entry, other: other.entry });
  const client = await connect(box);
  await client.toolNames();
  const [before, otherPid] = [await pidOf(client, 'edited'), await pidOf(client, 'other')];
  const heard = notices(client);
  const call = client.call('mcp__edited__wait', { file: join(box.root, 'done') });
  await expect.poll(() => edited.calls().at(-1).name).toBe('wait');

  const reworded = {
    description: 'The same server.',
    args: other.entry.args,
    command: other.entry.command,
    callTimeout: '1h',
  };
  box.configure({ other: reworded, edited: { ...edited.entry, env: { MODE: 'new' } } });
  await expect.poll(() => pidOf(client, 'edited')).not.toBe(before);
  expect(isRunning(before)).toBe(true);
  box.write(join(box.root, 'done'), '');
  expect(textOf(await call)).toBe(String(before));
  await expect.poll(() => isRunning(before)).toBe(false);
  expect(await pidOf(client, 'other')).toBe(otherPid);
  expect(notices(client)).toBe(heard);

  box.configure({ other: { ...other.entry, disabled: true } });
  await expect.poll(() => notices(client)).toBe(heard + 1);
  expect(await client.toolNames()).toEqual([]);
  expect(textOf(await client.call('mcp__other__pid'))).toMatch(/disabled/);
  await expect.poll(() => [...edited.starts(), ...other.starts()].filter(isRunning)).toEqual([]);
});

test('settings and an envFile apply when they are saved', async () => {
  const box = sandbox();
  const one = { ...faulty(box, { tools: ['surroundings', 'a'.repeat(60)] }).entry, envFile: box.write('.env', 'A=1') };
  box.configure({ one });
  const client = await connect(box);
  const longest = async () => Math.max(...(await client.toolNames()).map(({ length }) => length));
  await expect.poll(longest).toBe(50);
  box.configure({ one }, { names: { prefix: 'x_', maxLength: 30 } });
  await expect.poll(longest).toBe(30);
  box.write('.env', 'A=2');
  await expect.poll(async () => JSON.parse(textOf(await client.call('x_one__surroundings'))).env.A).toBe('2');
});

test("a project's entry wins its name, runs only while its content is trusted, and never falls back", async () => {
  const box = sandbox();
  const [global, project] = [fake(box), faulty(box)];
  const cwd = join(box.workspace, 'src/deep');
  mkdirSync(cwd, { recursive: true });
  const save = (entry, note = '') =>
    box.write(join(box.workspace, '.gateway/servers.json'), `${note}\n${JSON.stringify({ servers: { one: entry } })}`);
  box.configure({ one: global.entry });
  save(project.entry);
  const client = await connect(box, { cwd });
  expect(await client.toolNames()).toEqual([]);
  expect(refusalOf(await client.call('mcp__one__pid'))).toBe('NOT_TRUSTED');
  expect((await box.run(['status'], { cwd })).stdout).toMatch(/one +project +untrusted.*gateway trust/s);
  expect(project.starts()).toEqual([]);

  await box.run(['trust', '--yes'], { cwd });
  await expect.poll(() => client.toolNames()).toContain('mcp__one__surroundings');
  expect(JSON.parse(textOf(await client.call('mcp__one__surroundings'))).cwd).toBe(box.workspace);
  save(project.entry, '// A comment changes nothing.');
  expect(await box.json(['trust', '--dry-run'], { cwd })).toEqual([]);

  save({ ...project.entry, env: { NODE_OPTIONS: '--no-warnings' } });
  await expect.poll(async () => refusalOf(await client.call('mcp__one__pid'))).toBe('NOT_TRUSTED');
  await expect.poll(() => project.starts().filter(isRunning)).toEqual([]);
  expect(global.starts()).toEqual([]);
});

test('a file that trips its parser is broken, keeps its last good content, and is not quoted', async () => {
  const box = sandbox();
  const watcher = new FileWatcher(() => {});
  box.onClose(() => watcher.close());
  const file = watcher.file('test', box.write('file', '1'), JSON.parse);
  box.write('file', 'a secret');
  await expect
    .poll(() => file.faults)
    .toMatchObject([{ message: 'The gateway failed to check the file (SyntaxError).' }]);
  expect(file.value).toBe(1);
});

test('a server gets the whole value from either file, and a line that breaks is reported', async () => {
  const box = sandbox();
  box.write('env', 'GATEWAY_KEY_STORE=file\nSHARED=a#b\n');
  const envFile = box.write('.env', 'DB_PASSWORD=Tr0ub4dor#3xyz\n');
  const client = await connect(box.configure({ one: { ...faulty(box).entry, envFile, env: { OWN: '${SHARED}' } } }));
  const answer = async () => textOf(await client.call('mcp__one__surroundings'));
  expect(JSON.parse(await answer()).env).toMatchObject({ DB_PASSWORD: 'Tr0ub4dor#3xyz', OWN: 'a#b' });
  box.write('.env', 'DB_PASSWORD="new\n');
  await expect.poll(answer).toMatch(/\.env:1:1: The value of DB_PASSWORD/);
});

test('the gateway does not start without the variables of a broken env file', async () => {
  const box = sandbox();
  box.write('env', 'GATEWAY_DATABASE_URL postgres://localhost/gateway\n');
  expect(await box.run(['serve', '--port', '0'])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('env:1:1'),
  });
});
