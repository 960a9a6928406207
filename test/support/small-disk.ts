import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { isLinuxCi } from './ci.js';

const works = (command, ...args) => spawnSync(command, args).status === 0;

/** Both are true in CI on Linux regardless, so that a machine without them fails there. */
export const hasSmallDisk = Boolean(
  isLinuxCi || works('unshare', '--map-root-user', '--mount', 'mount', '-t', 'tmpfs', 'none', tmpdir()),
);
export const hasPrlimit = Boolean(isLinuxCi || works('prlimit', '--version'));

/** Has the system refuse a process's every write to a file. Returns the function that undoes it. */
export function failWrites({ pid }) {
  const allow = (size) => execFileSync('prlimit', [`--pid=${pid}`, `--fsize=${size}:`]);
  allow(0);
  return () => allow('unlimited');
}

/** Moves a sandbox's home to a disk of 8 MiB, which only the processes that the sandbox starts from now on can see. */
export async function smallDisk(box) {
  const script = 'mount -t tmpfs -o size=8m,mode=700 none "$0" && echo mounted && exec cat';
  const holder = spawn('unshare', ['--map-root-user', '--mount', 'sh', '-c', script, box.home]);
  box.onClose(() => holder.stdin.end());
  await once(holder.stdout, 'data');
  const enter = [`--target=${holder.pid}`, '--user', '--mount', '--preserve-credentials', `--wd=${box.workspace}`];
  box.launcher = ['nsenter', ...enter];
  const inside = `/proc/${holder.pid}/root${box.home}`;
  cpSync(box.home, inside, { recursive: true });
  const filler = join(inside, 'filler');
  return {
    fill() {
      try {
        writeFileSync(filler, Buffer.alloc(9 * 2 ** 20));
      } catch (error) {
        if (error.code !== 'ENOSPC') throw error;
      }
    },
    free: () => rmSync(filler),
    remount: (mode) => execFileSync('nsenter', [...enter, 'mount', '-o', `remount,bind,${mode}`, box.home]),
  };
}
