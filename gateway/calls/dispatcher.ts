import { type Limits, RESERVED_NAME } from '../../config/servers-schema.ts';
import type { FileWatcher } from '../../config/watch.ts';
import type { Unsubscribe } from '../../connectors/subscribers.ts';
import { completeRounds, toLegacy, toModern } from '../../protocol/bridge.ts';
import type { Call, Client, Notify } from '../../protocol/call.ts';
import { Meta, TASKS_EXTENSION } from '../../protocol/eras.ts';
import { GatewayError, limitExceeded, RpcCode, RpcError } from '../../protocol/errors.ts';
import { Json } from '../../protocol/json.ts';
import type { NotificationMessage } from '../../protocol/messages.ts';
import { HAS_ROUNDS, needsInput } from '../../protocol/questions.ts';
import { errorCodeOf, refusal, type Reply, success } from '../../protocol/replies.ts';
import { isStoreUnavailable } from '../../store/unavailable.ts';
import { errorText } from '../../system/error-text.ts';
import type { Log } from '../../system/log.ts';
import type { Secrets } from '../../system/secrets.ts';
import { deferred, type Deferred } from '../../system/waiting.ts';
import { capabilityFor, LIST_NAMES, type ListName, LISTS } from '../catalog/catalog.ts';
import type { EndpointView } from '../catalog/endpoint-view.ts';
import { describeServer, GATEWAY_INFO } from '../catalog/server-description.ts';
import { checkKeys, type Target, type Targets } from '../catalog/targets.ts';
import { storeUnavailableError } from '../replicas/replicas.ts';
import type { ClientNotifications } from './client-notifications.ts';
import type { EditorRulesGuard } from './editor-rules-guard.ts';
import type { ResultLimiter } from './large-results/limiter.ts';
import type { OwnToolResolver } from './own-tool-resolver.ts';
import type { Pipeline } from './pipeline.ts';
import type { ParkedCalls } from './relay/parked-calls.ts';
import type { Relay } from './relay/relay.ts';
import type { Subscriptions } from './relay/subscriptions.ts';
import type { Tasks } from './relay/tasks.ts';
import type { ResultHook } from './result-hook.ts';
import type { RequestKind } from './stages/stage.ts';

export interface DispatcherParts {
  watcher: Pick<FileWatcher, 'keepCurrent'>;
  pipeline: Pipeline;
  targets: Targets;
  ownToolResolver: OwnToolResolver;
  relay: Relay;
  guard: EditorRulesGuard;
  resultHook: ResultHook;
  resultLimiter: ResultLimiter;
  parked: ParkedCalls;
  tasks: Tasks;
  subscriptions: Subscriptions;
  notifications: ClientNotifications;
  limits: () => Limits;
  log: Log;
  secrets: Secrets;
}

type Handler = (view: EndpointView, call: Call) => Promise<Reply>;

/** Methods that exist in only one era. A client of the other era gets "method not found", and no server sees them. */
const ERA_SPECIFIC =
  /^(?:initialize|ping|logging\/setLevel|resources\/(?:un)?subscribe|server\/discover|subscriptions\/listen|tasks\/.*|notifications\/.*)$/;

export function requireTasks({ client }: Call): void {
  if (client.era === 'legacy' || client.capabilities.get('extensions')?.get(TASKS_EXTENSION)) return;
  const requiredCapabilities = { extensions: { [TASKS_EXTENSION]: {} } };
  throw new RpcError(RpcCode.missingCapability, 'The client did not declare the tasks extension.', {
    requiredCapabilities,
  });
}

function methodNotFound(method: string): RpcError {
  return new RpcError(RpcCode.methodNotFound, `Method not found: ${method.slice(0, 200)}`);
}

/**
 * The gateway declares completions on behalf of all servers, so a server without them must yield an empty list, not an
 * error.
 */
function orNoSuggestions(complete: Handler): Handler {
  return async (view, call) => {
    const reply = await complete(view, call);
    const isDenied = view.only === undefined && errorCodeOf(reply) === RpcCode.methodNotFound;
    return isDenied ? success({ completion: { values: [] } }) : reply;
  };
}

function checkNoCursor({ params }: Call): void {
  if (params.string('cursor'))
    throw new RpcError(RpcCode.invalidParams, 'Unknown cursor: every list comes in one page.');
}

