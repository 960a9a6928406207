import type { Caller, Config, ConfigLoader } from '../../config/load.ts';
import { formatProblem } from '../../config/problems.ts';
import type { Settings } from '../../config/servers-schema.ts';
import { type ViewOptions, viewOptionsQuery } from '../../config/view-options.ts';
import type { FileWatcher } from '../../config/watch.ts';
import { bindServer, type Pool, type ServerBinding } from '../../connectors/pool.ts';
import type { PolicyLoader } from '../../policy/load.ts';
import { digest } from '../../system/digest.ts';
import type { Log } from '../../system/log.ts';
import { yieldIfDue } from '../../system/time-slices.ts';
import type { Catalogs } from './catalogs.ts';
import { EndpointView, type Snapshot } from './endpoint-view.ts';
import { OWN_SERVER } from './own-server.ts';

const NO_OPTIONS: ViewOptions = {};

/** One caller's config, policy and endpoint views. Identical callers share one context. */
export class CallerContext {
  /** How often it has been retained, including by those who have released it. */
  uses = 0;
  readonly #views = new Map<string, EndpointView>();
  #snapshot: Snapshot;
  #references = 0;
  #expiry: NodeJS.Timeout | undefined;

  constructor(
    readonly caller: Caller,
    snapshot: Snapshot,
    private readonly catalogs: Catalogs,
    private readonly keeper: { update(): void; expire(): void },
  ) {
    this.#snapshot = snapshot;
  }

  /** Never one from before a reload, even if that reload has not reached this context yet. */
  get snapshot(): Snapshot {
    this.keeper.update();
    return this.#snapshot;
  }

  set snapshot(snapshot: Snapshot) {
    this.#snapshot = snapshot;
  }

  /** Whether MCP clients are using this context, rather than only an operator's command. */
  get isServing(): boolean {
    return this.#references > 0 && [...this.#views.values()].some((view) => view.isServing);
  }

  /** One of the caller's teams whose policy file is missing or has never been readable. */
  get missingTeam(): string | undefined {
    const { teams } = this.caller;
    const { layers } = this.snapshot.policy;
    // The global layer comes first, then one for each team.
    for (let at = 0; at < teams.length; at++) if (layers[at + 1]?.fault) return teams[at];
    return undefined;
  }

  view(only?: string, options: ViewOptions = NO_OPTIONS): EndpointView {
    const key = `${only ?? ''}?${options === NO_OPTIONS ? '' : viewOptionsQuery(options)}`;
    let view = this.#views.get(key);
    if (!view) {
      view = new EndpointView(this, this.catalogs, only, options);
      this.#views.set(key, view);
    }
    return view;
  }

