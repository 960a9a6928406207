import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Caller } from '../../config/load.ts';
import type { Server } from '../../config/resolve.ts';
import type { Limits } from '../../config/servers-schema.ts';
import { citation, type Decision } from '../../policy/decision.ts';
import type { Call } from '../../protocol/call.ts';
import { Cancellation, cancelled } from '../../protocol/cancellation.ts';
import { limitExceeded } from '../../protocol/errors.ts';
import { canonical, Json } from '../../protocol/json.ts';
import { HAS_ROUNDS, missingCapability, type Question } from '../../protocol/questions.ts';
import { digest } from '../../system/digest.ts';
import type { Secrets } from '../../system/secrets.ts';
import { redactArguments } from '../audit/redact-arguments.ts';
import { fingerprintOf } from '../pins/fingerprint.ts';
import { argumentsOf, declined, describe, needsApproval } from '../refusals.ts';
import type { Target } from '../targets.ts';
import { approvalQuestion, type Choice, choiceIn, PROMPT_KEY } from './prompt.ts';
import type { ApprovalTable, StoredAnswer, StoredApproval } from './table.ts';

/** A call that policy says a person must decide. */
export interface Petition {
  caller: Caller;
  call: Call;
  target: Target;
  decision: Decision;
  /** The call is the retry that carries the answer to our question. */
  wasAsked: boolean;
}

export interface Grant {
  approver: string;
  /** It was given before this call, for the definition that the tool had then. */
  isEarlier?: boolean;
  /** Lets a one-use approval stand again, for a call that did not run after all. */
  giveBack?: (() => Promise<void>) | undefined;
}

export interface ApprovalsOptions {
  table: ApprovalTable;
  limits: () => Limits;
  secrets: Secrets;
  policyFile: string;
  isStopping: () => boolean;
  consoleUrl: () => Promise<string | undefined>;
}

const SHOWN_IN_EDITOR = 4096;
const SHOWN_TO_OPERATOR = 65_536;
const POLL_EVERY = 150;
const PROGRESS_EVERY = 2000;

/** Gets a person's word for a call: from memory, from the editor, or from an operator. */
export class Approvals {
  constructor(private readonly options: ApprovalsOptions) {}

  /** Resolves with the grant, once it is durable, or with the question that a modern client must be asked first. */
  async obtain(petition: Petition): Promise<Grant | Question> {
    const { call, target, decision } = petition;
    if (call.method === 'completion/complete')
      throw needsApproval(target, decision, undefined, this.options.policyFile);
    const deadline = Date.now() + this.options.limits().approvalWait;
    const remembered = await this.#remembered(petition);
    if (remembered) return remembered;
    const draft = this.#draft(petition);
    const earlier = await this.#redeem(await this.options.table.standing(draft.binding), target);
    if (earlier) return { ...earlier, isEarlier: true };

    const offersAlways = draft.fingerprint !== null;
    const question = decision.approver === 'caller' ? this.#question(petition, offersAlways) : undefined;
    if (question && !call.ask && !petition.wasAsked && HAS_ROUNDS.has(call.method)) return question;
    const answer = petition.wasAsked
      ? call.params.get('inputResponses')?.get(PROMPT_KEY)
      : question && (await ask(call, question, deadline));
    const choice = question && choiceIn(answer, offersAlways);
    return choice ? this.#chosen(petition, draft, choice) : this.#awaitOperator(petition, draft, deadline);
  }

  async isRemembered(caller: Caller, server: Server, tool: string, fingerprint: string): Promise<boolean> {
    return (await this.#answerFor(caller, server, tool, fingerprint)) !== undefined;
  }

  #answerFor(
    { user }: Caller,
    { name, identity }: Server,
    tool: string,
    fingerprint: string,
  ): Promise<StoredAnswer | undefined> {
    return this.options.table.answerFor({ user_name: user, server: name, identity, tool, fingerprint });
  }

