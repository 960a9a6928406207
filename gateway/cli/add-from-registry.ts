import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { withHome } from '../../config/locations.ts';
import { nameFault } from '../../config/servers-schema.ts';
import { faultOf, type Input, type Values } from '../../connectors/registry/inputs.ts';
import { oneLine } from '../../connectors/registry/summary.ts';
import { UserError } from '../../system/error-text.ts';
import { printable } from '../../system/printable.ts';
import type { Admin } from '../admin/client.ts';
import type { Addition } from '../admin/registry-add.ts';
import type { Attempt } from '../admin/try-server.ts';
import { commandLine } from '../calls/server-change.ts';
import { withAdmin } from './admin-access.ts';
import { signIn } from './authorize.ts';
import { agrees, type ConsentOptions, howToAgree, willAsk } from './consent.ts';
import type { CommonOptions } from './context.ts';
import { withInstallProgress } from './install-progress.ts';
import { describeEntry, describeInput, describeServer, labelled } from './registry.ts';
import { indent, isInteractive, printJson, printTable, prompt, promptHidden, say, UsageError } from './terminal.ts';
import { describeAttempt } from './try-server.ts';

export interface RegistryOptions extends ConsentOptions {
  registry?: string;
  via?: string;
  set?: string[];
  sandbox?: boolean;
  browser?: boolean;
}

type Options = CommonOptions & RegistryOptions & { global?: boolean; force?: boolean; check?: boolean };

function valuesIn(pairs: string[]): Values {
  const values = new Map<string, string[]>();
  for (const pair of pairs) {
    const at = pair.indexOf('=');
    if (at < 1) throw new UsageError('Write it as --set NAME=value.');
    const name = pair.slice(0, at).replace(/^-+/, '');
    values.set(name, [...(values.get(name) ?? []), pair.slice(at + 1)]);
  }
  return Object.fromEntries(values);
}

/** Few listings give an input the format `filepath`, so its name and description are a hint too. */
function isPath({ name, description, format, secret }: Input, value: string): boolean {
  if (secret || value === '' || value.includes('${')) return false;
  if (format === 'filepath' || /^~(?:$|[\\/])/.test(value)) return true;
  return (/^\.|[\\/]/.test(value) || /dir|path|file|folder/i.test(`${name} ${description}`)) && existsSync(value);
}

/** A relative path on a command line starts at the working folder, and a shell expands `~`. An entry does neither. */
function withFullPaths(values: Values, inputs: Input[]): Values {
  const entries = Object.entries(values).map(([name, all]) => {
    const input = inputs.find((one) => one.name === name);
    return [name, all.map((value) => (input && isPath(input, value) ? resolve(withHome(value)) : value))];
  });
  return Object.fromEntries(entries) as Values;
}

async function answerTo(question: string, isHidden = false): Promise<string> {
  const answer = await (isHidden ? promptHidden : prompt)(printable(question));
  if (answer === undefined) throw new UserError('Nothing was added.');
  return answer.trim();
}

/** Resolves with no value if the person takes the default, or skips an optional input. */
async function askFor(input: Input): Promise<string[]> {
  say(`\n${describeInput(input)}`);
  const values: string[] = [];
  for (;;) {
    const label = values.length > 0 ? 'Another, or Enter to go on' : oneLine(input.name);
    const answer = await answerTo(`${label}${input.secret ? ' (it is not shown)' : ''}: `, input.secret);
    if (answer === '' && (values.length > 0 || input.default || !input.required)) return values;
    const fault = answer === '' ? 'is required' : faultOf(input, answer);
    if (fault) say(oneLine(`It ${fault}.`));
    else if (values.push(answer) && !input.repeated) return values;
  }
}

async function askVia(ways: string[]): Promise<string> {
  for (;;) {
    const answer = (await answerTo(`\nRun it via ${ways.join(' or ')}? [${ways[0]}] `)) || (ways[0] as string);
    if (ways.includes(answer)) return answer;
  }
}

function describeSandbox({ write }: NonNullable<Addition['proposedSandbox']>): string {
  return `it can use the network, but none of your files${write ? ` except ${commandLine(write)}` : ''}`;
}

