// Starts the fixture on loopback HTTP, either by itself or as a stdio server behind a real gateway.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, existsSync, mkdirSync, openSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';

const FIXTURE = join(import.meta.dirname, 'fixture', 'server.js');
const GATEWAY = join(import.meta.dirname, '..', 'dist', 'gateway.js');
const START_LIMIT_MS = 30_000;
const STOP_LIMIT_MS = 10_000;

export function startFixture(era, directory) {
  return startListening('fixture', [FIXTURE, '--era', era, '--http'], {}, directory);
}

export async function startBehindGateway(era, directory) {
  if (!existsSync(GATEWAY)) throw new Error('The gateway is not built. Run "npm run build" first.');
  const home = join(directory, 'home');
  mkdirSync(home, { mode: 0o700 });
  const write = (name, value) => writeFileSync(join(home, name), JSON.stringify(value), { mode: 0o600 });
  write('servers.json', { servers: { fixture: { command: process.execPath, args: [FIXTURE, '--era', era] } } });
  write('policy.json', { 'mcp::call': [{ match: { server: 'fixture' }, action: 'approve' }] });

  const args = [GATEWAY, 'serve', '--port', '0', '--no-auth'];
  const { url, stop } = await startListening('gateway', args, { GATEWAY_HOME: home }, directory);
  // Scenarios call tools by fixed names, which only the per-server endpoint keeps.
  return { url: new URL('/servers/fixture/mcp', url).href, stop };
}

async function startListening(name, args, environment, directory) {
  const logPath = join(directory, `${name}.log`);
  const log = openSync(logPath, 'w');
  const child = spawn(process.execPath, args, {
    env: { ...process.env, ...environment },
    stdio: ['ignore', 'pipe', log],
  });
  closeSync(log);
  const exited = once(child, 'exit');

  async function stop() {
    child.kill();
    const deadline = setTimeout(() => child.kill('SIGKILL'), STOP_LIMIT_MS);
    await exited;
    clearTimeout(deadline);
  }

  const url = await readUrl(child.stdout);
  if (url) return { url, stop };
  await stop();
  throw new Error(`The ${name} printed no URL. Its log, ${logPath}:\n${readFileSync(logPath, 'utf8')}`);
}

function readUrl(stdout) {
  return new Promise((resolve) => {
    setTimeout(resolve, START_LIMIT_MS).unref();
    createInterface({ input: stdout })
      .on('close', resolve)
      .on('line', (line) => {
        const match = /http:\/\/127\.0\.0\.1:\d+\/mcp/.exec(line);
        if (match) resolve(match[0]);
      });
  });
}
