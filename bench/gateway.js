// The gateway as it is measured: with a token, a long policy, secrets to mask and the audit log. Each is checked afterwards.
import { existsSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import Sqlite from 'better-sqlite3';
import { Client } from './driver.js';
import { Program, script } from './processes.js';
import { adminApi, checkMasking, copyTemplate, templateFor } from './vault.js';

const TOKEN = 'bench-token-0123456789abcdef0123456789';
/** Twice the time within which the gateway promises to write a row. */
const AUDIT_DELAY_MS = 200;

/** Only the last rule approves the benchmark's calls, and without it they would be refused. */
export function policy(count) {
  const rules = Array.from({ length: count - 1 }, (_, at) => ({
    match: { server: at % 2 ? '*' : `server-${at}`, tool: `tool_${at}_*` },
    action: at % 3 ? 'approve' : 'reject',
  }));
  return { 'mcp::call': [...rules, { match: { server: ['echo', 'server-*'] }, action: 'approve' }] };
}

async function checkAudit(state, calls) {
  await sleep(AUDIT_DELAY_MS);
  const database = new Sqlite(join(state, 'gateway.db'), { readonly: true });
  try {
    const query = "select count(*) from audit where decision = 'approve' and outcome = 'ok'";
    const rows = database.prepare(query).pluck().get();
    if (rows !== calls) throw new Error(`The audit log has ${rows} rows for ${calls} calls.`);
  } finally {
    database.close();
  }
}

async function checkAuthentication(endpoint) {
  const outcome = await Client.open({ ...endpoint, era: 'legacy', token: 'wrong' }).then(
    (client) => {
      client.close();
      return 'a session';
    },
    (error) => error.message,
  );
  if (!outcome.startsWith('HTTP/1.1 401')) throw new Error(`A wrong token got ${outcome}.`);
}

/** A background gateway prints nothing. A link that started before it listens would start another. */
async function untilListening(program, state) {
  const run = join(state, 'run');
  const isListening = () => existsSync(run) && readdirSync(run).some((name) => /^control\.(?!lock)/.test(name));
  for (; !isListening(); await sleep(10)) program.assertRunning();
}

/** `mode` is `legacy` or `modern` for HTTP, and `link` or `standalone` for stdio. */
export async function startGateway(
  { servers, home, clients, rules, profile, nodeFlags, program = script('../dist/gateway.js') },
  mode,
) {
  const state = join(home, 'state');
  const template = await templateFor(program);
  if (!existsSync(state)) copyTemplate(template, state);
  // However many rounds are asked for, no row may be pruned before it is counted.
  const audit = { maxRows: 100_000_000 };
  // Several clients share each server's process, as they do through the bare relay.
  const defaults = clients > 1 ? { scope: 'workspace' } : {};
  const writeServers = (entries) =>
    writeFileSync(join(state, 'servers.json'), JSON.stringify({ servers: entries, defaults, audit }));
  writeServers(servers);
  writeFileSync(join(state, 'policy.json'), JSON.stringify(policy(rules)));

  const env = { GATEWAY_HOME: state, GATEWAY_KEY_STORE: 'file', MCP_AUTH_TOKEN: TOKEN };
  const command = (...args) => new Program([program, ...args], home, { env });
  const programs = [];
  const run = (...args) => {
    const flags = profile ? ['--cpu-prof', `--cpu-prof-dir=${profile}-${args[0]}`] : [];
    programs.push(new Program([...nodeFlags, ...flags, program, ...args], home, { env }));
    return programs.at(-1);
  };
  const endpoint = { prefix: 'mcp__echo__', token: TOKEN, era: mode === 'modern' ? 'modern' : 'legacy' };
  if (mode === 'link') {
    // A link would start this gateway by itself. Starting it here lets us measure and stop it.
    await untilListening(run('background'), state);
    endpoint.child = run('stdio').child;
  } else if (mode === 'standalone') endpoint.child = run('stdio', '--standalone').child;
  else endpoint.url = await run('serve', '--port', '0').firstLine();
  endpoint.transport = endpoint.child ? 'stdio' : 'http';

  async function check(client) {
    if (endpoint.transport === 'http') await checkAuthentication(endpoint);
    if (client) await checkMasking(client);
    await checkAudit(state, endpoint.calls);
    return endpoint.calls;
  }
  const api = endpoint.url && adminApi(endpoint.url, template.operatorToken);
  const openWindow = (own) => new Program([program, 'stdio'], home, { env: { ...env, ...own } });
  return { programs, endpoint, check, state, writeServers, command, api, openWindow };
}
