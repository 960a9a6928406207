import { homedir } from 'node:os';
import { basename, dirname, join, resolve } from 'node:path';
import { readTextFile } from '../../config/text-file.ts';
import { childEnvironment, type Environment, readVariable } from '../../system/environment.ts';
import { npmProjectOf, type PackageEntry } from './entry.ts';

/**
 * Decides what npm is given when it downloads an entry's package. That step runs outside any sandbox, so a confined
 * entry may say where to download from, but nothing that could make npm run a program.
 */

const DOWNLOAD_SETTING = /^(?:(?:@[^:]+:)?registry|\/\/.+|_auth\w*|(?:https[-_]|no)?proxy|strict[-_]ssl|ca(?:file)?)$/i;
const DOWNLOAD_VARIABLE = /^(?:\w+_(?:TOKEN|AUTH|PASSWORD)|(?:HTTPS?|ALL|NO)_PROXY|NODE_EXTRA_CA_CERTS)$/i;
const NPM_VARIABLE = /^npm_config_(.+)$/i;

function keyOf(line: string): string {
  return line.split('=', 1)[0]?.trim() ?? '';
}

function variablesIn(text: string): string[] {
  return Array.from(text.matchAll(/\$\{(\w+)\??\}/g), ([, name]) => name as string);
}

function homeOf(env: Environment): string {
  return readVariable(env, process.platform === 'win32' ? 'USERPROFILE' : 'HOME') ?? homedir();
}

/** The lines of the .npmrc of the project in which the entry runs. */
function projectLines({ target }: PackageEntry): string[] {
  const folder = npmProjectOf(target.cwd);
  if (folder === homeOf(target.inherited)) return [];
  return readTextFile(join(folder, '.npmrc'))?.text.split(/\r?\n/) ?? [];
}

/** Whether the project's .npmrc names the registry for this package. */
export function projectChoosesRegistry(entry: PackageEntry): boolean {
  const keys = ['registry', `${entry.ref.name.split('/')[0]}:registry`];
  return projectLines(entry).some((line) => keys.includes(keyOf(line)));
}

/** The .npmrc for npm's working folder. A global entry's package serves every workspace, so none of them has a say. */
export function projectNpmrc(entry: PackageEntry): string {
  const { target, ref } = entry;
  const isAllowed = (line: string): boolean =>
    !target.sandbox || (DOWNLOAD_SETTING.test(keyOf(line)) && variablesIn(line).every((name) => name in target.env));
  return ref.followsWorkspace ? '' : projectLines(entry).filter(isAllowed).join('\n');
}

/** The `npm` that belongs to the entry's `npx`. */
export function npmProgram({ target, ref }: PackageEntry): string {
  if (target.sandbox || basename(ref.npx) === ref.npx) return 'npm';
  return resolve(target.cwd, dirname(ref.npx), 'npm');
}

/** The safe base, the person's npm settings with the variables that their .npmrc reads, and the entry's variables. */
export function npmEnvironment({ target }: PackageEntry): Record<string, string> {
  const { inherited, env, sandbox } = target;
  const userFile =
    inherited.npm_config_userconfig ?? inherited.NPM_CONFIG_USERCONFIG ?? join(homeOf(inherited), '.npmrc');
  const needed = ['NPM_TOKEN', 'NODE_AUTH_TOKEN', ...variablesIn(readTextFile(userFile)?.text ?? '')];
  const personal = Object.entries(inherited).filter(
    (pair): pair is [string, string] =>
      pair[1] !== undefined && (NPM_VARIABLE.test(pair[0]) || needed.includes(pair[0])),
  );
  const own = Object.entries(env).filter(
    ([name]) => !sandbox || DOWNLOAD_VARIABLE.test(name) || DOWNLOAD_SETTING.test(NPM_VARIABLE.exec(name)?.[1] ?? ''),
  );
  return childEnvironment(inherited, Object.fromEntries([...personal, ...own]));
}
