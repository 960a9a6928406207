import { setImmediate } from 'node:timers/promises';
import type { Server } from '../config/resolve.ts';
import type { Call } from '../protocol/call.ts';
import { Cancellation } from '../protocol/cancellation.ts';
import type { Era } from '../protocol/eras.ts';
import { GatewayError } from '../protocol/errors.ts';
import type { Json } from '../protocol/json.ts';
import type { Reply } from '../protocol/replies.ts';
import { hasHelperProcesses } from '../system/helper-processes.ts';
import type { Log } from '../system/log.ts';
import { type Connection, isListChange } from './connection.ts';
import { unavailable, Undelivered, Unreachable } from './connector.ts';
import type { Dialer } from './dialer.ts';
import type { RootsHolder } from './legacy-questions.ts';
import type { ServerHistory } from './server-history.ts';
import { notifySubscribers, type Subscriber, subscriptionsOf } from './subscribers.ts';

/** What an upstream needs from its pool, and tells it. */
export interface UpstreamHost {
  dialer: Dialer;
  log: Log;
  /** The server's lists may differ from the stored ones, because it has just connected or announced a change. */
  listsStale(upstream: Upstream): void;
  rootsWanted(upstream: Upstream): void;
  rootsGiven(upstream: Upstream): void;
  /** Throws if no further local server may be started. */
  admit(upstream: Upstream): void;
  /** Whether a session that has used this upstream is still connected. */
  hasConnectedClient(upstream: Upstream): boolean;
  /** The upstream has no connection and no lease, so the pool can drop it. */
  unused(upstream: Upstream): void;
}

/** Long enough for the calls that were waiting for the catalog to take the connection over. */
export const DISCOVERY_IDLE_TIMEOUT_MS = 100;
const PING_TIMEOUT_MS = 5000;
const RECONNECT_DELAY_MS = 250;
/** A server that stays for the sake of its child processes is checked again no sooner than this. */
const MIN_RECHECK_INTERVAL_MS = 1000;

let lastConnectionNumber = 0;

/**
 * Manages the connection to one server for one group of callers. It stays connected while leased and for the idle
 * timeout afterwards. A lease prevents closing for idleness or a new config, but not for a restart or a new sign-in.
 */
export class Upstream implements RootsHolder {
  connection: Connection | undefined;
  roots: Json | undefined;
  clientCapabilities: Json | undefined;
  /** Set if the connection belongs to one legacy client, and the entry leaves the era open. */
  isForLegacyClient = false;
  /** The era of the latest connection. */
  era: Era | undefined;
  /** When the latest connection was made. */
  connectedAt = 0;
  /** How long a connection that was opened only to read the catalog stays open afterwards. */
  discoveryIdleTimeout = DISCOVERY_IDLE_TIMEOUT_MS;
  /** Numbers the latest connection among all that this process has made. Zero until there has been one. */
  connectionNumber = 0;
  /** Resolves once the gateway is receiving the server's change notifications. */
  listening: Promise<unknown> = Promise.resolve();
  #dialling: { done: Promise<Connection>; cancellation: Cancellation } | undefined;
  #subscriptionUpdate: Promise<Map<string, Reply> | undefined> | undefined;
  #generation = 0;
  #leases = 0;
  #hasServed = false;
  #retired = false;
  #timer: NodeJS.Timeout | undefined;
  #idleSince = 0;
  readonly #calls = new Map<Connection, number>();
  readonly #subscribers = new Set<Subscriber>();

  constructor(
    public server: Server,
    readonly history: ServerHistory,
    private readonly host: UpstreamHost,
  ) {}

  get isConnecting(): boolean {
    return this.#dialling !== undefined;
  }

  get isRunningProcess(): boolean {
    return this.server.target.kind === 'local' && (this.connection !== undefined || this.isConnecting);
  }

  get isIdle(): boolean {
    return this.#leases === 0 && !this.isConnecting;
  }

  get lastUsed(): number {
    return this.#idleSince;
  }

  get isRetired(): boolean {
    return this.#retired;
  }

  /**
   * Increases at each deliberate reconnect or disconnect. Failures from an earlier generation are not the server's
   * fault.
   */
  get generation(): number {
    return this.#generation;
  }

  /** When it will close if nothing uses it. */
  get closesAt(): number | undefined {
    const at = this.#idleSince + this.#idleTimeout;
    return this.connection && this.#leases === 0 && at < Infinity ? at : undefined;
  }

  lease(): void {
    this.#leases++;
    this.#hasServed = true;
  }

