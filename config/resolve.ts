import { homedir } from 'node:os';
import { resolve } from 'node:path';
import { digest } from '../system/digest.ts';
import type { Environment } from '../system/environment.ts';
import { UserError } from '../system/error-text.ts';
import { BUILD } from '../system/product.ts';
import type { PathGrants } from '../system/sandbox/grants.ts';
import { isSecretName, type SecretSink } from '../system/secrets.ts';
import type { Builtin, BuiltinOptions } from './builtin-options.ts';
import { withHome } from './locations.ts';
import type { LockedPackage, PackageRef } from './lock-file.ts';
import { parseNpx, withSpec } from './npx.ts';
import { remoteTarget, type RemoteTarget } from './remote-target.ts';
import { limitSandbox, MEMBER_SANDBOX, resolveSandbox, type Sandbox, type WrittenSandbox } from './sandbox.ts';
import { registerIfSecret, registerSecretArguments } from './secret-values.ts';
import type { Behaviour, RESERVED_NAME, ServerEntry } from './servers-schema.ts';
import { resolveOverrides, type ToolOverrides } from './tool-overrides.ts';
import { expand, isOmitted, type ReadSecret, type Variables } from './variables.ts';

export interface LocalTarget {
  kind: 'local';
  command: string;
  args: string[];
  /** The entry's own variables. */
  env: Record<string, string>;
  cwd: string;
  /** The caller's environment, from which the child gets only a safe base. */
  inherited: Environment;
  /** Undefined if the server is not confined. */
  sandbox: Sandbox | undefined;
  /** Folders that the gateway keeps for this server. A sandbox leaves them open, even inside the gateway's home. */
  ownFolders: PathGrants;
  /** The root of the project whose entry this is. */
  project: string | undefined;
  /** Set if the command is an `npx` that an installed copy can replace. */
  package?: PackageRef | undefined;
  /** The member whose process this is. `bindServer` sets it, unless all users share the server. */
  member?: string;
}

export interface BuiltinTarget {
  kind: 'builtin';
  builtin: Builtin | typeof RESERVED_NAME;
  /** All the variables that the built-in server may read. */
  env: Record<string, string>;
  /** The caller's workspace, unless all workspaces share the server. */
  cwd: string | undefined;
  /** Any paths in the options are absolute. */
  options: BuiltinOptions;
}

/** With no `scope`, the pool gives each client its own connection wherever a connection can hold state. */
type ResolvedBehaviour = Required<Omit<Behaviour, 'scope' | 'sandbox' | 'maxResult'>> &
  Pick<Behaviour, 'scope' | 'maxResult'>;

/** An entry as it applies to one caller, with its variables expanded. It holds secrets. */
export interface Server extends ResolvedBehaviour {
  name: string;
  target: LocalTarget | RemoteTarget | BuiltinTarget;
  /** A digest of what the server is: its URL, or its command, arguments and folder. */
  identity: string;
  /**
   * A digest of all that the entry says about reaching the server. A new fingerprint means a new connection and
   * catalog.
   */
  fingerprint: string;
  /** Its tools and prompts are listed under their own names. */
  keepsNames?: boolean;
  /** The user's own secrets that it uses, by name. It cannot be reached while any is missing. `values` has their values, and the secrets that are made from them. */
  userSecrets?: { set: string[]; missing: string[]; values: string[]; member: string | undefined } | undefined;
  /** Its `${userData}`, if it has one. */
  userData?: string | undefined;
  /** The entry's `tools`. */
  overrides?: ToolOverrides | undefined;
}

export interface ResolveContext extends Pick<Variables, 'user' | 'userValues'> {
  env: Environment;
  workspace: string | undefined;
  /** Relative paths start here: the project's root, or the folder of the global file. */
  base: string;
  isProject: boolean;
  isMember?: boolean | undefined;
  /** For an entry in a repository: the global sandbox, which that entry may only narrow. */
  globalSandbox?: WrittenSandbox | undefined;
  /** The file that has the entry, unless that is the home's own servers.json. */
  file: string | undefined;
  /** The servers.json that has the entry, and a reader of the entry's record in the lock beside it. */
  lock: { file: string; find(spec: string): LockedPackage | undefined };
  readEnvFile(path: string): Record<string, string>;
  secret: ReadSecret;
  secrets: SecretSink;
}

const DEFAULT_BEHAVIOUR: ResolvedBehaviour = {
  scope: undefined,
  maxResult: undefined,
  idleTimeout: 600_000,
  startTimeout: 120_000,
  callTimeout: 600_000,
  pin: 'warn',
  alwaysExpose: [],
  upgradeSchemas: true,
  protocol: 'auto',
};

const COLONY_VARIABLES = /^(?:GITHUB_(?:TOKEN|API_URL|APP_\w+)|MCP_CONFIG_PATH)$/;

/** A `DATABASE_URL` in a shell or an env file is usually an application's, so only the entry's `env` can set one. */
function builtinEnvironment(
  entry: ServerEntry,
  own: Record<string, string>,
  context: ResolveContext,
): Record<string, string> {
  const env: Record<string, string> = {};
  for (const [key, value] of Object.entries(context.env)) {
    if (!value || !COLONY_VARIABLES.test(key) || entry.env?.[key] === null) continue;
    if (isSecretName(key)) context.secrets.add(value, key);
    env[key] = value;
  }
  Object.assign(env, own);
  if (!entry.env?.DATABASE_URL) delete env.DATABASE_URL;
  return env;
}

