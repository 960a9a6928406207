import { constants } from 'node:os';
import { LANDLOCK_SINCE } from './landlock.ts';
import type { LinuxPlan } from './plan.ts';

/** Builds the seccomp filter, which refuses the system calls that would lead out of a sandbox. */

/** The kernel's name for each processor, as `process.arch` calls it. */
export const ARCHITECTURES: Record<string, number> = { x64: 0xc000003e, arm64: 0xc00000b7 };

/** Each system call's number on x64 and on arm64. */
const CALLS = {
  add_key: [248, 217],
  fcntl: [72, 25],
  io_uring_setup: [425, 425],
  keyctl: [250, 219],
  kill: [62, 129],
  open: [2],
  openat: [257, 56],
  openat2: [437, 437],
  pidfd_send_signal: [424, 424],
  prlimit64: [302, 261],
  request_key: [249, 218],
  rt_sigqueueinfo: [129, 138],
  rt_tgsigqueueinfo: [297, 240],
  setpgid: [109, 154],
  setsid: [112, 157],
  socket: [41, 198],
  socketpair: [53, 199],
  tgkill: [234, 131],
  tkill: [200, 130],
  truncate: [76, 45],
} as const;

const FAMILY = { unix: 1, inet: 2, inet6: 10, netlink: 16 };
const SOCKET_TYPE = { mask: 0xf, stream: 1, seqpacket: 5 };
const OPEN = { accessMode: 3, truncate: 0o1000 };
const F_SETSIG = 10;
const { EACCES, ENOSYS, EPERM } = constants.errno;

/** A test of one argument's low 32 bits, which are all that the kernel reads for these calls. */
type Condition = { argument: number; mask?: number } & ({ is: number } | { isNot: number });

/** The call fails with `errno` if all the conditions hold. With an `errno` of 0, it succeeds and does nothing. */
type Rule = [call: keyof typeof CALLS, errno: number, ...conditions: Condition[]];

function socketRule(families: number[]): Rule {
  return ['socket', EACCES, ...families.map((family) => ({ argument: 0, isNot: family }))];
}

const ALWAYS: Rule[] = [
  // io_uring makes system calls that this filter would not see.
  ['io_uring_setup', ENOSYS],
  // The kernel's key ring is inherited, and may hold the person's passwords.
  ['add_key', EPERM],
  ['keyctl', EPERM],
  ['request_key', EPERM],
];

/** Without namespaces, the filter also covers what the kernel's version of Landlock does not. */
function rulesWithoutNamespaces(landlockVersion: number, hasNetwork: boolean): Rule[] {
  const guardsSockets = landlockVersion >= LANDLOCK_SINCE.unixSockets;
  const rules: Rule[] = [
    socketRule([
      FAMILY.netlink,
      ...(guardsSockets ? [FAMILY.unix] : []),
      ...(hasNetwork ? [FAMILY.inet, FAMILY.inet6] : []),
    ]),
    // Every descendant stays in the process group, so that none can outlive the program.
    ['setsid', 0],
    ['setpgid', 0],
    ['prlimit64', EPERM, { argument: 0, isNot: 0 }],
  ];
  if (!guardsSockets) {
    // One of a pair of datagram sockets can still send to any other socket.
    const { mask, stream, seqpacket } = SOCKET_TYPE;
    rules.push(['socketpair', EACCES, { argument: 1, mask, isNot: stream }, { argument: 1, mask, isNot: seqpacket }]);
  }
  if (landlockVersion < LANDLOCK_SINCE.scopes) {
    // SIGUSR1 makes any Node process, such as the gateway, open its debugger.
    const is = constants.signals.SIGUSR1;
    const signalArguments = {
      kill: 1,
      tkill: 1,
      tgkill: 2,
      rt_sigqueueinfo: 1,
      rt_tgsigqueueinfo: 2,
      pidfd_send_signal: 1,
    };
    for (const [call, argument] of Object.entries(signalArguments))
      rules.push([call as Rule[0], EPERM, { argument, is }]);
    rules.push(['fcntl', EPERM, { argument: 1, is: F_SETSIG }, { argument: 2, is }]);
  }
  if (landlockVersion < LANDLOCK_SINCE.truncate) {
    // Opening a file for reading with O_TRUNC empties it. Access mode 3 asks for neither reading nor writing.
    const mask = OPEN.accessMode | OPEN.truncate;
    for (const is of [OPEN.truncate, mask])
      rules.push(['open', EACCES, { argument: 1, mask, is }], ['openat', EACCES, { argument: 2, mask, is }]);
    rules.push(['truncate', EACCES], ['openat2', ENOSYS]);
  }
  return rules;
}

/** One instruction of classic BPF. A jump skips `ifTrue` or `ifFalse` instructions. */
type Instruction = [code: number, operand: number, ifTrue?: number, ifFalse?: number];

const BPF = { load: 0x20, and: 0x54, jumpIfEqual: 0x15, jumpIfAtLeast: 0x35, return: 0x06 };
const OFFSET = { call: 0, architecture: 4, arguments: 16 };
const RESULT = { allow: 0x7fff0000, errno: 0x00050000 };
const FIRST_X32_CALL = 0x40000000;

function compile([call, errno, ...conditions]: Rule, architecture: string): Instruction[] {
  const number = (CALLS[call] as readonly number[])[architecture === 'x64' ? 0 : 1];
  if (number === undefined) return [];
  // Built from the end, because a condition that does not hold jumps over the rest of the rule.
  let rest: Instruction[] = [[BPF.return, RESULT.errno | errno]];
  for (const condition of conditions) {
    rest = [
      [BPF.load, OFFSET.arguments + 8 * condition.argument],
      [BPF.and, condition.mask ?? 0xffffffff],
      'is' in condition
        ? [BPF.jumpIfEqual, condition.is, 0, rest.length]
        : [BPF.jumpIfEqual, condition.isNot, rest.length, 0],
      ...rest,
    ];
  }
  return [[BPF.load, OFFSET.call], [BPF.jumpIfEqual, number, 0, rest.length], ...rest];
}

/** The filter as the kernel reads it, with eight bytes for each instruction. */
export function seccompFilter({ landlockVersion, alone }: LinuxPlan, architecture: string = process.arch): Buffer {
  const rules = alone ? rulesWithoutNamespaces(landlockVersion, alone.hasNetwork) : [socketRule(Object.values(FAMILY))];
  const program: Instruction[] = [
    // The 32-bit interfaces number their calls differently, so they are refused altogether.
    [BPF.load, OFFSET.architecture],
    [BPF.jumpIfEqual, ARCHITECTURES[architecture] as number, 0, 2],
    [BPF.load, OFFSET.call],
    [BPF.jumpIfAtLeast, FIRST_X32_CALL, 0, 1],
    [BPF.return, RESULT.errno | ENOSYS],
    ...[...ALWAYS, ...rules].flatMap((rule) => compile(rule, architecture)),
    [BPF.return, RESULT.allow],
  ];
  const bytes = Buffer.alloc(8 * program.length);
  for (const [at, [code, operand, ifTrue = 0, ifFalse = 0]] of program.entries()) {
    bytes.writeUInt16LE(code, 8 * at);
    bytes.writeUInt8(ifTrue, 8 * at + 2);
    bytes.writeUInt8(ifFalse, 8 * at + 3);
    bytes.writeUInt32LE(operand, 8 * at + 4);
  }
  return bytes;
}
