import { setTimeout as sleep } from 'node:timers/promises';
import { formatProblem } from '../../config/problems.ts';
import { type Admin, runningGateway } from '../admin/client.ts';
import type { ServerInstance, ServerStatus, Status } from '../admin/status.ts';
import { withAdmin } from './admin-access.ts';
import { type CommonOptions, contextOf } from './context.ts';
import { withInstallProgress } from './install-progress.ts';
import { ago, indent, print, printJson, printTable, say } from './terminal.ts';

/** The commands that ask the running gateway, or do the same work in this process if none is running. */

function roughly(tokens: number): string {
  return `~${Number(tokens.toPrecision(2)).toLocaleString('en-US')}`;
}

function showTokenCosts(servers: ServerStatus[], show: (text: string) => void): void {
  const costly = servers.filter(({ tokens }) => tokens > 0).toSorted((a, b) => b.tokens - a.tokens);
  if (costly.length === 0) return;
  const total = costly.reduce((sum, { tokens }) => sum + tokens, 0);
  const each = costly.map(({ name, tokens }) => `${name} ${roughly(tokens)}`);
  show(`\nListing the tools takes ${roughly(total)} tokens of a model's context: ${each.join(', ')}.`);
}

function showConfined(servers: ServerStatus[], mayHaveMembers: boolean): void {
  const names = (kind: ServerStatus['sandbox']): string =>
    servers.flatMap(({ name, sandbox }) => (sandbox === kind ? [name] : [])).join(', ');
  if (names('confined')) print(`\nConfined to a sandbox: ${names('confined')}.`);
  if (mayHaveMembers && names('members')) print(`\nConfined only when run for a team's member: ${names('members')}.`);
}

function describeInstance({ pid, client, user, workspace }: ServerInstance): string {
  const parts = [
    pid ? `Process ${pid}` : 'A connection',
    `for ${user ?? 'everyone'}`,
    client && `through ${JSON.stringify(client)}`,
    workspace && `in ${workspace}`,
  ];
  return parts.filter(Boolean).join(' ');
}

/** The connections that the table of this workspace's servers does not cover. */
function showOtherConnections(servers: ServerStatus[], connections: Status['connections']): void {
  const listed = new Map(servers.map(({ name, source, file }) => [name, source === 'project' ? file : null]));
  const others = connections
    .filter(({ server, projectFile, replica }) => replica !== null || listed.get(server) !== projectFile)
    .map((one) => `${one.server}: ${describeInstance(one)}${one.replica ? `, on replica ${one.replica}` : ''}`);
  if (others.length > 0) print(`\nConnections elsewhere:\n${indent(others.join('\n'))}`);
}

function printStatus({
  running,
  pid,
  mode,
  url,
  servers,
  connections,
  problems,
  workspace,
  store,
  vault,
  notes: general,
}: Status): void {
  print(
    running
      ? `Running${mode === 'background' ? ' in the background' : ''}${pid ? ` as process ${pid}` : ''}${url ? `, at ${url}` : ''}.`
      : 'Not running. This is what is configured and stored.',
  );
  if (workspace) print(`Workspace: ${workspace}`);
  if (vault.location) print(`Vault key: ${vault.location}`);
  // A gateway of an earlier release may still be running, and it reports nothing about its store.
  for (const error of [store?.error, store?.audit, vault.error]) if (error) print(error);
  print('');
  if (servers.length === 0) print('No servers. Add one with `gateway add`.');
  else {
    printTable(
      ['SERVER', 'SOURCE', 'STATE', 'AUTH', 'TOOLS', 'PID', 'LAST USED'],
      servers.map((server) => [
        server.name,
        server.source,
        server.trusted ? server.state : 'untrusted',
        server.auth,
        server.tools,
        server.instances?.flatMap((instance) => instance.pid ?? []).join(',') || server.pid,
        ago(server.lastUsed),
      ]),
    );
  }
  showConfined(servers, mode === 'serve');
  showTokenCosts(servers, print);
  for (const { name, state, trusted, lastError, lastErrorAt, warnings, instances = [] } of servers) {
    const notes = [
      ...(lastError && state !== 'invalid' && trusted
        ? [lastErrorAt ? `${ago(lastErrorAt)}: ${lastError}` : lastError]
        : []),
      ...warnings,
      ...(instances.length > 1 ? instances.map(describeInstance) : []),
    ];
    if (notes.length > 0) print(`\n${name}:\n${indent(notes.join('\n'))}`);
  }
  showOtherConnections(servers, connections ?? []);
  for (const note of general ?? []) print(`\n${note}`);
  if (problems.length > 0) print(`\nProblems:\n${indent(problems.map(formatProblem).join('\n'))}`);
}

