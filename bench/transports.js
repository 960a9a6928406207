// The ways in which the driver reaches a subject. Each passes the text of every message that it gets to `receive`, with
// the time of its last byte. A lane carries one request at a time, and over HTTP is a connection of its own.
import { Connection } from './connection.js';
import { splitLines, textOf } from './lines.js';

function readEvents(onData) {
  return splitLines((pieces) => {
    const arrived = performance.now();
    const line = textOf(pieces);
    if (line.startsWith('data:') && line.length > 'data: '.length) onData(line.slice('data:'.length), arrived);
  });
}

function stdio({ child }, { receive, fail }) {
  const feed = splitLines((pieces) => {
    const arrived = performance.now();
    receive(textOf(pieces), arrived);
  });
  child.stdout.on('data', feed).on('close', () => fail(new Error('The subject closed its output.')));
  return { send: (body) => void child.stdin.write(`${body}\n`, 'latin1'), close: () => child.stdin.end() };
}

class Http {
  #url;
  #listener;
  #lanes = [];
  #stream;
  #postTo;
  #headers;

  constructor({ url, token }, listener) {
    this.#url = new URL(url);
    this.#listener = listener;
    this.#postTo = this.#url.pathname;
    this.#headers = `host: ${this.#url.host}\r\nauthorization: Bearer ${token}\r\naccept: application/json, text/event-stream\r\n`;
    this.#stream = new Connection(this.#url);
  }

  /** Resolves with the head of the response, once all of that has come. */
  async send(body, lane, headers = '') {
    const start = `POST ${this.#postTo} HTTP/1.1\r\n${this.#headers}${headers}content-type: application/json\r\n`;
    const pieces = [];
    const head = await (this.#lanes[lane] ??= new Connection(this.#url)).request(
      `${start}content-length: ${body.length}\r\n\r\n${body}`,
      (text) =>
        text.includes('text/event-stream') ? readEvents(this.#listener.receive) : (piece) => pieces.push(piece),
    );
    const arrived = performance.now();
    if (head.startsWith('HTTP/1.1 202')) return head;
    if (!head.startsWith('HTTP/1.1 200')) throw new Error(`${head.split('\r')[0]}: ${textOf(pieces).slice(0, 300)}`);
    if (pieces.length > 0) this.#listener.receive(textOf(pieces), arrived);
    return head;
  }

  /** Streamable HTTP: takes up the session that a response opened, and holds its stream as the official clients do. */
  join(head, version) {
    const session = /\nmcp-session-id: (\S+)/i.exec(head)?.[1];
    this.#headers += `mcp-protocol-version: ${version}\r\n`;
    if (!session) return;
    this.#headers += `mcp-session-id: ${session}\r\n`;
    this.#listen(this.#listener.receive).catch((error) => this.#listener.fail(error));
  }

  /** HTTP+SSE: the stream's first event says where to post, and the answers follow it. */
  openStream() {
    return new Promise((resolve, reject) => {
      let onData = (path) => {
        this.#postTo = path.trim();
        onData = this.#listener.receive;
        resolve(this);
      };
      this.#listen((data, arrived) => onData(data, arrived)).catch((error) => {
        this.close();
        reject(error);
        this.#listener.fail(error);
      });
    });
  }

  close() {
    for (const connection of [this.#stream, ...this.#lanes]) connection?.close();
  }

  async #listen(onData) {
    const head = await this.#stream.request(`GET ${this.#url.pathname} HTTP/1.1\r\n${this.#headers}\r\n`, () =>
      readEvents(onData),
    );
    throw new Error(`The event stream ended: ${head.split('\r')[0]}`);
  }
}

export const TRANSPORTS = {
  stdio,
  http: (endpoint, listener) => new Http(endpoint, listener),
  sse: (endpoint, listener) => new Http(endpoint, listener).openStream(),
};
