import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { parseDocument } from '../../config/document.ts';
import { addItem, setKey } from '../../config/edit.ts';
import type { PlannedServer } from '../../config/editors/import-plan.ts';
import { commonTools } from '../../config/editors/tool-patterns.ts';
import { valueAt } from '../../config/editors/values.ts';
import { entriesIn, rewrite } from '../../config/entries.ts';
import { trustableEntry } from '../../config/load.ts';
import { type Locations, privateProject, type Project, projectsOf } from '../../config/locations.ts';
import { BrokenFile } from '../../config/problems.ts';
import { parseServersFile, type WrittenEntry } from '../../config/servers-file.ts';
import { readTextFile } from '../../config/text-file.ts';
import { grantTrust, isTrusted, parseTrust } from '../../config/trust.ts';
import { parsePolicyFile } from '../../policy/file.ts';
import { escapeGlob } from '../../policy/glob.ts';
import type { WrittenRule } from '../../policy/schema.ts';
import { digest } from '../../system/digest.ts';

/** Turns the tools that an editor had switched off into rules. None of them approves anything. */

/** A rule for a policy file, or a new `includeTools` for an entry that the gateway already has. */
export type PlannedRule = { server: string; file: string; project: Project | undefined } & (
  | { rule: WrittenRule; includeTools?: undefined }
  | { rule?: undefined; includeTools: string[] }
);

/** What an editor denies in one project, or everywhere. */
interface Denial {
  editor: string;
  project: Project | undefined;
  /** Tools' exact names. */
  names?: string[];
  /** Patterns from the editor's rules. */
  patterns?: string[] | undefined;
  onlyTools?: string[] | undefined;
}

const REASON = 'It was switched off in the editor that this server came from.';

export function rulesIn(file: string, isProject: boolean): WrittenRule[] {
  const text = readTextFile(file)?.text;
  return text?.trim() ? parsePolicyFile(text, file, !isProject).rules.call.map(({ written }) => written) : [];
}

