import type { ConfiguredServer } from '../../config/load.ts';
import type { Locations } from '../../config/locations.ts';
import { formatProblem, type Problem } from '../../config/problems.ts';
import type { Server } from '../../config/resolve.ts';
import type { Source } from '../../config/servers-file.ts';
import { mayUseOAuth, signInNeeded } from '../../connectors/oauth/oauth-credentials.ts';
import { accountOf } from '../../connectors/oauth/records.ts';
import { isUnattended, type SignIns } from '../../connectors/oauth/sign-ins.ts';
import type { Pool, ServerBinding } from '../../connectors/pool.ts';
import type { VaultStatus } from '../../connectors/vault/vault.ts';
import type { Era } from '../../protocol/eras.ts';
import { isStoreUnavailable } from '../../store/unavailable.ts';
import { PRODUCT } from '../../system/product.ts';
import type { Secrets } from '../../system/secrets.ts';
import { mapInSlices } from '../../system/time-slices.ts';
import type { CallerContext, CallerContexts } from '../catalog/caller-contexts.ts';
import type { Catalogs } from '../catalog/catalogs.ts';
import type { EndpointView, ViewOwner } from '../catalog/endpoint-view.ts';
import { autoExposeNote } from '../catalog/routing-table.ts';
import { routingWarnings } from '../catalog/routing-warnings.ts';
import { listTokens } from '../catalog/token-cost.ts';
import { mayUse, offeredBy } from '../catalog/visibility.ts';
import type { Health, StoreStatus } from './health.ts';
import type { AdminContext, ServingMode } from './operations/operation.ts';
import { type Confinement, confinementOf } from './sandboxes/confinement.ts';
import { type Findings, isAbout, type LiveConnection, type Survey } from './survey.ts';

export interface ServerStatusServices {
  pool: Pool;
  catalogs: Catalogs;
  signIns: SignIns;
  secrets: Secrets;
}

export interface StatusServices extends ServerStatusServices {
  callerContexts: CallerContexts;
  health: Health;
  survey: Survey;
  locations: Locations;
}

export type ServerState = 'idle' | 'connecting' | 'connected' | 'needs-auth' | 'failed' | 'disabled' | 'invalid';

export type ServerInstance = Pick<LiveConnection, 'pid' | 'client' | 'user' | 'workspace'>;

export interface ServerStatus {
  name: string;
  source: Source;
  file: string;
  state: ServerState;
  auth: 'none' | 'headers' | 'oauth';
  tools: number;
  /** Roughly how many tokens the definitions of its offered tools take in a model's context. */
  tokens: number;
  lastError: string | null;
  lastErrorAt: string | null;
  lastUsed: string | null;
  /** When its last connection closes if nothing uses it. */
  idleAt: string | null;
  /** That of the first instance. */
  pid: number | null;
  /** On every replica. */
  connections: number;
  /** The connections of the replica that answers. */
  instances: ServerInstance[];
  era: Era | null;
  trusted: boolean;
  /** Null unless the server is local. */
  sandbox: Confinement | null;
  /** Tools whose definitions wait for `gateway review`. */
  changedTools: string[];
  /** The asker's own keys that it needs, and that are not set. */
  missingKeys: string[];
  warnings: string[];
}

export interface Status {
  running: boolean;
  pid: number | null;
  mode: ServingMode | null;
  version: string;
  url: string | null;
  home: string;
  /** The global servers.json. */
  config: string;
  workspace: string | null;
  store: StoreStatus;
  vault: VaultStatus;
  servers: ServerStatus[];
  /** In every workspace and on every replica, so also for servers that this workspace does not have. */
  connections: LiveConnection[];
  problems: Problem[];
  notes: string[];
}

const STORE_FAILS = "The gateway's database is unavailable. An operator can see why.";

function time(milliseconds: number | undefined): string | null {
  return milliseconds ? new Date(milliseconds).toISOString() : null;
}

/** Status matters most during an outage, so it uses a fallback for what only the store knows. */
function ifStoreUnavailable<T>(fallback: (error: Error) => T): (error: Error) => T {
  return (error) => {
    if (isStoreUnavailable(error)) return fallback(error);
    throw error;
  };
}

function reviewNotice(server: Server, tools: string[]): string {
  const what =
    server.pin === 'block' ? 'Withheld because they are new or changed' : 'Changed since they were first seen';
  return `${what}: ${tools.join(', ')}. Run \`gateway review ${server.name}\`.`;
}

