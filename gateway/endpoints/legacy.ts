import { fileURLToPath } from 'node:url';
import { implicitWorkspace } from '../../config/locations.ts';
import type { Ask, Call, Channel, Client, Notify } from '../../protocol/call.ts';
import { isLogLevel, LATEST_LEGACY_VERSION, LEGACY_VERSIONS, type LogLevel } from '../../protocol/eras.ts';
import { RpcCode, RpcError } from '../../protocol/errors.ts';
import { Json } from '../../protocol/json.ts';
import { type Reply, success } from '../../protocol/replies.ts';
import { introduce } from '../catalog/introduction.ts';
import type { Gateway } from '../gateway.ts';
import { rootsOf } from '../relay/roots.ts';
import type { Unsubscribe } from '../relay/subscriptions.ts';
import { ListChanges, type Topic } from './list-changes.ts';
import type { Seat } from './seat.ts';

const DONE: Reply = { result: Json.EMPTY };
const TOPICS: Topic[] = ['tools', 'prompts', 'resources'];
const MOST_SUBSCRIPTIONS = 1000;

async function end(subscription: Promise<Unsubscribe | Reply> | undefined): Promise<void> {
  const outcome = await subscription;
  if (typeof outcome === 'function') outcome();
}

/** The adapter for a client that keeps a session: it remembers what was said once, and says it with every call. */
export class LegacyClient implements Client {
  readonly era = 'legacy';
  version = LATEST_LEGACY_VERSION;
  info: Json | undefined;
  capabilities = Json.EMPTY;
  logLevel: LogLevel | undefined;
  #changes: ListChanges | undefined;
  #topics: Topic[] = [];
  #findingWorkspace: Promise<void> | undefined;
  readonly #subscriptions = new Map<string, Promise<Unsubscribe | Reply>>();

  constructor(
    readonly channel: Channel & { notify: Notify },
    private readonly gateway: Gateway,
    private readonly seat: Seat,
  ) {}

  /** Never rejects. */
  async answer(call: Call & { ask: Ask }): Promise<Reply> {
    const { method } = call;
    try {
      if (method === 'ping') return DONE;
      if (method === 'initialize') return await this.#initialize(call.params);
      if (method === 'logging/setLevel') return this.#setLevel(call.params);
      if (this.seat.view.caller.workspace === undefined && this.capabilities.get('roots')) {
        await (this.#findingWorkspace ??= this.#findWorkspace(call));
      }
      if (method === 'resources/subscribe') return await this.#subscribe(call);
      if (method === 'resources/unsubscribe') return await this.#unsubscribe(call.params.string('uri') ?? '');
      const reply = await this.gateway.dispatcher.handle(this.seat.view, call);
      if (method.endsWith('/list')) this.#changes?.served(method);
      return reply;
    } catch (error) {
      return this.gateway.dispatcher.refuse(method, error);
    }
  }

  rootsChanged(): void {
    this.channel.roots = this.#findingWorkspace = undefined;
  }

  close(): void {
    this.#topics = [];
    this.#changes?.stop();
    for (const uri of this.#subscriptions.keys()) void this.#unsubscribe(uri);
  }

  async #initialize(params: Json): Promise<Reply> {
    const wanted = params.string('protocolVersion') ?? '';
    this.version = LEGACY_VERSIONS.includes(wanted) ? wanted : LATEST_LEGACY_VERSION;
    this.info = params.object('clientInfo');
    this.capabilities = params.object('capabilities') ?? Json.EMPTY;
    this.#topics = TOPICS;
    const { info, capabilities, instructions } = introduce(await this.seat.view.forGreeting(), 'legacy');
    this.#topics = this.#topics.filter((topic) => capabilities.get(topic));
    this.#watchLists();
    return success({ protocolVersion: this.version, capabilities, serverInfo: info, instructions });
  }

  #watchLists(): void {
    this.#changes?.stop();
    if (this.#topics.length === 0) return;
    this.#changes = new ListChanges(this.seat.view, 'legacy', this.#topics, (method) =>
      this.channel.notify(method, Json.EMPTY),
    );
  }

  #setLevel(params: Json): Reply {
    const level = params.string('level');
    if (!isLogLevel(level)) throw new RpcError(RpcCode.invalidParams, 'Unknown log level.');
    this.logLevel = level;
    return DONE;
  }

  /** With no workspace from the command line or the working folder, the client's first root serves as one. */
  async #findWorkspace(call: Call): Promise<void> {
    const uri = (await rootsOf(call))?.get('roots')?.items[0]?.string('uri');
    let workspace: string | undefined;
    try {
      workspace = implicitWorkspace(fileURLToPath(uri ?? ''));
    } catch {
      // It has no root, or none on this machine.
    }
    if (workspace !== undefined && this.seat.moveTo(workspace)) this.#watchLists();
  }

  async #subscribe(call: Call): Promise<Reply> {
    const uri = call.params.string('uri') ?? '';
    if (!this.#subscriptions.has(uri) && this.#subscriptions.size >= MOST_SUBSCRIPTIONS) {
      throw new RpcError(RpcCode.invalidRequest, `A session may have at most ${MOST_SUBSCRIPTIONS} subscriptions.`);
    }
    // Subscribing again is judged again. The earlier one ends only afterwards, so that no update falls between them.
    const earlier = this.#subscriptions.get(uri);
    const subscription = this.gateway.dispatcher.subscribe(this.seat.view, call, this.channel.notify);
    this.#subscriptions.set(uri, subscription);
    const outcome = await subscription;
    await end(earlier);
    if (typeof outcome === 'function') return DONE;
    if (this.#subscriptions.get(uri) === subscription) this.#subscriptions.delete(uri);
    return outcome;
  }

  async #unsubscribe(uri: string): Promise<Reply> {
    const subscription = this.#subscriptions.get(uri);
    this.#subscriptions.delete(uri);
    await end(subscription);
    return DONE;
  }
}