  retain(): this {
    this.uses++;
    this.#references++;
    clearTimeout(this.#expiry);
    return this;
  }

  /**
   * An unused context and its connections are kept a little longer, for an editor that restarts or a member who renews
   * a token.
   */
  release(): void {
    const { linger, sessionTimeout } = this.snapshot.settings.limits;
    if (--this.#references === 0)
      this.#expiry = setTimeout(() => this.keeper.expire(), this.caller.isMember ? sessionTimeout : linger).unref();
  }

  invalidate(configChanged: boolean): void {
    for (const view of this.#views.values()) view.invalidate(configChanged);
  }
}

export interface CallerContextsOptions {
  watcher: FileWatcher;
  config: ConfigLoader;
  policy: PolicyLoader;
  pool: Pool;
  catalogs: Catalogs;
  log: Log;
}

/**
 * Keeps every caller's context up to date with the config and policy files. A reload gives each a new snapshot, and then
 * drains old connections.
 */
export class CallerContexts {
  settings: Settings;
  readonly #callerContexts = new Map<string, CallerContext>();
  /** All members have the gateway's environment and no workspace, so they share one config, unless it names the user. */
  readonly #configs = new Map<string, Config>();
  /** The contexts that use each binding, by its key, so that a change for one caller costs nothing for the others. */
  readonly #holders = new Map<string, Set<CallerContext>>();
  /** The files that the settings, the global policy and the members' shared config were read from. */
  #commonFiles = new Set<string>();
  /** The files that each other snapshot was read from. */
  readonly #files = new WeakMap<Snapshot, Set<string>>();
  /** The contexts whose snapshot is from before the last reload. */
  readonly #outdated = new Set<CallerContext>();
  #reported = new Set<string>();
  #isStopped = false;

  constructor(private readonly options: CallerContextsOptions) {
    this.settings = this.#readCommon(this.#commonFiles);
  }

  /** The most recently opened comes last. */
  get all(): CallerContext[] {
    return [...this.#callerContexts.values()];
  }

  /** The workspaces that editors or operators are using. */
  get workspaces(): string[] {
    return [...new Set(this.all.flatMap(({ caller }) => (caller.isMember ? [] : (caller.workspace ?? []))))].toSorted();
  }

  /** The caller must release the context when done. */
  open(caller: Caller): CallerContext {
    const key = digest(caller);
    const known = this.#callerContexts.get(key);
    const callerContext: CallerContext =
      known ??
      new CallerContext(caller, this.#build(caller), this.options.catalogs, {
        update: () => this.#update(callerContext),
        expire: () => this.evict(callerContext),
      });
    this.#callerContexts.delete(key);
    this.#callerContexts.set(key, callerContext);
    if (!known) this.#add(callerContext);
    return callerContext.retain();
  }

  /**
   * Like `open`, for work that only reads a caller's config and policy. Returns a function that ends the loan. A context
   * that was made for it is then dropped at once, because each one that lingers makes every reload slower.
   */
  borrow(caller: Caller): [CallerContext, giveBack: () => void] {
    const isNew = !this.#callerContexts.has(digest(caller));
    const callerContext = this.open(caller);
    const giveBack = (): void =>
      isNew && callerContext.uses === 1 ? this.evict(callerContext) : callerContext.release();
    return [callerContext, giveBack];
  }

  /**
   * Every request from now on is judged by the files as they are now. The snapshots are built in time slices, or as soon
   * as one is read, so a call does not wait for those of all other windows and members.
   */
  async reload(): Promise<void> {
    const commonFiles = new Set<string>();
    this.settings = this.#readCommon(commonFiles);
    this.#commonFiles = commonFiles;
    this.#configs.clear();
    for (const callerContext of this.#callerContexts.values()) this.#outdated.add(callerContext);
    for (const callerContext of this.#outdated) {
      const pause = yieldIfDue();
      if (pause) await pause;
      this.#update(callerContext);
    }
    if (!this.#isStopped) this.#apply();
  }

  /** Ends a reload that is under way. */
  stop(): void {
    this.#isStopped = true;
    this.#outdated.clear();
  }

  catalogChanged({ key }: ServerBinding): void {
    for (const callerContext of this.#holders.get(key) ?? []) callerContext.invalidate(false);
  }

  /** Reads what every caller needs, so that it is parsed before the first caller arrives. */
  #readCommon(files: Set<string>): Settings {
    const { watcher, config, policy } = this.options;
    return watcher.track(files, () => {
      policy.globalLayer([]);
      return config.settings();
    });
  }

  #update(callerContext: CallerContext): void {
    if (!this.#outdated.delete(callerContext)) return;
    try {
      callerContext.snapshot = this.#build(callerContext.caller);
    } catch (error) {
      return this.options.log.error({ err: error }, "A reload failed, so a caller's config before it stays.");
    }
    this.#add(callerContext);
    callerContext.invalidate(true);
  }

  #build(caller: Caller): Snapshot {
    const files = caller.isMember ? this.#commonFiles : new Set<string>();
    const snapshot = this.options.watcher.track(files, () => this.#read(caller));
    if (!caller.isMember) this.#files.set(snapshot, files);
    return snapshot;
  }

  #read(caller: Caller): Snapshot {
    const key = digest([caller.env, caller.workspace]);
    const config = (caller.isMember && this.#configs.get(key)) || this.options.config.load(caller);
    if (caller.isMember && !config.isPersonal) this.#configs.set(key, config);
    const loaded = this.options.policy.load(
      this.options.config.complete(caller),
      config,
      this.options.config.trust().value,
    );
    const bindings = new Map<string, ServerBinding>();
    for (const [name, { server }] of config.configuredServers)
      if (server) bindings.set(name, bindServer(server, caller));
    bindings.set(OWN_SERVER.name, bindServer(OWN_SERVER, caller));
    return {
      ...loaded,
      problems: [...config.problems, ...loaded.problems],
      config,
      settings: this.settings,
      bindings,
    };
  }

  #apply(): void {
    const files = this.all.flatMap(({ snapshot }) => this.#files.get(snapshot) ?? []);
    this.options.watcher.keepOnly([this.#commonFiles, ...files]);
    this.#holders.clear();
    const bindings = this.all.flatMap((callerContext) => this.#hold(callerContext));
    this.options.pool.configure(bindings);
    this.options.catalogs.configure(bindings);
    this.#reported = new Set(this.all.flatMap((callerContext) => this.#report(callerContext)));
  }

  #add(callerContext: CallerContext): void {
    const bindings = this.#hold(callerContext);
    this.options.pool.add(bindings);
    this.options.catalogs.add(bindings);
    this.#report(callerContext);
  }

  #remove(callerContext: CallerContext): void {
    const unheld: string[] = [];
    for (const { key } of callerContext.snapshot.bindings.values()) {
      const holders = this.#holders.get(key);
      holders?.delete(callerContext);
      if (holders?.size === 0 && this.#holders.delete(key)) unheld.push(key);
    }
    this.options.pool.remove(unheld);
    this.options.catalogs.remove(unheld);
  }

  #hold(callerContext: CallerContext): ServerBinding[] {
    const bindings = [...callerContext.snapshot.bindings.values()];
    for (const { key } of bindings) this.#holders.set(key, (this.#holders.get(key) ?? new Set()).add(callerContext));
    return bindings;
  }

  /** Logs the context's new problems, and returns all of its problems. */
  #report({ snapshot }: CallerContext): string[] {
    const problems = snapshot.problems.map(formatProblem);
    for (const problem of problems) {
      if (!this.#reported.has(problem)) this.options.log.warn(problem);
      this.#reported.add(problem);
    }
    return problems;
  }

  /**
   * Drops a context that has expired, or whose member was removed, and stops watching the files of its project. The other
   * contexts keep their snapshots.
   */
  evict(callerContext: CallerContext): void {
    const key = digest(callerContext.caller);
    if (this.#callerContexts.get(key) !== callerContext) return;
    this.#update(callerContext);
    this.#callerContexts.delete(key);
    if (callerContext.caller.isMember) this.#remove(callerContext);
    else this.#apply();
  }
}
