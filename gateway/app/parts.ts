import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { ConfigLoader } from '../../config/load.ts';
import type { Locations } from '../../config/locations.ts';
import { DEFAULT_SETTINGS, type Limits, type Settings } from '../../config/servers-schema.ts';
import { expand } from '../../config/variables.ts';
import { FileWatcher } from '../../config/watch.ts';
import { Dialer } from '../../connectors/dialer.ts';
import { CommandLauncher } from '../../connectors/launcher.ts';
import { OAuthRecords } from '../../connectors/oauth/records.ts';
import { SignIns } from '../../connectors/oauth/sign-ins.ts';
import { OutboundFetch } from '../../connectors/outbound-fetch.ts';
import { PackageLauncher } from '../../connectors/packages/launcher.ts';
import { Packages } from '../../connectors/packages/packages.ts';
import { Pool } from '../../connectors/pool.ts';
import { Registries } from '../../connectors/registry/registries.ts';
import { BlockTable } from '../../connectors/sandbox/block-table.ts';
import { SandboxLauncher } from '../../connectors/sandbox/launcher.ts';
import { StoredSecrets } from '../../connectors/vault/stored-secrets.ts';
import { UserSecrets } from '../../connectors/vault/user-secrets.ts';
import type { Rotation, Vault } from '../../connectors/vault/vault.ts';
import { Handlers } from '../../policy/handlers.ts';
import { PolicyLoader, teamFile } from '../../policy/load.ts';
import { BufferBudget } from '../../protocol/buffer-budget.ts';
import type { ToolServer } from '../../protocol/tool-server.ts';
import { signingKey } from '../../store/signing-keys.ts';
import type { Store } from '../../store/store.ts';
import { ChildProcesses } from '../../system/children.ts';
import type { Environment } from '../../system/environment.ts';
import { createLog } from '../../system/log.ts';
import type { Secrets } from '../../system/secrets.ts';
import { Health } from '../admin/health.ts';
import { Offboarding } from '../admin/offboarding.ts';
import { Upgrades } from '../admin/packages/upgrades.ts';
import { PackageUpkeep } from '../admin/packages/upkeep.ts';
import { Survey } from '../admin/survey.ts';
import { Approvals } from '../approvals/approvals.ts';
import { Inbox } from '../approvals/inbox.ts';
import { ApprovalTable } from '../approvals/table.ts';
import { Audit } from '../audit/audit.ts';
import { ConfigChanges } from '../audit/config-changes.ts';
import { RecentTools } from '../audit/recent-tools.ts';
import { AuditTable } from '../audit/table.ts';
import { Usage } from '../audit/usage.ts';
import { ClientNotifications } from '../calls/client-notifications.ts';
import { Dispatcher } from '../calls/dispatcher.ts';
import { EditorRulesGuard } from '../calls/editor-rules-guard.ts';
import { ResultLimiter } from '../calls/large-results/limiter.ts';
import { StoredResults } from '../calls/large-results/table.ts';
import { OwnToolResolver } from '../calls/own-tool-resolver.ts';
import { Pipeline } from '../calls/pipeline.ts';
import { SharedRates } from '../calls/rates/shared-rates.ts';
import { RateTable } from '../calls/rates/table.ts';
import { ParkedCalls } from '../calls/relay/parked-calls.ts';
import { Relay } from '../calls/relay/relay.ts';
import { RequestStates } from '../calls/relay/request-states.ts';
import { SharedTasks } from '../calls/relay/shared-tasks.ts';
import { Subscriptions } from '../calls/relay/subscriptions.ts';
import { TaskTable } from '../calls/relay/task-table.ts';
import { Tasks } from '../calls/relay/tasks.ts';
import { resultFilters } from '../calls/result-filters.ts';
import { ResultHook } from '../calls/result-hook.ts';
import { SubscriptionQuota } from '../calls/subscription-quota.ts';
import { CallerContexts } from '../catalog/caller-contexts.ts';
import { Catalogs } from '../catalog/catalogs.ts';
import { migrateToFolder } from '../catalog/folder-migration.ts';
import { LastErrors } from '../catalog/last-errors.ts';
import { Pins } from '../catalog/pins/pins.ts';
import { CatalogTable } from '../catalog/table.ts';
import { Targets } from '../catalog/targets.ts';
import { BrowserSessions } from '../identity/browser-sessions.ts';
import { IdentityCache } from '../identity/identity-cache.ts';
import type { SignInEvent } from '../identity/sign-in-record.ts';
import { Tokens } from '../identity/tokens.ts';
import { Users } from '../identity/users.ts';
import { Notifier } from '../notifications/notifier.ts';
import { Outbox } from '../notifications/outbox.ts';
import { ReplicaRpc } from '../replicas/replica-rpc.ts';
import { Replicas } from '../replicas/replicas.ts';
import { Authorizations } from '../sign-ins/authorizations.ts';
import { everyOAuthTarget } from '../sign-ins/oauth-targets.ts';
import { PerUserSignIns } from '../sign-ins/per-user.ts';
import { VaultWatch } from '../sign-ins/vault-watch.ts';
import { Telemetry } from '../telemetry/telemetry.ts';
import { BUILTIN_SERVERS } from './builtins.ts';
import { registerOwnCredentials } from './own-credentials.ts';

