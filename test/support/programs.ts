import { spawnSync } from 'node:child_process';
import { isLinuxCi } from './ci.js';

/** Whether a test that needs this program should run. In CI on Linux it always runs, so that a missing program fails. */
export function hasProgram(name) {
  return isLinuxCi || (process.platform !== 'win32' && spawnSync('which', [name]).status === 0);
}
