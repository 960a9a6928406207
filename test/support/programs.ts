import { spawnSync } from 'node:child_process';

/** Whether a test that needs this program should run. In CI it always runs, so that a missing program fails. */
export function hasProgram(name) {
  return Boolean(process.env.CI) || (process.platform !== 'win32' && spawnSync('which', [name]).status === 0);
}
