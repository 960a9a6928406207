import type { Dispatcher } from 'undici';
import type { RemoteTarget } from '../config/remote-target.ts';
import type { Server } from '../config/resolve.ts';
import type { BufferBudget } from '../protocol/buffer-budget.ts';
import type { Notify } from '../protocol/call.ts';
import type { Cancellation } from '../protocol/cancellation.ts';
import { GatewayError } from '../protocol/errors.ts';
import type { Json } from '../protocol/json.ts';
import type { ChildProcesses } from '../system/children.ts';
import type { Environment } from '../system/environment.ts';
import { errorText } from '../system/error-text.ts';
import type { Log } from '../system/log.ts';
import type { Secrets } from '../system/secrets.ts';
import { formatDuration } from '../system/waiting.ts';
import { BuiltinTransport, type LoadBuiltin } from './builtin.ts';
import type { Connection } from './connection.ts';
import { type Connector, type Transport, unavailable } from './connector.ts';
import { type Credentials, fixedCredentials } from './credentials.ts';
import { ALL_CAPABILITIES, type DetectedProtocol, performHandshake } from './handshake.ts';
import { CommandCredentials } from './headers-command.ts';
import type { Launcher } from './launcher.ts';
import { LegacyConnection } from './legacy-connection.ts';
import type { RootsHolder } from './legacy-questions.ts';
import { ModernConnection } from './modern-connection.ts';
import { declareClientCredentials } from './oauth/client-credentials-extension.ts';
import { mayUseOAuth, OAuthCredentials } from './oauth/oauth-credentials.ts';
import { isUnattended, type SignIns } from './oauth/sign-ins.ts';
import { type MessageFilter, Peer } from './peer.ts';
import { ServerOutput } from './server-output.ts';
import { StdioTransport, withStderr } from './stdio.ts';
import { userSecretAdvice, userSecretsMissing } from './user-secret-advice.ts';

export interface DialerOptions {
  launcher: Launcher;
  /** Runs `headersCommand` programs. */
  children: ChildProcesses;
  filter: MessageFilter;
  /** The gateway's own environment, for its proxy and CA settings. */
  env: Environment;
  log: Log;
  secrets: Secrets;
  signIns: SignIns;
  loadBuiltin: LoadBuiltin;
  messageSize: () => number;
  bufferBudget: BufferBudget;
  /** Where browsers reach the gateway, if they can. */
  publicUrl?: () => string | undefined;
}

export interface DialRequest {
  server: Server;
  known: DetectedProtocol | undefined;
  prefersLegacy: boolean;
  /** Set when the connection belongs to a single client. */
  clientCapabilities: Json | undefined;
  rootsHolder: RootsHolder;
  askingTools: Set<string>;
  onChange: Notify;
  /** Aborts the attempt. The server's `startTimeout` also aborts it. */
  cancellation: Cancellation;
}

function transportsFor(target: Server['target']): Transport['kind'][] {
  if (target.kind === 'local') return ['stdio'];
  if (target.kind === 'builtin') return ['builtin'];
  return target.transport ? [target.transport] : ['http', 'sse'];
}

/** Turns a server's entry into an open connection. The HTTP client is loaded only when a remote server needs it. */
export class Dialer {
  /** Connections that are being closed, with the name of each one's server. */
  readonly #closing = new Map<Promise<void>, string>();
  #dispatcher: Promise<Dispatcher> | undefined;

  constructor(private readonly options: DialerOptions) {}

