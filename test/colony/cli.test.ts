import { once } from 'node:events';
import { existsSync, readdirSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { Client as ModernClient } from '@modelcontextprotocol/client';
import { StdioClientTransport as ModernStdio } from '@modelcontextprotocol/client/stdio';
import { Client as LegacyClient } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport as LegacyStdio } from '@modelcontextprotocol/sdk/client/stdio.js';
import { describe, expect, test } from 'vitest';
import { DEFAULT_WORKFLOW } from '../../colony/pipeline/workflows/default.ts';
import { createProgram } from '../../gateway/cli/colony/program.ts';
import { connect, ERAS, refusalOf, textOf } from '../support/clients.ts';
import { canImitateContainer, LIKE_A_CONTAINER } from '../support/confinement.ts';
import { ROOT, sandbox } from '../support/sandbox.ts';

const COLONY = join(ROOT, 'dist/colony.js');
const TOOLS = 'act estimate file_issue import_plan intelligence review tracks work workflows'
  .split(' ')
  .map((name) => `colony_${name}`);
const COMMANDS = ['brainstorm', 'issue-status', 'plan', 'report'];
const HTTP = { MCP_TRANSPORT: 'http', MCP_HOST: '127.0.0.1', MCP_PORT: '0', MCP_AUTH_TOKEN: 'a-long-test-token' };
const STATUS = { name: 'colony_work', arguments: { view: 'status' } };

const names = (items) => items.map(({ name }) => name).toSorted((a, b) => a.localeCompare(b));

async function run(box, args, options) {
  const child = box.node([COLONY, ...args], options);
  child.stdin.end();
  return { code: await child.exited, ...child.output };
}

async function overStdio(box, era) {
  const info = { name: 'test', version: '1.0.0' };
  const client =
    era === 'modern'
      ? new ModernClient(info, { versionNegotiation: { mode: { pin: '2026-07-28' } } })
      : new LegacyClient(info);
  const launch = {
    command: process.execPath,
    args: [COLONY, 'mcp'],
    cwd: box.workspace,
    env: box.env,
    stderr: 'ignore',
  };
  box.onClose(() => client.close());
  await client.connect(new (era === 'modern' ? ModernStdio : LegacyStdio)(launch));
  return client;
}

async function overHttp(box, era) {
  const { url } = await box.listening([COLONY, 'mcp'], { env: HTTP });
  return connect(box, { era, to: { url, headers: { authorization: `Bearer ${HTTP.MCP_AUTH_TOKEN}` } } });
}

describe('colony mcp', () => {
  test.each(
    ERAS.flatMap((era) => [
      [era, 'stdio', overStdio],
      [era, 'HTTP', overHttp],
    ]),
  )('serves a %s client over %s', async (era, _transport, open) => {
    const box = sandbox();
    const client = await open(box, era);
    expect(names((await client.listTools()).tools)).toEqual(TOOLS);
    expect(names((await client.listPrompts()).prompts)).toEqual(COMMANDS);
    expect(existsSync(join(box.home, 'gateway.db'))).toBe(false);

    expect((await client.callTool(STATUS)).structuredContent.store).toBe(join(box.home, 'gateway.db'));
    const { messages } = await client.getPrompt({ name: 'issue-status', arguments: { repo: 'acme/web#42' } });
    expect(messages[0].content.text).toMatch(/Given: acme\/web#42$/);
    await expect(client.getPrompt({ name: 'issue-status' })).rejects.toThrow(/needs the argument "repo"/);
    await expect(client.callTool({ name: 'nothing' })).rejects.toThrow(/Unknown tool/);
  });

  test('a config that is mended works at the next call', async () => {
    const box = sandbox();
    const file = box.write(join(box.workspace, 'colony.config.yaml'), 'repositories: [not-a-repo]');
    const client = await overStdio(box, 'legacy');
    expect(textOf(await client.callTool(STATUS))).toMatch(/colony\.config\.yaml:1.*owner\/name/);
    box.write(file, 'repositories: [acme/web]');
    expect((await client.callTool(STATUS)).isError).toBeFalsy();
  });

  test('ends with its input, and prints nothing of its own on stdout', async () => {
    expect(await run(sandbox(), ['mcp'])).toMatchObject({ code: 0, stdout: '' });
  });

  test.each([
    ['MCP_AUTH_TOKEN', ' ', 1],
    ['MCP_PORT', 'many', 2],
    ['MCP_TRANSPORT', 'sse', 2],
  ])('does not start with %s=%j', async (name, value, code) => {
    expect(await run(sandbox(), ['mcp'], { env: { ...HTTP, [name]: value } })).toMatchObject({
      code,
      stdout: '',
      stderr: expect.stringContaining(name),
    });
  });

  test('HTTP takes only its token, on its path, and from no other origin', async () => {
    const { url, child } = await sandbox().listening([COLONY, 'mcp'], { env: { ...HTTP, MCP_PATH: '/tools' } });
    const body = JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'tools/list' });
    const base = { 'content-type': 'application/json', accept: 'application/json, text/event-stream' };
    const statusOf = async (to, headers) =>
      (await fetch(to, { method: 'POST', body, headers: { ...base, ...headers } })).status;
    const authorization = `Bearer ${HTTP.MCP_AUTH_TOKEN}`;
    expect(await statusOf(url, { authorization })).toBe(200);
    expect(await statusOf(url, {})).toBe(401);
    expect(await statusOf(url, { authorization: authorization.replace(/.$/, 'x') })).toBe(401);
    expect(await statusOf(url, { authorization, origin: 'https://example.com' })).toBe(403);
    expect(await statusOf(new URL('/mcp', url), { authorization })).toBe(404);
    child.kill('SIGTERM');
    expect(await child.exited).toBe(0);
  });
});

