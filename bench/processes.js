// Starts the benchmark's processes, and makes sure that they and their descendants end.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { processTable, processTree } from './usage.js';

const EXIT_TIMEOUT_MS = 5000;
/** Nothing else is inherited, because the user's proxy, database or keychain would change what is measured. */
const INHERITED = /^(?:PATH|PATHEXT|SYSTEMROOT|COMSPEC|TMPDIR|TEMP|TMP)$/i;

const running = new Set();
let isEnding = false;

export const script = (path) => join(import.meta.dirname, path);

/** A program, by default in Node, with `home` as its home and working folder. Its stderr goes to a file there. */
export class Program {
  #log;
  #exited;
  #stopped;

  constructor(args, home, { env, stdout = 'pipe', command = process.execPath } = {}) {
    if (isEnding) throw new Error('The benchmark is ending.');
    const inherited = Object.entries(process.env).filter(([name]) => INHERITED.test(name));
    this.#log = join(home, 'stderr.log');
    const log = openSync(this.#log, 'a');
    this.startedAt = performance.now();
    this.child = spawn(command, args, {
      cwd: home,
      env: { ...Object.fromEntries(inherited), HOME: home, USERPROFILE: home, ...env },
      stdio: ['pipe', stdout, log],
      // Ctrl-C must reach only the benchmark, which lists each process tree before it ends the tree's root.
      detached: process.platform !== 'win32',
    });
    closeSync(log);
    this.child.stdin.on('error', () => {});
    this.#exited = once(this.child, 'exit');
    running.add(this);
  }

  get hasExited() {
    return this.child.exitCode !== null || this.child.signalCode !== null;
  }

  assertRunning() {
    if (!this.hasExited) return;
    const { exitCode, signalCode } = this.child;
    throw new Error(`It exited with ${exitCode ?? signalCode}. ${readFileSync(this.#log, 'utf8').slice(-1000)}`);
  }

  async firstLine() {
    const [line] = await Promise.race([once(createInterface({ input: this.child.stdout }), 'line'), this.#exited]);
    this.assertRunning();
    return line;
  }

  stop() {
    return (this.#stopped ??= this.#end().finally(() => running.delete(this)));
  }

  async #end() {
    if (this.hasExited) return;
    const tree = new Set(processTree([this.child.pid]).map(({ pid }) => pid));
    this.child.kill();
    await Promise.race([this.#exited, sleep(EXIT_TIMEOUT_MS, undefined, { ref: false })]);
    this.child.kill('SIGKILL');
    await this.#exited;
    for (const { pid } of processTable().filter((entry) => tree.has(entry.pid))) {
      try {
        process.kill(pid, 'SIGKILL');
      } catch (error) {
        if (error.code !== 'ESRCH') throw error;
      }
    }
  }
}

/** Stops programs in reverse order, because a link that outlived its gateway would start another. */
export async function stopAll() {
  for (const program of [...running].reverse()) await program.stop();
}

export function stopForGood() {
  isEnding = true;
  return stopAll();
}
