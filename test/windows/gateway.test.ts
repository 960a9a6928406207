// The link, the pipe, path rules, editors' files and the vault on Windows. `npm run test:wine` runs this on Linux.
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { connect as connectTo, createServer } from 'node:net';
import { join } from 'node:path';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { describe, expect, test } from 'vitest';
import { connect, refusalOf, textOf } from '../support/clients.ts';
import { sandbox } from '../support/sandbox.ts';
import { fake, faulty, official } from '../support/servers.ts';
import { throughBatchFile } from './batch-file.ts';

const gatewayOf = (box) => box.json(['status']);
const pipeOf = (box) => box.read('run/control.pipe').split('\n')[0];
const echo = async (client, text) => textOf(await client.call('mcp__s__echo', { text }));

describe.runIf(process.platform === 'win32')('on Windows', () => {
  test('editors share one background gateway, and carry on when it is killed', async () => {
    const box = sandbox();
    box.configure({ s: fake(box).entry });
    const [legacy, modern] = await Promise.all([connect(box), connect(box, { era: 'modern' })]);
    expect([await echo(legacy, 'héllo 😀'), await echo(modern, 'b')]).toEqual(['héllo 😀', 'b']);
    const first = await gatewayOf(box);
    expect(first).toMatchObject({ running: true, mode: 'background' });

    process.kill(first.pid);
    await expect.poll(() => gatewayOf(box)).toSatisfy(({ running, pid }) => running && pid !== first.pid);
    expect([await echo(legacy, 'c'), await echo(modern, 'd')]).toEqual(['c', 'd']);
  });

  test('`serve` takes over from the background gateway, and `stop` ends it', async () => {
    const box = sandbox();
    box.configure({ s: fake(box).entry });
    const editor = await connect(box);
    await echo(editor, 'a');
    const served = await box.serve();
    expect(await echo(await connect(box, { to: served }), 'over HTTP')).toBe('over HTTP');
    expect(await echo(editor, 'over the pipe')).toBe('over the pipe');
    await editor.close();
    expect(await box.run(['stop'])).toMatchObject({ code: 0 });
    expect([await served.child.exited, pipeOf(box)]).toEqual([0, '']);
  });

  test("whoever takes a dead gateway's pipe learns nothing, and cannot keep the next gateway from starting", async () => {
    const box = sandbox();
    box.configure({ s: fake(box).entry });
    const { child } = await box.serve();
    const taken = pipeOf(box);
    child.kill();
    await child.exited;

    const heard = [];
    const impostor = createServer((socket) => {
      socket.on('error', () => {}).write(Buffer.alloc(32));
      socket.on('data', (chunk) => (heard.push(chunk), socket.write(Buffer.alloc(32))));
    });
    await once(impostor.listen(taken), 'listening');
    box.onClose(() => void impostor.close());

    expect(await gatewayOf(box)).toMatchObject({ running: false });
    expect(await echo(await connect(box), 'private')).toBe('private');
    expect(pipeOf(box)).not.toBe(taken);
    // Each connection sent its part of the handshake, and nothing more.
    expect(new Set(heard.map(({ length }) => length))).toEqual(new Set([64]));
  });

  test('a client that knows only the name of the pipe is not served', async () => {
    const box = sandbox().configure({});
    await box.serve();
    const socket = connectTo(pipeOf(box)).on('error', () => {});
    const heard = [];
    socket.on('data', (chunk) => heard.push(chunk));
    socket.write('POST /api/stop HTTP/1.1\r\nhost: gateway\r\nconnection: close\r\ncontent-length: 0\r\n\r\n');
    await new Promise((closed) => socket.on('close', closed));
    expect(Buffer.concat(heard).includes('HTTP/1.1')).toBe(false);
    expect(await gatewayOf(box)).toMatchObject({ running: true });
  });

  test('path rules hold for the spellings that Windows accepts', async () => {
    const box = sandbox();
    const note = box.write(join(box.workspace, 'note.txt'), 'public');
    const secret = box.write(join(box.workspace, 'Private Notes/key.txt'), 'secret');
    const outside = box.write(join(box.root, 'outside.txt'), 'outside');
    const rule = (within, action) => ({ match: { args: { path: { within } } }, action });
    box.write('policy.json', {
      'mcp::call': [rule('${workspaceFolder}/Private Notes', 'reject'), rule('${workspaceFolder}', 'approve')],
    });
    box.configure({ files: official('filesystem', box.root) }, { limits: { discoveryWait: '50s' } });
    const client = await connect(box);
    const read = async (path) => {
      const result = await client.call('mcp__files__read_text_file', { path });
      return refusalOf(result) ?? textOf(result);
    };
    for (const path of [note, note.replaceAll('\\', '/')]) expect(await read(path), path).toBe('public');
    const denied = await read(secret);
    expect(denied).toMatch(/^POLICY_/);
    const spellings = [
      secret.toUpperCase(),
      secret.replaceAll('\\', '/'),
      `\\\\?\\${secret}`,
      secret.replace('Notes', 'Notes.'),
      `${secret}::$DATA`,
      secret.slice(2),
    ];
    for (const path of spellings) expect(await read(path), path).toBe(denied);
    for (const path of [outside, `${box.workspace}\\..\\outside.txt`])
      expect(await read(path), path).toBe('APPROVAL_REQUIRED');
  });

  test('import and install put the gateway into an editor, and uninstall gives back every byte', async () => {
    const box = sandbox().configure({});
    box.env.APPDATA = join(box.userHome, 'AppData/Roaming');
    const entry = throughBatchFile(box, faulty(box).entry);
    entry.env.API_TOKEN = 'a-token-that-is-long-enough';
    // As Notepad saves it.
    const original = `\uFEFF${JSON.stringify({ mcpServers: { s: entry } }, null, 2).replaceAll('\n', '\r\n')}\r\n`;
    const file = box.write(join(box.env.APPDATA, 'Claude/claude_desktop_config.json'), original);

    expect(await box.run(['import', '--yes'])).toMatchObject({ code: 0 });
    expect(box.read('servers.json')).not.toContain(entry.env.API_TOKEN);
    expect(await box.run(['install', 'claude-desktop', '--yes'])).toMatchObject({ code: 0 });
    const { mcpServers } = JSON.parse(box.read(file).replace('\uFEFF', ''));
    // Claude Desktop's rules cannot be read, so the server keeps its name and is started through the gateway.
    expect(mcpServers.s.args).toEqual(expect.arrayContaining(['stdio', '--server', 's']));

    const editor = new Client({ name: 'editor', version: '1' });
    box.onClose(() => editor.close());
    await editor.connect(new StdioClientTransport({ ...mcpServers.s, cwd: box.workspace, stderr: 'ignore' }));
    expect(JSON.parse(textOf(await editor.callTool({ name: 'surroundings' }))).env).toHaveProperty('API_TOKEN');

    expect(await box.run(['uninstall', 'claude-desktop', '--yes'])).toMatchObject({ code: 0 });
    expect(readFileSync(file, 'utf8')).toBe(original);
  });

  // On real Windows this would write to the Credential Manager of whoever runs the tests.
  test.runIf(process.env.UNDER_WINE || process.env.CI)("the vault's key goes in Credential Manager", async () => {
    const box = sandbox();
    delete box.env.GATEWAY_KEY_STORE;
    const server = faulty(box);
    box.configure({ s: { ...server.entry, env: { WORD: '${secret:WORD}' } } });
    expect(await box.run(['secret', 'set', 'WORD'], { input: 'a stored word\r\n' })).toMatchObject({ code: 0 });
    expect(existsSync(join(box.home, 'vault.key'))).toBe(false);
    expect(JSON.parse(textOf(await (await connect(box)).call('mcp__s__surroundings'))).env).toHaveProperty('WORD');
  });
});
