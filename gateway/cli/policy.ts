import { resolve } from 'node:path';
import { projectsOf } from '../../config/locations.ts';
import { formatProblem } from '../../config/problems.ts';
import { readTextFile } from '../../config/text-file.ts';
import { type Kind, KINDS } from '../../policy/file.ts';
import { teamFile } from '../../policy/load.ts';
import { isRecord } from '../../protocol/json.ts';
import { UserError } from '../../system/error-text.ts';
import type { Explanation } from '../admin/policy-tools/check.ts';
import { changeKey, type ReplayedCall } from '../admin/policy-tools/replay.ts';
import type { Suggestion } from '../admin/policy-tools/suggest.ts';
import type { Terms } from '../admin/policy-tools/terms.ts';
import { withAdmin } from './admin-access.ts';
import { type CommonOptions, contextOf } from './context.ts';
import { historyFilter, type HistoryOptions } from './history-filter.ts';
import { print, printJson, printTable, say, UsageError } from './terminal.ts';

async function lint(options: CommonOptions & { strict?: boolean }): Promise<number> {
  const findings = await withAdmin(options, (admin) => admin.run('lint', {}));
  if (options.json) printJson(findings);
  else for (const finding of findings) print(formatProblem(finding));
  if (findings.length === 0) say('Nothing is wrong with the policy files.');
  return findings.some(({ kind }) => kind === 'error' || (options.strict && kind !== 'lexical')) ? 1 : 0;
}

function printLimits({ limits }: Explanation): void {
  if (limits.length === 0) return;
  print('');
  printTable(
    ['LIMIT', 'PER', 'FILE', 'MATCH'],
    limits.map(({ rate, per, file, line, match }) => [
      rate,
      per.join(', ') || 'all together',
      `${file}:${line}`,
      JSON.stringify(match),
    ]),
  );
}

function printExplanation({
  action,
  basis,
  citation,
  reason,
  approver,
  remembered,
  withheld,
  layers,
}: Explanation): void {
  const source = {
    rule: `by ${citation}`,
    broken: `because ${citation} cannot be read`,
    default: 'by default, since no rule matches',
    protected: 'whatever the rules say',
  }[basis];
  print(
    `${action}${approver === 'operator' ? ' an operator' : approver?.startsWith('team:') ? ` ${approver}` : ''}, ${source}.${reason ? ` ${reason}` : ''}`,
  );
  if (withheld) print('The tool is new or has changed, so no call reaches it until `gateway review` accepts it.');
  else if (remembered) print('An "always" is remembered for it, so it runs without a question.');
  print('');
  printTable(
    ['LAYER', 'SAYS', 'FILE', 'RULE'],
    layers
      .filter(({ exists, source: layer }) => exists || layer === 'global')
      .map((layer) => [
        layer.trusted ? layer.source : `${layer.source}, untrusted`,
        layer.action ?? (layer.exists ? 'nothing' : 'no file'),
        layer.action && layer.line ? `${layer.file}:${layer.line}` : layer.file,
        layer.action && layer.rule ? `${layer.rule}: ${JSON.stringify(layer.match)}` : null,
      ]),
  );
}

export async function check(
  server: string | undefined,
  name: string | undefined,
  given: string | undefined,
  options: CommonOptions & { kind: Kind; strict?: boolean },
): Promise<number> {
  if (server === undefined) return lint(options);
  if (name === undefined)
    throw new UsageError('Give a server and a tool to judge a call, or neither to lint the files.');
  const args = given ?? '{}';
  try {
    if (!isRecord(JSON.parse(args))) throw new Error('not an object');
  } catch {
    throw new UsageError(`The arguments must be one JSON object, such as '{"path": "/tmp/notes.txt"}'.`);
  }
  const explanation = await withAdmin(options, (admin) =>
    admin.run('check', { kind: options.kind, server, name, arguments: args }),
  );
  if (options.json) printJson(explanation);
  else {
    printExplanation(explanation);
    printLimits(explanation);
  }
  if (!explanation.known) {
    const hint = name.includes('__') ? " Give the server's own name for it, without the prefix." : '';
    say(`No configured server "${server}" offers "${name}". It was judged by its name alone.${hint}`);
  }
  return 0;
}