  /** If this fails, the process or stream that it opened is closed in the background. */
  async dial({
    server,
    known,
    prefersLegacy,
    clientCapabilities,
    rootsHolder,
    askingTools,
    onChange,
    cancellation,
  }: DialRequest): Promise<Connection> {
    const { name, target, scope, protocol, startTimeout } = server;
    const { log, filter } = this.options;
    const secrets = this.options.secrets.forServer(server.userSecrets?.values);
    if (server.userSecrets?.missing.length)
      throw userSecretsMissing(name, server.userSecrets.missing, this.options.publicUrl?.());
    let latest: Peer | undefined;
    // Each process gets its own output buffer. Otherwise an error would repeat what the probed process printed.
    const newOutput = (): ServerOutput =>
      new ServerOutput(log.child({ server: name }), secrets, () => latest?.isMultiUser === true);
    let output = newOutput();
    const timer = setTimeout(() => {
      const timedOut = `Server "${name}" did not start within ${formatDuration(startTimeout)}.`;
      cancellation.cancel(
        new GatewayError(
          'TIMEOUT',
          withStderr(`${timedOut} Raise its "startTimeout" if it needs longer.`, output.tail()),
        ),
      );
    }, startTimeout);

    const open = async (transport: Transport['kind']): Promise<Peer> => {
      await latest?.close();
      // An earlier process may still hold the ports and files that the new one needs.
      if (target.kind === 'local')
        await Promise.all([...this.#closing].flatMap(([closing, other]) => (other === name ? [closing] : [])));
      output = newOutput();
      if (cancellation.reason) throw cancellation.reason;
      const peer = new Peer(name, await this.#connector(server, transport, output), filter);
      if (target.kind === 'remote' && isUnattended({ target })) peer.finishParams = declareClientCredentials;
      if (!cancellation.reason) {
        latest = peer;
        return peer;
      }
      void this.closePeer(peer);
      throw cancellation.reason;
    };
    const connect = async (): Promise<Connection> => {
      const transports = transportsFor(target);
      const shared = scope === 'shared' ? ALL_CAPABILITIES.with({ roots: undefined }) : ALL_CAPABILITIES;
      const capabilities = clientCapabilities?.with({ tasks: undefined }) ?? shared;
      const required = protocol === 'auto' || target.kind === 'builtin' ? undefined : protocol;
      const options = { name, transports, known, required, prefersLegacy, capabilities, open };
      const { peer, handshake } = await performHandshake(options);
      if (handshake.era === 'modern') return new ModernConnection(peer, handshake, onChange);
      const connection = new LegacyConnection(peer, handshake, {
        rootsHolder,
        askingTools,
        onChange,
        broadcastsLogs: scope !== 'shared',
      });
      await connection.start();
      if (!peer.isOpen) throw peer.endedBy;
      return connection;
    };

    try {
      return await cancellation.race(connect());
    } catch (error) {
      if (latest) void this.closePeer(latest);
      const failure = error instanceof GatewayError ? error : unavailable(name, `cannot start: ${errorText(error)}`);
      this.redactOwnKeys(server, failure);
      throw failure;
    } finally {
      clearTimeout(timer);
    }
  }

  /** An error may quote the server's address or answer. Those who log or show it do not know whose keys it may hold. */
  redactOwnKeys({ userSecrets }: Server, error: unknown): void {
    if (userSecrets && error instanceof Error)
      error.message = this.options.secrets.forServer(userSecrets.values).redact(error.message);
  }

  /** Closes a connection. Callers need not await the result, because `close` waits for all of them. */
  closePeer(peer: Peer): Promise<void> {
    const closing = peer
      .close()
      .catch(() => {})
      .finally(() => this.#closing.delete(closing));
    this.#closing.set(closing, peer.name);
    return closing;
  }

  async close(): Promise<void> {
    await Promise.all(this.#closing.keys());
    await (await this.#dispatcher?.catch(() => undefined))?.destroy();
  }

  async #connector(server: Server, transport: Transport['kind'], output: ServerOutput): Promise<Connector> {
    const { name, target } = server;
    const { launcher, env, log, loadBuiltin, messageSize, bufferBudget } = this.options;
    if (target.kind === 'builtin') {
      const builtin = await loadBuiltin(target);
      return (events) => new BuiltinTransport(builtin, events, log.child({ server: name }));
    }
    if (target.kind === 'local') {
      const process = await launcher.launch(server, target);
      return (events) => new StdioTransport({ name, process, output, messageSize }, events);
    }
    this.#dispatcher ??= import('./network.ts').then(({ createDispatcher }) => createDispatcher(env));
    const [dispatcher, { RemoteClient }, { HttpTransport }, { SseTransport }] = await Promise.all([
      this.#dispatcher,
      import('./remote-client.ts'),
      import('./http.ts'),
      import('./sse.ts'),
    ]);
    const credentials = this.#credentials(server, target);
    const isShared = server.scope === 'shared';
    const remote = new RemoteClient({ name, target, isShared, dispatcher, messageSize, bufferBudget, credentials });
    return (events) => (transport === 'sse' ? new SseTransport(remote, events) : new HttpTransport(remote, events));
  }

  #credentials({ name, userSecrets }: Server, target: RemoteTarget): Credentials {
    const { children, secrets, signIns } = this.options;
    if (userSecrets && !target.oauth && !target.headersCommand) {
      const advice = userSecretAdvice(userSecrets.set, this.options.publicUrl?.());
      return fixedCredentials(name, target.headers, `It does not accept the person's own key. ${advice}`);
    }
    if (mayUseOAuth(target)) return new OAuthCredentials({ name, target }, signIns);
    if (!target.headersCommand) return fixedCredentials(name, target.headers);
    return new CommandCredentials({
      name,
      command: target.headersCommand,
      fixed: target.headers,
      children,
      secrets,
      member: userSecrets?.member,
    });
  }
}
