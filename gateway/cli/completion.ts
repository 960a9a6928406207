import { existsSync } from 'node:fs';
import type { Command, Option } from 'commander';
import { EDITORS } from '../../config/editors/known.ts';
import { Json } from '../../protocol/json.ts';
import { printable } from '../../system/printable.ts';
import type { Admin } from '../admin/client.ts';
import { withAdmin } from './admin-access.ts';
import { COMPLETION_SCRIPTS, LINE_VARIABLE } from './completion-scripts.ts';
import { type CommonOptions, contextOf } from './context.ts';
import { readConfig } from './read-config.ts';
import { parametersOf } from './tool-arguments.ts';

/** Shell completion. Commands and options come from the program's own definition, and names from the stored catalog. */

type Candidate = [word: string, description?: string | undefined];

/** What has been typed before the word that is being completed. */
interface Typed {
  command: Command;
  operands: string[];
  options: CommonOptions;
  /** The option whose value comes next. */
  awaiting: Option | undefined;
}

/** A server chooses its tools' names, so one that a shell could read as code is never offered. */
const SAFE_WORD = /^[\p{L}\p{N}_.:/=+-]+$/u;
const MAX_DESCRIPTION_LENGTH = 80;

export function completion(shell: keyof typeof COMPLETION_SCRIPTS): void {
  process.stdout.write(`${COMPLETION_SCRIPTS[shell]}\n`);
}

