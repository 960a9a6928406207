import { BlockList, isIP } from 'node:net';
import type { Environment } from './environment.ts';
import { UserError } from './error-text.ts';

/**
 * A proxy would reach its own machine at a loopback address, so loopback bypasses the proxy unless NO_PROXY has this
 * word, as in Chromium.
 */
const PROXIES_LOOPBACK = '<-loopback>';
const LOOPBACK = ['localhost', '127.0.0.0/8', '::1'];

function variableName(env: Environment, lowerCase: string): string {
  return env[lowerCase] ? lowerCase : lowerCase.toUpperCase();
}

export function proxyVariable(env: Environment, lowerCase: string): string {
  return env[variableName(env, lowerCase)] ?? '';
}

/** The address may hold a password, so an error names only the variable. */
export function proxyAddress(env: Environment, lowerCase: string): string {
  const name = variableName(env, lowerCase);
  const address = (env[name] ?? '').trim().replace(/^(?![a-z0-9]+:\/\/|$)/i, 'http://');
  if (address === '' || /^(?:https?|socks5?):$/.test(URL.parse(address)?.protocol ?? '')) return address;
  throw new UserError(`${name} must be the address of a proxy, such as http://proxy.example.com:3128.`);
}

function familyOf(address: string): 'ipv4' | 'ipv6' {
  return isIP(address) === 6 ? 'ipv6' : 'ipv4';
}

/** The hosts that are reached without a proxy. The HTTP library matches names, but knows no address ranges. */
export class NoProxy {
  /** The entries for the HTTP library, in NO_PROXY's own format. */
  readonly names: string;
  readonly #ranges = new BlockList();

  constructor(value: string) {
    const given = value.split(/[,\s]+/);
    const entries = given.includes(PROXIES_LOOPBACK) ? given : [...given, ...LOOPBACK];
    const names = entries.filter((entry) => !this.#addRange(entry));
    this.names = names.includes('*') ? '*' : names.join();
  }

  /** As in curl and Go, a range matches only a URL that has an address. Names are not resolved for this. */
  hasAddress(hostname: string): boolean {
    const address = hostname.replace(/^\[|\]$/g, '');
    return isIP(address) !== 0 && this.#ranges.check(address, familyOf(address));
  }

  /** For connections that the HTTP library does not make. A name covers its subdomains. */
  hasHost(host: string): boolean {
    const names = this.names.toLowerCase().split(',');
    const isListed = (name: string): boolean => name !== '' && `.${host}`.endsWith(`.${name.replace(/^\*?\./, '')}`);
    return this.names === '*' || this.hasAddress(host) || names.some(isListed);
  }

  #addRange(entry: string): boolean {
    const [, address = '', prefix] = /^\[?([\da-f:.]+)\]?(?:\/(\d{1,3})\]?)?$/i.exec(entry) ?? [];
    const bits = familyOf(address) === 'ipv6' ? 128 : 32;
    if (isIP(address) === 0 || Number(prefix) > bits) return false;
    this.#ranges.addSubnet(address, Number(prefix ?? bits), familyOf(address));
    return true;
  }
}
