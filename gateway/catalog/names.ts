import type { NameSettings } from '../../config/servers-schema.ts';
import { digest } from '../../system/digest.ts';

export interface Named {
  server: string;
  name: string;
  /** Its server's entry has `"namespace": false`. */
  keepsName?: boolean | undefined;
}

const VALID = /^[\w-]+$/;
const HASH_LENGTH = 6;
const SHORTEST_NAME_PART = 8;

function plainName({ server, name }: Named, { prefix, maxLength }: NameSettings): string | undefined {
  const full = `${prefix}${server}__${name}`;
  // Server "a_" with tool "b" would read the same as server "a" with tool "_b".
  return VALID.test(name) && full.length <= maxLength && !server.endsWith('_') ? full : undefined;
}

/** How every name of a server begins, even a shortened one. */
export function serverPrefix(server: string, { prefix, maxLength }: NameSettings): string {
  const room = maxLength - prefix.length - '__'.length - HASH_LENGTH - 1;
  return prefix + server.slice(0, Math.max(1, room - SHORTEST_NAME_PART));
}

/** Whether a name is among those that this server's tools get, whatever tools it turns out to have. */
export function isUnder(server: string, name: string, settings: NameSettings): boolean {
  return name.startsWith(`${settings.prefix}${server}__`) || name.startsWith(`${serverPrefix(server, settings)}__`);
}

function hashedName(item: Named, start: string, { maxLength }: NameSettings, attempt: number): string {
  const readable = start + item.name.replace(/[^\w-]/gu, '_');
  const hash = digest([item.server, item.name, attempt]).slice(0, HASH_LENGTH);
  return `${readable.slice(0, maxLength - HASH_LENGTH - 1)}_${hash}`;
}

/**
 * Gives each item the name that editors see. A name that is valid and fits is `mcp__server__tool`. Any other is
 * cleaned, cut and given a hash of the original, so it does not depend on what else is listed.
 *
 * An item that keeps its name gets the prefix after all if an earlier one has that name, or if it is under one of
 * `prefixed`, the other servers. That goes by config and not by catalogs, so no name changes hands when one of those
 * is discovered.
 */
export function assignNames<T extends Named>(
  items: T[],
  settings: NameSettings,
  prefixed: string[] = [],
): Map<string, T> {
  const taken = new Set<string>();
  const take = (name: string | undefined): string | undefined => {
    if (name === undefined || taken.has(name)) return undefined;
    taken.add(name);
    return name;
  };
  const mayKeep = items.map(
    ({ name, keepsName }) => keepsName === true && !prefixed.some((server) => isUnder(server, name, settings)),
  );
  const fits = ({ name }: Named): boolean => VALID.test(name) && name.length <= settings.maxLength;
  const isCut = (item: Named, at: number): boolean => mayKeep[at] === true && !fits(item);

  const wanted = items.map((item, at) =>
    take(!item.keepsName ? plainName(item, settings) : mayKeep[at] && fits(item) ? item.name : undefined),
  );
  const plain = items.map((item, at) => wanted[at] ?? (isCut(item, at) ? undefined : take(plainName(item, settings))));
  const named = new Map<string, T>();
  for (const [at, item] of items.entries()) {
    const start = isCut(item, at) ? '' : `${serverPrefix(item.server, settings)}__`;
    let name = plain[at];
    for (let attempt = 0; name === undefined; attempt++) name = take(hashedName(item, start, settings, attempt));
    named.set(name, item);
  }
  return named;
}
