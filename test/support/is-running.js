import { readFileSync } from 'node:fs';

/** A process that has ended but that no parent has collected, as happens in a container, is not running. */
export function isRunning(pid) {
  try {
    process.kill(pid, 0);
    return process.platform !== 'linux' || !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));
  } catch {
    return false;
  }
}
