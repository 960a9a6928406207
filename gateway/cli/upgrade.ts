import { UserError } from '../../system/error-text.ts';
import type { Admin } from '../admin/client.ts';
import type { PackageRow } from '../admin/packages/outdated.ts';
import type { Upgrade } from '../admin/packages/upgrades.ts';
import { withAdmin } from './admin-access.ts';
import { agrees, type ConsentOptions, howToAgree, willAsk } from './consent.ts';
import type { CommonOptions } from './context.ts';
import { withInstallProgress } from './install-progress.ts';
import { ago, print, printJson, printTable, say, UsageError } from './terminal.ts';
import { describeChange } from './tool-changes.ts';

type UpgradeOptions = CommonOptions & ConsentOptions & { to?: string; force?: boolean };

function noteOn({ spec, held, follows, upgradable }: PackageRow): string {
  if (!upgradable) return `The entry asks for ${spec}.`;
  if (held) return 'Held by --to.';
  return follows ? 'Follows once a release is a day old.' : '';
}

/** Says which entries could not be compared, and returns whether any of them failed. */
function reportUnchecked(rows: PackageRow[]): boolean {
  for (const { server, current, asWritten, error } of rows) {
    if (error) say(`${server}: ${error}`);
    else if (asWritten) say(`${server} runs through npx as written, because ${asWritten}.`);
    else if (current === null) say(`${server} is not installed yet. Its first start installs it.`);
  }
  return rows.some(({ error }) => error);
}

function nothingNewer(rows: PackageRow[]): string {
  if (rows.length === 0) return 'No server here is run by npx, so the gateway has installed nothing.';
  return rows.some(({ wanted }) => wanted) ? 'Nothing is newer.' : 'Nothing could be compared.';
}

export async function outdated(options: CommonOptions): Promise<number> {
  const rows = await withAdmin(options, (admin) => admin.run('outdated', {}));
  const newer = rows.filter((row) => row.outdated);
  if (options.json) printJson(newer);
  else if (newer.length > 0) {
    printTable(
      ['SERVER', 'PACKAGE', 'CURRENT', 'WANTED', 'LATEST', 'PUBLISHED', 'NOTE'],
      newer.map((row) => [
        row.server,
        row.package,
        row.current,
        row.wanted,
        row.latest,
        ago(row.publishedAt),
        noteOn(row),
      ]),
    );
  }
  const hasFailed = reportUnchecked(rows);
  if (newer.length === 0) say(nothingNewer(rows));
  else if (newer.some(({ upgradable }) => upgradable))
    say('`gateway upgrade [SERVER]` shows how the tools would change, then switches.');
  return hasFailed ? 1 : 0;
}

function describe({ server, package: name, from, to, publishedAt, changes, error, held }: Upgrade): string {
  if (from === to)
    return `${server} stays at ${name}@${to}, and ${held ? 'stops following its tag' : 'follows its tag again'}.`;
  const heading = `${server}: ${name} ${from} -> ${to}${publishedAt ? `, published ${ago(publishedAt)}` : ''}`;
  if (error) return `${heading}\nThe new version did not start. ${error}`;
  return [heading, ...(changes.length > 0 ? ['', ...changes.map(describeChange)] : ['No tool changes.'])].join('\n');
}

/** Resolves with the outcome, and with whether the command should fail. */
async function upgradeOne(admin: Admin, server: string, options: UpgradeOptions): Promise<[Upgrade, boolean]> {
  const { to } = options;
  const plan = await withInstallProgress(admin, admin.run('upgrade', { server, to }));
  if (plan.digest === null) {
    say(`${server} is ${to === undefined ? 'up to date,' : 'already'} at ${plan.package}@${plan.from}.`);
    return [plan, false];
  }
  if (!options.json || willAsk(options) || plan.error) (options.json ? say : print)(describe(plan));
  if (plan.error && !options.force) {
    say(`${server} stays at ${plan.from}. If two copies of it cannot run at once, pass --force.`);
    return [plan, true];
  }
  if (!(await agrees(options, plan.from === plan.to ? 'Go on?' : `Switch ${server} to ${plan.to}?`))) {
    say(`Nothing was changed.${howToAgree(options)}`);
    return [plan, !options.dryRun];
  }
  const done = await withInstallProgress(admin, admin.run('upgrade', { server, to, accept: plan.digest }));
  if (done.from !== done.to)
    say(`${server} now runs ${done.to}. To go back: gateway upgrade ${server} --to ${done.from}`);
  if (done.held) say(`It stays there until you run \`gateway upgrade ${server}\`.`);
  return [done, false];
}

export function upgrade(server: string | undefined, options: UpgradeOptions): Promise<number> {
  if (options.to !== undefined && server === undefined) throw new UsageError('--to needs the name of a server.');
  return withAdmin(options, async (admin) => {
    const rows = server === undefined ? await admin.run('outdated', {}) : [];
    const servers =
      server === undefined ? rows.filter(({ upgradable }) => upgradable).map((row) => row.server) : [server];
    let hasFailed = reportUnchecked(rows);
    if (servers.length === 0) say(nothingNewer(rows));
    const results: Upgrade[] = [];
    for (const name of servers) {
      try {
        const [result, isFailure] = await upgradeOne(admin, name, options);
        results.push(result);
        hasFailed ||= isFailure;
      } catch (error) {
        if (server !== undefined || !(error instanceof UserError)) throw error;
        say(`${name}: ${error.message}`);
        hasFailed = true;
      }
    }
    if (options.json) printJson(results);
    return hasFailed ? 1 : 0;
  });
}
