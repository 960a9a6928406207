import { expect, test } from 'vitest';
import { connect, textOf } from '../../support/clients.ts';
import { filesHolding } from '../../support/oauth/person.ts';
import { sandbox } from '../../support/sandbox.ts';
import { scriptedRemote } from '../../support/scripted-remote.ts';

async function setUp() {
  const box = sandbox();
  const remote = await scriptedRemote(box);
  box.configure({
    keyed: { url: remote.url, headers: { 'x-one': '${secret:one}' } },
    open: { url: `${remote.url}/2` },
  });
  return { box, remote };
}

test('a running gateway takes up a secret as it is set, changed and removed', async () => {
  const { box, remote } = await setUp();
  const client = await connect(box, { to: await box.serve() });
  const call = async () => textOf(await client.call('mcp__keyed__run'));
  const sent = () => remote.seen.findLast(({ method }) => method === 'tools/call').headers['x-one'];
  expect(await call()).toContain('gateway secret set one');

  for (const [value, encoding] of [
    ['first-value', 'utf8'],
    ['second-value', 'utf16le'],
  ]) {
    const input = Buffer.from(`\uFEFF${value}\r\n`, encoding);
    expect(await box.run(['secret', 'set', 'one'], { input })).toMatchObject({ code: 0, stdout: '' });
    expect([await call(), sent()]).toEqual(['ran', value]);
  }
  const bad = ['', Buffer.from([0x61, 0xe9]), 'x'.repeat(1e6)].map((input) =>
    box.run(['secret', 'set', 'one'], { input }),
  );
  for (const { stderr } of await Promise.all(bad)) expect(stderr).toContain('Nothing was stored');
  expect(await box.json(['secret', 'list'])).toEqual([{ name: 'one', updatedAt: expect.any(String) }]);
  expect(filesHolding(box, ['first-value', 'second-value'])).toEqual([]);

  await box.run(['secret', 'remove', 'one']);
  expect(await call()).toContain('gateway secret set one');
});

test('with the wrong key, doctor and calls say so, and other servers work', async () => {
  const { box } = await setUp();
  await box.run(['secret', 'set', 'one', 'a-value'], { env: { GATEWAY_SECRET_KEY: 'the first long key' } });
  const client = await connect(box, {
    to: await box.serve([], { env: { GATEWAY_SECRET_KEY: 'the second long key' } }),
  });
  const wrong = 'The key in GATEWAY_SECRET_KEY is not the one';
  expect(textOf(await client.call('mcp__keyed__run'))).toContain(wrong);
  expect(textOf(await client.call('mcp__open__run'))).toBe('ran');
  expect(await box.run(['doctor'])).toMatchObject({ code: 1, stdout: expect.stringContaining(wrong) });
});