function globOf(pattern: string): string {
  return pattern.trim().replace(/[[{]/g, '[$&]');
}

/** Editors match their rules after they replace a `.` or `/` in a tool's name with `_`. */
function spellingsOf(glob: string): string[] {
  return glob.includes('_') ? [glob, glob.replaceAll('_', '[_./]')] : [glob];
}

function rejectsAll(server: string, existing: WrittenRule[]): boolean {
  return existing.some(({ action, match }) => action === 'reject' && digest(match ?? {}) === digest({ server }));
}

/** One rule for each set of editors that deny the same tools. It makes an exception for the other editors in `sharing`. */
function rejectRules(server: string, denials: Denial[], existing: WrittenRule[], sharing: string[]): WrittenRule[] {
  const deniersOf = new Map<string, string[]>();
  for (const { editor, names = [], patterns = [] } of denials) {
    const rejected = existing.flatMap(({ action, exceptEditors, match: { tool = [], ...rest } = {} }) =>
      action === 'reject' && digest(rest) === digest({ server }) && !exceptEditors?.includes(editor) ? tool : [],
    );
    const isMissing = (glob: string): boolean => glob !== '' && !rejected.includes(glob) && !rejected.includes('*');
    for (const glob of [
      ...names.map(escapeGlob).filter(isMissing),
      ...patterns.map(globOf).filter(isMissing).flatMap(spellingsOf),
    ])
      deniersOf.set(glob, [...(deniersOf.get(glob) ?? []), editor]);
  }
  const groups = new Map<string, { others: string[]; globs: string[] }>();
  for (const [glob, deniers] of deniersOf) {
    const others = sharing.filter((editor) => !deniers.includes(editor));
    groups.set(others.join(), { others, globs: [...(groups.get(others.join())?.globs ?? []), glob] });
  }
  return [...groups.values()].map(({ others, globs }) => ({
    match: { server, tool: globs.includes('*') ? ['*'] : globs },
    action: 'reject',
    reason: REASON,
    ...(others.length > 0 && { exceptEditors: others }),
  }));
}

function rulesFor(server: string, denials: Denial[], existing: WrittenRule[], sharing: string[] = []): WrittenRule[] {
  const rules = rejectRules(server, denials, existing, sharing);
  const chosen = denials.map(({ onlyTools }) => onlyTools).reduce(commonTools, undefined);
  if (!chosen || rejectsAll(server, existing)) return rules;
  // A list that holds in only one project cannot go in the entry. A rule cannot say "all but these", so a first rule
  // asks about the chosen tools and a second rejects the rest. The editor keeps its own entry, and is not asked twice.
  if (chosen.length > 0) rules.push({ match: { server, tool: chosen.map(globOf) }, action: 'ask' });
  return [...rules, { match: { server }, action: 'reject', reason: REASON }];
}

/** Only what an entry in a repository says goes into that repository's policy. The rest stays in the gateway's home. */
function denialsOf({ origins, file }: PlannedServer, locations: Locations): Denial[] {
  return origins.flatMap(({ editor, project, disabledTools, onlyTools, restrictions, inProjects }) => {
    const isOwnEntry = (project?.servers ?? locations.servers) === file;
    const own = project && privateProject(project.root, locations);
    return [
      { project, names: disabledTools },
      { project: own, patterns: restrictions.rejected },
      ...(isOwnEntry ? [] : [{ project: own, onlyTools }]),
      ...inProjects.map((one) => ({
        project: one.project,
        patterns: one.restrictions.rejected,
        onlyTools: one.restrictions.onlyTools,
      })),
    ].map((denial) => ({ ...denial, editor: editor.id }));
  });
}

/** The rules that apply already where a new one would go. */
function existingRules(project: Project | undefined, locations: Locations): WrittenRule[] {
  if (!project) return rulesIn(locations.policy, false);
  const shared = project.isPrivate ? projectsOf(project.root, locations).slice(0, 1) : [];
  return [project, ...shared].flatMap(({ policy }) => rulesIn(policy, true));
}

function missingList({ name, isNew, project, file, entry }: PlannedServer, locations: Locations): PlannedRule[] {
  const wanted = entry.includeTools as string[] | undefined;
  if (isNew || !wanted || rejectsAll(name, existingRules(project, locations))) return [];
  const lists = entriesIn(locations, project).get(name)?.toolSwitches.lists ?? [];
  const present = lists
    .flatMap(({ isAllowList, names }) => (isAllowList ? [names] : []))
    .reduce<string[] | undefined>(commonTools, undefined);
  const includeTools = commonTools(present, wanted) as string[];
  return present?.every((tool) => includeTools.includes(tool)) ? [] : [{ server: name, file, project, includeTools }];
}

/** What the gateway still lacks in order to deny all that the editors deny. */
export function missingRules(server: PlannedServer, locations: Locations): PlannedRule[] {
  const { name } = server;
  const denials = denialsOf(server, locations).filter((denial) => rulesFor(name, [denial], []).length > 0);
  const sharing = [...new Set(server.origins.flatMap(({ editor, isDisabled }) => (isDisabled ? [] : editor.id)))];
  const policyOf = ({ project }: Denial): string => project?.policy ?? locations.policy;
  const rules = [...new Map(denials.map((denial) => [policyOf(denial), denial.project]))].flatMap(([file, project]) => {
    const own = denials.filter((denial) => policyOf(denial) === file);
    // A repository's file is shared with people who use other editors.
    return rulesFor(name, own, existingRules(project, locations), isInRepository(project) ? [] : sharing).map(
      (rule) => ({
        server: name,
        file,
        project,
        rule,
      }),
    );
  });
  return [...rules, ...missingList(server, locations)];
}

/** Whether the global policy, or the user's own policy for any project, makes an exception for this editor. */
export function hasExceptionsFor(editor: string, locations: Locations): boolean {
  const folder = join(locations.home, 'projects');
  const ofProjects = existsSync(folder) ? readdirSync(folder).map((name) => join(folder, name, 'policy.json')) : [];
  return [locations.policy, ...ofProjects].some((file) => {
    // A broken file is reported elsewhere. Without the option, its rules only apply to one more editor.
    try {
      return rulesIn(file, file !== locations.policy).some(({ exceptEditors }) => exceptEditors?.includes(editor));
    } catch (error) {
      if (error instanceof BrokenFile) return false;
      throw error;
    }
  });
}

export function isInRepository(project: Project | undefined): boolean {
  return project !== undefined && !project.isPrivate;
}

/** The change only takes tools away, so an entry that was trusted stays trusted. */
async function writeList({ server, file, project, includeTools }: PlannedRule, locations: Locations): Promise<void> {
  const before = entriesIn(locations, project).get(server);
  if (!before) return;
  const old = readTextFile(file)?.text ?? '';
  const holder = valueAt(parseDocument(old, file).value, ['servers', server]) ? 'servers' : 'mcpServers';
  const text = setKey(old, file, [holder, server, 'includeTools'], includeTools);
  const written = parseServersFile(text, file, before.source).entries.get(server) as WrittenEntry;
  const trust = readTextFile(locations.trust)?.text;
  if (project && trust && isTrusted(parseTrust(trust, locations.trust), trustableEntry(project, before)))
    await grantTrust(locations.trust, [trustableEntry(project, written)]);
  await rewrite(file, isInRepository(project), () => text);
}

/**
 * The rules are inserted first, because the first matching rule decides. The caller must hold the lock on config edits.
 */
export async function writeRules(planned: PlannedRule[], locations: Locations): Promise<void> {
  for (const list of planned.filter(({ includeTools }) => includeTools)) await writeList(list, locations);
  const rules = planned.filter(({ rule }) => rule);
  for (const [file, project] of new Map(rules.map((one) => [one.file, one.project]))) {
    await rewrite(file, isInRepository(project), (text) => {
      const edited = rules
        .filter((one) => one.file === file)
        .reduceRight((partly, { rule }) => addItem(partly, file, ['mcp::call'], rule, 'first'), text);
      parsePolicyFile(edited, file, !project);
      return edited;
    });
  }
}
