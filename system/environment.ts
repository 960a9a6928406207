import { posix, win32 } from 'node:path';

export type Environment = Readonly<Record<string, string | undefined>>;

/** What programs need in order to run at all: where things are, the locale, and how to reach the network. */
const INHERITED = new RegExp(
  `^(?:${[
    'PATH|HOME|USER|LOGNAME|SHELL|TERM|TZ|LANG|LANGUAGE|LC_\\w+|TMPDIR|TMP|TEMP|XDG_\\w+_(?:HOME|DIRS?)|XDG_RUNTIME_DIR',
    'DISPLAY|WAYLAND_DISPLAY|(?:HTTPS?|ALL|NO)_PROXY|NODE_USE_ENV_PROXY|NODE_USE_SYSTEM_CA',
    'NODE_EXTRA_CA_CERTS|SSL_CERT_FILE|SSL_CERT_DIR|REQUESTS_CA_BUNDLE|CURL_CA_BUNDLE',
    'PATHEXT|COMSPEC|SYSTEMROOT|SYSTEMDRIVE|WINDIR|USERPROFILE|USERNAME|HOMEDRIVE|HOMEPATH|APPDATA|LOCALAPPDATA',
    'PROGRAMDATA|PROGRAMFILES|PROGRAMFILES\\(X86\\)|PROCESSOR_ARCHITECTURE',
  ].join('|')})$`,
  'i',
);

/** Where Homebrew, Docker Desktop and most installers put programs. The PATH of an app from the Dock has neither. */
const MACOS_PROGRAM_FOLDERS = ['/opt/homebrew/bin', '/usr/local/bin'];

/** Windows ignores case in the names of variables; a copied environment does not. */
export function readVariable(env: Environment, name: string, platform = process.platform): string | undefined {
  if (Object.hasOwn(env, name)) return env[name];
  if (platform !== 'win32') return undefined;
  return Object.entries(env).find(([key]) => key.toUpperCase() === name.toUpperCase())?.[1];
}

/**
 * Combines a safe subset of `parent` with the child's own variables. The running Node's folder is added to the end of
 * PATH, because an editor started from a desktop icon has a PATH without `npx`.
 */
export function childEnvironment(
  parent: Environment,
  own: Readonly<Record<string, string>>,
  platform = process.platform,
  node = process.execPath,
): Record<string, string> {
  const keyOf = (name: string): string => (platform === 'win32' ? name.toUpperCase() : name);
  const variables = new Map<string, [string, string]>();
  for (const [name, value] of Object.entries(parent)) {
    if (value !== undefined && INHERITED.test(name)) variables.set(keyOf(name), [name, value]);
  }
  for (const [name, value] of Object.entries(own)) variables.set(keyOf(name), [name, value]);

  const paths = platform === 'win32' ? win32 : posix;
  const [name, path] = variables.get('PATH') ?? ['PATH', platform === 'win32' ? '' : '/usr/local/bin:/usr/bin:/bin'];
  const folders = path.split(paths.delimiter).filter(Boolean);
  const added = new Set([paths.dirname(node), ...(platform === 'darwin' ? MACOS_PROGRAM_FOLDERS : [])]);
  folders.push(...[...added].filter((folder) => !folders.includes(folder)));
  variables.set('PATH', [name, folders.join(paths.delimiter)]);
  return Object.fromEntries(variables.values());
}
