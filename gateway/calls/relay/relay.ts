import type { Pool } from '../../../connectors/pool.ts';
import type { Upstream } from '../../../connectors/upstream.ts';
import type { Call } from '../../../protocol/call.ts';
import { GatewayError, RpcCode, RpcError } from '../../../protocol/errors.ts';
import { argumentHeaders } from '../../../protocol/headers.ts';
import type { Json } from '../../../protocol/json.ts';
import {
  attributed,
  ELICIT,
  HAS_ROUNDS,
  inputRequired,
  missingCapability,
  needsInput,
  type Question,
  questionFor,
  withAttribution,
} from '../../../protocol/questions.ts';
import { errorCodeOf, type Reply } from '../../../protocol/replies.ts';
import { copyWith } from '../../../system/copy-with.ts';
import type { Catalogs } from '../../catalog/catalogs.ts';
import type { EndpointView } from '../../catalog/endpoint-view.ts';
import type { Target } from '../../catalog/targets.ts';
import { withBlockNotice } from './block-notices.ts';
import { needsLegacyTask, needsModernTask, throughLegacyTask, throughModernTask } from './bridged-tasks.ts';
import type { ParkedCalls, RoundResult } from './parked-calls.ts';
import type { RequestState } from './request-states.ts';
import { RestartNotices } from './restart-notices.ts';
import { needsRoots, rootsOf } from './roots.ts';
import type { Tasks } from './tasks.ts';

function canBeAsked({ method, client: { capabilities } }: Call): boolean {
  return (
    HAS_ROUNDS.has(method) &&
    (capabilities.get('elicitation') ?? capabilities.get('sampling') ?? capabilities.get('roots')) !== undefined
  );
}

/** Sends one round of an allowed call to its server, and translates between the eras of the client and the server. */
export class Relay {
  readonly #restarts = new RestartNotices();

  constructor(
    private readonly pool: Pool,
    private readonly catalogs: Catalogs,
    private readonly parked: ParkedCalls,
    private readonly tasks: Tasks,
  ) {}

  forward(view: EndpointView, call: Call, target: Target, state: RequestState | undefined): Promise<RoundResult> {
    if (state?.parked) return this.parked.resume(state.parked, call);
    if (state?.urls) checkOpened(call, target);
    const params = state ? target.params.with({ requestState: state.server }) : target.params;
    const mirrored = target.route?.mirrored;
    const headers = mirrored?.length ? argumentHeaders(mirrored, params) : undefined;
    const isSharedWithOtherUsers = view.caller.isMember && target.binding.user === undefined;
    const outgoing = copyWith(call, { params, context: view, headers, isSharedWithOtherUsers });
    const mayPark = !call.ask && canBeAsked(call) && this.pool.history(target.binding).detected?.era !== 'modern';
    return mayPark
      ? this.parked.run(outgoing, (askable) => this.#send(view, askable, target))
      : this.#send(view, outgoing, target);
  }

  async #send(view: EndpointView, call: Call, target: Target): Promise<RoundResult> {
    const { binding } = target;
    const roots = needsRoots(this.pool, binding, call) ? await rootsOf(call) : undefined;
    const upstream = this.pool.upstream(binding, call.client, roots);
    upstream.lease();
    try {
      const toolsReady = this.catalogs.toolsReady(binding, upstream);
      if (toolsReady) await call.cancellation.race(toolsReady);
      const { target: serverTarget } = binding.server;
      const confinedSince = serverTarget.kind === 'local' && serverTarget.sandbox ? Date.now() : undefined;
      let reply = await (needsLegacyTask(call, target) ? throughLegacyTask(upstream, call) : upstream.forward(call));
      if (errorCodeOf(reply) === RpcCode.headerMismatch)
        reply = (await this.#withCurrentHeaders(view, call, target, upstream)) ?? reply;
      if (needsModernTask(call, reply)) reply = await throughModernTask(upstream, call);
      if (confinedSince) reply = withBlockNotice(reply, call, upstream, confinedSince);
      if (!reply.result)
        return call.client.era === 'modern'
          ? urlsAsQuestions(call, target, reply)
          : { reply: withAttributedUrls(call, target, reply) };

      let { result } = reply;
      if (needsInput(reply)) {
        if (call.client.channel.isAggregate) result = withAttribution(binding.server.name, result);
        return { reply: { result }, state: { server: result.string('requestState') } };
      }
      if (result.get('resultType')?.text === '"task"' || (result.get('task') && call.params.get('task'))) {
        result = await this.tasks.created(view.caller, call, binding, upstream, result);
      }
      return { reply: { result: this.#restarts.addTo(result, call, upstream) } };
    } finally {
      this.#restarts.noteUse(call, upstream);
      upstream.release();
    }
  }

  /**
   * The server refused the call before running it, perhaps because its tool now mirrors other arguments in headers.
   * This reads the tool again, and retries if the headers differ.
   */
  async #withCurrentHeaders(
    view: EndpointView,
    call: Call,
    target: Target,
    upstream: Upstream,
  ): Promise<Reply | undefined> {
    await this.catalogs.probe(target.binding);
    const route = [...view.routing.routes('tools').values()].find(
      ({ server, name }) => server === upstream.server.name && name === target.name,
    );
    const headers = argumentHeaders(route?.mirrored ?? [], call.params);
    return JSON.stringify(headers) === JSON.stringify(call.headers ?? {})
      ? undefined
      : upstream.forward({ ...call, headers });
  }
}

/** A legacy server requests URL elicitations with an error. A modern client understands them only as questions. */
function urlsAsQuestions(call: Call, { binding }: Target, reply: Reply): RoundResult {
  if (errorCodeOf(reply) !== RpcCode.legacyUrlRequired || !HAS_ROUNDS.has(call.method)) return { reply };
  const demanded = reply.error?.get('data')?.get('elicitations')?.items ?? [];
  const questions = demanded.map((params): Question =>
    questionFor('modern', { method: ELICIT, params: params.with({ mode: 'url' }) }),
  );
  const requiredCapabilities = questions[0] && missingCapability(call.client, questions[0]);
  const message = reply.error?.string('message') ?? '';
  if (!questions[0]) throw new RpcError(RpcCode.internal, message);
  if (requiredCapabilities) throw new RpcError(RpcCode.missingCapability, message, { requiredCapabilities });
  const result = inputRequired(questions.map((question, at) => [`url_${at + 1}`, question])).result as Json;
  return {
    reply: { result: call.client.channel.isAggregate ? withAttribution(binding.server.name, result) : result },
    state: { urls: true },
  };
}

/** A legacy client gets the error itself and shows its messages to the person, so each message must name the server. */
function withAttributedUrls({ client }: Call, { binding }: Target, reply: Reply): Reply {
  const data = errorCodeOf(reply) === RpcCode.legacyUrlRequired ? reply.error?.object('data') : undefined;
  const demanded = data?.get('elicitations');
  if (!reply.error || !demanded?.isArray || !client.channel.isAggregate) return reply;
  const elicitations = demanded.items.map((params) => attributed(binding.server.name, { method: ELICIT, params }));
  return { error: reply.error.with({ data: data?.with({ elicitations }) }) };
}

function checkOpened({ params }: Call, { binding }: Target): void {
  const answers = [...(params.get('inputResponses')?.members.values() ?? [])];
  if (answers.every((answer) => answer.string('action') === 'accept')) return;
  throw new GatewayError(
    'CLIENT_CANNOT_ANSWER',
    `Server "${binding.server.name}" needs a link opened first, and the person declined.`,
  );
}