describe('the built-in entry', () => {
  test.each(ERAS)("serves a %s client under policy, and leaves the shell's database alone", async (era) => {
    const box = sandbox();
    box.write('policy.json', {
      'mcp::call': [{ match: { tool: 'colony_act' }, action: 'reject' }, { action: 'approve' }],
    });
    box.configure({ colony: { builtin: 'colony' } });
    const client = await connect(box, { era, env: { DATABASE_URL: 'mysql://an-application' } });
    expect(await client.toolNames()).toContain('mcp__colony__colony_work');
    expect((await client.call('mcp__colony__colony_work', { view: 'status' })).structuredContent.store).toBe(
      join(box.home, 'gateway.db'),
    );
    expect(
      refusalOf(await client.call('mcp__colony__colony_act', { repo: 'acme/web', issue_number: 1, action: 'cancel' })),
    ).toMatch(/POLICY/);
    const { messages } = await client.getPrompt({
      name: 'mcp__colony__report',
      arguments: { repo: 'acme/web', window: '30d' },
    });
    expect(messages[0].content.text).toMatch(/Given: acme\/web 30d$/);
  });

  test("a workspace's file chooses the database only where the entry names that file", async () => {
    const box = sandbox();
    box.write(join(box.workspace, 'colony.config.yaml'), 'database: { url: "mysql://elsewhere" }');
    box.configure({
      found: { builtin: 'colony' },
      named: { builtin: 'colony', options: { config: '${workspaceFolder}/colony.config.yaml' } },
      own: {
        builtin: 'colony',
        options: { config: box.write('empty.yaml', '') },
        env: { DATABASE_URL: 'mysql://own' },
      },
    });
    const client = await connect(box);
    const answer = async (server) => textOf(await client.call(`mcp__${server}__colony_work`, { view: 'status' }));
    expect(await answer('found')).toMatch(/cannot choose the database/);
    expect(await answer('named')).toMatch(/must start with postgresql/);
    expect(await answer('own')).toMatch(/must start with postgresql/);
  });

  test("reaches GitHub with the caller's token, through the proxy, and logs no secret", async () => {
    const box = sandbox().configure({ colony: { builtin: 'colony' } });
    const seen = [];
    const proxy = createServer(({ url, headers }, response) => {
      seen.push([url, headers.authorization]);
      response.writeHead(401, { 'content-type': 'application/json' }).end('{"message":"Bad credentials"}');
    });
    await once(proxy.listen(0, '127.0.0.1'), 'listening');
    box.onClose(() => void proxy.close());
    const address = `http://127.0.0.1:${proxy.address().port}`;
    box.write('env', `HTTP_PROXY=${address}\nNO_PROXY=<-loopback>\nMCP_LOG_LEVEL=debug`);
    const client = await connect(box, { env: { GITHUB_API_URL: address, GITHUB_TOKEN: 'the-callers-token' } });
    const issue = { repo: 'acme/web', title: 'Add a health route', body: 'It must answer 200.' };
    expect(textOf(await client.call('mcp__colony__colony_file_issue', issue))).toMatch(/401/);
    // Only a proxy is sent the whole URL.
    expect(seen[0]).toEqual([expect.stringContaining(`${address}/repos/acme/web`), 'token the-callers-token']);
    expect(box.read('logs/gateway.log') + JSON.stringify(await box.json(['status']))).not.toContain(
      'the-callers-token',
    );
  });

  test('is listed, checked and trusted like any other', async () => {
    const box = sandbox().configure({
      both: { builtin: 'colony', command: 'x' },
      args: { builtin: 'colony', args: ['x'] },
      other: { builtin: 'gateway' },
    });
    box.write(join(box.workspace, '.gateway/servers.json'), { servers: { colony: { builtin: 'colony' } } });
    const states = Object.fromEntries((await box.json(['list'])).map(({ name, state }) => [name, state]));
    expect(states).toEqual({ both: 'invalid', args: 'invalid', other: 'invalid', colony: 'untrusted' });
    await box.run(['trust', '--yes']);
    expect((await box.run(['list'])).stdout).toMatch(/colony +project +enabled +colony \(built in\)/);
  });
});

