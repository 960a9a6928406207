import { join } from 'node:path';
import { editsOf, planCarrying, rulesOnGateway } from '../../config/editors/carry.ts';
import type { Edit } from '../../config/editors/edit.ts';
import type { Launch } from '../../config/editors/editor.ts';
import { readContent } from '../../config/editors/formats.ts';
import { isGatewayEntry } from '../../config/editors/own-entry.ts';
import { type Candidate, nameOf, type Placement, placeServers } from '../../config/editors/placement.ts';
import { planProfile } from '../../config/editors/profile.ts';
import type { MovedEntry } from '../../config/editors/record.ts';
import { launchOf, optionIn, ownNameEdits, registrationEdits } from '../../config/editors/registration.ts';
import { sameNameRules, toolListRules } from '../../config/editors/rules/common.ts';
import { type Table, tableAt, valueAt } from '../../config/editors/values.ts';
import { RESERVED_NAME } from '../../config/servers-schema.ts';
import { UserError } from '../../system/error-text.ts';
import { hasExceptionsFor } from './import-rules.ts';
import { reasonToAsk } from './install-choices.ts';
import type { LocalFacts, LocalOptions } from './install-facts.ts';
import type { InstallPlan } from './install-plan.ts';
import type { SurveyedEntry } from './retirement.ts';

/** Plans `install` without `--url`: the editor starts this machine's gateway, in place of its own servers. */

function isSamePlace(one: Pick<MovedEntry, 'file' | 'path'>, other: Pick<MovedEntry, 'file' | 'path'>): boolean {
  return one.file === other.file && one.path.join('\n') === other.path.join('\n');
}

function recorded({ server, file, path, root, keepsName }: MovedEntry): MovedEntry {
  return { server, file, path, root, keepsName };
}

function candidateOf({ found, server = '', list }: SurveyedEntry, { overrides, slot }: LocalFacts): Candidate {
  const { file, path, name, raw, project, isShared } = found;
  const sameName = project ? sameNameRules(slot.file, tableAt(slot.content, slot.path.slice(0, -1))) : overrides;
  const rules = [...toolListRules(file, name, raw), ...sameName];
  const entry = { server, file, path, root: project?.root, keepsName: false };
  return { ...entry, wasMoved: false, isShared, rules, list, reasonToKeepName: undefined };
}

/** The entries that earlier installs moved. They are checked again, because the editor may have new rules. */
function earlierCandidates({ setup, survey, overrides, slot }: LocalFacts): Candidate[] {
  return setup.moved
    .filter((moved) => !survey.entries.some(({ found }) => isSamePlace(found, moved)))
    .map((moved) => ({
      ...moved,
      wasMoved: true,
      isShared: moved.root !== undefined && moved.file !== slot.file,
      rules: moved.root === undefined ? overrides : [],
      list: survey.list,
      reasonToKeepName: undefined,
    }));
}

function reasonToLeave({ found, reasonToKeep }: SurveyedEntry, options: LocalOptions): string | undefined {
  if (reasonToKeep) return reasonToKeep;
  if (options.retire === false) return 'You chose not to retire it.';
  return found.isShared && !options.retireProject
    ? 'Others may rely on that file. Pass --retire-project to retire it.'
    : undefined;
}

/** The combined list must be no way round the rules for an entry that stays in the editor. */
function isGuarded(entry: SurveyedEntry, { editor, rules }: LocalFacts): boolean {
  if (editor.hasHiddenRules || editor.asks === 'never') return true;
  const { found, server = '', isDisabled, list } = entry;
  const all = [...rules, ...toolListRules(found.file, found.name, found.raw)];
  const { carried, obstacles } = planCarrying(all, { entry: found.name, server, isListed: false }, list);
  return isDisabled || carried.length + obstacles.length > 0;
}

