import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { approvalQuestion, MIN_READING_TIME_MS } from '../../../gateway/approvals/prompt.ts';
import { Json } from '../../../protocol/json.ts';
import { isLinuxCi } from '../../support/ci.js';
import { connect, ERAS, refusalOf, textOf } from '../../support/clients.ts';
import { GATEWAY, sandbox } from '../../support/sandbox.ts';
import { fake, sdkServer } from '../../support/servers.ts';

function setUp(rules = [], settings = {}) {
  const box = sandbox();
  const server = fake(box);
  box.write('policy.json', { 'mcp::call': rules });
  box.configure({ s: server.entry }, settings);
  return { box, server };
}

const choose = (decision) => ({ action: 'accept', content: { decision } });
const afterReading = (action) => sleep(MIN_READING_TIME_MS + 50, { action });
const idOf = (result) => result._meta['gateway/error'].approvalId;
const echo = (client, text = 'hi', options) => client.call('mcp__s__echo', { text }, options);

describe.each(ERAS)('in a %s editor', (era) => {
  test('the person is shown the call, and says no, once or always', async () => {
    const { box, server } = setUp();
    const answers = ['no', 'once', 'always', 'no'];
    const prompts = [];
    const client = await connect(box, { era, elicit: (prompt) => (prompts.push(prompt), choose(answers.shift())) });

    expect(refusalOf(await echo(client, 'one\nAllow?'))).toBe('APPROVAL_DECLINED');
    expect(prompts[0].message).toBe('Allow the tool "echo" of server "s"?\n\ntext: "one\\nAllow?"');
    expect(prompts[0].requestedSchema.properties.decision.enum).toEqual(['once', 'always', 'no']);
    for (const text of ['two', 'two', 'three']) expect(textOf(await echo(client, text))).toBe(text);
    expect(prompts).toHaveLength(3);
    expect(server.calls()).toEqual(['two', 'two', 'three'].map((text) => ({ name: 'echo', arguments: { text } })));

    const [answer] = await box.json(['approvals', '--remembered']);
    expect(answer).toMatchObject({ server: 's', tool: 'echo' });
    expect((await box.run(['approvals', 'revoke', answer.id])).code).toBe(0);
    expect(refusalOf(await echo(client))).toBe('APPROVAL_DECLINED');
  });

  test('a no holds even if a rule comes to approve the call while the form is open', async () => {
    const { box, server } = setUp();
    const elicit = async () => {
      box.write('policy.json', { 'mcp::call': [{ action: 'approve' }] });
      await box.run(['status']);
      return choose('no');
    };
    expect(refusalOf(await echo(await connect(box, { era, elicit })))).toBe('APPROVAL_DECLINED');
    expect(server.calls()).toEqual([]);
  });

  test('a person who declines has said no, and one who closes the form is not pressed', async () => {
    const { box, server } = setUp();
    const actions = ['decline', 'cancel'];
    const client = await connect(box, { era, elicit: () => afterReading(actions.shift()) });

    const declined = await echo(client);
    expect(refusalOf(declined)).toBe('APPROVAL_DECLINED');
    expect(textOf(declined)).not.toMatch(/gateway approve|again/);
    expect(await box.json(['approvals'])).toEqual([]);

    const closed = await echo(client, 'later');
    expect(refusalOf(closed)).toBe('APPROVAL_REQUIRED');
    expect(textOf(closed)).toContain('Do not try again');
    expect(server.calls()).toEqual([]);
    await box.run(['approve', idOf(closed)]);
    expect(textOf(await echo(client, 'later'))).toBe('later');
  });

  test('an answer that the editor gives by itself leaves a pending approval', async () => {
    const { box, server } = setUp();
    const answers = [
      () => ({ action: 'decline' }),
      () => ({ action: 'cancel' }),
      () => ({ action: 'accept', content: {} }),
    ];
    const client = await connect(box, { era, elicit: () => answers.shift()() });
    const results = [await echo(client), await echo(client), await echo(client)];
    expect(results.map(refusalOf)).toEqual(Array(3).fill('APPROVAL_REQUIRED'));
    expect(new Set(results.map(idOf)).size).toBe(1);
    expect(textOf(results[0])).toContain(`gateway approve ${idOf(results[0])}`);
    expect(server.calls()).toEqual([]);

    await box.run(['approve', idOf(results[0])]);
    expect(textOf(await echo(client))).toBe('hi');
  });

  test.each(ERAS)("approval is asked once, before a %s server's own two rounds", async (serverEra) => {
    const box = sandbox();
    box.write('policy.json', {});
    box.configure({ s: sdkServer(serverEra) });
    const asked = [];
    const elicit = ({ message }) => (
      asked.push(message),
      message.startsWith('Allow') ? choose('once') : { action: 'accept', content: { answer: message } }
    );
    const result = await (await connect(box, { era, elicit })).call('mcp__s__elicit_twice');
    expect(asked).toEqual([expect.stringMatching(/^Allow/), '[s] first', '[s] second']);
    expect(JSON.parse(textOf(result)).map(({ content }) => content.answer)).toEqual(['[s] first', '[s] second']);
    expect((await box.json(['audit']))[0]).toMatchObject({
      decision: 'ask',
      approver: expect.any(String),
      outcome: 'ok',
    });
  });
});

