// Every measured gateway starts from a copy of one home, whose vault holds secrets that must be masked in each result.
import { hash } from 'node:crypto';
import { cpSync, mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Program } from './processes.js';

const PREFIXES = ['ghp_', 'sk-', 'xoxb-', 'AKIA', ''];

export const SECRETS = Array.from({ length: 50 }, (_, at) => ({
  name: `KEY_${at}`,
  value: PREFIXES[at % PREFIXES.length] + hash('sha256', String(at), 'base64url').slice(0, 20 + (at % 24)),
}));

/** By program, because an older build would refuse the store of a newer one. */
const templates = new Map();

/** Returns a function that makes requests of the admin API. It resolves with the response. */
export function adminApi(url, token) {
  const headers = { authorization: `Bearer ${token}`, 'content-type': 'application/json' };
  return async (path, body) => {
    const request = { method: body ? 'POST' : 'GET', headers, body: JSON.stringify(body) };
    const response = await fetch(new URL(path, url), request);
    if (!response.ok) throw new Error(`${path}: ${await response.text()}`);
    return response;
  };
}

async function makeTemplate(program) {
  const folder = mkdtempSync(join(tmpdir(), 'gateway-bench-'));
  process.on('exit', () => rmSync(folder, { recursive: true, force: true, maxRetries: 3 }));
  const state = join(folder, 'state');
  mkdirSync(state, { mode: 0o700 });
  const env = { GATEWAY_HOME: state, GATEWAY_KEY_STORE: 'file' };
  const run = (...args) => new Program([program, ...args], folder, { env });
  const operatorToken = await run('token', 'create', '--user', 'ops', '--operator').firstLine();
  const gateway = run('serve', '--port', '0');
  const api = adminApi(await gateway.firstLine(), operatorToken);
  for (const secret of SECRETS) await (await api('/api/secrets/set', secret)).text();
  await gateway.stop();
  return { state, operatorToken };
}

export function templateFor(program) {
  if (!templates.has(program)) templates.set(program, makeTemplate(program));
  return templates.get(program);
}

export function copyTemplate(template, state) {
  mkdirSync(state, { recursive: true, mode: 0o700 });
  cpSync(template.state, state, { recursive: true, filter: (path) => path !== join(template.state, 'run') });
}

export async function checkMasking(client) {
  const { name, value } = SECRETS.at(-1);
  await client.call('echo', JSON.stringify({ text: value }), `[gateway-masked-secret:${name}]`);
}
