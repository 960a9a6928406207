import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';

/** The result of a step whose tool the editor did not offer to the model. */
export const NOT_OFFERED = 'not offered';

/** A step of a script. It finds the tool by the end of its name, whatever prefixes the editor and the gateway add. */
export const call = (server, tool, args = {}) => ({ pattern: new RegExp(`(^|_)${server}_+${tool}$`), args });

/** A model on loopback that makes the tool calls of a script, one at a time, and records what comes back. */
export class MockModel {
  /** The names of the tools in the latest request. */
  tools = [];
  /** The text that came back for each step of the current script. */
  results = [];
  /** Sees each request. It may return an error to answer with: `{ status, headers, body }`. */
  onRequest = () => undefined;
  /** The `text` that ends a turn, and the output `tokens` that each reply claims. */
  reply = {};
  #api;
  #steps = [];
  #pendingId;
  #server = createServer((request, response) => void this.#serve(request, response));

  constructor(api) {
    this.#api = api;
  }

  async listen() {
    await once(this.#server.listen(0, '127.0.0.1'), 'listening');
    this.url = `http://127.0.0.1:${this.#server.address().port}`;
    return this;
  }

  script(steps) {
    this.#steps = [...steps];
    this.#pendingId = undefined;
    this.results = [];
  }

  close() {
    this.#server.close().closeAllConnections();
  }

  async #serve(request, response) {
    // At this status Codex stops asking for a WebSocket at once.
    if (request.headers.upgrade) return response.writeHead(426).end();
    if (request.method !== 'POST' || !this.#api.path.test(request.url)) return response.writeHead(404).end();
    const body = await json(request).catch(() => undefined);
    if (!body) return response.writeHead(400).end();
    const refusal = this.onRequest(body, request.headers);
    if (refusal)
      return response
        .writeHead(refusal.status, { 'content-type': 'application/json', ...refusal.headers })
        .end(JSON.stringify(refusal.body));
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    for (const event of this.#api.events(this.#nextCall(body), this.reply))
      response.write(`${event.type ? `event: ${event.type}\n` : ''}data: ${JSON.stringify(event)}\n\n`);
    response.end();
  }

  #nextCall(request) {
    const tools = this.#api.tools(request);
    // Editors also ask the model for other things, such as a title. Those requests offer no tools.
    if (tools.length === 0) return undefined;
    if (this.#pendingId) {
      const result = this.#api.result(request, this.#pendingId);
      if (result === undefined) return undefined;
      this.results.push(result);
      this.#pendingId = undefined;
    }
    this.tools = tools.map(({ name }) => name);
    while (this.#steps.length > 0) {
      const { pattern, args } = this.#steps.shift();
      const tool = tools.find(({ name }) => pattern.test(name));
      if (tool) return { id: (this.#pendingId = `call_${crypto.randomUUID().replaceAll('-', '')}`), tool, args };
      this.results.push(NOT_OFFERED);
    }
    return undefined;
  }
}
