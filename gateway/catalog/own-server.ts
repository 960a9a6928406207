import type { Caller } from '../../config/load.ts';
import type { Server } from '../../config/resolve.ts';
import { RESERVED_NAME } from '../../config/servers-schema.ts';
import type { Subject } from '../../policy/policy.ts';
import { BUILD } from '../../system/product.ts';

/** What the rest of the gateway needs to know about its own tools, without loading them. */

export const CALL_TOOL = 'call_tool';
export const READ_RESULT = 'read_result';

/** These tools change what can run on this machine. */
export const CONFIG_TOOLS: readonly string[] = ['add_server', 'remove_server'];

export const OWN_SERVER: Server = {
  name: RESERVED_NAME,
  target: { kind: 'builtin', builtin: RESERVED_NAME, env: {}, cwd: undefined, options: {} },
  // Another build may have other tools, and so gets another catalog.
  identity: BUILD,
  fingerprint: BUILD,
  scope: 'shared',
  idleTimeout: Infinity,
  startTimeout: 60_000,
  callTimeout: 120_000,
  pin: 'warn',
  upgradeSchemas: false,
  protocol: 'auto',
  alwaysExpose: ['*'],
};

export function presetFor(tool: string, { isMember, isGuest }: Caller): Subject['preset'] {
  if (!CONFIG_TOOLS.includes(tool)) return { kind: 'default', action: 'approve' };
  if (isMember) return { kind: 'minimum', action: 'reject', reason: 'Only an operator can change the servers.' };
  return {
    kind: 'minimum',
    action: 'ask',
    approver: isGuest ? 'operator' : 'caller',
    reason: "It changes the gateway's servers, which no rule can approve.",
  };
}
