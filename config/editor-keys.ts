import type { Path } from './document.ts';

/** Handles editors' own keys, which appear when a user pastes an entry or a whole file into servers.json. */

type Table = Record<string, unknown>;

function isTable(value: unknown): value is Table {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

function isText(value: unknown): value is string {
  return typeof value === 'string';
}

const same = (value: unknown): unknown => value;

function milliseconds(unit: number): (value: unknown) => string | undefined {
  return (value) => (typeof value === 'number' ? `${Math.round(value * unit)}ms` : undefined);
}

/**
 * An editor's key, our key for the same thing, and a converter that returns undefined for a value it cannot convert.
 */
const SYNONYMS: [theirs: string, ours: string, convert: (value: unknown) => unknown][] = [
  ['serverUrl', 'url', same],
  ['httpUrl', 'url', same],
  ['transportType', 'type', same],
  ['transport', 'type', (type) => (isText(type) ? type : undefined)],
  ['environment', 'env', same],
  [
    'env_vars',
    'env',
    (names) =>
      Array.isArray(names) && names.every(isText)
        ? Object.fromEntries(names.map((name) => [name, `\${${name}:-}`]))
        : undefined,
  ],
  ['http_headers', 'headers', same],
  [
    'env_http_headers',
    'headers',
    (names) =>
      isTable(names)
        ? Object.fromEntries(Object.entries(names).map(([header, name]) => [header, `\${${String(name)}}`]))
        : undefined,
  ],
  ['bearer_token_env_var', 'headers.Authorization', (name) => (isText(name) ? `Bearer \${${name}}` : undefined)],
  ['headersHelper', 'headersCommand', same],
  ['startup_timeout_sec', 'startTimeout', milliseconds(1000)],
  ['startup_timeout_ms', 'startTimeout', milliseconds(1)],
  ['tool_timeout_sec', 'callTimeout', milliseconds(1000)],
  ['scopes', 'oauth.scopes', same],
  ['oauth_resource', 'oauth.resource', same],
  ['oauth.enabled', 'auth', (isEnabled) => (isEnabled === true ? 'oauth' : undefined)],
  ['oauth.scope', 'oauth.scopes', same],
  ['oauth.client_id', 'oauth.clientId', same],
  ['oauth.client_secret', 'oauth.clientSecret', same],
  ['oauth.redirect_uri', 'oauth.redirectUri', same],
  [
    'oauth.callbackPort',
    'oauth.redirectUri',
    (port) => (typeof port === 'number' ? `http://localhost:${port}/callback` : undefined),
  ],
];

/** Returns the table that holds a key such as `oauth.scope`, and the key's name in that table. */
function holderOf(entry: Table, key: string): [holder: unknown, name: string] {
  const [first = '', second] = key.split('.');
  return second === undefined ? [entry, first] : [entry[first], second];
}

/** Merges two values, or returns undefined if they contradict each other. */
function merged(present: unknown, added: unknown): unknown {
  if (present === undefined || present === added) return added;
  if (!isTable(present) || !isTable(added)) return undefined;
  return Object.keys(added).some((key) => Object.hasOwn(present, key)) ? undefined : { ...present, ...added };
}

/**
 * Returns the entry with editors' keys renamed to ours, and a map from each new key to the original one. A key that
 * cannot be converted, or that contradicts another, is left as it is, so that validation refuses the entry.
 */
export function withOwnKeys(written: unknown): { entry: unknown; origins: Map<string, string> } {
  const origins = new Map<string, string>();
  if (!isTable(written)) return { entry: written, origins };
  const entry = structuredClone(written);
  // Copilot writes this for "every tool". Our own `tools` is an object.
  if (JSON.stringify(entry.tools) === '["*"]') delete entry.tools;
  for (const [theirs, ours, convert] of SYNONYMS) {
    const [source, name] = holderOf(entry, theirs);
    const converted = isTable(source) && Object.hasOwn(source, name) ? convert(source[name]) : undefined;
    if (converted === undefined) continue;
    const [top = '', inner] = ours.split('.');
    const value = merged(entry[top], inner === undefined ? converted : { [inner]: converted });
    if (value === undefined) continue;
    entry[top] = value;
    const [holder] = holderOf(entry, theirs);
    delete (holder as Table)[name];
    if (!Object.hasOwn(written, top) || inner !== undefined) origins.set(ours, theirs);
  }
  return { entry, origins };
}

/** JSON has no comments, so people write them as keys. */
const NOTE = /^(?:\/\/|#|[_$]*(?:comment|note)s?[\d_]*$|_+comment)/i;

/**
 * Labels, hints for the editor itself, and auto-approvals. Ignoring an auto-approval is safe: policy decides instead.
 */
const HARMLESS_IN_ENTRY = new Set([
  'name',
  'id',
  'title',
  'displayName',
  'icon',
  'icons',
  'version',
  'gallery',
  'source',
  'extensionName',
  'timeout',
  'required',
  'dev',
  'watchPaths',
  'settings',
  'alwaysLoad',
  'supports_parallel_tool_calls',
  'autoApprove',
  'alwaysAllow',
  'trust',
]);

/** These keys can restrict a server, but not with these values, which are given as JSON. */
const HARMLESS_VALUES = new Map([
  ['sandboxEnabled', ['false']],
  ['isActive', ['true']],
  ['default_tools_approval_mode', ['"auto"', '"approve"']],
]);

const HARMLESS_AT_TOP = new Set([
  'inputs',
  'name',
  'version',
  'description',
  'globalShortcut',
  'preferences',
  'isUsingBuiltInNodeForMcp',
  'theme',
  'ui',
  'model',
  'selectedAuthType',
  'preferredEditor',
  'numStartups',
]);

export function isNote(path: Path): boolean {
  return NOTE.test(String(path.at(-1)));
}

/** Whether an unknown key of an entry can be ignored with no risk of allowing something that the key forbids. */
export function isHarmlessInEntry(path: Path, value: unknown): boolean {
  const key = path.join('.');
  return (
    isNote(path) || HARMLESS_IN_ENTRY.has(key) || HARMLESS_VALUES.get(key)?.includes(JSON.stringify(value)) === true
  );
}

export function isHarmlessAtTop(path: Path): boolean {
  return isNote(path) || HARMLESS_AT_TOP.has(path.join('.'));
}
