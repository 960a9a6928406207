import { closeSync, constants, existsSync, fstatSync, openSync } from 'node:fs';
import type { Libc } from './libc.ts';
import type { LinuxPlan } from './plan.ts';

/** Landlock lets any process give up its own access to files. It needs no privilege and no namespace. */

/** The version of Landlock in which each ability arrived. */
export const LANDLOCK_SINCE = { renames: 2, truncate: 3, scopes: 6, unixSockets: 9 };

const CALL = { createRuleset: 444, addRule: 445, restrictSelf: 446 };
const ASK_VERSION = 1;
const RULE_FOR_PATH = 1;
const O_PATH = 0o10000000;

const RIGHT = {
  execute: 1 << 0,
  writeFile: 1 << 1,
  readFile: 1 << 2,
  readFolder: 1 << 3,
  makeCharacterDevice: 1 << 6,
  makeBlockDevice: 1 << 11,
  /** Everything from executing a file to moving one between folders. */
  allOfVersion2: (1 << 14) - 1,
  truncate: 1 << 14,
  connectSocket: 1 << 16,
};
const READ = RIGHT.execute | RIGHT.readFile | RIGHT.readFolder;
const WRITE = ~(RIGHT.makeCharacterDevice | RIGHT.makeBlockDevice);
/** The kernel refuses a rule that gives a file the rights of a folder. */
const FOR_FILES = RIGHT.execute | RIGHT.readFile | RIGHT.writeFile | RIGHT.truncate | RIGHT.connectSocket;
const SCOPE = { abstractSockets: 1, signals: 2 };

/** The rest of /proc stays closed, because it shows the arguments of other processes. */
const IN_PROC = ['cpuinfo', 'filesystems', 'loadavg', 'meminfo', 'stat', 'sys', 'uptime', 'version', process.pid];
const DEVICES = ['null', 'zero', 'full', 'random', 'urandom'];

/** Zero if the kernel has no Landlock, or does not let this process use it. */
export function landlockVersion(libc: Libc): number {
  try {
    return libc.call('syscall', CALL.createRuleset, 0, 0, ASK_VERSION);
  } catch {
    return 0;
  }
}

function allow(libc: Libc, ruleset: number, path: string, rights: number): void {
  if (!existsSync(path)) return;
  const descriptor = openSync(path, O_PATH | constants.O_NOFOLLOW);
  const rule = Buffer.alloc(12);
  rule.writeUInt32LE(fstatSync(descriptor).isDirectory() ? rights : rights & FOR_FILES);
  rule.writeInt32LE(descriptor, 8);
  libc.call('syscall', CALL.addRule, ruleset, RULE_FOR_PATH, rule, 0);
  closeSync(descriptor);
}

/**
 * Restricts this thread and whatever it becomes or starts. Inside namespaces it only closes the abstract unix sockets,
 * which a sandbox with the machine's network would otherwise share.
 */
export function applyLandlock(libc: Libc, { landlockVersion: version, alone }: LinuxPlan): void {
  const scopes = version >= LANDLOCK_SINCE.scopes ? SCOPE.abstractSockets | SCOPE.signals : 0;
  if (!alone && !scopes) return;
  const handled =
    RIGHT.allOfVersion2 |
    (version >= LANDLOCK_SINCE.truncate ? RIGHT.truncate : 0) |
    (version >= LANDLOCK_SINCE.unixSockets ? RIGHT.connectSocket : 0);
  const attributes = Buffer.alloc(24);
  attributes.writeUInt32LE(alone ? handled : 0);
  attributes.writeUInt32LE(scopes, 16);
  const ruleset = libc.call('syscall', CALL.createRuleset, attributes, attributes.length, 0);
  if (alone) {
    const { read, write } = alone.paths;
    for (const path of [...read, ...IN_PROC.map((name) => `/proc/${name}`)]) allow(libc, ruleset, path, READ);
    for (const path of [...write, ...DEVICES.map((name) => `/dev/${name}`)])
      allow(libc, ruleset, path, handled & WRITE);
  }
  libc.call('syscall', CALL.restrictSelf, ruleset, 0);
  closeSync(ruleset);
}
