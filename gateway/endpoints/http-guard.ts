import { timingSafeEqual } from 'node:crypto';
import type { IncomingHttpHeaders } from 'node:http';
import { isIP } from 'node:net';
import { hostname } from 'node:os';

export function isLoopback(host: string): boolean {
  return /^(?:localhost|127(?:\.\d{1,3}){3}|\[?::1\]?)$/i.test(host);
}

export interface GuardOptions {
  /** The address that is listened on. */
  host: string;
  /** Further names by which the gateway is reached, such as that of a proxy. */
  allowedHosts: string[];
  /** Absent with `--no-auth`. */
  token: string | undefined;
}

/** Keeps out web pages, by Host and Origin, and everyone without the token. */
export class HttpGuard {
  readonly #names: Set<string>;
  readonly #isLocal: boolean;
  readonly #token: Buffer | undefined;
  #lastGoodHost: string | undefined;

  constructor({ host, allowedHosts, token }: GuardOptions) {
    this.#isLocal = isLoopback(host);
    const own = this.#isLocal ? [] : [host, hostname()];
    this.#names = new Set([...own, ...allowedHosts].map((name) => name.toLowerCase().replace(/:\d+$/, '')));
    this.#token = token === undefined ? undefined : Buffer.from(token);
  }

  /** Why a request's Host or Origin is refused, if it is. */
  fault({ host, origin }: IncomingHttpHeaders): string | undefined {
    if (host === undefined || host !== this.#lastGoodHost) {
      const name = /^(\[[\da-f:.]+\]|[\w.-]+)(?::\d+)?$/i.exec(host ?? '')?.[1]?.toLowerCase() ?? '';
      // A page can point a name of its own at us, but an address is always itself.
      const isAddress = !this.#isLocal && isIP(name.replace(/^\[|\]$/g, '')) > 0;
      if (!isAddress && !this.#isOurs(name)) return 'This Host is not allowed. Name it with --allow-host.';
      this.#lastGoodHost = host;
    }
    if (origin === undefined) return undefined;
    const url = URL.parse(origin);
    return url && (url.host === host || this.#isOurs(url.hostname)) ? undefined : 'This Origin is not allowed.';
  }

  hasToken({ authorization }: IncomingHttpHeaders): boolean {
    if (!this.#token) return true;
    if (authorization === undefined || !/^bearer /i.test(authorization)) return false;
    const given = Buffer.from(authorization.slice('Bearer '.length).trim());
    return given.length === this.#token.length && timingSafeEqual(given, this.#token);
  }

  #isOurs(name: string): boolean {
    return isLoopback(name) || this.#names.has(name);
  }
}