/** Throws a `UserError` that says why this one server cannot be used. */
export function resolveServer(name: string, entry: ServerEntry, defaults: Behaviour, context: ResolveContext): Server {
  const behaviour = {
    ...DEFAULT_BEHAVIOUR,
    ...defaults,
    keepsNames: entry.namespace === false,
    overrides: undefined as Server['overrides'],
  };
  for (const key of Object.keys(DEFAULT_BEHAVIOUR) as (keyof Behaviour)[]) {
    if (entry[key] !== undefined) Object.assign(behaviour, { [key]: entry[key] });
  }
  // An agent may be able to edit the env file. So its secrets get no name, which means that approvals show them
  // unmasked and the agent cannot use them to hide text.
  const secrets: SecretSink = entry.envFile ? { add: (value) => context.secrets.add(value) } : context.secrets;
  const onRead = (variable: string, value: string): void => registerIfSecret(secrets, variable, value);
  const { workspace, secret, user, userValues } = context;
  const outer: Variables = { env: context.env, workspace, secret, user, userValues, onRead };
  const fromFile = entry.envFile
    ? context.readEnvFile(resolve(context.base, withHome(expand(entry.envFile, outer))))
    : {};
  const variables = { ...outer, env: { ...context.env, ...fromFile } };

  const env = { ...fromFile };
  for (const [key, value] of Object.entries(entry.env ?? {})) {
    if (value !== null && !isOmitted(String(value), variables))
      env[key] = expand(String(value), { ...variables, usage: 'value' });
  }
  for (const [key, value] of Object.entries(env)) onRead(key, value);
  behaviour.overrides = entry.tools && resolveOverrides(entry.tools, variables);

  if (entry.url !== undefined) {
    if (entry.headersCommand && context.globalSandbox?.setting)
      throw new UserError('Its "headersCommand" would run outside the sandbox that the global servers.json sets.');
    const process = { cwd: context.base, env, inherited: context.env };
    const target = remoteTarget(entry.url, entry, { entry: { name, file: context.file }, variables, secrets, process });
    if (target.oauth?.perUser && behaviour.scope === 'shared')
      throw new UserError('With "oauth.perUser" no two users may share a connection. Give it "scope": "workspace".');
    const headersCommand = target.headersCommand && { ...target.headersCommand, inherited: undefined };
    return {
      name,
      ...behaviour,
      target,
      identity: digest(target.url),
      fingerprint: digest({ ...target, entry: context.file, headersCommand }),
    };
  }
  if (entry.builtin !== undefined) {
    const config = entry.options?.config && resolve(context.base, withHome(expand(entry.options.config, variables)));
    const target: BuiltinTarget = {
      kind: 'builtin',
      builtin: entry.builtin,
      env: builtinEnvironment(entry, env, context),
      cwd: behaviour.scope === 'shared' ? undefined : context.workspace,
      options: { ...entry.options, config },
    };
    const identity = digest([target.builtin, config ?? null]);
    // Another build may have other tools, and so gets another catalog.
    return { name, ...behaviour, target, identity, fingerprint: digest([identity, target.env, target.options, BUILD]) };
  }
  const command = withHome(expand(entry.command ?? '', variables));
  const args = (entry.args ?? []).map((argument) => expand(argument, { ...variables, usage: 'argument' }));
  registerSecretArguments(args, secrets);
  const chosen = entry.cwd && resolve(context.base, withHome(expand(entry.cwd, variables)));
  const folder =
    chosen ?? (context.isProject ? context.base : behaviour.scope === 'shared' ? undefined : context.workspace);
  const cwd = folder ?? homedir();
  const npx = parseNpx(command, args);
  const locked = npx && context.lock.find(npx.spec);
  // An upgrade may rewrite the version in the arguments. It is still the same server, with the same pins and answers.
  const firstArgs = locked?.firstSpec ? withSpec(args, locked.spec, locked.firstSpec) : undefined;
  // The folder is part of the identity, because the same command can be a different program in another folder. The home
  // folder is written as `~`, because its path may differ between replicas.
  const identity = digest([command, firstArgs ?? args, folder ?? '~']);
  const setting = entry.sandbox ?? defaults.sandbox ?? (context.isMember ? MEMBER_SANDBOX : undefined);
  const wanted = resolveSandbox({ setting, base: context.base }, variables);
  if (wanted && context.isMember) wanted.isForMember = true;
  const limit = context.globalSandbox && resolveSandbox(context.globalSandbox, outer);
  const target: LocalTarget = {
    kind: 'local',
    command,
    args,
    env,
    cwd,
    inherited: context.env,
    sandbox: limit ? limitSandbox(wanted, limit) : wanted,
    ownFolders: { read: [], write: [] },
    project: context.isProject ? context.base : undefined,
  };
  target.package = npx && {
    ...npx,
    server: name,
    file: context.lock.file,
    project: target.project,
    firstSpec: locked && (locked.firstSpec ?? locked.spec),
    followsWorkspace: !chosen && !context.isProject,
  };
  return { name, ...behaviour, target, identity, fingerprint: digest([identity, env]) };
}