function moveEdits({ candidate, place }: Placement, { editor, context }: LocalFacts, launch: Launch): Edit[] {
  const { file, path, wasMoved, keepsName } = candidate;
  if (place !== 'own-name') return place === 'combined' && !wasMoved ? [{ kind: 'remove', file, path }] : [];
  const content = readContent(file);
  const slot = { file, content, path, current: valueAt(content, path) };
  if (!keepsName) return ownNameEdits(editor, slot, launch);
  // Update the paths in an entry that we wrote, unless the user has removed it.
  return isGatewayEntry(slot.current, context.locations)
    ? registrationEdits(editor, slot, launch, slot.current as Table)
    : [];
}

function notesOn({ editor, context }: LocalFacts, { args, variables }: Launch, isRenaming: boolean): string[] {
  const notes: string[] = [];
  if (/[\\/](?:_npx|dlx)[\\/]/.test(args[0] ?? '')) {
    notes.push(
      'This copy of the gateway is in a cache that may be emptied. Install the package for good, and run this again.',
    );
  }
  if (variables.length > 0) {
    const why = "An editor that is started from an icon lacks your shell's variables";
    notes.push(`${why}. Your servers use ${variables.join(', ')}: set them in ${join(context.locations.home, 'env')}.`);
  }
  if (args.includes('--workspace'))
    notes.push(`If you use ${editor.title} with no folder open, or with several, pass --no-folder.`);
  if (isRenaming)
    notes.push('The tools of a retired entry get new names. If your scripts pass their names, pass --keep-names.');
  return notes;
}

/** Returns why the editor's servers cannot be in the combined list, whatever its rules say. */
function reasonToKeepNames(facts: LocalFacts, options: LocalOptions, gatewayAsks: boolean): string | undefined {
  const { title, asks, hasHiddenRules } = facts.editor;
  if (options.keepNames) return 'You passed --keep-names.';
  if (hasHiddenRules) return `${title} keeps approvals and tool switches under that name.`;
  if (gatewayAsks && asks && facts.setup.editorAsks !== false)
    return 'In the combined list, it would be asked about more often.';
  return undefined;
}

