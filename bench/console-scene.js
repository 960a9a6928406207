// A gateway of a given size for the console's benchmark: its servers' tools are discovered, and its log is full.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { Program, script } from './processes.js';

const VERBS = ['create', 'list', 'read', 'update', 'delete'];
const NOUNS = ['issue', 'invoice', 'branch', 'message', 'page', 'record', 'alert', 'bucket', 'ticket', 'calendar'];
const TOOLS_EACH = VERBS.length * NOUNS.length;
const DAY_MS = 86_400_000;

export const SIZES = {
  small: { servers: 2, rows: 1000, waiting: 1 },
  large: { servers: 100, rows: 1_000_000, waiting: 100 },
};

const TOOLS = NOUNS.flatMap((noun) =>
  VERBS.map((verb) => ({
    name: `${verb}_${noun}`,
    description: `${verb} one ${noun} of the account, and answer with its fields. `.repeat(4),
    inputSchema: { type: 'object', properties: { id: { type: 'string', description: `Which ${noun}.` } } },
  })),
);

export function policyFor(action) {
  const rules = [
    { match: { tool: 'delete_*' }, action: 'ask', approver: 'operator' },
    { match: { tool: 'update_*', args: { id: 'draft-*' } }, action: 'approve' },
    { match: { tool: ['read_*', 'list_*'] }, action },
  ];
  return JSON.stringify({ 'mcp::call': rules }, null, 2);
}

/**
 * All rows are in the last day, the longest period that the plots cover. Only the oldest row belongs to the user
 * `rare`.
 */
export function fillLog(file, { servers, rows }) {
  const database = new Sqlite(file);
  database.exec(`
    with recursive counter(n) as (select 0 union all select n + 1 from counter where n < ${rows - 1})
    insert into audit (time, duration, user_name, teams, client, kind, server, tool, arguments, decision, rule, outcome, token)
    select ${Date.now() - DAY_MS} + n * ${DAY_MS} / ${rows}, 1 + n * 7919 % 400, iif(n = 0, 'rare', 'member-' || (n % 23)), 'web',
      'editor', 'call', 'server-' || (n % ${servers}), iif(n % 3, 'read_issue', 'list_page'),
      '{"id":"' || hex(randomblob(40)) || '"}', 'approve', 'policy.json:3', iif(n % 97, 'ok', 'error'), 'token-' || (n % 23)
    from counter`);
  database.close();
}

export async function startScene(home, size) {
  mkdirSync(join(home, 'teams'), { recursive: true, mode: 0o700 });
  const write = (name, text) => writeFileSync(join(home, name), text);
  const entry = { command: process.execPath, args: [script('catalog-server.js'), join(home, 'tools.json')] };
  const servers = Object.fromEntries(Array.from({ length: size.servers }, (_, at) => [`server-${at}`, entry]));
  write('tools.json', JSON.stringify(TOOLS));
  write(
    'servers.json',
    JSON.stringify({ servers, defaults: { idleTimeout: '1s', sandbox: false }, audit: { maxRows: 2 * size.rows } }),
  );
  write('policy.json', policyFor('approve'));
  write('teams/web.json', JSON.stringify({ 'mcp::call': [{ match: { tool: '*_invoice' }, action: 'reject' }] }));

  const env = { GATEWAY_HOME: home, GATEWAY_KEY_STORE: 'file' };
  const run = (...args) => new Program([script('../dist/gateway.js'), ...args], home, { env });
  const token = await run('token', 'create', '--user', 'ops', '--operator').firstLine();
  const gateway = run('serve', '--port', '0');
  const { origin } = new URL(await gateway.firstLine());
  const api = async (path, body) => {
    const headers = { authorization: `Bearer ${token}`, 'content-type': 'application/json' };
    const response = await fetch(origin + path, { method: body ? 'POST' : 'GET', headers, body: JSON.stringify(body) });
    if (!response.ok) throw new Error(`${path}: ${await response.text()}`);
    return response.json();
  };

  const tools = size.servers * TOOLS_EACH;
  for (let tries = 0; (await api('/api/tools')).length < tools; tries++)
    if (tries === 20) throw new Error('The servers did not list their tools.');
  fillLog(join(home, 'gateway.db'), size);
  for (let at = 0; at < size.waiting; at++)
    await api('/api/call', { name: 'mcp__server-0__delete_page', arguments: JSON.stringify({ id: `page-${at}` }) });
  return { ...size, tools, origin, token, pid: gateway.child.pid };
}
