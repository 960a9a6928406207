import { setTimeout as sleep } from 'node:timers/promises';
import { decodeAllFromServer } from '../protocol/loose-json.ts';
import { deferred } from '../system/waiting.ts';
import { type Outgoing, type Transport, type TransportEvents, unavailable } from './connector.ts';
import type { Response } from './http-exchange.ts';
import { discard, isLabelledAsStream, isWithinOrigin, type RemoteClient } from './remote-client.ts';
import { failureOf, SessionLost, SessionMonitor } from './session-monitor.ts';

/** How long the first answer has to appear on the stream, before one in the POST's response is used. */
const STREAM_GRACE_MS = 1000;

/** The HTTP+SSE transport of 2024-11-05: one long-lived stream, whose first event says where to POST. */
export class SseTransport implements Transport {
  readonly kind = 'sse';
  readonly #lifetime = new AbortController();
  readonly #opened = deferred();
  readonly #monitor = new SessionMonitor(async (text, id, signal) => {
    const response = await this.#post(text, signal);
    const body = await this.remote.shortText(response);
    return response.statusCode < 300 ? undefined : failureOf(response.statusCode, body, id);
  });
  #endpoint: URL | undefined;
  #answersOn: 'stream' | 'post' | undefined;

  constructor(
    private readonly remote: RemoteClient,
    private readonly events: TransportEvents,
  ) {
    this.#read().catch((error: unknown) => events.closed(remote.explain(error)));
  }

  async send({ id, text }: Outgoing): Promise<void> {
    const { remote } = this;
    try {
      await (this.#monitor.pending ?? this.#opened.promise);
      if (id !== undefined && this.#monitor.isLost) throw new SessionLost(remote.name);
      const response = await this.#post(text, this.#lifetime.signal);
      if (response.statusCode < 300) {
        this.#monitor.succeeded();
        return await (id === undefined ? discard(response) : this.#readAnswer(response));
      }
      const body = await remote.shortText(response);
      if (id === undefined) return;
      const failure = failureOf(response.statusCode, body, id);
      if (await this.#monitor.wasRefused(failure)) throw new SessionLost(remote.name);
      if (!failure.isAnswer || response.statusCode === 429) throw remote.unexpected(response, body);
      this.#deliver(body);
    } catch (error) {
      if (id !== undefined) this.events.failed(id, remote.explain(error));
    }
  }

  async close(): Promise<void> {
    this.#lifetime.abort();
  }

  #post(body: string, signal: AbortSignal): Promise<Response> {
    const headers = { 'content-type': 'application/json', accept: '*/*' };
    return this.remote.send({ method: 'POST', url: this.#endpoint, headers, body, signal, hasSession: true });
  }

  /**
   * Some servers put the answer in the response to the POST. Others put an acknowledgement there that looks like an
   * answer, so the body counts only for a server that answers nothing on its stream.
   */
  async #readAnswer(response: Response): Promise<void> {
    if (this.#answersOn === 'stream') return discard(response);
    const body = await this.remote.shortText(response);
    if (!body.includes('"jsonrpc"')) return;
    if (!this.#answersOn) await sleep(STREAM_GRACE_MS);
    if ((this.#answersOn ??= 'post') === 'post') this.#deliver(body);
  }

  #deliver(text: string): void {
    for (const message of decodeAllFromServer(text)) this.events.message(message);
  }

  async #read(): Promise<never> {
    const { remote } = this;
    const response = await remote.send({
      method: 'GET',
      headers: { accept: 'text/event-stream' },
      signal: this.#lifetime.signal,
      isHandshake: true,
    });
    if (response.statusCode >= 300) throw remote.unexpected(response, await remote.shortText(response));
    let body = '';
    await remote.read(response, {
      text: (text) => (body = text),
      event: ({ event = 'message', data }) => {
        if (event === 'endpoint') return this.#setEndpoint(data.trim());
        if (event !== 'message') return;
        for (const message of decodeAllFromServer(data)) {
          if (message.kind === 'response') this.#answersOn ??= 'stream';
          this.events.message(message);
        }
      },
    });
    if (!this.#endpoint && !isLabelledAsStream(response)) throw remote.unexpected(response, body);
    throw unavailable(remote.name, 'closed its event stream. A call that was under way may have run.');
  }

  #setEndpoint(address: string): void {
    const { name, url } = this.remote;
    const endpoint = URL.parse(address, url.href);
    if (!endpoint || !isWithinOrigin(url, endpoint)) throw unavailable(name, 'named an endpoint on another origin.');
    this.#endpoint = endpoint;
    this.#opened.resolve();
  }
}
