import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { Json } from '../../protocol/json.ts';
import { errorText } from '../../system/error-text.ts';
import type { Admin } from '../admin/client.ts';
import type { Approval } from '../approvals/inbox.ts';
import { argumentLines, asLines } from '../approvals/readable-arguments.ts';
import { withStore } from './admin-access.ts';
import type { CommonOptions } from './context.ts';
import { ago, indent, isInteractive, print, printJson, printTable, prompt, say, untilInterrupted } from './terminal.ts';

const POLL_INTERVAL_MS = 300;
const IGNORE_INPUT_MS = 400;
/** Longer arguments may scroll out of sight, so their length is printed after them. */
const LONG_ARGUMENTS_LENGTH = 1000;
const LEAVING = 'leaving';

function oneLine(text: string): string {
  return /^[\w./:@ -]+$/.test(text) ? text : JSON.stringify(text);
}

function describeRule(rule: string): string {
  if (rule === 'default') return 'No rule matches.';
  return rule === 'protected' ? '' : `Rule at ${rule}.`;
}

function describeEnd({ state, decidedBy }: Approval): string {
  if (state === 'expired')
    return decidedBy ? `Approved by ${decidedBy}, but it expired unused.` : 'It expired unanswered.';
  return `${state === 'rejected' ? 'Rejected' : 'Approved'} by ${decidedBy}.`;
}

function show(approval: Approval): string {
  const { id, user, client, workspace, server, tool, argumentsText, isComplete, rule, reason, createdAt } = approval;
  const who = [user, client && `through ${oneLine(client)}`, workspace && `in ${workspace}`].filter(Boolean).join(' ');
  const why = `${describeRule(rule)} ${reason ?? ''}`.trim();
  const lines = [
    `Asked ${ago(createdAt)} by ${who}.`,
    why,
    ...argumentLines(new Json(argumentsText), asLines),
    ...(isComplete ? [] : ['This is a redacted excerpt. The full arguments are no longer kept.']),
    ...(argumentsText.length > LONG_ARGUMENTS_LENGTH
      ? [`The arguments above are ${argumentsText.length} characters long.`]
      : []),
  ];
  return `${id}  ${server} ${oneLine(tool)}\n${indent(lines.join('\n'))}\n`;
}

/** Keys pressed before the person could read the call were meant for something else, and must not approve it. */
async function discardTyping(): Promise<void> {
  const discard = (keys: Buffer | string): void => {
    if (keys.includes('\x03')) process.kill(process.pid, 'SIGINT');
  };
  process.stdin.setRawMode(true).on('data', discard).resume();
  await sleep(IGNORE_INPUT_MS);
  process.stdin.off('data', discard).pause().setRawMode(false);
}

/** Resolves with the first letter of the choice, or undefined to skip. It asks again until the answer is valid. */
async function choose({ id, canRemember }: Approval, gone: AbortSignal): Promise<string | undefined> {
  const offered = ['o', 'once', 'y', 'yes', 'n', 'no', ...(canRemember ? ['a', 'always'] : [])];
  const question = `Allow ${id}? [o]nce, ${canRemember ? '[a]lways, ' : ''}[n]o, or Enter to skip: `;
  await discardTyping();
  while (!gone.aborted) {
    const answer = (await prompt(question, gone))?.trim().toLowerCase();
    if (!answer || offered.includes(answer)) return answer?.[0];
  }
  return undefined;
}

async function decide(admin: Admin, approval: Approval, gone: AbortSignal): Promise<void> {
  const { id } = approval;
  const choice = await choose(approval, gone);
  if (gone.reason === LEAVING) return;
  if (!choice)
    return say(gone.aborted ? `${id} is no longer waiting.\n` : `Skipped. \`gateway approve ${id}\` still works.\n`);
  await admin.run('settle', { id, action: choice === 'n' ? 'reject' : 'approve', always: choice === 'a' }).then(
    ({ state }) => say(`${id} is ${state}.\n`),
    (error: unknown) => say(errorText(error)),
  );
}

/** Asks about the person's own call, on their terminal. Resolves with whether it is now approved. */
export async function askAbout(admin: Admin, approval: Approval): Promise<boolean> {
  const { id } = approval;
  say(show(approval));
  const choice = await choose(approval, new AbortController().signal);
  if (choice) await admin.run('settle', { id, action: choice === 'n' ? 'reject' : 'approve', always: choice === 'a' });
  if (!choice || choice === 'n')
    say(choice ? 'It did not run.' : `It did not run. \`gateway approve ${id}\` still works.`);
  return choice !== undefined && choice !== 'n';
}

