import { readFileSync } from 'node:fs';
import type { LookupFunction } from 'node:net';
import { rootCertificates } from 'node:tls';
import { type Dispatcher, EnvHttpProxyAgent, Pool } from 'undici';
import type { Environment } from '../system/environment.ts';
import { errorCode, errorText, UserError } from '../system/error-text.ts';

const CONNECT_TIMEOUT = 15_000;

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

/** What to add to the report of a certificate that is not trusted. Empty for any other fault. */
export function trustAdvice(error: unknown): string {
  return /CERT|SELF_SIGNED|UNABLE_TO_VERIFY/.test(errorCode(error) ?? '')
    ? ' For a private CA, set NODE_EXTRA_CA_CERTS.'
    : '';
}

function variableName(env: Environment, name: string): string {
  return env[name] ? name : name.toUpperCase();
}

/** The address may hold a password, so a fault names only the variable. */
function proxyAddress(env: Environment, lowerCase: string): string {
  const name = variableName(env, lowerCase);
  const address = (env[name] ?? '').trim().replace(/^(?![a-z0-9]+:\/\/|$)/i, 'http://');
  if (address === '' || /^(?:https?|socks5?):$/.test(URL.parse(address)?.protocol ?? '')) return address;
  throw new UserError(`${name} must be the address of a proxy, such as http://proxy.example.com:3128.`);
}

/** To a proxy, loopback is its own machine, so it is exempt unless the list has this word, as in Chromium. */
const PROXIES_LOOPBACK = '<-loopback>';

function exemptHosts(env: Environment): string {
  const given = (env[variableName(env, 'no_proxy')] ?? '').split(/[,\s]+/);
  if (given.includes('*')) return '*';
  return [...given, ...(given.includes(PROXIES_LOOPBACK) ? [] : ['localhost', '127.0.0.1', '[::1]'])].join();
}

/** Carries all outbound HTTP: it honours the proxy and CA variables, and never cuts a stream for being silent. */
export function createDispatcher(env: Environment, lookup?: LookupFunction): Dispatcher {
  const tls = { ca: certificates(env), timeout: CONNECT_TIMEOUT };
  return new EnvHttpProxyAgent({
    httpProxy: proxyAddress(env, 'http_proxy'),
    httpsProxy: proxyAddress(env, 'https_proxy'),
    noProxy: exemptHosts(env),
    // Most proxies open tunnels only to port 443, so plain HTTP is handed to them as it is.
    proxyTunnel: false,
    connect: { ...tls, lookup },
    requestTls: tls,
    proxyTls: tls,
    // Set here, since connections that go to a proxy without a tunnel inherit no options.
    factory: (origin, options: Pool.Options) => new Pool(origin, { ...options, headersTimeout: 0, bodyTimeout: 0 }),
  });
}
