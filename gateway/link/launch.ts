import { spawn } from 'node:child_process';
import { homedir } from 'node:os';
import { parse } from 'node:path';
import type { Locations } from '../../config/locations.ts';
import { ENTRY } from '../../system/product.ts';

/** What a process cannot run without on Windows. Nothing else is taken from the editor that happens to come first. */
const ESSENTIAL = /^(?:SYSTEMROOT|SYSTEMDRIVE|WINDIR|COMSPEC|PATHEXT|USERPROFILE|APPDATA|LOCALAPPDATA|TEMP|TMP)$/i;

/**
 * Some editors end their server's whole process tree, so the shared gateway must not stay below a link. This stands
 * between them to pass on the exit code of a failed start, and leaves the gateway an orphan when its own input ends.
 */
const LAUNCHER = `
  require('node:child_process')
    .spawn(process.execPath, process.argv.slice(1), { detached: true, stdio: 'ignore', windowsHide: true })
    .on('exit', (code) => process.exit(code ?? 1));
  process.stdin.on('close', () => process.exit()).resume();
`;

/** Gives a function that lets go of the gateway, after which no failure is reported. */
export function startBackground({ home, servers }: Locations, onFailure: () => void): () => void {
  const essentials = Object.entries(process.env).filter(
    ([name]) => process.platform === 'win32' && ESSENTIAL.test(name),
  );
  const env = { ...Object.fromEntries(essentials), HOME: homedir(), GATEWAY_HOME: home };
  const launcher = spawn(process.execPath, ['-e', LAUNCHER, '--', ENTRY, 'background', '--config', servers], {
    env,
    cwd: parse(home).root,
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
    windowsHide: true,
  });
  launcher
    .on('error', onFailure)
    .on('exit', (code) => code !== 0 && onFailure())
    .unref();
  // A spawn that ran out of descriptors has no streams.
  return () => void launcher.stdin?.destroy();
}