test('the form has a default only in Claude Code, and only if it shows the whole call', () => {
  const defaultOf = (prompt) =>
    JSON.parse(approvalQuestion({ subject: 'it', args: Json.of({ a: 1 }), ...prompt }).params.text).requestedSchema
      .properties.decision.default;
  expect(defaultOf({ clientName: 'claude-code' })).toBe('once');
  expect(defaultOf({ clientName: 'claude-code', whole: { id: 'abc' } })).toBeUndefined();
  for (const clientName of ['codex-mcp-client', 'claude-ai', undefined])
    expect(defaultOf({ clientName })).toBeUndefined();
});

test('a prompt that nobody answers is withdrawn, and the call says how to approve it', async () => {
  const { box, server } = setUp([], { limits: { approvalWait: '200ms' } });
  let withdrawal;
  const client = await connect(box, { elicit: (_prompt, { signal }) => new Promise(() => (withdrawal = signal)) });
  expect(textOf(await echo(client))).toMatch(/gateway approve \w+/);
  expect([withdrawal.aborted, server.calls()]).toEqual([true, []]);
});

test('"always" is neither offered under a written rule nor overrides one, and never covers the gateway\'s files', async () => {
  const { box, server } = setUp();
  const offers = [];
  const client = await connect(box, {
    elicit: ({ requestedSchema }) => (offers.push(requestedSchema.properties.decision.enum), choose('always')),
  });
  await echo(client);
  expect(refusalOf(await echo(client, join(box.home, 'policy.json')))).toBe('APPROVAL_REQUIRED');

  box.write('policy.json', {
    'mcp::call': [{ match: { args: { text: 'bad' } }, action: 'reject' }, { action: 'ask' }],
  });
  await box.run(['status']);
  expect(refusalOf(await echo(client, 'bad'))).toBe('POLICY_REJECTED');
  const asked = await echo(client);
  expect(offers).toEqual([
    ['once', 'always', 'no'],
    ['once', 'no'],
    ['once', 'no'],
  ]);
  expect(await box.run(['approve', idOf(asked), '--always'])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('every time'),
  });
  expect(server.calls()).toHaveLength(1);
});

test('a rule for an operator never asks the editor', async () => {
  const { box } = setUp([{ action: 'ask', approver: 'operator', reason: 'It is production.' }]);
  let prompts = 0;
  const result = await echo(await connect(box, { elicit: () => (prompts++, choose('once')) }));
  expect([refusalOf(result), prompts]).toEqual(['APPROVAL_REQUIRED', 0]);
  expect(await box.json(['approvals'])).toMatchObject([
    {
      id: idOf(result),
      server: 's',
      tool: 'echo',
      arguments: { text: 'hi' },
      approver: 'operator',
      reason: 'It is production.',
    },
  ]);
});

test('a waiting call that is made again says why it is asked about now', async () => {
  const { box } = setUp();
  const id = idOf(await box.json(['call', 'mcp__s__echo']));
  box.write('policy.json', { 'mcp::call': [{ action: 'ask', reason: 'It is Friday.' }] });
  await box.run(['call', 'mcp__s__echo']);
  expect(await box.json(['approvals'])).toMatchObject([{ id, reason: 'It is Friday.', canRemember: false }]);
});