  /** Only the default can be answered for good: a written rule that says "ask" means every time. */
  async #remembered({ caller, target: { placement, route }, decision }: Petition): Promise<Grant | undefined> {
    if (decision.basis !== 'default' || !route) return undefined;
    const answer = await this.#answerFor(caller, placement.server, route.name, fingerprintOf(route.definition));
    return answer && { approver: answer.decided_by, isEarlier: true };
  }

  #draft({ caller, call, target, decision }: Petition): StoredApproval {
    const { secrets, limits } = this.options;
    const { name: server, identity } = target.placement.server;
    const definition = target.route && fingerprintOf(target.route.definition);
    const args = argumentsOf(target);
    return {
      id: randomBytes(5).toString('hex'),
      binding: digest([
        caller.user,
        caller.workspace,
        server,
        identity,
        call.method,
        target.name,
        definition,
        canonical(args?.isObject ? args : Json.EMPTY),
        // What a member answered for themselves under one token does not stand for an operator's word under another.
        ...(caller.isMember ? [decision.approver] : []),
      ]),
      state: 'pending',
      user_name: caller.user,
      client: call.client.info?.string('name')?.slice(0, 100).replaceAll('\0', '') ?? null,
      workspace: caller.workspace ?? null,
      kind: target.kind,
      server,
      identity,
      tool: target.route ? target.name : secrets.redact(target.name.slice(0, 4096)).replaceAll('\0', '\\0'),
      fingerprint: (decision.basis === 'default' && definition) || null,
      arguments: redactArguments(args, secrets, SHOWN_TO_OPERATOR).text,
      rule: citation(decision),
      reason: decision.reason ? secrets.redact(decision.reason) : null,
      approver: decision.approver ?? 'operator',
      created_at: Date.now(),
      expires_at: Date.now() + limits().approvalTimeout,
      decided_by: null,
      note: null,
    };
  }

  /** Absent if the client cannot show a form. */
  #question({ call, target, decision }: Petition, offersAlways: boolean): Question | undefined {
    const { secrets } = this.options;
    const { text, hidden } = redactArguments(argumentsOf(target), secrets, SHOWN_IN_EDITOR);
    const reason = decision.reason && secrets.redact(decision.reason);
    const question = approvalQuestion({
      subject: secrets.redact(describe(target)),
      args: new Json(text),
      isCut: hidden.length > 0,
      reason,
      offersAlways,
    });
    return missingCapability(call.client, question) ? undefined : question;
  }

  async #chosen({ caller, target }: Petition, draft: StoredApproval, choice: Choice): Promise<Grant> {
    // A "no" here holds for this call only, since the person can simply be asked again.
    const outcome =
      choice === 'no' ? ({ state: 'rejected', expires_at: Date.now() } as const) : ({ state: 'used' } as const);
    await this.options.table.answered({ ...draft, ...outcome, decided_by: caller.user }, choice === 'always');
    if (choice === 'no') throw declined(target, undefined);
    return {
      approver: caller.user,
      giveBack: choice === 'always' ? undefined : () => this.options.table.unuse(draft.id),
    };
  }

  async #redeem(approval: StoredApproval | undefined, target: Target): Promise<Grant | undefined> {
    if (approval?.state === 'rejected') throw declined(target, approval);
    const isOurs = approval?.state === 'approved' && (await this.options.table.use(approval.id));
    return isOurs
      ? { approver: approval.decided_by as string, giveBack: () => this.options.table.unuse(approval.id) }
      : undefined;
  }

  /** The store is polled, since the operator's answer may be written by another process. */
  async #awaitOperator(petition: Petition, draft: StoredApproval, deadline: number): Promise<Grant> {
    const { table, limits, policyFile, isStopping, consoleUrl } = this.options;
    const { call, target, decision } = petition;
    const progress = progressReporter(call);
    for (;;) {
      if (call.cancellation.reason) throw call.cancellation.reason;
      const found = await table.standing(draft.binding);
      const remembered = found ? undefined : await this.#remembered(petition);
      if (remembered) return remembered;
      const { pendingApprovals } = limits();
      const approval = found ?? (await table.open({ ...draft, id: randomBytes(5).toString('hex') }, pendingApprovals));
      if (!approval)
        throw limitExceeded('pendingApprovals', `${pendingApprovals} calls are already waiting for approval.`);
      const grant = await this.#redeem(approval, target);
      if (grant) return grant;
      // An identical call has just used it up, so this one needs its own.
      if (approval.state !== 'pending') continue;
      if (Date.now() >= deadline || isStopping() || !(await table.isWatched(approval))) {
        const page = isStopping() ? undefined : await consoleUrl().catch(() => undefined);
        throw needsApproval(target, decision, approval.id, policyFile, page && `${page}#/approvals/${approval.id}`);
      }
      progress(`Waiting for approval ${approval.id}`);
      await sleep(POLL_EVERY);
    }
  }
}

/** Asks a legacy client in mid-call. An error or silence is no answer. */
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

/** Progress must rise, and the server's own follows ours, so ours stays close to zero. */
function progressReporter({ params, notify }: Call): (message: string) => void {
  const progressToken = params.get('_meta')?.get('progressToken');
  let [sent, sentAt] = [0, 0];
  return (message) => {
    if (!progressToken || Date.now() - sentAt < PROGRESS_EVERY) return;
    sentAt = Date.now();
    notify('notifications/progress', Json.of({ progressToken, progress: sent++ / 1e6, message }));
  };
}
