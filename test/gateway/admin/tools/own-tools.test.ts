import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { connect, ERAS, refusalOf, textOf } from '../../../support/clients.ts';
import { approve } from '../../../support/oauth/person.ts';
import { scene } from '../../../support/oauth/scene.ts';
import { sandbox } from '../../../support/sandbox.ts';
import { fake, sdkServer } from '../../../support/servers.ts';

const OWN = [
  'search_tools',
  'describe_tool',
  'call_tool',
  'list_servers',
  'authorize_server',
  'search_registry',
  'add_server',
  'remove_server',
].map((name) => `mcp__gateway__${name}`);
const tool = (name, description) => ({
  name,
  description,
  inputSchema: { type: 'object', properties: { path: { type: 'string' } } },
});
const own = (client, name, input) => client.call(`mcp__gateway__${name}`, input);
const listed = async (client) => (await client.listTools()).tools.map(({ name }) => name);
const once = { action: 'accept', content: { decision: 'once' } };

describe.each(ERAS)('for a %s client', (era) => {
  test('search, describe and call show and reach only what policy allows, and searching starts nothing', async () => {
    const box = sandbox();
    const files = fake(box, {
      tools: [
        tool('read_file', 'Reads a file.'),
        tool('delete_file', 'Deletes a file.'),
        tool('write_file', 'Writes a file.'),
      ],
    });
    box.write('policy.json', {
      'mcp::call': [
        { match: { tool: 'read_*' }, action: 'approve' },
        { match: { tool: 'delete_*' }, action: 'reject' },
        { match: { server: 'hidden' }, action: 'reject' },
      ],
    });
    box.configure(
      { files: files.entry, hidden: fake(box, { tools: [tool('shred_file', 'Shreds a file.')] }).entry, broken: {} },
      { expose: 'search' },
    );
    const rows = await box.json(['tools', 'reading', 'files']);
    const client = await connect(box, { era });
    expect(await listed(client)).toEqual(OWN);

    const found = await own(client, 'search_tools', { query: 'reading files' });
    expect(found.structuredContent.tools).toEqual(rows);
    expect([rows.map(({ tool: name }) => name), textOf(found)]).toEqual([
      ['read_file', 'write_file'],
      expect.stringMatching(/third-party.*Confirm/),
    ]);
    expect((await own(client, 'describe_tool', { name: 'mcp__files__read_file' })).structuredContent).toMatchObject({
      inputSchema: tool().inputSchema,
      notice: expect.any(String),
    });
    expect((await own(client, 'describe_tool', { name: 'mcp__files__delete_file' })).isError).toBe(true);
    expect((await own(client, 'list_servers')).structuredContent.servers).toMatchObject([
      { name: 'broken', state: 'invalid' },
      { name: 'files', state: 'idle', auth: 'none', tools: 2 },
    ]);
    expect(files.starts()).toHaveLength(1);

    const through = (name, input = {}) => own(client, 'call_tool', { name, arguments: input });
    expect((await through('mcp__files__read_file', { path: 'a' }))._meta).toMatchObject({
      'gateway/third-party': { server: 'files', tool: 'read_file' },
    });
    const nested = await through('mcp__gateway__call_tool', { name: 'mcp__files__delete_file' });
    expect(
      [await through('mcp__files__delete_file'), nested, await through('mcp__files__write_file')].map(refusalOf),
    ).toEqual(['POLICY_REJECTED', 'POLICY_REJECTED', 'APPROVAL_REQUIRED']);
    expect(files.calls()).toEqual([{ name: 'read_file', arguments: { path: 'a' } }]);
    expect((await box.json(['audit']))[0]).toMatchObject({ server: 'files', tool: 'write_file', decision: 'ask' });
  });

  test('call_tool carries approval, questions, mirrored arguments and tools that run as tasks', async () => {
    const box = sandbox();
    box.write('policy.json', { 'mcp::call': [{ match: { tool: ['job', 'regional'] }, action: 'approve' }] });
    box.configure({
      old: sdkServer('legacy'),
      far: { url: (await box.listening(sdkServer('modern', '--http').args)).url },
    });
    const elicit = ({ message }) =>
      message.startsWith('Allow') ? once : { action: 'accept', content: { answer: message } };
    const client = await connect(box, { era, elicit, to: await box.serve() });
    const through = async (name, input) => textOf(await own(client, 'call_tool', { name, arguments: input }));
    expect(await through('mcp__far__elicit_twice')).toContain('[far] second');
    expect([await through('mcp__far__regional', { region: 'eu' }), await through('mcp__old__job', { ms: 1 })]).toEqual([
      'eu',
      'job done after 1 ms',
    ]);
  });

  test('adding and removing a server needs a person whatever policy approves, and shows the command', async () => {
    const box = sandbox().configure({});
    const added = fake(box, { tools: ['echo'] });
    const prompts = [];
    const answers = [{ action: 'accept', content: { decision: 'no' } }, once, once];
    const client = await connect(box, { era, elicit: (prompt) => (prompts.push(prompt), answers.shift()) });
    const input = { name: 'new', ...added.entry, env: { API_TOKEN: '${PATH}' } };

    expect(refusalOf(await own(client, 'call_tool', { name: 'mcp__gateway__add_server', arguments: input }))).toBe(
      'APPROVAL_DECLINED',
    );
    expect([added.starts(), await box.json(['list'])]).toEqual([[], []]);
    expect(prompts[0].message).toContain(`run this command as you: ${added.entry.command} ${added.entry.args[0]}`);
    expect(prompts[0].requestedSchema.properties.decision.enum).toEqual(['once', 'no']);

    expect(textOf(await own(client, 'add_server', input))).toBe(
      `Added "new" to ${join(box.workspace, '.gateway/servers.json')}. It has 1 tools.`,
    );
    expect(textOf(await client.call('mcp__new__echo', { text: 'hi' }))).toBe('hi');
    await own(client, 'remove_server', { name: 'new' });
    expect([await client.toolNames(), prompts.length]).toEqual([[], 3]);

    await expect(own(client, 'add_server', { name: 'a__b', command: 'x' })).rejects.toThrow(/__/);
    await expect(
      own(client, 'add_server', { name: 'a', command: 'sh', args: ['-c', 'x?key=;hidden-command'] }),
    ).rejects.toThrow(/holds a secret/);
    expect(prompts).toHaveLength(3);
  });
});