  release(): void {
    this.#idleSince = this.history.lastUsed = Date.now();
    if (--this.#leases > 0) return;
    if (!this.#timer || this.#retired || !this.connection) this.checkIdle();
  }

  /**
   * Takes a lease for the gateway's own requests. These do not count as use, so they do not restart the idle timeout.
   */
  hold(stayOpen = false): () => void {
    this.#leases++;
    this.#hasServed ||= stayOpen;
    return () => {
      if (--this.#leases > 0) return;
      if (!this.#hasServed) this.#idleSince = Date.now();
      this.checkIdle();
    };
  }

  /** A start in progress continues even if its callers give up. */
  async connect(): Promise<Connection> {
    if (this.connection) return this.connection;
    const { backoff } = this.history;
    if (backoff && !this.#dialling) throw backoff;
    // Reading a catalog is exempt: only a few servers do so at a time, and each stops at once.
    if (!this.#dialling && this.#hasServed && this.server.target.kind === 'local') this.host.admit(this);
    const cancellation = new Cancellation();
    return (this.#dialling ??= { done: this.#dial(cancellation), cancellation }).done;
  }

  /** Sends a call, connecting first if necessary. It retries once, and only if the call certainly did not arrive. */
  async forward(call: Call): Promise<Reply> {
    const { callTimeout } = this.server;
    this.lease();
    try {
      for (let isRetry = false; ; isRetry = true) {
        const connection = this.connection ?? (await call.cancellation.race(this.connect()));
        this.#calls.set(connection, (this.#calls.get(connection) ?? 0) + 1);
        try {
          return await connection.forward(call, callTimeout);
        } catch (error) {
          this.#afterFailure(connection, error);
          if (isRetry || !(error instanceof Undelivered)) throw error;
        } finally {
          const left = (this.#calls.get(connection) as number) - 1;
          this.#calls.set(connection, left);
          if (left === 0 && connection !== this.connection) void this.#closeConnection(connection);
        }
      }
    } finally {
      this.release();
    }
  }

  /** Sends a client's notification, connecting first if necessary. */
  async notify(method: string, params: Json): Promise<void> {
    this.lease();
    try {
      await (await this.connect()).peer.notify(method, params);
    } finally {
      this.release();
    }
  }

  /**
   * Holds a lease until `unsubscribe`, and subscribes again after a reconnect. Resolves with the server's refusal, if
   * any.
   */
  async subscribe(subscriber: Subscriber): Promise<Reply | undefined> {
    this.lease();
    this.#subscribers.add(subscriber);
    await this.connect();
    const refused = await this.#updateSubscriptions();
    return subscriber.uri === undefined ? undefined : refused?.get(subscriber.uri);
  }

  unsubscribe(subscriber: Subscriber): void {
    if (!this.#subscribers.delete(subscriber)) return;
    this.#updateSubscriptions().catch(() => {});
    this.release();
  }

  /** Drains the upstream: it closes when its last lease is released. */
  retire(): void {
    this.#retired = true;
    this.checkIdle();
  }

  /** Later calls get a new connection. Calls in flight finish on the current one. */
  reconnect(): void {
    this.#generation++;
    if (this.connection) this.#drop(this.connection);
  }

  /** Closes at once, so calls in flight fail. A later call connects again. */
  disconnect(): Promise<unknown> {
    this.#generation++;
    this.#dialling?.cancellation.cancel(unavailable(this.server.name, 'was stopped while it was starting.'));
    if (this.connection) this.host.log.info({ server: this.server.name }, 'Closed.');
    this.connection = undefined;
    this.#reconnectForSubscribers();
    return Promise.all([
      this.#dialling?.done.catch(() => {}),
      ...[...this.#calls.keys()].map((old) => this.#closeConnection(old)),
    ]);
  }

  /** Closes if the idle timeout has passed, or sets a timer to check again. One timer serves any number of calls. */
  checkIdle(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    if (this.#leases > 0 || (this.#dialling && !this.#retired)) return;
    const left = this.#retired || !this.connection ? 0 : this.#idleSince + this.#idleTimeout - Date.now();
    const pid = this.connection?.peer.transport.pid;
    if (left > 0) this.#checkIdleIn(left);
    else if (pid !== undefined && !this.#retired && this.host.hasConnectedClient(this))
      void this.#closeUnlessHoldingState(pid);
    else this.#close();
  }

  rootsWanted(): boolean {
    this.host.rootsWanted(this);
    return this.server.scope !== 'shared';
  }

  rootsGiven(roots: Json): void {
    this.roots = roots;
    this.host.rootsGiven(this);
  }

  #checkIdleIn(milliseconds: number): void {
    if (milliseconds < Infinity) this.#timer = setTimeout(() => this.checkIdle(), milliseconds).unref();
  }

  #close(): void {
    void this.disconnect();
    this.host.unused(this);
  }

  /** A server's own child processes, such as a browser, hold state that its open editor expects to find again. */
  async #closeUnlessHoldingState(pid: number): Promise<void> {
    const { connection, lastUsed } = this;
    const holdsState = await hasHelperProcesses(pid, this.connectedAt);
    // Whatever happened meanwhile has made its own call to `checkIdle`, or will.
    if (connection !== this.connection || !this.isIdle || lastUsed !== this.lastUsed || this.#timer) return;
    if (holdsState) this.#checkIdleIn(Math.max(this.#idleTimeout, MIN_RECHECK_INTERVAL_MS));
    else this.#close();
  }

  get #prefersLegacy(): boolean {
    return this.isForLegacyClient && this.history.detected?.era === 'modern' && !this.history.isOnlyModern;
  }

  get #idleTimeout(): number {
    return this.#hasServed ? this.server.idleTimeout : this.discoveryIdleTimeout;
  }

  async #dial(cancellation: Cancellation): Promise<Connection> {
    const { server, history, host } = this;
    try {
      const connection = await this.#open(cancellation);
      this.#adopt(connection);
      return connection;
    } catch (error) {
      const { code } = error as GatewayError;
      if (error !== cancellation.reason || code === 'TIMEOUT') {
        history.failedToStart(error as GatewayError);
        host.log.warn({ server: server.name }, (error as Error).message);
      }
      throw error;
    } finally {
      this.#dialling = undefined;
      this.#idleSince = Date.now();
      this.#reconnectForSubscribers();
      this.checkIdle();
    }
  }

  /**
   * If `reconnect` is called during the handshake, the handshake may have used the old sign-in, so it is always
   * repeated.
   */
  async #open(cancellation: Cancellation): Promise<Connection> {
    const { server, history, host, clientCapabilities, generation } = this;
    const dialling = host.dialer.dial({
      server,
      known: history.detected,
      prefersLegacy: this.#prefersLegacy,
      askingTools: history.askingTools,
      clientCapabilities,
      rootsHolder: this,
      cancellation,
      onChange: (method, params) =>
        isListChange(method) ? host.listsStale(this) : notifySubscribers(this.#subscribers, method, params),
    });
    const connection = await dialling.catch(() => undefined);
    if (generation === this.#generation) return dialling;
    if (connection) void host.dialer.closePeer(connection.peer);
    if (cancellation.reason) throw cancellation.reason;
    return this.#open(cancellation);
  }

  #adopt(connection: Connection): void {
    const { peer, handshake } = connection;
    const { kind, pid } = peer.transport;
    this.connection = connection;
    this.connectionNumber = ++lastConnectionNumber;
    this.connectedAt = Date.now();
    this.#calls.set(connection, 0);
    this.era = handshake.era;
    const isSecondEra = this.#prefersLegacy && handshake.era === 'legacy';
    if (this.#prefersLegacy) this.history.isOnlyModern = !isSecondEra;
    this.history.started({ era: isSecondEra ? 'modern' : handshake.era, transport: kind });
    this.host.log.info(
      { server: this.server.name, transport: kind, version: handshake.version, child: pid },
      'Connected.',
    );
    peer.onClosed = (error) => {
      // A remote server may end a stream that nothing is using. That is no failure: the next call reconnects.
      if (connection === this.connection && (kind === 'stdio' || this.#calls.get(connection)))
        this.#recordFailure(error);
      this.#drop(connection);
    };
    this.listening = connection.setSubscriptions(subscriptionsOf(this.#subscribers)).catch(() => {});
    this.host.listsStale(this);
  }

  /** Batches all changes of one event loop turn, because each update iterates over every subscriber. */
  #updateSubscriptions(): Promise<Map<string, Reply> | undefined> {
    return (this.#subscriptionUpdate ??= setImmediate().then(() => {
      this.#subscriptionUpdate = undefined;
      return this.connection?.setSubscriptions(subscriptionsOf(this.#subscribers));
    }));
  }

  #afterFailure(connection: Connection, error: unknown): void {
    this.host.dialer.redactOwnKeys(this.server, error);
    if (error instanceof Undelivered) {
      if (error instanceof Unreachable) this.#recordFailure(error);
      return this.#drop(connection);
    }
    if (!(error instanceof GatewayError) || !connection.peer.isOpen) return;
    if (error.code === 'AUTH_REQUIRED' && error.details.scope === undefined) {
      this.#recordFailure(error);
      this.#drop(connection);
    } else if (error.code === 'TIMEOUT') {
      this.history.recordError(error);
      // One slow call proves little. A server that also ignores a ping is hung, so the next call gets a new connection.
      connection.ping(Math.min(PING_TIMEOUT_MS, this.server.callTimeout)).catch(() => this.#drop(connection));
    }
  }

  #recordFailure(error: Error): void {
    this.host.dialer.redactOwnKeys(this.server, error);
    this.history.failed(error as GatewayError);
    this.host.log.warn({ server: this.server.name }, error.message);
  }

  /** New calls get another connection. This one closes when its own calls have ended. */
  #drop(connection: Connection): void {
    if (this.#calls.get(connection) === 0) void this.#closeConnection(connection);
    if (connection !== this.connection) return;
    this.connection = undefined;
    this.#reconnectForSubscribers();
    this.checkIdle();
  }

  #closeConnection(connection: Connection): Promise<void> {
    if (!this.#calls.get(connection)) this.#calls.delete(connection);
    return this.host.dialer.closePeer(connection.peer);
  }

  /** Reconnects while there are subscribers, because they make no calls that would trigger a reconnect. */
  #reconnectForSubscribers(): void {
    if (this.connection || this.#subscribers.size === 0 || this.#retired) return;
    const wait = Number(this.history.backoff?.details.retryAfterMs ?? 0) + RECONNECT_DELAY_MS;
    setTimeout(() => {
      if (this.#subscribers.size === 0 || this.#retired) return;
      if (this.history.backoff) this.#reconnectForSubscribers();
      else this.connect().catch(() => {});
    }, wait).unref();
  }
}
