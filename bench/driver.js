// An MCP client that is light enough not to be the bottleneck. It checks every answer.
import { payload } from './payload.js';
import { TRANSPORTS } from './transports.js';

const LEGACY = '2025-11-25';
const MODERN = '2026-07-28';
const META = `"_meta":{"io.modelcontextprotocol/protocolVersion":"${MODERN}","io.modelcontextprotocol/clientCapabilities":{}}`;

/** All clients share this counter, so that an answer that reaches the wrong client is noticed. */
let lastId = 0;

/** `echo`, `large`, `upload` and `list` time a request to the last byte of its answer, in milliseconds, and check it afterwards. */
export class Client {
  #endpoint;
  #transport;
  #waiting = new Map();
  #listeners = new Map();
  #fault;

  /**
   * An endpoint is `{ transport, url or child, token, era, prefix or wrapCall, calls }`. With no era there is no handshake
   * and no metadata. `wrapCall` is for a subject that has one tool through which the others are called.
   */
  static async open(endpoint) {
    const client = new Client();
    client.#endpoint = endpoint;
    client.#transport = await TRANSPORTS[endpoint.transport](endpoint, {
      receive: (text, arrived) => client.#receive(text, arrived),
      fail: (error) => client.#fail(error),
    });
    try {
      if (endpoint.era === 'legacy') await client.#initialize();
    } catch (error) {
      client.close();
      throw error;
    }
    return client;
  }

  echo(lane = 0) {
    const text = `call ${lastId}`;
    return this.call('echo', `{"text":"${text}"}`, text, lane);
  }

  large(bytes) {
    return this.call('large', `{"bytes":${bytes}}`, payload(bytes).text, 0);
  }

  upload(bytes) {
    return this.call('length', `{"text":${payload(bytes).json}}`, String(bytes), 0);
  }

  /** Also gives the time at which the list arrived, and how many different tools it has. */
  async list() {
    const { result, elapsed, arrived } = await this.#request('tools/list', '', 0);
    const names = result.tools.map(({ name }) => name).filter((name) => !name.startsWith('mcp__gateway__'));
    return { elapsed, arrived, count: new Set(names).size };
  }

  /** Makes the calls that a subject demands before any other. */
  async prepare() {
    for (const [name, args] of this.#endpoint.firstCalls ?? [])
      await this.#request('tools/call', `"name":"${name}","arguments":${JSON.stringify(args)}`, 0, name);
  }

  /** Resolves at the next notification with this method. */
  notified(method) {
    return new Promise((resolve) => this.#listeners.set(method, resolve));
  }

  close() {
    this.#transport.close();
  }

  async #initialize() {
    const params = `"protocolVersion":"${LEGACY}","capabilities":{},"clientInfo":{"name":"bench","version":"1"}`;
    const { result, head } = await this.#request('initialize', params, 0);
    if (this.#endpoint.transport === 'http') this.#transport.join(head, result.protocolVersion);
    await this.#transport.send('{"jsonrpc":"2.0","method":"notifications/initialized"}', 0);
  }

  async call(tool, args, expected, lane = 0, prefix = this.#endpoint.prefix ?? '') {
    const [name, sent] = this.#endpoint.wrapCall?.(tool, args) ?? [prefix + tool, args];
    this.#endpoint.calls++;
    const { result, elapsed } = await this.#request('tools/call', `"name":"${name}","arguments":${sent}`, lane, name);
    if (result.isError || result.content?.[0]?.text !== expected)
      throw new Error(`Wrong answer from ${name}: ${JSON.stringify(result).slice(0, 300)}`);
    return elapsed;
  }

  async #request(method, members, lane, name) {
    if (this.#fault) throw this.#fault;
    const id = ++lastId;
    let headers = '';
    if (this.#endpoint.era === 'modern') {
      headers = `mcp-protocol-version: ${MODERN}\r\nmcp-method: ${method}\r\n${name ? `mcp-name: ${name}\r\n` : ''}`;
      members = members ? `${members},${META}` : META;
    }
    const answered = new Promise((resolve) => this.#waiting.set(id, resolve));
    const body = `{"jsonrpc":"2.0","id":${id},"method":"${method}","params":{${members}}}`;
    const start = performance.now();
    const head = await this.#transport.send(body, lane, headers);
    const { message, arrived } = await answered;
    if (this.#fault) throw this.#fault;
    if (!message.result) throw new Error(`${method} failed: ${JSON.stringify(message).slice(0, 300)}`);
    return { result: message.result, head, arrived, elapsed: arrived - start };
  }

  #receive(text, arrived) {
    try {
      const message = JSON.parse(text);
      if (message.method) return void this.#listeners.get(message.method)?.();
      const resolve = this.#waiting.get(message.id);
      if (!this.#waiting.delete(message.id)) throw new Error('This client did not ask for it.');
      resolve({ message, arrived });
    } catch (error) {
      this.#fail(new Error(`Wrong answer: ${text.slice(0, 300)}\n${error.message}`));
    }
  }

  #fail(error) {
    this.#fault ??= error;
    for (const resolve of this.#waiting.values()) resolve({});
    this.#waiting.clear();
  }
}
