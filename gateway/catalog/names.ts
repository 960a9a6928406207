import type { NameSettings } from '../../config/servers-schema.ts';
import { digest } from '../../system/digest.ts';

export interface Named {
  server: string;
  name: string;
}

const HASH_LENGTH = 6;
const SHORTEST_NAME_PART = 8;

function plainName({ server, name }: Named, { prefix, maxLength }: NameSettings): string | undefined {
  const full = `${prefix}${server}__${name}`;
  // Server "a_" with tool "b" would read the same as server "a" with tool "_b".
  return /^[\w-]+$/.test(name) && full.length <= maxLength && !server.endsWith('_') ? full : undefined;
}

/** How every name of a server begins, even a shortened one. */
export function serverPrefix(server: string, { prefix, maxLength }: NameSettings): string {
  const room = maxLength - prefix.length - '__'.length - HASH_LENGTH - 1;
  return prefix + server.slice(0, Math.max(1, room - SHORTEST_NAME_PART));
}

function hashedName(item: Named, settings: NameSettings, attempt: number): string {
  const readable = `${serverPrefix(item.server, settings)}__${item.name.replace(/[^\w-]/gu, '_')}`;
  const hash = digest([item.server, item.name, attempt]).slice(0, HASH_LENGTH);
  return `${readable.slice(0, settings.maxLength - HASH_LENGTH - 1)}_${hash}`;
}

/**
 * Gives each item the name that editors see. A name that is valid and fits is `mcp__server__tool`. Any other is
 * cleaned, cut and given a hash of the original, so it does not depend on what else is listed.
 */
export function assignNames<T extends Named>(items: T[], settings: NameSettings): Map<string, T> {
  const plain = items.map((item) => plainName(item, settings));
  const taken = new Set(plain);
  const named = new Map<string, T>();
  for (const [at, item] of items.entries()) {
    let name = plain[at];
    for (let attempt = 0; name === undefined; attempt++) {
      const candidate = hashedName(item, settings, attempt);
      if (!taken.has(candidate)) taken.add((name = candidate));
    }
    named.set(name, item);
  }
  return named;
}
