import { join } from 'node:path';
import { Duplex, PassThrough } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { loadOwnEnvironment } from '../../config/home-env.ts';
import { isLoopback } from '../../config/identities.ts';
import type { Expose } from '../../config/servers-schema.ts';
import { tryLock } from '../../store/file-lock.ts';
import { UserError } from '../../system/error-text.ts';
import { within } from '../../system/waiting.ts';
import { editorTokenFile, storedEditorToken } from '../endpoints/editor-token.ts';
import { HttpEndpoint } from '../endpoints/http.ts';
import { StdioEndpoint } from '../endpoints/stdio.ts';
import { Gateway } from '../gateway.ts';
import { Lifetime } from '../lifetime.ts';
import type { Destination } from '../link/dial.ts';
import { Links, QUESTIONS_EACH } from '../link/links.ts';
import { type CommonOptions, type Context, contextOf } from './context.ts';
import { AFTER_END_OF_INPUT, type StdioOptions } from './stdio.ts';
import { print, say, UsageError } from './terminal.ts';

/** The ways in which a process is a gateway. */

const TIME_TO_FLUSH = 1000;
const TAKE_OVER_WITHIN = 5000;

export async function standalone(options: StdioOptions): Promise<void> {
  const { locations, caller } = contextOf(options);
  const gateway = await Gateway.open({ locations, logToStderr: true });
  const lifetime = new Lifetime(gateway, 'standalone', caller);
  const endpoint = new StdioEndpoint(
    gateway,
    { caller, only: options.server, expose: options.expose },
    process.stdin,
    process.stdout,
  );
  await lifetime.control.claim();

  const patience = await Promise.race([
    lifetime.stopping.then(() => Infinity),
    endpoint.ended.then(() => AFTER_END_OF_INPUT),
  ]);
  const finish = (): Promise<void> => within(TIME_TO_FLUSH, endpoint.answered()).then(() => endpoint.close());
  await lifetime.end(finish, Math.min(patience, gateway.limits.drainTimeout));
}

export interface InProcess {
  connect(): Duplex;
  close(): Promise<void>;
}

/** For a link that the home's gateway cannot serve. */
export async function inProcess({ locations, caller, earlier, server, expose }: Destination): Promise<InProcess> {
  const gateway = await Gateway.open({ locations, logToStderr: true });
  const links = new Links(gateway, { makesWay: () => false, onCount: () => {} });
  const connect = (): Duplex => {
    const [there, back] = [new PassThrough(), new PassThrough()];
    links.attach(Duplex.from({ readable: there, writable: back }), {
      caller,
      only: server,
      expose,
      questionsFrom: earlier * QUESTIONS_EACH,
    });
    return Duplex.from({ readable: back, writable: there });
  };
  return { connect, close: () => gateway.close() };
}

/** Started by a link. Of several that start at once, all but one leave at the lock. */
export async function background(options: CommonOptions): Promise<void> {
  const { locations, caller } = contextOf(options);
  const unlock = tryLock(join(locations.run, 'control.lock'));
  if (!unlock) return;
  const gateway = await Gateway.open({ locations, logToStderr: false });
  const lifetime = new Lifetime(gateway, 'background', caller);
  if (!(await lifetime.control.claim(unlock))) throw new UserError('The control socket cannot be opened.');
  gateway.log.info('Started in the background.');
  await lifetime.stopping;
  await lifetime.end(async () => {});
}

export interface ServeOptions extends CommonOptions {
  host: string;
  port: number;
  path: string;
  auth: boolean;
  expose?: Expose;
  allowHost?: string[];
  publicUrl?: string;
  trustProxy?: string;
}

function originIn(text: string): URL {
  const url = URL.parse(text.trim());
  if (url && /^https?:$/.test(url.protocol) && url.href === `${url.origin}/`) return url;
  throw new UsageError('The public URL must be a scheme and a host with no path, such as https://mcp.example.com.');
}

