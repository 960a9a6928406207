import { closeSync, existsSync, openSync, readSync, realpathSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import type { LockedPackage } from '../../config/lock-file.ts';
import type { LocalTarget } from '../../config/resolve.ts';
import { childEnvironment, readVariable } from '../../system/environment.ts';
import { UserError } from '../../system/error-text.ts';
import { isWithin } from '../../system/sandbox/grants.ts';
import { type PackageEntry, withParents } from './entry.ts';
import { withOwnFolder } from './install-scripts.ts';

/** Turns an `npx` entry into the command that npx would have run. */

const NODE_SCRIPT = /^#!\s*\/usr\/bin\/env node\s*\n/;

/** Like npx: the package's only program, or else the one that is named like the package. */
export function programName({ name, packages }: LockedPackage): string {
  const programs = packages[`node_modules/${name}`]?.bin ?? {};
  const names = Object.keys(programs);
  const chosen =
    new Set(Object.values(programs)).size === 1 ? names[0] : names.find((one) => one === name.split('/').at(-1));
  if (chosen) return chosen;
  throw new UserError(
    names.length === 0
      ? `${name} has no program to run. Check the package's name.`
      : `${name} has several programs: ${names.join(', ')}. Choose one, as in \`npx -y --package ${name} ${names[0]}\`.`,
  );
}

function isNodeScript(file: string): boolean {
  const head = Buffer.alloc(64);
  const descriptor = openSync(file, 'r');
  try {
    return NODE_SCRIPT.test(head.toString('utf8', 0, readSync(descriptor, head)));
  } finally {
    closeSync(descriptor);
  }
}

function commandOf(locked: LockedPackage, folder: string, program: string): string[] {
  const link = join(folder, 'node_modules', '.bin', program);
  const script = locked.packages[`node_modules/${locked.name}`]?.bin?.[program];
  // With --package, the program may also be a dependency's, or any on the PATH.
  if (script === undefined) return [program];
  // On Windows the link is a batch file, which would keep a shell running.
  const file = process.platform === 'win32' ? join(folder, 'node_modules', locked.name, script) : link;
  // A confined server can change its own files, and must not be able to point the next start at another's.
  if (!existsSync(file) || !isWithin(realpathSync(file), realpathSync(folder)))
    throw new UserError(`The program "${program}" of ${locked.name}@${locked.version} is missing from ${folder}.`);
  return isNodeScript(file) ? ['node', file] : [link];
}

export function installedTarget({ target, ref }: PackageEntry, locked: LockedPackage, folder: string): LocalTarget {
  const [command = '', ...args] = commandOf(locked, folder, ref.bin ?? programName(locked));
  const programFolders = [folder, ...withParents(target.cwd)].map((one) => join(one, 'node_modules', '.bin'));
  const path = [...programFolders, readVariable(childEnvironment(target.inherited, target.env), 'PATH')].join(
    delimiter,
  );
  return {
    ...withOwnFolder(target, folder),
    command,
    args: [...args, ...ref.args],
    env: { INIT_CWD: target.cwd, ...target.env, PATH: path },
  };
}
