import type { Caller } from '../config/load.ts';
import type { Server } from '../config/resolve.ts';
import type { Client, ClientSession } from '../protocol/call.ts';
import type { Era } from '../protocol/eras.ts';
import type { Json } from '../protocol/json.ts';
import type { Log } from '../system/log.ts';
import type { Dialer } from './dialer.ts';
import { makeRoomForProcess } from './process-limit.ts';
import { ServerHistory } from './server-history.ts';
import { Upstream, type UpstreamHost } from './upstream.ts';

/** A server as one caller reaches it. Callers whose bindings have the same key may share a connection. */
export interface ServerBinding {
  readonly server: Server;
  readonly key: string;
  /**
   * The user that it belongs to, as an internal key that is not for display. Undefined for a server that all users
   * share.
   */
  readonly user: string | undefined;
}

const MEMBER_PREFIX = 'member:';

export function bindServer(server: Server, { user: given, workspace, isMember }: Caller): ServerBinding {
  const { name, fingerprint, scope = 'workspace', protocol, target } = server;
  const isShared = scope === 'shared';
  // No operating system allows a colon in a user name, so a member is never confused with the local user.
  const user = isMember ? MEMBER_PREFIX + given : given;
  const era = protocol === 'auto' ? [] : [protocol];
  // A change of grants needs a new process, and a member must never share one that runs unconfined for the owner.
  const grants = target.kind === 'local' && target.sandbox ? [target.sandbox] : [];
  const key = JSON.stringify([name, fingerprint, scope, isShared ? [] : [user, workspace], ...era, ...grants]);
  const isOwn = target.kind === 'local' ? !isShared : target.kind === 'remote' && target.oauth?.perUser;
  const reached = isMember && isOwn ? { ...server, target: { ...target, member: given } } : server;
  return { server: reached, key, user: isShared ? undefined : user };
}

export interface PoolObserver {
  listsStale(bindingKey: string, upstream: Upstream): void;
  rootsWanted(bindingKey: string): void;
}

/** Selects servers by name or by a predicate. */
export type ServerSelector = string | ((server: Server) => boolean);

function isSelected(selector: ServerSelector, server: Server): boolean {
  return typeof selector === 'string' ? server.name === selector : selector(server);
}

interface Group {
  key: string;
  server: Server;
  user: string | undefined;
  history: ServerHistory;
  /** Keyed by owning client and roots. The upstream that every client may use has the empty key. */
  upstreams: Map<string, Upstream>;
}

function rootsKey(roots: Json | undefined): string {
  const uris = roots?.get('roots')?.items.map((root) => root.string('uri') ?? '');
  return uris ? JSON.stringify(uris.toSorted()) : '';
}

/** A connection that clients share has the server's newest era. A client's own has that client's, unless the entry says. */
function mayFollowLegacyClient({ scope = 'client', protocol, target }: Server, client: Client): boolean {
  return client.era === 'legacy' && scope === 'client' && protocol === 'auto' && target.kind !== 'builtin';
}

/** The era that this client's calls are expected to be sent in. Undefined until the server has been reached. */
function expectedEra(server: Server, { detected, isOnlyModern }: ServerHistory, client: Client): Era | undefined {
  return detected && !isOnlyModern && mayFollowLegacyClient(server, client) ? 'legacy' : detected?.era;
}

function needsOwnConnection(server: Server, history: ServerHistory, client: Client): boolean {
  const [{ scope, target }, { detected, askingTools }] = [server, history];
  // An editor starts its own copy of each server. A built-in or a modern remote server keeps no state in a connection.
  if (scope === undefined)
    return target.kind === 'local' || (target.kind === 'remote' && expectedEra(server, history, client) !== 'modern');
  if (scope !== 'workspace') return scope === 'client';
  // A legacy server's question often names no call, so it can go to a client only on that client's own connection.
  const asks = detected?.era === 'legacy' && askingTools.size > 0;
  return asks && (client.capabilities.get('elicitation') ?? client.capabilities.get('sampling')) !== undefined;
}

interface PoolEntry {
  group: Group;
  /** The client whose own connection this is. Its `key` is empty if any client may use the connection. */
  owner: { key: string; name: string | undefined };
  key: string;
  /** The key of the only client that has been given this upstream. Null once a second client has. */
  usedBy?: string | null | undefined;
  /** The sessions that have used it and have not left, each with the function that stops listening to it. */
  sessions: Map<ClientSession, () => void>;
}

const NO_OWNER = { key: '', name: undefined };

