import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { json } from 'node:stream/consumers';

/** Listens on loopback until the sandbox closes. Resolves with the port. */
export async function listen(box, server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  box.onClose(() => {
    server.close();
    server.closeAllConnections();
  });
  return server.address().port;
}

/**
 * A legacy Streamable HTTP server inside the test, with one tool, `run`. It keeps every request in `seen`. Clear
 * `sessions` to restart it, and set `intercept` to answer in its place by returning true.
 */
export async function scriptedRemote(box, { tls, unknownSession = [404, 'Session not found'] } = {}) {
  const remote = {
    sessions: new Set(),
    seen: [],
    ran: [],
    intercept: undefined,
    count: (method) => remote.seen.filter((request) => request.method === method).length,
  };
  const handle = async (request, response) => {
    const { id, method = request.method, params } = request.method === 'POST' ? await json(request) : {};
    remote.seen.push({ method, headers: request.headers, url: request.url });
    if (remote.intercept?.({ id, method, params }, response, request)) return;
    const answer = (status, body, headers) =>
      response
        .writeHead(status, { 'content-type': 'application/json', ...headers })
        .end(JSON.stringify({ jsonrpc: '2.0', id, ...body }));
    if (method === 'initialize') {
      const session = randomUUID();
      remote.sessions.add(session);
      const result = { protocolVersion: params.protocolVersion, capabilities: { tools: {} } };
      return answer(200, { result }, { 'mcp-session-id': session });
    }
    if (method === 'GET') return response.writeHead(405).end();
    const session = request.headers['mcp-session-id'];
    const [status, message] = unknownSession;
    if (!remote.sessions.has(session)) return answer(status, { id: null, error: { code: -32000, message } });
    if (method === 'DELETE') remote.sessions.delete(session);
    if (id === undefined) return response.writeHead(202).end();
    if (method === 'tools/list')
      return answer(200, { result: { tools: [{ name: 'run', inputSchema: { type: 'object' } }] } });
    if (method === 'tools/call') remote.ran.push(params.arguments);
    answer(200, { result: { content: [{ type: 'text', text: 'ran' }] } });
  };
  const port = await listen(box, tls ? createTlsServer(tls, handle) : createServer(handle));
  return Object.assign(remote, { port, url: `${tls ? 'https' : 'http'}://127.0.0.1:${port}/mcp` });
}
