import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { textOf } from './clients.ts';
import { NpmRegistry } from './npm-registry.js';

/** A server with no dependencies. It keeps a note beside its own code, as the memory server keeps its graph. */
function serverSource(version, tools) {
  return `#!/usr/bin/env node
const fs = require('node:fs');
const note = __dirname + '/note.txt';
const tools = ${JSON.stringify(tools)};
const calls = {
  about: () => JSON.stringify({ version: '${version}', args: process.argv.slice(2), cwd: process.cwd(), folder: __dirname, parent: process.ppid, env: process.env }),
  write: ({ text }) => (fs.writeFileSync(note + '.new', text), fs.renameSync(note + '.new', note), 'written'),
  // The path comes in pieces, because the policy would ask about a path in the gateway's home.
  read({ pieces = ['note.txt'] }) {
    const path = require('node:path').resolve(__dirname, pieces.join('/'));
    return fs.existsSync(path) ? fs.readFileSync(path, 'utf8') : 'nothing';
  },
  async writeAfter({ started, gate, text }) {
    fs.writeFileSync(started, 'yes');
    while (!fs.existsSync(gate)) await new Promise((wake) => setTimeout(wake, 10));
    return calls.write({ text }) && '${version}';
  },
};
const methods = {
  initialize: ({ protocolVersion }) => ({ protocolVersion, capabilities: { tools: {} }, serverInfo: { name: 'notes', version: '${version}' } }),
  'tools/list': () => ({ tools: Object.entries(tools).map(([name, description]) => ({ name, description, inputSchema: { type: 'object' } })) }),
  'tools/call': async ({ name, arguments: args = {} }) => ({ content: [{ type: 'text', text: await calls[name](args) }] }),
};
require('node:readline').createInterface({ input: process.stdin }).on('line', async (line) => {
  const { id, method, params } = JSON.parse(line);
  const reply = methods[method] ? { result: await methods[method](params) } : { error: { code: -32601, message: 'No.' } };
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: '2.0', id, ...reply }));
});
`;
}

export const NOTE_TOOLS = { about: 'About.', write: 'Writes.', read: 'Reads.', writeAfter: 'Writes later.' };

/** Starts an npm registry, and makes it the sandbox user's own. `release` publishes a version of the server above. */
export async function npmRegistryFor(box) {
  const registry = await NpmRegistry.start();
  box.onClose(() => registry.close());
  box.write(join(box.userHome, '.npmrc'), `registry=${registry.url}\nupdate-notifier=false\n`);
  const release = (version, { name = 'notes-mcp', tools = NOTE_TOOLS, manifest, files, ...options } = {}) =>
    registry.publish(
      { name, version, bin: { notes: 'lib/server.js' }, ...manifest },
      { 'lib/server.js': serverSource(version, tools), ...files },
      options,
    );
  return Object.assign(registry, { release });
}

export const npx = (...args) => ({ command: 'npx', args: ['-y', ...args] });

export async function about(client, server = 'notes') {
  const text = textOf(await client.call(`mcp__${server}__about`));
  if (!text.startsWith('{')) throw new Error(text);
  return JSON.parse(text);
}

/** The files with this name among the gateway's installed packages. */
export function installedFiles(box, name) {
  return readdirSync(box.home, { recursive: true }).filter(
    (path) => path.startsWith('packages') && path.endsWith(name),
  );
}
