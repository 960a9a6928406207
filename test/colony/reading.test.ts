import { afterAll, beforeAll, expect, test } from 'vitest';
import { DAY_MS, recordFindings, recordReview, recordRun } from '../../colony/pipeline/store/records.ts';
import { textOf } from '../support/clients.ts';
import { Sandbox, sandbox } from '../support/sandbox.ts';
import { onEachEngine, pipeline } from './support.ts';

const repo = 'acme/app';
const numbers = (rows) => rows.map((row) => row.number);
const titles = (rows) => rows.map((row) => row.title);

/** A pipeline in which issues are filed through the tool, and worked on as a worker would record it. */
function setUp(it) {
  it.github.addRepo(repo);
  it.github.addRepo('acme/site');
  const record = async (number, write, ...rest) => {
    const issue = await it.issue(repo, number);
    await it.colony.change((transaction) => write(transaction, issue, ...rest));
  };
  return {
    ...it,
    record,
    database: it.colony.database,
    file: async (title, more) => (await it.data('file_issue', { repo, title, body: '', ...more })).number,
    run: (number, run) =>
      record(number, recordRun, {
        station: 'develop',
        outcome: 'developed',
        cost: 1,
        duration: 60_000,
        started_at: Date.now(),
        ...run,
      }),
  };
}

/** What a test can leave behind in the store. */
const TABLES =
  'repos issues labels history tasks workers runs costs dependencies reviews findings intelligence filings outbox';

