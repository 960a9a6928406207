// A client on raw sockets, light enough not to be the bottleneck. It checks every answer.
import { once } from 'node:events';
import { connect } from 'node:net';

const META =
  '"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}';

/** One keep-alive connection with one request at a time. Answers must have a Content-Length. */
class Connection {
  #socket;
  #chunks = [];
  #size = 0;
  #head;
  #pending;

  static async open(url) {
    const connection = new Connection();
    connection.#socket = connect({ host: url.hostname, port: url.port, noDelay: true });
    connection.#socket.on('data', (chunk) => connection.#read(chunk));
    await once(connection.#socket, 'connect');
    connection.#socket
      .on('error', () => {})
      .on('close', () => connection.#pending?.reject(new Error('The connection closed.')));
    return connection;
  }

  post(head, body) {
    return new Promise((resolve, reject) => {
      this.#pending = { resolve, reject };
      this.#socket.write(`${head}content-length: ${body.length}\r\n\r\n${body}`, 'latin1');
    });
  }

  close() {
    this.#socket.destroy();
  }

  #read(chunk) {
    this.#chunks.push(chunk);
    this.#size += chunk.length;
    if (!this.#head) {
      const start = chunk.indexOf('\r\n\r\n') + 4;
      const text = chunk.toString('latin1', 0, start);
      const length = /content-length: (\d+)/i.exec(text)?.[1];
      if (length === undefined) return this.#pending.reject(new Error(`An answer has no length:\n${text}`));
      this.#head = { text, start, end: start + Number(length) };
    }
    if (this.#size < this.#head.end) return;
    const { text, start } = this.#head;
    const whole = this.#chunks.length === 1 ? chunk : Buffer.concat(this.#chunks);
    [this.#chunks, this.#size, this.#head] = [[], 0, undefined];
    this.#pending.resolve({ head: text, body: whole.subarray(start) });
  }
}

let nextId = 0;

/** A client of a subject: `{ url, token, era, prefix }`. The era "none" sends a bare call. */
export async function openClient({ url: address, token, era, prefix = '' }) {
  const url = new URL(address);
  const connection = await Connection.open(url);
  let head = `POST ${url.pathname} HTTP/1.1\r\nhost: ${url.host}\r\nauthorization: Bearer ${token}\r\n`;
  head += 'content-type: application/json\r\naccept: application/json, text/event-stream\r\n';
  if (era === 'legacy') {
    const params = { protocolVersion: '2025-11-25', capabilities: {}, clientInfo: { name: 'bench', version: '1' } };
    const answer = await connection.post(head, JSON.stringify({ jsonrpc: '2.0', id: 0, method: 'initialize', params }));
    head += `mcp-protocol-version: 2025-11-25\r\nmcp-session-id: ${/mcp-session-id: (\S+)/i.exec(answer.head)[1]}\r\n`;
  }
  const send = (id, tool, args) => {
    const name = prefix + tool;
    const mirrored =
      era === 'modern' ? `mcp-protocol-version: 2026-07-28\r\nmcp-method: tools/call\r\nmcp-name: ${name}\r\n` : '';
    const params = `{"name":"${name}","arguments":${args}${era === 'modern' ? `,${META}` : ''}}`;
    return connection.post(head + mirrored, `{"jsonrpc":"2.0","id":${id},"method":"tools/call","params":${params}}`);
  };
  const check = (body, id, isRight) => {
    const answer = JSON.parse(body.toString());
    if (answer.id !== id || !isRight(answer.result?.content?.[0]?.text))
      throw new Error(`Wrong answer: ${body.toString('utf8', 0, 500)}`);
  };
  return {
    close: () => connection.close(),
    async echo() {
      const id = ++nextId;
      const { body } = await send(id, 'echo', `{"text":"call ${id}"}`);
      check(body, id, (text) => text === `call ${id}`);
    },
    /** Resolves with the milliseconds until the last byte. */
    async large(bytes) {
      const [id, start] = [++nextId, performance.now()];
      const { body } = await send(id, 'large', `{"bytes":${bytes}}`);
      const elapsed = performance.now() - start;
      check(body, id, (text) => text?.length === bytes);
      return elapsed;
    },
  };
}
