// Starts what is measured: the bare relay, and the gateway with a token and a policy of 200 rules.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';

const script = (path) => fileURLToPath(new URL(path, import.meta.url));
const TOKEN = 'bench-token-0123456789abcdef0123456789';

async function start(args, options) {
  const child = spawn(process.execPath, args, { ...options, stdio: ['ignore', 'pipe', 'ignore'] });
  const exited = once(child, 'exit');
  const failed = exited.then(([code]) => Promise.reject(new Error(`${args.join(' ')} exited with ${code}.`)));
  const [url] = await Promise.race([once(createInterface({ input: child.stdout }), 'line'), failed]);
  return { url, stop: () => (child.kill(), exited) };
}

/** The rule that approves the benchmark's calls is the last. */
function policy() {
  const rules = Array.from({ length: 199 }, (_, at) => ({
    match: { server: at % 2 ? '*' : `server-${at}`, tool: `tool_${at}_*` },
    action: at % 3 ? 'approve' : 'reject',
  }));
  return { 'mcp::call': [...rules, { match: { server: 'echo' }, action: 'approve' }] };
}

export async function startSubjects() {
  const home = mkdtempSync(join(tmpdir(), 'gateway-bench-'));
  const servers = { echo: { command: process.execPath, args: [script('echo-server.js')] } };
  writeFileSync(join(home, 'servers.json'), JSON.stringify({ servers }));
  writeFileSync(join(home, 'policy.json'), JSON.stringify(policy()));
  const env = { ...process.env, GATEWAY_HOME: home, MCP_AUTH_TOKEN: TOKEN };
  const bare = await start([script('bare-relay.js'), script('echo-server.js')]);
  const gateway = await start([script('../dist/gateway.js'), 'serve', '--port', '0'], { env, cwd: home });
  const throughGateway = { url: gateway.url, token: TOKEN, prefix: 'mcp__echo__' };
  return {
    subjects: [
      { name: 'bare relay', url: bare.url, token: TOKEN, era: 'none' },
      { name: 'gateway, legacy client', ...throughGateway, era: 'legacy' },
      { name: 'gateway, modern client', ...throughGateway, era: 'modern' },
    ],
    async stop() {
      await Promise.all([bare.stop(), gateway.stop()]);
      rmSync(home, { recursive: true, force: true });
    },
  };
}