function ownerOf(client: Client | undefined): PoolEntry['owner'] {
  return client ? { key: client.channel.key, name: client.info?.string('name')?.slice(0, 100) } : NO_OWNER;
}

/** Holds every upstream, and decides which callers share one. */
export class Pool {
  observer: PoolObserver | undefined;
  readonly #groups = new Map<string, Group>();
  /** Includes upstreams that are retired and still draining. */
  readonly #all = new Map<Upstream, PoolEntry>();
  readonly #configured = new Set<string>();
  readonly #host: UpstreamHost;

  constructor(
    private readonly dialer: Dialer,
    log: Log,
    private readonly maxProcesses: () => number,
  ) {
    this.#host = {
      dialer,
      log,
      listsStale: (upstream) => this.observer?.listsStale(this.#all.get(upstream)?.group.key ?? '', upstream),
      rootsWanted: (upstream) => this.observer?.rootsWanted(this.#all.get(upstream)?.group.key ?? ''),
      rootsGiven: (upstream) => this.#rekey(upstream),
      admit: (upstream) => this.#admit(upstream),
      hasConnectedClient: (upstream) => this.#hasConnectedClient(upstream),
      unused: (upstream) => this.#forget(upstream),
    };
  }

  history(binding: ServerBinding): ServerHistory {
    return this.#group(binding).history;
  }

  eraFor(binding: ServerBinding, client: Client): Era | undefined {
    return expectedEra(binding.server, this.history(binding), client);
  }

  /**
   * The upstream for this client, or without a client the one that the gateway itself uses. The caller must lease it at
   * once.
   */
  upstream(binding: ServerBinding, client?: Client, roots?: Json): Upstream {
    const group = this.#group(binding);
    // A client keeps the connection on which it found out that the server is only modern.
    const hasOwn = (one: Client): boolean => one.era === 'legacy' && group.upstreams.has(one.channel.key);
    const owner =
      client && (needsOwnConnection(binding.server, group.history, client) || hasOwn(client)) ? client : undefined;
    const key = (owner?.channel.key ?? '') + rootsKey(roots);
    const upstream =
      group.upstreams.get(key) ?? (owner && this.#takeOver(group, owner, roots)) ?? this.#create(binding, owner, roots);
    const entry = this.#all.get(upstream);
    if (client && entry) this.#noteUse(upstream, entry, client);
    return upstream;
  }

  upstreams(binding: ServerBinding): Upstream[] {
    return [...this.#group(binding).upstreams.values()];
  }

  /** The connected upstreams that this session has used. */
  usedBy(binding: ServerBinding, session: ClientSession): Upstream[] {
    return this.upstreams(binding).filter((one) => one.connection && this.#all.get(one)?.sessions.has(session));
  }

  /** The name of the client whose own connection this is, if it is one client's and that client gave a name. */
  clientNameOf(upstream: Upstream): string | undefined {
    return this.#all.get(upstream)?.owner.name;
  }

  /** Applies a whole new config. Connections whose entry is unchanged stay open, and the others drain. */
  configure(bindings: ServerBinding[]): void {
    this.#configured.clear();
    this.add(bindings);
    this.remove([...this.#groups.keys()].filter((key) => !this.#configured.has(key)));
  }

  add(bindings: ServerBinding[]): void {
    for (const [key, server] of new Map(bindings.map((binding) => [binding.key, binding.server]))) {
      this.#configured.add(key);
      for (const upstream of this.#groups.get(key)?.upstreams.values() ?? []) {
        upstream.server = server;
        upstream.checkIdle();
      }
    }
  }

  /** Removes these bindings and lets their connections drain. */
  remove(keys: string[]): void {
    for (const key of keys) {
      const group = this.#groups.get(key);
      this.#configured.delete(key);
      this.#groups.delete(key);
      for (const upstream of group?.upstreams.values() ?? []) this.#retire(upstream);
    }
  }

  /** Closes the selected servers' connections now, and resets their backoff. */
  async restart(selector: ServerSelector): Promise<void> {
    await Promise.all(this.#select(selector).map((upstream) => upstream.disconnect()));
    this.#resetFailures(selector);
  }

  /** Like `restart`, but calls in flight finish first. */
  reconnect(selector: ServerSelector): void {
    for (const upstream of this.#select(selector)) upstream.reconnect();
    this.#resetFailures(selector);
  }

  async close(): Promise<void> {
    this.#configured.clear();
    const upstreams = [...this.#all.keys()];
    for (const upstream of upstreams) this.#retire(upstream);
    await Promise.all(upstreams.map((upstream) => upstream.disconnect()));
    await this.dialer.close();
  }

  #create(binding: ServerBinding, owner: Client | undefined, roots: Json | undefined): Upstream {
    const group = this.#group(binding);
    const key = ownerOf(owner).key + rootsKey(roots);
    const upstream = new Upstream(binding.server, group.history, this.#host);
    upstream.roots = roots;
    upstream.isForLegacyClient = owner !== undefined && mayFollowLegacyClient(binding.server, owner);
    if (binding.server.scope === 'client') upstream.clientCapabilities = owner?.capabilities;
    group.upstreams.set(key, upstream);
    this.#all.set(upstream, { group, owner: ownerOf(owner), key, sessions: new Map() });
    // A call finishes under the config it started with, which may no longer be the current one.
    if (!this.#configured.has(binding.key)) queueMicrotask(() => this.#retire(upstream));
    return upstream;
  }

  /** Gives a client the common connection if no other client has used it, which avoids starting the server again. */
  #takeOver(group: Group, client: Client, roots: Json | undefined): Upstream | undefined {
    const upstream = group.upstreams.get(rootsKey(roots));
    const entry = upstream && this.#all.get(upstream);
    if (!entry || upstream.server.scope === 'client') return undefined;
    if (entry.usedBy !== undefined && entry.usedBy !== client.channel.key) return undefined;
    const { server, history } = upstream;
    if (expectedEra(server, history, client) !== history.detected?.era) {
      // The client needs the other era. A process that only read the catalog may hold ports that the new one needs.
      if (server.target.kind === 'local' && entry.usedBy === undefined) this.#retire(upstream);
      return undefined;
    }
    upstream.isForLegacyClient = mayFollowLegacyClient(server, client);
    entry.owner = ownerOf(client);
    this.#rekey(upstream);
    return upstream;
  }

  #noteUse(upstream: Upstream, entry: PoolEntry, { channel }: Client): void {
    const { session } = channel;
    if (entry.usedBy !== null) entry.usedBy = (entry.usedBy ?? channel.key) === channel.key ? channel.key : null;
    if (!session || entry.sessions.has(session)) return;
    const stopListening = session.onLeave(() => {
      entry.sessions.delete(session);
      if (entry.owner.key === channel.key) this.#retire(upstream);
      else upstream.checkIdle();
    });
    entry.sessions.set(session, stopListening);
  }

  #hasConnectedClient(upstream: Upstream): boolean {
    return [...(this.#all.get(upstream)?.sessions.keys() ?? [])].some(({ isConnected }) => isConnected);
  }

  #admit(upstream: Upstream): void {
    const user = this.#all.get(upstream)?.group.user;
    const running = [...this.#all].flatMap(([other, { group }]) =>
      other.isRunningProcess
        ? [
            {
              upstream: other,
              isOfSameUser: group.user === user,
              isAbandoned: other.isIdle && !this.#hasConnectedClient(other),
            },
          ]
        : [],
    );
    const victim = makeRoomForProcess(running, this.maxProcesses(), user?.startsWith(MEMBER_PREFIX) === true);
    if (victim) this.#retire(victim);
  }

  #select(selector: ServerSelector): Upstream[] {
    return [...this.#all.keys()].filter(({ server }) => isSelected(selector, server));
  }

  #resetFailures(selector: ServerSelector): void {
    for (const { server, history } of this.#groups.values()) if (isSelected(selector, server)) history.resetFailures();
  }

  #group({ key, server, user }: ServerBinding): Group {
    let group = this.#groups.get(key);
    if (!group) {
      group = { key, server, user, history: new ServerHistory(), upstreams: new Map() };
      this.#groups.set(key, group);
    }
    return group;
  }

  #removeFromGroup(upstream: Upstream): void {
    const entry = this.#all.get(upstream);
    if (entry?.group.upstreams.get(entry.key) === upstream) entry.group.upstreams.delete(entry.key);
  }

  #retire(upstream: Upstream): void {
    this.#removeFromGroup(upstream);
    upstream.retire();
  }

  #rekey(upstream: Upstream): void {
    const entry = this.#all.get(upstream);
    if (!entry || upstream.isRetired) return;
    this.#removeFromGroup(upstream);
    entry.key = entry.owner.key + rootsKey(upstream.roots);
    if (entry.group.upstreams.has(entry.key)) upstream.retire();
    else entry.group.upstreams.set(entry.key, upstream);
  }

  #forget(upstream: Upstream): void {
    this.#removeFromGroup(upstream);
    for (const stopListening of this.#all.get(upstream)?.sessions.values() ?? []) stopListening();
    this.#all.delete(upstream);
  }
}
