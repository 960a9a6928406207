import type { Caller } from '../../config/load.ts';
import { citation } from '../../policy/decision.ts';
import type { Action } from '../../policy/file.ts';
import type { Proposal } from '../../policy/load.ts';
import type { Judge } from '../../policy/judge.ts';
import type { Policy } from '../../policy/policy.ts';
import { isRecord } from '../../protocol/json.ts';
import type { AuditRow } from '../audit/table.ts';
import type { Gateway } from '../gateway.ts';
import type { Profile } from '../profiles.ts';
import { findSubject } from './check.ts';

export interface Replayed extends Pick<AuditRow, 'id' | 'time' | 'user' | 'kind' | 'server' | 'tool' | 'arguments'> {
  before: Action;
  /** Null if the proposed policy turns on a value that was redacted or cut. */
  after: Action | null;
  rule: string | null;
}

export interface Replay {
  total: number;
  unchanged: number;
  /** Of the unchanged, those whose caller the replaced file does not judge. */
  outside: number;
  changed: Replayed[];
  /** Those that cannot be judged because of redaction. */
  unjudged: Replayed[];
}

/** Of no type that any condition can judge. */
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

/** Judges recorded calls again, each for the caller who made it, with one file replaced by the proposal. */
export async function replay(
  gateway: Gateway,
  operator: Caller,
  proposal: Proposal,
  rows: AuditRow[],
): Promise<Replay> {
  const callers = new Map<string, { profile: Profile; policy: Policy; judges: Map<string, Judge> }>();
  const judgeOf = async ({
    user,
    teams,
    workspace,
    kind,
    server,
    tool: name,
  }: AuditRow): Promise<Judge | undefined> => {
    const key = JSON.stringify([user, teams, workspace]);
    let known = callers.get(key);
    if (!known) {
      const profile = gateway.profiles.open({ ...operator, user, teams, workspace: workspace ?? undefined });
      known = { profile, policy: gateway.policies.propose(profile.snapshot.policy, proposal), judges: new Map() };
      callers.set(key, known);
      await gateway.catalogs.loaded(profile.view().placements);
    }
    if (!known.profile.snapshot.policy.layers.some(({ file }) => file === proposal.replaces)) return undefined;
    const query = { kind, server: server as string, name };
    const judge =
      known.judges.get(JSON.stringify(query)) ?? known.policy.judge(findSubject(gateway, known.profile, query).subject);
    known.judges.set(JSON.stringify(query), judge);
    return judge;
  };

  const result: Replay = { total: 0, unchanged: 0, outside: 0, changed: [], unjudged: [] };
  try {
    for (const row of rows) {
      const { id, time, user, kind, server, tool, decision: before, hidden } = row;
      if (before === null || server === null) continue;
      // Calls that are being served meanwhile get their turn.
      if (++result.total % 200 === 0) await new Promise(setImmediate);
      const judge = await judgeOf(row);
      if (!judge) {
        result.outside++;
        result.unchanged++;
        continue;
      }
      const replayed = { id, time, user, kind, server, tool, arguments: row.arguments, before };
      const args = withHidden(row.arguments, hidden);
      if (hidden.length > 0 && judge.turnsOn(args, hidden)) {
        result.unjudged.push({ ...replayed, after: null, rule: null });
        continue;
      }
      const decision = await judge.decide(args);
      if (decision.action === before) result.unchanged++;
      else result.changed.push({ ...replayed, after: decision.action, rule: citation(decision) });
    }
    return result;
  } finally {
    for (const { profile } of callers.values()) profile.release();
  }
}
