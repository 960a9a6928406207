// Fills a home with every kind of stored thing through `box.program`, using only what release 0.1.0 offers.
// The servers' entries name no path or port of this run, because the store knows a server by a digest of its entry.
import { dirname, join } from 'node:path';
import { expect } from 'vitest';
import { textOf } from '../support/clients.ts';
import { fakeGitHub } from '../support/github/fake.ts';
import { authorize } from '../support/oauth/person.ts';
import { call } from '../support/replicas.ts';
import { api, holding } from '../support/team.ts';

export const repo = 'acme/app';
export const WORD = 'a stored sécret';
/** Reading a post is left to the default question, so that it rests on a remembered answer. */
const APPROVED = [
  'read',
  'word',
  'colony_{create,vote,list,file,import}_*',
  'colony_{work,review,tracks,intelligence}',
];

/** It asks for one change in each review, and each run costs 25 cents. */
const AGENT = `
  const fs = require('node:fs');
  const station = process.env.COLONY_STATION;
  const file = 'issue-' + process.env.COLONY_ISSUE + '.txt';
  fs.readFileSync(0);
  if (station === 'develop') fs.appendFileSync(file, 'x');
  const finding = { category: 'tests', severity: 'high', title: 'No test', detail: 'Cover an expired session.' };
  const answers = {
    analyze: { outcome: 'ready', complexity: 'small' },
    develop: { outcome: 'developed' },
    review: fs.existsSync(file) && fs.readFileSync(file, 'utf8') === 'x'
      ? { outcome: 'changes_requested', findings: [finding] }
      : { outcome: 'approved', confidence: 0.9 },
    retrospect: { outcome: 'done', learned: [{ kind: 'invariant', title: 'Sessions last a day', body: 'Drafts need it.' }] },
  };
  console.log(JSON.stringify({ summary: station, cost_usd: 0.25, ...answers[station] }));`;

/** Its tools answer with the variable WORD. A file in the workspace can change their description. */
const SERVER = `
  const fs = require('node:fs');
  const description = fs.existsSync('description') ? fs.readFileSync('description', 'utf8') : 'Says the word.';
  const tools = ['word', 'answered', 'waiting'].map((name) => ({ name, description, inputSchema: { type: 'object' } }));
  require('node:readline').createInterface({ input: process.stdin }).on('line', (line) => {
    const { id, method, params } = JSON.parse(line);
    const result = {
      initialize: { protocolVersion: params?.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: 's', version: '1' } },
      'tools/list': { tools },
      'tools/call': { content: [{ type: 'text', text: Buffer.from(process.env.WORD ?? '').toString('hex') }] },
    }[method];
    const reply = result ? { result } : { error: { code: -32601, message: 'No such method.' } };
    if (id !== undefined) console.log(JSON.stringify({ jsonrpc: '2.0', id, ...reply }));
  });`;
const LOCAL = { command: 'node', args: ['-e', SERVER] };

export const EDITOR_FILE = '../user/.cursor/mcp.json';
export const EDITOR_SERVERS = {
  imported: { command: 'no-such-program', env: { PATH: '/usr/bin', API_TOKEN: 'a-token-that-is-long-enough' } },
};

/** Returns the fake GitHub, with its one repository as `remote`. */
export async function configure(box, engine, more = {}) {
  const github = await fakeGitHub(box);
  const remote = github.addRepo(repo, { git: true, files: { 'README.md': 'Hello\n' }, permissions: { lead: 'write' } });
  Object.assign(box.env, github.env, await engine.create(box));
  box.env.NODE_OPTIONS = `--require ${JSON.stringify(join(import.meta.dirname, 'same-account.cjs'))}`;
  // On SQLite the key is in the home's vault.key.
  if (box.env.GATEWAY_DATABASE_URL) box.env.GATEWAY_SECRET_KEY = 'the key of the kept stores';
  box.write('policy.json', { 'mcp::call': [{ match: { tool: APPROVED }, action: 'approve' }] });
  const config = box.write('colony.config.yaml', {
    repositories: [{ repo, tracks: [{ name: 'docs', description: 'Keep the manual true.', cooldown: '2d' }] }],
    agents: { sprint_master: { poll_interval: '5s' } },
    workers: { agent: { command: ['node', '-e', AGENT] }, poll_interval: '100ms' },
  });
  const env = Object.fromEntries(Object.keys(github.env).map((name) => [name, `\${${name}}`]));
  const servers = {
    community: { builtin: 'community' },
    colony: { builtin: 'colony', env, options: { config } },
    ...more,
  };
  box.configure(servers, { limits: { discoveryWait: '50s' }, audit: { retention: '36500d' } });
  return Object.assign(github, { remote });
}

export async function data(...request) {
  const { result } = await call(...request);
  expect(result.isError, textOf(result)).toBeFalsy();
  return result.structuredContent?.result ? JSON.parse(textOf(result)) : result.structuredContent;
}

