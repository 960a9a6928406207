import { withAdmin } from './admin-access.ts';
import { agrees, howToAgree, willAsk } from './consent.ts';
import type { CommonOptions } from './context.ts';
import { print, printJson, say } from './terminal.ts';
import { describeChange } from './tool-changes.ts';

export function review(server: string, options: CommonOptions & { yes?: boolean; dryRun?: boolean }): Promise<number> {
  return withAdmin(options, async (admin) => {
    const found = await admin.run('review', { server });
    const isOpen = found.changes.length > 0 && !options.dryRun;
    const asks = isOpen && willAsk(options);
    for (const change of options.json && !asks ? [] : found.changes)
      (options.json ? say : print)(describeChange(change));
    const agreed = isOpen && (await agrees(options, 'Accept these definitions?'));
    const result = agreed ? await admin.run('review', { server, accept: found.digest }) : found;
    if (options.json) printJson(result);
    if (found.changes.length === 0) say(`No tool of ${server} has changed.`);
    else say(agreed ? 'Accepted.' : `Nothing was accepted.${howToAgree(options)}`);
    return isOpen && !agreed ? 1 : 0;
  });
}
