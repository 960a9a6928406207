import type { IncomingMessage } from 'node:http';
import { isIPv6 } from 'node:net';
import { AccessDenied } from '../../protocol/access-denied.ts';

const WINDOW_MS = 60_000;
const MAX_ADDRESSES = 10_000;

/** An address without its port, brackets or IPv6 wrapping. */
function plainAddress(address: string): string {
  if (!address.includes(':')) return address.slice(0, 64);
  return address
    .replace(/^::ffff:(?=\d+\.)/i, '')
    .replace(/^(\d[\d.]+):\d+$|^\[(.*)\](?::\d+)?$/, '$1$2')
    .slice(0, 64);
}

/** An IPv6 customer has a whole /64 and could try from each address in it, so the /64 counts as one address. */
function networkOf(plain: string): string {
  if (!plain.includes(':') || !isIPv6(plain)) return plain;
  const [head = [], tail = []] = plain.split('::').map((half) => half.split(':').filter(Boolean));
  const groups = [...head, ...Array<string>(8 - head.length - tail.length).fill('0'), ...tail];
  return groups
    .slice(0, 4)
    .map((group) => Number.parseInt(group, 16).toString(16))
    .join(':');
}

/** Counts failed sign-ins by where they come from. */
export class SignInThrottle {
  readonly #failures = new Map<string, { count: number; until: number }>();

  constructor(
    private readonly limit: () => number,
    /** How many proxies are in front. Each adds the address of its client to X-Forwarded-For. */
    private readonly proxies: number,
  ) {}

  /** The client's own address. */
  clientOf({ socket, headers }: IncomingMessage): string {
    const forwarded =
      this.proxies > 0
        ? String(headers['x-forwarded-for'] ?? '')
            .split(',')
            .at(-this.proxies)
        : '';
    return plainAddress(forwarded?.trim() || (socket.remoteAddress ?? ''));
  }

  /** The address under which the client's failures are counted. */
  addressOf(request: IncomingMessage): string {
    return networkOf(this.clientOf(request));
  }

  /** The refusal for an address that has failed too often. */
  refusal(address: string): AccessDenied | undefined {
    const failures = this.#failures.get(address);
    if (!failures || failures.count < this.limit() || failures.until <= Date.now()) return undefined;
    const seconds = Math.ceil((failures.until - Date.now()) / 1000);
    return new AccessDenied(429, `Too many failed sign-ins from this address. Try again in ${seconds}s.`, seconds);
  }

  /** Counts a failure. Returns whether this one reaches the limit. */
  fail(address: string): boolean {
    let failures = this.#failures.get(address);
    if (!failures || failures.until <= Date.now()) {
      this.#failures.delete(address);
      if (this.#failures.size >= MAX_ADDRESSES) this.#failures.delete(this.#failures.keys().next().value as string);
      failures = { count: 0, until: Date.now() + WINDOW_MS };
      this.#failures.set(address, failures);
    }
    return ++failures.count === this.limit();
  }
}
