import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { onTestFinished } from 'vitest';
import { LANDLOCK_SINCE } from '../../system/sandbox/landlock.ts';
import { findMechanism } from '../../system/sandbox/mechanism.ts';
import { isLinuxCi } from './ci.js';

export const mechanism = await findMechanism({ network: [] }).catch(() => undefined);

/** Each is true in CI on Linux regardless, so that a missing program fails there. */
export const hasBubblewrap = mechanism?.name === 'bubblewrap' || isLinuxCi;
export const hasLandlock = mechanism?.landlockVersion >= LANDLOCK_SINCE.renames || isLinuxCi;

/** A launcher for a `Sandbox`: as in a container, no user namespace can be made and there are no capabilities. */
export const LIKE_A_CONTAINER = [
  'unshare',
  '--map-root-user',
  'sh',
  '-c',
  'echo 0 > /proc/sys/user/max_user_namespaces && exec "$@"',
  'sh',
  'setpriv',
  '--bounding-set=-all',
  '--inh-caps=-all',
  '--no-new-privs',
];
export const canImitateContainer =
  hasLandlock && (isLinuxCi || spawnSync(LIKE_A_CONTAINER[0], [...LIKE_A_CONTAINER.slice(1), 'true']).status === 0);

/** Listens on a loopback port or a unix socket, and greets whoever connects. */
export async function greeter(address = { host: '127.0.0.1', port: 0 }) {
  const server = createServer((socket) => socket.on('error', () => {}).end('hello')).listen(address);
  await once(server, 'listening');
  onTestFinished(() => void server.close());
  return server.address().port;
}

/** The ids of the processes whose command line has this text. Linux only. */
export function processesWith(text) {
  return readdirSync('/proc').filter((pid) => {
    try {
      return /^\d+$/.test(pid) && readFileSync(`/proc/${pid}/cmdline`, 'utf8').includes(text);
    } catch {
      return false;
    }
  });
}
