import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import type { Caller } from '../../config/load.ts';
import type { Server } from '../../config/resolve.ts';
import type { Limits } from '../../config/servers-schema.ts';
import type { Vault } from '../../connectors/vault/vault.ts';
import type { Call } from '../../protocol/call.ts';
import { Cancellation, cancelled } from '../../protocol/cancellation.ts';
import { limitExceeded } from '../../protocol/errors.ts';
import { Json } from '../../protocol/json.ts';
import { ELICIT, HAS_ROUNDS, missingCapability, type Question } from '../../protocol/questions.ts';
import type { Secrets } from '../../system/secrets.ts';
import { ApprovalDeclined, describeTarget, formClosed, needsApproval } from '../catalog/refusals.ts';
import { ApprovalDraft, type ApprovalRequest, approvalTeamsOf } from './draft.ts';
import { rejectionLifetime } from './inbox.ts';
import { approvalQuestion, type Choice, fitsForm, type ApprovalPrompt, responseIn, responseInRetry } from './prompt.ts';
import type { StoredAnswer } from './schema.ts';
import type { ApprovalTable } from './table.ts';

export interface Permit {
  approver: string;
  /** Set if the approval was given before this call, for the definition that the tool had then. */
  isEarlier?: boolean;
  /** Restores a one-time approval, for a call that did not run after all. */
  restore?: (() => Promise<void>) | undefined;
}

export interface ApprovalsOptions {
  table: ApprovalTable;
  vault: Vault;
  limits: () => Limits;
  secrets: Secrets;
  policyFile: string;
  isStopping: () => boolean;
  consoleUrl: () => Promise<string | undefined>;
  /** Called when a call waits for an answer from outside its editor, and again for each retry of that call. */
  onWaiting?: (id: string, request: ApprovalRequest) => void;
}

const POLL_INTERVAL_MS = 150;
const PROGRESS_INTERVAL_MS = 2000;
const ANY_FORM: Question = { method: ELICIT, params: Json.EMPTY };

/** Gets a person's approval for a call: from an earlier answer, from the editor, or from an operator. */
export class Approvals {
  constructor(private readonly options: ApprovalsOptions) {}

  /** Resolves with the permit once it is stored, or with the question that a modern client must be asked first. */
  async obtain(request: ApprovalRequest): Promise<Permit | Question> {
    const { call, target, decision, askedAt } = request;
    if (call.method === 'completion/complete')
      throw needsApproval(target, decision, undefined, this.options.policyFile);
    const deadline = Date.now() + this.options.limits().approvalWait;
    const draft = new ApprovalDraft(request, this.options.secrets);
    const offersAlways = draft.fingerprint !== null;
    const showsForm = decision.approver === 'caller' && !missingCapability(call.client, ANY_FORM);

    // An answer in this request takes precedence over any stored answer.
    let response = responseInRetry(call.params, offersAlways, askedAt);
    if (response && response !== 'closed' && (showsForm || response === 'no')) return this.#record(draft, response);
    const earlier = await this.#earlierAnswer(draft);
    if (earlier) return { ...earlier, isEarlier: true };

    if (showsForm && askedAt === undefined && (call.ask || HAS_ROUNDS.has(call.method))) {
      const whole = fitsForm(draft.arguments) ? undefined : await this.#pendingOrPermit(draft);
      if (whole && 'approver' in whole) return { ...whole, isEarlier: true };
      const question = this.#question(draft, whole && { id: whole.id, url: await this.#linkTo(whole.id) });
      if (!call.ask) return question;
      const sentAt = Date.now();
      response = responseIn(await ask(call, question, deadline), offersAlways, sentAt);
      if (response && response !== 'closed') return this.#record(draft, response);
    }
    return this.#awaitOperator(draft, deadline, response === 'closed');
  }

  async isRemembered(caller: Caller, server: Server, tool: string, fingerprint: string): Promise<boolean> {
    return (await this.#answerFor(caller, server, tool, fingerprint)) !== undefined;
  }

  #answerFor(
    caller: Caller,
    { name, identity }: Server,
    tool: string,
    fingerprint: string,
  ): Promise<StoredAnswer | undefined> {
    const teams = approvalTeamsOf(caller);
    const key = { user_name: caller.user, server: name, identity, tool, fingerprint };
    return this.options.table.answerFor(teams === null ? key : { ...key, teams });
  }

