// The tables that a run makes. `--only` takes a table's id, or the part of it before a hyphen.
import { editorWindow, idleCpu, large, latency, load, payloads, resident, restart } from './measures.js';
import { SUBJECTS } from './subjects.js';

const row = (subject, setup, id = subject, name = SUBJECTS[subject].name) => ({ id, name, subject, setup });
const rows = (subjects, setup) => subjects.map((subject) => row(subject, setup));

const OVER_HTTP = [
  'direct',
  'bare',
  'legacy',
  'modern',
  '1mcp-http',
  'mcp-hub',
  'mcp-proxy-http',
  'mcp-proxy-sse',
  'my-cool-proxy-http',
  'slop-mcp-http',
  'supergateway-http',
  'supergateway-sse',
];
// my-cool-proxy starts a server for each session. supergateway either does too, or sends every answer to every session.
const FOR_MANY = ['bare', 'legacy', 'modern', '1mcp-http', 'mcp-hub', 'mcp-proxy-sse', 'slop-mcp-http'];

const CATALOG = { servers: 30, tools: 50 };
const BASE = { ...CATALOG, clients: 100, lanes: 1 };
const scaled = (base) => [
  row('legacy', base, 'base', '1,500 tools, 200 rules'),
  row('legacy', { ...base, tools: 500 }, 'tools', '15,000 tools'),
  row('legacy', { ...base, rules: 2000 }, 'rules', '2,000 rules'),
];

/**
 * An entrant is started before the first round, unless its table `restarts` it in each. Entrants take turns, unless
 * the table `isConcurrent`.
 */
export const TABLES = [
  {
    id: 'http',
    title: 'Calls over HTTP',
    rows: rows(OVER_HTTP),
    baseline: 'bare',
    measures: [load, latency],
    columns: ['rate', 'p50', 'cpu', 'driver'],
  },
  {
    id: 'large',
    title: 'Large results',
    rows: rows(OVER_HTTP),
    baseline: 'bare',
    measures: [large],
    columns: ['large'],
  },
  {
    id: 'stdio',
    title: 'Calls over stdio',
    rows: rows([
      'direct',
      'bare-stdio',
      'bare-link',
      'link',
      'standalone',
      '1mcp-proxy',
      '1mcp-stdio',
      'my-cool-proxy-stdio',
      'slop-mcp-stdio',
    ]),
    baseline: 'bare-stdio',
    measures: [load, latency, large],
    columns: ['rate', 'p50', 'cpu', 'large'],
  },
  {
    id: 'editor',
    title: 'One more editor window, with 30 servers of 50 tools',
    rows: rows(['node', 'link', '1mcp-proxy', 'my-cool-proxy-stdio', 'slop-mcp-stdio'], CATALOG),
    baseline: 'node',
    measures: [editorWindow],
    columns: ['launch', 'window', 'processes'],
  },
  {
    id: 'remote',
    title: 'A remote server',
    rows: rows(['direct', 'bare', 'legacy', '1mcp-http', 'mcp-hub'], { isRemote: true }),
    baseline: 'bare',
    measures: [load, latency, large],
    columns: ['rate', 'p50', 'cpu', 'large'],
  },
  {
    id: 'clients',
    title: '1,000 clients',
    rows: rows(FOR_MANY, { clients: 1000, lanes: 1 }),
    baseline: 'bare',
    measures: [load, latency, resident],
    columns: ['rate', 'p50', 'cpu', 'rss'],
  },
  {
    id: 'start',
    title: 'A second start with 30 servers of 50 tools, and idle memory',
    rows: rows(['legacy', '1mcp-http', 'mcp-hub'], CATALOG),
    baseline: 'mcp-hub',
    restarts: true,
    measures: [restart(1000)],
    columns: ['start', 'list', 'children', 'rss', 'pss'],
  },
  {
    id: 'idle',
    title: 'Idle, with 30 connected servers',
    rows: rows(['legacy', 'link', '1mcp-http', 'mcp-hub'], { ...CATALOG, entry: { idleTimeout: '1h' } }),
    maxRounds: 5,
    isConcurrent: true,
    measures: [idleCpu],
    columns: ['idle', 'linkIdle', 'running'],
  },
  {
    id: 'scaling-calls',
    title: 'Scaling: calls from 100 clients',
    rows: [...scaled(BASE), row('legacy', { ...BASE, clients: 1000 }, 'clients', '1,000 clients')],
    baseline: 'base',
    measures: [load, resident],
    columns: ['rate', 'cpu', 'rss'],
  },
  {
    id: 'scaling-start',
    title: 'Scaling: a second start',
    rows: scaled(CATALOG),
    baseline: 'base',
    restarts: true,
    measures: [restart(0)],
    columns: ['start', 'list', 'rss'],
  },
  {
    id: 'scaling-payload',
    title: 'Scaling: payload',
    rows: rows(['legacy']),
    measures: payloads,
    columns: ['tenth', 'large', 'uploadTenth', 'upload'],
  },
];

export const scenarioOf = ({ id }) => id.split('-')[0];
