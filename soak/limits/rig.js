import { once } from 'node:events';
import { Agent, request } from 'node:http';
import { createInterface } from 'node:readline';
import { encode, HANDSHAKE, MODERN_META } from '../clients/client.js';
import { mirrored } from '../clients/http.js';
import { firstLine, Home, script } from '../home.js';
import { until } from '../until.js';

export const MIB = 2 ** 20;
const TOKEN = 'token-of-the-soak';
const KEPT_ANSWER_LENGTH = 2000;

export const times = (count, make) => Promise.all(Array.from({ length: count }, (_, at) => make(at)));

/** How often each outcome came. */
export function tally(outcomes) {
  return Object.fromEntries(
    [...new Set(outcomes)].map((one) => [one, outcomes.filter((other) => other === one).length]),
  );
}

export const calling = (server, tool, input = {}) => ({
  method: 'tools/call',
  params: { name: `mcp__${server}__${tool}`, arguments: input },
});

/** `ok`, the limit that was passed, or else the code of the error. */
export function outcomeIn(text) {
  const found = /"limit":"(\w+)"/.exec(text) ?? /"code":"(\w+)"/.exec(text) ?? /"code":(-\d+)/.exec(text);
  return found?.[1] ?? 'ok';
}

/** A gateway with the default limits, in front of misbehaving servers and one well-behaved server, `calm`. */
export class Rig {
  home = new Home();
  #agent = new Agent({ keepAlive: true });
  #lastId = 0;

  async open({ servers = {}, rules = [], settings } = {}) {
    const { home } = this;
    const unruly = (options) => [script('server/unruly.js'), JSON.stringify({ folder: home.ledgerFolder, ...options })];
    const entryOf = async (options) =>
      options.isRemote
        ? { url: await firstLine(home.node(unruly(options))) }
        : { command: process.execPath, args: unruly(options) };
    const entries = {};
    for (const [name, options] of Object.entries({ local: {}, calm: {}, ...servers }))
      entries[name] = options.builtin ? options : await entryOf({ name, ...options });
    home.write('env', `GATEWAY_KEY_STORE=file\nMCP_AUTH_TOKEN=${TOKEN}\n`);
    home.write('servers.json', { servers: entries, ...settings });
    home.write('policy.json', { 'mcp::call': [...rules, { action: 'approve' }], 'mcp::read': [{ action: 'approve' }] });
    home.onClose(() => this.#agent.destroy());
    await home.serve();
    for (const name of ['calm', 'local']) await until(`${name} answers`, async () => (await this.call(name)) === 'ok');
  }

  /** The pieces of a request's text. `padding` takes the place of the string "PADDING", and is not copied. */
  pieces(message, { isLegacy, padding }) {
    const id = ++this.#lastId;
    const _meta = { progressToken: id, ...(!isLegacy && MODERN_META) };
    const [head, tail] = encode({ id, ...message, params: { ...message.params, _meta } }).split('"PADDING"');
    return tail ? [head, padding, tail] : [head];
  }

  /** Resolves with the response, unread, or with nothing if the connection closed first. */
  post(message, { session, isLegacy = Boolean(session), padding, headers, path, body } = {}) {
    const all = {
      authorization: `Bearer ${TOKEN}`,
      'content-type': 'application/json',
      accept: 'application/json, text/event-stream',
      ...(session ? { 'mcp-session-id': session } : !isLegacy && mirrored(message)),
      ...headers,
    };
    return new Promise((resolve) => {
      const options = { method: 'POST', agent: this.#agent, headers: all };
      const sent = request(new URL(path ?? '', this.home.url), options, (response) =>
        resolve(response.on('error', () => {})),
      );
      for (const piece of body ? [body] : this.pieces(message, { isLegacy, padding })) sent.write(piece);
      sent.on('error', () => resolve(undefined)).end();
    });
  }

  /** Reads a response to its end, and keeps only the two ends of it. */
  async read(response) {
    let [head, tail, size] = ['', '', 0];
    if (response && !response.destroyed) {
      response.setEncoding('latin1').on('data', (text) => {
        head ||= text.slice(0, KEPT_ANSWER_LENGTH);
        tail = (tail + text.slice(-KEPT_ANSWER_LENGTH)).slice(-KEPT_ANSWER_LENGTH);
        size += text.length;
      });
      await new Promise((resolve) => response.on('close', resolve));
    }
    return { head, size, outcome: response?.complete ? outcomeIn(head + tail) : 'closed' };
  }

  async ask(message, options) {
    return (await this.read(await this.post(message, options))).outcome;
  }

  call(server, tool = 'echo', input, options) {
    return this.ask(calling(server, tool, input), options);
  }

  /** Opens a legacy session, and gives its id or else why not. */
  async session() {
    const response = await this.post(HANDSHAKE, { isLegacy: true });
    const { outcome } = await this.read(response);
    return response?.headers['mcp-session-id'] ?? outcome;
  }

  /** A legacy editor on `gateway stdio`. */
  async link() {
    const child = this.home.command(['stdio']);
    const waiting = new Map();
    const lines = createInterface({ input: child.stdout }).on('line', (line) => {
      const head = line.slice(0, KEPT_ANSWER_LENGTH);
      waiting.get(/^\{"jsonrpc":"2.0","id":(\d+),"(?:result|error)"/.exec(head)?.[1])?.(head);
    });
    const say = (message, padding) => {
      for (const piece of [...this.pieces(message, { isLegacy: true, padding }), '\n']) child.stdin.write(piece);
      return new Promise((resolve) => waiting.set(String(this.#lastId), resolve));
    };
    const closed = once(lines, 'close').then(() => 'closed');
    const ask = (message, padding) => Promise.race([say(message, padding).then(outcomeIn), closed]);
    await ask(HANDSHAKE);
    return { child, lines, say, ask };
  }

  /** How many calls of `hold` are at that server. */
  async held(server, release = false) {
    const { head } = await this.read(await this.post(calling(server, 'held', { release })));
    return Number(/"text":"(\d+)"/.exec(head)?.[1]);
  }
}
