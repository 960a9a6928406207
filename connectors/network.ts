import { readFileSync } from 'node:fs';
import { rootCertificates } from 'node:tls';
import { type Dispatcher, EnvHttpProxyAgent } from 'undici';
import type { Environment } from '../system/environment.ts';
import { errorText, UserError } from '../system/error-text.ts';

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

/** Carries all outbound HTTP: it honours the proxy and CA variables, and never cuts a stream for being silent. */
export function createDispatcher(env: Environment): Dispatcher {
  const setting = (name: string): string => env[name] ?? env[name.toUpperCase()] ?? '';
  const proxy = (name: string): string => setting(name).replace(/^(?![a-z0-9]+:\/\/|$)/i, 'http://');
  const tls = { ca: certificates(env), timeout: CONNECT_TIMEOUT };
  return new EnvHttpProxyAgent({
    httpProxy: proxy('http_proxy'),
    httpsProxy: proxy('https_proxy'),
    noProxy: setting('no_proxy'),
    connect: tls,
    requestTls: tls,
    proxyTls: tls,
    headersTimeout: 0,
    bodyTimeout: 0,
  });
}
