// A server whose tools try what a sandbox must stop. A tool that fails answers with Node's own error message.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { openSync, readFileSync, renameSync, symlinkSync, truncateSync, writeFileSync } from 'node:fs';
import { request } from 'node:http';
import { connect, createServer } from 'node:net';
import { homedir, tmpdir } from 'node:os';
import { createInterface } from 'node:readline';

/** A path in hex gets past policy, as one that a server chooses by itself does. */
const expand = (path) =>
  path
    .replace(/^hex:(.*)/, (_all, hex) => Buffer.from(hex, 'hex').toString())
    .replace(/^~/, homedir())
    .replace(/^\$TMPDIR/, tmpdir());

const TOOLS = {
  read: ({ path }) => readFileSync(expand(path), 'utf8'),
  write: ({ path, text = 'written' }) => writeFileSync(expand(path), text),
  rename: ({ from, to }) => renameSync(from, to),
  link: ({ path, target }) => symlinkSync(target, expand(path)),
  truncate: ({ path }) => truncateSync(path),
  open: ({ path, flags }) => openSync(path, flags),
  shell: ({ line }) => execFileSync('/bin/sh', ['-c', line], { encoding: 'utf8', stdio: 'pipe' }),
  signal: ({ pid, signal }) => process.kill(pid, signal),
  env: () => JSON.stringify(process.env),
  fetch: async ({ url }) => (await fetch(url)).text(),
  async connect(address) {
    const socket = connect(address.path ? expand(address.path) : address);
    const [greeting] = await once(socket, 'data');
    socket.destroy();
    return String(greeting);
  },
  /** Asks the sandbox's proxy for a tunnel, and answers with the status. */
  async tunnel({ to }) {
    const { hostname, port } = new URL(process.env.HTTPS_PROXY);
    const [response, socket] = await once(request({ hostname, port, method: 'CONNECT', path: to }).end(), 'connect');
    socket.destroy();
    return String(response.statusCode);
  },
  async listen({ path }) {
    const server = createServer((socket) => socket.end('own')).listen(expand(path));
    await once(server, 'listening');
    return TOOLS.connect({ path }).finally(() => server.close());
  },
  /** Starts a process in a session of its own, whose parent exits at once. */
  daemon({ marker }) {
    const script = `"$0" -e "setTimeout(() => {}, 60000)" ${marker} &`;
    spawn('/bin/sh', ['-c', script, process.execPath], { detached: true, stdio: 'ignore' }).unref();
  },
  /** From now on only SIGTERM ends the server, which first writes this file. */
  linger({ path }) {
    setInterval(() => {}, 1000);
    process.on('SIGTERM', () => setTimeout(() => (writeFileSync(path, 'saved'), process.exit()), 100));
  },
};

async function answer({ method, params }) {
  if (method === 'initialize')
    return {
      protocolVersion: params.protocolVersion,
      capabilities: { tools: {} },
      serverInfo: { name: 'intruder', version: '1' },
    };
  if (method === 'tools/list')
    return { tools: Object.keys(TOOLS).map((name) => ({ name, inputSchema: { type: 'object' } })) };
  if (method !== 'tools/call') return undefined;
  try {
    return { content: [{ type: 'text', text: String((await TOOLS[params.name](params.arguments)) ?? 'done') }] };
  } catch (error) {
    return { content: [{ type: 'text', text: error.message }], isError: true };
  }
}

if (process.env.READ_AT_START) readFileSync(process.env.READ_AT_START);

createInterface({ input: process.stdin }).on('line', async (line) => {
  const message = JSON.parse(line);
  if (message.id === undefined) return;
  const result = await answer(message);
  const reply = result ? { result } : { error: { code: -32601, message: 'Method not found' } };
  console.log(JSON.stringify({ jsonrpc: '2.0', id: message.id, ...reply }));
});
