import { Json } from '../protocol/json.ts';
import { decodeAllFromServer } from '../protocol/loose-json.ts';
import type { Message, ResponseMessage } from '../protocol/messages.ts';
import { UnexpectedResponse } from './connector.ts';
import type { Response } from './http-exchange.ts';
import { isLabelledAsStream, type RemoteClient } from './remote-client.ts';

export interface ResponseHandlers {
  /** Gets the answer to the reader's own request, with that request's id. */
  answer?(message: ResponseMessage): void;
  other(message: Message): void;
}

const DEFAULT_RETRY_MS = 1000;
/** The longest delay that a Node timer accepts. */
const MAX_TIMER_MS = 2 ** 31 - 1;

/** An error about an unreadable request has no id or a made-up one, so only another number rules a response out. */
function mayAnswer({ id: { text } }: ResponseMessage, id: number): boolean {
  const given = Number(text[0] === '"' ? text.slice(1, -1) : text);
  return given === id || !(given > 0);
}

/** Reads the messages in one request's response, or on the standalone stream, and in the responses that resume it. */
export class ResponseReader {
  /** The position from which a legacy event stream can be resumed. */
  lastEventId: string | undefined;
  retryAfter = DEFAULT_RETRY_MS;
  isAnswered = false;
  isStream = false;
  /** A body that was not an event stream. */
  text: string | undefined;
  /** The request's answer in an event of an unknown type, for use if the stream ends without a regular one. */
  spareAnswer: ResponseMessage | undefined;
  #response: Response | undefined;

  constructor(
    private readonly remote: RemoteClient,
    private readonly handlers: ResponseHandlers,
    private readonly request?: { id: number; isHandshake: boolean },
  ) {}

  /** Whether the server has yet to end the response that is being read. */
  get isOpen(): boolean {
    return this.#response?.body.isComplete === false;
  }

  /** Resolves when the body ends, with the error if it broke. */
  async read(response: Response): Promise<Error | undefined> {
    this.#response = response;
    const isLabelled = isLabelledAsStream(response);
    this.isStream ||= isLabelled;
    try {
      await this.remote.read(response, {
        text: (text) => this.#onText(text, isLabelled),
        event: ({ id, event = 'message', data }) => {
          this.isStream = true;
          if (id) this.lastEventId = id;
          this.#onEvent(event, data);
        },
        retry: (after) => (this.retryAfter = Math.min(after, MAX_TIMER_MS)),
      });
      return undefined;
    } catch (error) {
      return error as Error;
    }
  }

  #onText(text: string, isLabelled: boolean): void {
    const messages = decodeAllFromServer(text);
    // A lone response in a plain body can only be this request's, whatever its id.
    const isAlone = messages.length === 1 && !isLabelled;
    for (const message of messages) if (message.kind !== 'invalid') this.#deliver(message, isAlone);
    if (!this.isAnswered) this.text = text;
  }

  #onEvent(type: string, data: string): void {
    // The handshake takes this error as the sign to try HTTP+SSE.
    if (type === 'endpoint' && this.request?.isHandshake)
      throw new UnexpectedResponse(this.remote.name, 200, 'uses the HTTP+SSE transport. Set its "type" to "sse".');
    if (data.trim() === '') return;
    for (const message of decodeAllFromServer(data)) {
      if (type === 'message') this.#deliver(message, false);
      else if (message.kind === 'response' && message.id.text === String(this.request?.id)) this.spareAnswer = message;
    }
  }

  #deliver(message: Message, isAlone: boolean): void {
    const { request, handlers } = this;
    if (message.kind !== 'response' || !request || !(isAlone || mayAnswer(message, request.id)))
      return handlers.other(message);
    this.isAnswered = true;
    handlers.answer?.({ ...message, id: Json.of(request.id) });
  }
}