/** The runtime part of a server's status. `others` are other users' bindings of the same server. */
export function runtimeStatus(
  { pool, catalogs }: Pick<ServerStatusServices, 'pool' | 'catalogs'>,
  binding: ServerBinding,
  others: ServerBinding[],
): Partial<ServerStatus> {
  const all = [...new Map([binding, ...others].map((each) => [each.key, each])).values()];
  const histories = all.map((each) => pool.history(each));
  const lastUsed = histories.reduce((latest, history) => Math.max(latest, history.lastUsed ?? 0), 0);
  const { lastError, isFailing } = histories.reduce((latest, history) =>
    (history.lastError?.time ?? 0) > (latest.lastError?.time ?? 0) ? history : latest,
  );
  const upstreams = all.flatMap((each) => pool.upstreams(each));
  const connected = upstreams.filter(({ connection }) => connection);
  const closings = connected.map(({ closesAt }) => closesAt);
  const catalog = all.map((each) => catalogs.get(each)).find(Boolean);
  const failure = lastError?.error.code === 'AUTH_REQUIRED' ? 'needs-auth' : 'failed';
  const isStarting = upstreams.some(({ isConnecting }) => isConnecting) || catalogs.isDiscovering(binding);
  const { target } = binding.server;
  let state: ServerState = isFailing ? failure : 'idle';
  if (connected.length > 0 && catalog) state = 'connected';
  else if (isStarting) state = 'connecting';
  return {
    state,
    auth:
      target.kind === 'remote' && (target.headersCommand || Object.keys(target.headers).length > 0)
        ? 'headers'
        : 'none',
    tools: catalog?.tools.length ?? 0,
    lastError: lastError?.error.message ?? null,
    lastErrorAt: time(lastError?.time),
    lastUsed: time(lastUsed),
    idleAt: closings.includes(undefined) ? null : time(Math.max(0, ...(closings as number[]))),
    pid: connected[0]?.connection?.peer.transport.pid ?? null,
    connections: connected.length,
    era: catalog?.detected.era ?? null,
    warnings: catalog?.warnings ?? [],
  };
}

/**
 * Adds the sign-in state from the store, so that it is known with no gateway running and before any connection is
 * tried.
 */
async function withSignIn(
  { signIns }: ServerStatusServices,
  status: ServerStatus,
  binding: ServerBinding | undefined,
): Promise<ServerStatus> {
  const { target, userSecrets } = binding?.server ?? {};
  if (userSecrets?.missing.length && status.state === 'idle') {
    const lastError = `It needs your own ${userSecrets.missing.join(' and ')}. Set it in the console, or with \`gateway secret set --own\`.`;
    return { ...status, state: 'needs-auth', lastError };
  }
  if (target?.kind !== 'remote' || !mayUseOAuth(target)) return status;
  const demand = await signIns.records.demand(accountOf(target)).catch(ifStoreUnavailable(() => undefined));
  const isSignedIn = signIns.has(target);
  if (!isSignedIn && !target.oauth && !demand?.challenge) return status;
  if (isSignedIn || isUnattended({ target })) return { ...status, auth: 'oauth' };
  return {
    ...status,
    auth: 'oauth',
    state: 'needs-auth',
    lastError: signInNeeded({ name: status.name, target }, signIns).message,
  };
}

function serverStatus(
  services: ServerStatusServices,
  configured: ConfiguredServer,
  binding: ServerBinding | undefined,
  others: ServerBinding[],
): ServerStatus {
  const { written, unusable } = configured;
  return {
    name: written.name,
    source: written.source,
    file: written.place.file,
    state: unusable?.kind === 'invalid' ? 'invalid' : 'disabled',
    auth: 'none',
    tools: 0,
    tokens: 0,
    lastError: unusable && unusable.kind !== 'disabled' ? unusable.reason : null,
    lastErrorAt: null,
    lastUsed: null,
    idleAt: null,
    pid: null,
    connections: 0,
    instances: [],
    era: null,
    trusted: unusable?.kind !== 'untrusted',
    sandbox: confinementOf(configured),
    changedTools: [],
    missingKeys: [...(binding?.server.userSecrets?.missing ?? [])],
    warnings: [],
    ...(binding && runtimeStatus(services, binding, others)),
  };
}

/** Adds what the connections of other callers and other replicas show. */
function withFindings(
  status: ServerStatus,
  { server }: ConfiguredServer,
  connections: LiveConnection[],
  changed: string[],
): ServerStatus {
  if (!server) return status;
  const changedTools = [...new Set(changed)];
  const elsewhere = connections.filter(({ replica }) => replica !== null);
  return {
    ...status,
    state: status.state === 'idle' && elsewhere.length > 0 ? 'connected' : status.state,
    connections: status.connections + elsewhere.length,
    instances: connections
      .filter(({ replica }) => replica === null)
      .map(({ pid, client, user, workspace }) => ({ pid, client, user, workspace })),
    changedTools,
    warnings: [...(changedTools.length > 0 ? [reviewNotice(server, changedTools)] : []), ...status.warnings],
  };
}

