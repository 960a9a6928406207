import { isDeepStrictEqual } from 'node:util';
import type { Problem } from '../config/problems.ts';
import { mapInSlices, yieldIfDue } from '../system/time-slices.ts';
import { type Kind, KINDS, type PolicyFile, type Rule } from './file.ts';
import { CandidateIndex, fragmentsIn, fragmentsRequiredBy } from './glob-index.ts';
import { compileGlob, isGlob } from './glob.ts';
import type { KnownNames, KnownServer, Scope } from './known-names.ts';
import type { Match } from './schema.ts';

export interface LintFinding extends Problem {
  kind: 'error' | 'shadowed' | 'unmatched' | 'lexical';
}

type Patterns = string | string[] | undefined;

/**
 * Whether `wide` matches everything that `narrow` does. For stars and literals, it is enough that `wide` matches the
 * text of `narrow`.
 */
function covers(wide: Patterns, narrow: Patterns): boolean {
  const coversOne = (outer: string, inner: string): boolean =>
    outer === inner ||
    ((!isGlob(inner) || !/[?[\]{}]/.test(outer + inner.replaceAll('?', '')) || /^[^?[\]{},]*\*$/.test(outer)) &&
      compileGlob(outer)(inner));
  return [narrow ?? '*'].flat().every((inner) => [wide ?? '*'].flat().some((outer) => coversOne(outer, inner)));
}

function namesOf(match: Match): Patterns {
  return match.tool ?? match.prompt ?? match.uri;
}

function shadows({ written: earlier }: Rule, { written: later }: Rule): boolean {
  const [wide = {}, narrow = {}] = [earlier.match, later.match];
  const conditions = Object.entries(wide.args ?? {}).map(([path, condition]) => [condition, narrow.args?.[path]]);
  const hints = Object.entries(wide.annotations ?? {}).map(([hint, value]) => [
    value,
    (narrow.annotations as Record<string, unknown> | undefined)?.[hint],
  ]);
  // Arguments that an approve rule cannot be sure of still reach a later, stricter rule with the same conditions.
  const passesOnUnclearArguments = earlier.action === 'approve' && later.action !== 'approve' && conditions.length > 0;
  return (
    earlier.action !== undefined &&
    !earlier.exceptEditors?.length &&
    !passesOnUnclearArguments &&
    covers(wide.server, narrow.server) &&
    covers(namesOf(wide), namesOf(narrow)) &&
    [...conditions, ...hints].every(([wanted, given]) => isDeepStrictEqual(wanted, given))
  );
}

function patternsIn(patterns: Patterns): [string, ...string[]] {
  return [patterns ?? '*'].flat() as [string, ...string[]];
}

/** A rule can shadow only rules that have all its conditions. */
function conditionKeys({ args = {}, annotations = {} }: Match): string[] {
  return [...Object.entries(args), ...Object.entries(annotations)].map((condition) => JSON.stringify(condition));
}

function serverKeys(fragments: string[]): string[] {
  return fragments.map((fragment) => `server ${fragment}`);
}

/** For each shadowed rule, the first rule that shadows it. */
async function shadowedRules(rules: Rule[]): Promise<Map<Rule, Rule>> {
  // A rule that shadows another covers all its patterns, so the first of each is enough to find it by.
  const index = await CandidateIndex.of(rules, ({ written: { match = {} } }) => [
    ...serverKeys(fragmentsIn(patternsIn(match.server)[0])),
    ...fragmentsIn(patternsIn(namesOf(match))[0]),
    ...conditionKeys(match),
  ]);
  const shadowed = new Map<Rule, Rule>();
  await mapInSlices(rules, (earlier) => {
    const { match = {} } = earlier.written;
    for (const server of patternsIn(match.server)) {
      const keys = [...serverKeys(fragmentsRequiredBy(server)), ...conditionKeys(match)];
      for (const name of patternsIn(namesOf(match)))
        for (const later of index.candidates([...keys, ...fragmentsRequiredBy(name)]))
          if (later.number > earlier.number && !shadowed.has(later) && shadows(earlier, later))
            shadowed.set(later, earlier);
    }
  });
  return shadowed;
}

function either(names: string[]): string {
  return names.map((name) => JSON.stringify(name)).join(' or ');
}

function whyNoArgument({ args = {}, tool }: Match, scope: Scope): string | undefined {
  const someTool = (test: (parameters: string[] | undefined) => boolean): boolean =>
    patternsIn(tool).some((pattern) => scope.some(pattern, (server, name) => test(server.parameters.get(name))));
  const isTaken = (path: string): boolean =>
    someTool((list) => !list || list.some((name) => `${path}.`.startsWith(`${name}.`)));
  const unknown = Object.keys(args).filter((path) => !isTaken(path));
  return unknown.length > 0 && someTool(() => true)
    ? `none of its tools takes an argument ${either(unknown)}`
    : undefined;
}

function whyUnmatched(match: Match, kind: Kind, scope: Scope): string | undefined {
  if (scope.absent.length > 0) return `no configured server is ${either(scope.absent)}`;
  if (!scope.isListed) return undefined;
  const unknown = [namesOf(match) ?? []].flat().filter((pattern) => !scope.some(pattern));
  if (unknown.length === 0) return kind === 'call' ? whyNoArgument(match, scope) : undefined;
  const hint = unknown.some((pattern) => pattern.includes('__'))
    ? ". A rule takes the server's own name for it, without the prefix"
    : '';
  return `no known ${kind === 'call' ? 'tool' : 'prompt'} is ${either(unknown)}${hint}`;
}

/** A remote server for which the rule uses "within". */
function lexicalServer(match: Match, scope: Scope): KnownServer | undefined {
  const usesWithin = Object.values(match.args ?? {})
    .flat()
    .some((condition) => typeof condition === 'object' && condition !== null);
  return usesWithin ? scope.remoteWith(patternsIn(namesOf(match))) : undefined;
}

/** Finds rules and limits that do not have the effect that they appear to have. */
export async function lint(file: PolicyFile, known: KnownNames): Promise<LintFinding[]> {
  const findings: LintFinding[] = [];
  for (const kind of KINDS) {
    const shadowed = await shadowedRules(file.rules[kind]);
    for (const rule of file.rules[kind]) {
      await yieldIfDue();
      const report = (what: LintFinding['kind'], message: string): number =>
        findings.push({ ...rule.place, kind: what, message: `Rule ${rule.number} of "mcp::${kind}" ${message}` });
      const earlier = shadowed.get(rule);
      if (earlier)
        report('shadowed', `is shadowed: rule ${earlier.number}, at line ${earlier.place.line}, always matches first.`);

      const { match = {} } = rule.written;
      const scope = await known.scope(kind, match.server);
      const unmatched = whyUnmatched(match, kind, scope);
      if (unmatched) report('unmatched', `has a part that matches nothing: ${unmatched}.`);

      const remote = lexicalServer(match, scope);
      if (remote) {
        report(
          'lexical',
          `uses "within" for the remote server "${remote.name}". That check is lexical: it cannot see symlinks there.`,
        );
      }
    }
  }
  for (const { written, place, number } of file.limits) {
    await yieldIfDue();
    const unmatched = whyUnmatched(written.match ?? {}, 'call', await known.scope('call', written.match?.server));
    const message = `Limit ${number} has a part that matches nothing: ${unmatched}.`;
    if (unmatched) findings.push({ ...place, kind: 'unmatched', message });
  }
  return findings;
}
