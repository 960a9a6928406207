import type { Call } from '../protocol/call.ts';
import { RpcCode, RpcError } from '../protocol/errors.ts';
import { checkArgumentHeaders } from '../protocol/headers.ts';
import type { Reply } from '../protocol/replies.ts';
import { needsRule, rejected } from './refusals.ts';
import type { Outcome } from './relay/parked-calls.ts';
import type { RequestState, RequestStates } from './relay/request-states.ts';
import { checkKeys, type Target } from './targets.ts';
import type { View } from './view.ts';

/** The two stages that differ between kinds of request. */
export interface Stages {
  resolve(view: View, call: Call): Target | Promise<Target>;
  forward(view: View, call: Call, target: Target, state: RequestState | undefined): Promise<Outcome>;
}

/** The one path by which anything a client asks for reaches a server. */
export class Pipeline {
  constructor(
    private readonly states: RequestStates,
    private readonly policyFile: string,
  ) {}

  async run(view: View, call: Call, stages: Stages): Promise<Reply> {
    const { caller } = view;
    checkKeys(call.params);
    const target = await stages.resolve(view, call);
    if (call.headers && target.route) checkArgumentHeaders(call.headers, target.route.mirrored, call.params);
    const state = this.states.open(caller, call, target);

    const decision = await target.judge.decide(target.args);
    if (decision.action !== 'approve' && target.kind === 'call' && !target.route) {
      throw new RpcError(
        RpcCode.methodNotFound,
        `Method not found: ${call.method.slice(0, 200)}. Policy can approve it as a tool of that name.`,
      );
    }
    if (decision.action === 'reject') throw rejected(target, decision);
    if (decision.action === 'ask') throw needsRule(target, this.policyFile);

    const { reply, state: next } = await stages.forward(view, call, target, state);
    if (!next || !reply.result) return reply;
    return { result: reply.result.with({ requestState: this.states.seal(next, caller, call, target) }) };
  }
}
