// A hand-written stdio server that starts quickly and keeps a ledger of what reaches it. Its one argument is JSON:
//   ledger     a file that gains a line for each start and each message received
//   era        "legacy" (default) or "modern"
//   tools      its tools, as names or definitions; or `toolsFile`, a JSON file of them that is read at each list
//   pageSize   how many tools a page holds
//   extend     a module whose default export is given the server below, to add behaviour or faults
// Any tool answers with its name, arguments and process id, unless `server.tools` has a function of that name.
import { appendFileSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import { eachLine } from './lines.js';

const options = JSON.parse(process.argv[2] ?? '{}');
const isModern = options.era === 'modern';
const capabilities = { tools: { listChanged: true } };

function definitions() {
  const tools = options.toolsFile
    ? JSON.parse(readFileSync(options.toolsFile, 'utf8'))
    : (options.tools ?? Object.keys(server.tools));
  return tools.map((tool) =>
    typeof tool === 'string' ? { name: tool, description: `The ${tool} tool.`, inputSchema: { type: 'object' } } : tool,
  );
}

const server = {
  options,
  capabilities,
  record: (event) =>
    options.ledger && appendFileSync(options.ledger, `${JSON.stringify({ pid: process.pid, ...event })}\n`),
  /** Text is written as it is. */
  send: (message) =>
    process.stdout.write(`${typeof message === 'string' ? message : JSON.stringify({ jsonrpc: '2.0', ...message })}\n`),
  text: (text) => ({ content: [{ type: 'text', text }] }),
  /** Each returns a result, or nothing to leave the request unanswered. */
  tools: {
    echo: ({ text }) => server.text(String(text)),
    pid: () => server.text(String(process.pid)),
    sleep: ({ ms }) => sleep(ms, server.text(String(process.pid))),
    hang: () => undefined,
    crash: ({ code = 3, stderr = 'Something broke.', variables = [] }) =>
      void process.stderr.write(`${[stderr, ...variables.map((name) => process.env[name])].join(' ')}\n`, () =>
        process.exit(code),
      ),
  },
  methods: {
    ...(isModern
      ? {
          'server/discover': () => ({ supportedVersions: ['2026-07-28'], capabilities }),
          'subscriptions/listen': acknowledge,
        }
      : {
          initialize: ({ protocolVersion }) => ({
            protocolVersion,
            capabilities,
            serverInfo: { name: 'fake', version: '1' },
          }),
          ping: () => ({}),
        }),
    'tools/list': ({ cursor = '0' }) => {
      const [tools, end] = [definitions(), Number(cursor) + (options.pageSize ?? Infinity)];
      return { tools: tools.slice(Number(cursor), end), nextCursor: end < tools.length ? String(end) : undefined };
    },
    'tools/call': ({ name, arguments: args }, request) =>
      Object.hasOwn(server.tools, name)
        ? server.tools[name](args ?? {}, request)
        : server.text(JSON.stringify({ name, args, pid: process.pid })),
  },
  /** Takes notifications and responses. */
  onOther: () => {},
};

function acknowledge({ notifications }, { id }) {
  const _meta = { 'io.modelcontextprotocol/subscriptionId': id };
  server.send({ method: 'notifications/subscriptions/acknowledged', params: { notifications, _meta } });
}

async function receive(line) {
  server.record({ kind: 'received', line });
  const message = { ...JSON.parse(line), line };
  const { id, method, params = {} } = message;
  if (id === undefined || method === undefined) return server.onOther(message);
  if (!server.methods[method]) return server.send({ id, error: { code: -32601, message: 'Method not found' } });
  const result = await server.methods[method](params, message);
  if (result) server.send({ id, result: isModern ? { resultType: 'complete', ...result } : result });
}

server.record({ kind: 'start' });
if (options.extend) await (await import(pathToFileURL(options.extend).href)).default(server);
eachLine(process.stdin, (line) => void receive(line));
