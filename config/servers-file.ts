import { digest } from '../system/digest.ts';
import { type Document, parseDocument } from './document.ts';
import { abridged, BrokenFile, type Place, type Problem } from './problems.ts';
import {
  type Behaviour,
  DEFAULT_SETTINGS,
  type Entry,
  entrySchema,
  globalFileSchema,
  nameFault,
  projectFileSchema,
  type Settings,
} from './servers-schema.ts';
import { validate } from './validate.ts';

export type Source = 'global' | 'project';

export const ENTRY_KEYS = ['servers', 'mcpServers'] as const;

/** An entry as it is written: its variables are not yet expanded, so it holds no secret from elsewhere. */
export interface WrittenEntry {
  name: string;
  source: Source;
  place: Place;
  /** The entry with its file's defaults. This is what a person is shown, and trusts. */
  written: unknown;
  digest: string;
  /** Absent if the entry is invalid. */
  entry: Entry | undefined;
  errors: Problem[];
  defaults: Behaviour;
}

export interface ServersFile {
  entries: Map<string, WrittenEntry>;
  settings: Settings;
  problems: Problem[];
}

function ignored(problem: Problem): Problem {
  return { ...problem, message: `${problem.message} It is ignored.`, isWarning: true };
}

function isInEntry(path: readonly PropertyKey[]): boolean {
  return path.length > 1 && ENTRY_KEYS.some((key) => key === path[0]);
}

/** Bad syntax or a bad setting breaks the file. A bad entry is only skipped, and an unknown key only reported. */
export function parseServersFile(text: string, file: string, source: Source): ServersFile {
  const document = parseDocument(text, file);
  const top = validate(source === 'global' ? globalFileSchema : projectFileSchema, document);
  const fatal = [...top.errors, ...document.duplicates.filter(({ path }) => !isInEntry(path))];
  if (!top.value || fatal.length > 0) throw new BrokenFile(fatal);

  const entries = new Map<string, WrittenEntry>();
  const problems = top.unknownKeys.map((problem) => explainTopLevelKey(ignored(problem), source));
  for (const key of ENTRY_KEYS) {
    for (const [name, raw] of Object.entries(document.value[key] ?? {})) {
      const { value, errors: faults, unknownKeys } = validate(entrySchema, document, [key, name]);
      const place = document.locate([key, name]);
      const errors = abridged([...faults, ...faultsOfName(document, key, name, entries.has(name))]);
      const written = { ...(document.value.defaults as object), ...(raw as object) };
      const entry = errors.length === 0 ? value : undefined;
      entries.set(name, {
        name,
        source,
        place,
        written,
        digest: digest(written),
        entry,
        errors,
        defaults: top.value.defaults,
      });
      problems.push(...errors, ...abridged(unknownKeys.map(ignored)));
    }
  }
  return { entries, settings: { ...DEFAULT_SETTINGS, ...top.value }, problems: abridged(problems) };
}

function faultsOfName(document: Document, key: string, name: string, isRepeat: boolean): Problem[] {
  const fault = isRepeat ? 'is under both "servers" and "mcpServers"' : nameFault(name);
  const duplicates = document.duplicates.filter(({ path }) => path[0] === key && path[1] === name);
  return [
    ...(fault ? [{ ...document.locate([key, name]), message: `The name "${name}" ${fault}. Rename it.` }] : []),
    ...duplicates.map(({ path: _path, ...problem }) => problem),
  ];
}

function explainTopLevelKey(problem: Problem, source: Source): Problem {
  const key = /^"([^".]+)"/.exec(problem.message)?.[1];
  if (key === undefined) return problem;
  const isSetting = source === 'project' && key in globalFileSchema.shape;
  const hint = isSetting ? 'Settings belong in the global servers.json.' : 'Servers go inside "servers": { }.';
  return { ...problem, message: `${problem.message} ${hint}` };
}
