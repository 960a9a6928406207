import { randomBytes } from 'node:crypto';
import type { Caller } from '../../config/load.ts';
import type { Vault } from '../../connectors/vault/vault.ts';
import { citation, type Decision } from '../../policy/decision.ts';
import type { Call } from '../../protocol/call.ts';
import { GatewayError } from '../../protocol/errors.ts';
import { canonical, Json } from '../../protocol/json.ts';
import { mayHoldSecret, redactArguments } from '../../protocol/redact-arguments.ts';
import { isStoreUnavailable } from '../../store/unavailable.ts';
import { digest } from '../../system/digest.ts';
import { errorText } from '../../system/error-text.ts';
import type { Secrets } from '../../system/secrets.ts';
import { fingerprintOf } from '../catalog/pins/fingerprint.ts';
import { argumentsOf } from '../catalog/refusals.ts';
import type { Target } from '../catalog/targets.ts';
import { readableArguments } from './readable-arguments.ts';
import type { FullArguments, StoredApproval } from './schema.ts';
import type { ApprovalTerms } from './table.ts';

/** A call that policy says a person must decide. */
export interface ApprovalRequest {
  caller: Caller;
  call: Call;
  target: Target;
  decision: Decision;
  /** When the approval question was sent, if this request is the retry that carries its answer. */
  askedAt: number | undefined;
}

const MAX_EXCERPT_LENGTH = 16_384;

/** A member's teams, as approvals store them. The owner chooses their own teams, so theirs do not count. */
export function approvalTeamsOf({ isMember, teams }: Caller): string | null {
  return isMember ? teams.toSorted().join() : null;
}

/** Ties a call's digest to a member's teams, so that an approval does not hold under others. */
export function withTeams(callDigest: string, teams: string | null): string {
  return teams ? digest([callDigest, teams]) : callDigest;
}

/** The approval that a call would need, in the forms in which it is matched, shown and stored. */
export class ApprovalDraft {
  /**
   * Identifies the exact call. An approval applies only to calls with the same digest. Its column is named `binding`.
   */
  readonly callDigest: string;
  /**
   * The fingerprint of the tool's definition, if the answer can be remembered. An explicit "ask" rule means ask every
   * time.
   */
  readonly fingerprint: string | null;
  #readable: Json | undefined;

  constructor(
    readonly request: ApprovalRequest,
    private readonly secrets: Secrets,
  ) {
    const { caller, call, target, decision } = request;
    const { name, identity } = target.binding.server;
    const definition = target.route && fingerprintOf(target.route.definition);
    const args = argumentsOf(target);
    this.fingerprint = (decision.basis === 'default' && definition) || null;
    const callDigest = digest([
      caller.user,
      caller.workspace,
      name,
      identity,
      call.method,
      target.name,
      definition,
      canonical(args?.isObject ? args : Json.EMPTY),
      // A member's own answer under one token must not count as an operator's approval under another.
      ...(caller.isMember ? [decision.approver] : []),
    ]);
    this.callDigest = withTeams(callDigest, approvalTeamsOf(caller));
  }

  get arguments(): Json {
    return (this.#readable ??= readableArguments(argumentsOf(this.request.target), this.secrets));
  }

  get terms(): ApprovalTerms {
    const { decision } = this.request;
    return {
      rule: citation(decision),
      reason: decision.reason ? this.secrets.redact(decision.reason) : null,
      approver: decision.approver ?? 'operator',
      fingerprint: this.fingerprint,
    };
  }

  /** A pending approval with a new id. */
  row(lifetime: number): StoredApproval {
    const { secrets } = this;
    const { caller, call, target } = this.request;
    const { name: server, identity } = target.binding.server;
    const excerpt = redactArguments(this.arguments, secrets, MAX_EXCERPT_LENGTH);
    const isExact = excerpt.hidden.length === 0;
    return {
      id: randomBytes(5).toString('hex'),
      binding: this.callDigest,
      state: 'pending',
      user_name: caller.user,
      teams: approvalTeamsOf(caller),
      client: call.client.info?.string('name')?.slice(0, 100).replaceAll('\0', '') ?? null,
      workspace: caller.workspace ?? null,
      kind: target.kind,
      server,
      identity,
      // A resource's URI is also its one argument, where it can be read in full.
      tool: target.route ? target.name : secrets.redact(target.name.slice(0, 4096)).replaceAll('\0', '\\0'),
      arguments: isExact ? this.arguments.text : excerpt.text,
      full_size: isExact ? 0 : this.arguments.text.length,
      ...this.terms,
      created_at: Date.now(),
      expires_at: Date.now() + lifetime,
      decided_by: null,
      note: null,
    };
  }

  /** What must be stored beside a row that holds only an excerpt. Arguments that may hold a secret are encrypted. */
  async fullArguments({ id, full_size }: StoredApproval, vault: Vault): Promise<FullArguments | undefined> {
    if (full_size === 0) return undefined;
    const { text } = this.arguments;
    if (!mayHoldSecret(this.arguments, this.secrets)) return { id, form: 'plain', content: text };
    try {
      return { id, form: 'encrypted', content: await vault.encrypt(`approval:${id}`, text) };
    } catch (error) {
      if (isStoreUnavailable(error)) throw error;
      throw new GatewayError(
        'STORE_UNAVAILABLE',
        `This call needs approval and did not run. Its arguments may hold a secret, so they must wait encrypted, and the vault's key is not available. ${errorText(error)}`,
      );
    }
  }
}