function snippet(url: string, token: string | undefined): string {
  const headers = token && { Authorization: `Bearer ${token}` };
  return JSON.stringify({ mcpServers: { gateway: { type: 'http', url, headers } } }, null, 2);
}

/** Resolves with whether this process is now the home's gateway. Only another `serve` does not make way. */
async function takeOver({ control }: Lifetime, { locations, caller }: Context): Promise<boolean> {
  for (const deadline = Date.now() + TAKE_OVER_WITHIN; !(await control.claim()); await sleep(20)) {
    const { runningGateway } = await import('../admin/client.ts');
    const answer = await runningGateway(locations, caller)
      .then((other) => other?.run('makeWay', {}))
      .catch(() => undefined);
    if (answer?.madeWay === false || Date.now() > deadline) return false;
  }
  return true;
}

export async function serve(options: ServeOptions): Promise<void> {
  const context = contextOf(options);
  const { locations } = context;
  const host = options.host.replace(/^\[|\]$/g, '');
  if (!options.auth && !isLoopback(host))
    throw new UsageError(`--no-auth is accepted on loopback only, and ${host} is not.`);
  const env = loadOwnEnvironment(locations);
  const given = env.MCP_AUTH_TOKEN?.trim() || undefined;
  if (given && !/^[ -~]+$/.test(given)) throw new UserError('MCP_AUTH_TOKEN holds a character that a header cannot.');
  const allowedHosts = (options.allowHost ?? [env.GATEWAY_ALLOWED_HOSTS ?? ''])
    .flatMap((list) => list.split(/[\s,]+/))
    .filter(Boolean);
  const named = options.publicUrl ?? env.GATEWAY_PUBLIC_URL;
  const publicUrl = named ? originIn(named) : undefined;
  if (publicUrl) allowedHosts.push(publicUrl.hostname);
  if (!options.auth && publicUrl && !isLoopback(publicUrl.hostname))
    throw new UsageError('--no-auth cannot be used with a public URL.');
  const proxies = (options.trustProxy ?? env.GATEWAY_TRUST_PROXY)?.trim() || '0';
  if (!/^\d$/.test(proxies)) throw new UsageError('--trust-proxy takes the number of proxies in front, such as 1.');
  const caller = { ...context.caller, isGuest: !options.auth || !isLoopback(host) || allowedHosts.length > 0 };

  const gateway = await Gateway.open({ locations, logToStderr: true });
  const lifetime = new Lifetime(gateway, 'serve', context.caller);
  const token = options.auth ? (given ?? (await storedEditorToken(locations))) : undefined;
  if (token) gateway.secrets.add(token);
  const profile = gateway.profiles.open(caller);
  const { port, path, expose } = options;
  const endpoint = new HttpEndpoint(gateway, lifetime, {
    host,
    port,
    path,
    allowedHosts,
    expose,
    owner: context.caller,
    editors: { profile, token },
    proxies: Number(proxies),
  });
  const url = (lifetime.url = await endpoint.listen());
  gateway.publicUrl = (publicUrl ?? new URL(url)).origin;
  profile.view().serve();
  if (!(await takeOver(lifetime, context)))
    gateway.log.warn('Another gateway has this home. Commands and editors on stdio go to it while it runs.');

  gateway.log.info({ url }, 'Listening.');
  print(url);
  // Output that is not a terminal ends up in logs, so there the snippet only says where the token is.
  const shown =
    token &&
    (given ? '${MCP_AUTH_TOKEN}' : process.stderr.isTTY ? token : `<the text in ${editorTokenFile(locations)}>`);
  say(
    `\nThe gateway is at ${url}\nPaste this into your editor's MCP config:\n\n${snippet(gateway.publicUrl + path, shown)}\n`,
  );

  await lifetime.stopping;
  const patience = gateway.replicas.id ? await endpoint.leave(gateway.limits.drainTimeout) : undefined;
  await lifetime.end(() => endpoint.close(), patience);
}
