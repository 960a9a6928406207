import { existsSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { basename, dirname } from 'node:path';
import type { Locations } from '../../../config/locations.ts';
import type { Problem } from '../../../config/problems.ts';
import { RESERVED_NAME } from '../../../config/servers-schema.ts';
import { approverTeam } from '../../../policy/decision.ts';
import type { PolicyFile } from '../../../policy/file.ts';
import { KnownNames, type KnownServer } from '../../../policy/known-names.ts';
import { lint, type LintFinding } from '../../../policy/lint.ts';
import { type PolicyLoader, teamFile } from '../../../policy/load.ts';
import type { Json } from '../../../protocol/json.ts';
import { mapInSlices } from '../../../system/time-slices.ts';
import type { CallerContext } from '../../catalog/caller-contexts.ts';
import type { Catalogs } from '../../catalog/catalogs.ts';
import { DISCOVERY_TIMEOUT_MS } from '../operations/operation.ts';

export interface LintServices {
  catalogs: Catalogs;
  locations: Locations;
  policies: PolicyLoader;
}

/** A third-party tool that declares no parameters may accept any. */
function parametersOf(tool: Json, isOwn: boolean): [string, string[]][] {
  const names = [...(tool.object('inputSchema')?.object('properties')?.members.keys() ?? [])];
  return isOwn || names.length > 0 ? [[tool.string('name') as string, names]] : [];
}

/** Nobody can be in a team that has no file, so only operators would see such a rule's calls. */
function unknownApprovers({ rules }: PolicyFile, locations: Locations): LintFinding[] {
  return Object.values(rules)
    .flat()
    .flatMap(({ written, place }): LintFinding[] => {
      const team = approverTeam(written.approver);
      if (team === undefined || existsSync(teamFile(locations, team))) return [];
      return [
        { ...place, kind: 'unmatched', message: `This rule asks the team "${team}", which has no teams/${team}.json.` },
      ];
    });
}

/** Lints the files that apply to this caller, and every team's. */
export async function lintPolicies(
  { catalogs, locations, policies }: LintServices,
  callerContext: CallerContext,
): Promise<LintFinding[]> {
  await catalogs.discovered(callerContext.view().bindings, DISCOVERY_TIMEOUT_MS);
  const { config, bindings, policy } = callerContext.snapshot;
  const names = (items: Json[] | undefined): string[] | undefined =>
    items?.map((item) => item.string('name') as string);
  const servers = await mapInSlices([...config.configuredServers.keys(), RESERVED_NAME], (name): KnownServer => {
    const binding = bindings.get(name);
    const catalog = binding && catalogs.get(binding);
    return {
      name,
      isRemote: config.configuredServers.get(name)?.written.entry?.url !== undefined,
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
  const known = new KnownNames(servers);
  const findings: LintFinding[][] = [];
  for (const { source, file, base } of sources) {
    const problems: Problem[] = [];
    const { content } = policies.layer(source, file, base, problems);
    if (content && problems.length === 0)
      findings.push(await lint(content, known), unknownApprovers(content, locations));
    else findings.push(problems.map((problem) => ({ ...problem, kind: 'error' })));
  }
  return findings.flat();
}
