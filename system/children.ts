import { type ChildProcess, spawn as spawnPlain } from 'node:child_process';
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { readdir, readFile, rm } from 'node:fs/promises';
import type { Socket } from 'node:net';
import { join } from 'node:path';
import spawn from 'cross-spawn';
import { JobObject } from './job-object.ts';
import { closeInput, startTimeOf, terminateGroup, waitForExit } from './process-group.ts';

/**
 * A shell script that reads lists of process groups from descriptor 3. If the descriptor closes while the last list is
 * not empty, the gateway has died, and the script kills those groups. It runs in the background of its shell, so that
 * it is not the gateway's child.
 */
const WATCHDOG = `(
  while read -r line <&3; do groups=$line; done
  [ -n "$groups" ] || exit
  sleep 1; for group in $groups; do kill -s TERM -- "-$group"; done
  sleep 1; for group in $groups; do kill -s KILL -- "-$group"; done
) &`;

interface Ledger {
  owner: [pid: number, started: string];
  groups: [pid: number, started: string][];
}

export interface SpawnCommand {
  command: string;
  args: readonly string[];
  cwd: string;
  env: Record<string, string>;
  isVerbatim?: boolean | undefined;
  /** Adds Node's IPC channel, over which the child can pass sockets. */
  hasChannel?: boolean;
}

/**
 * Starts each child in its own process group, and makes sure that none outlives this process. A watchdog kills them if
 * this process is killed. If the watchdog is killed too, the next start finds them in a ledger file. On Windows each
 * child is in a job object instead, which the system ends with this process.
 */
export class ChildProcesses {
  readonly #groups = new Map<number, string>();
  readonly #jobs = new Map<ChildProcess, JobObject>();
  #watchdog: Socket | undefined;

  constructor(private readonly folder: string) {}

  start(command: SpawnCommand): ChildProcess {
    if (process.platform === 'win32') return this.#startInJob(command);
    const child = spawnCommand(command);
    if (child.pid !== undefined) {
      this.#groups.set(child.pid, startTimeOf(child.pid) ?? '');
      this.#record();
    }
    return child;
  }

  /** Ends a child and all its descendants. It closes stdin first, so that the child can end by itself. */
  async end(child: ChildProcess): Promise<void> {
    if (child.pid === undefined) return;
    await closeInput(child);
    if (process.platform === 'win32') {
      this.#jobs.get(child)?.close();
      this.#jobs.delete(child);
      child.kill();
      await waitForExit(child);
      return;
    }
    await terminateGroup(child.pid);
    if (this.#groups.delete(child.pid)) this.#record();
  }

  /** Node cannot start a process inside a job. The job is made first, so that the child is added before it can fork. */
  #startInJob(command: SpawnCommand): ChildProcess {
    const job = new JobObject();
    let child: ChildProcess | undefined;
    try {
      return (child = spawnCommand(command));
    } finally {
      if (child?.pid !== undefined && job.add(child.pid)) this.#jobs.set(child, job);
      else job.close();
    }
  }

  /** Kills the process groups that dead gateways left behind, and returns their ids. */
  async reapLeftovers(): Promise<number[]> {
    const names = await readdir(this.folder).catch(() => []);
    const reaped = await Promise.all(names.map((name) => this.#reap(join(this.folder, name)).catch(() => [])));
    return reaped.flat();
  }

  async #reap(file: string): Promise<number[]> {
    const { owner, groups } = JSON.parse(await readFile(file, 'utf8')) as Ledger;
    if (startTimeOf(owner[0]) === owner[1]) return [];
    const leftovers = groups.filter(([pid, started]) => pid > 1 && startTimeOf(pid) === started).map(([pid]) => pid);
    await Promise.all(leftovers.map(terminateGroup));
    if (owner[0] !== process.pid || this.#groups.size === 0) await rm(file, { force: true });
    return leftovers;
  }

  #record(): void {
    this.#watchdog ??= startWatchdog();
    this.#watchdog?.write(`${[...this.#groups.keys()].join(' ')}\n`);
    if (this.#groups.size === 0) {
      this.#watchdog?.end();
      this.#watchdog = undefined;
    }
    const file = join(this.folder, `${process.pid}.json`);
    try {
      if (this.#groups.size === 0) return rmSync(file, { force: true });
      const ledger: Ledger = { owner: [process.pid, startTimeOf(process.pid) ?? ''], groups: [...this.#groups] };
      mkdirSync(this.folder, { recursive: true, mode: 0o700 });
      writeFileSync(file, JSON.stringify(ledger));
    } catch {
      // The ledger is only a fallback for the watchdog, so the server may run without it.
    }
  }
}

function spawnCommand({ command, args, cwd, env, isVerbatim, hasChannel }: SpawnCommand): ChildProcess {
  return spawn(command, args, {
    cwd,
    env,
    stdio: hasChannel ? ['pipe', 'pipe', 'pipe', 'ipc'] : 'pipe',
    detached: process.platform !== 'win32',
    windowsHide: true,
    windowsVerbatimArguments: isVerbatim,
  });
}

function startWatchdog(): Socket | undefined {
  const shell = spawnPlain('/bin/sh', ['-c', WATCHDOG], {
    stdio: ['ignore', 'ignore', 'ignore', 'pipe'],
    env: { PATH: '/usr/bin:/bin' },
    cwd: '/',
    detached: true,
  });
  shell.on('error', () => {}).unref();
  return (shell.stdio?.[3] as Socket | undefined)?.on('error', () => {}).unref();
}
