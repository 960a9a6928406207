import { addEntry, InvalidEntry, projectToEdit } from '../../config/entries.ts';
import { UserError } from '../../system/error-text.ts';
import type { Attempt } from '../admin/try-server.ts';
import type { RegistryOptions } from './add-from-registry.ts';
import { type CommonOptions, contextOf } from './context.ts';
import { entryFrom, type EntryOptions, writtenSecrets } from './new-entry.ts';
import { readConfig } from './read-config.ts';
import { printJson, say, UsageError } from './terminal.ts';
import { describeAttempt } from './try-server.ts';
import { visibilityNotes } from './visibility-notes.ts';

type AddOptions = CommonOptions &
  EntryOptions &
  RegistryOptions & { global?: boolean; force?: boolean; check?: boolean };

const ONLY_FOR_WRITTEN = ['command', 'args', 'url', 'oauth', 'type', 'cwd', 'env', 'header'] as const;
const ONLY_FOR_REGISTRY = ['via', 'set', 'sandbox', 'dryRun'] as const;

/** The entry has been written by now, so a fault of the gateway itself is only reported. */
async function tryServer(server: string, options: CommonOptions): Promise<Attempt | undefined> {
  const [{ withAdmin }, { withInstallProgress }] = await Promise.all([
    import('./admin-access.ts'),
    import('./install-progress.ts'),
  ]);
  try {
    return await withAdmin(options, (admin) => withInstallProgress(admin, admin.run('tryServer', { server })));
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    say(`It could not be tried. ${error.message}`);
    return undefined;
  }
}

/** Adds the entry that the command line spells out. One that does not start is kept, since it may only lack a secret. */
async function addWritten(name: string, words: string[], options: AddOptions): Promise<string> {
  const context = contextOf(options);
  const { locations, caller } = context;
  const project = options.global ? undefined : projectToEdit(caller.workspace, locations);
  const entry = entryFrom(words, options, project);
  const file = await addEntry(locations, project, name, entry, options.force).catch((error: unknown) => {
    throw error instanceof InvalidEntry ? new UsageError(`Nothing was written. ${error.message}`) : error;
  });
  say(`Added "${name}" to ${file}.`);
  const exposed = project ? writtenSecrets(entry).join(' and ') : '';
  if (exposed) say(`That file now holds the value of ${exposed}. Before you commit it, write \${A_VARIABLE} there.`);

  const { written, unusable } = readConfig(context).config.configuredServers.get(name) ?? {};
  let attempt: Attempt | undefined;
  if (written?.place.file === file) {
    if (unusable) attempt = { state: 'unusable', error: unusable.reason, tools: [] };
    else if (options.oauth) attempt = { state: 'needs-auth', error: null, tools: [] };
    else if (options.check !== false) attempt = await tryServer(name, options);
  }
  if (options.json) printJson({ name, source: project ? 'project' : 'global', file, ...attempt });
  if (attempt) say(describeAttempt(name, attempt));
  return file;
}

export async function add(name: string, words: string[], options: AddOptions): Promise<number> {
  const { registry } = options;
  const misplaced = (registry === undefined ? ONLY_FOR_REGISTRY : ONLY_FOR_WRITTEN).find(
    (key) => options[key] !== undefined,
  );
  if (registry === undefined && misplaced)
    throw new UsageError('--via, --set, --sandbox and --dry-run go with --registry.');
  if (registry !== undefined && (misplaced || words.length > 0 || options.namespace === false))
    throw new UsageError(
      'With --registry, the registry says how the server runs. Give its values with --set NAME=value.',
    );
  const { code, file } =
    registry === undefined
      ? { code: 0, file: await addWritten(name, words, options) }
      : await (await import('./add-from-registry.ts')).addFromRegistry(name, registry, options);
  if (file === undefined) return code;

  const { config, loader } = readConfig(contextOf(options));
  const winner = config.configuredServers.get(name)?.written.place.file;
  if (winner !== undefined && winner !== file) say(`Here, the entry in ${winner} takes its place.`);
  for (const note of await visibilityNotes(name, loader.settings(), options)) say(note);
  return code;
}
