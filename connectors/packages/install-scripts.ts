import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { LockedPackage } from '../../config/lock-file.ts';
import type { LocalTarget } from '../../config/resolve.ts';
import { isSecretName } from '../../system/secrets.ts';
import type { Launcher } from '../launcher.ts';
import type { PackageEntry } from './entry.ts';
import { npmProgram } from './npm-settings.ts';
import { type NpmSettings, outputOf } from './npm.ts';

/** The person's rules about install scripts. They are repeated in the tree, because a sandbox hides their .npmrc. */
const SCRIPT_SETTINGS = ['allow-scripts', 'strict-allow-scripts', 'dangerously-allow-all-scripts'];

export function needsScripts({ packages }: LockedPackage, settings: NpmSettings): boolean {
  return !settings['ignore-scripts'] && Object.values(packages).some(({ hasInstallScript }) => hasInstallScript);
}

export function withOwnFolder(target: LocalTarget, folder: string): LocalTarget {
  return { ...target, ownFolders: { ...target.ownFolders, write: [...target.ownFolders.write, folder] } };
}

/**
 * Runs the install scripts of a downloaded tree through the launcher, so that they are confined as the server is. Any
 * value of the entry may be a secret, so they get only its switches, such as `SKIP_DOWNLOAD=true`, and the variables
 * that every program inherits, such as PATH.
 */
export async function runInstallScripts(
  launcher: Launcher,
  entry: PackageEntry,
  { folder, settings, signal }: { folder: string; settings: NpmSettings; signal: AbortSignal },
): Promise<void> {
  const { server, target } = entry;
  const switches = Object.entries(target.env).filter(
    ([name, value]) => /^(?:true|false|0|1)$/i.test(value) && !isSecretName(name),
  );
  const withoutPasswords = Object.entries(target.env).filter(([, value]) => !/:\/\/[^/]*@/.test(value));
  const rules = SCRIPT_SETTINGS.map((key) => [
    key,
    String((settings[key] as string[] | boolean | undefined) ?? ''),
  ]).filter(([, value]) => value && value !== 'false');
  const npmrc = join(folder, '.npmrc');
  await writeFile(npmrc, rules.map((rule) => rule.join('=')).join('\n'));
  signal.throwIfAborted();
  const running = await launcher.launch(server, {
    ...withOwnFolder(target, folder),
    command: npmProgram(entry),
    args: ['rebuild', '--no-update-notifier', '--no-color', '--no-global', '--loglevel=error'],
    cwd: folder,
    env: Object.fromEntries(switches),
    inherited: target.sandbox ? target.inherited : { ...target.inherited, ...Object.fromEntries(withoutPasswords) },
  });
  const stop = (): void => void running.stop();
  signal.addEventListener('abort', stop);
  try {
    await outputOf(running.child);
  } finally {
    signal.removeEventListener('abort', stop);
    await running.stop();
    await rm(npmrc, { recursive: true, force: true });
  }
}
