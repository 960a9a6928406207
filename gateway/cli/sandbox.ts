import { resolve } from 'node:path';
import { GRANT_LISTS } from '../../config/sandbox-edits.ts';
import { describeBlock } from '../../system/sandbox/blocks.ts';
import type { SandboxChangeRequest } from '../admin/sandboxes/change.ts';
import type { SandboxReport } from '../admin/sandboxes/report.ts';
import { withAdmin } from './admin-access.ts';
import type { CommonOptions } from './context.ts';
import { ago, confirm, isInteractive, print, printJson, prompt, say, UsageError } from './terminal.ts';

/** `gateway sandbox`. */

type Wanted = Omit<SandboxChangeRequest, 'server'>;
type Options = CommonOptions & Omit<Wanted, 'confined'> & { on?: boolean; off?: boolean };

function wantedBy({ on, off, read = [], write = [], network = [] }: Options): Wanted | undefined {
  const hasGrants = read.length + write.length + network.length > 0;
  if (off && (on || hasGrants)) throw new UsageError('--off cannot go with --on or with a grant.');
  const absolute = (path: string): string => (/^(?:~|\$\{)/.test(path) ? path : resolve(path));
  return on || off || hasGrants
    ? { confined: !off, read: read.map(absolute), write: write.map(absolute), network }
    : undefined;
}

/** A server chose these texts, so a line break in one must not look like a line of ours. */
function oneLine(text: string): string {
  return /[\r\n]/.test(text) ? JSON.stringify(text) : text;
}

function printReport({ server, confinement, mechanism, problem, grants, home, notes, blocked }: SandboxReport): void {
  if (!grants) print(`Server "${server}" is not confined. It can reach whatever you can.`);
  else {
    const whom = confinement === 'members' ? ' when it runs for a member' : '';
    print(`Server "${server}" is confined${whom}${mechanism ? `, by ${mechanism}` : ''}. It may:`);
    const list = (...items: string[]): string => items.join('\n           ');
    print(`  read     ${list("the system's programs and its own package", ...grants.read)}`);
    print(`  write    ${list(`a private temp folder and home${home ? ` (${home})` : ''}`, ...grants.write)}`);
    print(`  reach    ${grants.network === 'all' ? 'the whole network' : list(...grants.network) || 'no host'}`);
  }
  for (const note of notes) print(note);
  if (problem) print(`${grants ? 'It cannot start on this machine' : 'This machine cannot confine it'}. ${problem}`);
  if (grants) print(blocked.length > 0 ? '\nBlocked:' : '\nNothing has been blocked.');
  for (const block of blocked) {
    const never = block.offers.length > 0 ? '' : ", which is among the gateway's own files and cannot be granted";
    print(`  ${ago(block.time)?.padEnd(8)} ${oneLine(describeBlock(block))}${never}`);
  }
}

async function askAbout({ server, grants, problem, blocked }: SandboxReport): Promise<Wanted | undefined> {
  if (!grants) {
    const question = `Confine "${server}"? It then has no files and no network until you grant them.`;
    return !problem && (await confirm(question)) ? { confined: true } : undefined;
  }
  const wanted = { read: [] as string[], write: [] as string[], network: [] as string[] };
  for (const { kind, offers } of blocked) {
    const [narrow, wide] = offers;
    if (!narrow || offers.some((offer) => wanted[kind].includes(offer))) continue;
    const choices = wide ? `[y/N, or f for all of ${oneLine(wide)}]` : '[y/N]';
    const answer = await prompt(`Allow ${oneLine(describeBlock({ kind, target: narrow }))}? ${choices} `);
    if (answer === undefined) break;
    if (/^y(?:es)?$/i.test(answer.trim())) wanted[kind].push(narrow);
    else if (wide && /^f$/i.test(answer.trim())) wanted[kind].push(wide);
  }
  return GRANT_LISTS.some((list) => wanted[list].length > 0) ? wanted : undefined;
}

export function sandbox(server: string, options: Options): Promise<number> {
  return withAdmin(options, async (admin) => {
    let wanted = wantedBy(options);
    if (!wanted) {
      const report = await admin.run('sandbox', { server });
      if (options.json) printJson(report);
      else printReport(report);
      if (isInteractive() && !options.json) wanted = await askAbout(report);
      else if (!report.grants) say(`To confine it, run \`gateway sandbox ${server} --on\`.`);
      else if (report.blocked.length > 0) say('To grant one, pass it to --read, --write or --network.');
      if (!wanted) return 0;
    }
    const { file, outcome, snippet } = await admin.run('changeSandbox', { server, ...wanted });
    const report = await admin.run('sandbox', { server });
    if (options.json) printJson({ ...report, outcome, snippet });
    if (outcome === 'read-only') {
      say(`${file} is read-only, so nothing was changed. Put this in the entry where that file comes from:`);
      (options.json ? say : print)(snippet);
      return 1;
    }
    say(`${outcome === 'changed' ? 'Wrote' : 'Nothing to change. There is already'} ${snippet} in ${file}.`);
    for (const note of report.notes) say(note);
    if (options.off && report.grants) say('It stays confined, because a project cannot loosen the global sandbox.');
    if (report.grants && report.problem) say(`It cannot start on this machine. ${report.problem}`);
    return 0;
  });
}
