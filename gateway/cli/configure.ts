import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { entriesIn, removeEntry, withConfigLock } from '../../config/entries.ts';
import { type Config, type ConfigLoader, trustableEntry } from '../../config/load.ts';
import { allProjectsOf } from '../../config/locations.ts';
import { unlock } from '../../config/lock-edits.ts';
import { type LockedPackage, lockFileOf, trustableLock } from '../../config/lock-file.ts';
import { formatProblem } from '../../config/problems.ts';
import type { Server } from '../../config/resolve.ts';
import { readTextFile } from '../../config/text-file.ts';
import { grantTrust, isTrusted } from '../../config/trust.ts';
import { type LoadedPolicy, PolicyLoader } from '../../policy/load.ts';
import { UserError } from '../../system/error-text.ts';
import type { Secrets } from '../../system/secrets.ts';
import { agrees, howToAgree, willAsk } from './consent.ts';
import { type CommandContext, type CommonOptions, contextOf } from './context.ts';
import { readConfig } from './read-config.ts';
import { indent, print, printJson, printTable, say } from './terminal.ts';

/**
 * The commands that read and edit the config files. They need no running gateway, and a running one notices the change
 * by itself.
 */

function readFiles(context: CommandContext): {
  config: Config;
  policy: LoadedPolicy;
  secrets: Secrets;
  loader: ConfigLoader;
} {
  const { config, secrets, loader, watcher } = readConfig(context);
  const policies = new PolicyLoader(context.locations, watcher, { runner: () => async () => undefined });
  return { config, secrets, loader, policy: policies.load(context.caller, config, loader.trust().value) };
}

export async function remove(name: string, options: CommonOptions & { global?: boolean }): Promise<void> {
  const { locations, caller } = contextOf(options);
  const project = options.global
    ? undefined
    : allProjectsOf(caller.workspace, locations).find((one) => entriesIn(locations, one).has(name));
  if (!project && !options.global) {
    const hint = entriesIn(locations, undefined).has(name)
      ? 'The global file has: pass --global.'
      : '`gateway list` shows the names.';
    throw new UserError(`This project has no server "${name}". ${hint}`);
  }
  const file = await removeEntry(locations, project, name);
  if (options.json) printJson({ name, source: project ? 'project' : 'global', file });
  say(`Removed "${name}" from ${file}.`);
  try {
    await unlock(locations, { file, server: name });
    if (!existsSync(join(locations.home, 'packages'))) return;
    await (await import('./admin-access.ts')).withAdmin(options, (admin) => admin.run('prunePackages', {}));
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    say(`Its package is left for later. ${error.message}`);
  }
}

export function list(options: CommonOptions): number {
  const { config, secrets, loader } = readFiles(contextOf(options));
  const lockedVersion = (server: Server | undefined): string | undefined => {
    const ref = server?.target.kind === 'local' ? server.target.package : undefined;
    return ref && loader.locks.find(ref, ref.spec)?.version;
  };
  const rows = [...config.configuredServers.values()].map(
    ({ written: { name, source, place, entry }, server, unusable }) => ({
      name,
      source,
      file: place.file,
      state: unusable?.kind ?? 'enabled',
      locked: lockedVersion(server),
      ...secrets.redactAll({ command: entry?.command, args: entry?.args, url: entry?.url, builtin: entry?.builtin }),
    }),
  );
  if (options.json) printJson(rows);
  else if (rows.length > 0) {
    printTable(
      ['SERVER', 'SOURCE', 'STATE', 'RUNS'],
      rows.map(({ name, source, state, locked, command, args = [], url, builtin }) => [
        name,
        source,
        locked ? `${state} at ${locked}` : state,
        builtin ? `${builtin} (built in)` : (url ?? (command && [command, ...args].join(' '))),
      ]),
    );
  } else if (config.faults.length === 0) say('No servers. Add one with `gateway add`.');
  for (const problem of config.problems) say(secrets.redact(formatProblem(problem)));
  return config.faults.length > 0 ? 1 : 0;
}

/** A lock's record is mostly hashes. This is what a person can judge: each package, where it is from, and if it runs scripts. */
function summaryOfLock({ name, version, integrity, firstSpec, packages }: LockedPackage): object {
  const lines = Object.entries(packages).map(([path, one]) =>
    [
      `${typeof one.name === 'string' ? one.name : path.split('node_modules/').at(-1)}@${one.version}`,
      one.resolved && `from ${one.resolved}`,
      one.hasInstallScript && 'with an install script',
    ]
      .filter(Boolean)
      .join(' '),
  );
  return { name, version, integrity, upgradedFrom: firstSpec, packages: lines };
}

function titleOf(item: string): string {
  const [kind, server] = item.split(':');
  return kind === 'policy'
    ? 'The policy'
    : kind === 'lock'
      ? `The locked packages of "${server}"`
      : `Server "${server}"`;
}

/** Shows exactly the content whose digest is then recorded, so a file that changes meanwhile stays untrusted. */
export async function trust(options: CommonOptions & { yes?: boolean; dryRun?: boolean }): Promise<number> {
  const context = contextOf(options);
  const { config, policy, loader } = readFiles(context);
  const entries = [...config.configuredServers.values()].flatMap(({ written, project, unusable }) => {
    if (!project || unusable?.kind !== 'untrusted') return [];
    const { root, servers: file } = project;
    const entry = trustableEntry(project, written);
    const locked = loader.locks.untrusted({ server: written.name, file, project: root });
    return [
      ...(isTrusted(loader.trust().value, entry) ? [] : [{ ...entry, file, content: written.written }]),
      ...(locked
        ? [
            {
              ...trustableLock(root, written.name, locked).current,
              file: lockFileOf(file),
              content: summaryOfLock(locked),
            },
          ]
        : []),
    ];
  });
  const policies = policy.untrusted.map(({ content, handlerFiles, ...rest }) => ({
    ...rest,
    content: content.content,
    handlers: handlerFiles.map((path) => ({ path, text: readTextFile(path)?.text ?? '(missing)' })),
  }));
  const items = [...entries.map((entry) => ({ ...entry, handlers: [] })), ...policies];
  const faults = [
    ...config.faults,
    ...policy.policy.layers.flatMap(({ source, fault }) => (source === 'project' && fault) || []),
  ];
  for (const fault of faults) say(typeof fault === 'string' ? fault : formatProblem(fault));

  const isOpen = items.length > 0 && !options.dryRun;
  // With --json, stdout is for the JSON, but a person who is asked must still see the content, so it goes to stderr.
  const show = options.json ? say : print;
  for (const { item, file, content, handlers } of options.json && !(isOpen && willAsk(options)) ? [] : items) {
    show(`${titleOf(item)}, in ${file}:`);
    show(`${indent(JSON.stringify(content, null, 2))}\n`);
    for (const { path, text } of handlers) show(`Its handler ${path}:\n${indent(text.trimEnd())}\n`);
  }
  const agreed = isOpen && (await agrees(options, 'These can run commands and approve calls as you. Trust them?'));
  if (agreed) await withConfigLock(context.locations, () => grantTrust(context.locations.trust, items));
  if (options.json) printJson(items.map(({ item, file, content }) => ({ item, file, content, trusted: agreed })));
  if (items.length === 0) say('Nothing here is waiting to be trusted.');
  else say(agreed ? 'Trusted, until any of it changes.' : `Nothing was trusted.${howToAgree(options)}`);
  return faults.length > 0 || (isOpen && !agreed) ? 1 : 0;
}
