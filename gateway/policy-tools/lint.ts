import { readdir } from 'node:fs/promises';
import { basename, dirname } from 'node:path';
import type { Problem } from '../../config/problems.ts';
import { RESERVED_NAME } from '../../config/servers-schema.ts';
import { type KnownServer, lint, type LintFinding } from '../../policy/lint.ts';
import { teamFile } from '../../policy/load.ts';
import type { Json } from '../../protocol/json.ts';
import { DISCOVERY_PATIENCE } from '../admin/operation.ts';
import type { Gateway } from '../gateway.ts';
import type { Profile } from '../profiles.ts';

/** Another server's tool that names no parameters may take any. */
function parametersOf(tool: Json, isOwn: boolean): [string, string[]][] {
  const names = [...(tool.object('inputSchema')?.object('properties')?.members.keys() ?? [])];
  return isOwn || names.length > 0 ? [[tool.string('name') as string, names]] : [];
}

/** Lints the files that judge this caller, and every team's. */
export async function lintPolicies(
  { catalogs, locations, policies }: Gateway,
  profile: Profile,
): Promise<LintFinding[]> {
  await catalogs.discovered(profile.view().placements, DISCOVERY_PATIENCE);
  const { config, placements, policy } = profile.snapshot;
  const names = (items: Json[] | undefined): string[] | undefined =>
    items?.map((item) => item.string('name') as string);
  const known = [...config.slots.keys(), RESERVED_NAME].map((name): KnownServer => {
    const placement = placements.get(name);
    const catalog = placement && catalogs.get(placement);
    return {
      name,
      isRemote: config.slots.get(name)?.written.entry?.url !== undefined,
      call: names(catalog?.tools),
      prompt: names(catalog?.prompts),
      parameters: new Map(catalog?.tools.flatMap((tool) => parametersOf(tool, name === RESERVED_NAME))),
    };
  });

  const teamFiles = (await readdir(dirname(teamFile(locations, 'any'))).catch(() => []))
    .filter((name) => name.endsWith('.json'))
    .map((name) => teamFile(locations, basename(name, '.json')));
  const others = teamFiles.filter((file) => !policy.layers.some((layer) => layer.file === file));
  const sources = [
    ...policy.layers,
    ...others.map((file) => ({ source: 'team' as const, file, base: dirname(locations.policy) })),
  ];
  return sources.flatMap(({ source, file, base }) => {
    const problems: Problem[] = [];
    const { content } = policies.layer(source, file, base, problems);
    const errors = problems.map((problem): LintFinding => ({ ...problem, kind: 'error' }));
    return [...errors, ...(content && errors.length === 0 ? lint(content, known) : [])];
  });
}
