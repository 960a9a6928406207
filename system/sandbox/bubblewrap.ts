import { statSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname } from 'node:path';
import { followLinks } from '../real-path.ts';
import type { FileView, PathRule } from './file-view.ts';
import { isWithin, isWithinAny } from './grants.ts';

/** Gives the program its own processes, users and file tree, and ends all of it when the gateway or the program ends. */
export const ISOLATION = [
  '--unshare-user',
  '--unshare-pid',
  '--unshare-ipc',
  '--cap-drop',
  'ALL',
  '--die-with-parent',
  '--new-session',
];

export interface BubblewrapOptions {
  view: FileView;
  cwd: string;
  hasNetwork: boolean;
  /** A file to use as /etc/hosts. */
  hostsFile: string | undefined;
}

/**
 * A folder that holds a mount point can be renamed, which would let a program put its own files where a protected
 * folder was. So the folders in between become mount points too.
 */
function withPinnedFolders(rules: PathRule[]): PathRule[] {
  const pinned = new Set<string>();
  for (const [at, { path }] of rules.entries()) {
    const parent = rules.slice(0, at).findLast((rule) => isWithin(path, rule.path));
    if (parent?.access !== 'write') continue;
    for (let folder = dirname(path); folder !== parent.path; folder = dirname(folder)) pinned.add(folder);
  }
  return [...rules, ...[...pinned].map((path): PathRule => ({ path, access: 'write' }))];
}

/** In the private /tmp, a write to a real folder's path would seem to work, and then be lost. These rules make it fail. */
function closedFoldersInTmp(view: FileView, paths: string[]): PathRule[] {
  const folders = new Set(paths.flatMap((path) => /^\/tmp\/[^/]+/.exec(path) ?? []));
  return [...folders].filter((path) => view.accessTo(path) === 'none').map((path) => ({ path, access: 'none' }));
}

function isFile(path: string): boolean {
  return statSync(path, { throwIfNoEntry: false })?.isDirectory() === false;
}

function mount({ path, access }: PathRule): string[] {
  if (access === 'none') return isFile(path) ? ['--ro-bind', '/dev/null', path] : ['--tmpfs', path];
  if (access === 'read') return ['--ro-bind', path, path];
  return [isWithin(path, '/dev') ? '--dev-bind' : '--bind', path, path];
}

/** bubblewrap's arguments, up to the command. */
export function bubblewrapArguments({ view, cwd, hasNetwork, hostsFile }: BubblewrapOptions): string[] {
  // The machine's /proc would show every other process.
  const granted = withPinnedFolders(view.rules.filter(({ path }) => !isWithin(path, '/proc')));
  // These exist even if they are closed, so that the program can start, and a write there fails as read-only.
  const standIns = [cwd, followLinks(homedir()).path];
  const closed = closedFoldersInTmp(view, [...standIns, ...granted.map(({ path }) => path)]);
  const rules = [...closed, ...granted].toSorted((a, b) => a.path.length - b.path.length);
  const root = rules[0]?.path === '/' ? rules.shift() : undefined;
  const links = new Map(view.links.map(({ path, target }) => [path, target]));
  const isMissing = (path: string): boolean => view.accessTo(path) === 'none' && !isWithinAny(path, ['/proc', '/dev']);
  const emptyFolders = rules.filter(({ path, access }) => access === 'none' && !isFile(path)).map(({ path }) => path);
  return [
    ...ISOLATION,
    ...(hasNetwork ? [] : ['--unshare-net']),
    ...(root ? mount(root) : ['--tmpfs', '/tmp']),
    '--proc',
    '/proc',
    '--dev',
    '/dev',
    ...rules.flatMap(mount),
    ...[...links].flatMap(([path, target]) => (isMissing(path) ? ['--symlink', target, path] : [])),
    ...(hostsFile ? ['--ro-bind', hostsFile, followLinks('/etc/hosts').path] : []),
    ...standIns.filter(isMissing).flatMap((path) => ['--dir', path]),
    // The folders above the mounts live in memory. A write there must fail, not vanish.
    ...[...emptyFolders, ...(root ? [] : ['/'])].flatMap((path) => ['--remount-ro', path]),
    '--chdir',
    cwd,
    '--',
  ];
}
