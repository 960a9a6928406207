import { rmSync } from 'node:fs';
import Sqlite from 'better-sqlite3';
import { call, fileIssue } from './calls.js';
import { linesOf } from './home.js';
import { REPO, SERVERS } from './scene.js';
import { eventually, until } from './until.js';

/** What the servers, the store, GitHub and the system say happened, as opposed to what the clients were told. */

/** Empties the ledger as it reads it. */
function takeLedger({ home }) {
  const entries = linesOf(home.path('ledger/ledger.jsonl')).map((line) => JSON.parse(line));
  rmSync(home.path('ledger/ledger.jsonl'), { force: true });
  return entries;
}

/** The check for damage reads every page, so it is left to the end of a run. */
function readStore({ home }, isEnd, afterAuditId = 0) {
  const database = new Sqlite(home.path('home/gateway.db'), { fileMustExist: true });
  try {
    const nonce = "coalesce(arguments ->> 'nonce', arguments ->> 'title')";
    return {
      audit: database
        .prepare(
          `select id, ${nonce} as nonce, user_name as user, outcome from audit where id > ? and kind != 'admin' order by id`,
        )
        .all(afterAuditId),
      storedApprovals: database.prepare('select id, state from approvals').all(),
      ...(isEnd && { integrity: database.pragma('quick_check', { simple: true }) }),
    };
  } finally {
    database.close();
  }
}

/** The titles at GitHub, once the outbox has had its time to send what was acknowledged. */
async function readIssues({ github, record }) {
  const titles = () => github.repo(REPO).issues.map(({ title }) => title);
  const promised = record.calls.filter(({ kind, outcome }) => kind === 'colony' && outcome === 'ok');
  await eventually(() => promised.every(({ nonce }) => titles().includes(nonce)));
  return titles();
}

async function tryTokens(scene) {
  for (const [at, token] of scene.record.tokens.entries()) {
    const client = scene.httpClient(`holder-${'h'.repeat(at)}`, token.user, 'modern', token.token);
    const plan = { kind: 'visit', server: 'edited', expected: ['ok', 'HTTP 401'] };
    token.works = (await call(scene, client, plan)).made.outcome === 'ok';
  }
}

async function lasting(list) {
  await eventually(async () => (await list()).length === 0, 200);
  return (await list()).map(({ pid, local, command }) => `${pid} ${local ?? command}`);
}

/** Finds servers and sandboxes that should not be running: another process's, or more than their callers need. */
function surplusProcesses({ home, clients }) {
  const users = new Set(clients.map(({ user }) => user)).size;
  const maxProcesses = (name) => {
    if (!SERVERS[name]) return 0;
    const { scope, sandbox = true } = SERVERS[name].entry;
    // Members do not share a sandbox with the gateway's owner.
    if (scope === 'shared') return sandbox ? 2 : 1;
    // Each client has its own, and the gateway may run one more for each user to read the catalog.
    return users + clients.length;
  };
  return lasting(async () => {
    const locals = (await home.processes()).filter(({ local, command }) => local || /^\S*bwrap /.test(command));
    const count = (name) => locals.filter(({ local }) => local === name).length;
    return locals.filter(
      ({ origin, local }) => origin !== home.gateway.pid || (local && count(local) > maxProcesses(local)),
    );
  });
}

/** Ends the clients and the gateway as their users would, and gives what still runs. */
async function stopAll({ home, clients, remotes }) {
  for (const client of clients) client.close();
  home.gateway.kill('SIGTERM');
  const ours = new Set([...remotes.values()].map(({ child }) => child.pid));
  return lasting(async () => (await home.processes()).filter(({ pid }) => !ours.has(pid)));
}

function unhandledIn({ home }) {
  return linesOf(home.path('home/logs/gateway.log')).filter((line) => line.includes('Unhandled rejection'));
}

/** Reading the audit log writes the rows that are waiting. */
export function flushAudit({ home }) {
  return until('the audit log is read', () => home.operate('GET', '/api/audit?limit=1'));
}

/** Adds to the record the evidence available between two batches of calls. It reads only the new audit rows. */
export async function gather(scene, isEnd = false) {
  const { record } = scene;
  await flushAudit(scene);
  const evidence = { issues: await readIssues(scene), ledger: takeLedger(scene), unhandled: unhandledIn(scene) };
  Object.assign(record, evidence, readStore(scene, isEnd, record.audit.at(-1)?.id));
}

/** Like `gather`, but then stops everything, to see which processes are left. */
export async function gatherAtEnd(scene) {
  await tryTokens(scene);
  // A write also sends whatever an earlier gateway left in the outbox.
  await fileIssue(scene, scene.clients[0]);
  await gather(scene, true);
  scene.record.surplus = await surplusProcesses(scene);
  scene.record.survivors = await stopAll(scene);
}
