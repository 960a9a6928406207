import { createHmac } from 'node:crypto';
import { once } from 'node:events';
import { request } from 'node:http';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { Colony } from '../../colony/pipeline/colony.ts';
import { loadConfig } from '../../colony/pipeline/config.ts';
import { SprintMaster } from '../../colony/pipeline/master/sprint-master.ts';
import { diagnose } from '../../colony/pipeline/reports/diagnose.ts';
import { act } from '../../colony/pipeline/work/actions.ts';
import { queueFiling } from '../../colony/pipeline/work/filings.ts';
import { adopt } from '../../colony/pipeline/work/intake.ts';
import { findIssue } from '../../colony/pipeline/work/issues.ts';
import { transition } from '../../colony/pipeline/work/transition.ts';
import { ensureHome, locate } from '../../config/locations.ts';
import { KNOWN_TABLES } from '../../gateway/app/tables.ts';
import { Store } from '../../store/store.ts';
import { fakeGitHub } from '../support/github/fake.ts';
import { timestamp } from '../support/github/state.ts';
import { database } from '../support/postgres.ts';
import { ROOT, sandbox } from '../support/sandbox.ts';
import { onEachEngine } from './support.ts';

const COLONY = join(ROOT, 'dist/colony.js');
const REPO = 'acme/app';
const TRIGGER = 'colony:enqueue';
const eventually = (check) => vi.waitFor(check, { timeout: 15_000, interval: 50 });

async function setUp(engine, config = {}) {
  const box = sandbox();
  const github = await fakeGitHub(box);
  const remote = github.addRepo(REPO, { permissions: { maintainer: 'write', triager: 'triage', outsider: 'read' } });
  const env = { ...github.env, ...(engine === 'postgres' && { DATABASE_URL: await database() }) };
  const file = box.write('colony.config.yaml', { repositories: [REPO], ...config });
  const locations = locate(undefined, box.home);
  ensureHome(locations);
  const shared = env.DATABASE_URL ? undefined : await Store.open(locations.database, [], KNOWN_TABLES);
  const colony = await Colony.open({
    env,
    cwd: undefined,
    file,
    fetch,
    sharedStore: async () => shared,
    knownTables: KNOWN_TABLES,
  });
  box.onClose(async () => {
    await colony.close();
    await shared?.close();
  });
  const repo = await colony.repo({ repo: REPO, tenant_id: 'default' });
  const warnings = [];
  const newMaster = () => new SprintMaster(colony, { warn: (...said) => warnings.push(JSON.stringify(said)) });
  const master = newMaster();
  const issue = ({ number }) => findIssue(colony.database, repo, number);
  return {
    box,
    github,
    remote,
    colony,
    repo,
    warnings,
    newMaster,
    issue,
    launch: [[COLONY, '--config', file, 'run'], { env }],
    rows: (table) => colony.database.selectFrom(`colony_${table}`).selectAll().execute(),
    labelled: (fields) => github.addIssue(REPO, { labels: [TRIGGER], user: 'maintainer', ...fields }),
    async poll(...masters) {
      await Promise.all((masters.length > 0 ? masters : [master]).map((one) => one.poll()));
      await colony.send([repo]);
    },
    async move(which, to, set) {
      const before = await issue(which);
      await colony.change((transaction) => transition(transaction, before, { to, actor: 'worker', set }));
    },
    async cli(...args) {
      const child = box.node([COLONY, '--config', file, ...args], { env });
      return { code: await child.exited, ...child.output };
    },
  };
}

