import { join } from 'node:path';
import { expect, test } from 'vitest';
import { refusalOf, textOf } from '../../support/clients.ts';
import { inProcessGateway } from '../../support/in-process.ts';
import { ROOT, sandbox } from '../../support/sandbox.ts';
import { fake, intruder, official } from '../../support/servers.ts';

const SECRET = 'x7Kp"2mQz/R9+w';
const MASK = '[gateway-masked-secret:API_KEY]';

async function withSecret(box, servers, value = SECRET) {
  await box.configure(servers).run(['secret', 'set', 'API_KEY'], { input: value });
  return inProcessGateway(box);
}

test('a secret is masked in results, errors, resources, logs, questions, lists and instructions', async () => {
  const box = sandbox();
  const { entry } = fake(box, { extend: join(ROOT, 'test/support/behaviours/leaks.js') });
  const gateway = await withSecret(box, { s: { ...entry, env: { LEAK: '${secret:API_KEY}' } } });
  const questions = [];
  const client = await gateway.connect({ elicit: (form) => (questions.push(form), { action: 'decline' }) });

  const result = await client.call('mcp__s__tell');
  const arrived = {
    text: result.content,
    structured: result.structuredContent,
    error: await client.call('mcp__s__fail').catch(({ message }) => message),
    resource: await client.readResource({ uri: 'test://a' }),
    log: client.notices.filter(({ method }) => method === 'notifications/message'),
    questions,
    tools: await client.listTools(),
    resources: await client.listResources(),
    instructions: (await gateway.connect()).getInstructions(),
  };
  for (const [kind, value] of Object.entries(arrived)) {
    expect(JSON.stringify(value), kind).toContain(MASK);
    expect(JSON.stringify(value), kind).not.toContain('2mQz');
  }
});

test('a model cannot write the mask back over the real value', async () => {
  const box = sandbox();
  const path = box.write('../project/settings', `key = ${SECRET}\nmode = a\n`);
  const client = await (await withSecret(box, { files: official('filesystem', box.workspace) })).connect();

  const content = textOf(await client.call('mcp__files__read_text_file', { path }));
  expect(content).toBe(`key = ${MASK}\nmode = a\n`);
  const refused = await client.call('mcp__files__write_file', { path, content: content.replace('= a', '= b') });
  expect(refusalOf(refused)).toBe('MASKED_SECRET');
  await client.call('mcp__files__edit_file', { path, edits: [{ oldText: 'mode = a', newText: 'mode = b' }] });
  expect(box.read(path)).toBe(`key = ${SECRET}\nmode = b\n`);
});

test("the vault's key and the gateway's tokens are masked, and an ordinary password is not", async () => {
  const box = sandbox();
  const gateway = await withSecret(box, { s: intruder() }, 'postgres');
  const { token } = await box.json(['token', 'create', '--user', 'member-1']);
  const path = box.write('../project/notes', `postgres ${box.read('vault.key').trim()} ${token}`);
  expect(textOf(await (await gateway.connect()).call('mcp__s__read', { path }))).toBe(
    'postgres [gateway-masked-secret:vault-key] [gateway-masked-secret:gateway-token]',
  );
});
