import { mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { withFileLock } from '../../../store/file-lock.ts';
import { digest } from '../../../system/digest.ts';
import { UserError } from '../../../system/error-text.ts';
import { isUnusual } from '../../../system/masking/spellings.ts';
import { describeFailure, type ProgramRunner, type ProgramResult } from './programs.ts';
import type { Confinement } from './sandbox.ts';

export interface GitRemote {
  url: string;
  token(): Promise<string>;
}

/** Git for Windows accepts this path too. */
const NULL_DEVICE = '/dev/null';

const SETTINGS = {
  'core.hooksPath': NULL_DEVICE,
  'core.fsmonitor': 'false',
  'core.attributesFile': NULL_DEVICE,
  'core.excludesFile': NULL_DEVICE,
  'gc.auto': '0',
  'maintenance.auto': 'false',
  'user.name': 'Colony',
  'user.email': 'colony@users.noreply.invalid',
};

/**
 * One task's copy of a repository. The agent gets a worktree with its own `.git`, which Colony never reads again,
 * because the agent could put hooks or settings in it. Commits are made and pushed from a second git directory, whose
 * config is rewritten before each use. A submodule's settings can still make git run a program, so git is confined too
 * whenever it reads what the agent left.
 */
export class Checkout {
  readonly tree: string;
  readonly #own: string;
  #parents: string[] = [];
  #base = '';
  /** Files that merging the base left with conflict markers. */
  conflicts: string[] = [];

  constructor(
    private readonly programs: ProgramRunner,
    private readonly remote: GitRemote,
    private readonly folder: string,
  ) {
    this.tree = join(folder, 'tree');
    this.#own = join(folder, 'own.git');
  }

  /** Checks `branch` out, fetching through a cache in `caches`. Resolves with its commit. */
  async open(caches: string, branch: string, base: string): Promise<string> {
    const cache = join(caches, `${digest(this.remote.url).slice(0, 24)}.git`);
    const refs = [...new Set([branch, base])].map((name) => `+refs/heads/${name}:refs/heads/${name}`);
    mkdirSync(caches, { recursive: true, mode: 0o700 });
    await withFileLock(`${cache}.lock`, async () => {
      this.#reset(cache);
      // A git that was killed leaves its locks.
      for (const name of readdirSync(join(cache, 'refs'), { recursive: true, encoding: 'utf8' })) {
        if (name.endsWith('.lock')) rmSync(join(cache, 'refs', name));
      }
      await this.#git(
        ['--git-dir', cache, 'fetch', '--no-tags', '--', this.remote.url, ...refs],
        await this.#credentials(),
      );
      // Through a hard link, an agent could change the cache that later tasks use.
      await this.#git(['clone', '--no-hardlinks', '--bare', '--', cache, this.#own]);
      await this.#git(['clone', '--no-hardlinks', '--branch', branch, '--', cache, this.tree]);
    });
    const head = await this.#git(['--git-dir', this.#own, 'rev-parse', `refs/heads/${branch}`]);
    this.#parents = [head];
    this.#base = `refs/heads/${base}`;
    return head;
  }

  /** The paths of the base branch's files. */
  async baseFiles(): Promise<string[]> {
    return (await this.#git(['--git-dir', this.#own, 'ls-tree', '-r', '-z', '--name-only', this.#base])).split('\0');
  }

  /** The text of a file on the base branch. A link is followed, unless it leaves the repository. */
  async baseFile(path: string): Promise<string | undefined> {
    const read = ['--git-dir', this.#own, 'cat-file', '--batch=%(objecttype)', '--follow-symlinks'];
    return /^blob(?:\n|$)([^]*)/.exec(await this.#git(read, {}, `${this.#base}:${path}\n`))?.[1];
  }

  /**
   * Merges the base branch before the agent has touched the worktree. Any conflicts are left for the agent to resolve.
   */
  async mergeBase(base: string): Promise<void> {
    const tip = await this.#git(['--git-dir', this.#own, 'rev-parse', `refs/heads/${base}`]);
    if ((await this.#try(['-C', this.tree, 'merge-base', '--is-ancestor', tip, 'HEAD'])).code === 0) return;
    const merged = await this.#try(['-C', this.tree, 'merge', '--no-edit', tip]);
    this.conflicts = (await this.#git(['-C', this.tree, 'diff', '-z', '--name-only', '--diff-filter=U']))
      .split('\0')
      .filter(Boolean);
    if (merged.code !== 0 && this.conflicts.length === 0) throw new UserError(describeFailure('git merge', merged));
    this.#parents.push(tip);
  }

  /** Commits the worktree's current content. Resolves with undefined if nothing has changed. */
  async commit(message: string, secrets: string[]): Promise<string | undefined> {
    this.#reset(this.#own);
    const own = ['-C', this.tree, '--git-dir', this.#own, '--work-tree', this.tree];
    const head = this.#parents[0] as string;
    await this.#git([...own, 'read-tree', ...this.#parents]);
    const added = await this.#try([...own, 'add', '--all'], {}, '', { role: 'git', write: [this.tree, this.#own] });
    if (added.code !== 0) throw new UserError(describeFailure('git', added));
    this.#reset(this.#own);
    // From here on, git has no worktree to read.
    const bare = ['--git-dir', this.#own];
    const tree = await this.#git([...bare, 'write-tree']);
    const patterns = secrets.filter((secret) => isUnusual(secret) && !secret.includes('\n')).join('\n');
    if (patterns && (await this.#try([...bare, 'grep', '--quiet', '-F', '-f', '-', tree], {}, patterns)).code !== 1)
      throw new UserError("The agent wrote its own key into the repository's files, so nothing was pushed.");
    if (this.#parents.length === 1 && tree === (await this.#git([...bare, 'rev-parse', `${head}^{tree}`])))
      return undefined;
    const marked =
      this.conflicts.length > 0 &&
      (await this.#try([...bare, '--literal-pathspecs', 'grep', '-l', '^<<<<<<< ', tree, '--', ...this.conflicts]))
        .code === 0;
    if (marked) throw new UserError(`The agent left conflict markers in: ${this.conflicts.join(', ')}.`);
    return this.#git([...bare, 'commit-tree', tree, ...this.#parents.flatMap((parent) => ['-p', parent])], {}, message);
  }

  async push(commit: string, branch: string, replaces: boolean): Promise<void> {
    this.#reset(this.#own);
    await this.#git(
      ['--git-dir', this.#own, 'push', '--', this.remote.url, `${replaces ? '+' : ''}${commit}:refs/heads/${branch}`],
      await this.#credentials(),
    );
  }

  /** Makes this a bare repository with no settings, keeping its objects and refs. */
  #reset(repository: string): void {
    for (const name of ['objects', 'refs']) mkdirSync(join(repository, name), { recursive: true });
    for (const name of ['config', 'HEAD', 'commondir']) rmSync(join(repository, name), { force: true });
    const fileMode = process.platform !== 'win32';
    writeFileSync(join(repository, 'config'), `[core]\n\tbare = true\n\tfileMode = ${fileMode}\n`);
    writeFileSync(join(repository, 'HEAD'), 'ref: refs/heads/unborn\n');
  }

  /** Credentials go in the environment of the one git process that needs them, never in a file or an argument. */
  async #credentials(): Promise<Record<string, string>> {
    const basic = Buffer.from(`x-access-token:${await this.remote.token()}`).toString('base64');
    return {
      GIT_CONFIG_COUNT: '1',
      GIT_CONFIG_KEY_0: 'http.extraHeader',
      GIT_CONFIG_VALUE_0: `Authorization: Basic ${basic}`,
    };
  }

  #try(
    args: string[],
    env: Record<string, string> = {},
    input = '',
    confinement?: Confinement,
  ): Promise<ProgramResult> {
    const settings = Object.entries(SETTINGS).flatMap(([key, value]) => ['-c', `${key}=${value}`]);
    const sealed = { GIT_CONFIG_GLOBAL: NULL_DEVICE, GIT_CONFIG_NOSYSTEM: '1', GIT_TERMINAL_PROMPT: '0', ...env };
    return this.programs.run(['git', ...settings, ...args], {
      cwd: confinement ? this.tree : this.folder,
      env: sealed,
      input,
      confinement,
    });
  }

  async #git(args: string[], env?: Record<string, string>, input?: string): Promise<string> {
    const ran = await this.#try(args, env, input);
    if (ran.code !== 0) throw new UserError(describeFailure('git', ran));
    return ran.stdout.trim();
  }
}
