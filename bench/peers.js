// Other gateways from npm: installed on demand, and started with their logging and extras off where they allow it.
import { once } from 'node:events';
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { createServer } from 'node:net';
import { basename, join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import crossSpawn from 'cross-spawn';
import { isConfined } from './confinement.js';
import { Program, script } from './processes.js';

const FOLDER = script('peers');
const readJson = (...path) => JSON.parse(readFileSync(resolve(FOLDER, ...path), 'utf8'));

const PACKAGES = readJson('package.json').dependencies;

/** 1MCP is not pinned here. It is measured if this names the folder of an installed copy of `@1mcp/agent`. */
const ONE_MCP = process.env.BENCH_1MCP && resolve(process.env.BENCH_1MCP);

/** Their versions, by name without the npm scope. One that is absent has none. */
export const PEERS = {
  '1mcp': ONE_MCP ? readJson(ONE_MCP, 'package.json').version : undefined,
  ...Object.fromEntries(Object.entries(PACKAGES).map(([name, version]) => [basename(name), version])),
};

export function installPeers() {
  const isInstalled = ([name, version]) =>
    existsSync(join(FOLDER, 'node_modules', name, 'package.json')) &&
    readJson('node_modules', name, 'package.json').version === version;
  if (!Object.entries(PACKAGES).every(isInstalled)) runInstall();
  // No install script runs, so this addon is not built. Without it, my-cool-proxy finds the repository's own copy.
  rmSync(join(FOLDER, 'node_modules', 'better-sqlite3'), { recursive: true, force: true });
}

function runInstall() {
  console.error(`Installing ${Object.keys(PACKAGES).join(', ')}`);
  const { status } = crossSpawn.sync('npm', ['ci', '--ignore-scripts', '--no-audit', '--no-fund', '--loglevel=error'], {
    cwd: FOLDER,
    stdio: ['ignore', process.stderr, 'inherit'],
  });
  if (status !== 0) throw new Error(`Could not install the peers. Run "npm ci" in ${FOLDER} to see why.`);
}

async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

function requireConfinement(name) {
  if (!isConfined()) throw new Error(`${name} runs only in a network namespace.`);
}

async function startPeer(name, args, home, transport, path, prefix) {
  requireConfinement(name);
  const port = await freePort();
  const bin = join(FOLDER, 'node_modules', name, readJson('node_modules', name, 'package.json').bin[name]);
  const program = new Program([bin, '--port', String(port), ...args], home, { stdout: 'ignore' });
  return {
    programs: [program],
    endpoint: { transport, url: `http://127.0.0.1:${port}${path}`, era: 'legacy', prefix },
  };
}

export async function startMcpHub({ servers, home }) {
  // mcp-hub fetches its marketplace at start, unless the cache is fresh and has an entry.
  const cache = join(home, '.local', 'share', 'mcp-hub', 'cache');
  const registry = { version: '1', generatedAt: Date.now(), totalServers: 1, servers: [{ id: 'none', name: 'none' }] };
  mkdirSync(cache, { recursive: true });
  writeFileSync(
    join(cache, 'registry.json'),
    JSON.stringify({ registry, lastFetchedAt: Date.now(), serverDocumentation: {} }),
  );
  const config = join(home, 'servers.json');
  writeFileSync(config, JSON.stringify({ mcpServers: servers }));
  const hub = await startPeer('mcp-hub', ['--config', config], home, 'sse', '/mcp', 'echo__');
  return { ...hub, startsEveryServer: true };
}

/** `mode` is `http`, `stdio`, or `proxy` for its own stdio program in front of its HTTP server. */
export async function startOneMcp({ servers, home }, mode) {
  requireConfinement('1mcp');
  const [port, config] = [await freePort(), join(home, 'mcp.json')];
  writeFileSync(config, JSON.stringify({ mcpServers: servers }));
  const bin = join(ONE_MCP, readJson(ONE_MCP, 'package.json').bin['1mcp']);
  const run = (...args) => new Program([bin, ...args, '--config', config, '--log-level', 'error'], home);
  const url = `http://127.0.0.1:${port}/mcp`;
  const common = { era: 'legacy', prefix: 'echo_1mcp_' };
  const openWindow = () => (mode === 'proxy' ? run('proxy', '--url', url) : run('serve', '--transport', 'stdio'));
  const programs = mode === 'stdio' ? [] : [run('serve', '--host', '127.0.0.1', '--port', String(port))];
  if (mode === 'http') return { programs, endpoint: { transport: 'http', url, ...common }, startsEveryServer: true };
  const isUp = () => fetch(new URL('/health', url)).then(Boolean, () => false);
  if (mode === 'proxy') for (; !(await isUp()); await sleep(50)) programs[0].assertRunning();
  programs.push(openWindow());
  return { programs, endpoint: { transport: 'stdio', child: programs.at(-1).child, ...common }, openWindow };
}

export function startMcpProxy({ servers: { echo }, home }, transport) {
  const args = ['--host', '127.0.0.1', '--no-eventStore', '--', echo.command, ...echo.args];
  return startPeer('mcp-proxy', args, home, transport, transport === 'sse' ? '/sse' : '/mcp');
}

/** Its Go program is started without the Node launcher around it, so that the CPU time is that of the right process. */
export async function startSlopMcp({ servers, home }, transport) {
  requireConfinement('slop-mcp');
  const command = createRequire(join(FOLDER, 'package.json'))('@standardbeagle/slop-mcp').getBinaryPath();
  const quoted = (words) => words.map((word) => JSON.stringify(word)).join(' ');
  const entries = Object.entries(servers).map(
    ([name, entry]) => `mcp "${name}" {\n  command ${quoted([entry.command])}\n  args ${quoted(entry.args)}\n}\n`,
  );
  writeFileSync(join(home, '.slop-mcp.kdl'), entries.join(''));
  const port = transport === 'stdio' ? undefined : await freePort();
  const openWindow = () => new Program(['serve', ...(port ? ['--port', String(port)] : [])], home, { command });
  const program = openWindow();
  const address = port ? { url: `http://127.0.0.1:${port}/` } : { child: program.child };
  const wrapCall = (tool, args) => ['execute_tool', `{"mcp_name":"echo","tool_name":"${tool}","parameters":${args}}`];
  return { programs: [program], endpoint: { transport, ...address, era: 'legacy', wrapCall }, openWindow };
}

/** It runs a Lua script for each call, and refuses a tool whose details the client has not read. */
export async function startMyCoolProxy({ servers, home }, transport) {
  requireConfinement('my-cool-proxy');
  const [port, file] = [await freePort(), join(home, 'config.json')];
  const mcpClients = Object.fromEntries(
    Object.entries(servers).map(([name, one]) => [name, { type: 'stdio', ...one }]),
  );
  const logging = { console: { level: 'fatal' }, file: { level: 'fatal' } };
  const config = { transport, port, host: '127.0.0.1', mcpClients, logging, resultSizeThreshold: 0 };
  writeFileSync(file, JSON.stringify(config));
  const bin = join(FOLDER, 'node_modules', '@karashiiro', 'my-cool-proxy', 'bin', 'my-cool-proxy.mjs');
  const openWindow = () => new Program([bin], home, { env: { CONFIG_PATH: file } });
  const program = openWindow();
  const address = transport === 'stdio' ? { child: program.child } : { url: `http://127.0.0.1:${port}/mcp` };
  const wrapCall = (tool, args) => {
    const table = args.replace(/^\{"(\w+)":/, '{$1=');
    return ['execute', JSON.stringify({ script: `result(echo.${tool}(${table}):await())` })];
  };
  const firstCalls = ['echo', 'large'].map((tool) => ['tool-details', { luaServerName: 'echo', luaToolName: tool }]);
  return { programs: [program], endpoint: { transport, ...address, era: 'legacy', wrapCall, firstCalls }, openWindow };
}

export function startSupergateway({ servers: { echo }, home }, transport) {
  const words = [echo.command, ...echo.args].map((word) => `'${word.replaceAll("'", `'\\''`)}'`);
  const output = transport === 'sse' ? ['sse'] : ['streamableHttp', '--stateful'];
  const args = ['--stdio', `exec ${words.join(' ')}`, '--logLevel', 'none', '--outputTransport', ...output];
  return startPeer('supergateway', args, home, transport, transport === 'sse' ? '/sse' : '/mcp');
}
