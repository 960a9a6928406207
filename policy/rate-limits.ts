import { basename } from 'node:path';
import type { Caller } from '../config/load.ts';
import type { FilePosition } from '../config/problems.ts';
import { digest } from '../system/digest.ts';
import { compileGlobs, type Matcher } from './glob.ts';
import { parseRate, type WrittenLimit } from './schema.ts';

export interface RateLimit {
  written: WrittenLimit;
  place: FilePosition;
  /** Its position in its list, from 1. */
  number: number;
  calls: number;
  period: number;
  /** A digest of the limit's meaning, but not its line, so that its counts survive other edits to the file. */
  id: string;
  matchesUser: Matcher;
  matchesServer: Matcher;
  matchesTool: Matcher;
}

/** A limit as it applies to one user's calls of one tool. */
export interface AppliedLimit {
  limit: RateLimit;
  /** Equal for all the calls that are counted together. */
  counter: string;
}

export function compileLimit(written: WrittenLimit, place: FilePosition, number: number): RateLimit {
  const { match = {}, rate, per } = written;
  const { calls, period } = parseRate(rate) as Pick<RateLimit, 'calls' | 'period'>;
  return {
    written,
    place,
    number,
    calls,
    period,
    id: digest([match, calls, period, [...new Set(per)].toSorted()]),
    matchesUser: compileGlobs(match.user),
    matchesServer: compileGlobs(match.server),
    matchesTool: compileGlobs(match.tool),
  };
}

interface LimitLayer {
  source: string;
  content: { limits: RateLimit[] } | undefined;
}

/** A limit that is written twice in one file is counted once. */
export function appliedLimitsOf(layers: LimitLayer[], caller: Caller, server: string, tool: string): AppliedLimit[] {
  const parts = { user: [caller.user, caller.isMember === true], server, tool };
  const appliedLimits = new Map<string, AppliedLimit>();
  for (const { source, limit } of layers.flatMap(
    ({ source, content }) => content?.limits.map((limit) => ({ source, limit })) ?? [],
  )) {
    if (!limit.matchesUser(caller.user) || !limit.matchesServer(server) || !limit.matchesTool(tool)) continue;
    // Replicas may keep the same global and team files in different folders.
    const file = source === 'project' ? limit.place.file : [source, basename(limit.place.file)];
    const counter = digest([file, limit.id, Object.fromEntries(limit.written.per.map((key) => [key, parts[key]]))]);
    if (!appliedLimits.has(counter)) appliedLimits.set(counter, { limit, counter });
  }
  return [...appliedLimits.values()];
}
