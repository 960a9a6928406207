import { type ChildProcess, execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { errorCode } from './error-text.ts';

const WAIT_FOR_EXIT_MS = 1000;
const WAIT_AFTER_TERM_MS = 1500;

/** Returns whether there was such a group. */
export function signalGroup(id: number, signal: NodeJS.Signals | 0): boolean {
  try {
    process.kill(-id, signal);
    return true;
  } catch (error) {
    return errorCode(error) === 'EPERM';
  }
}

async function waitUntil(done: () => boolean, milliseconds: number): Promise<boolean> {
  const deadline = Date.now() + milliseconds;
  while (!done() && Date.now() < deadline) await sleep(15);
  return done();
}

/** Sends SIGTERM to a process group, and SIGKILL if the group does not end. */
export async function terminateGroup(id: number): Promise<void> {
  if (!signalGroup(id, 'SIGTERM')) return;
  if (!(await waitUntil(() => !signalGroup(id, 0), WAIT_AFTER_TERM_MS))) signalGroup(id, 'SIGKILL');
}

/** Resolves with whether the child soon exited. */
export function waitForExit(child: ChildProcess): Promise<boolean> {
  return waitUntil(() => child.exitCode !== null || child.signalCode !== null, WAIT_FOR_EXIT_MS);
}

/** Closes a child's stdin, which asks it to end. Resolves with whether it soon did. */
export function closeInput(child: ChildProcess): Promise<boolean> {
  child.stdin?.end();
  return waitForExit(child);
}

/**
 * Returns a start time that tells a process from a later one with the same id. Undefined if it is gone, or on Windows.
 */
export function startTimeOf(pid: number): string | undefined {
  try {
    if (process.platform === 'win32') return undefined;
    if (process.platform !== 'linux') {
      const options = { encoding: 'utf8', env: { LC_ALL: 'C', TZ: 'UTC' } } as const;
      return execFileSync('/bin/ps', ['-o', 'lstart=', '-p', String(pid)], options).trim() || undefined;
    }
    const stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
    const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
    if (fields[0] === 'Z') return undefined;
    return `${readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim()}:${fields[19]}`;
  } catch {
    return undefined;
  }
}
