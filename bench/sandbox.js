// What a sandbox adds to a server's start and to its memory, and what masking adds to a large result.
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { buildSync } from 'esbuild';
import { payload } from './payload.js';
import { median } from './statistics.js';

const ROUNDS = 15;
const SERVER = resolve('node_modules/@modelcontextprotocol/server-memory/dist/index.js');
const INITIALIZE = { protocolVersion: '2025-11-25', capabilities: {}, clientInfo: { name: 'bench', version: '1' } };

const outfile = resolve('dist/bench-sandbox.mjs');
const contents = ['sandbox/sandbox', 'sandbox/mechanism', 'children', 'secrets', 'process-table']
  .map((name) => `export * from './system/${name}.ts';`)
  .join('');
buildSync({
  stdin: { contents, resolveDir: '.' },
  outfile,
  bundle: true,
  platform: 'node',
  format: 'esm',
  packages: 'external',
});
const { ChildProcesses, findMechanism, listProcesses, Sandbox, Secrets } = await import(pathToFileURL(outfile));
rmSync(outfile);

const folder = mkdtempSync(join(tmpdir(), 'gateway-bench-'));
const children = new ChildProcesses(join(folder, 'children'));

async function treeOf(pid) {
  const all = await listProcesses();
  const below = (parent) => [parent, ...all.filter((one) => one.parent === parent).flatMap((one) => below(one.pid))];
  return all.some((one) => one.pid === pid) ? below(pid) : [];
}

const pssOf = (pid) => Number(/^Pss: +(\d+)/m.exec(readFileSync(`/proc/${pid}/smaps_rollup`, 'utf8'))[1]) / 1024;

/** From the decision to start the official memory server to its first answer. */
async function start({ mechanism, network }) {
  const began = performance.now();
  const plain = { command: process.execPath, args: [SERVER], cwd: folder, env: {} };
  const request = {
    ...plain,
    file: plain.command,
    inherited: {},
    grants: { read: [], write: [], network },
    ownFolders: { read: [], write: [] },
    protectedPaths: { hidden: [], readOnly: [] },
    home: join(folder, 'home'),
  };
  const { sandbox, command } = mechanism ? await Sandbox.prepare(request, () => {}, mechanism) : { command: plain };
  const child = children.start(command);
  sandbox?.attach(child);
  child.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'initialize', params: INITIALIZE })}\n`);
  await once(child.stdout, 'data');
  const time = performance.now() - began;
  const pids = await treeOf(child.pid);
  const memory = pids.reduce((sum, pid) => sum + pssOf(pid), 0);
  await sandbox?.stop(child);
  await children.end(child);
  await sandbox?.close();
  const left = (await Promise.all(pids.map(treeOf))).flat().length;
  return { time, memory, processes: pids.length, left };
}

const found = await findMechanism({ network: ['example.com'] });
const subjects = {
  unconfined: {},
  'bubblewrap, with a list of hosts': { mechanism: found, network: ['example.com'] },
  'bubblewrap, with the whole network': { mechanism: found, network: 'all' },
  Landlock: { mechanism: { ...found, name: 'Landlock' }, network: 'all' },
};
const runs = Object.fromEntries(Object.keys(subjects).map((name) => [name, []]));
for (let round = 0; round < ROUNDS; round++)
  for (const [name, subject] of Object.entries(subjects)) runs[name].push(await start(subject));
rmSync(folder, { recursive: true });

const middle = (name, key) => median(runs[name].map((run) => run[key]));
console.table(
  Object.keys(subjects).map((name) => ({
    name,
    'start, ms': Math.round(middle(name, 'time')),
    'added, ms': Math.round(middle(name, 'time') - middle('unconfined', 'time')),
    ratio: (middle(name, 'time') / middle('unconfined', 'time')).toFixed(2),
    'added PSS, MiB': (middle(name, 'memory') - middle('unconfined', 'memory')).toFixed(1),
    processes: middle(name, 'processes'),
    'left after stopping': Math.max(...runs[name].map(({ left }) => left)),
  })),
);

const secrets = new Secrets();
for (let at = 0; at < 50; at++) secrets.addCredential(randomBytes(12 + at).toString('base64'), `SECRET_${at}`);
const { json } = payload(8 * 1024 * 1024);
const timeOf = (work) =>
  median(
    Array.from({ length: ROUNDS }, () => {
      const began = performance.now();
      work();
      return performance.now() - began;
    }),
  );
const [masking, parsing] = [timeOf(() => secrets.maskJson(json)), timeOf(() => JSON.parse(json))];
console.log(
  `Looking for 50 secrets in 8 MiB: ${masking.toFixed(1)} ms, ${(masking / parsing).toFixed(2)} of parsing it.`,
);