  /**
   * An answer about this exact call takes precedence over an "always" for its tool: a rejection refuses the call, an
   * approval is used up, and after a "no" in the editor the person must be asked again.
   */
  async #earlierAnswer(draft: ApprovalDraft): Promise<Permit | undefined> {
    const { table } = this.options;
    const { callDigest, fingerprint } = draft;
    const { caller, target } = draft.request;
    // The loop repeats only if another request or process changed the approval meanwhile.
    for (;;) {
      const existing = await table.findByCall(callDigest);
      const { rejected, approved, pending } = existing;
      if (rejected) throw new ApprovalDeclined(target, rejected);
      if (approved) {
        if (!(await table.use(approved.id))) continue;
        return { approver: approved.decided_by as string, restore: () => table.restore(approved.id, callDigest) };
      }
      if (existing.declined || !fingerprint) return undefined;
      const always = await this.#answerFor(caller, target.binding.server, target.name, fingerprint);
      if (!always) return undefined;
      if (!pending || (await table.supersede(pending.id, always.decided_by)))
        return { approver: always.decided_by, isEarlier: true };
    }
  }

  /**
   * Resolves with the call's pending approval, opening one if necessary, or with a permit if one was given meanwhile.
   */
  async #pendingOrPermit(draft: ApprovalDraft): Promise<{ id: string } | Permit> {
    const { table, vault } = this.options;
    for (;;) {
      const permit = await this.#earlierAnswer(draft);
      if (permit) return permit;
      const { pending } = await table.findByCall(draft.callDigest);
      if (pending) {
        if (!isDeepStrictEqual({ ...pending, ...draft.terms }, pending))
          await table.updateTerms(pending.id, draft.terms);
        return { id: pending.id };
      }
      const { approvalTimeout, pendingApprovals, messageSize } = this.options.limits();
      const row = draft.row(approvalTimeout);
      const exceeded = await table.open(row, await draft.fullArguments(row, vault), {
        count: pendingApprovals,
        size: messageSize,
      });
      if (exceeded === 'count')
        throw limitExceeded('pendingApprovals', `${pendingApprovals} calls are already waiting for approval.`);
      if (exceeded === 'size')
        throw limitExceeded('messageSize', `The calls that wait for approval would hold over ${messageSize} bytes.`);
      // With a very short `approvalTimeout` the row may have expired already, and the loop must not keep opening new
      // ones.
      if (row.expires_at <= Date.now()) return { id: row.id };
    }
  }

  #question({ request, arguments: args, fingerprint }: ApprovalDraft, whole: ApprovalPrompt['whole']): Question {
    const { secrets } = this.options;
    const { call, target, decision } = request;
    return approvalQuestion({
      subject: secrets.mask(describeTarget(target)),
      args,
      reason: decision.reason && secrets.redact(decision.reason),
      offersAlways: fingerprint !== null,
      clientName: call.client.info?.string('name'),
      whole,
    });
  }

  /** Stores what the person chose in the editor. */
  async #record(draft: ApprovalDraft, choice: Choice): Promise<Permit> {
    const { table, limits } = this.options;
    const { caller, target } = draft.request;
    const isNo = choice === 'no';
    const row = draft.row(isNo ? rejectionLifetime(limits()) : limits().approvalTimeout);
    const answer = { ...row, state: isNo ? 'declined' : 'used', decided_by: caller.user } as const;
    const rejection = await table.answered(answer, choice === 'always');
    if (rejection || isNo) throw new ApprovalDeclined(target, rejection);
    return {
      approver: caller.user,
      restore: choice === 'always' ? undefined : () => table.restore(row.id, draft.callDigest),
    };
  }

  /** The store is polled, since the operator's answer may be written by another process. */
  async #awaitOperator(draft: ApprovalDraft, deadline: number, wasFormClosed: boolean): Promise<Permit> {
    const { table, policyFile, isStopping } = this.options;
    const { caller, call, target, decision } = draft.request;
    const awaited = { user_name: caller.user, teams: approvalTeamsOf(caller), approver: draft.terms.approver };
    let announced: string | undefined;
    const progress = progressReporter(call);
    for (;;) {
      if (call.cancellation.reason) throw call.cancellation.reason;
      const outcome = await this.#pendingOrPermit(draft);
      if ('approver' in outcome) return outcome;
      if (announced !== outcome.id) this.options.onWaiting?.((announced = outcome.id), draft.request);
      if (Date.now() >= deadline || isStopping() || !(await table.isWatched(awaited))) {
        const url = await this.#linkTo(outcome.id);
        throw wasFormClosed
          ? formClosed(target, outcome.id, url)
          : needsApproval(target, decision, outcome.id, policyFile, url);
      }
      progress(`Waiting for approval ${outcome.id}`);
      await sleep(POLL_INTERVAL_MS);
    }
  }

  async #linkTo(id: string): Promise<string | undefined> {
    const { isStopping, consoleUrl } = this.options;
    const page = isStopping() ? undefined : await consoleUrl().catch(() => undefined);
    return page && `${page}#/approvals/${id}`;
  }
}

/** Asks a legacy client in mid-call. An error or a timeout counts as no answer. */
async function ask(
  { ask: askClient, cancellation }: Call,
  { method, params }: Question,
  deadline: number,
): Promise<Json | undefined> {
  const withdrawal = new Cancellation();
  const timer = setTimeout(() => withdrawal.cancel(cancelled('Nobody answered in time.')), deadline - Date.now());
  cancellation.onCancel((reason) => withdrawal.cancel(reason));
  const reply = await askClient?.(method, params, withdrawal).catch(() => undefined);
  clearTimeout(timer);
  if (cancellation.reason) throw cancellation.reason;
  return reply?.result;
}

/** Progress values must increase, and the server's own progress comes later, so these values stay close to zero. */
function progressReporter({ params, notify }: Call): (message: string) => void {
  const progressToken = params.get('_meta')?.get('progressToken');
  let [sent, sentAt] = [0, 0];
  return (message) => {
    if (!progressToken || Date.now() - sentAt < PROGRESS_INTERVAL_MS) return;
    sentAt = Date.now();
    notify('notifications/progress', Json.of({ progressToken, progress: sent++ / 1e6, message }));
  };
}
