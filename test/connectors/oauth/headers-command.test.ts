import { expect, test } from 'vitest';
import { connect, refusalOf, textOf } from '../../support/clients.ts';
import { filesHolding } from '../../support/oauth/person.ts';
import { protectedServer } from '../../support/oauth/protected-server.ts';
import { sandbox } from '../../support/sandbox.ts';

/** Each run prints a new token, and notes its arguments and environment. */
const MINT = `
const fs = require('fs');
fs.appendFileSync('runs', JSON.stringify({ args: process.argv.slice(2), env: process.env }) + '\\n');
console.log(JSON.stringify({ Authorization: 'Bearer minted-' + 'x'.repeat(fs.readFileSync('runs', 'utf8').split('\\n').length) }));
`;

async function setUp(entries, env) {
  const box = sandbox();
  const stale = new Set();
  const server = await protectedServer(box, { scopesOf: (token) => !stale.has(token) && [] });
  box.write('mint.cjs', MINT);
  box.configure(
    Object.fromEntries(Object.entries(entries).map(([name, entry]) => [name, { url: server.url, ...entry }])),
  );
  const gateway = await box.serve([], { env });
  const client = await connect(box, { to: gateway });
  const runs = () =>
    box
      .read('runs')
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
  return { box, server, stale, gateway, client, runs };
}

test.each([
  ['a list', [process.execPath, 'mint.cjs', '${AUDIENCE}']],
  ['a line', `"${process.execPath}" mint.cjs "${process.platform === 'win32' ? '%AUDIENCE%' : '$AUDIENCE'}"`],
])('%s is run again once for many 401s, and what it prints stays out of files', async (_name, headersCommand) => {
  const env = { AUDIENCE: 'a; $(b) c', UNRELATED: 'kept back' };
  const entry = { headersCommand, headers: { 'X-Fixed': 'yes' }, env: { OWN: 'given' } };
  const { box, server, stale, client, runs } = await setUp({ notes: entry }, env);
  expect(textOf(await client.call('mcp__notes__read'))).toBe('read done');
  const before = runs().length;
  expect(runs()[0]).toMatchObject({ args: [env.AUDIENCE], env: { OWN: 'given' } });
  expect(runs()[0].env).not.toHaveProperty('UNRELATED');
  expect(server.seen.at(-1).headers['x-fixed']).toBe('yes');

  stale.add(server.seen.at(-1).token);
  const results = await Promise.all(Array.from({ length: 10 }, () => client.call('mcp__notes__read')));
  expect(results.map(textOf)).toEqual(Array(10).fill('read done'));
  expect(runs()).toHaveLength(before + 1);

  server.intercept = ({ headers }, response) => response.writeHead(500).end(headers.authorization.slice(7));
  expect(textOf(await client.call('mcp__notes__read'))).toContain('[redacted]');
  server.intercept = (_request, response) => response.writeHead(401).end();
  expect(refusalOf(await client.call('mcp__notes__read'))).toBe('AUTH_REQUIRED');
  expect(filesHolding(box, ['minted-xx'])).toEqual([]);
});

test('a command that fails is explained, its output is not quoted, and nothing is sent', async () => {
  const node = (code) => ({ headersCommand: [process.execPath, '-e', code] });
  const cases = {
    absent: [{ headersCommand: ['./no-such-program'] }, 'cannot start'],
    fails: [node('console.error("pri" + "nted-secret"); process.exit(3)'), 'ended with code 3'],
    plain: [node('console.log("pri" + "nted-secret")'), 'one JSON object'],
    broken: [node('console.log(JSON.stringify({ a: "pri" + "nted-secret\\r\\nb: c" }))'), 'one JSON object'],
    vault: [{ headersCommand: 'echo ${secret:x}' }, 'Write it as a list'],
  };
  const { box, server, client } = await setUp(
    Object.fromEntries(Object.entries(cases).map(([name, [entry]]) => [name, entry])),
  );
  for (const [name, [, message]] of Object.entries(cases))
    expect(textOf(await client.call(`mcp__${name}__read`))).toContain(message);
  expect([server.seen, filesHolding(box, ['printed-secret'])]).toEqual([[], []]);
});
