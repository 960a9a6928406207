// The baseline: a minimal relay. It parses, swaps the id and prints, with no checks of any kind.
// Usage: bare-relay.js (http | stdio | socket) (URL | ARGUMENTS OF NODE…)
import { spawn } from 'node:child_process';
import { Agent, createServer, request as httpRequest } from 'node:http';
import { createServer as createSocketServer } from 'node:net';
import { splitLines, textOf } from './lines.js';

const [front, ...upstream] = process.argv.slice(2);
const waiting = new Map();
let nextId = 0;

const headersFor = (text) => ({ 'content-type': 'application/json', 'content-length': Buffer.byteLength(text) });

function readBody(stream, onBody) {
  const pieces = [];
  stream.on('data', (chunk) => pieces.push(chunk)).on('end', () => onBody(pieces));
}

function toLocal() {
  const server = spawn(process.execPath, upstream, { stdio: ['pipe', 'pipe', 'inherit'] });
  server.stdout.on('data', splitLines(onAnswer));
  return (text) => server.stdin.write(`${text}\n`);
}

function toRemote() {
  const { hostname, port, pathname: path } = new URL(upstream[0]);
  const agent = new Agent({ keepAlive: true });
  return (text) =>
    httpRequest({ hostname, port, path, agent, method: 'POST', headers: headersFor(text) }, (response) =>
      readBody(response, onAnswer),
    ).end(text);
}

const send = upstream[0].startsWith('http://') ? toRemote() : toLocal();

function onRequest(pieces, reply) {
  const message = JSON.parse(textOf(pieces));
  waiting.set(nextId, { id: message.id, reply });
  message.id = nextId++;
  send(JSON.stringify(message));
}

function onAnswer(pieces) {
  const message = JSON.parse(textOf(pieces));
  const { id, reply } = waiting.get(message.id);
  waiting.delete(message.id);
  message.id = id;
  reply(JSON.stringify(message));
}

function serveLines(input, output) {
  const feed = splitLines((pieces) => onRequest(pieces, (text) => output.write(`${text}\n`)));
  input.on('data', feed).on('end', () => process.exit());
}

if (front === 'stdio') {
  serveLines(process.stdin, process.stdout);
} else if (front === 'socket') {
  const path = process.platform === 'win32' ? `\\\\.\\pipe\\bare-relay-${process.pid}` : 'relay.sock';
  createSocketServer((socket) => serveLines(socket, socket)).listen(path, () => console.log(path));
} else {
  const relay = createServer({ keepAliveTimeout: 120_000 }, (request, response) =>
    readBody(request, (pieces) => onRequest(pieces, (text) => response.writeHead(200, headersFor(text)).end(text))),
  );
  relay.listen(0, '127.0.0.1', () => console.log(`http://127.0.0.1:${relay.address().port}/mcp`));
}