onEachEngine((engine) => {
  const box = new Sandbox();
  let shared;
  beforeAll(async () => void (shared = await pipeline(box, engine)));
  afterAll(() => box.close());
  async function emptied() {
    await shared.colony.change(async (transaction) => {
      for (const table of TABLES.split(' ')) await transaction.deleteFrom(`colony_${table}`).execute();
    });
    return setUp(shared);
  }

  test('an empty store gives empty reports, and an estimate from the defaults', async () => {
    const { data, call, refusal } = await emptied();
    const status = await call('work', { view: 'status' });
    expect(status.structuredContent).toMatchObject({
      repos: [],
      sprint_master_seen_at: null,
      queue: {},
      cost: { total_usd: 0 },
    });
    expect(status.structuredContent.store).toMatch(engine === 'sqlite' ? /\.db$|\.sqlite$/ : /^postgresql:\/\/[^@]+$/);
    expect(textOf(status)).toContain('No Sprint Master has been seen');
    expect(await data('work', { view: 'list', repo })).toMatchObject({ issues: [], next_offset: null });
    expect(await data('work', { view: 'findings', repo })).toMatchObject({ findings: [] });
    expect(await data('estimate', { repo, description: 'Anything' })).toMatchObject({
      basis: 'defaults',
      confidence: 'low',
      cost_usd: { p50: 8 },
    });
    expect(await data('review', { repo, pr_number: 1 })).toMatchObject({ review: null });
    expect(await data('tracks', { repo })).toMatchObject({ tracks: [] });
    expect(await data('intelligence', { repo })).toMatchObject({ mode: 'list', items: [] });
    expect((await data('workflows', { repo })).workflows).toMatchObject([{ id: 'colony-default', versions: [1] }]);
    expect((await data('workflows', { repo, workflow_id: 'colony-default' })).definition.states.done.type).toBe(
      'terminal',
    );

    expect(await refusal('workflows', { repo, workflow_id: 'colony-default', version: 9 })).toContain('no version 9');
    expect(await refusal('work', { view: 'findings' })).toContain('needs "repo"');
    expect(await refusal('work', { view: 'diagnose', repo })).toContain('needs "issue_number"');
    expect(await refusal('work', { view: 'diagnose', repo, issue_number: 4 })).toContain('not in Colony');
    expect(await refusal('work', { view: 'list', limit: 201 })).toContain('limit');
    expect(await refusal('work', { view: 'list', since: 'last week' })).toContain('ISO 8601');
    expect(await refusal('intelligence', { repo, limit: 501 })).toContain('limit');
    expect(await refusal('intelligence', { repo, mode: 'retrieve' })).toContain('needs "agent"');
  });

  test('status and list, for one repository and across them', async () => {
    const { data, file, move, run, database } = await emptied();
    await file('First', { labels: ['bug'] });
    await file('Second');
    await file('Third', { labels: ['bug'] });
    await file('Elsewhere', { repo: 'acme/site' });
    await run(1, { cost: 1.25 });
    await run(1, { cost: 4, started_at: Date.now() - 40 * DAY_MS });
    await move(repo, 1, 'done', {
      set: { created_at: Date.parse('2020-03-01T12:00:00Z'), completed_at: Date.parse('2020-03-01T13:00:00Z') },
    });
    await move(repo, 2, 'in-review');
    const worker = (id, role, seen_at) => ({ id, role, started_at: 0, seen_at });
    const workers = [
      worker('a', 'worker', Date.now()),
      worker('b', 'worker', Date.now()),
      worker('gone', 'worker', 0),
      worker('m', 'sprint-master', 1000),
    ];
    await database.insertInto('colony_workers').values(workers).execute();
    await database
      .updateTable('colony_tasks')
      .set({ status: 'running', worker_id: 'a' })
      .where('type', '=', 'review')
      .execute();

    const all = await data('work', { view: 'status' });
    expect(all).toMatchObject({
      workers: { total: 2, busy: 1, available: 1 },
      cost: { total_usd: 1.25 },
      sprint_master_seen_at: '1970-01-01T00:00:01.000Z',
    });
    expect([all.queue, all.active_issues]).toEqual([
      { analyze: 2, retrospect: 1 },
      { new: 2, 'in-review': 1 },
    ]);
    const site = await data('work', { view: 'status', repo: 'Acme/Site' });
    expect([site.queue, site.active_issues, site.cost.total_usd]).toEqual([{ analyze: 1 }, { new: 1 }, 0]);

    const listed = async (filters) => titles((await data('work', { view: 'list', ...filters })).issues);
    expect(await listed({})).toEqual(['Elsewhere', 'Third', 'Second', 'First']);
    expect(await listed({ repo, state: 'new' })).toEqual(['Third']);
    expect(await listed({ label: 'bug' })).toEqual(['Third', 'First']);
    expect(await listed({ until: '2020-03-01' })).toEqual(['First']);
    expect(await listed({ until: '2020-03-01T12:30:00+01:00' })).toEqual([]);
    expect(await listed({ repo, since: '2020-03-02' })).toEqual(['Third', 'Second']);
    const page = await data('work', { view: 'list', limit: 2, offset: 1 });
    expect([titles(page.issues), page.next_offset]).toEqual([['Third', 'Second'], 3]);
    expect(await data('work', { view: 'list', limit: 2, offset: 3 })).toMatchObject({
      issues: [{ cost_usd: 5.25, cycle_time_seconds: 3600, assignees: [], closure_reason: 'completed' }],
      next_offset: null,
    });
  });

  test("a diagnosis follows the issue's own history", async () => {
    const { data, file, move, run } = await emptied();
    const diagnose = (issue_number = 1) => data('work', { view: 'diagnose', repo, issue_number });
    const advice = async (number) => (await diagnose(number)).recommendations.join('\n');
    await file('Flaky');
    expect(await advice()).toContain('no worker is running');

    const fail = async () => {
      await move(repo, 1, 'in-development');
      await run(1, { outcome: 'failed', error: 'The tests time out.' });
      await move(repo, 1, 'failure-blocked', { set: { block_kind: 'failure', block_reason: 'Out of retries.' } });
    };
    await fail();
    const once = await diagnose();
    expect(once.block).toMatchObject({ reason: 'Out of retries.', from_state: 'in-development' });
    expect(once.history.map(({ to }) => to)).toEqual(['new', 'in-development', 'failure-blocked']);
    expect(once.runs).toMatchObject([{ outcome: 'failed', cost_usd: 1, duration_seconds: 60 }]);
    expect(once.recommendations).toEqual([expect.stringMatching(/The tests time out.*"retry"/)]);
    await fail();
    await fail();
    expect(await advice()).toMatch(/last 3 runs failed alike[^]*entered in-development 3 times/);

    await data('import_plan', {
      repo,
      tasks: [
        { key: 'a', title: 'Add a' },
        { key: 'b', title: 'Add b', dependsOn: ['a'] },
      ],
    });
    expect(await advice(3)).toContain('acme/app#2 (new)');
    await data('act', { repo, issue_number: 2, action: 'pause' });
    expect(await advice(2)).toMatch(/paused it.*"resume"/);
  });

  test('findings by every filter, and the latest review', async () => {
    const { data, file, record } = await emptied();
    await file('One');
    await file('Two');
    const finding = (title, more) => ({
      title,
      source: 'reviewer',
      category: 'bug',
      severity: 'high',
      status: 'open',
      detail: '',
      ...more,
    });
    await record(2, recordFindings, [finding('Risky', { category: 'risk', severity: 'low' })]);
    await record(1, recordReview, { pr_number: 7, verdict: 'request_changes', confidence: 0.6, summary: 'No.' }, [
      finding('Leak'),
    ]);
    await record(1, recordReview, { pr_number: 7, verdict: 'approve', confidence: 0.9, summary: 'Yes.' }, [
      finding('Nit', { file: 'a.ts', line: 3 }),
    ]);

    const found = async (filters) => titles((await data('work', { view: 'findings', repo, ...filters })).findings);
    expect(await found({})).toEqual(['Nit', 'Leak', 'Risky']);
    expect(await found({ issue_number: 2 })).toEqual(['Risky']);
    expect(await found({ pr_number: 7 })).toEqual(['Nit', 'Leak']);
    expect(await found({ status: 'resolved' })).toEqual(['Leak']);
    expect(await found({ category: 'risk' })).toEqual(['Risky']);
    expect(await found({ severity: 'high', limit: 1 })).toEqual(['Nit']);
    expect(await found({ repo: 'acme/site' })).toEqual([]);
    expect((await data('review', { repo, pr_number: 7 })).review).toMatchObject({
      issue_number: 1,
      round: 2,
      verdict: 'approve',
      confidence: 0.9,
      findings: [{ title: 'Nit', file: 'a.ts', line: 3 }],
    });
  });

  test('an estimate comes from similar issues, or else from the tier or the repository', async () => {
    const { data, file, move, run } = await emptied();
    for (const cost of [1, 2, 3, 4, 5]) {
      const number = await file(`Fix login redirect ${cost}`, { complexity_hint: 'small' });
      await run(number, { cost });
      await move(repo, number, 'done');
    }
    await run(await file('Rewrite the database layer', { complexity_hint: 'large' }), { cost: 80 });
    await move(repo, 6, 'failure-blocked');
    await run(await file('Fix login redirect, still under way'), { cost: 500 });

    const alike = await data('estimate', { repo, description: 'Logins are redirected wrongly' });
    expect(alike).toMatchObject({
      basis: 'similar-issues',
      sample_size: 5,
      confidence: 'medium',
      likely_outcome: 'completed',
    });
    expect([alike.cost_usd, alike.run_seconds.p50]).toEqual([{ p25: 2, p50: 3, p75: 4, p90: 5 }, 60]);
    expect(numbers(alike.similar_issues).toSorted((a, b) => a - b)).toEqual([1, 2, 3, 4, 5]);
    const other = (complexity) => data('estimate', { repo, description: 'Translate everything', complexity });
    expect(await other()).toMatchObject({
      basis: 'repository',
      sample_size: 6,
      cost_usd: { p90: 80 },
      completion_rate: 0.83,
    });
    expect(await other('large')).toMatchObject({ basis: 'complexity', confidence: 'low', likely_outcome: 'blocked' });
    expect(await other('medium')).toMatchObject({ basis: 'defaults', confidence: 'low', cost_usd: { p50: 8 } });
  });

  test('a track works, cools down and is ready again', async () => {
    const tracks = [
      { name: 'docs', enabled: false },
      { name: 'tests', cooldown: '2d' },
    ];
    const { data, file, move, database } = setUp(
      await pipeline(sandbox(), engine, { config: { repositories: [{ repo, tracks }] } }),
    );
    const now = async () => (await data('tracks', { repo })).tracks;
    expect(await now()).toMatchObject([
      { status: 'disabled' },
      { status: 'ready', completed: 0, cooldown_seconds: 172_800 },
    ]);
    const { id } = await database
      .selectFrom('colony_tracks')
      .select('id')
      .where('name', '=', 'tests')
      .executeTakeFirst();
    await move(repo, await file('More tests'), 'analyzing', { set: { track_id: id } });
    expect((await now())[1]).toMatchObject({ status: 'working', open_issues: [1] });
    await move(repo, 1, 'done');
    expect((await now())[1]).toMatchObject({
      status: 'cooling-down',
      completed: 1,
      cooldown_ends_at: expect.any(String),
    });
    await database
      .updateTable('colony_issues')
      .set({ completed_at: Date.now() - 3 * DAY_MS })
      .execute();
    expect((await now())[1]).toMatchObject({ status: 'ready', completed: 1, cooldown_ends_at: null });
  });

  test('intelligence by every filter, and retrieval within a budget', async () => {
    const { data, file, move, database } = await emptied();
    await file('Speed up sessions', { body: 'See src/auth/session.ts.' });
    const { repo_id } = await move(repo, 1, 'in-review', { set: { pr_number: 9 } });
    const item = (title, more) => ({
      repo_id,
      title,
      kind: 'architecture',
      status: 'approved',
      scope_kind: 'repo',
      body: 'A fact.',
      evidence: '["#1"]',
      tags: '[]',
      source: 'retrospector',
      confidence: 0.8,
      updated_at: 0,
      ...more,
    });
    const items = [
      item('Layers', { confidence: 0.9, tags: '["core"]' }),
      item('Tokens', { scope_kind: 'path', scope_ref: 'src/auth', tags: '["core-x"]' }),
      item('Money', {
        kind: 'invariant',
        scope_kind: 'file',
        scope_ref: 'src/pay.ts',
        source: 'reviewer',
        confidence: 0.7,
      }),
      item('Wrong', { status: 'dismissed', confidence: 1 }),
    ];
    await database.insertInto('colony_intelligence').values(items).execute();

    const found = async (filters) => titles((await data('intelligence', { repo, ...filters })).items);
    expect(await found({})).toEqual(['Wrong', 'Layers', 'Tokens', 'Money']);
    for (const filters of [
      { kind: 'invariant' },
      { scope_kind: 'file' },
      { scope_ref: 'src/pay.ts' },
      { source: 'reviewer' },
    ]) {
      expect(await found(filters)).toEqual(['Money']);
    }
    expect(await found({ tag: 'core' })).toEqual(['Layers']);
    expect(await found({ status: 'approved', min_confidence: 0.8 })).toEqual(['Layers', 'Tokens']);
    expect(await data('intelligence', { repo, limit: 1 })).toMatchObject({
      items: [{ title: 'Wrong' }],
      has_more: true,
    });

    const retrieve = (request) => data('intelligence', { repo, mode: 'retrieve', ...request });
    expect(titles((await retrieve({ agent: 'analyzer' })).snippets)).toEqual(['Layers', 'Tokens', 'Money']);
    expect(titles((await retrieve({ agent: 'developer' })).snippets)).toEqual(['Money', 'Layers', 'Tokens']);
    const scoped = await retrieve({ agent: 'developer', issue: 1 });
    expect([scoped.snippets[0].title, scoped.candidate_files]).toEqual([
      'Tokens',
      ['src/auth/session.ts', 'src/pay.ts'],
    ]);
    const tight = await retrieve({ agent: 'developer', pr: 9, budget: 20 });
    expect([titles(tight.snippets), tight.omitted]).toEqual([['Tokens'], 2]);
    expect(tight.markdown.length).toBeLessThanOrEqual(60);
  });
});