export async function status(options: CommonOptions): Promise<number> {
  const found = await withAdmin(options, (admin) => admin.run('status', {}));
  if (options.json) printJson(found);
  else printStatus(found);
  return found.store?.error || found.store?.refusesCalls || found.vault.error ? 1 : 0;
}

export async function doctor(options: CommonOptions): Promise<number> {
  const findings = await withAdmin(options, (admin) => withInstallProgress(admin, admin.run('doctor', {})));
  const ok = findings.every(({ level }) => level !== 'error');
  if (options.json) printJson({ ok, findings });
  for (const { subject, level, message, advice } of options.json ? [] : findings) {
    const text = indent([`${subject}: ${message}`, ...(advice ? [advice] : [])].join('\n'), ' '.repeat(9)).trimStart();
    print(`${level.padEnd(9)}${text}`);
  }
  return ok ? 0 : 1;
}

function isStarting({ state, lastError }: ServerStatus): boolean {
  return state === 'connecting' && lastError === null;
}

function hasTools(server: ServerStatus): boolean {
  return server.tools > 0;
}

/**
 * Waits while servers are starting and none has tools yet, which `startTimeout` limits. Exiting early would interrupt a
 * first install.
 */
async function waitForFirstTools(admin: Admin): Promise<ServerStatus[]> {
  for (let round = 0; ; round++) {
    const { servers } = await admin.run('status', {});
    const starting = servers.filter(isStarting).map(({ name }) => name);
    if (starting.length === 0 || servers.some(hasTools)) return servers;
    if (round === 0) say(`Waiting for ${starting.join(', ')} to start.`);
    await sleep(250);
  }
}

export function tools(words: string[], options: CommonOptions & { limit?: number }): Promise<void> {
  return withAdmin(options, async (admin) => {
    const input = { query: words.join(' ') || undefined, limit: options.limit };
    let rows = await withInstallProgress(admin, admin.run('tools', input));
    const servers = await withInstallProgress(admin, waitForFirstTools(admin));
    if (rows.length === 0 && servers.some(hasTools)) rows = await admin.run('tools', input);
    if (options.json) printJson(rows);
    else if (rows.length === 0) say(words.length > 0 ? 'No tool matches.' : 'No tools.');
    else
      printTable(
        ['TOOL', 'DESCRIPTION'],
        rows.map(({ name, description }) => [name, description.slice(0, 200)]),
      );
    if (!options.json && words.length === 0 && options.limit === undefined) showTokenCosts(servers, say);
    const missing = servers.filter((server) => !hasTools(server) && (server.lastError ?? isStarting(server)));
    for (const { name, lastError } of missing)
      say(`No tools yet from ${name}. ${lastError ?? 'It is still starting, and `gateway doctor` waits for it.'}`);
  });
}

export async function restart(server: string, options: CommonOptions): Promise<number> {
  const after = await withAdmin(options, (admin) => admin.run('restart', { server }));
  const works = after?.state === 'connected' || after?.state === 'idle';
  if (options.json) printJson(after);
  say(
    works
      ? `Restarted ${server}, with ${after.tools} tools.`
      : (after?.lastError ?? `Server "${server}" is ${after?.state}.`),
  );
  return works ? 0 : 1;
}

export async function stop(options: CommonOptions): Promise<void> {
  const { locations, caller } = contextOf(options);
  const admin = await runningGateway(locations, caller);
  const { pid } = (await admin?.run('stop', {})) ?? {};
  if (options.json) printJson({ stopped: pid !== undefined, pid: pid ?? null });
  say(pid === undefined ? 'No gateway is running.' : `Stopped process ${pid}.`);
}
