import { mkdirSync } from 'node:fs';
import { errorText, UserError } from '../system/error-text.ts';
import { resolveServer, type ResolveContext, type Server } from './resolve.ts';
import type { Behaviour, ServerEntry } from './servers-schema.ts';
import { type ReadSecret, safeUserName } from './variables.ts';

/** The caller whom an entry is resolved for. */
export interface EntryUser {
  name: string;
  isMember: boolean;
  /** This entry's `${userData}`. */
  dataFolder: string;
  secret: ReadSecret;
}

const USER_VARIABLE = /(?<!\$)\$\{user(?:Data|Secret)?(?![\w(])/;
/** Too short to be registered as a secret, and valid in an address, a header and an argument. */
const STAND_IN = 'unset';

function usesUserVariables({ headersCommand, ...entry }: ServerEntry, defaults: Behaviour): boolean {
  // The gateway expands nothing in a line for the shell.
  const command = typeof headersCommand === 'string' ? undefined : headersCommand;
  return USER_VARIABLE.test(
    JSON.stringify([
      { ...entry, description: undefined },
      command,
      entry.command && (entry.sandbox ?? defaults.sandbox),
    ]),
  );
}

/** Whether the entry resolves differently for each user. */
export function isPersonal(entry: ServerEntry, defaults: Behaviour): boolean {
  return entry.headersCommand !== undefined || usesUserVariables(entry, defaults);
}

/** The names in an entry's `${userSecret:NAME}` or `${secret:NAME}`. */
export function secretNamesIn(entry: ServerEntry, kind: 'userSecret' | 'secret'): string[] {
  const found = JSON.stringify(entry).matchAll(/(?<!\$)\$\{(userSecret|secret):([\w.-]+)/g);
  return [...new Set([...found].flatMap(([, written, name]) => (written === kind ? [name as string] : [])))];
}

function createFolder(folder: string): string {
  try {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    return folder;
  } catch (error) {
    throw new UserError(`The folder for \${userData} cannot be created: ${errorText(error)}.`);
  }
}

function withUserVariables(
  name: string,
  entry: ServerEntry,
  defaults: Behaviour,
  context: ResolveContext,
  user: EntryUser,
): Server {
  const [values, missing] = [new Map<string, string>(), new Set<string>()];
  const found = new Map<string, string | undefined>();
  let userData: string | undefined;
  let fromFile: Record<string, string> = {};
  const server = resolveServer(name, entry, defaults, {
    ...context,
    readEnvFile: (path) => (fromFile = context.readEnvFile(path)),
    secrets: { add: (value, label) => found.set(value, label) },
    user: user.name,
    userValues: {
      data: () => (userData ??= createFolder(user.dataFolder)),
      secret(secret) {
        const value = user.secret(secret);
        if (value !== undefined) values.set(secret, value);
        return value;
      },
      missing: (secret) => (missing.add(secret), STAND_IN),
    },
  });
  found.delete(safeUserName(user.name));
  // Any secret here may be made from the user's key, as a Basic header is. Registering it would let a member hide that text
  // from the audit log and from approvers. The next step registers the secrets that do not depend on the user.
  if (values.size === 0) for (const [value, label] of found) context.secrets.add(value, label);
  // Pins and reviews are about the server, so its identity is the same for every user and every key.
  const { identity } = resolveServer(name, entry, defaults, {
    ...context,
    readEnvFile: () => fromFile,
    user: STAND_IN,
    userValues: { data: () => '/data', secret: () => STAND_IN, missing: () => STAND_IN },
  });
  if (userData && server.target.kind === 'local') server.target.ownFolders.write.push(userData);
  const userSecrets =
    values.size + missing.size > 0
      ? {
          set: [...values.keys()],
          missing: [...missing],
          values: [...values.values(), ...found.keys()],
          member: user.isMember ? user.name : undefined,
        }
      : undefined;
  return { ...server, identity, userSecrets, userData };
}

/** Like `resolveServer`, with `${user}`, `${userData}` and `${userSecret:NAME}`. */
export function resolveForUser(
  name: string,
  entry: ServerEntry,
  defaults: Behaviour,
  context: ResolveContext,
  user: EntryUser,
): Server {
  const isShared = (entry.scope ?? defaults.scope) === 'shared';
  const usesVariables = usesUserVariables(entry, defaults);
  if (usesVariables && isShared)
    throw new UserError(
      'With ${user}, ${userData} or ${userSecret:NAME} no two users may share a connection. Give it "scope": "workspace".',
    );
  const server = usesVariables
    ? withUserVariables(name, entry, defaults, context, user)
    : resolveServer(name, entry, defaults, context);
  const command = server.target.kind === 'remote' && !isShared ? server.target.headersCommand : undefined;
  // This is not in the fingerprint, so that members still start from the owner's catalog.
  if (command) command.env = { ...command.env, GATEWAY_USER: safeUserName(user.name) };
  return server;
}
