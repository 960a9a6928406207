import { citation, type Decision } from '../policy/decision.ts';
import { GatewayError } from '../protocol/errors.ts';
import type { Target } from './targets.ts';

/** The words with which policy refuses. They are for a model, which should pass them on rather than work around them. */

export function describe({ kind, name, placement }: Target): string {
  const what = kind === 'call' ? 'the tool' : kind === 'prompt' ? 'the prompt' : 'the resource';
  return `${what} ${JSON.stringify(name.slice(0, 300))} of server "${placement.server.name}"`;
}

export function rejected(target: Target, decision: Decision): GatewayError {
  const { basis, reason, file } = decision;
  const text =
    basis === 'broken'
      ? `The gateway refuses ${describe(target)}, because a policy file cannot be read: ${reason} Ask the person to mend it.`
      : basis === 'default'
        ? `No rule allows ${describe(target)}, and the default in ${file} is to reject. Ask the person for a rule if it is needed.`
        : `Policy rejects ${describe(target)} (${citation(decision)}).${reason ? ` ${reason}` : ''} Do not try another way; ask the person if it is needed.`;
  return new GatewayError('POLICY_REJECTED', text);
}

export function ruleToAdd({ kind, name, placement }: Target): string {
  const key = kind === 'call' ? 'tool' : kind === 'prompt' ? 'prompt' : 'uri';
  return JSON.stringify({
    match: { server: placement.server.name, [key]: name.replace(/[*?[{]/g, '[$&]') },
    action: 'approve',
  });
}

export function needsRule(target: Target, policyFile: string): GatewayError {
  const advice = `Ask the person to add this rule to "mcp::${target.kind}" in ${policyFile}: ${ruleToAdd(target)}`;
  return new GatewayError('APPROVAL_REQUIRED', `Using ${describe(target)} needs approval. ${advice}`);
}
