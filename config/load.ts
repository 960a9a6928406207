import { existsSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import type { Environment } from '../system/environment.ts';
import { UserError } from '../system/error-text.ts';
import type { Secrets } from '../system/secrets.ts';
import { parseEnvFile } from './env-file.ts';
import { allProjectsOf, folderName, type Locations, type Project, userFolder } from './locations.ts';
import { LockReader, UntrustedLock } from './lock-file.ts';
import { formatProblem, type Problem, startOf } from './problems.ts';
import type { ResolveContext, Server } from './resolve.ts';
import type { WrittenSandbox } from './sandbox.ts';
import { registerSecretArguments } from './secret-values.ts';
import { parseServersFile, type ServersFile, type Source, type WrittenEntry } from './servers-file.ts';
import { CAUTIOUS_AUDIT, DEFAULT_SETTINGS, type ServerEntry, type Settings } from './servers-schema.ts';
import { isTrusted, parseTrust, type Trustable, type TrustRecord } from './trust.ts';
import { isPersonal, resolveForUser } from './user-variables.ts';
import type { ReadSecret } from './variables.ts';
import type { FileWatcher, Watched } from './watch.ts';

/** Who is calling, as far as config, catalog and connections depend on it. */
export interface Caller {
  user: string;
  teams: readonly string[];
  workspace: string | undefined;
  env: Environment;
  /** The caller is a team's member, not the owner of this gateway. */
  isMember?: boolean;
  /** The caller has only the editors' token, and may be on another machine. */
  isGuest?: boolean;
  /** An operator is looking at what another team or workspace gets. */
  isPreview?: boolean;
}

export interface Unusable {
  kind: 'disabled' | 'invalid' | 'untrusted';
  reason: string;
}

/** A name in the merged config: a server that can be used, or the reason why not. */
export type ConfiguredServer = { written: WrittenEntry; project: Project | undefined } & (
  | { server: Server; unusable?: undefined }
  | { server?: undefined; unusable: Unusable }
);

export interface Config {
  /** Sorted by name. */
  configuredServers: Map<string, ConfiguredServer>;
  projects: Project[];
  problems: Problem[];
  /** The problems that make a whole file unreadable. */
  faults: Problem[];
  /** Set when a file has stayed broken for a while, and its last good content is being used instead. */
  outdatedBy: Problem | undefined;
  /** Whether an entry depends on who the user is. */
  isPersonal?: boolean;
}

export function trustableEntry(project: Project, { name, digest }: WrittenEntry): Trustable {
  return { root: project.root, item: `server:${name}`, digest };
}

/** Merges the global and project files for a caller, from their last good content. */
export class ConfigLoader {
  readonly locks: LockReader;

  constructor(
    private readonly locations: Locations,
    private readonly watcher: FileWatcher,
    private readonly secrets: Secrets,
    private readonly secret: ReadSecret,
    /** Reads a member's own secret, or without a member the owner's. */
    private readonly userSecret: (member: string | undefined, name: string) => string | undefined = () => undefined,
  ) {
    this.locks = new LockReader(locations, watcher);
  }

  settings(): Settings {
    const { value, faults } = this.#serversFile(this.locations.servers, 'global');
    const settings = value?.settings ?? DEFAULT_SETTINGS;
    return faults.length > 0 ? { ...settings, audit: CAUTIOUS_AUDIT } : settings;
  }

  trust(): Watched<TrustRecord> {
    return this.watcher.file('trust', this.locations.trust, parseTrust);
  }

  /** Returns the caller with the variables of `<home>/env` added wherever the caller's own environment lacks them. */
  complete(caller: Caller): Caller {
    const own = Object.entries(caller.env).filter(([name, value]) => value !== '' || !this.#homeEnv.value?.[name]);
    return { ...caller, env: { ...this.#homeEnv.value, ...Object.fromEntries(own) } };
  }

  load(given: Caller): Config {
    const caller = this.complete(given);
    const projects = allProjectsOf(caller.workspace, this.locations);
    const problems = [...this.trust().faults, ...this.#homeEnv.faults];
    const faults: Problem[] = [];
    const { home, servers } = this.locations;
    if (servers !== join(home, 'servers.json') && !existsSync(servers)) {
      problems.push({
        ...startOf(servers),
        message: 'This file does not exist. Check --config, or run `gateway init` with it.',
      });
    }
    const winners = new Map<string, [WrittenEntry, Project | undefined]>();
    let outdatedBy = this.trust().outdatedBy ?? this.#homeEnv.outdatedBy;
    let refusal: Problem | undefined;
    for (const project of [undefined, ...projects.toReversed()]) {
      const file = this.#serversFile(project?.servers ?? this.locations.servers, project ? 'project' : 'global');
      faults.push(...file.faults);
      outdatedBy ??= file.outdatedBy;
      // A file that was never readable may replace or restrict any server of the other files.
      refusal ??= file.value ? file.value.refusal : file.faults[0];
      problems.push(...(file.faults.length > 0 ? file.faults : (file.value?.problems ?? [])));
      for (const entry of file.value?.entries.values() ?? []) winners.set(entry.name, [entry, project]);
    }
    const configuredServers = new Map<string, ConfiguredServer>();
    for (const [name, [written, project]] of [...winners].toSorted(([a], [b]) => (a < b ? -1 : 1))) {
      const resolved = this.#resolve(written, project, caller, refusal);
      configuredServers.set(
        name,
        'kind' in resolved ? { written, project, unusable: resolved } : { written, project, server: resolved },
      );
      if ('kind' in resolved && resolved.kind !== 'disabled' && written.entry && !refusal) {
        problems.push({ ...written.place, message: `Server "${name}": ${resolved.reason}` });
      }
      const withheld = 'target' in resolved && resolved.target.kind === 'local' && resolved.target.sandbox?.withheld;
      if (withheld) {
        const message = `Server "${name}" may not reach ${withheld.join(', ')}: the global sandbox does not allow it.`;
        problems.push({ ...written.place, message, isWarning: true });
      }
    }
    const hasPersonalEntry = [...winners.values()].some(
      ([{ entry, defaults }]) => entry && isPersonal(entry, defaults),
    );
    return { configuredServers, projects, problems, faults, outdatedBy, isPersonal: hasPersonalEntry };
  }

  get #homeEnv(): Watched<Record<string, string>> {
    return this.watcher.file('env', this.locations.env, parseEnvFile);
  }

  #serversFile(path: string, source: Source): Watched<ServersFile> {
    return this.watcher.file(source, path, (text) => parseServersFile(text, path, source));
  }

  #resolve(
    written: WrittenEntry,
    project: Project | undefined,
    { user, env, workspace, isMember }: Caller,
    refusal: Problem | undefined,
  ): Server | Unusable {
    const { name, entry, errors, defaults } = written;
    // A member must not learn where the gateway's machine keeps its files.
    const explain = (problem: Problem): string =>
      formatProblem(isMember ? { ...problem, file: basename(problem.file) } : problem);
    if (!entry) return { kind: 'invalid', reason: errors.map(explain).join(' ') };
    // `gateway list` shows the arguments of entries that are never resolved.
    registerSecretArguments(entry.args ?? [], this.secrets);
    if (entry.disabled || entry.enabled === false)
      return { kind: 'disabled', reason: 'It is disabled in servers.json.' };
    if (refusal) return { kind: 'invalid', reason: explain(refusal) };
    if (project && !isTrusted(this.trust().value, trustableEntry(project, written))) {
      const reason = `This project's entry is not trusted yet. Run \`gateway trust\` in ${project.root} to review it.`;
      return { kind: 'untrusted', reason };
    }
    const file = project?.servers ?? this.locations.servers;
    try {
      const context: ResolveContext = {
        env,
        workspace,
        base: project?.root ?? dirname(this.locations.servers),
        isProject: project !== undefined,
        isMember,
        globalSandbox: project && !project.isPrivate ? this.#globalSandbox(name) : undefined,
        file: file === join(this.locations.home, 'servers.json') ? undefined : file,
        lock: { file, find: (spec) => this.locks.find({ server: name, file, project: project?.root }, spec) },
        readEnvFile: (path) => this.#readEnvFile(path),
        secret: this.secret,
        secrets: this.secrets,
      };
      const folder = isMember ? userFolder(this.locations, user) : this.locations.home;
      return resolveForUser(name, entry, defaults, context, {
        name: user,
        isMember: isMember === true,
        dataFolder: join(folder, 'user-data', folderName(name, [name, project?.root])),
        secret: (secret) => this.userSecret(isMember ? user : undefined, secret),
      });
    } catch (error) {
      if (error instanceof UntrustedLock) return { kind: 'untrusted', reason: error.message };
      if (error instanceof UserError) return { kind: 'invalid', reason: error.message };
      throw error;
    }
  }

  /** The sandbox of the global entry with this name, or else the global default. */
  #globalSandbox(name: string): WrittenSandbox {
    const { entries, defaults } = this.#serversFile(this.locations.servers, 'global').value ?? {};
    const global = entries?.get(name);
    if (global && !global.entry && (global.written as ServerEntry).sandbox)
      throw new UserError('The global entry of this name has a sandbox, but is not valid. Correct that entry first.');
    return { setting: global?.entry?.sandbox ?? defaults?.sandbox, base: dirname(this.locations.servers) };
  }

  #readEnvFile(path: string): Record<string, string> {
    const { value, faults } = this.watcher.file('env', path, parseEnvFile);
    if (value && faults.length === 0) return value;
    throw new UserError(faults[0] ? formatProblem(faults[0]) : `Its envFile ${path} does not exist.`);
  }
}