/** What `createParts` needs. */
export interface PartsOptions {
  locations: Locations;
  /** The gateway's own environment. Each caller brings a separate one for resolving their config. */
  env: Environment;
  store: Store;
  secrets: Secrets;
  vault: Vault;
  logToStderr: boolean;
  /**
   * The URL at which browsers reach this gateway, without a trailing slash. Undefined while it has no HTTP listener.
   */
  publicUrl: () => string | undefined;
  /** Opens a listener if necessary. A command that runs its own embedded gateway has no console. */
  consoleUrl: () => Promise<string | undefined>;
}

export function hasEditorBackups({ home }: Locations): boolean {
  return ['editors.json', 'backups'].some((name) => existsSync(join(home, name)));
}

export type Parts = ReturnType<typeof createParts>;

/**
 * Makes every part of a gateway once, from the lowest layer up. Each class declares the services that it uses, and its
 * type lets it see no others. A part that needs a later one gets a function, which is called only once both exist.
 */
// oxlint-disable-next-line typescript/explicit-module-boundary-types -- The type would repeat the list at the end.
export function createParts({
  locations,
  env,
  store,
  secrets,
  vault,
  logToStderr,
  publicUrl,
  consoleUrl,
}: PartsOptions) {
  // Settings, the log and the stored secrets.
  let settings = (): Settings => DEFAULT_SETTINGS;
  const limits = (): Limits => settings().limits;
  registerOwnCredentials(secrets, locations, env);
  const log = createLog({
    file: locations.log,
    level: env.MCP_LOG_LEVEL?.toLowerCase() || 'info',
    maxBytes: () => limits().logSize,
    toStderr: logToStderr,
    secrets,
  });
  const reload = async (): Promise<void> => {
    try {
      await callerContexts.reload();
      packageUpkeep.applyLocks();
      log.info('Read the config again.');
      void configChanges.check();
    } catch (error) {
      log.error({ err: error }, 'A reload failed, so the config before it stays.');
    }
  };
  const watcher = new FileWatcher(() => void reload());
  const storedSecrets = new StoredSecrets(vault, secrets);
  const userSecrets = new UserSecrets(vault, secrets);
  const secret = (name: string): string | undefined => storedSecrets.read(name);
  const config = new ConfigLoader(locations, watcher, secrets, secret, (member, name) =>
    userSecrets.read(member, name),
  );
  const handlers = new Handlers(log);
  const policies = new PolicyLoader(locations, watcher, handlers);
  const replicas = new Replicas(store.replicaSignals, log);
  const replicaRpc = new ReplicaRpc(replicas, log);

  // Connections to servers. The buffer budget always fits one request and its response.
  const bufferBudget = new BufferBudget(() => Math.max(limits().bufferSize, 2 * limits().messageSize));
  const outbound = new OutboundFetch(env);
  const children = new ChildProcesses(join(locations.run, 'children'));
  const sandboxBlocks = new BlockTable(store, secrets);
  const resultHook = new ResultHook(resultFilters(secrets));
  const storedResults = new StoredResults(store);
  const signIns = new SignIns({
    records: new OAuthRecords(store, vault),
    env,
    secrets,
    log,
    everyTarget: () =>
      everyOAuthTarget(
        config,
        callerContexts.all.map(({ caller }) => caller),
      ),
    publicUrl,
  });
  const sandboxLauncher = new SandboxLauncher(new CommandLauncher(children), locations, sandboxBlocks);
  const packages = new Packages({ locations, watcher, children, launcher: sandboxLauncher, log, secrets });
  const packageLauncher = new PackageLauncher(sandboxLauncher, packages);
  const registries = new Registries({
    configured: () => settings().registries,
    variables: { env, workspace: undefined, secret: (name) => storedSecrets.read(name) },
    fetch: outbound.fetch,
  });
  const dialer = new Dialer({
    launcher: packageLauncher,
    children,
    env,
    log,
    secrets,
    signIns,
    bufferBudget,
    publicUrl,
    messageSize: () => limits().messageSize,
    filter: (server, { kind, method, params }) =>
      resultHook.apply(params, {
        kind: kind === 'request' ? 'question' : kind,
        server,
        method,
        view: undefined,
        target: undefined,
      }),
    loadBuiltin: (target): Promise<ToolServer> =>
      BUILTIN_SERVERS[target.builtin](target, {
        store,
        tokens,
        outbound,
        secrets,
        locations,
        watcher,
        pool,
        catalogs,
        signIns,
        authorizations,
        packages,
        registries,
        storedResults,
        recentTools,
      }),
  });
  const pool: Pool = new Pool(dialer, log, () => limits().serverProcesses);

  // What each caller may see.
  const approvalTable = new ApprovalTable(store);
  const catalogTable = new CatalogTable(store);
  const notifier = new Notifier({
    outbox: new Outbox(store),
    webhooks: () => settings().notify ?? [],
    resolve: (written) => {
      const value = expand(written, { env, workspace: undefined, secret });
      secrets.addCredential(value, 'notify');
      return value;
    },
    fetch: outbound.fetch,
    consoleUrl,
    secrets,
    log,
  });
  const catalogs: Catalogs = new Catalogs({
    pins: new Pins(store, ({ name, identity }, tool) => approvalTable.forget({ server: name, identity, tool })),
    table: catalogTable,
    secrets,
    migrate: (binding) => migrateToFolder(store, binding),
    lastErrors: new LastErrors(store, secrets, (server, error) => notifier.serverFailed(server, error)),
    replicas,
    pool,
    log,
    limits,
    onChange: (binding) => {
      callerContexts.catalogChanged(binding);
      notifier.toolsCompared(binding, catalogs.changes(binding));
    },
  });
  pool.observer = catalogs;
  const callerContexts: CallerContexts = new CallerContexts({ watcher, config, policy: policies, pool, catalogs, log });
  settings = () => callerContexts.settings;
  const packageServices = { packages, packageLauncher, dialer, pool, catalogs, callerContexts, limits, log, secrets };
  const packageUpkeep: PackageUpkeep = new PackageUpkeep(packageServices);

  // Sign-ins, identity, approvals, the audit log and telemetry.
  const isStopping = (): boolean => dispatcher.isDraining;
  const vaultWatch = new VaultWatch({ vault, storedSecrets, userSecrets, signIns, callerContexts, pool, catalogs });
  replicas.on('restart', (server: string) => void vaultWatch.check(true).then(() => pool.restart(server)));
  const signInServices = { signIns, pool, catalogs, vaultWatch, callerContexts };
  const authorizations = new Authorizations({
    ...signInServices,
    signals: store.engine === 'postgres' ? store.signals : undefined,
    replicaRpc,
    timeout: () => limits().signInTimeout,
  });
  const perUserSignIns = new PerUserSignIns({ ...signInServices, authorizations, limits, log, isStopping });
  const users = new Users(store, (user, teamLists) => approvalTable.keepOnlyTeams(user, teamLists));
  const identityCache: IdentityCache = new IdentityCache(store, (user, time) => offboarding.endLocally(user, time));
  const tokens = new Tokens(store, (user) => Promise.all([identityCache.changed(), users.teamsChanged(user)]));
  const offboarding = new Offboarding({
    packages,
    ...signInServices,
    store,
    locations,
    env,
    log,
    config,
    users,
    identityCache,
    catalogTable,
    approvalTable,
    userSecrets,
    storedResults,
  });
  const browserSessions = new BrowserSessions(store);
  const hasTeam = (team: string): boolean => existsSync(teamFile(locations, team));
  const approvals = new Approvals({
    table: approvalTable,
    vault,
    limits,
    secrets,
    policyFile: locations.policy,
    isStopping,
    consoleUrl,
    onWaiting: (id, request) => notifier.approvalWaiting(id, request),
  });
  const telemetry = new Telemetry();
  const auditTable = new AuditTable(store);
  const audit = new Audit(auditTable, locations.home, () => settings().audit, secrets, log, telemetry);
  const recentTools = new RecentTools(audit);
  const configChanges = new ConfigChanges(store, locations, (event) => audit.recordAdmin(event));

  // The path of a call.
  const inputTimeout = (): number => limits().inputTimeout;
  const parked = new ParkedCalls(inputTimeout, replicas.id, replicaRpc);
  const states = new RequestStates(store, inputTimeout);
  const taskKey = signingKey(store, 'tasks');
  const tasks = replicas.id
    ? new SharedTasks(pool, taskKey, replicas.id, replicaRpc, new TaskTable(store))
    : new Tasks(pool, taskKey);
  const targets = new Targets(catalogs, pool);
  const resultLimiter = new ResultLimiter(storedResults, log);
  const guard = new EditorRulesGuard();
  const rates = new SharedRates(new RateTable(store), store.signals, log);
  const dispatcher: Dispatcher = new Dispatcher({
    watcher,
    pipeline: new Pipeline({
      states,
      catalogs,
      approvals,
      rates,
      resultHook,
      resultLimiter,
      audit,
      telemetry,
      locations,
      secrets,
    }),
    relay: new Relay(pool, catalogs, parked, tasks),
    subscriptions: new Subscriptions(pool, targets, tasks),
    notifications: new ClientNotifications(pool),
    ownToolResolver: new OwnToolResolver(targets, guard, locations, secrets, registries),
    resultHook,
    resultLimiter,
    guard,
    targets,
    parked,
    tasks,
    limits,
    log,
    secrets,
  });

  const common = { locations, limits, log, watcher, callerContexts };
  return {
    /** For the MCP endpoints and the links. */
    endpoints: {
      ...common,
      dispatcher,
      bufferBudget,
      store,
      replicas,
      replicaRpc,
      telemetry,
      subscriptionQuota: new SubscriptionQuota(() => limits().subscriptions),
    },
    /** For authenticating HTTP requests and browsers. */
    identity: {
      ...common,
      env,
      store,
      secrets,
      storedSecrets,
      outbound,
      identityCache,
      users,
      browserSessions,
      hasTeam,
      publicUrl,
      recordSignIn: (event: SignInEvent): void => audit.recordAdmin(event),
    },
    /** For the admin API and the metrics. */
    admin: {
      ...common,
      ...signInServices,
      authorizations,
      perUserSignIns,
      secrets,
      vault,
      storedSecrets,
      userSecrets,
      rotateVaultKey: (): Promise<Rotation> =>
        vault.rotateKey(async () => {
          if (hasEditorBackups(locations)) await (await import('./editor-backups.ts')).reencryptBackups(locations, env);
        }),
      tokens,
      users,
      identityCache,
      offboarding,
      notifier,
      browserSessions,
      hasTeam,
      consoleUrl,
      policies,
      sandboxBlocks,
      approvals,
      inbox: new Inbox(approvalTable, vault, limits),
      audit,
      recentTools,
      packages,
      packageUpkeep,
      upgrades: new Upgrades(packageServices),
      registries,
      survey: new Survey({ callerContexts, pool, catalogs, replicas, replicaRpc }),
      usage: new Usage(auditTable),
      health: new Health(store, audit, vault),
      telemetry,
      dispatcher,
      replicas,
    },
    /** What only starting and stopping need. */
    lifecycle: { rates, configChanges, children, handlers, storedResults, signingKeys: [states.sharedKey, taskKey] },
  };
}
