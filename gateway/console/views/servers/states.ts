import type { ServerStatus, State } from '../../../admin/api-types.ts';
import type { StatusLabel } from '../../parts/badge.tsx';

export const STATES: Record<State, StatusLabel> = {
  connected: ['Connected', 'good'],
  connecting: ['Connecting', 'busy'],
  idle: ['Idle', 'plain'],
  'needs-auth': ['Needs sign-in', 'warning'],
  failed: ['Failed', 'bad'],
  invalid: ['Invalid', 'bad'],
  disabled: ['Disabled', 'plain'],
};

export const AUTH: Record<ServerStatus['auth'], string> = { none: 'None', headers: 'Headers', oauth: 'OAuth' };
export const SOURCES: Record<ServerStatus['source'], string> = { global: 'Global', project: 'Project' };

export function lookOf({ state, trusted }: ServerStatus): StatusLabel {
  return trusted ? STATES[state] : ['Not trusted', 'warning'];
}

export function isBroken(server: ServerStatus): boolean {
  return ['bad', 'warning'].includes(lookOf(server)[1]);
}

export function needsAttention(server: ServerStatus): boolean {
  return isBroken(server) || server.changedTools.length > 0;
}