/** Polls for approvals. Each poll also tells waiting calls that someone is watching. */
async function watch(admin: Admin, json: boolean): Promise<void> {
  const watcher = randomUUID();
  const interrupted = untilInterrupted();
  const shown = new Set<string>();
  let openPrompt: { id: string; gone: AbortController } | undefined;
  let pending = await admin.run('watchApprovals', { watcher, brief: true });
  say('Watching. Calls that need approval now wait for your answer. Press Ctrl-C to leave.\n');
  while (!interrupted.aborted) {
    if (openPrompt && !pending.some(({ id }) => id === openPrompt?.id)) openPrompt.gone.abort();
    for (const brief of pending) {
      if (openPrompt || shown.has(brief.id)) continue;
      const approval = brief.isComplete ? brief : await admin.run('approval', { id: brief.id }).catch(() => undefined);
      if (!approval) continue;
      shown.add(approval.id);
      print(json ? JSON.stringify(approval) : show(approval));
      if (json || !isInteractive()) continue;
      openPrompt = { id: approval.id, gone: new AbortController() };
      void decide(admin, approval, openPrompt.gone.signal).finally(() => (openPrompt = undefined));
    }
    await sleep(POLL_INTERVAL_MS);
    pending = await admin.run('watchApprovals', { watcher, brief: true });
  }
  openPrompt?.gone.abort(LEAVING);
  await admin.run('watchApprovals', { watcher, leaving: true, brief: true });
}

export function list(options: CommonOptions & { watch?: boolean; remembered?: boolean }): Promise<void> {
  if (options.watch) return withStore(options, (admin) => watch(admin, options.json === true));
  return withStore(options, async (admin) => {
    if (options.remembered) {
      const answers = await admin.run('remembered', {});
      if (options.json) return printJson(answers);
      if (answers.length === 0) return say('No answer is remembered.');
      const rows = answers.map(({ id, user, server, tool, workspace, approvedBy, createdAt }) => [
        id,
        user,
        server,
        tool,
        approvedBy,
        ago(createdAt),
        workspace,
      ]);
      return printTable(['ID', 'USER', 'SERVER', 'TOOL', 'APPROVED BY', 'WHEN', 'GIVEN IN'], rows);
    }
    const pending = await admin.run('approvals', {});
    if (options.json) return printJson(pending);
    for (const approval of pending) print(show(approval));
    say(
      pending.length === 0
        ? 'No call is waiting for approval.'
        : 'Settle one with `gateway approve ID` or `gateway reject ID`.',
    );
  });
}

export async function showOne(id: string, options: CommonOptions): Promise<void> {
  const approval = await withStore(options, (admin) => admin.run('approval', { id }));
  if (options.json) printJson(approval);
  else print(`${show(approval)}${approval.state === 'pending' ? '' : describeEnd(approval)}`);
}

/** Prints the call that was settled, because the id often comes from an agent's message. */
async function settle(
  options: CommonOptions,
  settlement: { id: string; action: 'approve' | 'reject'; always?: boolean; note?: string },
): Promise<void> {
  const approval = await withStore(options, (admin) => admin.run('settle', settlement));
  if (options.json) printJson(approval);
  const done = settlement.always
    ? 'Approved, now and for every later call of this tool. That includes any that are waiting.'
    : 'Approved. The same call will now run once.';
  say(`${show(approval)}${settlement.action === 'reject' ? 'Rejected.' : done}`);
}

export function approve(id: string, options: CommonOptions & { always?: boolean }): Promise<void> {
  return settle(options, { id, action: 'approve', always: options.always });
}

export function reject(id: string, options: CommonOptions & { reason?: string }): Promise<void> {
  return settle(options, { id, action: 'reject', note: options.reason });
}

export async function revoke(which: string, tool: string | undefined, options: CommonOptions): Promise<void> {
  const revoked = await withStore(options, (admin) => admin.run('revoke', { which, tool }));
  if (options.json) printJson(revoked);
  for (const answer of revoked) say(`${answer.user} will be asked again about ${answer.server} ${answer.tool}.`);
}
