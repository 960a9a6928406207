import type { ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { finished } from 'node:stream/promises';
import * as z from 'zod';
import { type LockedPackage, lockedPackageSchema } from '../../config/lock-file.ts';
import type { ChildProcesses } from '../../system/children.ts';
import { errorCode, errorText, UserError } from '../../system/error-text.ts';
import { waitAtMost } from '../../system/waiting.ts';
import type { PackageEntry } from './entry.ts';
import { npmEnvironment, npmProgram, projectNpmrc } from './npm-settings.ts';

/** Asks npm itself about packages and has it download them, so that the person's npm settings apply. It runs no scripts. */

/**
 * npm runs a git dependency's build even with --ignore-scripts, so git is forbidden. An older npm does not know
 * --allow-git, and is given a git program that does not exist.
 */
const NO_GIT = 'gateway-forbids-git';

const COMMON_OPTIONS = [
  '--ignore-scripts',
  '--allow-git=none',
  `--git=${NO_GIT}`,
  '--no-audit',
  '--no-fund',
  '--no-update-notifier',
  '--no-color',
  '--no-global',
  '--no-dry-run',
  '--package-lock',
  '--bin-links',
  '--loglevel=http',
  // With npm's own delays, it takes over a minute to report that it is offline.
  '--fetch-retry-mintimeout=500',
  '--fetch-retry-maxtimeout=2000',
];

/** A program that an install script left running can hold npm's pipes open. */
const DRAIN_TIMEOUT_MS = 5000;
const MAX_ERROR_LINES = 8;
/** Parts of npm's errors that do not help here. */
const BOILERPLATE =
  /A complete log|Log files were not|You can rerun|you can also install|tarball, folder|^(?:\s+at |errno|syscall|\w+\s*$)/;
const ERROR_LINE = /^npm (?:error|ERR!) (.*\S.*)/;
/** npm only warns when it cannot write a file of a package, as on a full disk. */
const UNWRITTEN_FILE = /^npm warn tar (TAR_ENTRY_ERROR .*)/i;
const FETCHED_TARBALL = /^npm http (?:fetch GET 200|cache) \S+\.tgz/;

const settingsSchema = z.looseObject({
  cache: z.string(),
  prefix: z.string(),
  before: z.string().nullish(),
  'min-release-age': z.number().nullish(),
  'ignore-scripts': z.boolean().optional(),
});

export type NpmSettings = z.output<typeof settingsSchema>;

const releasesSchema = z.object({
  versions: z.union([z.array(z.string()), z.string().transform((only) => [only])]),
  'dist-tags': z.record(z.string(), z.string()).default({}),
  time: z.record(z.string(), z.unknown()).default({}),
});

export type Releases = z.output<typeof releasesSchema>;

/** The package cannot be installed in a way that a lock could repeat. The message says why. */
export class NotLockable extends UserError {}

export class NpmMissing extends UserError {}

/** Waits for an npm process, and resolves with its stdout. Rejects with the lines in which npm explains a failure. */
export async function outputOf(child: ChildProcess, onLine?: (line: string) => void): Promise<string> {
  const [errors, chunks]: [string[], Buffer[]] = [[], []];
  let unwritten: string | undefined;
  child.stdin?.on('error', () => {}).end();
  child.stdout?.on('data', (chunk: Buffer) => chunks.push(chunk));
  if (child.stderr) {
    createInterface({ input: child.stderr }).on('line', (line) => {
      const error = ERROR_LINE.exec(line)?.[1];
      if (error && !BOILERPLATE.test(error) && errors.length < MAX_ERROR_LINES) errors.push(error.slice(0, 300));
      unwritten ??= UNWRITTEN_FILE.exec(line)?.[1];
      onLine?.(line);
    });
  }
  const pipesClosed = Promise.allSettled([child.stdout, child.stderr].flatMap((pipe) => (pipe ? finished(pipe) : [])));
  const [code, signal] = (await once(child, 'exit')) as [number | null, string | null];
  await waitAtMost(DRAIN_TIMEOUT_MS, pipesClosed);
  if (code === 0 && !unwritten) return Buffer.concat(chunks).toString();
  const said = unwritten ?? errors.join('\n');
  throw new UserError(said ? `npm said: ${said}` : `npm ended with ${code ?? signal}.`);
}

export class Npm {
  constructor(
    private readonly children: ChildProcesses,
    /** Ends every npm process. */
    private readonly signal: AbortSignal,
  ) {}

  settings(entry: PackageEntry): Promise<NpmSettings> {
    // The common options are left out, because they would hide the person's own values.
    return inScratchFolder(async (folder) =>
      settingsSchema.parse(JSON.parse(await this.#run(entry, folder, ['config', 'list', '--json']))),
    );
  }

  releases(entry: PackageEntry): Promise<Releases> {
    const { name, spec, kind } = entry.ref;
    const fields = ['name', 'versions', 'dist-tags', 'time'];
    const args = ['view', kind === 'tag' ? spec : name, ...fields, '--json', '--prefer-online', ...COMMON_OPTIONS];
    return inScratchFolder(async (folder) => {
      const answer: unknown = JSON.parse((await this.#run(entry, folder, args)) || '{}');
      const parsed = releasesSchema.safeParse(Array.isArray(answer) ? answer[0] : answer);
      if (!parsed.success) throw new UserError(`The npm registry lists no versions of ${spec}.`);
      return parsed.data;
    });
  }

  /** Works out the package's whole tree without installing it. With `before`, nothing published later is used. */
  resolve(entry: PackageEntry, selector: string, before?: Date): Promise<LockedPackage> {
    const { name, spec } = entry.ref;
    const args = [
      'install',
      '--package-lock-only',
      '--lockfile-version=3',
      // Without addresses, the lock works with each person's own mirror.
      '--omit-lockfile-registry-resolved',
      ...(before ? [`--before=${before.toISOString()}`] : []),
      ...COMMON_OPTIONS,
    ];
    const notLockable = new NotLockable('it depends on a git repository or a folder, which has no integrity to lock');
    return inScratchFolder(async (folder) => {
      // The package is named in a file, because on Windows a range such as ">=1" would pass through a shell.
      await writeFile(join(folder, 'package.json'), JSON.stringify({ dependencies: { [name]: selector || '*' } }));
      await this.#run(entry, folder, args).catch((error: unknown) => {
        throw new RegExp(`EALLOWGIT|ENOGIT|${NO_GIT}`).test(errorText(error)) ? notLockable : error;
      });
      const lock = JSON.parse(await readFile(join(folder, 'package-lock.json'), 'utf8')) as {
        packages: Record<string, Record<string, unknown>>;
      };
      const packages = Object.fromEntries(
        Object.entries(lock.packages)
          .filter(([path]) => path !== '')
          .map(([path, { funding: _funding, license: _license, deprecated: _deprecated, ...rest }]) => [path, rest]),
      );
      const { version, integrity } = packages[`node_modules/${name}`] ?? {};
      const parsed = lockedPackageSchema.safeParse({ spec, name, version, integrity, packages });
      if (!parsed.success) throw notLockable;
      return parsed.data;
    });
  }

  /** Puts exactly the locked packages in `folder`. npm checks the integrity of each. */
  async download(entry: PackageEntry, locked: LockedPackage, folder: string, onPackage: () => void): Promise<void> {
    const root = { name: 'gateway-package', dependencies: { [locked.name]: locked.version } };
    const lock = { name: root.name, lockfileVersion: 3, packages: { '': root, ...locked.packages } };
    await writeFile(join(folder, 'package.json'), JSON.stringify(root));
    await writeFile(join(folder, 'package-lock.json'), JSON.stringify(lock));
    const run = (...options: string[]): Promise<string> =>
      this.#run(entry, folder, ['ci', ...options, ...COMMON_OPTIONS], (line) => {
        if (FETCHED_TARBALL.test(line)) onPackage();
      });
    const retryOn = (codes: RegExp, retry: () => Promise<string>) => (error: unknown) =>
      codes.test(errorText(error)) ? retry() : Promise.reject(error as Error);
    // The lock's author may have had npm leave out peer dependencies. What counts is the lock, not this person's setting.
    const install = (freshness: string): Promise<string> =>
      run(freshness, '--no-legacy-peer-deps').catch(
        retryOn(/EUSAGE|ERESOLVE/, () => run(freshness, '--legacy-peer-deps')),
      );
    // npm's cached list of a package's versions may be older than the lock.
    await install('--prefer-offline').catch(retryOn(/ETARGET/, () => install('--prefer-online')));
  }

  async #run(entry: PackageEntry, folder: string, args: string[], onLine?: (line: string) => void): Promise<string> {
    const { registry } = entry.ref;
    const npmrc = join(folder, '.npmrc');
    await writeFile(npmrc, projectNpmrc(entry), { mode: 0o600 });
    this.signal.throwIfAborted();
    const child = this.children.start({
      command: npmProgram(entry),
      args: registry ? [...args, `--registry=${registry}`] : args,
      cwd: folder,
      env: npmEnvironment(entry),
    });
    const end = (): void => void this.children.end(child);
    this.signal.addEventListener('abort', end);
    try {
      return await outputOf(child, onLine);
    } catch (error) {
      throw errorCode(error) === 'ENOENT' ? new NpmMissing('npm was not found') : error;
    } finally {
      this.signal.removeEventListener('abort', end);
      await this.children.end(child);
      // It may hold credentials, which install scripts must not find.
      await rm(npmrc, { force: true });
    }
  }
}

async function inScratchFolder<T>(work: (folder: string) => Promise<T>): Promise<T> {
  const folder = await mkdtemp(join(tmpdir(), 'gateway-npm-'));
  try {
    // Without this file, npm would look for a project in the parent folders.
    await writeFile(join(folder, 'package.json'), '{}');
    return await work(folder);
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}