/** Handles a request from any endpoint, and formats the reply for the client's era. */
export class Dispatcher {
  readonly #handlers = new Map<string, Handler>();
  readonly #extension: Handler;
  #inFlight = 0;
  #drained: Deferred<void> | undefined;
  readonly #drainListeners = new Set<() => void>();

  constructor(private readonly parts: DispatcherParts) {
    const { pipeline, targets, relay } = parts;
    const piped = (resolve: RequestKind['resolve']): Handler => {
      const kind: RequestKind = { resolve, forward: (...rest) => relay.forward(...rest) };
      return (view, call) => pipeline.run(view, call, kind);
    };
    this.#extension = piped((view, call) => targets.extension(view, call));
    this.#handlers
      .set(
        'tools/call',
        piped((view, call) => this.#tool(view, call)),
      )
      .set(
        'prompts/get',
        piped((view, call) => targets.named(view, call, 'prompts')),
      )
      .set('completion/complete', orNoSuggestions(piped((view, call) => targets.completion(view, call))))
      .set('tasks/list', (view, call) => this.#listTasks(view, call));
    const read = piped((view, call) => targets.resource(view, call));
    for (const method of ['resources/read', 'resources/directory/read', 'skills/get']) this.#handlers.set(method, read);
    for (const action of ['get', 'update', 'cancel', 'result'])
      this.#handlers.set(`tasks/${action}`, (view, call) => this.#task(view, call));
    for (const list of LIST_NAMES) this.#handlers.set(LISTS[list].method, (view, call) => this.#list(view, call, list));
  }

  /** Never rejects. */
  async handle(view: EndpointView, call: Call): Promise<Reply> {
    const { method, client, ask } = call;
    this.parts.watcher.keepCurrent();
    const { callsInFlight, inputRounds } = this.parts.limits();
    let reply: Reply;
    this.#inFlight++;
    try {
      // A later round belongs to a call that was already admitted.
      if (!HAS_ROUNDS.has(method) || call.params.string('requestState') === undefined) this.#admit(callsInFlight);
      const handler = this.#handlers.get(method) ?? (ERA_SPECIFIC.test(method) ? undefined : this.#extension);
      if (!handler) throw methodNotFound(method);
      reply = await handler(view, call);
      if (ask && needsInput(reply))
        reply = await completeRounds(call, reply, { ask, limit: inputRounds, send: (next) => handler(view, next) });
    } catch (error) {
      reply = this.refuse(method, error);
    } finally {
      if (--this.#inFlight === 0) this.#drained?.resolve();
    }
    return client.era === 'modern' ? toModern(method, reply) : toLegacy(method, reply);
  }

  /** Takes a notification that the endpoint has no use for itself. Those in flight count towards `callsInFlight`. */
  notify(view: EndpointView, client: Client, message: NotificationMessage): void {
    if (this.#drained || this.load >= this.parts.limits().callsInFlight) return;
    this.parts.watcher.keepCurrent();
    const forwarding = this.parts.notifications.forward(view, client, message);
    if (!forwarding) return;
    this.#inFlight++;
    void forwarding.finally(() => {
      if (--this.#inFlight === 0) this.#drained?.resolve();
    });
  }

  /** Turns anything thrown into a reply that contains no secret. */
  refuse(method: string, error: unknown): Reply {
    const { log, secrets } = this.parts;
    if (isStoreUnavailable(error)) {
      log.warn({ method }, `A request was refused for want of the store: ${errorText(error)}`);
      return refusal(method, storeUnavailableError());
    }
    if (error instanceof GatewayError)
      return refusal(method, new GatewayError(error.code, secrets.redact(error.message), error.details));
    if (!(error instanceof RpcError)) log.error({ err: error, method }, 'A request failed inside the gateway.');
    return refusal(method, error);
  }

  /**
   * Policy treats subscribing to a resource as reading it. Resolves with the unsubscribe function, or with the refusal.
   */
  async subscribe(view: EndpointView, call: Call, notify: Notify): Promise<Unsubscribe | Reply> {
    const { pipeline, targets, subscriptions } = this.parts;
    let unsubscribe: Unsubscribe | undefined;
    const forward: RequestKind['forward'] = async (_view, _call, target) => {
      const outcome = await subscriptions.resource(view, call, target, notify);
      if (typeof outcome !== 'function') return { reply: outcome };
      unsubscribe = outcome;
      return { reply: { result: Json.EMPTY } };
    };
    const reply = await pipeline
      .run(view, call, { resolve: () => targets.resource(view, call), forward })
      .catch((error: unknown) => this.refuse(call.method, error));
    return unsubscribe ?? reply;
  }

  watchTask(view: EndpointView, call: Call, id: string, notify: Notify): Promise<Unsubscribe> {
    return this.parts.subscriptions.task(view, call, id, notify);
  }

  /** Lets long-lived streams end when draining starts. Returns a function that removes the listener. */
  onDrain(listener: () => void): () => void {
    this.#drainListeners.add(listener);
    return () => this.#drainListeners.delete(listener);
  }

  /** Refuses new calls from now on, and resolves when those in flight have ended. */
  drain(): Promise<void> {
    for (const listener of this.#drainListeners) listener();
    this.#drained ??= deferred();
    if (this.#inFlight === 0) this.#drained.resolve();
    return this.#drained.promise;
  }

  /** The number that `limits.callsInFlight` limits. */
  get load(): number {
    return this.#inFlight + this.parts.parked.size;
  }

  get isDraining(): boolean {
    return this.#drained !== undefined;
  }

  #tool(view: EndpointView, call: Call): Target | Promise<Target> {
    const refine = (target: Target): Target | Promise<Target> =>
      target.binding.server.name === RESERVED_NAME ? this.parts.ownToolResolver.refine(view, call, target) : target;
    const target = this.parts.targets.named(view, call, 'tools');
    return target instanceof Promise ? target.then(refine) : refine(target);
  }

  #admit(limit: number): void {
    if (this.#drained) throw new GatewayError('SERVER_UNAVAILABLE', 'The gateway is stopping. This call did not run.');
    if (this.load > limit) throw limitExceeded('callsInFlight', `${limit} calls are already under way.`);
  }

  /** Lists come in one page, since some editors ignore cursors. */
  async #list(view: EndpointView, call: Call, list: ListName): Promise<Reply> {
    const { method, client } = call;
    checkNoCursor(call);
    await view.ready();
    const routing = await view.prepared((table) => table.prepareList(list, client));
    if (list === 'tools') this.parts.guard.listed(client, routing);
    const own = view.only === undefined ? undefined : describeServer(routing, client.era);
    // A legacy session whose handshake came before the server was discovered has been promised every list.
    if (own && client.era === 'modern' && !capabilityFor(list, own.capabilities)) throw methodNotFound(method);
    const _meta = client.era === 'modern' ? { [Meta.serverInfo]: own?.info ?? GATEWAY_INFO } : undefined;
    return { result: Json.EMPTY.with({ [list]: routing.list(list, client), _meta }) };
  }

  async #task(view: EndpointView, call: Call): Promise<Reply> {
    if (call.method === (call.client.era === 'modern' ? 'tasks/result' : 'tasks/update'))
      throw methodNotFound(call.method);
    requireTasks(call);
    checkKeys(call.params);
    const task = await this.parts.tasks.find(view, call.params.string('taskId') ?? '');
    const reply = await this.parts.tasks.request(task, call);
    const { binding } = task;
    const filtered = this.parts.resultHook.reply(reply, binding.server.name, call.method, view);
    return this.parts.resultLimiter.limit(filtered, { view, call, binding, target: undefined }) ?? filtered;
  }

  /** A server's own list would include every caller's tasks, so this fetches each of this caller's tasks instead. */
  async #listTasks(view: EndpointView, call: Call): Promise<Reply> {
    if (call.client.era === 'modern') throw methodNotFound(call.method);
    checkNoCursor(call);
    const get = (taskId: string): Promise<Reply | undefined> =>
      this.#task(view, { ...call, method: 'tasks/get', params: Json.of({ taskId }) }).catch(() => undefined);
    const replies = await Promise.all((await this.parts.tasks.idsOf(view)).map(get));
    return success({ tasks: replies.flatMap((reply) => reply?.result ?? []) });
  }
}
