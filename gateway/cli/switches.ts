import { isToolGlob } from '../../config/tool-overrides.ts';
import { type Change, changeInput, type ChangeRequest } from '../admin/switches/change.ts';
import { withAdmin } from './admin-access.ts';
import type { CommonOptions } from './context.ts';
import { print, printJson, say, UsageError } from './terminal.ts';

/** `gateway enable`, `disable` and `allow`. */

type Options = CommonOptions & { global?: boolean };

function requestOf(server: string, tool: string | undefined, { global }: Options): ChangeRequest {
  // `server.tool` is how `gateway call` names a tool, and a server's name never has a dot.
  const [name, rest] = tool === undefined ? server.split(/\.(.*)/s) : [server, tool];
  const { data, error } = changeInput.safeParse({ server: name, tool: rest, global });
  if (!data) throw new UsageError(error.issues[0]?.message);
  return data;
}

function subjectOf({ server, tool }: Change): string {
  if (tool === null) return `server "${server}"`;
  return `${isToolGlob(tool) ? 'the tools matching' : 'the tool'} "${tool}" of server "${server}"`;
}

/** `done` is the verb in the past tense, in lower case. */
function report(change: Change, done: string, { json }: Options): number {
  const { outcome, file, tool, tools, snippet, notes } = change;
  if (json) printJson(change);
  if (outcome === 'read-only') {
    say(`${file} is read-only, so nothing was changed. Make this change where that file comes from:`);
    (json ? say : print)(snippet ?? '');
  } else if (outcome === 'unchanged') {
    say(`Nothing to change: ${file} has ${subjectOf(change)} ${done} already.`);
  } else {
    say(`${done.replace(/^./, (first) => first.toUpperCase())} ${subjectOf(change)} in ${file}.`);
    if (tools.length > 0 && (tool === null || isToolGlob(tool))) say(`That affects: ${tools.join(', ')}.`);
  }
  for (const note of notes) say(note);
  return outcome === 'read-only' ? 1 : 0;
}

async function flip(enabled: boolean, server: string, tool: string | undefined, options: Options): Promise<number> {
  const request = { ...requestOf(server, tool, options), enabled };
  return report(
    await withAdmin(options, (admin) => admin.run('switch', request)),
    enabled ? 'enabled' : 'disabled',
    options,
  );
}

export function enable(server: string, tool: string | undefined, options: Options): Promise<number> {
  return flip(true, server, tool, options);
}

export function disable(server: string, tool: string | undefined, options: Options): Promise<number> {
  return flip(false, server, tool, options);
}

export async function allow(server: string, tool: string | undefined, options: Options): Promise<number> {
  const request = requestOf(server, tool, options);
  return report(await withAdmin(options, (admin) => admin.run('allow', request)), 'allowed', options);
}
