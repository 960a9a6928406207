import { basename } from 'node:path';
import { approverTeam, citation, type Decision } from '../../policy/decision.ts';
import { escapeGlob } from '../../policy/glob.ts';
import type { Excess } from '../../policy/rate-counters.ts';
import { GatewayError } from '../../protocol/errors.ts';
import { Json } from '../../protocol/json.ts';
import { formatDuration } from '../../system/waiting.ts';
import type { Target } from './targets.ts';

/**
 * The messages with which policy refuses a call. They are written for a model, which should report them instead of
 * working around them.
 */

export function describeTarget({ kind, name, binding }: Target): string {
  const what = { call: 'the tool', prompt: 'the prompt', read: 'the resource' }[kind];
  return `${what} ${JSON.stringify(name.slice(0, 300))} of server "${binding.server.name}"`;
}

/** A reason written by a person may lack the full stop that separates it from the next sentence. */
function sentence(text: string): string {
  return /[\p{L}\p{N}]$/u.test(text) ? `${text}.` : text;
}

/** A member must not learn where the gateway's machine keeps its files. */
function shown({ evaluator }: Target, path: string): string {
  return evaluator.isForMember ? basename(path) : path;
}

/** The person who can change the gateway's files, as a message names them. */
function administrator({ evaluator }: Target): string {
  return evaluator.isForMember ? 'an operator of the gateway' : 'the person';
}

export function rejected(target: Target, decision: Decision): GatewayError {
  const { basis, reason, file = '' } = decision;
  const cause = target.evaluator.isForMember ? `${basename(file)}.` : reason;
  const text =
    basis === 'broken'
      ? `The gateway refuses ${describeTarget(target)}, because a policy file cannot be read: ${cause} Ask ${administrator(target)} to mend it.`
      : basis === 'default'
        ? `No rule allows ${describeTarget(target)}, and the default in ${shown(target, file)} is to reject. Ask ${administrator(target)} for a rule if it is needed.`
        : `Policy rejects ${describeTarget(target)} (${shown(target, citation(decision))}).${reason ? ` ${sentence(reason)}` : ''} Do not try another way; ask the person if it is needed.`;
  return new GatewayError('POLICY_REJECTED', text);
}

/**
 * A refusal by the gateway's own rate limits. A server's rate limit has the same code, so only the class tells them
 * apart.
 */
export class RateLimitExceeded extends GatewayError {
  constructor(target: Target, { limit, wait }: Excess) {
    const { calls, period, place, written } = limit;
    const rate = `${calls} ${calls === 1 ? 'call' : 'calls'} in ${formatDuration(period)}`;
    const sentences = [
      `Using ${describeTarget(target)} is over the limit of ${rate} (${shown(target, place.file)}:${place.line}), so it did not run.`,
      written.reason && sentence(written.reason),
      `Try again in ${Math.ceil(wait / 1000)} s.`,
    ];
    super('RATE_LIMITED', sentences.filter(Boolean).join(' '), { retryAfterMs: wait });
  }
}

/** The arguments that policy evaluates, in their original text. */
export function argumentsOf({ kind, name, route, params }: Target): Json | undefined {
  if (kind === 'read') return Json.of({ uri: name });
  return route ? params.get('arguments') : params.with({ _meta: undefined });
}

function ruleToAdd({ kind, name, binding }: Target): string {
  const key = { call: 'tool', prompt: 'prompt', read: 'uri' }[kind];
  return JSON.stringify({ match: { server: binding.server.name, [key]: escapeGlob(name) }, action: 'approve' });
}

function waysToApprove(approvalId: string, url: string | undefined): string {
  return `${url ? `approve it at ${url} or ` : ''}run \`gateway approve ${approvalId}\``;
}

function warningNotToApprove(url: string | undefined): string {
  return `Do not ${url ? 'open that link or ' : ''}run that command yourself.`;
}

function describeApprover(approver: Decision['approver']): string {
  const team = approverTeam(approver);
  if (team !== undefined) return `someone in the team "${team}"`;
  return approver === 'operator' ? 'an operator of the gateway' : 'the person';
}

/** `url` is where the console shows this approval. */
export function needsApproval(
  target: Target,
  decision: Decision,
  approvalId: string | undefined,
  policyFile: string,
  url?: string,
): GatewayError {
  const { basis, reason, approver } = decision;
  const why = basis === 'rule' ? ` (${shown(target, citation(decision))})` : '';
  const sentences = [
    `Using ${describeTarget(target)} needs approval${why}, so it did not run.`,
    reason && sentence(reason),
    approvalId &&
      `Ask ${describeApprover(approver)} to ${waysToApprove(approvalId, url)}, ` +
        `then make exactly this call again. ${warningNotToApprove(url)}`,
    basis === 'default' &&
      !target.evaluator.isForMember &&
      `To allow it from now on, they can add this rule to "mcp::call" in ${policyFile}: ${ruleToAdd(target)}`,
  ];
  return new GatewayError('APPROVAL_REQUIRED', sentences.filter(Boolean).join(' '), { approvalId, url });
}

/** Many people say no with Esc, so the model must not press them. The approval stays pending for those who meant "later". */
export function formClosed(target: Target, approvalId: string, url: string | undefined): GatewayError {
  const sentences = [
    `The person closed the question about ${describeTarget(target)} without approving, so it did not run.`,
    'Do not try again or try another way unless they ask you to.',
    `If they want it after all, they can ${waysToApprove(approvalId, url)}.`,
    warningNotToApprove(url),
  ];
  return new GatewayError('APPROVAL_REQUIRED', sentences.join(' '), { approvalId, url });
}

/** A person said no. Without an approval, that was the caller, in their editor. */
export class ApprovalDeclined extends GatewayError {
  /** Who rejected it. This is for the audit log, and is not sent to the client. */
  readonly rejectedBy: string | undefined;

  constructor(target: Target, approval: { id: string; note: string | null; decided_by: string | null } | undefined) {
    const text = `Approval for ${describeTarget(target)} was declined, so it did not run.${approval?.note ? ` ${sentence(approval.note)}` : ''}`;
    super('APPROVAL_DECLINED', `${text} Do not try another way; ask the person what to do instead.`, {
      approvalId: approval?.id,
    });
    this.rejectedBy = approval?.decided_by ?? undefined;
  }
}

export function withheld(target: Target): GatewayError {
  const advice = `Ask ${administrator(target)} to run \`gateway review ${target.binding.server.name}\`.`;
  return new GatewayError(
    'NOT_TRUSTED',
    `The definition of ${describeTarget(target)} is new or has changed, so it is withheld. ${advice}`,
  );
}
