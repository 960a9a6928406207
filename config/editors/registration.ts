import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { digest } from '../../system/digest.ts';
import { UserError } from '../../system/error-text.ts';
import { entriesIn } from '../entries.ts';
import { type Locations, projectsOf, realFolder } from '../locations.ts';
import { RESERVED_NAME } from '../servers-schema.ts';
import { readTextFile } from '../text-file.ts';
import type { Edit } from './edit.ts';
import type { Editor, Launch } from './editor.ts';
import { readContent } from './formats.ts';
import { isTable, mapTexts, type Table, textsAt, valueAt } from './values.ts';

/** The edits that put the gateway into an editor. */

/** With these commands, an agent could answer the questions that are meant for a person, or widen what it may do. */
export const DENIED_COMMANDS = ['approve', 'trust', 'review', 'upgrade', 'allow', 'enable', 'sandbox'];

/** The keys with which any editor says how to start or reach a server. */
export const LAUNCH_KEYS = [
  ['command', 'args', 'env', 'environment', 'env_vars', 'envFile', 'cwd', 'type', 'transport', 'transportType'],
  ['url', 'serverUrl', 'httpUrl', 'headers', 'http_headers', 'env_http_headers', 'headersHelper'],
  ['bearer_token_env_var', 'auth', 'oauth', 'scopes', 'oauth_resource'],
].flat();

/** Prefers a package manager's symlink to Node, which survives an upgrade. The versioned folder behind it does not. */
function stableNodePath(): string {
  const links = ['/opt/homebrew/bin/node', '/home/linuxbrew/.linuxbrew/bin/node', '/usr/local/bin/node'];
  return links.find((link) => realFolder(link) === realFolder(process.execPath)) ?? process.execPath;
}

function variablesOf(locations: Locations, roots: string[]): string[] {
  const names = new Set<string>();
  const projects = [undefined, ...roots.flatMap((root) => projectsOf(root, locations).slice(0, 1))];
  for (const { written } of projects.flatMap((project) => [...entriesIn(locations, project).values()])) {
    mapTexts(written, (text) => {
      for (const [, name = ''] of text.matchAll(/(?<!\$)\$\{(?:env:)?([A-Za-z_]\w*)(?=\}|:-|\?\?)/g)) names.add(name);
      return text;
    });
  }
  return [...names].filter((name) => name !== 'workspaceFolder' && name !== 'userHome').toSorted();
}

/** All paths are absolute, because an editor started from an icon has neither the shell's PATH nor its variables. */
export function launchOf(
  editor: Editor,
  locations: Locations,
  choices: { script: string; options: string[]; roots: string[]; teams: readonly string[]; hasFolder: boolean },
): Launch {
  return {
    command: stableNodePath(),
    args: [
      realFolder(choices.script),
      'stdio',
      ...choices.options,
      ...(locations.servers === join(locations.home, 'servers.json') ? [] : ['--config', locations.servers]),
      ...choices.teams.flatMap((team) => ['--team', team]),
      ...(editor.workspaceVariable && choices.hasFolder ? ['--workspace', editor.workspaceVariable] : []),
    ],
    env: { GATEWAY_HOME: locations.home },
    variables: variablesOf(locations, choices.roots),
  };
}

/** The place in an editor's file where the gateway's entry goes. */
export interface RegistrationSlot {
  file: string;
  content: Table;
  path: string[];
  /** What is under the gateway's name now. */
  current: unknown;
}

/** Returns the first parent of `path` whose value is not a table, if there is one. */
function nonTableParent(content: Table, path: string[]): string | undefined {
  const parents = path.slice(0, -1).map((_key, at) => path.slice(0, at + 1));
  return parents.find((parent) => !isTable(valueAt(content, parent) ?? {}))?.join('.');
}

export function registrationSlotIn(editor: Editor): RegistrationSlot {
  const files = editor.userFiles();
  const file = files.find((one) => existsSync(one)) ?? (files[0] as string);
  const content = readContent(file);
  const path = [...editor.table(content), RESERVED_NAME];
  const blocked = nonTableParent(content, path);
  if (blocked) throw new UserError(`In ${file}, "${blocked}" must hold servers by name. Mend it, and run this again.`);
  return { file, content, path, current: valueAt(content, path) };
}

/** Keeps what the user has added to an earlier registration, such as a variable or a list of tools. */
export function registrationEdits(
  editor: Editor,
  { file, content, path }: RegistrationSlot,
  launch: Launch,
  earlier: Table | undefined,
): Edit[] {
  const wanted = editor.registration(launch, content);
  const value =
    earlier && 'command' in earlier
      ? { ...wanted, ...earlier, command: wanted.command, ...(wanted.args ? { args: wanted.args } : {}) }
      : wanted;
  for (const [key, ours] of Object.entries(wanted)) {
    const theirs = value[key];
    if (isTable(ours) && isTable(theirs)) value[key] = { ...ours, ...theirs, ...launch.env };
    if (key === 'env_vars' && Array.isArray(theirs)) value[key] = [...new Set([theirs, ours].flat())];
  }
  return earlier && digest(earlier) === digest(value) ? [] : [{ kind: 'set', file, path, value }];
}

