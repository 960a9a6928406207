import type { Caller } from '../../config/load.ts';
import { UserError } from '../../system/error-text.ts';
import { deferred, within } from '../../system/waiting.ts';
import { ControlSocket } from '../admin/control-socket.ts';
import type { Host } from '../admin/operation.ts';
import { editorTokenFile, storedEditorToken } from '../endpoints/editor-token.ts';
import { isLoopback } from '../endpoints/http-guard.ts';
import { HttpEndpoint } from '../endpoints/http.ts';
import { StdioEndpoint } from '../endpoints/stdio.ts';
import { Gateway } from '../gateway.ts';
import { type CommonOptions, contextOf } from './context.ts';
import { print, say, UsageError } from './terminal.ts';

/** The two commands that serve clients. */

/** An editor that has closed our input waits only a few seconds before it kills us. */
const AFTER_END_OF_INPUT = 5000;
const TIME_TO_FLUSH = 1000;

/** The life of a serving process, from its start to the request or the signal that ends it. */
class Lifetime implements Host {
  url: string | undefined;
  readonly #stopping = deferred();
  readonly #stopped = deferred();
  readonly #control: ControlSocket;

  constructor(
    private readonly gateway: Gateway,
    caller: Caller,
  ) {
    this.#control = new ControlSocket(gateway, this, caller);
    let signals = 0;
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
      // A second signal does not wait for the calls under way.
      process.on(signal, () => void (++signals === 1 ? this.stop() : gateway.drain(0)));
    }
    // One failed request must not take every other client's calls with it.
    process.on('unhandledRejection', (error) => gateway.log.error({ err: error }, 'Unhandled rejection.'));
  }

  get stopping(): Promise<void> {
    return this.#stopping.promise;
  }

  claimSocket(): Promise<boolean> {
    return this.#control.claim();
  }

  stop(): Promise<void> {
    this.#stopping.resolve();
    return this.#stopped.promise;
  }

  /** Whoever asked us to stop is answered last, so that they can start another gateway at once. */
  async end(): Promise<void> {
    await this.gateway.close();
    const closed = this.#control.close();
    this.#stopped.resolve();
    await within(TIME_TO_FLUSH, closed);
  }
}

export async function stdio(options: CommonOptions & { server?: string }): Promise<void> {
  const { locations, caller } = contextOf(options);
  const gateway = await Gateway.open({ locations, env: caller.env, logToStderr: true });
  const lifetime = new Lifetime(gateway, caller);
  const endpoint = new StdioEndpoint(gateway, { caller, only: options.server }, process.stdin, process.stdout);
  await lifetime.claimSocket();

  const patience = await Promise.race([
    lifetime.stopping.then(() => undefined),
    endpoint.ended.then(() => AFTER_END_OF_INPUT),
  ]);
  await gateway.drain(patience && Math.min(patience, gateway.limits.drainTimeout));
  await within(TIME_TO_FLUSH, endpoint.answered());
  endpoint.close();
  await lifetime.end();
}

export interface ServeOptions extends CommonOptions {
  host: string;
  port: number;
  path: string;
  auth: boolean;
  allowHost?: string[];
}

function snippet(url: string, token: string | undefined): string {
  const headers = token && { Authorization: `Bearer ${token}` };
  return JSON.stringify({ mcpServers: { gateway: { type: 'http', url, headers } } }, null, 2);
}

export async function serve(options: ServeOptions): Promise<void> {
  const { locations, caller } = contextOf(options);
  const host = options.host.replace(/^\[|\]$/g, '');
  if (!options.auth && !isLoopback(host))
    throw new UsageError(`--no-auth is accepted on loopback only, and ${host} is not.`);
  const given = caller.env.MCP_AUTH_TOKEN?.trim() || undefined;
  if (given && !/^[ -~]+$/.test(given)) throw new UserError('MCP_AUTH_TOKEN holds a character that a header cannot.');

  const gateway = await Gateway.open({ locations, env: caller.env, logToStderr: true });
  const lifetime = new Lifetime(gateway, caller);
  const token = options.auth ? (given ?? (await storedEditorToken(locations))) : undefined;
  if (token) gateway.secrets.add(token);
  const profile = gateway.profiles.open(caller);
  const allowedHosts = (options.allowHost ?? [caller.env.GATEWAY_ALLOWED_HOSTS ?? ''])
    .flatMap((list) => list.split(/[\s,]+/))
    .filter(Boolean);
  const endpoint = new HttpEndpoint(gateway, profile, {
    host,
    port: options.port,
    path: options.path,
    token,
    allowedHosts,
  });
  const url = await endpoint.listen();
  profile.view().serve();
  lifetime.url = url;
  if (!(await lifetime.claimSocket()))
    gateway.log.warn('Another gateway has this home. Commands such as `gateway status` go to it while it runs.');

  gateway.log.info({ url }, 'Listening.');
  print(url);
  // Output that is not a terminal ends up in logs, so there the snippet only says where the token is.
  const shown =
    token &&
    (given ? '${MCP_AUTH_TOKEN}' : process.stderr.isTTY ? token : `<the text in ${editorTokenFile(locations)}>`);
  say(`\nThe gateway is at ${url}\nPaste this into your editor's MCP config:\n\n${snippet(url, shown)}\n`);

  await lifetime.stopping;
  await gateway.drain();
  await endpoint.close();
  await lifetime.end();
}
