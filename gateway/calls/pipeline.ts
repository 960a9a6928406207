import type { Locations } from '../../config/locations.ts';
import type { Call } from '../../protocol/call.ts';
import type { Reply } from '../../protocol/replies.ts';
import type { Secrets } from '../../system/secrets.ts';
import type { Approvals } from '../approvals/approvals.ts';
import type { Audit } from '../audit/audit.ts';
import type { Catalogs } from '../catalog/catalogs.ts';
import type { EndpointView } from '../catalog/endpoint-view.ts';
import type { Telemetry } from '../telemetry/telemetry.ts';
import type { ResultLimiter } from './large-results/limiter.ts';
import type { SharedRates } from './rates/shared-rates.ts';
import type { RequestStates } from './relay/request-states.ts';
import type { ResultHook } from './result-hook.ts';
import { admitStage } from './stages/admit.ts';
import { approvalStage } from './stages/approval.ts';
import { auditStage } from './stages/audit.ts';
import { definitionStage } from './stages/definition.ts';
import { editorDenialsStage } from './stages/editor-denials.ts';
import { forwardStage } from './stages/forward.ts';
import { maskedArgumentsStage } from './stages/masked-arguments.ts';
import { nextRoundStage } from './stages/next-round.ts';
import { ownKeyStage } from './stages/own-key.ts';
import { pinStage } from './stages/pin.ts';
import { policyStage } from './stages/policy.ts';
import { rateStage } from './stages/rate.ts';
import { resolveStage } from './stages/resolve.ts';
import { resultsStage } from './stages/results.ts';
import { type DecidedCall, type PipelineCall, type RequestKind, type Stage, START_OVER } from './stages/stage.ts';

export interface PipelineServices {
  states: RequestStates;
  catalogs: Catalogs;
  approvals: Approvals;
  rates: SharedRates;
  resultHook: ResultHook;
  resultLimiter: ResultLimiter;
  audit: Audit;
  locations: Locations;
  telemetry: Telemetry;
  secrets: Secrets;
}

/** Runs a request through the stages. This is the only path by which a client's request reaches a server. */
export class Pipeline {
  /** Towards the server. They run in order until one of them replies or throws. */
  readonly #inbound: Stage[];
  /** Back to the client. All of them run, whatever happened before. */
  readonly #outbound: Stage<PipelineCall>[];
  readonly #secrets: Secrets;

  constructor({
    states,
    catalogs,
    approvals,
    rates,
    resultHook,
    resultLimiter,
    audit,
    telemetry,
    locations,
    secrets,
  }: PipelineServices) {
    this.#secrets = secrets;
    this.#inbound = [
      admitStage(audit, telemetry),
      resolveStage(states),
      policyStage(),
      editorDenialsStage(locations),
      maskedArgumentsStage(),
      ownKeyStage(),
      pinStage(catalogs),
      approvalStage(approvals, rates),
      definitionStage(catalogs),
      rateStage(rates),
      forwardStage(telemetry),
    ];
    this.#outbound = [resultsStage(resultHook, resultLimiter), nextRoundStage(states), auditStage(audit)];
  }

  async run(view: EndpointView, call: Call, kind: RequestKind): Promise<Reply> {
    const current = newCall(view, call, kind, this.#secrets);
    try {
      for (let at = 0; current.reply === undefined; at++) {
        const result = (this.#inbound[at] as Stage).run(current as DecidedCall);
        if (result && (await result) === START_OVER) at = this.#inbound.findIndex(({ name }) => name === 'resolve') - 1;
      }
    } catch (error) {
      current.error = error as Error;
    }
    for (const stage of this.#outbound) {
      try {
        const result = stage.run(current);
        if (result) await result;
      } catch (error) {
        current.error = error as Error;
      }
    }
    if (current.error) throw current.error;
    return current.reply as Reply;
  }
}

/** Every field is set from the start, so that V8 gives all calls one shape. */
function newCall(view: EndpointView, call: Call, kind: RequestKind, secrets: Secrets): PipelineCall {
  return {
    caller: view.caller,
    call,
    started: performance.now(),
    redactor: secrets.forCaller(view.caller),
    target: undefined,
    decision: undefined,
    approver: undefined,
    serial: 0,
    view,
    kind,
    previousRound: undefined,
    permit: undefined,
    reply: undefined,
    nextRound: undefined,
    error: undefined,
  };
}
