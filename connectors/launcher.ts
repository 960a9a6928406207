import type { ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { accessSync, constants, statSync } from 'node:fs';
import type { LocalTarget, Server } from '../config/resolve.ts';
import type { ChildProcesses } from '../system/children.ts';
import { diagnoseCommand } from '../system/command-diagnosis.ts';
import { childEnvironment, readVariable } from '../system/environment.ts';
import { errorCode, errorText } from '../system/error-text.ts';
import { Unreachable } from './connector.ts';

/** A local server that has been started, with its three pipes. */
export interface ServerProcess {
  readonly child: ChildProcess;
  /** Puts an error of the child into words. On Windows, a missing command is reported only after the start. */
  explain(error: unknown): Error;
  /** What is wrong with the command, if anything. It is asked when the server fails before its first answer. */
  diagnose?(): string | undefined;
  /** For a confined server: what its sandbox has blocked since that time, given the text of a failure. */
  explainBlocks?(failure: string, since: number): string | undefined;
  /** Ends the server and everything that it has started. */
  stop(): Promise<void>;
}

/**
 * Turns a local entry into a process. To change how servers run, wrap a launcher in another one that passes it a changed
 * target, and compose the two in `gateway/app/parts.ts`.
 */
export interface Launcher {
  /** Rejects with an error for the person if the server cannot be started. */
  launch(server: Server, target: LocalTarget): Promise<ServerProcess>;
}

/** Runs the command as it is written. */
export class CommandLauncher implements Launcher {
  constructor(private readonly children: ChildProcesses) {}

  async launch({ name }: Server, target: LocalTarget): Promise<ServerProcess> {
    checkFolder(name, target);
    const env = childEnvironment(target.inherited, target.env);
    const explain = (error: unknown): Error => cannotStart(name, target, error);
    try {
      const child = this.children.start({ ...target, env });
      await once(child, 'spawn');
      return { child, explain, diagnose: () => diagnose(target), stop: () => this.children.end(child) };
    } catch (error) {
      throw explain(error);
    }
  }
}

function searchPath({ inherited, env }: LocalTarget): string {
  return readVariable(childEnvironment(inherited, env), 'PATH') ?? '';
}

function diagnose(target: LocalTarget, code?: string): string | undefined {
  return diagnoseCommand(target.command, { cwd: target.cwd, path: searchPath(target) }, code);
}

/** Puts the system's reason for not running a command into words. */
export function cannotStart(name: string, target: LocalTarget, error: unknown): Error {
  return new Unreachable(
    name,
    `cannot start: ${diagnose(target, errorCode(error)) ?? describeSpawnError(error, target)}`,
  );
}

export function checkFolder(name: string, { cwd }: LocalTarget): void {
  const problem = folderProblem(cwd);
  if (problem) throw new Unreachable(name, `cannot start: its working folder ${cwd} ${problem}. Check "cwd".`);
}

function folderProblem(folder: string): string | undefined {
  try {
    if (!statSync(folder).isDirectory()) return 'is a file';
    accessSync(folder, constants.X_OK);
    return undefined;
  } catch (error) {
    return errorCode(error) === 'EACCES' ? 'may not be entered by this user' : 'does not exist';
  }
}

function describeSpawnError(error: unknown, target: LocalTarget): string {
  const { command, args } = target;
  // A command with a space may include arguments, which may be secret.
  const hasArguments = args.length === 0 && /\s/.test(command);
  const shown = hasArguments ? command.replace(/\s-.*/s, ' …') : command;
  if (errorCode(error) === 'EACCES') return `the command "${shown}" is not executable.`;
  if (errorCode(error) !== 'ENOENT') return `${errorText(error)}.`;
  const fix = hasArguments ? 'Put its arguments in "args".' : 'Install it, or give its full path.';
  return `the command "${shown}" was not found. ${fix} PATH is ${searchPath(target)}`;
}
