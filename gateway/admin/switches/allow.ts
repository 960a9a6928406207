import { addItem, oneLine } from '../../../config/edit.ts';
import { rewrite, withConfigLock } from '../../../config/entries.ts';
import { privateProject } from '../../../config/locations.ts';
import { readTextFile } from '../../../config/text-file.ts';
import { isToolGlob } from '../../../config/tool-overrides.ts';
import { citation } from '../../../policy/decision.ts';
import { parsePolicyFile, type Rule } from '../../../policy/file.ts';
import { UserError } from '../../../system/error-text.ts';
import type { CallerContext } from '../../catalog/caller-contexts.ts';
import type { Route } from '../../catalog/route.ts';
import { previewOf } from '../console-support/catalog.ts';
import { type Change, type ChangeRequest, isReadOnly, serverNamed, toolsNamed } from './change.ts';
import type { SwitchServices } from './switch.ts';

/** Writes a rule that approves a server's tools, at the place in the list where it takes effect. */

const MAX_NAMED_TOOLS = 5;

function placeOf({ place }: Rule): string {
  return `${place.file}:${place.line}`;
}

function hasConditions({ written: { match, handler } }: Rule): boolean {
  return handler !== undefined || match?.args !== undefined || match?.annotations !== undefined;
}

/**
 * The index for the new rule, or undefined if a rule approves all this already. The first match decides, so the rule goes
 * as late as it can, and narrower rules before it keep their effect. It never overrides a rule that singles out these tools
 * to reject them, or one that leaves them to an operator.
 */
function indexFor(all: Rule[], server: string, pattern: string | undefined): number | undefined {
  const rules = all.filter((rule) => rule.matchesServer(server));
  const covers = (rule: Rule): boolean => rule.matchesName(pattern ?? '*');
  const cover = rules.find((rule) => covers(rule) && !hasConditions(rule));
  if (!cover) return all.length;
  const { action, match, approver = 'caller' } = cover.written;
  if (action === 'approve') return undefined;
  const isNamed = (pattern === undefined ? match?.server : match?.tool) !== undefined;
  if (isNamed && (action === 'reject' || approver !== 'caller')) {
    const what = action === 'reject' ? 'rejects it' : 'needs the approval of someone else';
    throw new UserError(`The rule at ${placeOf(cover)} ${what}, so nothing was written. Change that rule first.`);
  }
  // These have no effect today. Behind the new rule, they would look like protection and give none.
  const mayOverlap = (rule: Rule): boolean => pattern === undefined || isToolGlob(pattern) || covers(rule);
  const isNarrow = (rule: Rule): boolean => hasConditions(rule) || rule.written.match?.tool !== undefined;
  const hidden = rules
    .slice(rules.indexOf(cover) + 1)
    .find((rule) => rule.written.action !== 'approve' && isNarrow(rule) && mayOverlap(rule));
  if (!hidden) return all.indexOf(cover);
  throw new UserError(
    `The new rule would also override the one at ${placeOf(hidden)}, so nothing was written. ` +
      `Move that one above the rule at ${placeOf(cover)}, and run this again.`,
  );
}

/** Why a call of this tool might still not run without a question. */
function obstacleTo(route: Route): string | undefined {
  const preview = previewOf(route);
  if (preview === 'approve') return undefined;
  if (preview === 'depends') return 'Decided first by a rule about arguments or by a handler';
  const decision = route.evaluator.decide({});
  // Another layer's handler may still run for a tool that is always rejected.
  if (decision instanceof Promise) return 'Still rejected';
  return `Still ${preview === 'ask' ? 'asked about' : 'rejected'}, because of ${citation(decision)}`;
}

export async function allowTools(
  { locations, catalogs, watcher }: SwitchServices,
  callerContext: CallerContext,
  { server, tool, global }: ChangeRequest,
): Promise<Change> {
  const { project, unusable } = serverNamed(callerContext, server);
  const named = tool === undefined ? undefined : await toolsNamed(catalogs, callerContext, { server, tool });
  // Rules match a server by name. A global one would also approve another project's server of that name, and one in the
  // project's shared file would be committed for colleagues.
  const isGlobal = global === true || !project;
  const file = isGlobal ? locations.policy : privateProject(project.root, locations).policy;
  const rule = { match: { server, tool: named?.pattern }, action: 'approve' };

  const edit = await withConfigLock(locations, async (): Promise<Pick<Change, 'outcome' | 'snippet'>> => {
    const text = readTextFile(file)?.text ?? '';
    const rules = text.trim() ? parsePolicyFile(text, file, isGlobal).rules.call : [];
    const index = indexFor(rules, server, named?.pattern);
    if (index === undefined) return { outcome: 'unchanged', snippet: null };
    if (await isReadOnly(file)) {
      const next = rules[index];
      const where = next ? `before the rule on line ${next.place.line}` : 'at the end';
      return { outcome: 'read-only', snippet: `// In "mcp::call", ${where}:\n${oneLine(rule)}` };
    }
    await rewrite(file, false, () => addItem(text, file, ['mcp::call'], rule, index));
    return { outcome: 'changed', snippet: null };
  });
  watcher.check();

  const routes = [...(await callerContext.view().stored()).routes('tools').values()].filter(
    (route) => route.server === server && (named?.matching.includes(route.name) ?? true),
  );
  const tools: string[] = [];
  const hindered = new Map<string, string[]>();
  for (const route of routes) {
    const obstacle = edit.outcome === 'read-only' ? undefined : obstacleTo(route);
    if (obstacle === undefined) tools.push(route.name);
    else hindered.set(obstacle, [...(hindered.get(obstacle) ?? []), route.name]);
  }
  const notes = [
    ...(named?.notes ?? []),
    ...(unusable ? [`Server "${server}" cannot be used yet. ${unusable.reason}`] : []),
    ...[...hindered].map(([obstacle, names]) => {
      const more = names.length > MAX_NAMED_TOOLS ? `, and ${names.length - MAX_NAMED_TOOLS} more` : '';
      return `${obstacle}: ${names.slice(0, MAX_NAMED_TOOLS).join(', ')}${more}.`;
    }),
  ];
  return { server, tool: named?.pattern ?? null, file, ...edit, tools, notes };
}
