import type { Input } from '../../connectors/registry/inputs.ts';
import type { ListedEntry, Setup } from '../../connectors/registry/setups.ts';
import { oneLine, type Summary } from '../../connectors/registry/summary.ts';
import { commandLine } from '../calls/server-change.ts';
import { withAdmin } from './admin-access.ts';
import type { CommonOptions } from './context.ts';
import { indent, print, printJson, printTable, say } from './terminal.ts';

const MAX_VERSIONS_SHOWN = 10;

export function labelled(rows: [label: string, value: string | null | undefined | false][]): string {
  return rows.flatMap(([label, value]) => (value ? [`${label && `${label}:`}`.padEnd(13) + value] : [])).join('\n');
}

export function describeServer(server: Summary): string {
  const { id, version, title, description, publisher, status, statusMessage } = server;
  const facts = labelled([
    ['Publisher', publisher],
    ['They say', [title, description].filter(Boolean).join(': ')],
    ['Repository', server.repository],
    ['Website', server.website],
    ['Published', server.publishedAt?.slice(0, 10)],
    ['Registry', server.registry],
    ['Status', status !== 'active' && [status.toUpperCase(), statusMessage].filter(Boolean).join(': ')],
  ]);
  return `${id} ${version}\n${indent(facts)}`;
}

/** Every value is quoted unless it is plain, so that nothing in it can pass for another line or word. */
export function describeEntry({ command, args = [], env, url, headers }: ListedEntry): string {
  const pairs = (label: string, all: Record<string, string> = {}, separator: string): [string, string][] =>
    Object.entries(all).map((pair, at) => [
      at === 0 ? label : '',
      pair.map((one) => commandLine([one])).join(separator),
    ]);
  return labelled([
    ['Runs', command && commandLine([command, ...args])],
    ['Connects to', url && commandLine([url])],
    ...pairs('Variables', env, '='),
    ...pairs('Headers', headers, ': '),
  ]);
}

export function describeInput(input: Input): string {
  const facts = [
    input.required ? 'required' : 'optional',
    input.secret && 'secret',
    input.repeated && 'may be repeated',
    input.format !== 'string' && input.format,
    input.choices.length > 0 && `one of ${input.choices.join(', ')}`,
    input.default && `default ${input.default}`,
    input.placeholder && `such as ${input.placeholder}`,
  ];
  return oneLine(
    `${input.name} (${facts.filter(Boolean).join('; ')})${input.description ? `: ${input.description}` : ''}`,
  );
}

function describeSetup({ via, entry, inputs, unsupported }: Setup): string {
  if (!entry) return oneLine(`Not via ${via}: ${unsupported}.`);
  const values = labelled(inputs.map((input, at) => [at === 0 ? 'Takes' : '', describeInput(input)]));
  return `Via ${via}:\n${indent([describeEntry(entry), values].filter(Boolean).join('\n'))}`;
}

export async function search(words: string[], options: CommonOptions & { limit?: number }): Promise<number> {
  const input = { query: words.join(' '), limit: options.limit };
  const { servers, truncated, errors } = await withAdmin(options, (admin) => admin.run('registrySearch', input));
  if (options.json) printJson(servers);
  else if (servers.length > 0) {
    printTable(
      ['ID', 'VERSION', 'VIA', 'DESCRIPTION'],
      servers.map(({ id, version, via, status, description }) => [
        id,
        version,
        via.join(',') || null,
        status === 'active' ? description : `(${status}) ${description}`,
      ]),
    );
  }
  for (const error of errors) say(error);
  if (truncated) say('There are more. Add a word, or raise --limit.');
  if (servers.length === 0) say("No server matches. One of the words must be part of the server's id.");
  else if (!options.json) say('`gateway registry show ID` tells more, and `gateway add NAME --registry ID` adds one.');
  return errors.length > 0 ? 1 : 0;
}

export async function show(id: string, options: CommonOptions): Promise<void> {
  const server = await withAdmin(options, (admin) => admin.run('registryShow', { id }));
  if (options.json) return printJson(server);
  const { versions, setups } = server;
  const shown = [...versions.slice(0, MAX_VERSIONS_SHOWN), ...(versions.length > MAX_VERSIONS_SHOWN ? ['…'] : [])];
  print([describeServer(server), indent(labelled([['Versions', shown.join(', ')]]))].join('\n').trimEnd());
  for (const setup of setups) print(`\n${describeSetup(setup)}`);
  if (server.status === 'deleted') say('\nIt was deleted from the registry, and cannot be added.');
  else if (server.via.length > 0) say(`\nTo add it: gateway add NAME --registry ${id}`);
}
