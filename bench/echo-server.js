// A stdio server that answers at once, so that what is measured is whatever stands in front of it.
const tools = ['echo', 'large'].map((name) => ({ name, description: name, inputSchema: { type: 'object' } }));
const large = new Map();

function largeResult(bytes) {
  const line = 'A line of a file, with "quotes" and a path in it: src/example.ts\n';
  if (!large.has(bytes))
    large.set(bytes, JSON.stringify({ content: [{ type: 'text', text: ''.padEnd(bytes, line) }] }));
  return large.get(bytes);
}

function resultOf({ method, params }) {
  if (method === 'tools/call' && params.name.endsWith('large')) return largeResult(params.arguments.bytes);
  if (method === 'tools/call') return JSON.stringify({ content: [{ type: 'text', text: params.arguments.text }] });
  if (method === 'tools/list') return JSON.stringify({ tools });
  if (method !== 'initialize') return undefined;
  return JSON.stringify({
    protocolVersion: params.protocolVersion,
    capabilities: { tools: {} },
    serverInfo: { name: 'echo', version: '1' },
  });
}

let partial = '';
process.stdin.setEncoding('utf8').on('data', (chunk) => {
  const lines = (partial + chunk).split('\n');
  partial = lines.pop();
  let output = '';
  for (const message of lines.map((line) => JSON.parse(line))) {
    if (message.id === undefined) continue;
    const result = resultOf(message);
    const body = result ? `"result":${result}` : '"error":{"code":-32601,"message":"Method not found"}';
    output += `{"jsonrpc":"2.0","id":${JSON.stringify(message.id)},${body}}\n`;
  }
  if (output) process.stdout.write(output);
});
