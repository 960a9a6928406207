import type { PolicyAction, Rule } from './file.ts';
import type { Approver } from './schema.ts';

export interface Decision {
  action: PolicyAction;
  /**
   * What decided. `rule` is a written rule, its handler, or an entry's list of tools. `default` means that no rule
   * matched. `broken` is a file that cannot be read. `protected` is the protection of the gateway's own files.
   */
  basis: 'rule' | 'default' | 'broken' | 'protected';
  /** The deciding file, and the rule in it. */
  file?: string;
  rule?: Rule;
  /** The deciding line, if the decision does not come from a rule. */
  line?: number;
  reason?: string | undefined;
  /** Who may answer, when the action is `ask`. */
  approver?: Approver;
}

function strictness({ action, approver }: Decision): number {
  if (action === 'reject') return 4;
  if (action === 'approve') return 0;
  if (approver === 'operator') return 3;
  return approverTeam(approver) === undefined ? 1 : 2;
}

export function approverTeam(approver: string | null | undefined): string | undefined {
  return approver?.startsWith('team:') ? approver.slice('team:'.length) : undefined;
}

/**
 * Returns the stricter decision, or the first if both are equally strict. If they ask different teams, neither team may
 * answer for the other, so an operator is asked.
 */
export function stricter(first: Decision | undefined, second: Decision | undefined): Decision | undefined {
  if (!first || !second) return first ?? second;
  if (first.approver !== second.approver && approverTeam(first.approver) && approverTeam(second.approver))
    return { ...first, approver: 'operator' };
  return strictness(first) >= strictness(second) ? first : second;
}

/** Where a decision is written, for people: `file:line`, or `default`. */
export function citation({ basis, file, rule, line = rule?.place.line }: Decision): string {
  if (basis === 'default' || basis === 'protected') return basis;
  return line ? `${file}:${line}` : `${file}`;
}