export function planLocal(facts: LocalFacts, options: LocalOptions): InstallPlan {
  const { editor, slot, context, registered, setup, survey, rules } = facts;
  const { locations, caller } = context;
  const inSlot = survey.entries.find(({ found }) => isSamePlace(found, slot));
  const refuseSlot = (advice: string): never => {
    throw new UserError(`${slot.file} has another server named "${RESERVED_NAME}". Rename it there${advice}.`);
  };
  if (slot.current !== undefined && !registered && (!inSlot || reasonToLeave(inSlot, options)))
    refuseSlot(', or import it so that it can be retired');

  const whyAsk = setup.editorAsks === undefined ? reasonToAsk(editor, registered, rules, survey.list) : undefined;
  const editorAsks = setup.editorAsks ?? whyAsk === undefined;
  const arriving = survey.entries.filter((entry) => !reasonToLeave(entry, options));
  const reasonToKeepName = reasonToKeepNames(facts, options, !editorAsks);
  const placements = placeServers(
    [
      ...earlierCandidates(facts).map((one) => (options.keepNames ? { ...one, reasonToKeepName } : one)),
      // The gateway's entry takes the place of a server that has its name.
      ...arriving.map((entry) => ({ ...candidateOf(entry, facts), ...(entry !== inSlot && { reasonToKeepName }) })),
    ],
    rules,
  );
  const placed = (place: Placement['place']): Placement[] => placements.filter((one) => one.place === place);
  if (placements.some(({ candidate, place }) => place !== 'combined' && isSamePlace(candidate, slot))) refuseSlot('');

  const left = survey.entries.filter((entry) => !arriving.includes(entry));
  const imported = left.filter(({ server }) => server !== undefined);
  const combined = placed('combined').map(({ candidate }) => candidate.server);
  const withheld = [
    // An entry of another project cannot be checked from here.
    ...setup.withheld.filter(
      (old) => !survey.entries.some(({ found }) => isSamePlace(found, old)) && valueAt(readContent(old.file), old.path),
    ),
    ...imported.filter((entry) => isGuarded(entry, facts)).map((entry) => candidateOf(entry, facts)),
    ...placed('unchanged').map(({ candidate }) => candidate),
  ];
  const profile = planProfile(editor, locations, setup.profile, {
    offers: setup.offers,
    included: [...combined, ...imported.flatMap(({ found, server = '' }) => (found.isShared ? [] : server))],
    excluded: [...placed('own-name').map(({ candidate }) => candidate), ...withheld]
      .map(({ server }) => server)
      .filter((server) => !combined.includes(server)),
  });

  const isExcepted = hasExceptionsFor(editor.id, locations);
  const launchWith = (words: (string[] | false | undefined)[]): Launch =>
    launchOf(editor, locations, {
      script: process.argv[1] as string,
      options: [...words.flatMap((some) => some || []), ...(isExcepted ? ['--editor', editor.id] : [])],
      teams: caller.teams,
      roots: placements.flatMap(({ candidate, place }) => (place === 'unchanged' ? [] : (candidate.root ?? []))),
      hasFolder: options.folder !== false,
    });
  // A tool behind search is called through `call_tool`, where the editor's rules for it would not apply.
  const listsAll = combined.length > 0 || rulesOnGateway(rules, survey.list).length > 0;
  const launch = launchWith([
    ['--expose', listsAll ? 'all' : (optionIn(registered, 'expose') ?? editor.expose)],
    facts.hasShortNames && ['--names', 'short'],
    profile && ['--profile', profile.name],
    editorAsks && ['--editor-asks'],
  ]);
  // Under its own name, a server's calls are asked about exactly as they were before.
  const ownLaunch = ({ server }: Candidate): Launch =>
    launchWith([['--server', server], setup.editorAsks !== false && ['--editor-asks']]);
  const registration = registrationEdits(editor, slot, launch, registered);
  const moves = placements
    .filter(({ candidate }) => !isSamePlace(candidate, slot))
    .flatMap((one) => moveEdits(one, facts, ownLaunch(one.candidate)));
  const carried = placements.flatMap((one) => one.carried).filter(({ edits }) => edits.length > 0);

  const shown = ({ candidate, reason }: Placement): { name: string; file: string; reason: string } => ({
    name: nameOf(candidate),
    file: candidate.file,
    reason,
  });
  const retired = placed('combined').filter(({ candidate }) => !candidate.wasMoved);
  return {
    registration,
    // Files are written in this order, so the profile and the rules are in place before the editor's entries change.
    edits: [
      ...(profile?.edits ?? []),
      ...editsOf(carried).filter(({ file }) => file !== slot.file),
      ...registration,
      ...editsOf(carried).filter(({ file }) => file === slot.file),
      ...moves,
    ],
    setup: {
      ...setup,
      profile: profile && { name: profile.name, wanted: profile.wanted },
      moved: placements
        .filter(({ place }) => place !== 'unchanged')
        .map(({ candidate, place }) => recorded({ ...candidate, keepsName: place === 'own-name' })),
      withheld: withheld.map(recorded),
    },
    report: {
      command: [launch.command, ...launch.args],
      profile: profile && { name: profile.name, file: locations.servers, servers: profile.servers },
      retire: retired.map(shown).map(({ name, file }) => ({ name, file })),
      ownName: placed('own-name')
        .filter(({ candidate }) => !candidate.keepsName)
        .map(shown),
      carry: carried.map(({ rule }) => ({ rule: rule.description, file: rule.file })),
      keep: [
        ...left.map((entry) => ({
          name: entry.found.name,
          file: entry.found.file,
          reason: reasonToLeave(entry, options) ?? '',
        })),
        ...placed('unchanged').map(shown),
      ],
      notes: [
        ...notesOn(facts, launch, retired.length > 0),
        ...(whyAsk
          ? [
              `The gateway asks about the calls under "${RESERVED_NAME}" that no rule of its own covers, because ${whyAsk}.`,
            ]
          : []),
        ...placements.flatMap(({ warning }) => warning ?? []),
        ...survey.faults,
      ],
    },
  };
}