/** Makes a server's own entry start the gateway. The entry keeps its name and its other settings, such as its rules. */
export function ownNameEdits(editor: Editor, slot: RegistrationSlot, launch: Launch): Edit[] {
  const { file, content, path, current } = slot;
  const settings = Object.entries(isTable(current) ? current : {}).filter(([key]) => !LAUNCH_KEYS.includes(key));
  return [
    { kind: 'set', file, path, value: { ...editor.registration(launch, content), ...Object.fromEntries(settings) } },
  ];
}

/** The words of an entry's command line. */
export function wordsOf(entry: unknown): string[] {
  return [...textsAt(entry, ['command']), ...textsAt(entry, ['args'])];
}

/** The value that an entry gives for an option of `gateway stdio`, on its command line or in its address. */
export function optionIn(entry: unknown, name: string): string | undefined {
  const address = addressIn(entry);
  if (typeof address === 'string') return URL.parse(address)?.searchParams.get(name) ?? undefined;
  const words = wordsOf(entry).flatMap((word) => (word.startsWith('--') ? word.split(/=(.*)/s, 2) : word));
  return words.includes(`--${name}`) ? words[words.indexOf(`--${name}`) + 1] : undefined;
}

/** The address in an entry, whatever key the editor keeps it under. */
export function addressIn(entry: unknown): unknown {
  return valueAt(entry, ['url']) ?? valueAt(entry, ['serverUrl']) ?? valueAt(entry, ['httpUrl']);
}

/** Keeps what the user has added to a registration of the same URL, except for its authentication settings. */
export function remoteRegistrationEdits({ file, path, current }: RegistrationSlot, wanted: Table): Edit[] {
  const value = addressIn(current) === addressIn(wanted) ? { ...(current as Table) } : {};
  delete value.bearer_token_env_var;
  if (value.auth === 'oauth') delete value.auth;
  if (value.oauth === false) delete value.oauth;
  for (const key of ['headers', 'http_headers']) {
    const others = Object.entries(isTable(value[key]) ? value[key] : {}).filter(
      ([name]) => !/^authorization$/i.test(name),
    );
    const headers = { ...Object.fromEntries(others), ...(wanted[key] as Table | undefined) };
    if (Object.keys(headers).length > 0) value[key] = headers;
    else delete value[key];
  }
  const merged = { ...wanted, ...value, ...(wanted.oauth === false && { oauth: false }) };
  return current !== undefined && digest(current) === digest(merged)
    ? []
    : [{ kind: 'set', file, path, value: merged }];
}

/** A file of rules from an earlier install is never overwritten. The commands that it lacks get a file beside it. */
function denialsFor(editor: Editor, { file, content }: RegistrationSlot): Edit[] {
  const denials = (commands: string[]): Edit[] => editor.denials?.(commands, file, content) ?? [];
  return denials(DENIED_COMMANDS).flatMap((edit) => {
    const text = edit.kind === 'create' ? readTextFile(edit.file)?.text : undefined;
    if (text === undefined) return edit;
    const missing = DENIED_COMMANDS.filter((command) => !text.includes(`${command}"`));
    const beside = edit.file.replace(/(?=\.\w+$)/, `-${missing.join('-')}`);
    return missing.length > 0 ? denials(missing).map((added) => ({ ...added, file: beside })) : [];
  });
}

/** Returns edits for the missing deny rules, and a note wherever an existing setting of another type blocks them. */
export function denyRuleEdits(editor: Editor, slot: RegistrationSlot): { edits: Edit[]; notes: string[] } {
  const notes = new Set<string>();
  const edits = denialsFor(editor, slot).filter((edit) => {
    if (edit.kind === 'create') return !existsSync(edit.file);
    const settings = readContent(edit.file);
    const current = valueAt(settings, edit.path);
    const isList = edit.kind !== 'append' || Array.isArray(current ?? []);
    const blocked = nonTableParent(settings, edit.path) ?? (isList ? undefined : edit.path.join('.'));
    if (blocked) notes.add(`No deny rules are added, since "${blocked}" in ${edit.file} is a single setting.`);
    if (blocked || edit.kind !== 'append') return !blocked && current === undefined;
    return ![current ?? []].flat().some((item) => digest(item) === digest(edit.value));
  });
  return { edits, notes: [...notes] };
}
