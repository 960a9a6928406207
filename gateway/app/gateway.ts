import { setImmediate as nextTurn } from 'node:timers/promises';
import { loadOwnEnvironment } from '../../config/home-env.ts';
import { ensureHome, type Locations } from '../../config/locations.ts';
import type { Limits } from '../../config/servers-schema.ts';
import { Vault } from '../../connectors/vault/vault.ts';
import { Store } from '../../store/store.ts';
import type { Environment } from '../../system/environment.ts';
import type { Log } from '../../system/log.ts';
import { Secrets } from '../../system/secrets.ts';
import { waitAtMost } from '../../system/waiting.ts';
import { createParts, hasEditorBackups, type Parts, type PartsOptions } from './parts.ts';
import { KNOWN_TABLES, TABLES } from './tables.ts';

export interface GatewayOptions {
  locations: Locations;
  logToStderr: boolean;
}

/** A keychain may wait for a password, and that must not delay an editor's handshake. */
const VAULT_TIMEOUT_MS = 1500;

/** Starts and stops the parts of one gateway, in the right order. It opens no endpoint. */
export class Gateway {
  readonly parts: Parts;
  readonly locations: Locations;
  readonly log: Log;
  /** Set by the code that opens an HTTP listener. It has no trailing slash. */
  publicUrl: string | undefined;
  /** Set by a process that can serve the console. */
  consoleUrl = async (): Promise<string | undefined> => undefined;
  #reaping: Promise<unknown> | undefined;
  #encrypting: Promise<void> | undefined;
  #registering: Promise<void> | undefined;

  static async open(options: GatewayOptions): Promise<Gateway> {
    ensureHome(options.locations);
    const env = loadOwnEnvironment(options.locations);
    const store = await Store.ofHome(options.locations.database, env, TABLES, KNOWN_TABLES);
    const secrets = new Secrets();
    const vault = new Vault(store, options.locations.vaultKey, env, (key) => secrets.addCredential(key, 'vault-key'));
    // Deriving the vault's key takes another thread about as long as reading the config takes this one, so it begins
    // first. Whatever needs the key reports a failure.
    void vault.status(false).catch(() => {});
    await nextTurn();
    const gateway = new Gateway({ ...options, secrets, vault }, env, store);
    await gateway.#start();
    return gateway;
  }

  private constructor(
    options: GatewayOptions & Pick<PartsOptions, 'secrets' | 'vault'>,
    private readonly env: Environment,
    private readonly store: Store,
  ) {
    this.parts = createParts({
      ...options,
      env,
      store,
      publicUrl: () => this.publicUrl,
      consoleUrl: () => this.consoleUrl(),
    });
    this.locations = options.locations;
    this.log = this.parts.admin.log;
  }

  get limits(): Limits {
    return this.parts.admin.limits();
  }

  /** Starts the work that only a process that serves clients does, and that a command's own gateway does not. */
  startServing(): void {
    this.parts.admin.packageUpkeep.start();
    const { notifier, vault } = this.parts.admin;
    this.parts.lifecycle.configChanges.start();
    notifier.sender.start();
    this.#registering = vault
      .registerReplica()
      .catch((error: unknown) => this.log.warn({ err: error }, "This replica's key was not registered."));
  }

  /** Refuses new calls, gives those in flight `timeout` milliseconds to finish, and stops every server. */
  async drain(timeout = this.limits.drainTimeout): Promise<void> {
    const { watcher, vaultWatch, dispatcher, catalogs, pool, authorizations, signIns } = this.parts.admin;
    const { packages, packageUpkeep, callerContexts } = this.parts.admin;
    watcher.close();
    callerContexts.stop();
    vaultWatch.stop();
    this.parts.lifecycle.configChanges.stop();
    packageUpkeep.stop();
    await waitAtMost(timeout, Promise.all([dispatcher.drain(), this.parts.endpoints.replicaRpc.answered()]));
    catalogs.configure([]);
    await Promise.all([pool.close(), packages.close(), authorizations.close(), this.#reaping]);
    await Promise.all([signIns.close(), this.parts.admin.notifier.close()]);
    await this.parts.identity.outbound.close();
  }

  async close(): Promise<void> {
    const { audit, telemetry } = this.parts.admin;
    await this.drain(0);
    this.parts.lifecycle.handlers.close();
    this.parts.lifecycle.storedResults.close();
    await Promise.all([
      audit.close(),
      telemetry.close(),
      this.parts.lifecycle.rates.close(),
      this.#encrypting,
      this.#registering,
    ]);
    await this.parts.admin.sandboxBlocks.flush();
    await this.store.close();
  }

  async #start(): Promise<void> {
    const { log } = this;
    const { telemetry, replicas, audit, vaultWatch } = this.parts.admin;
    const { children, storedResults, signingKeys } = this.parts.lifecycle;
    this.#reaping = children.reapLeftovers().then((groups) => {
      if (groups.length > 0) log.warn({ groups }, 'Ended servers that a killed gateway left running.');
    });
    await telemetry.start(this.env, log);
    // Calls must go on if Postgres becomes unreachable, so the keys that they need are read now.
    if (replicas.id) await Promise.all([replicas.ready(), ...signingKeys.map((key) => key())]);
    this.#encrypting = this.#encryptBackups();
    audit.start();
    storedResults.start();
    await waitAtMost(VAULT_TIMEOUT_MS, vaultWatch.check());
  }

  /** A failure does not stop the gateway, and the next start tries again. */
  async #encryptBackups(): Promise<void> {
    const { locations, env, log } = this;
    if (!hasEditorBackups(locations)) return;
    try {
      await (await import('./editor-backups.ts')).openBackups(locations, env);
    } catch (error) {
      log.error({ err: error }, "The backups of editors' files could not be checked or encrypted.");
    }
  }
}
