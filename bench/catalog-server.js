// A stdio server that only lists the tools in a JSON file.
import { readFileSync } from 'node:fs';
import { createInterface } from 'node:readline';

const results = {
  initialize: {
    protocolVersion: '2025-11-25',
    capabilities: { tools: {} },
    serverInfo: { name: 'catalog', version: '1' },
  },
  'tools/list': { tools: JSON.parse(readFileSync(process.argv[2], 'utf8')) },
};

createInterface({ input: process.stdin }).on('line', (line) => {
  const { id, method } = JSON.parse(line);
  const body = results[method] ? { result: results[method] } : { error: { code: -32601, message: 'Method not found' } };
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: '2.0', id, ...body }));
});
