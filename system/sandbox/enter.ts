import { mkdirSync, readdirSync, symlinkSync, writeSync } from 'node:fs';
import type { AddressInfo } from 'node:net';
import { constants } from 'node:os';
import { dirname } from 'node:path';
import { errorText } from '../error-text.ts';
import type { Destination } from './hosts.ts';
import { applyLandlock } from './landlock.ts';
import { Libc } from './libc.ts';
import { type LinuxPlan, type Plan, PLAN_VARIABLE } from './plan.ts';
import { proxyVariables } from './proxy-variables.ts';
import { seccompFilter } from './seccomp.ts';

/**
 * The first process in a sandbox. It applies the restrictions that only a process itself can apply, and then replaces
 * itself with the confined program, so it does not stay in memory.
 */

const PRCTL = { setSeccomp: 22, noNewPrivileges: 38 };
const SECCOMP_FILTER_MODE = 2;
const F_SETFD = 2;
const CLOSE_ON_EXEC = 1;
const CANNOT_RUN = 126;

/**
 * The sandbox has a network of its own, with only loopback. The gateway accepts connections on sockets that were opened
 * in it, which is the only way out. The last socket is the proxy's.
 */
async function handOverListeners(listeners: Destination[]): Promise<number> {
  const { createServer } = await import('node:net');
  let lastPort = 0;
  for (const address of listeners) {
    const server = createServer();
    await new Promise<void>((resolve, reject) => server.on('error', reject).listen(address, resolve));
    lastPort = (server.address() as AddressInfo).port;
    process.send?.('listener', server);
  }
  await new Promise((resolve) => process.once('disconnect', resolve));
  return lastPort;
}

function restrict(libc: Libc, plan: LinuxPlan): void {
  libc.call('prctl', PRCTL.noNewPrivileges, 1, 0, 0, 0);
  applyLandlock(libc, plan);
  libc.dropCapabilities();
  const filter = seccompFilter(plan);
  const program = Buffer.alloc(16);
  program.writeUInt16LE(filter.length / 8);
  program.writeBigUInt64LE(libc.addressOf(filter), 8);
  // The last argument is unused. It keeps the filter from being collected before the kernel has read it.
  libc.call('prctl', PRCTL.setSeccomp, SECCOMP_FILTER_MODE, program, filter);
}

/** A file that is already open is usable whatever the sandbox says, and the gateway may have inherited some. */
function keepOnlyStandardStreams(libc: Libc): void {
  for (const descriptor of readdirSync('/dev/fd').map(Number)) {
    try {
      libc.call('fcntl', descriptor, F_SETFD, descriptor > 2 ? CLOSE_ON_EXEC : 0);
    } catch {
      // This one was open only for the listing.
    }
  }
}

function makeHomeLinks({ homeLinks }: Plan): void {
  for (const { path, target } of homeLinks) {
    try {
      mkdirSync(dirname(path), { recursive: true });
      symlinkSync(target, path);
    } catch {
      // The link is there from an earlier start, or the program has its own file of that name.
    }
  }
}

async function enter(plan: Plan): Promise<void> {
  const libc = new Libc(plan.koffi);
  const proxy = plan.listeners.length > 0 && proxyVariables(await handOverListeners(plan.listeners));
  keepOnlyStandardStreams(libc);
  // The restrictions apply to this thread only, so nothing below may wait or use another thread.
  if (plan.linux) restrict(libc, plan.linux);
  makeHomeLinks(plan);
  for (const name of Object.keys(process.env)) delete process.env[name];
  Object.assign(process.env, plan.env, proxy);
  // Node ignores these signals, and the program would inherit that.
  for (const signal of [constants.signals.SIGPIPE, constants.signals.SIGXFSZ]) libc.resetSignal(signal);
  libc.execute(plan.file, plan.argv);
}

enter(JSON.parse(process.env[PLAN_VARIABLE] ?? '') as Plan).catch((error: unknown) => {
  writeSync(2, `The sandbox could not start the program: ${errorText(error)}.\n`);
  process.exit(CANNOT_RUN);
});
