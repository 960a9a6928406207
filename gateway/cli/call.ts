import { text as readAll } from 'node:stream/consumers';
import { ERROR_KEY } from '../../protocol/errors.ts';
import { Json } from '../../protocol/json.ts';
import { UserError } from '../../system/error-text.ts';
import { type Admin, GatewayGone } from '../admin/client.ts';
import type { ToolLookup } from '../admin/operations/tools.ts';
import { withAdmin } from './admin-access.ts';
import { askAbout } from './approvals.ts';
import type { CommonOptions } from './context.ts';
import { withInstallProgress } from './install-progress.ts';
import { indent, isInteractive, print, say } from './terminal.ts';
import { type Parameter, parametersOf, parseArguments, withAssignments } from './tool-arguments.ts';

/** `gateway call` and `gateway describe`. */

interface Answer {
  result?: string | undefined;
  error?: string | undefined;
}

async function lookUp(admin: Admin, name: string): Promise<ToolLookup> {
  const found = await admin.run('lookUpTool', { name }).catch((error: unknown): ToolLookup => {
    // A gateway of an earlier release has no lookup. Any other fault shows again in the call itself.
    if (!(error instanceof UserError) || error instanceof GatewayGone) throw error;
    return { matches: [], suggestions: [], presumed: name };
  });
  if (found.matches.length <= 1) return found;
  throw new UserError(
    `Several tools have the name "${name}". Use one of: ${found.matches.map((one) => one.qualified).join(', ')}.`,
  );
}

function suggestion({ suggestions }: ToolLookup): string {
  return suggestions.length > 0 ? ` Did you mean ${suggestions.join(' or ')}?` : '';
}

function contentText(block: Json): string {
  const text = block.string('text') ?? block.get('resource')?.string('text');
  return text ?? `[${[block.string('type'), block.string('mimeType'), block.string('uri')].filter(Boolean).join(' ')}]`;
}

function refusalIn({ result }: Answer): Json | undefined {
  return result === undefined ? undefined : new Json(result).get('_meta')?.object(ERROR_KEY);
}

/** The gateway words its refusals for a model, which must pass them on to the person. Here the person is reading. */
function forPerson(refusal: string): string {
  return refusal
    .replace(/ Do not try another way; ask the person [^.]*\./, '')
    .replace(/ Do not (?:open that link or )?run that command yourself\./, '')
    .replace(/Ask the person(?:: | to (\w))/g, (_all, first: string | undefined) => first?.toUpperCase() ?? '')
    .replace('Ask the person for a rule', 'Add one with `gateway allow`');
}

/** Puts the gateway's question to the person, and calls again if they agree. Resolves with undefined if they do not. */
async function afterAsking(
  admin: Admin,
  answer: Answer,
  send: () => Promise<Answer>,
  isRemote: boolean,
): Promise<Answer | undefined> {
  const refusal = refusalIn(answer);
  const id = refusal?.string('code') === 'APPROVAL_REQUIRED' ? refusal.string('approvalId') : undefined;
  // A team's gateway behind this one has approvals of its own, which are not found here.
  const approval = id === undefined ? undefined : await admin.run('approval', { id }).catch(() => undefined);
  if (!approval || (isRemote && approval.approver !== 'caller')) return answer;
  return (await askAbout(admin, approval)) ? send() : undefined;
}

export async function call(typed: string, words: string[], options: CommonOptions): Promise<number> {
  const readsStdin = words[0] === '-';
  const { base, assignments } = parseArguments(readsStdin ? [await readAll(process.stdin), ...words.slice(1)] : words);
  const isPerson = isInteractive() && !options.json;
  const [found, answer] = await withAdmin(options, async (admin): Promise<[ToolLookup, Answer | undefined]> => {
    const lookup = await withInstallProgress(admin, lookUp(admin, typed));
    const { name = lookup.presumed, definition } = lookup.matches[0] ?? {};
    const args = withAssignments(base, assignments, definition ? new Json(definition) : undefined);
    const send = (): Promise<Answer> => admin.run('call', { name, arguments: args.text });
    const first = await send();
    return [
      lookup,
      isPerson && !readsStdin ? await afterAsking(admin, first, send, options.gatewayUrl !== undefined) : first,
    ];
  });
  if (!answer) return 1;
  if (answer.result === undefined) {
    if (options.json) print(`{"error":${answer.error}}`);
    throw new UserError(`${new Json(answer.error as string).string('message')}${suggestion(found)}`);
  }
  const result = new Json(answer.result);
  const failed = result.get('isError')?.value === true;
  const text =
    result.get('content')?.items.map(contentText).join('\n') || (result.get('structuredContent')?.text ?? '');
  if (options.json) print(result.text);
  else if (!failed) print(text);
  else if (!isPerson) say(text);
  else say(refusalIn(answer) ? forPerson(text) : `${text}\n\`gateway describe ${typed}\` shows the tool's arguments.`);
  return failed ? 1 : 0;
}

function describeParameter({ name, isRequired, types, itemTypes, choices, description, ...rest }: Parameter): string {
  const named = types.map((type) =>
    type === 'array' && itemTypes.length > 0 ? `array of ${itemTypes.join(' or ')}` : type,
  );
  const facts = [
    choices.length > 0
      ? choices.map((choice) => JSON.stringify(choice)).join(' | ')
      : named.join(' or ') || 'any value',
    isRequired && 'required',
    rest.default !== undefined && `default ${JSON.stringify(rest.default)}`,
  ];
  return `${name} (${facts.filter(Boolean).join(', ')})${description ? `\n${indent(description.trim(), '    ')}` : ''}`;
}

export async function describe(typed: string, options: CommonOptions): Promise<void> {
  const found = await withAdmin(options, (admin) => lookUp(admin, typed));
  const [match] = found.matches;
  if (!match) throw new UserError(`There is no tool "${typed}".${suggestion(found) || ' `gateway tools` lists them.'}`);
  if (match.definition === null)
    throw new UserError(
      `${match.qualified} is not offered: it is switched off, rejected by policy, or waits for a review.`,
    );
  if (options.json) return print(match.definition);
  const definition = new Json(match.definition);
  const parameters = parametersOf(definition);
  const example = parameters.filter(({ isRequired }) => isRequired).map(({ name }) => ` ${name}=…`);
  const sections = [
    match.name,
    definition.string('description')?.trim(),
    parameters.length > 0
      ? `Arguments:\n${indent(parameters.map(describeParameter).join('\n'))}`
      : 'It lists no arguments.',
    `gateway call ${match.qualified}${example.join('')}`,
  ];
  print(sections.filter(Boolean).join('\n\n'));
}
