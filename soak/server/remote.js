// A ledger server on loopback HTTP, which prints its URL. Its one argument is JSON. With an `issuer` it asks that
// about each token. SIGUSR2 makes it drop every connection.
import { randomUUID } from 'node:crypto';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { ledgerServer } from './tools.js';

const options = JSON.parse(process.argv[2]);
const { era, issuer, port = 0 } = options;
const receive = ledgerServer(options);
const sessions = new Set();
const url = () => `http://127.0.0.1:${server.address().port}/mcp`;

async function isActive(authorization = '') {
  const query = new URLSearchParams({ token: authorization.replace('Bearer ', '') }).toString();
  return (await (await fetch(`${issuer}/introspect?${query}`)).json()).active;
}

async function handle(request, response) {
  const { method, headers } = request;
  const sendJson = (text) => response.writeHead(200, { 'content-type': 'application/json' }).end(text);
  if (request.url.startsWith('/.well-known/oauth-protected-resource'))
    return sendJson(JSON.stringify({ resource: url(), authorization_servers: [issuer] }));
  if (method === 'DELETE') sessions.delete(headers['mcp-session-id']);
  if (method !== 'POST') return response.writeHead(method === 'DELETE' ? 200 : 405).end();
  const message = await json(request);
  if (issuer && !(await isActive(headers.authorization)))
    return response.writeHead(401, { 'www-authenticate': 'Bearer error="invalid_token"' }).end();

  if (era === 'legacy' && message.method === 'initialize') {
    const session = randomUUID();
    sessions.add(session);
    response.setHeader('mcp-session-id', session);
  } else if (era === 'legacy' && !sessions.has(headers['mcp-session-id'])) {
    return response.writeHead(headers['mcp-session-id'] ? 404 : 400).end();
  }
  const isRequest = message.id !== undefined && message.method !== undefined;
  const streams = ['steps', 'ask'].includes(message.params?.name);
  if (streams) response.writeHead(200, { 'content-type': 'text/event-stream' });
  await receive(message, streams ? (text) => response.write(`data: ${text}\n\n`) : sendJson);
  return (isRequest ? response : response.writeHead(202)).end();
}

// A connection that the server closed for idleness, just as a call was sent on it, would be a fault that nobody planned.
const server = createServer({ keepAliveTimeout: 120_000 }, (request, response) => {
  handle(request, response).catch(() => response.destroy());
});
server.listen(port, '127.0.0.1', () => console.log(url()));
process.on('SIGUSR2', () => server.closeAllConnections());
process.stdin.on('close', () => process.exit()).resume();
