import { isDeepStrictEqual } from 'node:util';
import type { Problem } from '../config/problems.ts';
import { type Kind, KINDS, type PolicyFile, type Rule } from './file.ts';
import { compileGlob, isGlob } from './glob.ts';
import type { Match } from './schema.ts';

export interface LintFinding extends Problem {
  kind: 'error' | 'shadowed' | 'unmatched' | 'lexical';
}

/** A configured server. Its lists are absent until it has been discovered. */
export interface KnownServer {
  name: string;
  isRemote: boolean;
  call: string[] | undefined;
  prompt: string[] | undefined;
  /** The arguments of each tool whose schema names them. */
  parameters: ReadonlyMap<string, string[]>;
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

function either(names: string[]): string {
  return names.map((name) => JSON.stringify(name)).join(' or ');
}

function whyNoArgument({ matchesName, written }: Rule, servers: KnownServer[]): string | undefined {
  const lists = servers.flatMap(({ call = [], parameters }) =>
    call.filter(matchesName).map((tool) => parameters.get(tool)),
  );
  const isTaken = (path: string): boolean =>
    lists.some((list) => !list || list.some((name) => `${path}.`.startsWith(`${name}.`)));
  const unknown = Object.keys(written.match?.args ?? {}).filter((path) => !isTaken(path));
  return lists.length > 0 && unknown.length > 0 ? `none of its tools takes an argument ${either(unknown)}` : undefined;
}

function whyUnmatched(match: Match, kind: Kind, servers: KnownServer[]): string | undefined {
  const absent = [match.server ?? []]
    .flat()
    .filter((pattern) => !servers.some(({ name }) => compileGlob(pattern)(name)));
  if (absent.length > 0) return `no configured server is ${either(absent)}`;
  if (servers.length === 0 || kind === 'read' || servers.some((server) => !server[kind])) return undefined;
  const names = servers.flatMap((server) => server[kind] ?? []);
  const unknown = [namesOf(match) ?? []].flat().filter((pattern) => !names.some(compileGlob(pattern)));
  if (unknown.length === 0) return undefined;
  const hint = unknown.some((pattern) => pattern.includes('__'))
    ? ". A rule takes the server's own name for it, without the prefix"
    : '';
  return `no known ${kind === 'call' ? 'tool' : 'prompt'} is ${either(unknown)}${hint}`;
}

/** Finds rules and limits that do not have the effect that they appear to have. */
export function lint(file: PolicyFile, known: KnownServer[]): LintFinding[] {
  return [...lintRules(file, known), ...lintLimits(file, known)];
}

function lintLimits({ limits }: PolicyFile, known: KnownServer[]): LintFinding[] {
  return limits.flatMap(({ written, place, number, matchesServer }): LintFinding[] => {
    const servers = known.filter(({ name }) => matchesServer(name));
    const unmatched = whyUnmatched(written.match ?? {}, 'call', servers);
    const message = `Limit ${number} has a part that matches nothing: ${unmatched}.`;
    return unmatched ? [{ ...place, kind: 'unmatched', message }] : [];
  });
}

function lintRules(file: PolicyFile, known: KnownServer[]): LintFinding[] {
  return KINDS.flatMap((kind) =>
    file.rules[kind].flatMap((rule, at, rules) => {
      const findings: LintFinding[] = [];
      const report = (what: LintFinding['kind'], message: string): number =>
        findings.push({ ...rule.place, kind: what, message: `Rule ${rule.number} of "mcp::${kind}" ${message}` });
      const earlier = rules.slice(0, at).find((other) => shadows(other, rule));
      if (earlier)
        report('shadowed', `is shadowed: rule ${earlier.number}, at line ${earlier.place.line}, always matches first.`);

      const servers = known.filter(({ name }) => rule.matchesServer(name));
      const knowsTools = kind === 'call' && servers.every(({ call }) => call);
      const unmatched =
        whyUnmatched(rule.written.match ?? {}, kind, servers) ??
        (knowsTools ? whyNoArgument(rule, servers) : undefined);
      if (unmatched) report('unmatched', `has a part that matches nothing: ${unmatched}.`);

      const remote = servers.filter(
        (server) => server.isRemote && (kind === 'read' || (server[kind]?.some(rule.matchesName) ?? true)),
      );
      const usesWithin = Object.values(rule.written.match?.args ?? {})
        .flat()
        .some((condition) => typeof condition === 'object' && condition !== null);
      if (usesWithin && remote.length > 0) {
        report(
          'lexical',
          `uses "within" for the remote server "${remote[0]?.name}". That check is lexical: it cannot see symlinks there.`,
        );
      }
      return findings;
    }),
  );
}
