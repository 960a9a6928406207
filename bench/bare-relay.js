// The yardstick: the least that a relay can do. It parses, swaps the id and prints, with no checks of any kind.
import { spawn } from 'node:child_process';
import { createServer } from 'node:http';

const server = spawn(process.execPath, [process.argv[2]], { stdio: ['pipe', 'pipe', 'inherit'] });
const waiting = new Map();
let nextId = 0;

let chunks = [];
server.stdout.on('data', (chunk) => {
  let start = 0;
  for (let end = chunk.indexOf(10); end >= 0; end = chunk.indexOf(10, start)) {
    const message = JSON.parse(
      chunks.length > 0
        ? Buffer.concat([...chunks, chunk.subarray(start, end)]).toString()
        : chunk.toString('utf8', start, end),
    );
    [chunks, start] = [[], end + 1];
    const { id, response } = waiting.get(message.id);
    waiting.delete(message.id);
    message.id = id;
    const text = JSON.stringify(message);
    response
      .writeHead(200, { 'content-type': 'application/json', 'content-length': Buffer.byteLength(text) })
      .end(text);
  }
  if (start < chunk.length) chunks.push(chunk.subarray(start));
});

const relay = createServer({ keepAliveTimeout: 120_000 }, (request, response) => {
  let body = '';
  request.setEncoding('utf8').on('data', (chunk) => (body += chunk));
  request.on('end', () => {
    const message = JSON.parse(body);
    waiting.set(nextId, { id: message.id, response });
    message.id = nextId++;
    server.stdin.write(`${JSON.stringify(message)}\n`);
  });
});
relay.listen(0, '127.0.0.1', () => console.log(`http://127.0.0.1:${relay.address().port}/mcp`));