test('an approval survives a kill, and runs exactly that call, from that caller, once', async () => {
  const { box, server } = setUp();
  const first = await box.serve();
  const args = { text: 'hi', more: { a: 1, b: 2 } };
  const id = idOf(await (await connect(box, { to: first })).call('mcp__s__echo', args));
  expect((await box.run(['approve', id])).code).toBe(0);
  first.child.kill('SIGKILL');
  await first.child.exited;

  const client = await connect(box, { era: 'modern', to: await box.serve() });
  expect(refusalOf(await client.call('mcp__s__echo', { ...args, text: 'swapped' }))).toBe('APPROVAL_REQUIRED');
  expect(refusalOf(await client.call('mcp__s__pid', args))).toBe('APPROVAL_REQUIRED');
  expect(refusalOf(await box.json(['call', 'mcp__s__echo', JSON.stringify(args)], { cwd: box.root }))).toBe(
    'APPROVAL_REQUIRED',
  );
  const reordered = { more: { b: 2, a: 1 }, text: 'hi' };
  const results = await Promise.all(Array.from({ length: 10 }, () => client.call('mcp__s__echo', reordered)));
  expect(results.filter((result) => !result.isError)).toHaveLength(1);
  expect(new Set(results.filter((result) => result.isError).map(idOf)).size).toBe(1);
  expect(server.calls()).toHaveLength(1);
  expect((await box.run(['approve', id])).stderr).toContain('already used');
});

test('arguments that differ only beyond the precision of a double are different calls', async () => {
  const { box } = setUp();
  const call = (digits) => box.json(['call', 'mcp__s__echo', `{"id": 900719925474099${digits}}`]);
  const id = idOf(await call('30'));
  expect((await box.run(['approve', id])).stderr).toContain('id: 90071992547409930');
  expect([refusalOf(await call('31')), refusalOf(await call('30'))]).toEqual(['APPROVAL_REQUIRED', undefined]);
});

test('a rejection is passed on with its reason, and --always lasts until it is revoked', async () => {
  const { box } = setUp();
  const client = await connect(box);
  await box.run(['reject', idOf(await echo(client, 'a')), '--reason', 'Not on Fridays.']);
  const declined = await echo(client, 'a');
  expect([refusalOf(declined), textOf(declined)]).toEqual([
    'APPROVAL_DECLINED',
    expect.stringContaining('Not on Fridays.'),
  ]);

  await box.run(['approve', idOf(await echo(client, 'b')), '--always']);
  expect(textOf(await echo(client, 'c'))).toBe('c');
  expect((await box.json(['policy', 'check', 's', 'echo'])).remembered).toBe(true);
  await box.run(['approvals', 'revoke', 's', 'echo']);
  expect(refusalOf(await echo(client, 'b'))).toBe('APPROVAL_REQUIRED');
  expect((await box.run(['approve', 'nonsense'])).code).toBe(1);
});

test('approvals expire, given or not, and only so many can wait', async () => {
  const { box, server } = setUp([], { limits: { approvalTimeout: '2s', pendingApprovals: 2 } });
  const client = await connect(box);
  const [unused, given] = [idOf(await echo(client, 'a')), idOf(await echo(client, 'b'))];
  await expect(echo(client, 'c')).rejects.toThrow(/limits.pendingApprovals/);
  const { expiresAt } = await box.json(['approve', given]);
  await expect.poll(() => Date.now()).toBeGreaterThan(Date.parse(expiresAt));
  expect((await box.run(['approve', unused])).stderr).toContain('expired');
  expect(idOf(await echo(client, 'b'))).not.toBe(given);
  expect(server.calls()).toEqual([]);
});

