import { hostname } from 'node:os';
import { posix } from 'node:path';

/**
 * Windows has many spellings for one path. These functions work on text with forward slashes, and run on every system,
 * since the server may be on another one than the gateway.
 */

const MAX_WINDOWS_PATH_LENGTH = 32_767;

/** How many leading names may belong to the name of a device or a share, as in `//?/GLOBALROOT/Device/Volume3/`. */
const MAX_DEVICE_NAME_PARTS = 6;

const DRIVE = /^[a-z]:(?=\/|$)/i;
const DEVICE_PREFIX = /^(?:\/{2,}[.?]|\/\?\?)\//;
const ROOT = /^(?:[a-z]:\/?|\/{2,}[^/]+|\/)?/i;

/** An 8.3 name such as `PROGRA~1`, which stands for some longer name. */
const SHORT_NAME = /^[^/.\s~][^/.\s]{0,5}~\d{1,6}(?:\.[^/.\s]{1,3})?$/;

/** Trailing dots and spaces, which Windows drops, and a stream such as `::$DATA`, which is a part of the same file. */
const DROPPED_ENDING = /(?<![. ])[. ]*(?::.*)?$/s;

/** In any folder, these name a device. */
const RESERVED_NAME =
  /^(?:con|prn|aux|nul|com[\d\u00b9\u00b2\u00b3]|lpt[\d\u00b9\u00b2\u00b3]|conin\$|conout\$) *(?:\.|$)/i;

export function isShortName(name: string): boolean {
  return SHORT_NAME.test(name);
}

/** A short name keeps the first letter of the long one, if that is an ASCII letter or digit. */
export function mayBeShortFor(short: string, long: string): boolean {
  const [, first] = /^[. ]*([a-z\d])(?!\p{M})/iu.exec(long) ?? [];
  return isShortName(short) && (first === undefined || first.toUpperCase() === short[0]?.toUpperCase());
}

export function mayBeSameName(one: string, other: string): boolean {
  return one === other || mayBeShortFor(one, other) || mayBeShortFor(other, one);
}

/** Turns `//?/C:/a`, `//./C:/a` and `//host/C$/a` into `C:/a`, and `//?/UNC/host/share` into `//host/share`. */
export function withoutPrefix(path: string): string {
  const [prefix] = DEVICE_PREFIX.exec(path) ?? [];
  // After such a prefix, ".." can leave the drive.
  const device = prefix && posix.normalize(`/${path.slice(prefix.length)}`).slice(1);
  const bare = device === undefined ? path : DRIVE.test(device) ? device : `//?/${device}`;
  // Any host name may refer to this machine.
  return bare
    .replace(/^\/\/\?\/UNC\//i, '//')
    .replace(/^(?:\/{2,}[^/]+\/+([a-z])\$[. ]*|\/+([a-z]):)(?=\/|$)/i, '$1$2:');
}

/** A name of only dots and spaces, such as ".. ", is the same folder to some programs and its parent to others. */
function withPlainNames(path: string, dots: '.' | '..'): string {
  const plain = (name: string): string =>
    /^\.{0,2}$/.test(name) ? name : name.replace(DROPPED_ENDING, '') || (name.startsWith('..') ? dots : '.');
  return path.split('/').map(plain).join('/');
}

/** Whether Windows would open something other than the text says: it drops a part of a name, or the name is a device. */
export function isAmbiguousOnWindows(path: string): boolean {
  const rest = withoutPrefix(path).replace(ROOT, '');
  return withPlainNames(rest, '.') !== rest || rest.split('/').some((name) => RESERVED_NAME.test(name));
}

function tidy(root: string, path: string): string {
  return root + posix.normalize(`/${path}`).replace(/\/$/, '');
}

function isThisMachine(host: string): boolean {
  const name = host.toLowerCase().replace(/\.$/, '');
  return (
    /^(?:[.?]|localhost|127\.[\d.]+|\[?::1\]?|0*--0*1\.ipv6-literal\.net)$/.test(name) ||
    name.split('.')[0] === hostname().toLowerCase().split('.')[0]
  );
}

/**
 * For a path whose start only Windows knows, returns where it leads from each possible start above the folder `near`.
 */
function placesNear(root: string, rest: string, near: string): string[] {
  const [drive] = DRIVE.exec(near) ?? [];
  const isNetwork = root.startsWith('//');
  // One host can have many names, so assume that this is the host of `near`.
  if (!drive) return isNetwork && near.startsWith('//') ? [tidy(ROOT.exec(near)?.[0] ?? '', rest)] : [];
  if (root === '/') return [tidy(drive, rest)];
  if (!isNetwork && root.toUpperCase() !== drive.toUpperCase()) return [];

  // A drive's current folder, or a share, may be any folder. Another host's share is taken to be above `near`.
  const names = near.slice(drive.length).split('/').filter(Boolean);
  const depth = isNetwork && !isThisMachine(root.replace(/^\/+/, '')) ? Math.max(names.length - 1, 0) : names.length;
  const starts = Array.from({ length: depth + 1 }, (_, count) => names.slice(0, count).join('/'));
  const steps = rest.split('/').filter(Boolean);
  const tails = isNetwork
    ? Array.from({ length: Math.min(steps.length, MAX_DEVICE_NAME_PARTS + 1) }, (_, skip) =>
        steps.slice(skip).join('/'),
      )
    : [rest];
  return starts.flatMap((start) => tails.map((tail) => tidy(drive, `${start}/${tail}`)));
}

/**
 * What a path may name on Windows, without prefixes, streams or trailing dots. Short names stay. A path whose start is
 * unknown, such as `/a`, `C:a` or a share, is also placed wherever it could reach the folder `near`.
 */
export function windowsSpellings(path: string, near = ''): string[] {
  if (!/:|[. ](?:\/|$)|^\/[/?]/.test(path) && !DRIVE.test(near)) return [];
  const bare = withoutPrefix(path);
  const [root = ''] = ROOT.exec(bare) ?? [];
  const given = bare.slice(root.length);
  const rest = given.length > MAX_WINDOWS_PATH_LENGTH ? posix.normalize(given) : given;
  if (rest.length > MAX_WINDOWS_PATH_LENGTH) return [];
  const readings = new Set([withPlainNames(rest, '.'), withPlainNames(rest, '..')]);
  const spellings = [...readings].flatMap((plain) => {
    if (root === '') return [posix.normalize(plain).replace(/\/$/, '')];
    const start = root.replace(/^\/{2,}/, '//').replace(/\/$/, '');
    return [tidy(start, plain) || '/', ...placesNear(root, plain, withoutPrefix(near))];
  });
  return [...new Set(spellings)];
}
