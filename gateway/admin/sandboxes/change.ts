import { homedir } from 'node:os';
import { isAbsolute, relative, resolve } from 'node:path';
import * as z from 'zod';
import { oneLine } from '../../../config/edit.ts';
import { entriesIn, rewrite, withConfigLock } from '../../../config/entries.ts';
import type { Project } from '../../../config/locations.ts';
import { formatProblem } from '../../../config/problems.ts';
import { SandboxEditor } from '../../../config/sandbox-edits.ts';
import { MEMBER_SANDBOX } from '../../../config/sandbox.ts';
import { parseServersFile, type WrittenEntry } from '../../../config/servers-file.ts';
import { readTextFile } from '../../../config/text-file.ts';
import type { FileWatcher } from '../../../config/watch.ts';
import { UserError } from '../../../system/error-text.ts';
import { isWithin } from '../../../system/sandbox/grants.ts';
import type { CallerContext } from '../../catalog/caller-contexts.ts';
import { isReadOnly, serverNamed } from '../switches/change.ts';
import { keepTrust } from '../switches/switch.ts';
import { confinementIn, localTargetOf, type SandboxReportServices } from './report.ts';

export interface SandboxChangeServices extends SandboxReportServices {
  watcher: FileWatcher;
}

const items = z.array(z.string().min(1)).optional();

export const sandboxChangeInput = z.object({
  server: z.string(),
  confined: z.boolean().optional().describe('Switches the sandbox on or off. A grant switches it on too.'),
  read: items.describe('Paths, absolute or as servers.json has them.'),
  write: items,
  network: items.describe('Hosts.'),
});

export const sandboxChangeSchema = z.object({
  file: z.string(),
  outcome: z.enum(['changed', 'unchanged', 'read-only']),
  snippet: z.string().describe("The entry's new key. With a read-only file, it must be written there by other means."),
});

export type SandboxChangeRequest = z.output<typeof sandboxChangeInput>;
export type SandboxChange = z.output<typeof sandboxChangeSchema>;

/** Writes a path so that it also fits a colleague's machine. A server chose it, so it must not expand as a variable. */
function portable(given: string, project: Project | undefined): string {
  if (!isAbsolute(given)) return given;
  const path = resolve(given);
  const literal = (text: string): string => text.replaceAll('${', () => '$${');
  if (project && isWithin(path, project.root)) return literal(`./${relative(project.root, path)}`);
  return literal(isWithin(path, homedir()) ? `~/${relative(homedir(), path)}` : path);
}

export async function changeSandbox(
  services: SandboxChangeServices,
  callerContext: CallerContext,
  { server, confined, read = [], write = [], network = [] }: SandboxChangeRequest,
): Promise<SandboxChange> {
  const { locations, watcher } = services;
  const { project, written } = serverNamed(callerContext, server);
  const { file } = written.place;
  localTargetOf(callerContext, server);
  // Members' servers keep the network that they had, unless this names the hosts.
  const keepsNetwork = network.length === 0 && (await confinementIn(services, callerContext, server)) === 'members';
  const paths = (list: string[]): string[] => list.map((path) => portable(path, project));

  const change = await withConfigLock(locations, async (): Promise<SandboxChange> => {
    const before = entriesIn(locations, project).get(server);
    if (!before) throw new UserError(`${file} has no server "${server}".`);
    const text = readTextFile(file)?.text ?? '';
    const editor = new SandboxEditor(text, before);
    const inherited = before.defaults.sandbox ?? (keepsNetwork ? MEMBER_SANDBOX : undefined);
    if (confined === false) editor.set(false);
    else editor.add({ read: paths(read), write: paths(write), network }, inherited);
    if (confined && !(editor.setting ?? before.defaults.sandbox)) editor.set(inherited || true);

    const snippet = `"sandbox": ${oneLine(editor.setting ?? inherited ?? false)}`;
    if (editor.text === text) return { file, outcome: 'unchanged', snippet };
    const after = parseServersFile(editor.text, file, before.source).entries.get(server) as WrittenEntry;
    if (!after.entry) throw new UserError(`Nothing was changed. ${after.errors.map(formatProblem).join(' ')}`);
    if (await isReadOnly(file)) return { file, outcome: 'read-only', snippet };
    await rewrite(file, project !== undefined, () => editor.text);
    if (project) await keepTrust(locations, project, before, after);
    return { file, outcome: 'changed', snippet };
  });
  watcher.check();
  return change;
}
