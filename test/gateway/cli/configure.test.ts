import { existsSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { parse } from 'jsonc-parser';
import { describe, expect, test } from 'vitest';
import { sandbox } from '../../support/sandbox.ts';
import { fake } from '../../support/servers.ts';

const projectFile = (box) => join(box.workspace, '.gateway/servers.json');

test('init writes a starter that works, and a second init keeps what is there', async () => {
  const box = sandbox();
  expect(await box.json(['init'])).toMatchObject([{ created: true }, { created: true }]);
  for (const file of ['servers.json', 'policy.json'])
    expect(existsSync(join(box.home, parse(box.read(file)).$schema))).toBe(true);
  const { command, args } = fake(box).entry;
  expect(await box.run(['add', 'one', '--global', '--', command, ...args])).toMatchObject({ code: 0, stdout: '' });
  const text = box.read('servers.json');
  expect(text).toContain('// "github"');
  expect(await box.json(['init'])).toMatchObject([{ created: false }, { created: false }]);
  expect(box.read('servers.json')).toBe(text);
  const { ok, findings } = await box.json(['doctor']);
  expect([ok, findings.filter(({ level }) => level !== 'ok').map(({ subject }) => subject)]).toEqual([
    true,
    ['policy'],
  ]);
});

describe('add', () => {
  test('takes each form, writes the project file, and loses nothing when run at once', async () => {
    const box = sandbox();
    const forms = [
      ['a', '--command', 'npx', '--args', '-y,server', '--env', 'A=b=c', '--cwd', 'sub'],
      ['b', '--url', 'https://example.test/mcp', '--header', 'Authorization: Bearer ${TOKEN}', '--type', 'sse'],
      ['c', '--', 'docker', '--config', 'x', '--version', '--global', '--', 'a,b', 'stdio'],
    ];
    const runs = await Promise.all(forms.map((words) => box.run(['add', '--no-check', ...words])));
    expect(runs.map(({ code }) => code)).toEqual([0, 0, 0]);
    expect(runs[1].stderr).toContain('TOKEN is not set');
    expect(JSON.parse(box.read(projectFile(box))).servers).toEqual({
      a: { command: 'npx', args: ['-y', 'server'], env: { A: 'b=c' }, cwd: 'sub' },
      b: { url: 'https://example.test/mcp', headers: { Authorization: 'Bearer ${TOKEN}' }, type: 'sse' },
      c: { command: 'docker', args: forms[2].slice(3) },
    });
  });

  test('reads relative paths from where it is run, and warns of a secret in a file that gets committed', async () => {
    const box = sandbox();
    const cwd = dirname(box.write(join(box.workspace, 'tools/server.js'), ''));
    const forms = [
      ['script', '--env', 'API_KEY=abcdef', '--', 'node', 'server.js'],
      ['package', '--env', 'API_KEY=${KEY}', '--', 'npx', 'some-server.js', '.'],
      ['script', '--global', '--env', 'API_KEY=abcdef', '--', './server.js'],
      ['folder', '--global', '--cwd', '..', '--', 'x'],
    ];
    const runs = await Promise.all(forms.map((words) => box.run(['add', '--no-check', ...words], { cwd })));
    expect(runs.map(({ stderr }) => stderr.includes('holds the value of API_KEY'))).toEqual([
      true,
      false,
      false,
      false,
    ]);
    const [project, global] = [projectFile(box), 'servers.json'].map((file) => JSON.parse(box.read(file)).servers);
    expect([project.script.cwd, project.package.cwd]).toEqual(['tools', undefined]);
    expect([global.script.cwd, global.folder.cwd]).toEqual([cwd, box.workspace]);
  });

  test('tries the server, and says at once if it does not start', async () => {
    const box = sandbox();
    const { command, args } = fake(box, { tools: ['one'] }).entry;
    expect(await box.json(['add', 'good', '--command', command, '--args', args[0]])).toMatchObject({
      state: 'works',
      tools: expect.arrayContaining([{ name: 'mcp__good__echo', description: 'The echo tool.' }]),
    });
    const bad = await box.run(['add', 'bad', '--', command, '-e', 'console.error("No licence."); process.exit(3)']);
    expect(bad).toMatchObject({ code: 0, stderr: expect.stringMatching(/It does not start.*code 3[^]*No licence/) });
    expect(Object.keys(parse(box.read(projectFile(box))).servers)).toEqual(['good', 'bad']);
  });

  test('validates first, and replaces an entry only with --force', async () => {
    const box = sandbox();
    const text = box.read(box.write(projectFile(box), { servers: { taken: { command: 'x' } } }));
    const cases = [
      [['a__b', '--', 'x'], 2, /"__"/],
      [['a'], 2, /exactly one/],
      [['a', '--url', 'example.test'], 2, /https:/],
      [['a', '--url', 'http://example.test', '--oauth'], 2, /needs HTTPS/],
      [['a', '--env', 'A', '--', 'x'], 2, /NAME=value/],
      [['a', '--header', 'A: b', '--', 'x'], 2, /applies only/],
      [['a', '--workspace', 'absent', '--', 'x'], 1, /not a folder/],
      [['taken', '--', 'y'], 1, /--force/],
    ];
    const runs = await Promise.all(cases.map(([words]) => box.run(['add', ...words])));
    expect(runs).toEqual(
      cases.map(([, code, reason]) => ({ code, stdout: '', stderr: expect.stringMatching(reason) })),
    );
    expect(box.read(projectFile(box))).toBe(text);
    await box.run(['add', 'taken', '--force', '--', 'y']);
    expect(parse(box.read(projectFile(box))).servers).toEqual({ taken: { command: 'y' } });
  });

  test("leaves a broken file alone, and makes no project of the user's home", async () => {
    const box = sandbox();
    box.write(projectFile(box), '{ "servers": ');
    const [broken, atHome, listed] = await Promise.all([
      box.run(['add', 'a', '--', 'x']),
      box.run(['add', 'a', '--', 'x'], { cwd: box.userHome }),
      box.run(['list']),
    ]);
    for (const run of [broken, listed])
      expect(run).toMatchObject({ code: 1, stderr: expect.stringContaining('servers.json:1:14') });
    expect(listed.stderr).not.toContain('gateway add');
    expect(box.read(projectFile(box))).toBe('{ "servers": ');
    expect(atHome).toMatchObject({ code: 1, stderr: expect.stringContaining('--global') });
  });

  test('and remove keep comments, other keys and the encoding of the file that --config names', async () => {
    const box = sandbox();
    const text =
      '\uFEFF{\r\n\t// Mine\r\n\t"mcpServers": {\r\n\t\t"a": { "command": "é" } // First\r\n\t},\r\n\t"x": 1\r\n}\r\n';
    const file = box.write('elsewhere/mcp.json', Buffer.from(text, 'utf16le'));
    expect(await box.json(['--config', file, 'add', 'b', '--global', '--no-check', '--command', 'x'])).toMatchObject({
      name: 'b',
      source: 'global',
      file,
    });
    expect(parse(readFileSync(file, 'utf16le').slice(1)).mcpServers.b).toEqual({ command: 'x' });
    expect(await box.json(['remove', 'b', '--global', '--config', file])).toEqual({
      name: 'b',
      source: 'global',
      file,
    });
    expect(readFileSync(file, 'utf16le')).toBe(text);
  });
});

test('list shows sources, add trusts only its own entry, and trust shows the rest before trusting it', async () => {
  const box = sandbox().configure({
    global: { command: 'x' },
    off: { command: 'x', disabled: true },
    both: { command: 'x' },
  });
  box.write(projectFile(box), { servers: { cloned: { command: 'from-the-repository\x1b[2K' } } });
  await box.run(['add', 'both', '--', 'y']);
  const states = async () => (await box.json(['list'])).map(({ name, source, state }) => `${name} ${source} ${state}`);
  expect(await states()).toEqual([
    'both project enabled',
    'cloned project untrusted',
    'global global enabled',
    'off global disabled',
  ]);
  expect((await box.run(['list'])).stdout).toMatch(/^cloned +project +untrusted +from-the-repository\\u001b/m);

  expect(await box.json(['trust', '--dry-run'])).toMatchObject([{ item: 'server:cloned', trusted: false }]);
  for (const input of ['n\n', 'y\n'])
    expect(await box.run(['trust'], { input })).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('Pass --yes'),
    });
  expect(await box.json(['trust', '--dry-run'])).toHaveLength(1);
  expect(await box.run(['trust', '--yes'])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('from-the-repository'),
  });
  expect(await box.run(['remove', 'global'])).toMatchObject({ code: 1, stderr: expect.stringContaining('--global') });
  expect((await box.run(['remove', 'both'])).code).toBe(0);
  expect((await states()).slice(0, 2)).toEqual(['both global enabled', 'cloned project enabled']);
});

test("a server's own options are not taken for the gateway's, and its secrets are not listed", async () => {
  const box = sandbox();
  expect((await box.run(['add', 'q', '--global', '--command', 'x', '--args', '--version'])).code).toBe(0);
  box.write(`${box.workspace}/.gateway/servers.json`, {
    servers: { r: { command: 'x', args: ['--token', 'abcdef123456'] } },
  });
  expect((await box.json(['list'])).map(({ args }) => args)).toEqual([['--version'], ['--token', '[redacted]']]);
});

test('--config names the file that a command is about, even while a gateway runs on another', async () => {
  const box = sandbox().configure({});
  await box.serve();
  const other = join(box.root, 'other/servers.json');
  expect((await box.json(['--config', other, 'status'])).problems).toMatchObject([
    { file: other, message: expect.stringContaining('does not exist') },
  ]);
  box.write(other, { servers: { elsewhere: { command: 'x' } } });
  expect(await box.json(['status', '--config', other])).toMatchObject({
    running: false,
    servers: [{ name: 'elsewhere' }],
  });
});
