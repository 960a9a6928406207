import { join } from 'node:path';
import { Duplex, PassThrough } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Caller } from '../../config/load.ts';
import type { Locations } from '../../config/locations.ts';
import { tryLock } from '../../store/file-lock.ts';
import { UserError } from '../../system/error-text.ts';
import { waitAtMost } from '../../system/waiting.ts';
import type { EndpointAccess } from '../endpoints/context-lease.ts';
import { StdioEndpoint } from '../endpoints/stdio.ts';
import type { Destination } from '../link/dial.ts';
import { LinkServer, QUESTION_IDS_PER_GATEWAY } from '../link/link-server.ts';
import { Gateway } from './gateway.ts';
import { Lifetime } from './lifetime.ts';
import { WebServer, type WebServerOptions } from './web-server.ts';

/** The four ways to run a gateway that serves clients: standalone, inside a link, in the background and over HTTP. */

const FLUSH_TIMEOUT_MS = 1000;
const TAKEOVER_TIMEOUT_MS = 5000;

/** Serves one editor on this process's own stdin and stdout. Once stdin ends, calls get `afterEndOfInput` ms to finish. */
export async function runStandalone(
  locations: Locations,
  access: EndpointAccess,
  afterEndOfInput: number,
): Promise<void> {
  const gateway = await Gateway.open({ locations, logToStderr: true });
  const lifetime = new Lifetime(gateway, 'standalone', access.caller);
  const endpoint = new StdioEndpoint(gateway.parts.endpoints, access, process.stdin, process.stdout);
  await lifetime.control.claim();

  const timeout = await Promise.race([
    lifetime.stopping.then(() => Infinity),
    endpoint.ended.then(() => afterEndOfInput),
  ]);
  const finish = (): Promise<void> => waitAtMost(FLUSH_TIMEOUT_MS, endpoint.answered()).then(() => endpoint.close());
  await lifetime.end(finish, Math.min(timeout, gateway.limits.drainTimeout));
}

export interface InProcessGateway {
  connect(): Duplex;
  close(): Promise<void>;
}

/** A gateway inside a link's own process, for when the home's gateway cannot serve that link. */
export async function openInProcess({
  locations,
  caller,
  earlier,
  server,
  options,
}: Destination): Promise<InProcessGateway> {
  const gateway = await Gateway.open({ locations, logToStderr: true });
  const links = new LinkServer(gateway.parts.endpoints, { handsOverTo: () => false, onLinkCount: () => {} });
  const connect = (): Duplex => {
    const [toGateway, toLink] = [new PassThrough(), new PassThrough()];
    const access = { caller, only: server, options, questionsFrom: earlier * QUESTION_IDS_PER_GATEWAY };
    links.attach(Duplex.from({ readable: toGateway, writable: toLink }), access);
    return Duplex.from({ readable: toLink, writable: toGateway });
  };
  return { connect, close: () => gateway.close() };
}

/** Started by a link. If several start at once, those that do not get the lock exit. */
export async function runInBackground(locations: Locations, caller: Caller): Promise<void> {
  const unlock = tryLock(join(locations.run, 'control.lock'));
  if (!unlock) return;
  const gateway = await Gateway.open({ locations, logToStderr: false });
  const lifetime = new Lifetime(gateway, 'background', caller);
  if (!(await lifetime.control.claim(unlock))) throw new UserError('The control socket cannot be opened.');
  gateway.log.info('Started in the background.');
  await lifetime.stopping;
  await lifetime.end(async () => {});
}

export interface ServeHttpOptions extends Omit<WebServerOptions, 'editors'> {
  /** Returns the editors' token, or undefined under `--no-auth`. It is called once the home exists. */
  editorsToken(): Promise<string | undefined>;
  /** Whether whoever holds that token may be someone other than the owner. */
  isGuest: boolean;
  /** The origin at which browsers reach the gateway, if that is not where it listens. */
  publicUrl: string | undefined;
  onListening(listening: { url: string; publicUrl: string; token: string | undefined }): void;
}

/** Serves over HTTP until it is told to stop. */
export async function serveHttp(locations: Locations, options: ServeHttpOptions): Promise<void> {
  const { owner, isGuest } = options;
  const gateway = await Gateway.open({ locations, logToStderr: true });
  const { secrets, callerContexts, replicas } = gateway.parts.admin;
  const lifetime = new Lifetime(gateway, 'serve', owner);
  const token = await options.editorsToken();
  if (token) secrets.addCredential(token, 'MCP_AUTH_TOKEN');
  const callerContext = callerContexts.open({ ...owner, isGuest });
  const server = new WebServer(gateway.parts, lifetime, { ...options, editors: { callerContext, token } });
  const url = await server.listen();
  lifetime.url = url;
  const publicUrl = options.publicUrl ?? new URL(url).origin;
  gateway.publicUrl = publicUrl;
  callerContext.view().serve();
  if (!(await takeOver(lifetime, locations, owner)))
    gateway.log.warn('Another gateway has this home. Commands and editors on stdio go to it while it runs.');
  gateway.log.info({ url }, 'Listening.');
  options.onListening({ url, publicUrl, token });

  await lifetime.stopping;
  const timeout = replicas.id ? await server.drain(gateway.limits.drainTimeout) : undefined;
  await lifetime.end(() => server.close(), timeout);
}

/**
 * Resolves with whether this process is now the home's gateway. Any other gateway hands over, except another `serve`.
 */
async function takeOver({ control }: Lifetime, locations: Locations, caller: Caller): Promise<boolean> {
  for (const deadline = Date.now() + TAKEOVER_TIMEOUT_MS; !(await control.claim()); await sleep(20)) {
    const { runningGateway } = await import('../admin/client.ts');
    const answer = await runningGateway(locations, caller)
      .then((other) => other?.run('makeWay', {}))
      .catch(() => undefined);
    if (answer?.madeWay === false || Date.now() > deadline) return false;
  }
  return true;
}
