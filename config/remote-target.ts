import { type Environment, readVariable } from '../system/environment.ts';
import { UserError } from '../system/error-text.ts';
import type { SecretSink } from '../system/secrets.ts';
import { registerSecretArguments, registerIfSecret } from './secret-values.ts';
import type { ServerEntry } from './servers-schema.ts';
import { expand, isOmitted, type Variables } from './variables.ts';

export interface OAuthSettings {
  grant?: 'authorization_code' | 'client_credentials' | undefined;
  clientId?: string | undefined;
  clientSecret?: string | undefined;
  clientMetadataUrl?: string | undefined;
  issuer?: string | undefined;
  redirectUri?: string | undefined;
  resource?: string | false | undefined;
  scope?: string | undefined;
  assumePkce?: boolean | undefined;
  perUser?: boolean | undefined;
}

export interface HeadersCommand {
  command: string;
  args: string[];
  cwd: string;
  env: Record<string, string>;
  inherited: Environment;
  /** The arguments are already quoted for cmd.exe. */
  isVerbatim?: boolean;
}

/** Which entry a target comes from. Each entry has its own sign-in. */
export interface EntryId {
  name: string;
  /** Absent for the home's own servers.json, so that a home can move and replicas can have different ones. */
  file?: string | undefined;
}

export interface RemoteTarget {
  kind: 'remote';
  entry: EntryId;
  url: string;
  /** Header names are in lower case. */
  headers: Record<string, string>;
  transport: 'http' | 'sse' | undefined;
  /** Present if the entry says that it uses OAuth. */
  oauth: OAuthSettings | undefined;
  headersCommand: HeadersCommand | undefined;
  /** The member whose own sign-in is used. Absent if the sign-in of the gateway's owner is used. */
  member?: string | undefined;
}

export interface RemoteContext {
  entry: EntryId;
  variables: Variables;
  secrets: SecretSink;
  /** The folder and the environment in which a headers command runs. */
  process: Pick<HeadersCommand, 'cwd' | 'env' | 'inherited'>;
}

export function remoteTarget(written: string, entry: ServerEntry, context: RemoteContext): RemoteTarget {
  const { variables, secrets } = context;
  const url = URL.parse(expand(written, { ...variables, usage: 'url' }));
  if (url?.protocol !== 'http:' && url?.protocol !== 'https:') {
    throw new UserError('"url" must be an address that starts with https:// or http://.');
  }
  const headers: Record<string, string> = {};
  if (url.username || url.password) {
    const [user, password] = [url.username, url.password].map((part) =>
      new URLSearchParams(`v=${part.replaceAll('+', '%2B')}`).get('v'),
    );
    secrets.add(password || user || '', `the password for ${url.host}`);
    headers.authorization = `Basic ${Buffer.from(`${user}:${password}`).toString('base64')}`;
    url.username = url.password = '';
  }
  for (const [key, value] of Object.entries(entry.headers ?? {}))
    if (!isOmitted(value, variables))
      headers[key.toLowerCase()] = expand(value, { ...variables, usage: 'value' }).trim();
  for (const [key, value] of Object.entries(headers)) {
    if (/[^\t -~\u0080-\u00ff]/.test(value)) {
      throw new UserError(`The header "${key}" holds a line break or another character that a header cannot.`);
    }
    registerIfSecret(secrets, key, value.replace(/^(?:Bearer|Basic|Token) +/i, ''));
  }
  for (const [key, value] of url.searchParams) registerIfSecret(secrets, key, value);
  url.hash = '';
  return {
    kind: 'remote',
    entry: context.entry,
    url: url.href,
    headers,
    transport: entry.type && (entry.type === 'sse' ? 'sse' : 'http'),
    oauth: entry.auth || entry.oauth ? oauthSettings(entry.oauth ?? {}, context) : undefined,
    headersCommand: entry.headersCommand === undefined ? undefined : headersCommand(entry.headersCommand, context),
  };
}

function oauthSettings(
  { scopes, ...written }: NonNullable<ServerEntry['oauth']>,
  { variables, secrets }: RemoteContext,
): OAuthSettings {
  // These values appear in the sign-in link, so they must not be registered as secrets and redacted from it.
  const open = { ...variables, onRead: undefined };
  const settings: OAuthSettings = { ...written, scope: scopes && [scopes].flat().join(' ') };
  for (const key of [
    'clientId',
    'clientSecret',
    'clientMetadataUrl',
    'issuer',
    'redirectUri',
    'resource',
    'scope',
  ] as const) {
    const value = settings[key];
    if (typeof value === 'string') settings[key] = expand(value, open);
  }
  const { clientSecret, clientMetadataUrl, issuer, redirectUri } = settings;
  if (clientSecret) secrets.add(clientSecret, 'oauth.clientSecret');
  if (settings.perUser && settings.grant === 'client_credentials')
    throw new UserError(
      '"oauth.perUser" needs a person to sign in, so it cannot go with the client_credentials grant.',
    );
  if (issuer !== undefined && !URL.canParse(issuer)) throw new UserError('"oauth.issuer" must be an address.');
  if (clientMetadataUrl !== undefined && !/^https:\/\/[^/]+\/./.test(clientMetadataUrl)) {
    throw new UserError('"oauth.clientMetadataUrl" must be an https:// address with a path.');
  }
  if (
    redirectUri !== undefined &&
    !(
      /^http:\/\/(?:127\.0\.0\.1|localhost|\[::1\])(?::\d+)?(?:\/[^#]*)?$/.test(redirectUri) &&
      URL.canParse(redirectUri)
    )
  ) {
    throw new UserError('"oauth.redirectUri" must be on loopback, such as http://127.0.0.1:9301/callback.');
  }
  return settings;
}

/**
 * The gateway never expands variables in a shell command. It passes them in the environment, so that their values
 * cannot be run as shell code.
 */
function headersCommand(
  written: string | string[],
  { variables, secrets, process: processOptions }: RemoteContext,
): HeadersCommand {
  if (Array.isArray(written)) {
    const [command = '', ...args] = written.map((word) => expand(word, variables));
    registerSecretArguments(args, secrets);
    return { command, args, ...processOptions };
  }
  if (/\$\{(?:secret:|userSecret:|env:|workspaceFolder\b|userHome\b|userData\b)/.test(written)) {
    throw new UserError(
      'A "headersCommand" that is one line goes to the shell, which knows only plain variables. Write it as a list, or pass the value in "env".',
    );
  }
  if (
    written.includes('${user}') &&
    !/\buser\b(?!\})/.test(written) &&
    readVariable(variables.env, 'user') === undefined
  )
    throw new UserError('A "headersCommand" that is one line gets the user\'s name in $GATEWAY_USER, not in ${user}.');
  const env = { ...processOptions.env };
  for (const [, ...forms] of written.matchAll(/\$\{?([A-Za-z_]\w*)|%([A-Za-z_]\w*)%/g)) {
    const name = forms.join('');
    const value = env[name] ?? readVariable(variables.env, name);
    if (value === undefined) continue;
    env[name] = value;
    registerIfSecret(secrets, name, value);
  }
  const shell =
    process.platform === 'win32'
      ? { command: 'cmd.exe', args: ['/d', '/s', '/c', `"${written}"`], isVerbatim: true }
      : { command: '/bin/sh', args: ['-c', written] };
  return { ...shell, ...processOptions, env };
}
