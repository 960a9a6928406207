// What is measured. `start` gives a subject's own processes and the endpoint at which the driver reaches it.
import { once } from 'node:events';
import { startGateway } from './gateway.js';
import { startMcpHub, startMcpProxy, startMyCoolProxy, startOneMcp, startSlopMcp, startSupergateway } from './peers.js';
import { Program, script } from './processes.js';

/** With no relay, the subject has no process to measure. The server's CPU is left out, as for every subject. */
function startDirect({ servers: { echo }, home }) {
  if (echo.url) return { programs: [], endpoint: { transport: 'http', url: echo.url } };
  const { child } = new Program(echo.args, home);
  return { programs: [], endpoint: { transport: 'stdio', child } };
}

async function startBare({ servers: { echo }, home }, transport) {
  const program = new Program([script('bare-relay.js'), transport, ...(echo.args ?? [echo.url])], home);
  const address = transport === 'stdio' ? { child: program.child } : { url: await program.firstLine() };
  return { programs: [program], endpoint: { transport, ...address } };
}

async function startBareLink({ servers: { echo }, home }) {
  const relay = new Program([script('bare-relay.js'), 'socket', ...echo.args], home);
  const link = new Program([script('bare-link.js'), await relay.firstLine()], home);
  return { programs: [relay, link], endpoint: { transport: 'stdio', child: link.child } };
}

/** The least that any program in Node costs an editor: the time of `node -e ""`, and the memory of an idle `node`. */
function startNode({ home }) {
  async function openWindow() {
    const empty = new Program(['-e', ''], home);
    await once(empty.child, 'exit');
    const elapsed = performance.now() - empty.startedAt;
    return { elapsed, program: new Program(['-e', 'process.stdin.resume()'], home) };
  }
  return { programs: [], openWindow };
}

const subject = (product, name, start, mode) => ({ product, name, start: (setup) => start(setup, mode) });

export const SUBJECTS = {
  direct: subject('direct', 'The server directly', startDirect),
  node: subject('node', 'Node, doing nothing', startNode),
  bare: subject('bare', 'Bare relay', startBare, 'http'),
  'bare-stdio': subject('bare', 'Bare relay', startBare, 'stdio'),
  'bare-link': subject('bare', 'Bare relay, behind a bare link', startBareLink),
  legacy: subject('gateway', 'Gateway, legacy client', startGateway, 'legacy'),
  modern: subject('gateway', 'Gateway, modern client', startGateway, 'modern'),
  link: subject('gateway', 'Gateway, through the link', startGateway, 'link'),
  standalone: subject('gateway', 'Gateway, standalone', startGateway, 'standalone'),
  '1mcp-http': subject('1mcp', '1MCP, Streamable HTTP', startOneMcp, 'http'),
  '1mcp-stdio': subject('1mcp', '1MCP, standalone', startOneMcp, 'stdio'),
  '1mcp-proxy': subject('1mcp', '1MCP, through its proxy', startOneMcp, 'proxy'),
  'mcp-hub': subject('mcp-hub', 'mcp-hub, HTTP+SSE', startMcpHub),
  'mcp-proxy-http': subject('mcp-proxy', 'mcp-proxy, Streamable HTTP', startMcpProxy, 'http'),
  'mcp-proxy-sse': subject('mcp-proxy', 'mcp-proxy, HTTP+SSE', startMcpProxy, 'sse'),
  'my-cool-proxy-stdio': subject('my-cool-proxy', 'my-cool-proxy', startMyCoolProxy, 'stdio'),
  'my-cool-proxy-http': subject('my-cool-proxy', 'my-cool-proxy, Streamable HTTP', startMyCoolProxy, 'http'),
  'slop-mcp-stdio': subject('slop-mcp', 'slop-mcp', startSlopMcp, 'stdio'),
  'slop-mcp-http': subject('slop-mcp', 'slop-mcp, HTTP+SSE', startSlopMcp, 'sse'),
  'supergateway-http': subject('supergateway', 'supergateway, Streamable HTTP', startSupergateway, 'http'),
  'supergateway-sse': subject('supergateway', 'supergateway, HTTP+SSE', startSupergateway, 'sse'),
};

export const PRODUCTS = [...new Set(Object.values(SUBJECTS).map(({ product }) => product))];
