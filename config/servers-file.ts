import { digest } from '../system/digest.ts';
import { type Document, parseDocument, type Path } from './document.ts';
import { isHarmlessAtTop, isHarmlessInEntry, withOwnKeys } from './editor-keys.ts';
import { abridged, BrokenFile, type FilePosition, type Problem } from './problems.ts';
import {
  type Behaviour,
  CAUTIOUS_AUDIT,
  DEFAULT_SETTINGS,
  type ServerEntry,
  entrySchema,
  globalFileSchema,
  nameFault,
  projectFileSchema,
  type Settings,
} from './servers-schema.ts';
import { NO_SWITCHES, type ToolSwitches, toolSwitchesOf } from './tool-switches.ts';
import { type UnknownKey, validate, type Validated } from './validate.ts';

export type Source = 'global' | 'project';

export const ENTRY_KEYS = ['servers', 'mcpServers'] as const;

/** An entry as it is written: its variables are not yet expanded, so it holds no secret from elsewhere. */
export interface WrittenEntry {
  name: string;
  source: Source;
  place: FilePosition;
  /** The entry with its file's defaults. This is what a person is shown, and trusts. */
  written: unknown;
  digest: string;
  /** Absent if the entry is invalid. */
  entry: ServerEntry | undefined;
  errors: Problem[];
  defaults: Behaviour;
  toolSwitches: ToolSwitches;
}

export interface ServersFile {
  entries: Map<string, WrittenEntry>;
  settings: Settings;
  defaults: Behaviour;
  problems: Problem[];
  /** An unknown setting that might be meant to restrict any server. While it is present, no server may be used. */
  refusal: Problem | undefined;
}

/** What an unknown key outside the entries disables. Ignoring the key could allow what it was meant to forbid. */
const CONSEQUENCES = {
  nothing: 'It is ignored.',
  entries: "Until it is corrected, none of this file's servers can be used.",
  audit: 'Until it is corrected, no arguments are recorded and no rows are deleted.',
  oidc: 'Until it is corrected, nobody is let in by the identity provider.',
  notify: 'Until it is corrected, no notification is sent.',
  everything: 'Until it is corrected, no server can be used.',
};

function refusedFor(path: Path): keyof typeof CONSEQUENCES {
  const [section] = path;
  // These two settings change only how tools are presented.
  if (isHarmlessAtTop(path) || section === 'names' || section === 'expose') return 'nothing';
  if (path.length > 1 && (section === 'audit' || section === 'oidc' || section === 'notify')) return section;
  return section === 'defaults' ? 'entries' : 'everything';
}

function withConsequence({ problem }: UnknownKey, consequence: string, isWarning: boolean): Problem {
  return { ...problem, message: `${problem.message} ${consequence}`, ...(isWarning && { isWarning }) };
}

function explainSetting(key: UnknownKey, source: Source): Problem {
  const { path, value } = key;
  const refused = refusedFor(path);
  const sentences = [CONSEQUENCES[refused]];
  if (path.length === 1 && source === 'project' && String(path[0]) in globalFileSchema.shape)
    sentences.push('Settings belong in the global servers.json.');
  else if (path.length === 1 && /"(?:command|url)":/.test(JSON.stringify(value)))
    sentences.push('Servers go inside "servers": { }.');
  return withConsequence(key, sentences.join(' '), refused === 'nothing');
}

function isInEntry(path: Path): boolean {
  return path.length > 1 && ENTRY_KEYS.some((key) => key === path[0]);
}

/** Validates an entry after renaming editors' keys to ours, and reports each error on the line of the original key. */
function validateEntry(document: Document, key: string, name: string, raw: unknown): Validated<ServerEntry> {
  const { entry, origins } = withOwnKeys(raw);
  const locate = (path: Path): FilePosition => {
    const origin = origins.get(path.slice(2, 4).join('.')) ?? origins.get(String(path[2]));
    return document.locate(origin ? [key, name, ...origin.split('.')] : path);
  };
  return validate(entrySchema, { ...document, value: { [key]: { [name]: entry } }, locate }, [key, name]);
}

/**
 * Bad syntax or a bad value of a setting makes the whole file unusable. A bad entry affects only that entry. An unknown
 * key disables the entry or the setting that holds it, unless the key is known to be harmless.
 */
export function parseServersFile(text: string, file: string, source: Source): ServersFile {
  const document = parseDocument(text, file);
  const top = validate(source === 'global' ? globalFileSchema : projectFileSchema, document);
  const problems = top.unknownKeys.map((key) => explainSetting(key, source));
  const fatal = [...top.errors, ...document.duplicates.filter(({ path }) => !isInEntry(path))];
  if (!top.value || fatal.length > 0) throw new BrokenFile([...fatal, ...problems]);
  const refusals = new Map(
    top.unknownKeys.map(({ path }, at) => [refusedFor(path), problems[at]] as const).toReversed(),
  );
  const badDefault = refusals.get('entries');

  const entries = new Map<string, WrittenEntry>();
  for (const key of ENTRY_KEYS) {
    for (const [name, raw] of Object.entries(document.value[key] ?? {})) {
      const { value, errors: faults, unknownKeys } = validateEntry(document, key, name, raw);
      const unknown = unknownKeys.map((one) =>
        isHarmlessInEntry(one.path, one.value)
          ? withConsequence(one, CONSEQUENCES.nothing, true)
          : withConsequence(one, 'It could be a restriction, so correct it or remove it.', false),
      );
      const ownErrors = abridged([
        ...unknown.filter(({ isWarning }) => !isWarning),
        ...faults,
        ...faultsOfName(document, key, name, entries.has(name)),
      ]);
      const errors = badDefault ? [badDefault, ...ownErrors] : ownErrors;
      const written = { ...(document.value.defaults as object), ...(raw as object) };
      const entry = errors.length === 0 ? value : undefined;
      entries.set(name, {
        name,
        source,
        place: document.locate([key, name]),
        written,
        digest: digest(written),
        entry,
        errors,
        defaults: top.value.defaults,
        toolSwitches: entry ? toolSwitchesOf(entry, (...path) => document.locate([key, name, ...path])) : NO_SWITCHES,
      });
      problems.push(...ownErrors, ...abridged(unknown.filter(({ isWarning }) => isWarning)));
    }
  }
  const settings: Settings = { ...DEFAULT_SETTINGS, ...top.value };
  // A misspelt section name, such as "audti", refuses everything. The refused calls are still recorded, so the audit
  // log needs the cautious settings in that case too.
  if (refusals.has('audit') || refusals.has('everything')) settings.audit = CAUTIOUS_AUDIT;
  if (refusals.has('oidc')) settings.oidc = undefined;
  if (refusals.has('notify')) settings.notify = undefined;
  const { defaults } = top.value;
  return { entries, settings, defaults, problems: abridged(problems), refusal: refusals.get('everything') };
}

function faultsOfName(document: Document, key: string, name: string, isRepeat: boolean): Problem[] {
  const fault = isRepeat ? 'is under both "servers" and "mcpServers"' : nameFault(name);
  const duplicates = document.duplicates.filter(({ path }) => path[0] === key && path[1] === name);
  return [
    ...(fault ? [{ ...document.locate([key, name]), message: `The name "${name}" ${fault}. Rename it.` }] : []),
    ...duplicates.map(({ path: _path, ...problem }) => problem),
  ];
}
