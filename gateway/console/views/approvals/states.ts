import type { Approval } from '../../../admin/api-types.ts';
import type { StatusLabel } from '../../parts/badge.tsx';
import type { Person } from '../../state/session.ts';

export const STATES: Record<Approval['state'], StatusLabel> = {
  pending: ['Waiting', 'warning'],
  approved: ['Unused', 'busy'],
  used: ['Approved', 'good'],
  rejected: ['Rejected', 'bad'],
  expired: ['Expired', 'plain'],
};

/** An operator may reject any call, even their own. */
export function canWithdraw({ state, canApprove }: Approval, person: Person): boolean {
  return state === 'approved' && (canApprove || person.operator);
}