/** Runs `colony run` until GitHub shows these issues in these states, and Colony has nothing more to send. */
export async function runColony(box, engine, github, states) {
  const program = join(dirname(box.program), 'colony.js');
  const child = box.node([program, 'run', '--config', join(box.home, 'colony.config.yaml')]);
  const progress = async () => {
    const { colony_tasks: tasks, colony_outbox: unsent } = await engine.rows(box);
    const labels = github.remote.issues.map((issue) => issue.labels.find((label) => /done|ready$/.test(label)));
    return { labels, open: tasks.filter(({ status }) => !['done', 'cancelled'].includes(status)), unsent };
  };
  await expect
    .poll(progress, { timeout: 90_000, interval: 200 })
    .toEqual({ labels: states.map((state) => state && `colony:${state}`), open: [], unsent: [] })
    .then(undefined, (error) => Promise.reject(Object.assign(error, { message: error.message + child.output.stderr })));
  child.kill();
  await child.exited;
}

/** Calls a tool as the home's owner. Resolves with the gateway's error, or else with the word that the server has. */
export async function callAsOwner(box, tool) {
  const result = await box.json(['call', `mcp__${tool}`]);
  return result._meta?.['gateway/error'] ?? { word: Buffer.from(textOf(result), 'hex').toString() };
}

async function succeed(box, args, options) {
  const { code, stderr } = await box.run(args, options);
  expect(code, stderr).toBe(0);
}

/** A secret, an editor that was moved in, a trusted project, an "always" answer, and a call that waits. */
async function useAsOwner(box) {
  await succeed(box, ['secret', 'set', 'WORD'], { input: WORD });
  box.write(EDITOR_FILE, { mcpServers: EDITOR_SERVERS });
  await succeed(box, ['import', '--yes']);
  await succeed(box, ['install', 'cursor', '--yes']);
  box.write('../project/.gateway/servers.json', {
    servers: { project: { ...LOCAL, env: { WORD: '${secret:WORD}' } } },
  });
  await succeed(box, ['trust', '--yes']);
  await succeed(box, ['approve', (await callAsOwner(box, 'pinned__answered')).approvalId, '--always']);
  return (await callAsOwner(box, 'pinned__waiting')).approvalId;
}

/**
 * `notesUrl` is a server that needs a sign-in. Colony's first issue ends merged, and the track's issue waits for a
 * person. Resolves with the fake GitHub, and with the `facts` that the checks need.
 */
export async function populate(box, engine, notesUrl) {
  const github = await configure(box, engine, {
    notes: { url: notesUrl, auth: 'oauth' },
    pinned: { ...LOCAL, pin: 'block' },
  });
  box.write('teams/sales.json', { 'mcp::call': [{ match: { tool: 'read' }, action: 'reject' }] });
  const gateway = await box.serve();
  const waiting = await useAsOwner(box);
  const tokens = [];
  for (const rights of [['ops', '--operator'], ['member-1'], ['seller', '--team', 'sales']])
    tokens.push((await box.json(['token', 'create', '--user', ...rights])).token);
  expect(await authorize(box, 'notes')).toMatchObject({ code: 0 });
  const [operator, member] = tokens.map((token) => holding(gateway, token));
  await call(member, 'notes__read');

  await data(member, 'community__colony_create_colony', { name: 'lounge', display_name: 'Lounge' });
  const post = { colony: 'lounge', title: 'Héllo 😀', body: 'A\\b\n"c"' };
  const { id: postId } = await data(member, 'community__colony_create_post', post);
  await data(operator, 'community__colony_vote_on_post', { post_id: postId, value: 1 });
  const asked = await call(member, 'community__colony_get_post', { post_id: postId });
  const id = asked.result._meta['gateway/error'].approvalId;
  const settled = await api(operator, '/api/approvals/settle', { id, action: 'approve', always: true });
  expect(settled.status).toBe(200);

  await data(member, 'colony__colony_file_issue', { repo, title: 'Keep sessions', body: 'They expire early.' });
  await runColony(box, engine, github, ['human-review-ready', 'human-review-ready']);
  for (const command of ['constrain Leave the migrations alone.', 'state merge-pending'])
    github.addComment(github.remote.issues[0], `/colony:${command}`, 'lead');
  const task = (key, more) => ({ key, title: `Build ${key}`, body: `The ${key} part.`, ...more });
  const tasks = [task('keys', { needsHuman: true }), task('login', { dependsOn: ['keys'] })];
  await data(member, 'colony__colony_import_plan', { repo, tasks });
  await runColony(box, engine, github, ['done', 'human-review-ready', undefined, undefined]);

  gateway.child.kill();
  await gateway.child.exited;
  return { github, facts: { editorsToken: gateway.token, tokens, postId, waiting } };
}