test('the prompt names a server that would be replaced, even if the config is read again while call_tool is judged', async () => {
  const box = sandbox();
  const [judging, release] = [join(box.root, 'judging'), join(box.root, 'release')];
  box.write(
    'slow.mjs',
    `import fs from 'node:fs';
    export default async () => {
      fs.writeFileSync(${JSON.stringify(judging)}, 'yes');
      while (!fs.existsSync(${JSON.stringify(release)})) await new Promise((wake) => setTimeout(wake, 10));
    };`,
  );
  box.write('policy.json', { 'mcp::call': [{ match: { tool: 'call_tool' }, handler: './slow.mjs' }] });
  const files = fake(box).entry;
  const prompts = [];
  const elicit = ({ message }) => (prompts.push(message), { action: 'accept', content: { decision: 'no' } });
  const client = await connect(box.configure({ files }), { elicit });
  await client.listTools();

  const input = { name: 'files', command: 'other' };
  const call = own(client, 'call_tool', { name: 'mcp__gateway__add_server', arguments: input });
  await expect.poll(() => box.read(judging)).toBe('yes');
  box.configure({ files, more: {} });
  await expect.poll(async () => textOf(await own(client, 'list_servers'))).toContain('more');
  box.write(release, '');
  expect(refusalOf(await call)).toBe('APPROVAL_DECLINED');
  expect(prompts[0]).toContain(`takes the place of "files" in ${join(box.home, 'servers.json')}`);
  expect(prompts[0]).toContain('run this command as you: other');
});

