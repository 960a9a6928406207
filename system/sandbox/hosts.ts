import { isIP } from 'node:net';

/** A host and port that a program asks for. An IPv6 address has no brackets. */
export interface Destination {
  host: string;
  port: number;
}

/** One item of a sandbox's `network`. Without a port, it covers every port. */
export interface HostPattern {
  host: string;
  port: number | undefined;
}

const PATTERN = /^(?:\[([\da-f:.]+)\]|([\w*-]+(?:\.[\w*-]+)*)\.?)(?::(\d{1,5}|\*))?$/;
const LOOPBACK_NAMES = ['localhost', '127.0.0.1', '::1'];

/** Undefined unless the text is a name, a glob or an address, with an optional port. */
export function parseHostPattern(text: string): HostPattern | undefined {
  const [, address, name, digits] = PATTERN.exec(text.toLowerCase()) ?? [];
  const host = address ?? name;
  const port = digits === undefined || digits === '*' ? undefined : Number(digits);
  if (host === undefined || host.length > 253 || (address && isIP(address) !== 6)) return undefined;
  return port === 0 || Number(port) > 65_535 ? undefined : { host, port };
}

export function formatHost({ host, port }: HostPattern): string {
  return (host.includes(':') ? `[${host}]` : host) + (port === undefined ? '' : `:${port}`);
}

export function isGlob({ host }: HostPattern): boolean {
  return host.includes('*');
}

/** The usual names of this machine mean the same to a person, so a grant for one covers the others. */
export function isLoopbackName(host: string): boolean {
  return LOOPBACK_NAMES.includes(host);
}

function matchesGlob(glob: string, host: string): boolean {
  const [first = '', ...rest] = glob.split('*');
  const last = rest.pop();
  if (last === undefined) return glob === host;
  if (!host.startsWith(first)) return false;
  let at = first.length;
  for (const piece of rest) {
    at = host.indexOf(piece, at);
    if (at < 0) return false;
    at += piece.length;
  }
  return at <= host.length - last.length && host.endsWith(last);
}

/** Whether `pattern` allows everything that `other` names. A glob never allows this machine's own names. */
export function covers(pattern: HostPattern, other: HostPattern): boolean {
  if (pattern.port !== undefined && pattern.port !== other.port) return false;
  return isLoopbackName(other.host) ? isLoopbackName(pattern.host) : matchesGlob(pattern.host, other.host);
}

export function parseHostPatterns(texts: readonly string[]): HostPattern[] {
  return texts.flatMap((text) => parseHostPattern(text) ?? []);
}
