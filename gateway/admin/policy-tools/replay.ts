import { isDeepStrictEqual } from 'node:util';
import type { Caller } from '../../../config/load.ts';
import { citation } from '../../../policy/decision.ts';
import type { PolicyEvaluator } from '../../../policy/evaluator.ts';
import type { Kind, PolicyAction } from '../../../policy/file.ts';
import type { PolicyLoader, Proposal } from '../../../policy/load.ts';
import type { Policy } from '../../../policy/policy.ts';
import { isRecord } from '../../../protocol/json.ts';
import { mapInSlices, yieldIfDue } from '../../../system/time-slices.ts';
import type { AuditRow } from '../../audit/rows.ts';
import type { CallerContext, CallerContexts } from '../../catalog/caller-contexts.ts';
import type { Catalogs } from '../../catalog/catalogs.ts';
import { findSubject } from './check.ts';
import { NO_TERMS, SimulatedRates, type Terms, termsOf } from './terms.ts';

export interface ReplayServices {
  catalogs: Catalogs;
  callerContexts: CallerContexts;
  policies: PolicyLoader;
}

export interface ReplayedCall extends Pick<
  AuditRow,
  'id' | 'time' | 'user' | 'kind' | 'server' | 'tool' | 'arguments'
> {
  /** The decision of the rules in force. For a call that cannot be judged, it is the recorded decision. */
  before: PolicyAction;
  beforeTerms: Terms;
  /** Null if either decision depends on a value that was redacted or truncated. */
  after: PolicyAction | null;
  afterTerms: Terms;
  rule: string | null;
}

export interface ReplayResult {
  total: number;
  unchanged: number;
  /** How many of the unchanged calls have a caller to whom the replaced file does not apply. */
  outside: number;
  changed: ReplayedCall[];
  /** The calls that cannot be evaluated because of redaction. */
  unjudged: ReplayedCall[];
}

/** Replaces a hidden value. No condition can evaluate it. */
const HIDDEN = Symbol('hidden');

function withHidden(value: unknown, paths: string[][]): unknown {
  if (paths.length === 0) return value;
  if (paths.some((path) => path.length === 0)) return HIDDEN;
  const below = (key: string): string[][] => paths.filter(([first]) => first === key).map((path) => path.slice(1));
  if (Array.isArray(value)) return value.map((item, at) => withHidden(item, below(String(at))));
  return isRecord(value)
    ? Object.fromEntries(Object.entries(value).map(([key, member]) => [key, withHidden(member, below(key))]))
    : value;
}

/** The rules in force and the proposed rules, for one subject. */
interface Evaluators {
  current: PolicyEvaluator;
  proposed: PolicyEvaluator;
}

interface ReplayedCaller {
  callerContext: CallerContext;
  proposed: Policy;
  /** `outside` if the replaced file does not apply to the caller, and `same` if the proposal says what it says. */
  scope: 'outside' | 'same' | 'edited';
  evaluators: Map<string, Evaluators>;
}

/** Whoever came with a token of their own, or through the identity provider, was judged as a member. */
function callerOf({ user, teams, workspace, token }: AuditRow, operator: Caller): Caller {
  const isMember = token !== null && token !== 'editors' && token !== 'console';
  return { ...operator, user, teams, workspace: workspace ?? undefined, isMember };
}

function scopeOf({ layers }: Policy, { replaces, content }: Proposal): ReplayedCaller['scope'] {
  const layer = layers.find(({ file }) => file === replaces);
  if (!layer) return 'outside';
  const isSame =
    layer.isTrusted &&
    !layer.outdatedBy &&
    isDeepStrictEqual([layer.content?.content, layer.content?.handlers], [content.content, content.handlers]);
  return isSame ? 'same' : 'edited';
}

function evaluatorsOf(services: ReplayServices, caller: ReplayedCaller, { kind, server, tool }: AuditRow): Evaluators {
  const query = { kind: kind as Kind, server: server as string, name: tool };
  const key = JSON.stringify(query);
  let evaluators = caller.evaluators.get(key);
  if (!evaluators) {
    const { subject } = findSubject(services, caller.callerContext, query);
    const current = caller.callerContext.snapshot.policy.evaluatorFor(subject);
    evaluators = { current, proposed: caller.proposed.evaluatorFor(subject) };
    caller.evaluators.set(key, evaluators);
  }
  return evaluators;
}

/**
 * Decides recorded calls twice, each for the caller who made it: by the rules in force, and with one policy file
 * replaced by the proposal. The rows are given newest first, and so are the results.
 */
export async function replay(
  services: ReplayServices,
  operator: Caller,
  proposal: Proposal,
  rows: AuditRow[],
): Promise<ReplayResult> {
  const callers = new Map<string, ReplayedCaller>();
  const loans: (() => void)[] = [];
  const open = async (row: AuditRow): Promise<ReplayedCaller> => {
    const caller = callerOf(row, operator);
    const key = JSON.stringify([caller.user, caller.teams, caller.workspace, caller.isMember]);
    let known = callers.get(key);
    if (!known) {
      const [callerContext, giveBack] = services.callerContexts.borrow(caller);
      loans.push(giveBack);
      const { policy } = callerContext.snapshot;
      const proposed = services.policies.propose(policy, proposal);
      known = { callerContext, proposed, scope: scopeOf(policy, proposal), evaluators: new Map() };
      callers.set(key, known);
      await services.catalogs.loaded(callerContext.view().bindings);
    }
    return known;
  };

  const result: ReplayResult = { total: 0, unchanged: 0, outside: 0, changed: [], unjudged: [] };
  const rates = { current: new SimulatedRates(), proposed: new SimulatedRates() };
  try {
    for (const row of rows.toReversed()) {
      const { id, time, user, kind, server, tool, decision: recorded, hidden } = row;
      if (recorded === null || server === null) continue;
      result.total++;
      await yieldIfDue();
      const caller = await open(row);
      if (caller.scope !== 'edited') {
        if (caller.scope === 'outside') result.outside++;
        result.unchanged++;
        continue;
      }
      const { current, proposed } = evaluatorsOf(services, caller, row);
      const call = { id, time, user, kind, server, tool, arguments: row.arguments };
      const args = withHidden(row.arguments, hidden);
      if (hidden.length > 0 && (proposed.dependsOn(args, hidden) || current.dependsOn(args, hidden))) {
        const unknown = { beforeTerms: NO_TERMS, after: null, afterTerms: NO_TERMS, rule: null };
        result.unjudged.push({ ...call, before: recorded, ...unknown });
        continue;
      }
      const [before, after] = [await current.decide(args), await proposed.decide(args)];
      const beforeTerms = termsOf(before, current.appliedLimits, rates.current, Date.parse(time));
      const afterTerms = termsOf(after, proposed.appliedLimits, rates.proposed, Date.parse(time));
      if (before.action === after.action && isDeepStrictEqual(beforeTerms, afterTerms)) result.unchanged++;
      else
        result.changed.push({
          ...call,
          before: before.action,
          beforeTerms,
          after: after.action,
          afterTerms,
          rule: citation(after),
        });
    }
    return { ...result, changed: result.changed.toReversed(), unjudged: result.unjudged.toReversed() };
  } finally {
    await mapInSlices(loans, (giveBack) => giveBack());
  }
}

/** Calls with the same key change in the same way, and differ only in their arguments, caller and time. */
export function changeKey({ kind, server, tool, before, beforeTerms, after, afterTerms, rule }: ReplayedCall): string {
  return JSON.stringify([kind, server, tool, before, beforeTerms, after, afterTerms, rule]);
}
