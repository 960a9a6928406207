import type { StatusLabel } from './badge.tsx';

export const DECISIONS = {
  approve: ['Approve', 'good'],
  ask: ['Ask', 'warning'],
  reject: ['Reject', 'bad'],
} as const satisfies Record<string, StatusLabel>;

/** A question that is not for the caller names who must answer it. */
export function decisionLabel(action: keyof typeof DECISIONS, approver: string | null): StatusLabel {
  if (action !== 'ask' || !approver || approver === 'caller') return DECISIONS[action];
  return [`Ask ${approver === 'operator' ? 'an operator' : approver.replace(':', ' ')}`, 'warning'];
}

/** A rule's citation, or an explanation if it is not a place in a file. */
export function ruleText(citation: string): string {
  if (citation === 'default') return 'No rule matches, so the default applies';
  return citation === 'protected' ? "It could change the gateway's own files" : citation;
}
