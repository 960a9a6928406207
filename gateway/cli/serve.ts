import { loadOwnEnvironment } from '../../config/home-env.ts';
import { isLoopback } from '../../config/identities.ts';
import type { Expose } from '../../config/servers-schema.ts';
import { UserError } from '../../system/error-text.ts';
import { runInBackground, serveHttp } from '../app/modes.ts';
import { editorTokenFile, storedEditorToken } from '../identity/editor-token.ts';
import { type CommonOptions, contextOf } from './context.ts';
import { runLink, type StdioCommandOptions } from './stdio.ts';
import { print, say, UsageError } from './terminal.ts';

/** The commands that run a gateway, including the hidden one with which a link starts it. */

export function background(options: CommonOptions): Promise<void> {
  const { locations, caller } = contextOf(options);
  return runInBackground(locations, caller);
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

export async function serve(options: ServeOptions): Promise<void> {
  const { locations, caller } = contextOf(options);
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

  const { port, path, expose } = options;
  await serveHttp(locations, {
    host,
    port,
    path,
    allowedHosts,
    expose,
    proxies: Number(proxies),
    owner: caller,
    isGuest: !options.auth || !isLoopback(host) || allowedHosts.length > 0,
    publicUrl: publicUrl?.origin,
    editorsToken: async () => (options.auth ? (given ?? (await storedEditorToken(locations))) : undefined),
    onListening({ url, publicUrl: origin, token }) {
      print(url);
      // Output that is not a terminal ends up in logs, so there the snippet only says where the token is.
      const shown =
        token &&
        (given ? '${MCP_AUTH_TOKEN}' : process.stderr.isTTY ? token : `<the text in ${editorTokenFile(locations)}>`);
      say(
        `\nThe gateway is at ${url}\nPaste this into your editor's MCP config:\n\n${snippet(origin + path, shown)}\n`,
      );
    },
  });
}

/** A plain link does not come this way: see `link-program.ts`. */
export function stdio(options: StdioCommandOptions): Promise<number> {
  return runLink(options, () => import('../app/modes.ts'));
}
