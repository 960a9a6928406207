import type { RequestOrigin } from '../../protocol/call.ts';
import type { Secrets } from '../../system/secrets.ts';
import type { RowValues } from './rows.ts';

/** Every act of administration that the audit log records. docs/reference/policy.md describes each. */
export const ADMIN_ACTIONS = [
  'token.create',
  'token.revoke',
  'user.remove',
  'user.readmit',
  'secret.set',
  'secret.remove',
  'user-secret.set',
  'user-secret.remove',
  'vault.reset',
  'vault.rotate-key',
  'approval.approve',
  'approval.reject',
  'approval.revoke',
  'review.accept',
  'server.authorize',
  'server.logout',
  'server.enable',
  'server.disable',
  'server.add',
  'server.upgrade',
  'server.restart',
  'sandbox.change',
  'policy.allow',
  'config.change',
  'policy.change',
  'console.sign-in',
  'sign-in.fail',
  'store.backup',
  'store.restore',
] as const;

export type AdminAction = (typeof ADMIN_ACTIONS)[number];

export interface AdminEvent {
  action: AdminAction;
  /** Who did it. Absent if that is not known, as for an edited file or a wrong token. */
  by?: { user: string; teams: readonly string[] } | undefined;
  origin?: RequestOrigin | undefined;
  server?: string | undefined;
  /** Never the value of a secret or a token. */
  details?: object | undefined;
  isRefused?: boolean;
}

export function adminRow({ action, by, origin, server, details, isRefused }: AdminEvent, secrets: Secrets): RowValues {
  return [
    Date.now(),
    by?.user ?? '',
    by?.teams.join() ?? '',
    null,
    null,
    'admin',
    server ?? null,
    action,
    // Members choose their own secrets, and must not be able to blank out a name or an id here. So only free text is
    // redacted.
    JSON.stringify(details ?? {}, (key, value: unknown) =>
      typeof value === 'string' && (key === 'note' || key === 'reason') ? secrets.redact(value) : value,
    ),
    null,
    null,
    null,
    null,
    isRefused ? 'refused' : 'ok',
    null,
    0,
    origin?.token ?? null,
    origin?.address ?? null,
    null,
  ];
}
