import { homedir } from 'node:os';
import { type Environment, readVariable } from '../system/environment.ts';
import { UserError } from '../system/error-text.ts';

export const SECRET_NAME = /^\w[\w.-]{0,127}$/;

/** Reads a value from the vault. Throws a `UserError` if the vault cannot be opened. */
export type ReadSecret = (name: string) => string | undefined;

/** What `${userData}` and `${userSecret:NAME}` read. */
export interface UserValues {
  data(): string;
  secret: ReadSecret;
  /** Notes a secret that the user has yet to set, and returns a stand-in for it. */
  missing(name: string): string;
}

export interface Variables {
  env: Environment;
  workspace: string | undefined;
  secret?: ReadSecret;
  /** The caller's name, as it is. */
  user?: string | undefined;
  userValues?: UserValues | undefined;
  /** What the text is. A member chooses their secret's value, so it is allowed only where it cannot be more than a value. */
  usage?: 'value' | 'url' | 'argument';
  /** Called with each value that is read from the environment. */
  onRead?: ((name: string, value: string) => void) | undefined;
}

const MAX_DEPTH = 8;

/** Plain text, or one variable. `text` is the text without its escapes, or what is inside the variable's braces. */
export interface Part {
  isVariable: boolean;
  text: string;
  written: string;
}

/** Splits a value at its variables. `$${` is a literal `${`. */
export function partsOf(value: string): Part[] {
  const parts: Part[] = [];
  let at = 0;
  const addText = (end: number): void => {
    const written = value.slice(at, end);
    if (written) parts.push({ isVariable: false, text: written.replaceAll('$${', () => '${'), written });
  };
  for (let open = value.indexOf('${'); open >= 0; open = value.indexOf('${', Math.max(at, open + 2))) {
    if (value[open - 1] === '$') continue;
    addText(open);
    at = closingBrace(value, open) + 1;
    parts.push({ isVariable: true, text: value.slice(open + 2, at - 1), written: value.slice(open, at) });
  }
  addText(value.length);
  return parts;
}

/** Expands `${…}`. A value is never expanded again. */
export function expand(value: string, variables: Variables, depth = 0): string {
  if (depth > MAX_DEPTH) throw new UserError(`Defaults of variables nest deeper than ${MAX_DEPTH} levels.`);
  return partsOf(value)
    .map(({ isVariable, text }) => (isVariable ? evaluate(text, variables, depth) : text))
    .join('');
}

/** Whether the value is only `${NAME??}`, with that variable unset. Such a variable or header is not passed at all. */
export function isOmitted(value: string, { env }: Variables): boolean {
  const [, name] = /^\$\{(?:env:)?([A-Za-z_][\w()]*)\?\?\}$/.exec(value) ?? [];
  return name !== undefined && readVariable(env, name) === undefined;
}

function closingBrace(text: string, open: number): number {
  let level = 0;
  for (let at = open + 1; at < text.length; at++) {
    if (text[at] === '{') level++;
    else if (text[at] === '}' && --level === 0) return at;
  }
  throw new UserError('A "${" is never closed. Write "$${" for the characters themselves.');
}

/**
 * A user's name in a form that is safe in a path, a URL, a header and a command line. Different names stay different.
 * An ordinary login name or email address is unchanged.
 */
export function safeUserName(name: string): string {
  const encoded = name.replace(/^[.@-]|\.$|[^\w.@-]/gu, (character) =>
    Buffer.from(character).toString('hex').toUpperCase().replace(/../g, '%$&'),
  );
  // A URL parser reads "%2E%2E" as "..". A tilde in any other name is encoded, so this one stays distinct.
  return /^\.+$/.test(name) ? `${encoded}~` : encoded;
}

function notHere(variable: string): UserError {
  return new UserError(`\${${variable}} cannot be used here. For a variable of the environment, write \${env:NAME}.`);
}

function userSecret(name: string, otherwise: string | undefined, variables: Variables, depth: number): string {
  const { userValues, usage } = variables;
  if (!userValues || !usage)
    throw new UserError(`\${userSecret:${name}} can be used only in an entry's "env", "headers", "url" and "args".`);
  const value = userValues.secret(name);
  if (value === undefined)
    return otherwise === undefined ? userValues.missing(name) : expand(otherwise, variables, depth + 1);
  if (usage === 'value') return value;
  if (usage === 'url' && /[^.]/.test(value)) return encodeURIComponent(value);
  if (usage === 'argument' && /^\w[\w.~+/=:@-]*$/.test(value) && !value.includes('..')) return value;
  throw new UserError(
    `Your secret ${name} has characters that are not safe in ${usage === 'url' ? 'an address' : 'an argument'}. Set it again, or ask an operator to pass it in "env" or "headers".`,
  );
}

function evaluate(expression: string, variables: Variables, depth: number): string {
  const [, own, ownDefault] = /^userSecret:(\w[\w.-]{0,127})(?::-(.*))?$/s.exec(expression) ?? [];
  if (own !== undefined) return userSecret(own, ownDefault, variables, depth);
  const [, secret, otherwise] = /^secret:([\w.-]+)(?::-(.*))?$/s.exec(expression) ?? [];
  if (secret !== undefined) {
    const value =
      variables.secret?.(secret) ?? (otherwise === undefined ? undefined : expand(otherwise, variables, depth + 1));
    if (value !== undefined) return value;
    throw new UserError(`The secret ${secret} is not set. Run \`gateway secret set ${secret}\`.`);
  }
  const [, kind, name, operator, fallback] =
    /^(?:(env):)?([A-Za-z_][\w()]*)(?:(:-|\?\?)(.*))?$/s.exec(expression) ?? [];
  if (name === undefined) {
    const shown = /^[\w:.-]{1,40}$/.test(expression) ? expression : '…';
    throw new UserError(
      `\${${shown}} is not a variable. Use \${NAME}, \${NAME:-default}, \${secret:NAME}, \${workspaceFolder} or \${userHome}, ` +
        'or write "$${" for the characters themselves.',
    );
  }
  const value = kind ? fromEnvironment(name, variables) : plainVariable(name, variables);
  const usesDefault = operator === '??' ? value === undefined : !value;
  if (fallback !== undefined && usesDefault) return expand(fallback, variables, depth + 1);
  if (value !== undefined) return value;
  throw new UserError(
    name === 'workspaceFolder'
      ? '${workspaceFolder} is not set, since there is no workspace. Start in a project folder, or pass --workspace.'
      : `The variable ${name} is not set. Set it, or give a default: \${${name}:-value}.`,
  );
}

function plainVariable(name: string, variables: Variables): string | undefined {
  if (name === 'workspaceFolder') return variables.workspace;
  if (name === 'user' || name === 'userData') {
    const value = name === 'user' ? variables.user && safeUserName(variables.user) : variables.userValues?.data();
    if (!value) throw notHere(name);
    return value;
  }
  return name === 'userHome' ? homedir() : fromEnvironment(name, variables);
}

function fromEnvironment(name: string, { env, onRead }: Variables): string | undefined {
  const value = readVariable(env, name);
  if (value !== undefined) onRead?.(name, value);
  return value;
}
