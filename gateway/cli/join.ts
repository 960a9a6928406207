import { join } from 'node:path';
import type { Editor, RemoteGateway } from '../../config/editors/editor.ts';
import { isGatewayEntry } from '../../config/editors/own-entry.ts';
import {
  addressIn,
  optionIn,
  remoteRegistrationEdits,
  type RegistrationSlot,
} from '../../config/editors/registration.ts';
import { loadOwnEnvironment } from '../../config/home-env.ts';
import { isLoopback } from '../../config/identities.ts';
import type { Locations } from '../../config/locations.ts';
import { RESERVED_NAME } from '../../config/servers-schema.ts';
import { readTextFile } from '../../config/text-file.ts';
import { UserError } from '../../system/error-text.ts';
import type { InstallPlan } from './install-plan.ts';
import { gatewayAddress } from './remote.ts';
import { UsageError } from './terminal.ts';

/** `install --url`: the entry with which an editor reaches a team's gateway. A token is never taken from the command line. */

export interface JoinOptions {
  tokenEnv?: string;
  writeToken?: boolean;
  oauth?: boolean;
  team?: string[];
}

const ADD_AS_SERVER_COMMAND = '`gateway add team --global --no-namespace --url URL`';

function endpointOf(given: string, { expose }: Editor): URL {
  const url = gatewayAddress(given);
  if (/gw[mor]_[\w-]{43}/.test(given)) throw new UsageError('--url must not hold a token. Put yours in GATEWAY_TOKEN.');
  if (url.pathname === '/') url.pathname = '/mcp';
  url.hash = '';
  // Some editors compare the whole address with the OAuth resource, so a query is added only for an editor that needs
  // it.
  if (expose === 'search' && !url.searchParams.has('expose')) url.searchParams.set('expose', expose);
  return url;
}

function checkToken(token: string, variable: string, url: URL, locations: Locations): void {
  const refuse = (what: string): never => {
    throw new UserError(
      `${variable} ${what}. Use a token from \`gateway token create --user NAME\`, or pass --oauth to let the editor sign in.`,
    );
  };
  const own = [readTextFile(join(locations.home, 'token'))?.text, loadOwnEnvironment(locations).MCP_AUTH_TOKEN];
  if (/^gwo_|gwo_[\w-]{43}/.test(token))
    refuse("has an operator's token, with which an agent could approve its own calls");
  if (/^eyJ[\w-]*\.[\w-]+\./.test(token)) refuse("has an identity provider's token, which will soon expire");
  if (!/^[\w.~+/=-]+$/.test(token)) refuse('does not hold a token alone');
  if (!isLoopback(url.hostname) && own.some((text) => text?.trim() === token))
    refuse("has the token of this machine's own gateway, which must not go to another");
}

function tokenOf(editor: Editor, url: URL, locations: Locations, options: JoinOptions): RemoteGateway['token'] {
  const { tokenEnv: variable = 'GATEWAY_TOKEN', writeToken, oauth } = options;
  const isWanted = options.tokenEnv !== undefined || writeToken;
  if (oauth && isWanted)
    throw new UsageError('--oauth uses no token, so it cannot go with --token-env or --write-token.');
  if (!/^[A-Za-z_]\w*$/.test(variable) || /^gw[mor]_/.test(variable))
    throw new UsageError('--token-env takes the name of a variable, not the token.');
  const value = oauth ? undefined : process.env[variable]?.trim();
  if (!value && isWanted) throw new UserError(`${variable} is not set. Put your token in it, and run this again.`);
  if (!value) return undefined;
  checkToken(value, variable, url, locations);
  return writeToken || editor.lacksVariables ? { value } : { variable };
}

function notesOn(
  { title }: Editor,
  { file, current }: RegistrationSlot,
  url: URL,
  token: RemoteGateway['token'],
): string[] {
  const notes = [
    !token &&
      `${title} will ask you to sign in, which needs "oidc" on that gateway. If you were given a token, put it in GATEWAY_TOKEN and run this again.`,
    token &&
      ('value' in token
        ? `Your token is written in ${file}. Keep that file to yourself.`
        : `${title} reads your token from ${token.variable}. If it is started from an icon, and lacks your shell's variables, pass --write-token.`),
    url.protocol === 'http:' &&
      !isLoopback(url.hostname) &&
      'This address is not https, so your token travels in clear.',
    current !== undefined &&
      addressIn(current) === undefined &&
      `This takes the place of your own gateway, and so of its servers. To keep them, use ${ADD_AS_SERVER_COMMAND} instead.`,
  ];
  return notes.filter((note) => typeof note === 'string');
}

/** This retires nothing, because the team's gateway does not serve what was imported here. */
export function planJoin(
  editor: Editor,
  slot: RegistrationSlot,
  locations: Locations,
  given: string,
  options: JoinOptions,
): InstallPlan {
  const url = endpointOf(given, editor);
  if (options.team)
    throw new UsageError('--team cannot go with --url: your teams come from your token or your sign-in.');
  if (!editor.remoteRegistration) {
    throw new UserError(
      `The file of ${editor.title} takes only local servers. Run ${ADD_AS_SERVER_COMMAND}, then \`gateway install ${editor.id}\`.`,
    );
  }
  const token = tokenOf(editor, url, locations, options);
  const { current } = slot;
  // An existing install keeps its names, because the editor's rules may refer to them.
  const hasShortNames = current === undefined ? editor.addsPrefix : optionIn(current, 'names') === 'short';
  if (hasShortNames && !url.searchParams.has('names')) url.searchParams.set('names', 'short');
  if (current !== undefined && addressIn(current) !== url.href && !isGatewayEntry(current, locations))
    throw new UserError(`${slot.file} has another server named "${RESERVED_NAME}". Rename it there.`);
  const registration = remoteRegistrationEdits(slot, editor.remoteRegistration({ url: url.href, token }, slot.content));
  const auth = !token ? 'oauth' : 'value' in token ? 'token' : 'variable';
  const notes = notesOn(editor, slot, url, token);
  return {
    registration,
    edits: registration,
    report: { command: [], url: url.href, auth, retire: [], ownName: [], carry: [], keep: [], notes },
  };
}
