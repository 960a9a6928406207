import { Meta } from '../../protocol/eras.ts';
import { Json } from '../../protocol/json.ts';
import { encodeRequest, type RequestMessage } from '../../protocol/messages.ts';

/** The id prefix of the requests that restore a session on a new gateway. Their responses do not go to the editor. */
export const REPLAY_ID = 'gateway-link-replay-';

/** The requests that change a session. */
export const SESSION_METHODS = new Set([
  'initialize',
  'logging/setLevel',
  'resources/subscribe',
  'resources/unsubscribe',
]);

/** Records the requests that set up an editor's session, so that they can be replayed to a new gateway. */
export class SessionReplay {
  readonly #requests = new Map<string, RequestMessage>();
  /** Open `subscriptions/listen` requests by id, and whether the editor has had their acknowledgement. */
  readonly #listening = new Map<string, { text: string; isAcknowledged: boolean }>();
  #replayed = 0;

  get isLegacy(): boolean {
    return this.#requests.has('initialize');
  }

  /** Records a successful request. If it changes the session, returns the text that replays it to another gateway. */
  record(request: RequestMessage): string | undefined {
    const { method, params } = request;
    if (method === 'initialize' || method === 'logging/setLevel') this.#requests.set(method, request);
    else if (method === 'resources/subscribe') this.#requests.set(`uri ${params.string('uri')}`, request);
    else if (method === 'resources/unsubscribe') this.#requests.delete(`uri ${params.string('uri')}`);
    else return undefined;
    return this.#replayOf(request);
  }

  listen(id: string, text: string): void {
    this.#listening.set(id, { text, isAcknowledged: false });
  }

  isListening(id: string): boolean {
    return this.#listening.has(id);
  }

  stopListening(id: string): void {
    this.#listening.delete(id);
  }

  /** Returns whether this is the first acknowledgement. Only the first goes to the editor. */
  acknowledge(params: Json): boolean {
    const stream = this.#listening.get(params.get('_meta')?.get(Meta.subscriptionId)?.text ?? '');
    const isFirst = !stream?.isAcknowledged;
    if (stream) stream.isAcknowledged = true;
    return isFirst;
  }

  replay(): string[] {
    const session = [...this.#requests.values()].map((request) => this.#replayOf(request));
    return [...session, ...[...this.#listening.values()].map(({ text }) => text)];
  }

  /** The notifications that make the editor read its lists again. */
  listChanges(): [method: string, params: Json][] {
    const methods = (topics: string[]): string[] => topics.map((topic) => `notifications/${topic}/list_changed`);
    const topics = ['tools', 'prompts', 'resources'];
    const legacy = methods(this.isLegacy ? topics : []).map((method): [string, Json] => [method, Json.EMPTY]);
    const modern = [...this.#listening].flatMap(([id, { text, isAcknowledged }]) => {
      const filter = new Json(text.trim()).get('params')?.get('notifications');
      const wanted = topics.filter((topic) => isAcknowledged && filter?.get(`${topic}ListChanged`)?.value === true);
      return methods(wanted).map((method): [string, Json] => [
        method,
        Json.of({ _meta: { [Meta.subscriptionId]: new Json(id) } }),
      ]);
    });
    return [...legacy, ...modern];
  }

  #replayOf({ method, params }: RequestMessage): string {
    return encodeRequest(REPLAY_ID + this.#replayed++, method, params);
  }
}
