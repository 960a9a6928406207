import type { ImportPlan, PlannedServer } from '../../config/editors/import-plan.ts';
import { masked } from '../../config/editors/inline-secrets.ts';
import { mapTexts, type Table, textsAt } from '../../config/editors/values.ts';
import { partsOf } from '../../config/variables.ts';
import type { WrittenRule } from '../../policy/schema.ts';
import { REDACTED } from '../../system/secrets.ts';
import type { PlannedRule } from './import-rules.ts';
import { indent, print } from './terminal.ts';

/** The import plan as it is shown to the person. It holds no secret. */

interface EditorEntry {
  editor: string;
  file: string;
  name: string;
}

interface ServerReport {
  name: string;
  action: 'add' | 'keep';
  source: 'global' | 'project';
  file: string;
  from: EditorEntry[];
  runs: string | null;
  /** Set only for a project's entry, which a person must see in full before they trust it. */
  entry?: Table;
  /** The names of the secrets that go to the vault. */
  secrets: string[];
  /** How many secrets are written into `file` as plain text. */
  plainSecrets: number;
  includeTools?: string[] | undefined;
  /** `project` is set if the rule applies only there. */
  rules: (WrittenRule & { project?: string | undefined })[];
  notes: string[];
}

export interface ImportReport {
  servers: ServerReport[];
  skipped: (EditorEntry & { reason: string })[];
  problems: string[];
  notes: string[];
}

/** The variables that an entry takes from the environment without a default, and that are not set here. */
function unsetVariables(entry: Table): string[] {
  const names = new Set<string>();
  mapTexts({ ...entry, description: '', headersCommand: '' }, (value) => {
    for (const { isVariable, text } of partsOf(value)) {
      const [, name] = (isVariable && /^(?:env:)?(\w+)(?::-$|\?\?\$)/.exec(text)) || [];
      if (name && process.env[name] === undefined) names.add(name);
    }
    return value;
  });
  return [...names];
}

function notesOn(
  { name, project, origins, entry, vaulted, needed, secrets }: PlannedServer,
  hasRules: boolean,
): string[] {
  const notes = origins.flatMap(({ editor, leftOut, autoApproves, restrictions, keepReason }) => [
    ...(keepReason ? [`It stays in ${editor.title} as well. ${keepReason}`] : []),
    ...(leftOut.length > 0 ? [`Not carried from ${editor.title}: ${leftOut.join(', ')}.`] : []),
    ...(autoApproves || restrictions.autoApproves
      ? [`Not carried: what ${editor.title} approves without asking. Answer "always" when asked, or write a rule.`]
      : []),
  ]);
  if (entry.disabled) notes.push('It is disabled, and stays so.');
  if (project?.isPrivate) notes.push(`It is served only in ${project.root}, and nothing is written there.`);
  if (hasRules && new Set(origins.map(({ editor }) => editor)).size > 1)
    notes.push('What one of these editors switches off is now off in all of them.');
  const unset = unsetVariables(vaulted);
  if (unset.length > 0)
    notes.push(
      `Not set here: ${unset.join(', ')}. If the server needs a value, put it in the env file in the gateway's home.`,
    );
  if (/(?<!\?\?)\$\$\{/.test(JSON.stringify(entry)))
    notes.push('Its editor leaves a ${…} in it as plain text, so the gateway does too.');
  if (entry.auth || entry.oauth) notes.push(`Sign-ins are not carried. Run \`gateway authorize ${name}\`.`);
  for (const [secret, origin] of needed) notes.push(`Run \`gateway secret set ${secret}\`, and give it ${origin}.`);
  if (origins[0]?.isShared && secrets.size > 0)
    notes.push('Its secret values are not shown. If they are not yours, read them in the file before you trust it.');
  return [...new Set(notes)];
}

export function importReport(
  { servers, skipped, faults, notes }: ImportPlan,
  rules: PlannedRule[],
  usesVault: boolean,
): ImportReport {
  const describe = (server: PlannedServer): ServerReport => {
    const { name, isNew, project, file, origins, secrets } = server;
    // An OAuth client's secret goes to the vault in any case.
    const stored = [...secrets.keys()].filter(
      (one) => usesVault || JSON.stringify(server.entry).includes(`\${secret:${one}}`),
    );
    const entry = mapTexts(masked(server.vaulted), (text) =>
      text.replace(/\$\{secret:([\w.-]+)\}/g, (reference, one: string) =>
        secrets.has(one) && !stored.includes(one) ? REDACTED : reference,
      ),
    );
    const words = ['url', 'command', 'args'].flatMap((key) => textsAt(entry, [key]));
    const own = rules.filter((one) => one.server === name && (!project || one.project?.root === project.root));
    const includeTools = isNew
      ? (entry.includeTools as string[] | undefined)
      : own.find((one) => one.includeTools && one.file === file)?.includeTools;
    return {
      name,
      action: isNew ? 'add' : 'keep',
      source: project ? 'project' : 'global',
      file,
      from: origins.map((origin) => ({ editor: origin.editor.id, file: origin.file, name: origin.name })),
      runs: isNew ? words.map((word) => (/^\S+$/.test(word) ? word : JSON.stringify(word))).join(' ') : null,
      entry: isNew && project ? entry : undefined,
      secrets: stored,
      plainSecrets: secrets.size - stored.length,
      includeTools,
      rules: own.flatMap((one) => (one.rule ? { ...one.rule, project: one.project?.root } : [])),
      notes: notesOn(server, own.length > 0 || includeTools !== undefined),
    };
  };
  return {
    servers: servers.map(describe),
    skipped: skipped.map(({ found: { editor, file, name }, reason }) => ({ editor: editor.id, file, name, reason })),
    problems: faults,
    notes,
  };
}

/** Names and keys come from files, so a line break in one must not look like a new line of the plan. */
function oneLine(text: string): string {
  return text.replace(/[\r\n]/g, ' ');
}

function ruleLine({ match, action, project, exceptEditors }: ServerReport['rules'][number]): string {
  const tools = match?.tool
    ? [match.tool]
        .flat()
        .filter((tool) => !tool.includes('[_./]'))
        .join(', ')
    : 'every other tool';
  return `Policy${project ? ` in ${project}` : ''}: ${action === 'ask' ? 'ask before' : 'reject'} ${tools}${exceptEditors ? `, except for ${exceptEditors.join(' and ')}` : ''}`;
}

export function printImport({ servers, skipped, notes: unread }: ImportReport): void {
  for (const { name, action, file, from, runs, entry, secrets, plainSecrets, includeTools, rules, notes } of servers) {
    const lines = [
      ...from.map(
        (place) => `From ${place.file}${place.name === name ? '' : `, where it is ${JSON.stringify(place.name)}`}`,
      ),
      ...(entry ? JSON.stringify(entry, null, 2).split('\n') : runs ? [runs] : []),
      ...(secrets.length > 0 ? [`Secrets for the vault: ${secrets.join(', ')}`] : []),
      ...(plainSecrets > 0 ? [`Secrets written into that file as plain text: ${plainSecrets}`] : []),
      ...(includeTools ? [`Only these tools: ${includeTools.join(', ') || 'none'}`] : []),
      ...rules.map(ruleLine),
      ...notes,
    ];
    print(action === 'add' ? `Add "${name}" to ${file}` : `Keep "${name}", which ${file} has already`);
    print(`${indent(lines.map(oneLine).join('\n'))}\n`);
  }
  for (const { name, file, reason } of skipped) print(oneLine(`Leave ${JSON.stringify(name)} in ${file}. ${reason}`));
  for (const note of unread) print(oneLine(note));
}
