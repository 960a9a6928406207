import { once } from 'node:events';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import type { ChildProcesses, SpawnCommand } from '../../../system/children.ts';
import { findProgram } from '../../../system/command-diagnosis.ts';
import { childEnvironment, type Environment } from '../../../system/environment.ts';
import { errorText, UserError } from '../../../system/error-text.ts';
import { signalGroup } from '../../../system/process-group.ts';
import { type Block, describeBlock } from '../../../system/sandbox/blocks.ts';
import { Sandbox } from '../../../system/sandbox/sandbox.ts';
import { formatDuration, waitAtMost } from '../../../system/waiting.ts';
import type { Confinement, WorkerSandbox } from './sandbox.ts';
import type { CommandLine } from './settings.ts';

/** Only this much of the end of a program's output is kept. */
const MAX_OUTPUT_LENGTH = 4 * 1024 ** 2;
const MAX_SHOWN_LENGTH = 3000;
const MAX_BLOCKS = 5;
const DRAIN_TIMEOUT_MS = 1000;
const INTERRUPT_TIMEOUT_MS = 5000;

export interface ProgramResult {
  code: number | null;
  stdout: string;
  stderr: string;
  /** The first few things that its sandbox blocked. */
  blocked: string[];
}

export interface ProgramOptions {
  cwd: string;
  env?: Record<string, string>;
  input?: string;
  /** Every program that an agent can influence must have this. */
  confinement?: Confinement;
  onStart?: () => void;
  /** The program is ended at the first line of stdout for which this holds. */
  stopsAt?: ((line: string) => boolean) | undefined;
}

export interface ProgramRunnerOptions {
  children: ChildProcesses;
  env: Environment;
  sandbox: WorkerSandbox | undefined;
  /** The task's own folder, where the private homes go. */
  folder: string;
  signal: AbortSignal;
  timeout: number;
}

/**
 * Runs a task's programs without a shell and without our secrets. Each gets a process group that is killed when it
 * ends.
 */
export class ProgramRunner {
  constructor(private readonly options: ProgramRunnerOptions) {}

  async run(line: CommandLine, options: ProgramOptions): Promise<ProgramResult> {
    const { children, signal, timeout } = this.options;
    const { input, onStart, stopsAt } = options;
    signal.throwIfAborted();
    const ran: ProgramResult = { code: null, stdout: '', stderr: '', blocked: [] };
    const onBlock = (block: Block): void => {
      ran.blocked = [...new Set([...ran.blocked, describeBlock(block)])].slice(0, MAX_BLOCKS);
    };
    const { sandbox, command } = await this.#prepare(line, options, onBlock);
    const child = children.start(command);
    sandbox?.attach(child);
    if (onStart) child.once('spawn', onStart);
    for (const name of ['stdout', 'stderr'] as const) {
      child[name]
        ?.setEncoding('utf8')
        .on('data', (text: string) => (ran[name] = (ran[name] + text).slice(-MAX_OUTPUT_LENGTH)));
    }
    child.stdin?.on('error', () => {}).end(input);
    const drained = new Promise((resolve) => child.on('close', resolve));
    const stopped = new Promise((resolve) => {
      if (stopsAt && child.stdout) createInterface(child.stdout).on('line', (text) => stopsAt(text) && resolve(true));
    }).then(async () => {
      // An agent that is interrupted still reports what it has spent.
      const group = await (sandbox ? sandbox.groupOf(child) : child.pid);
      if (group && signalGroup(group, 'SIGINT')) await waitAtMost(INTERRUPT_TIMEOUT_MS, drained);
      return true;
    });
    try {
      const ended = await waitAtMost(timeout, Promise.race([once(child, 'exit', { signal }), stopped])).catch(
        (error: unknown) => {
          signal.throwIfAborted();
          throw new UserError(`${line[0]} cannot be started: ${errorText(error)}.`);
        },
      );
      if (!ended)
        throw new UserError(
          `${line[0]} ran for ${formatDuration(timeout)}, and was stopped. workers.timeout sets that.`,
        );
      ran.code = child.exitCode;
    } finally {
      await sandbox?.stop(child).catch(() => {});
      await children.end(child);
      await sandbox?.close();
    }
    await waitAtMost(DRAIN_TIMEOUT_MS, drained);
    if (ran.code !== 0) sandbox?.blocksMentionedIn(ran.stderr.slice(-MAX_SHOWN_LENGTH)).forEach(onBlock);
    return ran;
  }

  async #prepare(
    [command, ...args]: CommandLine,
    { cwd, env = {}, confinement }: ProgramOptions,
    onBlock: (block: Block) => void,
  ): Promise<{ sandbox?: Sandbox; command: SpawnCommand }> {
    const { sandbox, folder, env: inherited } = this.options;
    const plain = { command, args, cwd, env: childEnvironment(inherited, env) };
    if (!sandbox || !confinement) return { command: plain };
    const file = findProgram(command, { cwd, path: plain.env.PATH ?? '' });
    if (!file) throw new UserError(`${command} cannot be started: it was not found, or is not executable.`);
    const request = {
      file,
      args,
      cwd,
      env,
      inherited,
      grants: sandbox.grantsFor(confinement),
      ownFolders: { read: [], write: confinement.write },
      protectedPaths: sandbox.protectedPaths,
      home: join(folder, `${confinement.role}-home`),
    };
    return Sandbox.prepare(request, onBlock);
  }
}

export function describeFailure(name: string, { code, stdout, stderr, blocked }: ProgramResult): string {
  const cause = blocked.length > 0 ? ` The sandbox blocked ${blocked.join(', ')}. workers.sandbox can grant that.` : '';
  const output = `${stdout}\n${stderr}`.trim().slice(-MAX_SHOWN_LENGTH);
  return `${name} ended with ${code === null ? 'a signal' : `code ${code}`}.${cause}\n${output}`.trim();
}