onEachEngine((engine) => {
  test('takes in what was labelled by someone who may, once, with its text frozen', async () => {
    const { github, labelled, poll, newMaster, issue, rows, warnings } = await setUp(engine);
    const old = labelled({ body: 'As agreed', updated_at: '2020-01-01T00:00:00Z' });
    const fromTemplate = labelled({ user: 'outsider' });
    const vouched = github.addIssue(REPO, { user: 'outsider' });
    github.addLabel(vouched, TRIGGER, 'triager');
    github.addIssue(REPO, { user: 'maintainer' });
    github.addPull(REPO, { labels: [TRIGGER], user: 'maintainer' });
    await poll(newMaster(), newMaster());
    expect((await rows('history')).map(({ actor }) => actor)).toEqual(['maintainer', 'triager']);
    expect(await rows('tasks')).toHaveLength(2);
    expect(old.labels).toContain('colony:new');
    expect(warnings.filter((warning) => !warning.includes(`"issue":${fromTemplate.number}`))).toEqual([]);

    Object.assign(old, { body: 'Something else', updated_at: timestamp() });
    await poll();
    expect((await issue(old)).body).toBe('As agreed');
  });

  test('takes in no text that an outsider wrote after the label, until it is set again', async () => {
    const { github, remote, poll, rows } = await setUp(engine);
    const edited = [{ body: 'Worse' }, { title: 'Worse' }].map((text) => {
      const one = github.addLabel(github.addIssue(REPO, { user: 'outsider' }), TRIGGER, 'triager');
      return github.edit(one, text, 'outsider');
    });
    await poll();
    await poll();
    expect(await rows('issues')).toEqual([]);
    expect(remote.comments.map(({ body }) => body)).toEqual(edited.map(() => expect.stringContaining('set it anew')));

    github.addLabel(Object.assign(edited[0], { labels: [] }), TRIGGER, 'triager');
    remote.events.at(-1).created_at = edited[0].updated_at = timestamp(Date.now() + 1000);
    await poll();
    expect(await rows('issues')).toMatchObject([{ body: 'Worse' }]);
  });

  test('gives an issue of a shared repository to one tenant, and follows its labels and assignees', async () => {
    const { github, labelled, poll, rows } = await setUp(engine, { tenants: [{ id: 'labs', repositories: [REPO] }] });
    const one = labelled();
    await poll();
    github.addComment(one, '/colony:constrain Once', 'maintainer');
    github.addLabel(Object.assign(one, { assignees: ['triager'] }), 'bug', 'triager');
    await poll();
    expect(await rows('issues')).toMatchObject([{ assignees: '["triager"]' }]);
    expect(await rows('constraints')).toHaveLength(1);
    expect((await rows('labels')).map(({ label }) => label)).toContain('bug');
  });

  test('enqueues a pre-pipeline issue, outlasts a fault, and asks conditionally when idle', async () => {
    const { github, colony, repo, poll, issue } = await setUp(engine);
    const known = github.addIssue(REPO, { user: 'maintainer' });
    await colony.change((transaction) => adopt(transaction, repo, { ...known, html_url: 'url' }, 'maintainer'));
    await poll();
    github.addLabel(Object.assign(known, { body: 'Now ready' }), TRIGGER, 'maintainer');
    void github.fail('GET', /permission$/);
    await poll();
    expect((await issue(known)).state).toBe('pre-pipeline');
    await poll();
    expect(await issue(known)).toMatchObject({ state: 'new', body: 'Now ready' });
    await poll();
    await poll();
    github.requests.length = 0;
    await poll();
    expect(github.requests.map(({ status }) => status)).toEqual([304, 304]);

    void github.rateLimit('GET', /issues$/, { retryAfter: 60 });
    await poll();
    await poll();
    expect(github.requests).toHaveLength(3);
  });

  test('notices what people close, merge and reopen', async () => {
    const { github, colony, repo, remote, labelled, poll, newMaster, issue, move, rows, warnings } =
      await setUp(engine);
    const [dropped, merged, rejected] = [labelled(), labelled(), labelled()];
    await poll();
    const pulls = [github.addPull(REPO), github.addPull(REPO)];
    await move(merged, 'human-review-ready', { pr_number: pulls[0].number, run_count: 1 });
    await move(rejected, 'human-review-ready', { pr_number: pulls[1].number });
    github.close(dropped, { reason: 'not_planned' });
    github.merge(pulls[0]);
    github.close(pulls[1]);
    await poll();
    expect(await issue(dropped)).toMatchObject({ state: 'done', closure_reason: 'cancelled' });
    expect(await issue(merged)).toMatchObject({ state: 'done', closure_reason: 'completed' });
    expect(merged.state).toBe('closed');
    expect(await issue(rejected)).toMatchObject({
      state: 'paused',
      paused_from_state: 'ready-for-dev',
      pr_number: null,
    });
    expect((await rows('tasks')).filter(({ status }) => status === 'pending')).toMatchObject([{ type: 'retrospect' }]);

    // GitHub still says that it is closed when the poll comes.
    const before = await issue(dropped);
    await colony.change((transaction) => act(transaction, before, 'reopen', 'maintainer'));
    await poll();
    await colony.send([repo]);
    expect([(await issue(dropped)).state, dropped.state]).toEqual(['new', 'open']);

    github.reopen(merged, 'outsider');
    await poll(newMaster(), newMaster());
    await poll();
    expect((await issue(merged)).state).toBe('done');
    expect(remote.comments).toMatchObject([
      { issue: merged.number, body: expect.stringContaining('`/colony:reopen`') },
    ]);
    expect(warnings).toEqual([]);
  });

  test('an epic that a person drops on GitHub takes its subtasks with it', async () => {
    const { github, labelled, poll, issue, move } = await setUp(engine);
    const [epic, part] = [labelled(), labelled()];
    await poll();
    await move(part, 'analyzing', { epic_id: (await issue(epic)).id });
    await move(epic, 'waiting-for-subtasks');
    github.close(epic, { reason: 'not_planned' });
    await poll();
    expect([(await issue(part)).closure_reason, part.state]).toEqual(['cancelled', 'closed']);
  });

  test('recovers from a quota at its reset, and not before or while paused', async () => {
    const { labelled, poll, issue, move } = await setUp(engine);
    const all = [labelled(), labelled(), labelled()];
    await poll();
    for (const [index, one] of all.entries()) {
      await move(one, 'in-review');
      await move(one, 'failure-blocked', { block_kind: 'quota', unblocks_at: Date.now() + (index === 1 ? 60_000 : 0) });
    }
    await move(all[2], 'paused');
    await poll();
    const states = (await Promise.all(all.map(issue))).map(({ state }) => state);
    expect(states).toEqual(['in-review', 'failure-blocked', 'paused']);
  });

  test('files one issue for a track of its own config, and the next after the cooldown', async () => {
    const tracks = [
      { name: 'tests', description: 'Cover more.', cooldown: '1h' },
      { name: 'docs', enabled: false },
    ];
    const { colony, repo, remote, poll, newMaster, issue, move } = await setUp(engine, { tracks });
    const foreign = { repo_id: repo.id, name: 'foreign', description: '', cooldown: 0, enabled: 1 };
    await colony.database.insertInto('colony_tracks').values(foreign).execute();
    await poll(newMaster(), newMaster());
    await poll();
    expect(remote.issues).toMatchObject([{ body: expect.stringContaining('Cover more.') }]);
    expect((await issue(remote.issues[0])).track_id).not.toBeNull();
    await move(remote.issues[0], 'done');
    await poll();
    expect(remote.issues).toHaveLength(1);
    await move(remote.issues[0], 'done', { completed_at: Date.now() - 3_600_001 });
    await poll();
    expect(remote.issues).toHaveLength(2);
  });

  test('obeys no comment from before the first start, and every later one once', async () => {
    const { github, labelled, poll, newMaster, issue, rows } = await setUp(engine);
    const one = labelled();
    const old = github.addComment(one, '/colony:cancel', 'maintainer');
    await poll(newMaster());
    github.editComment(old, '/colony:cancel ');
    github.addComment(one, '/colony:pause', 'maintainer');
    for (let count = 0; count < 100; count++) github.addComment(one, 'Chatter', 'outsider');
    github.addComment(one, '/colony:resume', 'maintainer');
    await poll(newMaster(), newMaster());
    await poll(newMaster());
    expect((await issue(one)).state).toBe('new');
    expect((await rows('history')).map(({ to_state }) => to_state)).toEqual(['new', 'paused', 'new']);
  });

  test('a command runs as it reads at the poll, and `reopen` works on an issue that was reopened by hand', async () => {
    const { github, labelled, poll, issue } = await setUp(engine);
    const one = labelled();
    await poll();
    github.editComment(github.addComment(one, '/colony:cancel', 'maintainer'), '/colony:pause');
    await poll();
    expect((await issue(one)).state).toBe('paused');
    github.close(one);
    await poll();
    github.reopen(one, 'outsider');
    await poll();
    expect((await issue(one)).state).toBe('done');
    github.addComment(one, '/colony:reopen', 'maintainer');
    await poll();
    expect([(await issue(one)).state, one.state]).toEqual(['new', 'open']);
  });

  test('a failure of GraphQL loses no command', async () => {
    const { github, remote, labelled, poll, issue, warnings } = await setUp(engine);
    const [one, other] = [github.addIssue(REPO), labelled()];
    await poll();
    const timeout = { status: 200, body: { data: null, errors: [{ message: 'Something went wrong.' }] } };
    for (const _ of [one, other]) void github.answer('POST', '/graphql', timeout);
    github.addComment(one, '/colony:enqueue', 'maintainer');
    github.addComment(other, '/colony:pause', 'maintainer');
    await poll();
    expect([(await issue(other)).state, warnings]).toEqual(['paused', [expect.stringContaining('went wrong')]]);
    await poll();
    expect((await issue(one)).state).toBe('new');

    void github.fail('POST', '/graphql', { status: 404, message: 'Not Found' });
    const { reactions } = github.addComment(one, '/colony:decompose', 'maintainer');
    await poll();
    expect([reactions.length, remote.comments.at(-1).body]).toEqual([
      1,
      expect.stringContaining('GraphQL API was not found'),
    ]);
  });

  test("GitHub's less obvious rate limits are waited out", async () => {
    const { github, colony } = await setUp(engine);
    const reset = Math.floor(Date.now() / 1000) - 5;
    const headers = { 'x-ratelimit-remaining': '0', 'x-ratelimit-reset': String(reset) };
    void github.answer('POST', '/graphql', {
      status: 200,
      headers,
      body: { errors: [{ type: 'RATE_LIMIT', message: 'No.' }] },
    });
    await expect(colony.github.graphql(REPO, '{ viewer { id } }')).rejects.toMatchObject({ retryAt: reset * 1000 });
    const body = { message: 'Validation Failed', errors: [{ code: 'custom', message: 'was submitted too quickly' }] };
    void github.answer('POST', /issues$/, { status: 422, body });
    await expect(colony.github.request(REPO, 'POST /issues', { title: 'A' })).rejects.toMatchObject({ isFinal: false });
  });

  test('an epic waits for the subtasks that GitHub refused, and a retry files them again', async () => {
    const { github, colony, repo, remote, issue, move } = await setUp(engine);
    const file = async (key, more) => {
      const write = { kind: 'create-issue', key, title: key, body: '', labels: [], actor: 'maintainer', ...more };
      await colony.change((transaction) => queueFiling(transaction, repo, write));
      await colony.send([repo]);
    };
    await file('epic', { role: 'epic' });
    await file('first', { epic: 'epic' });
    void github.fail('POST', /issues$/, { status: 422 });
    await file('second', { epic: 'epic' });
    await file('third', { epic: 'epic', dependsOn: ['second'] });
    await move({ number: 2 }, 'done');
    const epic = await issue(remote.issues[0]);
    expect(epic.state).toBe('waiting-for-subtasks');
    expect((await diagnose(colony.database, repo, 1)).text).toMatch(/refused to create.*"retry"/);
    await colony.change((transaction) => act(transaction, epic, 'retry', 'maintainer'));
    await colony.send([repo]);
    for (const number of [3, 4]) await move({ number }, 'done');
    expect((await issue(remote.issues[0])).state).toBe('in-review');
  });
});

