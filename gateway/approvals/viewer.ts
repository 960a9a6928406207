import { approverTeam } from '../../policy/decision.ts';
import type { StoredApproval } from './schema.ts';

/** Someone who lists, watches or settles approvals. */
export interface Viewer {
  user: string;
  teams: readonly string[];
  isOperator: boolean;
}

export type AwaitedApproval = Pick<StoredApproval, 'user_name' | 'teams' | 'approver'>;

function isAsked({ teams }: Viewer, { approver }: AwaitedApproval): boolean {
  const team = approverTeam(approver);
  return team !== undefined && teams.includes(team);
}

export function maySee(viewer: Viewer, approval: AwaitedApproval): boolean {
  return viewer.isOperator || viewer.user === approval.user_name || isAsked(viewer, approval);
}

/**
 * Why the viewer may not approve the call, if they may not. Where a rule asks an operator or a team, a member needs a
 * second person, whatever their own rights. The gateway's owner has nobody else to ask.
 */
export function approvalRefusal(viewer: Viewer, approval: AwaitedApproval): string | undefined {
  const isOwn = viewer.user === approval.user_name;
  if (approval.approver === 'caller' && isOwn) return undefined;
  const team = approverTeam(approval.approver);
  const who = team === undefined ? 'an operator' : `a member of the team "${team}", or an operator,`;
  if (!viewer.isOperator && !isAsked(viewer, approval)) return `Only ${who} can settle`;
  return isOwn && approval.teams !== null
    ? `This is your own call, so it needs a second person. Ask ${who} to settle`
    : undefined;
}
