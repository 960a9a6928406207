import type { Caller } from '../../../config/load.ts';
import { citation } from '../../../policy/decision.ts';
import type { PolicyEvaluator } from '../../../policy/evaluator.ts';
import type { Kind, PolicyAction } from '../../../policy/file.ts';
import type { PolicyLoader, Proposal } from '../../../policy/load.ts';
import type { Policy } from '../../../policy/policy.ts';
import { isRecord } from '../../../protocol/json.ts';
import type { AuditRow } from '../../audit/table.ts';
import type { CallerContext, CallerContexts } from '../../catalog/caller-contexts.ts';
import type { Catalogs } from '../../catalog/catalogs.ts';
import { findSubject } from './check.ts';

export interface ReplayServices {
  catalogs: Catalogs;
  callerContexts: CallerContexts;
  policies: PolicyLoader;
}

export interface ReplayedCall extends Pick<
  AuditRow,
  'id' | 'time' | 'user' | 'kind' | 'server' | 'tool' | 'arguments'
> {
  before: PolicyAction;
  /** Null if the proposed decision depends on a value that was redacted or truncated. */
  after: PolicyAction | null;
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

/** Evaluates recorded calls again, each for the caller who made it, with one policy file replaced by the proposal. */
export async function replay(
  services: ReplayServices,
  operator: Caller,
  proposal: Proposal,
  rows: AuditRow[],
): Promise<ReplayResult> {
  const callers = new Map<
    string,
    { callerContext: CallerContext; policy: Policy; evaluators: Map<string, PolicyEvaluator> }
  >();
  const evaluatorOf = async ({
    user,
    teams,
    workspace,
    kind,
    server,
    tool: name,
  }: AuditRow): Promise<PolicyEvaluator | undefined> => {
    const key = JSON.stringify([user, teams, workspace]);
    let known = callers.get(key);
    if (!known) {
      const callerContext = services.callerContexts.open({
        ...operator,
        user,
        teams,
        workspace: workspace ?? undefined,
      });
      known = {
        callerContext,
        policy: services.policies.propose(callerContext.snapshot.policy, proposal),
        evaluators: new Map(),
      };
      callers.set(key, known);
      await services.catalogs.loaded(callerContext.view().bindings);
    }
    if (!known.callerContext.snapshot.policy.layers.some(({ file }) => file === proposal.replaces)) return undefined;
    const query = { kind: kind as Kind, server: server as string, name };
    const evaluator =
      known.evaluators.get(JSON.stringify(query)) ??
      known.policy.evaluatorFor(findSubject(services, known.callerContext, query).subject);
    known.evaluators.set(JSON.stringify(query), evaluator);
    return evaluator;
  };

  const result: ReplayResult = { total: 0, unchanged: 0, outside: 0, changed: [], unjudged: [] };
  try {
    for (const row of rows) {
      const { id, time, user, kind, server, tool, decision: before, hidden } = row;
      if (before === null || server === null) continue;
      // Yield to the event loop, so that live calls are served meanwhile.
      if (++result.total % 200 === 0) await new Promise(setImmediate);
      const evaluator = await evaluatorOf(row);
      if (!evaluator) {
        result.outside++;
        result.unchanged++;
        continue;
      }
      const replayed = { id, time, user, kind, server, tool, arguments: row.arguments, before };
      const args = withHidden(row.arguments, hidden);
      if (hidden.length > 0 && evaluator.dependsOn(args, hidden)) {
        result.unjudged.push({ ...replayed, after: null, rule: null });
        continue;
      }
      const decision = await evaluator.decide(args);
      if (decision.action === before) result.unchanged++;
      else result.changed.push({ ...replayed, after: decision.action, rule: citation(decision) });
    }
    return result;
  } finally {
    for (const { callerContext } of callers.values()) callerContext.release();
  }
}