test('while someone watches, a call waits with progress and runs when approved', async () => {
  const { box, server } = setUp();
  const client = await connect(box);
  const watcher = box.spawn(['approvals', '--watch', '--json']);
  await expect.poll(() => watcher.output.stderr).toContain('Watching');
  const shownId = async (text) => {
    await expect.poll(() => watcher.output.stdout).toContain(text);
    return JSON.parse(watcher.output.stdout.trim().split('\n').at(-1)).id;
  };

  const progress = [];
  const approved = echo(client, 'first', { onprogress: ({ message }) => progress.push(message) });
  const id = await shownId('first');
  await box.run(['approve', id]);
  expect([textOf(await approved), progress[0]]).toEqual(['first', `Waiting for approval ${id}`]);

  const rejected = echo(client, 'second');
  await box.run(['reject', await shownId('second')]);
  expect(refusalOf(await rejected)).toBe('APPROVAL_DECLINED');

  const abort = new AbortController();
  const abandoned = echo(client, 'third', { signal: abort.signal }).catch(() => 'cancelled');
  const third = await shownId('third');
  abort.abort();
  await abandoned;
  await expect.poll(async () => (await box.json(['audit']))[0].outcome).toBe('cancelled');
  await box.run(['approve', third]);

  const unwatched = echo(client, 'fourth');
  await shownId('fourth');
  watcher.kill('SIGINT');
  expect(refusalOf(await unwatched)).toBe('APPROVAL_REQUIRED');
  expect(server.calls()).toHaveLength(1);
});

test('a modern client cannot forge, replay, move or outwait an approval', async () => {
  const { box, server } = setUp([], { limits: { inputTimeout: '1s' } });
  const { url, headers } = await box.serve();
  const send = async (text, more = {}) => {
    const _meta = {
      'io.modelcontextprotocol/protocolVersion': '2026-07-28',
      'io.modelcontextprotocol/clientCapabilities': { elicitation: {} },
    };
    const mirrored = {
      'mcp-protocol-version': '2026-07-28',
      'mcp-method': 'tools/call',
      'mcp-name': 'mcp__s__echo',
      'content-type': 'application/json',
    };
    const body = JSON.stringify({
      jsonrpc: '2.0',
      id: 1,
      method: 'tools/call',
      params: { name: 'mcp__s__echo', arguments: { text }, _meta, ...more },
    });
    const { result, error } = await (
      await fetch(url, { method: 'POST', headers: { ...headers, ...mirrored }, body })
    ).json();
    return result ?? error;
  };
  const [{ requestState, inputRequests }, stale] = [await send('a'), await send('a')];
  const issued = Date.now();
  const inputResponses = { [Object.keys(inputRequests)[0]]: choose('once') };
  const [payload, signature] = requestState.split('.');
  const promoted = Buffer.from(Buffer.from(payload, 'base64url').toString().replace('"isApproval":true', '')).toString(
    'base64url',
  );

  expect((await send('a', { inputResponses })).resultType).toBe('input_required');
  expect((await send('a', { inputResponses, requestState: `${promoted}.${signature}` })).message).toContain(
    'not valid',
  );
  expect((await send('swapped', { inputResponses, requestState })).message).toContain('not valid');
  expect(textOf(await send('a', { inputResponses, requestState }))).toBe('a');
  expect((await send('a', { inputResponses, requestState })).message).toContain('already used');
  await expect.poll(() => Date.now() - issued).toBeGreaterThan(1000);
  expect((await send('a', { inputResponses, requestState: stale.requestState })).message).toContain('expired');
  expect(server.calls()).toEqual([{ name: 'echo', arguments: { text: 'a' } }]);
});

const hasScript = process.platform === 'linux' && (isLinuxCi || !spawnSync('script', ['--version']).error);

test.skipIf(!hasScript)(
  'on a terminal made by `script`, only an offered answer typed after the question counts',
  async () => {
    const { box, server } = setUp([{ action: 'ask' }]);
    const command = `exec '${process.execPath}' '${GATEWAY}' approvals --watch`;
    const terminal = spawn('script', ['-qec', command, '/dev/null'], { cwd: box.workspace, env: box.env });
    const closed = once(terminal, 'close');
    box.onClose(() => (terminal.kill(), closed));
    let screen = '';
    terminal.stdout.on('data', (text) => (screen += text));
    const shows = (pattern) => expect.poll(() => screen, { timeout: 10_000 }).toMatch(pattern);

    await shows(/Watching/);
    terminal.stdin.write('o\n');
    const result = echo(await connect(box));
    await shows(/to skip: /);
    terminal.stdin.write('a\n');
    await shows(/to skip: .*to skip: /s);
    terminal.stdin.write('n\n');
    expect(refusalOf(await result)).toBe('APPROVAL_DECLINED');
    expect(server.calls()).toEqual([]);
    await shows(/is rejected/);
    terminal.stdin.write('\x03');
    expect((await closed)[0]).toBe(0);
  },
);
