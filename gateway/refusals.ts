import { citation, type Decision } from '../policy/decision.ts';
import { escapeGlob } from '../policy/glob.ts';
import { GatewayError } from '../protocol/errors.ts';
import { Json } from '../protocol/json.ts';
import type { Target } from './targets.ts';

/** The words with which policy refuses. They are for a model, which should pass them on rather than work around them. */

export function describe({ kind, name, placement }: Target): string {
  const what = kind === 'call' ? 'the tool' : kind === 'prompt' ? 'the prompt' : 'the resource';
  return `${what} ${JSON.stringify(name.slice(0, 300))} of server "${placement.server.name}"`;
}

/** A person's reason may lack the full stop that parts it from our next sentence. */
function sentence(text: string): string {
  return /[\p{L}\p{N}]$/u.test(text) ? `${text}.` : text;
}

export function rejected(target: Target, decision: Decision): GatewayError {
  const { basis, reason, file } = decision;
  const text =
    basis === 'broken'
      ? `The gateway refuses ${describe(target)}, because a policy file cannot be read: ${reason} Ask the person to mend it.`
      : basis === 'default'
        ? `No rule allows ${describe(target)}, and the default in ${file} is to reject. Ask the person for a rule if it is needed.`
        : `Policy rejects ${describe(target)} (${citation(decision)}).${reason ? ` ${sentence(reason)}` : ''} Do not try another way; ask the person if it is needed.`;
  return new GatewayError('POLICY_REJECTED', text);
}

/** What policy judges, as it was written. */
export function argumentsOf({ kind, name, route, params }: Target): Json | undefined {
  if (kind === 'read') return Json.of({ uri: name });
  return route ? params.get('arguments') : params.with({ _meta: undefined });
}

function ruleToAdd({ kind, name, placement }: Target): string {
  const key = kind === 'call' ? 'tool' : kind === 'prompt' ? 'prompt' : 'uri';
  return JSON.stringify({ match: { server: placement.server.name, [key]: escapeGlob(name) }, action: 'approve' });
}

export function needsApproval(
  target: Target,
  decision: Decision,
  approvalId: string | undefined,
  policyFile: string,
): GatewayError {
  const { basis, reason, approver } = decision;
  const why = basis === 'rule' ? ` (${citation(decision)})` : '';
  const sentences = [
    `Using ${describe(target)} needs approval${why}, so it did not run.`,
    reason && sentence(reason),
    approvalId &&
      `Ask ${approver === 'operator' ? 'an operator of the gateway' : 'the person'} to run \`gateway approve ${approvalId}\`, ` +
        'then make exactly this call again. Do not run that command yourself.',
    basis === 'default' &&
      `To allow it from now on, they can add this rule to "mcp::call" in ${policyFile}: ${ruleToAdd(target)}`,
  ];
  return new GatewayError('APPROVAL_REQUIRED', sentences.filter(Boolean).join(' '), { approvalId });
}

export function declined(target: Target, approval: { id: string; note: string | null } | undefined): GatewayError {
  const text = `Approval for ${describe(target)} was declined, so it did not run.${approval?.note ? ` ${sentence(approval.note)}` : ''}`;
  return new GatewayError('APPROVAL_DECLINED', `${text} Do not try another way; ask the person what to do instead.`, {
    approvalId: approval?.id,
  });
}

export function withheld(target: Target): GatewayError {
  const advice = `Ask the person to run \`gateway review ${target.placement.server.name}\`.`;
  return new GatewayError(
    'NOT_TRUSTED',
    `The definition of ${describe(target)} is new or has changed, so it is withheld. ${advice}`,
  );
}