/** The last word is the one being completed, and is empty after a space. */
function wordsIn(line: string): string[] {
  const words = [...line.matchAll(/(?:[^\s"']|"[^"]*"?|'[^']*'?)+/g)];
  const last = words.at(-1);
  const texts = words.map(([word]) => word.replace(/"([^"]*)"?|'([^']*)'?/g, '$1$2'));
  return last && last.index + last[0].length === line.length ? texts : [...texts, ''];
}

function optionNamed({ options }: Command, flag: string | undefined): Option | undefined {
  return options.find(({ long, short }) => flag !== undefined && (long === flag || short === flag));
}

function parse(program: Command, words: string[]): Typed {
  const typed: Typed = { command: program, operands: [], options: {}, awaiting: undefined };
  const take = (option: Option, value: string): void => {
    const key = { '--config': 'config', '--workspace': 'workspace', '--url': 'gatewayUrl' }[option.long ?? ''];
    if (key) Object.assign(typed.options, { [key]: value });
    typed.awaiting = undefined;
  };
  for (const word of words) {
    const [flag, value] = word.split(/=(.*)/s);
    const option = optionNamed(typed.command, flag);
    const subcommand = typed.operands.length === 0 && typed.command.commands.find((one) => one.name() === word);
    if (typed.awaiting) take(typed.awaiting, word);
    else if (option && value !== undefined) take(option, value);
    else if (option) typed.awaiting = option.required ? option : undefined;
    else if (subcommand) typed.command = subcommand;
    else typed.operands.push(word);
  }
  return typed;
}

/** Pressing Tab must not create a home, or reach a remote gateway. */
async function fromStore(options: CommonOptions, read: (admin: Admin) => Promise<Candidate[]>): Promise<Candidate[]> {
  return options.gatewayUrl === undefined && existsSync(contextOf(options).locations.home)
    ? withAdmin(options, read)
    : [];
}

function serverNames({ options }: Typed): Candidate[] {
  const { configuredServers } = readConfig(contextOf(options)).config;
  return [...configuredServers].map(([name, { written }]) => [name, written.entry?.description]);
}

function toolsOfServer({ command, operands: [server], options }: Typed): Promise<Candidate[]> {
  const wantsDisabled = command.name() === 'enable';
  return fromStore(options, async (admin) => {
    const { tools = [] } = (await admin.run('names', {})).find((one) => one.server === server) ?? {};
    return tools.filter(({ isDisabled }) => isDisabled === wantsDisabled).map(({ tool }) => [tool]);
  });
}

/** Offers `server.tool`, or else whichever other form of name the word has begun. */
function callableTools({ options }: Typed, word: string): Promise<Candidate[]> {
  return fromStore(options, async (admin) => {
    const offered = (await admin.run('names', {})).flatMap(({ server, tools }) =>
      tools.filter(({ isOffered }) => isOffered).map(({ name, alias }) => [`${server}.${alias}`, name, alias]),
    );
    const forms = [0, 1, 2].map((form) => offered.map((names) => names[form] as string));
    return (forms.find((names) => names.some((name) => name.startsWith(word))) ?? []).map((name) => [name]);
  });
}

function argumentsOfTool({ operands: [name = '', ...given], options }: Typed, word: string): Promise<Candidate[]> {
  return fromStore(options, async (admin) => {
    const definition = (await admin.run('lookUpTool', { name, stored: true })).matches[0]?.definition;
    return (definition ? parametersOf(new Json(definition)) : []).flatMap(
      ({ name: key, types, choices, description }): Candidate[] => {
        if (word.startsWith(`${key}=`))
          return (types.includes('boolean') ? [true, false] : choices).map((choice) => [`${key}=${String(choice)}`]);
        const isGiven = given.some((one) => one.startsWith(`${key}=`)) && !types.includes('array');
        return isGiven ? [] : [[`${key}=`, description]];
      },
    );
  });
}

async function operandValues(typed: Typed, word: string): Promise<Candidate[]> {
  const { command, operands } = typed;
  const { registeredArguments } = command;
  const last = registeredArguments.at(-1);
  const argument = registeredArguments[operands.length] ?? (last?.variadic ? last : undefined);
  const name = argument?.name() ?? '';
  if (argument?.argChoices) return argument.argChoices.map((choice) => [choice]);
  if (name.endsWith('server') || (command.name() === 'remove' && !command.parent?.parent && name === 'name'))
    return serverNames(typed);
  if (name === 'tool') return operands.length > 0 ? toolsOfServer(typed) : callableTools(typed, word);
  if (name === 'arguments') return argumentsOfTool(typed, word);
  return name === 'editor' ? EDITORS.map(({ id, title }) => [id, title]) : [];
}

function optionValues(typed: Typed, { long, argChoices = [] }: Option): Candidate[] {
  if (long === '--server') return serverNames(typed);
  const profiles = long === '--profile' ? readConfig(contextOf(typed.options)).loader.settings().profiles : undefined;
  return [...argChoices, ...Object.keys(profiles ?? {})].map((value) => [value]);
}

async function candidatesFor(typed: Typed, word: string): Promise<Candidate[]> {
  const { command, operands, awaiting } = typed;
  const help = command.createHelp();
  if (awaiting) return optionValues(typed, awaiting);
  if (operands.includes('--')) return [];
  const inline = word.includes('=') ? optionNamed(command, word.split('=')[0]) : undefined;
  if (inline) return optionValues(typed, inline).map(([value]) => [`${inline.long}=${value}`]);
  if (word.startsWith('-'))
    return help.visibleOptions(command).map(({ long = '', description }) => [long, description]);
  const commands = operands.length === 0 ? help.visibleCommands(command) : [];
  return [...commands.map((one): Candidate => [one.name(), one.description()]), ...(await operandValues(typed, word))];
}

export async function complete(program: Command): Promise<void> {
  const words = wordsIn(process.env[LINE_VARIABLE] ?? '').slice(1);
  // The environment is part of a caller's identity, which must not differ with each line.
  delete process.env[LINE_VARIABLE];
  const word = words.pop() ?? '';
  const candidates = new Map((await candidatesFor(parse(program, words), word)) as [string, string | undefined][]);
  for (const [candidate, description = ''] of candidates) {
    if (!candidate.startsWith(word) || !SAFE_WORD.test(candidate)) continue;
    const summary = printable(description.replace(/\s+/g, ' ').trim().slice(0, MAX_DESCRIPTION_LENGTH));
    process.stdout.write(summary ? `${candidate}\t${summary}\n` : `${candidate}\n`);
  }
}
