import { chmodSync, realpathSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { connect, textOf } from '../support/clients.ts';
import { Sandbox, sandbox } from '../support/sandbox.ts';
import { faulty } from '../support/servers.ts';

describe.skipIf(process.platform === 'win32')('a gateway launched from a desktop icon', () => {
  const ARGUMENTS = ['two words', '', '"quoted"', '$HOME; `id` | %PATH%', 'ünï\\'];
  let box;
  let client;
  const surroundings = async (server) => JSON.parse(textOf(await client.call(`mcp__${server}__surroundings`)));

  beforeAll(async () => {
    box = new Sandbox();
    const { args } = faulty(box).entry;
    const shim = box.write('my tools/run server', `#!/bin/sh\nexec node "$@"\n`);
    chmodSync(shim, 0o755);
    box.write('vars.env', '\uFEFF# keys\r\nFROM_FILE="from a file"\r\nOWN=overridden\r\n');
    box.configure({
      plain: { command: 'node', args },
      shim: { command: shim, args: [...args, ...ARGUMENTS] },
      tuned: {
        command: 'node',
        args: [...args, '${workspaceFolder}', '${userHome}', '${UNSET:-fallback}', '${FROM_FILE}', 8080],
        env: { OWN: '${env:OTHER_KEY}', PORT: 1 },
        envFile: 'vars.env',
        cwd: 'my tools',
      },
      unset: { command: 'node', args: ['${NOT_SET}'] },
      missing: { command: 'no-such-program' },
      joined: { command: 'npx -y some-server --token hunter2' },
      locked: { command: box.write('not-executable', '') },
      lost: { command: 'node', cwd: 'nowhere' },
    });
    const env = {
      PATH: '/nowhere/bin',
      OTHER_KEY: 'value',
      LANG: 'de_DE.UTF-8',
      https_proxy: 'http://127.0.0.1:1',
      NO_PROXY: '*',
    };
    client = await connect(box, { env: { ...env, MCP_AUTH_TOKEN: 'editor-token', SSL_CERT_FILE: '/ca.pem' } });
  });
  afterAll(() => box.close());

  test('finds programs beside the running node, and gives them a safe environment in the workspace', async () => {
    const { env, cwd } = await surroundings('plain');
    expect(env).toMatchObject({
      PATH: `/nowhere/bin:${dirname(process.execPath)}`,
      HOME: box.userHome,
      LANG: 'de_DE.UTF-8',
      https_proxy: 'http://127.0.0.1:1',
      NO_PROXY: '*',
      SSL_CERT_FILE: '/ca.pem',
    });
    for (const name of ['OTHER_KEY', 'MCP_AUTH_TOKEN', 'GATEWAY_HOME']) expect(env).not.toHaveProperty(name);
    expect(cwd).toBe(box.workspace);
  });

  test('starts a shim in a path with spaces, with its arguments unchanged', async () => {
    expect((await surroundings('shim')).args).toEqual(ARGUMENTS);
  });

  test('applies variables, env, envFile and cwd', async () => {
    expect(await surroundings('tuned')).toMatchObject({
      args: [box.workspace, box.userHome, 'fallback', 'from a file', '8080'],
      env: { OWN: 'value', PORT: '1', FROM_FILE: 'from a file' },
      cwd: realpathSync(join(box.home, 'my tools')),
    });
  });

  test.each([
    ['unset', /NOT_SET is not set/],
    ['missing', /"no-such-program" was not found.*PATH is \/nowhere\/bin/],
    ['joined', /"npx …" was not found. Put its arguments in "args"/],
    ['locked', /is not executable/],
    ['lost', /nowhere does not exist. Check "cwd"/],
  ])('says why "%s" cannot start', async (server, cause) => {
    expect(textOf(await client.call(`mcp__${server}__any`))).toMatch(cause);
  });
});

test("a server's banner, log lines and 1 MB of stderr are logged, and our stdout is only protocol", async () => {
  const box = sandbox();
  box.configure({ noisy: faulty(box, { noisy: true }).entry });
  const gateway = box.spawn(['stdio', '--standalone']);
  const send = (message) => gateway.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`);
  const clientInfo = { name: 'test', version: '1' };
  send({ id: 1, method: 'initialize', params: { protocolVersion: '2025-11-25', capabilities: {}, clientInfo } });
  send({ method: 'notifications/initialized' });
  send({ id: 2, method: 'tools/call', params: { name: 'mcp__noisy__echo', arguments: { text: 'heard' } } });
  gateway.stdin.end();
  expect(await gateway.exited).toBe(0);
  const messages = gateway.output.stdout
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect(messages.every(({ jsonrpc }) => jsonrpc === '2.0')).toBe(true);
  expect(textOf(messages.find(({ id }) => id === 2).result)).toBe('heard');
  const log = box.read('logs/gateway.log');
  for (const text of ['Welcome to Noisy', 'a log line', 'xxxx', 'Too much output']) expect(log).toContain(text);
  expect(gateway.output.stderr).toContain('Welcome to Noisy');
});