function describePlan({ entry, secrets, proposedSandbox, file }: Addition): string {
  const rest = labelled([
    ['Sandbox', entry.sandbox !== undefined && proposedSandbox && describeSandbox(proposedSandbox)],
    ['Vault', secrets.join(', ')],
    ['File', file],
  ]);
  return indent(`${describeEntry(entry)}\n${rest}`);
}

/** Starts the server, and on a terminal signs in if the server asks for that. */
async function start(admin: Admin, server: string, options: Options): Promise<Attempt> {
  const attempt = (): Promise<Attempt> => withInstallProgress(admin, admin.run('tryServer', { server }));
  const first = await attempt();
  if (first.state !== 'needs-auth' || !isInteractive() || options.json) return first;
  try {
    return (await signIn(admin, server, { browser: options.browser !== false })) ? await attempt() : first;
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    return { ...first, state: 'failed', error: error.message };
  }
}

/** Asks for whatever the options leave open, and resolves with the complete request and its plan. */
async function complete(admin: Admin, name: string, id: string, options: Options) {
  const asks = willAsk(options);
  const { via, sandbox, global, force } = options;
  const request = { name, id, via, sandbox, global, force, values: {} as Values };
  const given = valuesIn(options.set ?? []);
  let plan = await admin.run('registryAdd', request);
  say(describeServer(plan.server));
  if (asks && via === undefined && plan.server.via.length > 1) {
    request.via = await askVia(plan.server.via);
    plan = await admin.run('registryAdd', request);
  }
  // An optional secret is usually the key without which the server does little.
  const open = plan.inputs.filter((input) => (input.required || input.secret) && !Object.hasOwn(given, input.name));
  if (asks && open.length > 0) say(indent(describeEntry(plan.entry)));
  for (const input of asks ? open : []) given[input.name] = await askFor(input);
  request.values = withFullPaths(given, plan.inputs);
  if (Object.keys(given).length > 0) plan = await admin.run('registryAdd', request);
  if (asks && sandbox === undefined && plan.proposedSandbox) {
    const answer = await answerTo(`\nIn a sandbox, ${describeSandbox(plan.proposedSandbox)}. Use one? [Y/n] `);
    request.sandbox = !/^n/i.test(answer);
    if (!request.sandbox) plan = await admin.run('registryAdd', request);
  }
  return { request, plan };
}

/** `gateway add NAME --registry ID`. Resolves with the exit code, and with the file if the entry was written. */
export function addFromRegistry(name: string, id: string, options: Options): Promise<{ code: number; file?: string }> {
  const fault = nameFault(name);
  if (fault) throw new UsageError(`The name "${name}" ${fault}.`);
  return withAdmin(options, async (admin) => {
    const { request, plan } = await complete(admin, name, id, options);
    say(`${willAsk(options) ? '\n' : ''}${describePlan(plan)}`);
    const missing = plan.inputs.filter((input) => plan.missing.includes(input.name));
    if (missing.length > 0 && !options.dryRun)
      throw new UsageError(
        `Nothing was added. Give these with --set NAME=value:\n${indent(missing.map(describeInput).join('\n'))}`,
      );
    if (!(await agrees(options, `Add it as "${name}"?`))) {
      if (options.json) printJson(plan);
      say(`Nothing was added.${howToAgree(options)}`);
      return { code: options.dryRun ? 0 : 1 };
    }
    const added = await admin.run('registryAdd', { ...request, accept: plan.digest });
    if (added.snippet) {
      const stored = added.secrets.length > 0 ? ' Its secrets are stored.' : '';
      throw new UserError(
        `${added.file} is read-only.${stored} Put this under "servers" there:\n${indent(added.snippet)}`,
      );
    }
    say(`Added "${name}" to ${added.file}.`);
    const attempt = options.check === false ? undefined : await start(admin, name, options);
    if (options.json) printJson({ ...added, ...attempt });
    if (attempt) say(describeAttempt(name, attempt));
    if (attempt && attempt.tools.length > 0 && !options.json) {
      printTable(
        ['TOOL', 'DESCRIPTION'],
        attempt.tools.map((tool) => [tool.name, tool.description.slice(0, 200)]),
      );
    }
    return { code: attempt?.state === 'failed' || attempt?.state === 'unusable' ? 1 : 0, file: added.file };
  });
}
