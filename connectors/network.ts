import { readFileSync } from 'node:fs';
import type { LookupFunction } from 'node:net';
import { rootCertificates } from 'node:tls';
import { Agent, Client, type Dispatcher, EnvHttpProxyAgent, Pool } from 'undici';
import type { Environment } from '../system/environment.ts';
import { errorCode, errorText, UserError } from '../system/error-text.ts';
import { NoProxy, proxyAddress, proxyVariable } from '../system/proxy-settings.ts';

const CONNECT_TIMEOUT_MS = 15_000;
/**
 * An idle connection closes after 4 s, or after the time in the server's Keep-Alive header up to this limit. Routers
 * silently drop connections that are idle for minutes, and a call that is lost that way cannot be sent again.
 */
const MAX_IDLE_TIMEOUT_MS = 30_000;
/** This many connections to one origin may stay idle. Those that a burst of calls adds close soon after it. */
const MAX_IDLE_CONNECTIONS = 64;
const SURPLUS_IDLE_TIMEOUT_MS = 1000;

function certificates(env: Environment): string[] | undefined {
  const extra = ['NODE_EXTRA_CA_CERTS', 'SSL_CERT_FILE'].flatMap((name) => {
    const file = env[name];
    try {
      return file ? [readFileSync(file, 'utf8')] : [];
    } catch (error) {
      throw new UserError(`Cannot read the certificates that ${name} names: ${errorText(error)}.`);
    }
  });
  return extra.length > 0 ? [...rootCertificates, ...extra] : undefined;
}

/** Advice to append to an error about an untrusted certificate. Empty for any other error. */
export function trustAdvice(error: unknown): string {
  return /CERT|SELF_SIGNED|UNABLE_TO_VERIFY/.test(errorCode(error) ?? '')
    ? ' For a private CA, set NODE_EXTRA_CA_CERTS.'
    : '';
}

/** A pool uses its first free connection, so the later ones are the first to become idle. */
function createPool(origin: string | URL, options: Pool.Options): Pool {
  let connections = 0;
  const surplus = { keepAliveTimeout: SURPLUS_IDLE_TIMEOUT_MS, keepAliveMaxTimeout: SURPLUS_IDLE_TIMEOUT_MS };
  // The timeouts are set here, because connections to a proxy without a tunnel inherit no options.
  return new Pool(origin, {
    ...options,
    headersTimeout: 0,
    bodyTimeout: 0,
    keepAliveMaxTimeout: MAX_IDLE_TIMEOUT_MS,
    factory: (url, own) => new Client(url, ++connections > MAX_IDLE_CONNECTIONS ? { ...own, ...surplus } : own),
  });
}

/** Sends requests through the proxy, except to the hosts in NO_PROXY. */
class ProxyRouter extends EnvHttpProxyAgent {
  readonly #direct: Agent;

  constructor(
    options: EnvHttpProxyAgent.Options,
    private readonly noProxy: NoProxy,
    direct: Agent,
  ) {
    super({ ...options, noProxy: noProxy.names });
    this.#direct = direct;
  }

  override dispatch(options: Dispatcher.DispatchOptions, handler: Dispatcher.DispatchHandler): boolean {
    const isExempt = this.noProxy.hasAddress(new URL(options.origin ?? '').hostname);
    return isExempt ? this.#direct.dispatch(options, handler) : super.dispatch(options, handler);
  }

  /** undici's own `destroy` calls this again with a callback, so the arguments are passed on unchanged. */
  override destroy(...args: unknown[]): Promise<void> {
    void this.#direct.destroy();
    return super.destroy(...(args as []));
  }
}

/**
 * Creates the dispatcher for outbound HTTP. It honours the proxy and CA variables, and never times out a silent stream.
 */
export function createDispatcher(env: Environment, lookup?: LookupFunction): Dispatcher {
  const tls = { ca: certificates(env), timeout: CONNECT_TIMEOUT_MS };
  const [httpProxy, httpsProxy] = [proxyAddress(env, 'http_proxy'), proxyAddress(env, 'https_proxy')];
  const common = { connect: { ...tls, lookup }, factory: createPool };
  const direct = new Agent(common);
  if (!httpProxy && !httpsProxy) return direct;
  // Most proxies open tunnels only to port 443, so plain HTTP is sent to the proxy without a tunnel.
  const options = { ...common, httpProxy, httpsProxy, proxyTunnel: false, requestTls: tls, proxyTls: tls };
  return new ProxyRouter(options, new NoProxy(proxyVariable(env, 'no_proxy')), direct);
}
