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
}

type Patterns = string | string[] | undefined;

/** A pattern of stars and literals that matches another pattern's text matches everything that the other does. */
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
  // What an approve rule cannot judge falls through to a stricter rule with the very same conditions.
  const leavesTheUnclear = earlier.action === 'approve' && later.action !== 'approve' && conditions.length > 0;
  return (
    earlier.action !== undefined &&
    !leavesTheUnclear &&
    covers(wide.server, narrow.server) &&
    covers(namesOf(wide), namesOf(narrow)) &&
    [...conditions, ...hints].every(([wanted, given]) => isDeepStrictEqual(wanted, given))
  );
}

function whyUnmatched(rule: Rule, kind: Kind, servers: KnownServer[]): string | undefined {
  const { match = {} } = rule.written;
  if (servers.length === 0)
    return match.server === undefined ? undefined : `no configured server is ${JSON.stringify(match.server)}`;
  if (kind === 'read' || servers.some((server) => !server[kind])) return undefined;
  const names = servers.flatMap((server) => server[kind] ?? []);
  const unknown = [namesOf(match) ?? []].flat().filter((pattern) => !names.some(compileGlob(pattern)));
  if (unknown.length === 0) return undefined;
  const hint = unknown.some((pattern) => pattern.includes('__'))
    ? ". A rule takes the server's own name for it, without the prefix"
    : '';
  return `no known ${kind === 'call' ? 'tool' : 'prompt'} is ${unknown.map((pattern) => JSON.stringify(pattern)).join(' or ')}${hint}`;
}

/** Finds rules that cannot do what they seem to. */
export function lint(file: PolicyFile, known: KnownServer[]): LintFinding[] {
  return KINDS.flatMap((kind) =>
    file.rules[kind].flatMap((rule, at, rules) => {
      const findings: LintFinding[] = [];
      const report = (what: LintFinding['kind'], message: string): number =>
        findings.push({ ...rule.place, kind: what, message: `Rule ${rule.number} of "mcp::${kind}" ${message}` });
      const earlier = rules.slice(0, at).find((other) => shadows(other, rule));
      if (earlier)
        report('shadowed', `is shadowed: rule ${earlier.number}, at line ${earlier.place.line}, always matches first.`);

      const servers = known.filter(({ name }) => rule.matchesServer(name));
      const unmatched = whyUnmatched(rule, kind, servers);
      if (unmatched) report('unmatched', `matches nothing in part or in whole: ${unmatched}.`);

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
