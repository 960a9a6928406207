import { execFile } from 'node:child_process';
import { readdir, readFile, readlink } from 'node:fs/promises';
import { promisify } from 'node:util';

export interface ProcessInfo {
  pid: number;
  parent: number;
  /** Its process group. Windows has none. */
  group?: number;
  commandLine(): Promise<string>;
  /** Names its standard input, so that two processes can be seen to share one. Only Linux can tell. */
  input?(): Promise<string | undefined>;
  /** In epoch milliseconds. macOS gives only whole seconds, which is too coarse to be of use. */
  startedAt?: number;
}

const CLOCK_TICK_MS = 10;
const OPTIONS = { timeout: 20_000, maxBuffer: 64 * 1024 * 1024, windowsHide: true };
/** Each column has its own -o, because POSIX lets `ps` take all that follows a `=` as a heading. -ww keeps long lines. */
const PS_OPTIONS = ['-A', '-ww', ...['pid=', 'ppid=', 'pgid=', 'args='].flatMap((column) => ['-o', column])];
const WINDOWS_QUERY =
  'Get-CimInstance Win32_Process | ForEach-Object { "$($_.ProcessId) $($_.ParentProcessId) ' +
  '$(if ($_.CreationDate) { ([DateTimeOffset]$_.CreationDate).ToUnixTimeMilliseconds() } else { 0 }) $($_.CommandLine)" }';

async function listOnLinux(): Promise<ProcessInfo[]> {
  const bootedAt = Date.now() - parseFloat(await readFile('/proc/uptime', 'utf8')) * 1000;
  const processes: ProcessInfo[] = [];
  for (const pid of (await readdir('/proc')).filter((name) => /^\d+$/.test(name))) {
    const stat = await readFile(`/proc/${pid}/stat`, 'utf8').catch(() => undefined);
    const fields = stat?.slice(stat.lastIndexOf(')') + 2).split(' ');
    if (!fields || fields[0] === 'Z') continue;
    processes.push({
      pid: Number(pid),
      parent: Number(fields[1]),
      group: Number(fields[2]),
      startedAt: bootedAt + Number(fields[19]) * CLOCK_TICK_MS,
      commandLine: () =>
        readFile(`/proc/${pid}/cmdline`, 'utf8').then(
          (text) => text.replaceAll('\0', ' '),
          () => '',
        ),
      input: () => readlink(`/proc/${pid}/fd/0`).catch(() => undefined),
    });
  }
  return processes;
}

/** Reads lines of three numbers and a command line. The third number is the start time on Windows, and else the group. */
export function parseProcessTable(output: string, isWindows: boolean): ProcessInfo[] {
  return Array.from(output.matchAll(/^ *(\d+) +(\d+) +(\d+) ?(.*)$/gm), ([, pid, parent, third, command = '']) => ({
    pid: Number(pid),
    parent: Number(parent),
    ...(isWindows ? { startedAt: Number(third) } : { group: Number(third) }),
    commandLine: async () => command.trim(),
  }));
}

/** Lists the machine's running processes. */
export async function listProcesses(): Promise<ProcessInfo[]> {
  if (process.platform === 'linux') return listOnLinux();
  const isWindows = process.platform === 'win32';
  const encoded = Buffer.from(WINDOWS_QUERY, 'utf16le').toString('base64');
  const { stdout } = await (isWindows
    ? promisify(execFile)('powershell.exe', ['-NoProfile', '-NonInteractive', '-EncodedCommand', encoded], OPTIONS)
    : promisify(execFile)('/bin/ps', PS_OPTIONS, OPTIONS));
  return parseProcessTable(stdout, isWindows);
}
