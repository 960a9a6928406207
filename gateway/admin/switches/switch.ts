import { entriesIn, rewrite, withConfigLock } from '../../../config/entries.ts';
import { trustableEntry } from '../../../config/load.ts';
import type { Locations, Project } from '../../../config/locations.ts';
import { formatProblem } from '../../../config/problems.ts';
import type { WrittenEntry } from '../../../config/servers-file.ts';
import { EntryEditor } from '../../../config/switch-edits.ts';
import { readTextFile } from '../../../config/text-file.ts';
import { isToolGlob } from '../../../config/tool-overrides.ts';
import { grantTrust, isTrusted, parseTrust } from '../../../config/trust.ts';
import type { FileWatcher } from '../../../config/watch.ts';
import { switchedOff } from '../../../policy/switched-off.ts';
import { UserError } from '../../../system/error-text.ts';
import type { CallerContext } from '../../catalog/caller-contexts.ts';
import type { Catalogs } from '../../catalog/catalogs.ts';
import { type Change, type ChangeRequest, isReadOnly, type NamedTools, serverNamed, toolsNamed } from './change.ts';

/** Switches a server, or some of its tools, on or off in the file that has its entry. */

export interface SwitchServices {
  locations: Locations;
  catalogs: Catalogs;
  watcher: FileWatcher;
}

function offAmong({ toolSwitches }: WrittenEntry, tools: string[]): string[] {
  return tools.filter((tool) => switchedOff(toolSwitches, tool));
}

function disableTools(editor: EntryEditor, { pattern, matching }: NamedTools): void {
  if (matching.includes(pattern) && offAmong(editor.written, [pattern]).length > 0) return;
  editor.setDisabled(pattern, true);
  // A tool's own key, or a later glob, may say otherwise.
  const off = new Set(offAmong(editor.written, matching));
  for (const tool of matching) if (!off.has(tool)) editor.setDisabled(tool, true);
}

/** Undoes a switch under the same name where there is one. A tool that a wider glob switches off gets an exception. */
function enableTools(editor: EntryEditor, { pattern, matching }: NamedTools): void {
  editor.clearDisabled(pattern);
  for (const tool of offAmong(editor.written, matching)) {
    editor.clearDisabled(tool);
    for (const list of editor.written.toolSwitches.lists)
      if (list.isAllowList && switchedOff({ lists: [list], flags: [] }, tool)) editor.addToList(list.key, tool);
    if (offAmong(editor.written, [tool]).length > 0) editor.setDisabled(tool, false);
  }
}

/** Only the keys that differ, because the rest of an entry may hold secrets. Fixed arguments are left out for that reason. */
function snippetOf(before: WrittenEntry, after: WrittenEntry): string {
  const switches = ({ written, toolSwitches: { lists, flags } }: WrittenEntry): Record<string, unknown> => {
    const { disabled, enabled } = written as Record<string, unknown>;
    return {
      disabled: disabled ?? false,
      enabled,
      ...Object.fromEntries(lists.map(({ key, names }) => [key, names])),
      tools: Object.fromEntries(flags.map(({ pattern, isDisabled }) => [pattern, { disabled: isDisabled }])),
    };
  };
  const [old, wanted] = [switches(before), switches(after)];
  const cleared = Object.keys(old.tools as object).map((pattern) => [pattern, { disabled: false }]);
  wanted.tools = { ...Object.fromEntries(cleared), ...(wanted.tools as object) };
  const changed = Object.entries(wanted).filter(([key, value]) => JSON.stringify(value) !== JSON.stringify(old[key]));
  return JSON.stringify({ [after.name]: Object.fromEntries(changed) }, null, 2)
    .slice(2, -2)
    .replace(/^ {2}/gm, '');
}

/** The edit was asked for by the person, so an entry that they trusted stays trusted. No other entry becomes trusted. */
export async function keepTrust(
  { trust }: Locations,
  project: Project,
  before: WrittenEntry,
  after: WrittenEntry,
): Promise<void> {
  const text = readTextFile(trust)?.text;
  if (text !== undefined && isTrusted(parseTrust(text, trust), trustableEntry(project, before)))
    await grantTrust(trust, [trustableEntry(project, after)]);
}

export async function switchServer(
  { locations, catalogs, watcher }: SwitchServices,
  callerContext: CallerContext,
  { server, tool, global, enabled }: ChangeRequest & { enabled: boolean },
): Promise<Change> {
  const configured = serverNamed(callerContext, server);
  const project = global ? undefined : configured.project;
  const file = project?.servers ?? locations.servers;
  const isInUse = file === configured.written.place.file;
  const { lists, flags } = configured.written.toolSwitches;
  const written = [...lists.flatMap(({ names }) => names), ...flags.map(({ pattern }) => pattern)];
  let named: NamedTools | undefined;
  if (tool !== undefined)
    named = isInUse
      ? await toolsNamed(catalogs, callerContext, { server, tool }, written)
      : { pattern: tool, matching: isToolGlob(tool) ? [] : [tool], notes: [] };

  const edit = await withConfigLock(locations, async (): Promise<Pick<Change, 'outcome' | 'tools' | 'snippet'>> => {
    const before = entriesIn(locations, project).get(server);
    if (!before) throw new UserError(`${file} has no server "${server}".`);
    if (!before.entry && named)
      throw new UserError(`Correct the entry of "${server}" first. ${before.errors.map(formatProblem).join(' ')}`);
    const text = readTextFile(file)?.text ?? '';
    const editor = new EntryEditor(text, file, before.source, server);
    if (named) (enabled ? enableTools : disableTools)(editor, named);
    else editor.switchServer(enabled);
    if (editor.text === text) return { outcome: 'unchanged', tools: [], snippet: null };

    const after = editor.written;
    const wasOff = new Set(offAmong(before, named?.matching ?? []));
    const tools = named?.matching.filter((one) => wasOff.has(one) === enabled) ?? [];
    if (await isReadOnly(file)) return { outcome: 'read-only', tools, snippet: snippetOf(before, after) };
    await rewrite(file, project !== undefined, () => editor.text);
    if (project) await keepTrust(locations, project, before, after);
    return { outcome: 'changed', tools, snippet: null };
  });
  watcher.check();

  const notes = [...(named?.notes ?? [])];
  const unusable = callerContext.snapshot.config.configuredServers.get(server)?.unusable;
  if (!isInUse) notes.push(`Here, the entry in ${configured.written.place.file} takes its place.`);
  else if (enabled && unusable && edit.outcome !== 'read-only')
    notes.push(`Server "${server}" cannot be used yet. ${unusable.reason}`);
  return { server, tool: named?.pattern ?? null, file, ...edit, notes };
}