test('colony run polls at once, and again on a signed webhook', async () => {
  const agents = { sprint_master: { poll_interval: '1h', webhook: { port: 0, secret: 'a-test-secret' } } };
  const { box, launch, labelled, rows } = await setUp('sqlite', { agents });
  const first = labelled();
  const { child, url } = await box.listening(...launch);
  await eventually(() => expect(first.labels).toContain('colony:new'));
  expect(child.output.stderr).toContain('No agent is configured');
  expect(await rows('workers')).toMatchObject([{ role: 'sprint-master' }]);

  const second = labelled();
  const deliver = async (secret) => {
    const signature = `sha256=${createHmac('sha256', secret).update('{}').digest('hex')}`;
    const headers = { 'x-github-event': 'issues', 'x-hub-signature-256': signature };
    return (await fetch(url, { method: 'POST', headers, body: '{}' })).status;
  };
  expect(await deliver('another')).toBe(401);
  const large = request(url, { method: 'POST', headers: { 'content-length': 26 * 1024 ** 2 } }).on('error', () => {});
  large.flushHeaders();
  expect((await once(large, 'response'))[0].statusCode).toBe(413);
  large.destroy();
  expect(await deliver('a-test-secret')).toBe(202);
  await eventually(() => expect(second.labels).toContain('colony:new'));
  child.kill('SIGTERM');
  expect(await child.exited).toBe(process.platform === 'win32' ? 'SIGTERM' : 0);
});