describe('commands', () => {
  test('check names what is set and what is missing, and no secret', async () => {
    const box = sandbox();
    const file = box.write('other.yaml', 'repositories: [acme/web]\n"odd\\e[2J": 1\n');
    const bare = await run(box, ['check', '--config', file]);
    expect(bare).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/other\.yaml:2.*ignored[^]*GITHUB_TOKEN[^]*never seen/),
    });
    expect(bare.stdout).not.toContain('\u001B');
    const { code, stdout } = await run(box, ['check', '--json'], {
      env: { GITHUB_TOKEN: 'the-token', MCP_CONFIG_PATH: file },
    });
    expect(code).toBe(0);
    expect(JSON.parse(stdout)).toMatchObject({
      config: file,
      store: join(box.home, 'gateway.db'),
      credentials: 'token',
      sprint_master_seen_at: null,
    });
    expect(stdout).not.toContain('the-token');
  });

  test('status and why answer as the tool does', async () => {
    const box = sandbox();
    const client = await overStdio(box, 'legacy');
    expect(Object.keys(JSON.parse((await run(box, ['status', '--json'])).stdout))).toEqual(
      Object.keys((await client.callTool(STATUS)).structuredContent),
    );
    const unknown = await client.callTool({
      name: 'colony_work',
      arguments: { view: 'diagnose', repo: 'acme/web', issue_number: 42 },
    });
    expect(await run(box, ['why', 'acme/web#42'])).toMatchObject({ code: 1, stderr: `${textOf(unknown)}\n` });
    expect(await run(box, ['why', '42'])).toMatchObject({ code: 2, stderr: expect.stringContaining('owner/name#42') });
  });

  test('a workflow is validated, and a version is published once', async () => {
    const box = sandbox();
    const text = DEFAULT_WORKFLOW.replace('colony-default', 'ours');
    const file = box.write('ours.yaml', text);
    const said = async (...args) => (await run(box, ['workflow', ...args])).stderr;
    expect(await said('validate', file)).toMatch(/"ours" is valid/);
    expect(await run(box, ['workflow', 'validate', box.write('bad.yaml', `${text}\nsurprise: 1`)])).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/bad\.yaml:\d+.*surprise/),
    });
    expect(await said('publish', file)).toMatch(/is now published/);
    expect(await said('publish', file)).toMatch(/was already published/);
    expect(await said('publish', file, '--tenant', 'nobody')).toMatch(/no tenant "nobody"/);
  });

  test('installing slash commands keeps a file that was edited', async () => {
    const box = sandbox();
    const folder = join(box.workspace, '.claude/commands/colony');
    const [plan, report] = ['plan.md', 'report.md'].map((name) => join(folder, name));
    expect((await run(box, ['commands', 'install'])).code).toBe(0);
    expect(readdirSync(folder).toSorted()).toEqual(COMMANDS.map((name) => `${name}.md`));
    const original = box.read(plan);
    expect(original).toMatch(/^---\n[^]*description: [^]*colony_import_plan[^]*\$ARGUMENTS/);

    box.write(plan, `${original}Mine.\n`);
    box.write(report, box.read(report).replaceAll('\n', '\r\n'));
    const { code, stderr } = await run(box, ['commands', 'install']);
    expect([code, stderr.match(/Kept/g).length, box.read(plan)]).toEqual([1, 1, `${original}Mine.\n`]);
    await run(box, ['commands', 'install', '--force']);
    expect(box.read(plan)).toBe(original);
    await run(box, ['commands', 'install', '--global']);
    expect(box.read(join(box.userHome, '.claude/commands/colony/plan.md'))).toBe(original);
  });

  test('every one is documented', () => {
    const paths = (command) =>
      command.commands.length === 0
        ? [command.name()]
        : command.commands.flatMap(paths).map((path) => `${command.name()} ${path}`);
    const page = sandbox().read(join(ROOT, 'docs/reference/commands.md'));
    expect(paths(createProgram()).filter((path) => !page.includes(`\`${path}`))).toEqual([]);
  });
});

test.runIf(canImitateContainer)(
  'without a key or a sandbox, `check` says so and the workers do not start',
  async () => {
    const box = Object.assign(sandbox(), { launcher: LIKE_A_CONTAINER });
    const run = async (command, workers, env) => {
      const config = box.write('colony.config.yaml', { workers: { agent: { preset: 'codex' }, ...workers } });
      const child = box.node([join(ROOT, 'dist/colony.js'), command, '--config', config], {
        env: { GITHUB_TOKEN: 'dummy', ...env },
      });
      return [await child.exited, child.output.stdout + child.output.stderr];
    };
    expect(await run('check')).toEqual([
      1,
      expect.stringMatching(/no key\. Set CODEX_API_KEY or OPENAI_API_KEY[^]*cannot be confined/),
    ]);
    expect(await run('start')).toEqual([1, expect.stringMatching(/needs bubblewrap.*set workers\.sandbox to false/)]);
    expect(await run('check', { sandbox: false }, { OPENAI_API_KEY: 'dummy' })).toEqual([
      0,
      expect.stringContaining('using OPENAI_API_KEY'),
    ]);
  },
);
