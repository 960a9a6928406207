import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { delimiter, isAbsolute, join } from 'node:path';
import { promisify } from 'node:util';
import { UserError } from '../error-text.ts';
import { ISOLATION } from './bubblewrap.ts';
import type { Grants } from './grants.ts';
import { LANDLOCK_SINCE, landlockVersion } from './landlock.ts';
import { Libc } from './libc.ts';
import { SANDBOX_EXEC } from './seatbelt.ts';
import { ARCHITECTURES } from './seccomp.ts';

/** The means by which this machine confines a program. */
export type Mechanism =
  | { name: 'bubblewrap'; program: string; landlockVersion: number }
  | { name: 'Landlock'; landlockVersion: number }
  | { name: 'Seatbelt' };

const PROBE_TIMEOUT_MS = 10_000;
const INSTALL_BUBBLEWRAP = 'Install bubblewrap, for example with `sudo apt install bubblewrap`.';

/** Only a success is remembered, so that installing bubblewrap needs no restart. */
let workingBubblewrap: string | undefined;

export function koffiPath(): string {
  return createRequire(import.meta.url).resolve('koffi');
}

/** Resolves with the program's path, or with why it cannot be used and what to do. */
async function findBubblewrap(path: string): Promise<{ program: string } | { problem: string }> {
  const folders = ['/usr/bin', ...path.split(delimiter).filter((folder) => isAbsolute(folder))];
  const program = workingBubblewrap ?? folders.map((folder) => join(folder, 'bwrap')).find((file) => existsSync(file));
  if (!program) return { problem: INSTALL_BUBBLEWRAP };
  if (workingBubblewrap) return { program };
  const probe = [...ISOLATION, '--unshare-net', '--ro-bind', '/', '/', '--proc', '/proc', '/bin/sh', '-c', ':'];
  try {
    await promisify(execFile)(program, probe, { env: {}, timeout: PROBE_TIMEOUT_MS });
    workingBubblewrap = program;
    return { program };
  } catch (error) {
    const { stderr, message } = error as Error & { stderr?: string };
    const said = (stderr || message).trim().split('\n')[0];
    return { problem: `bubblewrap does not work here ("${said}"). Allow this account to make user namespaces.` };
  }
}

/** Throws a `UserError` that says what to install, if this machine cannot enforce these grants. */
export async function findMechanism(
  { network }: Pick<Grants, 'network'>,
  path = process.env.PATH ?? '',
  platform = process.platform,
): Promise<Mechanism> {
  if (platform === 'darwin' && existsSync(SANDBOX_EXEC)) return { name: 'Seatbelt' };
  if (platform !== 'linux' || !(process.arch in ARCHITECTURES)) {
    const instead = platform === 'win32' ? 'Run the gateway in WSL 2, with bubblewrap installed.' : '';
    throw new UserError(`A sandbox needs macOS, or Linux on x64 or arm64. ${instead}`.trim());
  }
  const found = await findBubblewrap(path);
  const version = landlockVersion(new Libc(koffiPath()));
  if ('program' in found) return { name: 'bubblewrap', program: found.program, landlockVersion: version };
  // Landlock knows ports, but not hosts.
  if (network !== 'all' && network.length > 0)
    throw new UserError(`A sandbox with a list of hosts needs bubblewrap. ${found.problem}`);
  if (version >= LANDLOCK_SINCE.renames) return { name: 'Landlock', landlockVersion: version };
  throw new UserError(`A sandbox needs bubblewrap, or Linux 5.19 or later with Landlock. ${found.problem}`);
}