test('colony intelligence approves, dismisses and lists', async () => {
  const { colony, repo, cli } = await setUp('sqlite');
  const item = { repo_id: repo.id, kind: 'pattern', status: 'candidate', scope_kind: 'repo', body: 'Why.' };
  const more = { evidence: '[]', tags: '[]', source: 'review', confidence: 0.5, updated_at: 0 };
  const items = ['Good', 'Bad'].map((title) => ({ ...item, ...more, title }));
  await colony.database.insertInto('colony_intelligence').values(items).execute();
  await Promise.all([cli('intelligence', 'approve', '1'), cli('intelligence', 'dismiss', '2')]);
  const [listed, missing] = await Promise.all([cli('intelligence', 'list'), cli('intelligence', 'approve', '3')]);
  expect(listed.stdout).toMatch(/approved.*Good.*\n.*dismissed.*Bad/);
  expect(missing).toMatchObject({ code: 1, stderr: expect.stringContaining('There is no item 3') });
});

test('the poll interval is 30 s, and no less than 5 s', () => {
  const box = sandbox();
  const interval = (poll_interval) => {
    const file = box.write('colony.config.yaml', { agents: { sprint_master: { poll_interval } } });
    return loadConfig({ env: {}, cwd: undefined, file }).agents.sprint_master.poll_interval;
  };
  expect([undefined, 5, '1m'].map(interval)).toEqual([30_000, 5000, 60_000]);
  expect(() => interval('4s')).toThrow('at least 5s');
});

test('colony mcp does not let a file that it merely found choose the database', async () => {
  const box = sandbox();
  const github = await fakeGitHub(box);
  box.write(join(box.workspace, 'colony.config.yaml'), { database: { url: '${CHOSEN_DATABASE}' } });
  const child = box.node([COLONY, 'mcp'], { env: github.env });
  const hello = { protocolVersion: '2025-06-18', capabilities: {}, clientInfo: { name: 'test', version: '1' } };
  for (const message of [
    { id: 1, method: 'initialize', params: hello },
    { method: 'notifications/initialized' },
    { id: 2, method: 'tools/call', params: { name: 'colony_work', arguments: { view: 'status' } } },
  ])
    child.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`);
  await eventually(() => expect(child.output.stdout).toMatch(/cannot choose the database.*--config/));
});