/** The connections that the callers in `alongside` have for the same entries are included. */
async function serverStatuses(
  services: ServerStatusServices,
  asker: ViewOwner,
  alongside: ViewOwner[] = [],
  findings?: Findings,
): Promise<ServerStatus[]> {
  const { secrets } = services;
  const { config, bindings } = asker.snapshot;
  const statusOf = async ([name, configured]: [string, ConfiguredServer]): Promise<ServerStatus> => {
    const binding = bindings.get(name);
    const hasSameEntry = ({ snapshot }: ViewOwner): boolean =>
      snapshot.bindings.has(name) &&
      snapshot.config.configuredServers.get(name)?.written.place.file === configured.written.place.file;
    const users = [asker, ...alongside].filter(hasSameEntry);
    const others = users.map(({ snapshot }) => snapshot.bindings.get(name) as ServerBinding);
    const changed =
      findings?.changes.filter(isAbout(configured)) ?? (binding ? services.catalogs.changes(binding) : []);
    const own = await withSignIn(services, serverStatus(services, configured, binding, others), binding);
    const status = withFindings(
      own,
      configured,
      findings ? findings.connections.filter(isAbout(configured)) : [],
      changed.map(({ tool }) => tool),
    );
    return {
      ...status,
      lastError: status.lastError && secrets.redact(status.lastError),
      warnings: secrets.redactAll(status.warnings),
    };
  };
  return Promise.all([...config.configuredServers].map(statusOf));
}

/** The servers that this caller may use, each with the count of the tools that they are offered. */
export async function usableServers(services: ServerStatusServices, view: EndpointView): Promise<ServerStatus[]> {
  const tokens = await listTokens(await view.stored());
  return (await serverStatuses(services, view))
    .filter(({ name }) => mayUse(view, name))
    .map((status) => ({
      ...status,
      tools: offeredBy(view.routing, status.name),
      tokens: tokens.get(status.name) ?? 0,
    }));
}

/** Reads the store and starts no server. A member learns nothing about the gateway's machine or about other users. */
export async function readStatus(
  { services, host, isOperator }: AdminContext<StatusServices>,
  callerContext: CallerContext,
): Promise<Status> {
  const { secrets } = services;
  const general = {
    running: host !== undefined,
    mode: host?.mode ?? null,
    version: PRODUCT.version,
    url: host?.url ?? null,
  };
  const health = await services.health.check();
  if (!isOperator) {
    const servers = (await usableServers(services, callerContext.view())).map((status) => ({
      ...status,
      file: '',
      pid: null,
      instances: [],
      changedTools: [],
      warnings: [],
    }));
    const vault = { key: null, location: null, error: null };
    const isFailing = health.store.cause !== null || health.store.refusesCalls;
    const store = { ...health.store, error: isFailing ? STORE_FAILS : null, audit: null };
    return {
      ...general,
      pid: null,
      home: '',
      config: '',
      workspace: null,
      store,
      vault,
      servers,
      connections: [],
      problems: [],
      notes: [],
    };
  }
  const routing = await callerContext.view().stored();
  const tokens = await listTokens(routing);
  const others = services.callerContexts.all.filter((other) => other !== callerContext);
  // The problems of the owner's other projects are shown in those projects.
  const members = others.filter(
    ({ caller }) => !caller.isPreview && (callerContext.caller.isMember || caller.isMember),
  );
  const findings = await services.survey.take();
  const problems = [callerContext, ...members].flatMap(({ snapshot }) => snapshot.problems);
  return {
    ...general,
    pid: host ? process.pid : null,
    home: services.locations.home,
    config: services.locations.servers,
    workspace: callerContext.caller.workspace ?? null,
    ...secrets.redactAll(health),
    servers: await mapInSlices(await serverStatuses(services, callerContext, others, findings), (server) => ({
      ...server,
      warnings: [...server.warnings, ...routingWarnings(routing, server.name)],
      tokens: tokens.get(server.name) ?? 0,
    })),
    connections: findings.connections,
    problems: [...new Map(problems.map((problem) => [formatProblem(problem), problem])).values()].map((problem) => ({
      ...problem,
      message: secrets.redact(problem.message),
    })),
    notes: [autoExposeNote(routing.serverToolCount) ?? []].flat(),
  };
}
