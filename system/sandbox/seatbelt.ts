import { dirname } from 'node:path';
import type { PathRule } from './file-view.ts';
import { isWithin } from './grants.ts';
import { type HostPattern, isLoopbackName } from './hosts.ts';

export const SANDBOX_EXEC = '/usr/bin/sandbox-exec';

/** Services that ordinary programs need. The keychain, the clipboard and launching apps are not among them. */
const SERVICES = [
  'system.opendirectoryd.libinfo',
  'system.opendirectoryd.membership',
  'system.notification_center',
  'system.logger',
  'logd',
  'bsd.dirhelper',
  'fonts',
  'PowerManagement.control',
];
const NETWORK_SERVICES = ['trustd.agent', 'SystemConfiguration.configd', 'SystemConfiguration.DNSConfiguration'];

/** Leaves out `kern.procargs2`, which holds the environment of other processes. */
const SYSTEM_VALUES = [
  'hw.',
  'machdep.',
  'vm.',
  'sysctl.',
  'net.routetable.',
  'security.mac.lockdown_mode_state',
  'kern.os',
  'kern.max',
  'kern.argmax',
  'kern.boot',
  'kern.hostname',
  'kern.ngroups',
  'kern.secure_kernel',
  'kern.tcsm_',
  'kern.usrstack',
  'kern.version',
  'kern.proc.pid.',
  'kern.proc.pgrp.',
];

const DEVICES = ['null', 'zero', 'random', 'urandom', 'dtracehelper'];

export interface SeatbeltOptions {
  rules: PathRule[];
  cwd: string;
  /** The whole network, or the loopback ports that it may connect to. */
  network: 'all' | HostPattern[];
}

function services(names: string[]): string {
  return `(allow mach-lookup ${names.map((name) => `(global-name "com.apple.${name}")`).join(' ')})`;
}

function foldersAbove(path: string): string[] {
  return path === '/' ? [] : [dirname(path), ...foldersAbove(dirname(path))];
}

function isClosed(path: string, rules: PathRule[]): boolean {
  return rules.findLast((rule) => isWithin(path, rule.path))?.access === 'none';
}

function networkRules(network: SeatbeltOptions['network']): string[] {
  if (network !== 'all') {
    const ports = network.filter(({ host }) => isLoopbackName(host)).map(({ port }) => port ?? '*');
    return ports.map((port) => `(allow network-outbound (remote ip "localhost:${port}"))`);
  }
  return [
    '(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))',
    '(allow network-bind network-inbound (local ip "*:*"))',
    '(allow system-socket)',
    services(NETWORK_SERVICES),
  ];
}

/** The arguments of `sandbox-exec`, up to the command. Paths are passed as parameters, so none can change the profile. */
export function seatbeltArguments({ rules, cwd, network }: SeatbeltOptions): string[] {
  const parameters: string[] = [];
  const parameter = (path: string): string => `(param "PATH${parameters.push(path)}")`;
  // Among rules for the same operation, the last that matches decides, and deeper paths come later. A rule for a single
  // operation, such as file-read-data, beats one for a group, such as file-read*, wherever it stands.
  const fileRules = rules.flatMap(({ path, access }) => {
    const below = `(subpath ${parameter(path)})`;
    const sockets = (action: string): string[] => [
      `(${action} network-bind (local unix-socket ${below}))`,
      `(${action} network-outbound (remote unix-socket ${below}))`,
    ];
    if (access === 'write') return [`(allow file-read* file-write* file-map-executable ${below})`, ...sockets('allow')];
    return [
      `(deny file-read* file-write* ${below})`,
      ...sockets('deny'),
      ...(access === 'read' ? [`(allow file-read* file-map-executable ${below})`] : []),
    ];
  });
  // Rules follow paths, so renaming a folder above a closed path would open that path.
  const pinned = new Set(rules.flatMap(({ path, access }) => (access === 'write' ? [] : foldersAbove(path))));
  const profile = [
    '(version 1)',
    '(deny default)',
    '(allow process-fork process-exec ipc-posix-sem)',
    '(deny process-info*)',
    '(allow signal process-info* (target same-sandbox))',
    `(allow sysctl-read ${SYSTEM_VALUES.map((name) => `(sysctl-name-prefix "${name}")`).join(' ')})`,
    '(allow sysctl-write (sysctl-name "kern.tcsm_enable"))',
    '(allow ipc-posix-shm-read* (ipc-posix-name "apple.shm.notification_center"))',
    '(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))',
    '(allow system-socket (socket-domain AF_UNIX))',
    services(SERVICES),
    ...networkRules(network),
    // The loader reads the root folder, and getcwd opens the working folder. A closed folder stays closed.
    `(allow file-read-data (literal "/")${isClosed(cwd, rules) ? '' : ` (literal ${parameter(cwd)})`})`,
    `(allow file-read* file-write-data file-ioctl (subpath "/dev/fd") ${DEVICES.map((name) => `(literal "/dev/${name}")`).join(' ')})`,
    ...fileRules,
    '(allow file-read-metadata)',
    ...[...pinned].map((folder) => `(deny file-write-unlink (literal ${parameter(folder)}))`),
  ];
  return [...parameters.flatMap((path, at) => ['-D', `PATH${at + 1}=${path}`]), '-p', profile.join('\n')];
}
