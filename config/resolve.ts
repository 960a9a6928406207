import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { isAbsolute, resolve } from 'node:path';
import { digest } from '../system/digest.ts';
import type { Environment } from '../system/environment.ts';
import { UserError } from '../system/error-text.ts';
import { isSecretName, type Secrets } from '../system/secrets.ts';
import { withHome } from './locations.ts';
import type { Behaviour, Entry } from './servers-schema.ts';
import { expand, type Variables } from './variables.ts';

export interface LocalTarget {
  kind: 'local';
  command: string;
  args: string[];
  /** The entry's own variables. */
  env: Record<string, string>;
  cwd: string;
  /** The caller's environment, from which the child gets only a safe base. */
  inherited: Environment;
}

export interface RemoteTarget {
  kind: 'remote';
  url: string;
  /** Names in lower case. */
  headers: Record<string, string>;
  transport: 'http' | 'sse' | undefined;
}

/** An entry as it applies to one caller, with its variables expanded. It holds secrets. */
export interface Server extends Required<Behaviour> {
  name: string;
  target: LocalTarget | RemoteTarget;
  /** What the server is: its URL, or its command and arguments. */
  identity: string;
  /** Everything the entry itself says about reaching it. A change here means another connection and catalog. */
  fingerprint: string;
}

export interface Surroundings {
  env: Environment;
  workspace: string | undefined;
  /** Relative paths start here: the project's root, or the folder of the global file. */
  base: string;
  isProject: boolean;
  readEnvFile(path: string): Record<string, string>;
  secrets: Secrets;
}

const BEHAVIOUR: Required<Behaviour> = {
  scope: 'workspace',
  idleTimeout: 600_000,
  startTimeout: 120_000,
  callTimeout: 600_000,
  pin: 'warn',
  upgradeSchemas: true,
};

/** Any value may be a credential, except a path or one plain word such as `production`. */
function noteValue(secrets: Secrets, name: string, value: string): void {
  const isHarmless = /^(?:[A-Za-z][a-z]{0,11}|[\d.]{0,9})$/.test(value) || (isAbsolute(value) && existsSync(value));
  if (isSecretName(name) || !isHarmless) secrets.add(value);
}

/** Throws a `UserError` that says why this one server cannot be used. */
export function resolveServer(name: string, entry: Entry, defaults: Behaviour, around: Surroundings): Server {
  const behaviour = { ...BEHAVIOUR, ...defaults };
  for (const key of Object.keys(BEHAVIOUR) as (keyof Behaviour)[]) {
    if (entry[key] !== undefined) Object.assign(behaviour, { [key]: entry[key] });
  }
  const onRead = (variable: string, value: string): void => noteValue(around.secrets, variable, value);
  const outer: Variables = { env: around.env, workspace: around.workspace, onRead };
  const fromFile = entry.envFile
    ? around.readEnvFile(resolve(around.base, withHome(expand(entry.envFile, outer))))
    : {};
  const variables = { ...outer, env: { ...around.env, ...fromFile } };

  if (entry.url !== undefined) {
    const target = remoteTarget(entry.url, entry, variables, around.secrets);
    return { name, ...behaviour, target, identity: digest(target.url), fingerprint: digest(target) };
  }
  const env = { ...fromFile };
  for (const [key, value] of Object.entries(entry.env ?? {})) {
    if (value !== null) env[key] = expand(String(value), variables);
  }
  for (const [key, value] of Object.entries(env)) onRead(key, value);
  const command = withHome(expand(entry.command ?? '', variables));
  const args = (entry.args ?? []).map((argument) => expand(argument, variables));
  noteArguments(args, around.secrets);
  const chosen = entry.cwd && resolve(around.base, withHome(expand(entry.cwd, variables)));
  const fixed = chosen ?? (around.isProject ? around.base : undefined);
  const cwd = fixed ?? (behaviour.scope === 'shared' ? undefined : around.workspace) ?? homedir();
  // `node server.js` is another program in another folder. `npx some-server` is the same one everywhere.
  const isFolderBound = [command, ...args].some((word) => /^\.\.?[\\/]|^[^\\/@:-][^:]*\.[a-z]{1,4}$/.test(word));
  const identity = digest([command, args, fixed ?? (isFolderBound ? cwd : null)]);
  const target: LocalTarget = { kind: 'local', command, args, env, cwd, inherited: around.env };
  return { name, ...behaviour, target, identity, fingerprint: digest([identity, env]) };
}

/** Finds the values of options such as `--api-key VALUE` and `--token=VALUE`. */
export function noteArguments(args: string[], secrets: Secrets): void {
  for (const [at, argument] of args.entries()) {
    const [, option, value] = /^(-{0,2}[\w-]+)(?:=(.*))?$/s.exec(argument) ?? [];
    const given = value ?? (option?.startsWith('-') ? args[at + 1] : undefined);
    if (option && given && isSecretName(option) && !given.includes('${')) secrets.add(given);
  }
}

function remoteTarget(written: string, entry: Entry, variables: Variables, secrets: Secrets): RemoteTarget {
  const url = URL.parse(expand(written, variables));
  if (url?.protocol !== 'http:' && url?.protocol !== 'https:') {
    throw new UserError('"url" must be an address that starts with https:// or http://.');
  }
  const headers: Record<string, string> = {};
  if (url.username || url.password) {
    const [user, password] = [url.username, url.password].map((part) =>
      new URLSearchParams(`v=${part.replaceAll('+', '%2B')}`).get('v'),
    );
    secrets.add(password || user || '');
    headers.authorization = `Basic ${Buffer.from(`${user}:${password}`).toString('base64')}`;
    url.username = url.password = '';
  }
  for (const [key, value] of Object.entries(entry.headers ?? {})) {
    headers[key.toLowerCase()] = expand(value, variables).trim();
  }
  for (const [key, value] of Object.entries(headers)) {
    if (/[^\t -~\u0080-\u00ff]/.test(value)) {
      throw new UserError(`The header "${key}" holds a line break or another character that a header cannot.`);
    }
    noteValue(secrets, key, value.replace(/^(?:Bearer|Basic|Token) +/i, ''));
  }
  for (const [key, value] of url.searchParams) noteValue(secrets, key, value);
  url.hash = '';
  return { kind: 'remote', url: url.href, headers, transport: entry.type && (entry.type === 'sse' ? 'sse' : 'http') };
}
