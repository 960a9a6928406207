// HTTP hosting for the SDK test servers and the conformance fixture: loopback only, with the URL on stdout.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { localhostHostValidation, localhostOriginValidation } from '@modelcontextprotocol/node';

export async function listenOnLoopback(handle, { port = 0, path = '/mcp' } = {}) {
  const guards = [localhostHostValidation(), localhostOriginValidation()];
  const listener = createServer(async (request, response) => {
    if (!guards.every((allows) => allows(request, response))) return;
    try {
      await handle(request, response);
    } catch (error) {
      console.error(error);
      if (!response.headersSent) response.writeHead(500);
      response.end();
    }
  });
  await once(listener.listen(Number(port), '127.0.0.1'), 'listening');
  console.log(`http://127.0.0.1:${listener.address().port}${path}`);
}

export function refuseUnknownSession(response) {
  response.writeHead(404, { 'content-type': 'application/json' });
  response.end(JSON.stringify({ jsonrpc: '2.0', id: null, error: { code: -32001, message: 'Session not found' } }));
}

/** Legacy Streamable HTTP with one server a session. `Transport` is the Node transport class of either SDK. */
export function sessionHandler(Transport, buildServer) {
  const sessions = new Map();
  return async (request, response) => {
    const id = request.headers['mcp-session-id'];
    if (id !== undefined) {
      if (!sessions.has(id)) return refuseUnknownSession(response);
      return sessions.get(id).handleRequest(request, response);
    }
    const transport = new Transport({
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (created) => sessions.set(created, transport),
      onsessionclosed: (closed) => sessions.delete(closed),
    });
    const server = buildServer();
    await server.connect(transport);
    await transport.handleRequest(request, response);
    if (transport.sessionId === undefined) await server.close();
  };
}
