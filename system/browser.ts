import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { type Environment, readVariable } from './environment.ts';
import { within } from './waiting.ts';

/** A launcher that fails does so at once. One that is still running is the browser itself. */
const TIME_TO_FAIL = 1000;

/** The commands to try, in order. `BROWSER` is a list like PATH, whose entries may have arguments and `%s` for the link. */
export function browserCommands(url: string, env: Environment, platform = process.platform): string[][] {
  const chosen = env.BROWSER?.trim();
  if (!chosen) {
    // Not `start`, which is a shell's command and would read the link's "&" as its own.
    // The path is in full, since Windows looks in the current folder first.
    const rundll = `${readVariable(env, 'SystemRoot') ?? 'C:\\Windows'}\\System32\\rundll32.exe`;
    if (platform === 'win32') return [[rundll, 'url.dll,FileProtocolHandler', url]];
    return platform === 'darwin'
      ? [['open', url]]
      : [
          ['xdg-open', url],
          ['wslview', url],
        ];
  }
  const entries = existsSync(chosen) ? [chosen] : chosen.split(platform === 'win32' ? ';' : /:(?!\/\/)/);
  return entries
    .filter((entry) => entry.trim())
    .map((entry) => {
      const words = existsSync(entry)
        ? [entry]
        : Array.from(entry.matchAll(/"([^"]*)"|'([^']*)'|(\S+)/g), ([, ...forms]) => forms.join(''));
      return entry.includes('%s') ? words.map((word) => word.replace('%s', () => url)) : [...words, url];
    });
}

/** Opens a link, never through a shell. Resolves with whether something took it. */
export async function openBrowser(url: string, env: Environment): Promise<boolean> {
  for (const [command = '', ...args] of browserCommands(url, env)) {
    try {
      const child = spawn(command, args, { env, stdio: 'ignore', detached: true });
      child.unref();
      const exit = await within(TIME_TO_FAIL, once(child, 'exit'));
      if (!exit || exit[0] === 0) return true;
    } catch {
      // It is not installed; the next may be.
    }
  }
  return false;
}
