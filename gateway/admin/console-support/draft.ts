import { readdir } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import * as z from 'zod';
import type { Caller } from '../../../config/load.ts';
import type { Locations } from '../../../config/locations.ts';
import { BrokenFile } from '../../../config/problems.ts';
import { parsePolicyFile, type PolicyFile } from '../../../policy/file.ts';
import { teamFile } from '../../../policy/load.ts';
import { UserError } from '../../../system/error-text.ts';
import type { Audit } from '../../audit/audit.ts';
import { changeKey, replay, type ReplayedCall, type ReplayServices } from '../policy-tools/replay.ts';
import { termsSchema } from '../policy-tools/terms.ts';

export interface DraftServices extends ReplayServices {
  audit: Audit;
  locations: Locations;
}

const action = z.enum(['approve', 'ask', 'reject']);

const changeSchema = z.object({
  count: z
    .int()
    .describe('How many calls of this tool would change in this way. The rest is about the latest of them.'),
  time: z.string(),
  user: z.string(),
  server: z.string().nullable(),
  tool: z.string(),
  arguments: z.record(z.string(), z.unknown()),
  before: action.describe('By the rules in force.'),
  beforeTerms: termsSchema,
  after: action.nullable().describe('Null if the draft turns on a value that was redacted or cut.'),
  afterTerms: termsSchema,
  rule: z.string().nullable(),
});

export const draftResultSchema = z.union([
  z.object({ problems: z.array(z.object({ file: z.string(), line: z.int(), column: z.int(), message: z.string() })) }),
  z.object({
    total: z.int(),
    unchanged: z.int(),
    outside: z.int().describe('Of the unchanged, those whose caller this file does not judge.'),
    changed: z.int(),
    unjudged: z.int(),
    changes: z.array(changeSchema).describe('The commonest first, up to 200.'),
  }),
]);

type DraftChange = z.output<typeof changeSchema>;
export type DraftResult = z.output<typeof draftResultSchema>;

const MAX_CHANGES = 200;

/** Problems and rules of a draft are cited by this name, because their lines are not those of the saved file. */
const DRAFT_NAME = 'draft';

/** The teams that have a policy file. */
export async function teamsOf(locations: Locations): Promise<string[]> {
  const files = await readdir(dirname(teamFile(locations, 'any'))).catch(() => []);
  return files.flatMap((file) => /^(\w[\w.-]*)\.json$/.exec(file)?.[1] ?? []).toSorted();
}

/** A team's policy file, or with no team the global one. */
export async function policyFileOf(locations: Locations, team: string | undefined): Promise<string> {
  if (team === undefined) return locations.policy;
  if ((await teamsOf(locations)).includes(team)) return teamFile(locations, team);
  throw new UserError(`The team "${team}" has no policy file.`);
}

/**
 * Text from a browser must not choose what code runs, so a draft may name only the handlers that its file already has.
 */
function parseDraft({ policies, locations }: DraftServices, text: string, file: string, draftFile: string): PolicyFile {
  const isGlobal = file === locations.policy;
  const content = parsePolicyFile(text, draftFile, isGlobal);
  const inForce = policies.layer(isGlobal ? 'global' : 'team', file, dirname(locations.policy), []).content?.handlers;
  const message =
    'A draft may name only the handlers that this file already has. Use `gateway policy replay` for a new one.';
  const problems = Object.values(content.rules)
    .flat()
    .filter(({ handler }) => handler !== undefined && !inForce?.includes(handler))
    .map(({ place }) => ({ ...place, message }));
  if (problems.length > 0) throw new BrokenFile(problems);
  return content;
}

function grouped(calls: ReplayedCall[]): DraftChange[] {
  const groups = new Map<string, DraftChange>();
  for (const call of calls) {
    const key = changeKey(call);
    const group = groups.get(key) ?? { ...call, count: 0 };
    group.count++;
    groups.set(key, group);
  }
  return [...groups.values()].toSorted((a, b) => b.count - a.count).slice(0, MAX_CHANGES);
}

/** How the latest calls would have been decided if this text had been the policy file. Nothing is saved. */
export async function tryDraft(
  services: DraftServices,
  operator: Caller,
  { text, file, limit }: { text: string; file: string; limit: number },
): Promise<DraftResult> {
  // Handlers are found relative to the draft, so it is placed beside the saved file.
  const draftFile = join(dirname(file), DRAFT_NAME);
  let content: PolicyFile;
  try {
    content = parseDraft(services, text, file, draftFile);
  } catch (error) {
    if (error instanceof BrokenFile)
      return { problems: error.problems.map((problem) => ({ ...problem, file: DRAFT_NAME })) };
    throw error;
  }
  const rows = await services.audit.read({ limit });
  const { changed, unjudged, ...counts } = await replay(
    services,
    operator,
    { content, file: draftFile, replaces: file },
    rows,
  );
  const changes = grouped([...changed, ...unjudged]).map((change) => ({
    ...change,
    rule: change.rule?.replace(draftFile, DRAFT_NAME) ?? null,
  }));
  return { ...counts, changed: changed.length, unjudged: unjudged.length, changes };
}