function replacedFile(options: CommonOptions & { as: string }): string | undefined {
  const { locations, caller } = contextOf(options);
  if (options.as === 'global') return undefined;
  const team = /^team:(\w[\w.-]*)$/.exec(options.as)?.[1];
  const file = team
    ? teamFile(locations, team)
    : options.as === 'project' && projectsOf(caller.workspace, locations).at(-1)?.policy;
  if (!file) throw new UsageError('--as takes global, team:NAME, or inside a project, project.');
  return file;
}

function withTerms(action: string, { approver, limits, isOverLimit }: Terms): string {
  const asked = approver && approver !== 'caller' ? ` ${approver}` : '';
  return `${action}${asked}${limits.length > 0 ? `, ${isOverLimit ? 'over' : 'within'} ${limits.join(', ')}` : ''}`;
}

/** Calls that differ only in their arguments share a line. */
function printReplayed(rows: ReplayedCall[]): void {
  const groups = new Map<string, { row: ReplayedCall; count: number }>();
  for (const row of rows) {
    const key = changeKey(row);
    groups.set(key, { row: groups.get(key)?.row ?? row, count: (groups.get(key)?.count ?? 0) + 1 });
  }
  printTable(
    ['CALLS', 'SERVER', 'TOOL', 'IS', 'WOULD BE', 'RULE', 'LATEST ARGUMENTS'],
    [...groups.values()].map(({ row, count }) => [
      count,
      row.server,
      row.tool,
      withTerms(row.before, row.beforeTerms),
      row.after ? withTerms(row.after, row.afterTerms) : 'unknown (redacted)',
      row.rule,
      JSON.stringify(row.arguments),
    ]),
  );
}

export async function replay(given: string, options: HistoryOptions & { as: string }): Promise<void> {
  const file = resolve(given);
  const text = readTextFile(file)?.text;
  if (text === undefined) throw new UserError(`${file} does not exist.`);
  const input = { ...historyFilter(options), text, file, replaces: replacedFile(options) };
  const result = await withAdmin(options, (admin) => admin.run('replay', input));
  if (options.json) return printJson(result);
  const { total, changed, unjudged, outside } = result;
  if (changed.length + unjudged.length > 0) printReplayed([...changed, ...unjudged]);
  const unknown =
    unjudged.length > 0
      ? ` ${unjudged.length} cannot be judged, because a rule looks at a value that was redacted or cut.`
      : '';
  const beyond =
    outside > 0 ? ` ${outside} came from outside that ${options.as === 'project' ? 'project' : 'team'}.` : '';
  print(`Of ${total} recorded ${total === 1 ? 'call' : 'calls'}, ${changed.length} would change.${unknown}${beyond}`);
}

function commented({ rule, calls, open, overrides }: Suggestion): string {
  const notes = [
    `Covers ${calls} approved ${calls === 1 ? 'call' : 'calls'}.`,
    open.length > 0 && `It allows any ${open.map((path) => JSON.stringify(path)).join(', ')}.`,
    overrides.length > 0 && `The "ask" rule at ${overrides.join(' and ')} must give way to it.`,
  ];
  return `    // ${notes.filter(Boolean).join(' ')}\n    ${JSON.stringify(rule)}`;
}

/** With or without --json, the output is a policy file that `policy replay` accepts unchanged. */
export async function suggest(options: HistoryOptions): Promise<void> {
  const suggestions = await withAdmin(options, (admin) => admin.run('suggest', historyFilter(options)));
  const lists = KINDS.map((kind) => [`mcp::${kind}`, suggestions.filter((one) => one.kind === kind)] as const).filter(
    ([key, list]) => key === 'mcp::call' || list.length > 0,
  );
  if (options.json) printJson(Object.fromEntries(lists.map(([key, list]) => [key, list.map(({ rule }) => rule)])));
  else if (suggestions.length > 0)
    print(`{\n${lists.map(([key, list]) => `  "${key}": [\n${list.map(commented).join(',\n')}\n  ]`).join(',\n')}\n}`);
  say(
    suggestions.length === 0
      ? 'No approved call is recorded, so there is nothing to suggest.'
      : 'Read these, then add those you want to your policy.',
  );
}
