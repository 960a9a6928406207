import { isIP } from 'node:net';
import { type Destination, type HostPattern, isGlob, isLoopbackName } from './hosts.ts';

/** A process without privileges cannot listen on a lower port. */
const FIRST_FREE_PORT = 1024;

/** An address inside the sandbox's own network that leads to a granted destination. */
export interface Forward {
  listener: Destination;
  destination: Destination;
}

export function canForward(pattern: HostPattern): pattern is Destination {
  const { host, port = 0 } = pattern;
  return port >= FIRST_FREE_PORT && !isGlob(pattern) && (isLoopbackName(host) || isIP(host) === 0);
}

/**
 * A grant such as `db.example.com:5432` must work for a client that knows nothing of proxies. Each such name gets a
 * loopback address of its own, which `hostsFile` tells the program.
 */
export function planForwards(granted: HostPattern[]): Forward[] {
  const names: string[] = [];
  const addressOf = (host: string): string => {
    if (isLoopbackName(host)) return host === 'localhost' ? '127.0.0.1' : host;
    const number = names.includes(host) ? names.indexOf(host) + 1 : names.push(host);
    return `127.77.${number >> 8}.${number & 255}`;
  };
  const forwards = granted.filter(canForward).map((destination) => {
    const listener = { host: addressOf(destination.host), port: destination.port };
    return [JSON.stringify(listener), { listener, destination }] as const;
  });
  return [...new Map(forwards).values()];
}

export function hostsFile(forwards: Forward[]): string {
  const named = forwards.filter(({ destination }) => !isLoopbackName(destination.host));
  const lines = named.map(({ listener, destination }) => `${listener.host} ${destination.host}`);
  return ['127.0.0.1 localhost', ...new Set(lines), ''].join('\n');
}
