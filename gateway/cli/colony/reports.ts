import * as z from 'zod';
import type { Colony } from '../../../colony/pipeline/colony.ts';
import { colonyTools } from '../../../colony/pipeline/tools/index.ts';
import { Cancellation } from '../../../protocol/cancellation.ts';
import type { Tool } from '../../../protocol/tool-server.ts';
import { print, printJson, UsageError } from '../terminal.ts';
import { type ColonyCliOptions, withColony } from './standalone.ts';

/** Runs the `colony_work` tool, so that a terminal shows the same as an editor. */
export function work(colony: Colony, given: object): ReturnType<Tool['run']> {
  const tools = colonyTools(
    async () => colony,
    () => 'colony',
  );
  const tool = tools.find(({ name }) => name === 'colony_work') as Tool;
  const input = tool.input.safeParse(given);
  if (!input.success) throw new UsageError(z.prettifyError(input.error));
  return tool.run(input.data, { context: undefined, cancellation: new Cancellation(), progress: () => {} });
}

async function show(options: ColonyCliOptions, given: object): Promise<void> {
  const { text, data } = await withColony(options, (colony) => work(colony, given));
  if (options.json) printJson(data);
  else print(text);
}

export function status(repo: string | undefined, options: ColonyCliOptions): Promise<void> {
  return show(options, { view: 'status', repo });
}

export function why(issue: string, options: ColonyCliOptions): Promise<void> {
  const [, repo, number] = /^([^#]+)#(\d+)$/.exec(issue) ?? [];
  if (!repo) throw new UsageError('Give the issue as owner/name#42.');
  return show(options, { view: 'diagnose', repo, issue_number: Number(number) });
}
