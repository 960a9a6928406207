import { Meta } from '../../protocol/eras.ts';
import { Json } from '../../protocol/json.ts';
import { encodeRequest, type RequestMessage } from '../../protocol/messages.ts';

/** The ids of the requests with which a session is set up again. Their answers are not for the editor. */
export const REPLAY_ID = 'gateway-link-replay-';

/** What an editor has told its gateway and would not say again, kept so that a new gateway can be told. */
export class Conversation {
  readonly #said = new Map<string, RequestMessage>();
  /** Open `subscriptions/listen` requests by id, and whether the editor has had their acknowledgement. */
  readonly #listening = new Map<string, { text: string; isAcknowledged: boolean }>();
  #replayed = 0;

  get isLegacy(): boolean {
    return this.#said.has('initialize');
  }

  /** A gateway has granted this request. If it changes the session, returns the text that tells another gateway. */
  granted(request: RequestMessage): string | undefined {
    const { method, params } = request;
    if (method === 'initialize' || method === 'logging/setLevel') this.#said.set(method, request);
    else if (method === 'resources/subscribe') this.#said.set(`uri ${params.string('uri')}`, request);
    else if (method === 'resources/unsubscribe') this.#said.delete(`uri ${params.string('uri')}`);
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

  /** Returns whether this acknowledgement is the first, and so for the editor. */
  acknowledge(params: Json): boolean {
    const stream = this.#listening.get(params.get('_meta')?.get(Meta.subscriptionId)?.text ?? '');
    const isFirst = !stream?.isAcknowledged;
    if (stream) stream.isAcknowledged = true;
    return isFirst;
  }

  replay(): string[] {
    const session = [...this.#said.values()].map((request) => this.#replayOf(request));
    return [...session, ...[...this.#listening.values()].map(({ text }) => text)];
  }

  /** The notices that make the editor read its lists again. */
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
