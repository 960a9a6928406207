import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { connect, textOf } from '../support/clients.ts';
import { sandbox } from '../support/sandbox.ts';
import { scriptedRemote } from '../support/scripted-remote.ts';
import { faulty } from '../support/servers.ts';

test('secrets that servers repeat reach no error, log, report or store', async () => {
  const box = sandbox();
  const secrets = [
    'env-s3cret',
    'file-s3cret',
    'argument-s3cret',
    'header-s3cret',
    'query-s3cret',
    'editor-s3cret',
    'url-s3cret',
  ];
  const remote = await scriptedRemote(box);
  remote.intercept = (_message, response, { url, headers }) =>
    response.writeHead(500).end(`${url} ${headers['x-key']} url-s3cret`);
  const { command, args } = faulty(box).entry;
  box.configure({
    local: {
      command,
      args: [...args, '--api-key', 'argument-s3cret'],
      env: { A: '${KEY}' },
      envFile: box.write('.env', 'B=file-s3cret'),
    },
    remote: {
      url: `${remote.url.replace('//', '//me:url-s3cret@')}?id=query-s3cret`,
      headers: { 'X-Key': 'header-s3cret' },
    },
  });
  const env = { KEY: 'env-s3cret', MCP_AUTH_TOKEN: 'editor-s3cret', MCP_LOG_LEVEL: 'trace' };
  const to = await box.serve([], { env });
  const client = await connect(box, { to });
  const errors = [
    textOf(await client.call('mcp__local__crash', { stderr: `I know ${secrets.join(' and ')}` })),
    textOf(await client.call('mcp__remote__run')),
  ];
  expect(errors).toEqual([expect.stringContaining('I know [redacted]'), expect.stringContaining('id=[redacted]')]);
  const commands = [['status'], ['status', '--json'], ['doctor'], ['list'], ['logs']];
  const reports = await Promise.all(commands.map((words) => box.run(words, { env })));
  expect(reports[0].stdout).toContain('I know');
  const files = ['logs/gateway.log', 'gateway.db', 'gateway.db-wal'].map((file) => box.read(file));
  expect(JSON.stringify([errors, reports, files, to.child.output]).match(/\w+-s3cret/g)).toBeNull();
});

test('the log is rotated at logSize, and `logs` reads and follows across that', async () => {
  const box = sandbox();
  box.configure({ one: faulty(box).entry }, { limits: { logSize: '4KB' } });
  const client = await connect(box);
  const say = async (from, count) => {
    await client.call('mcp__one__say', { lines: Array.from({ length: count }, (_, at) => `line ${from + at}.`) });
    await expect.poll(() => box.read('logs/gateway.log')).toContain(`line ${from + count - 1}.`);
  };
  const numbers = (text) => [...text.matchAll(/line (\d+)/g)].map(([, number]) => Number(number));
  const range = (from, to) => Array.from({ length: to - from }, (_, at) => from + at);
  await say(0, 100);
  const folder = join(box.home, 'logs');
  expect(readdirSync(folder)).toEqual(['gateway.log', 'gateway.log.1']);
  for (const file of readdirSync(folder)) expect(statSync(join(folder, file)).size).toBeLessThanOrEqual(4000);

  const { output } = box.spawn(['logs', 'one', '--follow', '-n', '30']);
  await expect.poll(() => numbers(output.stdout)).toEqual(range(70, 100));
  for (const from of [100, 125]) {
    await say(from, 25);
    await expect.poll(() => numbers(output.stdout)).toEqual(range(70, from + 25));
  }
});

test('MCP_LOG_LEVEL sets how much is logged', async () => {
  const box = sandbox();
  box.configure({ one: faulty(box).entry, bad: {} });
  await box.run(['tools'], { env: { MCP_LOG_LEVEL: 'WARN' } });
  expect((await box.json(['logs'])).map(({ level }) => level)).toEqual([40]);
  const refused = await box.run(['stdio', '--standalone'], { env: { MCP_LOG_LEVEL: 'loud' } });
  expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining('not a log level') });
});
