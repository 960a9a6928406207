// `npm run bench:search -- FILE...`: recall on labelled queries, time over 10,000 tools, and tokens at 500.
// A file is { tools: [{ server, tool, description }], queries: [{ query, relevant: ["server:tool"] }] }.
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { countTokens } from 'gpt-tokenizer';

const script = (path) => fileURLToPath(new URL(path, import.meta.url));

async function connect(args, env) {
  const client = new Client({ name: 'bench', version: '1' });
  await client.connect(
    new StdioClientTransport({ command: process.execPath, args, env, cwd: tmpdir(), stderr: 'ignore' }),
  );
  return client;
}

/** Runs `work` with a client of a real gateway in front of these tools, given by server. */
async function withGateway(toolsByServer, expose, work) {
  const home = mkdtempSync(join(tmpdir(), 'gateway-bench-'));
  const servers = {};
  for (const [server, tools] of toolsByServer) {
    writeFileSync(join(home, `${server}.tools`), JSON.stringify(tools));
    servers[server] = { command: process.execPath, args: [script('catalog-server.js'), join(home, `${server}.tools`)] };
  }
  writeFileSync(join(home, 'servers.json'), JSON.stringify({ servers, expose, limits: { discoveryWait: '2m' } }));
  const client = await connect([script('../dist/gateway.js'), 'stdio', '--standalone'], { GATEWAY_HOME: home });
  const search = (query, limit) => client.callTool({ name: 'mcp__gateway__search_tools', arguments: { query, limit } });
  try {
    return await work(client, search);
  } finally {
    await client.close();
    rmSync(home, { recursive: true, force: true });
  }
}

function byServer(rows) {
  const servers = new Map(rows.map(({ server }) => [server, []]));
  for (const { server, tool, description } of rows)
    servers.get(server).push({ name: tool, description, inputSchema: { type: 'object' } });
  return servers;
}

const mean = (values) => (values.reduce((sum, value) => sum + value, 0) / values.length).toFixed(3);

/** Ranking is tuned on the first, third and other odd queries of a file. The even ones are held out. */
function recall({ tools, queries }) {
  return withGateway(byServer(tools), 'search', async (_client, search) => {
    const topFive = async (query) =>
      (await search(query, 5)).structuredContent.tools.map(({ server, tool }) => `${server}:${tool}`);
    const recalls = [];
    for (const { query, relevant } of queries) {
      const found = await topFive(query);
      recalls.push(relevant.filter((wanted) => found.includes(wanted)).length / relevant.length);
    }
    const half = (list, start) => list.filter((_item, at) => at % 2 === start);
    // Three held-out queries are joined into one. A step counts if any of its tools is found.
    const [heldOut, stepRecalls] = [half(queries, 1), []];
    for (let at = 0; at < Math.min(heldOut.length, 300); at++) {
      const steps = [0, 7, 15].map((ahead) => heldOut[(at + ahead) % heldOut.length]);
      const found = await topFive(steps.map(({ query }) => query).join(', then '));
      stepRecalls.push(...steps.map(({ relevant }) => Number(relevant.some((wanted) => found.includes(wanted)))));
    }
    return `held out ${mean(half(recalls, 1))}, tuning half ${mean(half(recalls, 0))}, all ${mean(recalls)}, three steps ${mean(stepRecalls)}`;
  });
}

/** Each tool joins the names and the descriptions of two real ones, so that no two are alike. */
function searchTimes(sets) {
  const [pool, queries] = [sets.flatMap(({ tools }) => tools), sets.flatMap((set) => set.queries.slice(0, 250))];
  const rows = Array.from({ length: 10_000 }, (_, at) => {
    const [first, second] = [pool[at % pool.length], pool[(at * 7 + Math.floor(at / pool.length)) % pool.length]];
    return {
      server: `server${at % 20}`,
      tool: `${first.tool}_${second.tool}_${at}`,
      description: `${first.description} ${second.description}`,
    };
  });
  return withGateway(byServer(rows), 'search', async (client, search) => {
    await client.listTools();
    const times = [];
    for (const { query } of queries) {
      const start = performance.now();
      await search(query, 10);
      times.push(performance.now() - start);
    }
    const [first] = times;
    times.sort((a, b) => a - b);
    return { first, median: times[times.length >> 1], p99: times[Math.floor(times.length * 0.99)] };
  });
}

/** The definitions are those of the official servers, schemas and all, repeated under other servers' names. */
async function tokens() {
  const real = [];
  for (const name of ['filesystem', 'memory', 'everything']) {
    const client = await connect([
      script(`../node_modules/@modelcontextprotocol/server-${name}/dist/index.js`),
      ...(name === 'filesystem' ? [tmpdir()] : []),
    ]);
    real.push(...(await client.listTools()).tools);
    await client.close();
  }
  const servers = new Map(
    Array.from({ length: 20 }, (_, at) => [
      `server${at}`,
      Array.from({ length: 25 }, (_, each) => real[(at * 25 + each) % real.length]),
    ]),
  );
  const count = (value) => countTokens(JSON.stringify(value));
  const full = await withGateway(servers, 'all', async (client) => count((await client.listTools()).tools));
  const lean = await withGateway(
    servers,
    'search',
    async (client, search) => count((await client.listTools()).tools) + count(await search('read a text file')),
  );
  return { full, lean };
}

const files = process.argv.slice(2);
if (files.length === 0) throw new Error('Give the path of at least one file of labelled queries.');
const sets = files.map((file) => JSON.parse(readFileSync(file, 'utf8')));
for (const [at, set] of sets.entries()) {
  console.log(
    `Recall@5 on ${basename(files[at])} (${set.tools.length} tools, ${set.queries.length} queries): ${await recall(set)}`,
  );
}
const { first, median, p99 } = await searchTimes(sets);
console.log(
  `A search over 10,000 tools, round trip: median ${median.toFixed(1)} ms, p99 ${p99.toFixed(1)} ms; the first, which builds the index, ${first.toFixed(0)} ms`,
);
const { full, lean } = await tokens();
console.log(
  `Tokens at 500 tools: ${full} for the full list, ${lean} for the short list and one search, ${(100 - (100 * lean) / full).toFixed(1)}% fewer`,
);