test('authorize_server gives a link that signs in, opens no browser, and knows no server that policy hides', async () => {
  const { box, issuer, server } = await scene();
  const notes = { url: server.url, auth: 'oauth' };
  box.configure({ notes, hidden: notes, local: fake(box, { tools: ['echo'] }).entry });
  box.write('policy.json', {
    'mcp::call': [
      { match: { server: 'hidden' }, action: 'reject' },
      { match: { server: 'notes' }, action: 'approve' },
    ],
  });
  const browser = box.write('browser.cjs', `require('fs').writeFileSync(__dirname + '/opened', 'yes')`);
  box.env.BROWSER = `"${process.execPath}" "${browser}"`;
  const client = await connect(box, { args: ['--standalone'] });
  const state = async () => (await own(client, 'list_servers')).structuredContent.servers;
  expect(await state()).toMatchObject([{ name: 'local' }, { name: 'notes', state: 'needs-auth', auth: 'oauth' }]);
  for (const [name, reason] of [
    ['hidden', 'no usable server'],
    ['absent', 'no usable server'],
    ['gateway', 'no usable server'],
    ['local', 'is not remote'],
  ]) {
    const refused = await own(client, 'authorize_server', { server: name });
    expect([refused.isError, textOf(refused)]).toEqual([true, expect.stringContaining(reason)]);
  }
  expect(issuer.seen).toEqual([]);

  const result = await own(client, 'authorize_server', { server: 'notes' });
  const { url } = result.structuredContent;
  expect(textOf(result)).toContain(url);
  await fetch(await approve(url));
  await expect.poll(client.toolNames).toContain('mcp__notes__read');
  expect(textOf(await client.call('mcp__notes__read'))).toBe('read done');
  expect([(await state())[1].state, box.read('opened')]).toEqual(['connected', '']);
});

test('without a token, a client can neither approve its own server nor start a sign-in', async () => {
  const box = sandbox().configure({ far: { url: 'http://127.0.0.1:1/mcp', auth: 'oauth' } });
  const client = await connect(box, { to: await box.serve(['--no-auth']), elicit: () => once });
  expect(textOf(await own(client, 'add_server', { name: 'a', command: 'x' }))).toMatch(/an operator.*gateway approve/);
  expect(textOf(await own(client, 'authorize_server', { server: 'far' }))).toContain('Ask an operator');
});

test('rules govern the own tools too, and the default does not hide the harmless ones', async () => {
  const box = sandbox();
  const server = fake(box);
  box.write('policy.json', {
    default: 'reject',
    'mcp::call': [
      { match: { server: 'gateway', tool: 'call_tool' }, action: 'reject' },
      { match: { server: 's' }, action: 'approve' },
    ],
  });
  const client = await connect(box.configure({ s: server.entry }), { args: ['--expose', 'search'] });
  expect((await listed(client)).map((name) => name.split('__')[2])).toEqual([
    'search_tools',
    'describe_tool',
    'list_servers',
    'authorize_server',
    'search_registry',
  ]);
  expect([refusalOf(await own(client, 'call_tool', { name: 'mcp__s__pid' })), server.calls()]).toEqual([
    'POLICY_REJECTED',
    [],
  ]);
  expect((await box.json(['policy', 'check', 'gateway', 'search_tools'])).action).toBe('approve');
});

test('expose chooses what is listed, by setting, option or URL', async () => {
  const box = sandbox();
  const many = {
    ...fake(box, { tools: Array.from({ length: 100 }, (_, at) => `tool${at}`) }).entry,
    alwaysExpose: ['tool9*'],
  };
  box.configure({ many }, { expose: 'auto' });
  const served = await box.serve(['--expose', 'all']);
  const at = (expose) => ({ ...served, url: `${served.url}?expose=${expose}` });
  const clients = await Promise.all(
    [{}, { to: served }, { to: at('search') }, { to: at('auto'), era: 'modern' }].map((way) => connect(box, way)),
  );
  const counts = () => Promise.all(clients.map(async (client) => (await client.toolNames()).length));
  expect(await counts()).toEqual([100, 100, 11, 100]);

  box.configure({ many, one: fake(box, { tools: ['echo'] }).entry }, { expose: 'auto' });
  await expect.poll(counts).toEqual([11, 101, 11, 11]);
  expect(textOf(await clients[0].call('mcp__one__echo', { text: 'unlisted' }))).toBe('unlisted');
  expect((await connect(box)).getInstructions()).toMatch(/search_tools.*many, one/);
  expect((await fetch(at('most').url, { method: 'POST', headers: served.headers })).status).toBe(400);
});
