import { accessSync, closeSync, constants, existsSync, openSync, readSync, statSync } from 'node:fs';
import { delimiter, resolve } from 'node:path';
import { linkTarget } from './real-path.ts';

const HEAD_BYTES = 512;

/** Where a command is looked for. */
export interface SearchPlaces {
  cwd: string;
  path: string;
}

function isExecutable(file: string): boolean {
  try {
    accessSync(file, constants.X_OK);
    return statSync(file).isFile();
  } catch {
    return false;
  }
}

/** The file that would run, or else the first that has the name. */
function findCommand(command: string, { cwd, path }: SearchPlaces): string | undefined {
  const folders = command.includes('/') ? [''] : path.split(delimiter);
  const files = folders.map((folder) => resolve(cwd, folder, command));
  return files.find(isExecutable) ?? files.find((file) => existsSync(file) || linkTarget(file) !== undefined);
}

/** The executable file that a command names. Not for Windows. */
export function findProgram(command: string, places: SearchPlaces): string | undefined {
  const file = findCommand(command, places);
  return file && isExecutable(file) ? file : undefined;
}

/** The interpreter that a "#!" line names, and whether it is looked up in PATH. */
function parseShebang(line: string): { interpreter: string | undefined; viaEnv: boolean } {
  const [program = '', ...words] = line.slice(2).trim().split(/\s+/);
  const viaEnv = program.endsWith('/env') && isExecutable(program);
  return { interpreter: viaEnv ? words.find((word) => /^[^-=][^=]*$/.test(word)) : program, viaEnv };
}

/** The program that would run this file, if it is a script. */
export function findInterpreter(file: string, places: SearchPlaces): string | undefined {
  const line = firstLine(file);
  const { interpreter } = line.startsWith('#!') ? parseShebang(line) : {};
  return interpreter ? findProgram(interpreter, places) : undefined;
}

function firstLine(file: string): string {
  const head = Buffer.alloc(HEAD_BYTES);
  try {
    const descriptor = openSync(file, 'r');
    try {
      return head.toString('utf8', 0, readSync(descriptor, head)).split('\n')[0] ?? '';
    } finally {
      closeSync(descriptor);
    }
  } catch {
    // A program may be executable without being readable.
    return '';
  }
}

function diagnoseScript(file: string, line: string, places: SearchPlaces): string | undefined {
  if (line.startsWith('\uFEFF#!'))
    return `the script ${file} begins with a byte order mark, which hides its "#!" line. Save it as UTF-8 without one.`;
  if (!line.startsWith('#!')) {
    const isScript = /\.(?:[cm]?[jt]s|py|rb)$/.test(file) && !line.includes('\0');
    return isScript
      ? `the script ${file} has no "#!" line. Make its interpreter the "command", and put the script in "args".`
      : undefined;
  }
  const { interpreter, viaEnv } = parseShebang(line);
  if (!interpreter) return undefined;
  const needs = `the script ${file} needs the interpreter "${interpreter}"`;
  if (line.endsWith(`${interpreter}\r`))
    return `${needs}, but its Windows line endings (CRLF) add a character to that name. Save it with LF line endings.`;
  const found = findCommand(interpreter, viaEnv ? places : { ...places, path: '' });
  if (found && existsSync(found)) return isExecutable(found) ? undefined : `${needs}, which is not executable.`;
  return `${needs}, which was not found. Install it, or correct the script's first line.${viaEnv ? ` PATH is ${places.path}` : ''}`;
}

/**
 * Explains why a command that exists cannot run. The system reports a missing interpreter or loader as if the command
 * itself were missing. `code` is the error of the start, if it failed. Windows has neither mechanism.
 */
export function diagnoseCommand(command: string, places: SearchPlaces, code?: string): string | undefined {
  const file = process.platform === 'win32' ? undefined : findCommand(command, places);
  if (!file) return undefined;
  if (!existsSync(file))
    return `the command ${file} is a link to ${linkTarget(file)}, which does not exist. Install it again.`;
  if (!statSync(file, { throwIfNoEntry: false })?.isFile())
    return `the command ${file} is a folder or a device. Name the program itself.`;
  if (!isExecutable(file))
    return `the command ${file} is not executable. Run \`chmod +x\` on it, or make its interpreter the "command".`;
  const aboutScript = diagnoseScript(file, firstLine(file), places);
  if (aboutScript || (code !== 'ENOENT' && code !== 'ENOEXEC')) return aboutScript;
  return `the command ${file} exists, but the system lacks the loader or interpreter that it needs. It may be built for another system.`;
}
