import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { Colony } from '../../colony/pipeline/colony.ts';
import { commentSchema, handleComment } from '../../colony/pipeline/commands/handle-comment.ts';
import { queueWrite } from '../../colony/pipeline/github/writes.ts';
import { queueFiling } from '../../colony/pipeline/work/filings.ts';
import { KNOWN_TABLES } from '../../gateway/app/tables.ts';
import { Sandbox } from '../support/sandbox.ts';
import { onEachEngine, pipeline } from './support.ts';

const flow = (id, states, operator_actions) => ({
  schema_version: 1,
  workflow: { id, name: id, version: 1 },
  intake: { initial_state: 'work', trigger_label: 'go' },
  states: { work: { type: 'active', executor: 'builtin:develop', on: { developed: 'rest' } }, ...states },
  operator_actions,
});
const ENDLESS = flow(
  'endless',
  { rest: { type: 'awaiting-human', transitions: ['work'] } },
  { redraft: { to: 'work' }, hold: { intent: 'pause' } },
);
const SPINE = flow('spine', { rest: { type: 'terminal' } });
const PERMISSIONS = {
  maintainer: 'write',
  administrator: 'admin',
  reader: 'read',
  triager: 'triage',
  'helper[bot]': 'write',
};

onEachEngine((engine) => {
  const box = new Sandbox();
  let scene, github, colony, replica, renamed;

  async function open(config) {
    const env = { ...github.env, DATABASE_URL: scene.databaseUrl };
    const file = box.write('commands.yaml', config);
    const opened = await Colony.open({
      env,
      cwd: undefined,
      file,
      fetch,
      sharedStore: async () => scene.colony.store,
      knownTables: KNOWN_TABLES,
    });
    box.onClose(() => opened.close());
    return opened;
  }

  beforeAll(async () => {
    const config = {
      workflows: [box.write('endless.yaml', ENDLESS), box.write('spine.yaml', SPINE)],
      repositories: [
        { repo: 'acme/app', tracks: [{ name: 'Flaky tests' }] },
        { repo: 'acme/endless', workflow: 'endless' },
        { repo: 'acme/spine', workflow: 'spine' },
      ],
    };
    scene = await pipeline(box, engine, { config });
    ({ github } = scene);
    for (const { repo } of config.repositories) github.addRepo(repo, { permissions: { ...PERMISSIONS } });
    colony = await open(config);
    replica = await open(config);
    renamed = await open({ ...config, commands: { root: 'pipeline' } });
  });
  afterAll(() => box.close());

  /** A new issue, taken through these states. With none it stays out of the pipeline. */
  async function issueIn(
    states = [],
    { name = 'acme/app', set, remote = github.addIssue(name, { title: 'Old', body: 'Old' }) } = {},
  ) {
    const repo = await colony.repo({ repo: name });
    const stored = () => scene.issue(name, remote.number);
    const obey = (comment, by = colony) =>
      handleComment(by, repo, commentSchema.parse(github.showComment(name, comment)));
    const flush = async () => expect(await colony.send([repo])).toEqual([]);
    const replies = (on = remote, after = 0) =>
      github
        .repo(name)
        .comments.filter(({ issue, id, user }) => issue === on.number && id > after && user === 'colony-bot');
    async function say(body, { user = 'maintainer', on = remote, by } = {}) {
      const comment = github.addComment(on, body, user);
      await obey(comment, by);
      await flush();
      const reply = replies(on, comment.id)
        .map((one) => one.body)
        .join('\n');
      return { comment, reply, reaction: comment.reactions.map(({ content }) => content).join() };
    }
    const rows = async (table) =>
      colony.database
        .selectFrom(table)
        .selectAll()
        .where('issue_id', '=', (await stored()).id)
        .orderBy('id')
        .execute();
    if (states.length > 0) await say('/colony:enqueue');
    for (const state of states.filter((one) => one !== 'new'))
      await scene.move(name, remote.number, state, state === states.at(-1) ? { set } : {});
    return {
      repo,
      remote,
      stored,
      obey,
      flush,
      replies,
      say,
      rows,
      queued: async () => (await rows('colony_tasks')).filter(({ status }) => status === 'pending'),
      async moves(command, state) {
        const said = await say(`/colony:${command}`);
        expect([said.reaction, (await stored()).state], said.reply).toEqual(['+1', state]);
        expect(remote.labels).toContain(`colony:${state}`);
        return said.reply;
      },
      async refuses(command, why, reaction = '+1') {
        const before = await stored().catch(() => 'untracked');
        expect(await say(`/colony:${command}`)).toMatchObject({ reaction, reply: expect.stringContaining(why) });
        expect(await stored().catch(() => 'untracked')).toEqual(before);
      },
    };
  }

  async function withPull(states, name = 'acme/app') {
    const remote = github.addIssue(name);
    const pull = github.addPull(name, { head: `colony/issue-${remote.number}` });
    return { pull, ...(await issueIn(states, { name, remote, set: { pr_number: pull.number } })) };
  }

  describe('a comment', () => {
    test('takes effect once, across replicas, repeats and edits', async () => {
      const issue = await issueIn(['new']);
      const comment = github.addComment(issue.remote, '/colony:constrain One', 'administrator');
      await Promise.all([issue.obey(comment), issue.obey(comment, replica), issue.obey(comment)]);
      await issue.obey(github.editComment(comment, '/colony:cancel'), replica);
      await issue.flush();
      expect([(await issue.stored()).state, issue.replies().length]).toEqual(['new', 1]);
      expect(await issue.rows('colony_constraints')).toMatchObject([{ text: 'One', author: 'administrator' }]);
    });

    test('that was refused is not obeyed later', async () => {
      const issue = await issueIn(['new']);
      const { comment } = await issue.say('/colony:resume');
      await issue.moves('pause', 'paused');
      await issue.obey(comment);
      expect((await issue.stored()).state).toBe('paused');
    });

    test.each(['reader', 'triager', 'stranger', 'helper[bot]'])('by %s is ignored, for good', async (user) => {
      const issue = await issueIn(['new']);
      const said = await issue.say('/colony:cancel', { user });
      expect(said).toMatchObject({ reaction: '', reply: '' });
      github.setPermission('acme/app', user, 'write');
      await issue.obey(said.comment);
      expect((await issue.stored()).state).toBe('new');
    });

    test("is no command if it is quoted, or Colony's own", async () => {
      const issue = await issueIn(['new']);
      await issue.say('> /colony:cancel');
      const write = { kind: 'comment', number: issue.remote.number, key: 'own', body: '/colony:cancel' };
      await queueWrite(colony.database, { repo_id: issue.repo.id }, write);
      await issue.flush();
      await issue.obey(issue.replies()[0]);
      expect((await issue.stored()).state).toBe('new');
    });

    test('waits while GitHub cannot be asked, and its reply outlives a lost answer', async () => {
      const issue = await issueIn(['new']);
      const comment = github.addComment(issue.remote, '/colony:constrain One', 'maintainer');
      void github.fail('GET', /permission$/);
      await expect(issue.obey(comment)).rejects.toThrow('502');
      const dropped = github.actThenDrop('POST', /\d+\/comments$/);
      await issue.obey(comment);
      await Promise.all([issue.flush(), dropped]);
      expect(issue.replies()).toHaveLength(1);
    });

    test('has all of its commands carried out, or none', async () => {
      const issue = await issueIn();
      await issue.refuses('enqueue\n/colony:resume', 'None of this comment');
      await issue.refuses(`enqueue${'\n/colony:pause'.repeat(10)}`, 'at most 10', '-1');
      await issue.refuses('constructor', 'no command `/colony:constructor`', '-1');
      await issue.moves('enqueue\n/colony:pause', 'paused');
    });

    test('vouches for no text that an outsider wrote after it', async () => {
      const issue = await issueIn(['ready-for-dev']);
      const afterEdit = async (command, user) => {
        const comment = github.addComment(issue.remote, `/colony:${command}`, 'maintainer');
        github.edit(issue.remote, { body: `By ${user}` }, user);
        await issue.obey(comment);
        const { state, body } = await issue.stored();
        return [state, body];
      };
      expect(await afterEdit('reanalyze', 'visitor')).toEqual(['ready-for-dev', 'Old']);
      await issue.flush();
      expect(issue.replies()[0].body).toContain('edited after this comment');
      expect(await afterEdit('reanalyze', 'administrator')).toEqual(['analyzing', 'By administrator']);
      expect(await afterEdit('pause', 'visitor')).toEqual(['paused', 'By administrator']);
    });

    test('goes by the configured root alone', async () => {
      const issue = await issueIn(['new']);
      expect((await issue.say('/colony:cancel', { by: renamed })).reaction).toBe('');
      const { reply } = await issue.say('/pipeline:help', { by: renamed });
      expect(reply).toContain('/pipeline:retry');
      expect(reply).not.toContain('/colony:');
    });

    test("on a pull request is about that one's issue", async () => {
      const issue = await withPull(['human-review-ready']);
      await issue.say('/colony:pause', { on: issue.pull });
      expect((await issue.stored()).state).toBe('paused');
      expect((await issue.say('/colony:enqueue', { on: github.addPull('acme/app') })).reply).toContain('not one of');
    });

    test('on an untracked issue is pointed to enqueue', async () => {
      const issue = await issueIn();
      const commands =
        'retry skip-planning decompose cancel pause resume reimplement state priority review feedback reanalyze reopen track unconstrain';
      for (const command of commands.split(' ')) await issue.refuses(command, '`/colony:enqueue` adds');
    });
  });

  test('enqueue and priority', async () => {
    const issue = await issueIn();
    await issue.refuses('enqueue urgent', 'Usage');
    await issue.moves('enqueue high', 'new');
    expect(await issue.queued()).toMatchObject([{ type: 'analyze', priority: 500 }]);
    await issue.refuses('enqueue', 'in new. `/colony:priority`');
    for (const [level, priority] of Object.entries({ low: -200, normal: 0, HIGH: 500 })) {
      await issue.moves(`priority ${level}`, 'new');
      expect([await issue.stored(), ...(await issue.queued())]).toMatchObject([{ priority }, { priority }]);
    }
    await issue.refuses('priority', 'Usage: `/colony:priority high|normal|low`');
    await issue.refuses('priority 9', 'Usage');
    const closed = await issueIn();
    github.close(closed.remote);
    await closed.refuses('enqueue', 'is closed');
  });

  test('retry', async () => {
    const set = { block_kind: 'quota', unblocks_at: Date.now() + 3_600_000, complexity: 'small' };
    const issue = await issueIn(['in-development', 'failure-blocked'], { set });
    Object.assign(issue.remote, { title: 'New', body: 'Newer' });
    await issue.refuses('retry huge', 'small|medium|large');
    expect(await issue.moves('retry large', 'in-development')).toContain('quota resets');
    expect(await issue.stored()).toMatchObject({
      size_override: 'large',
      complexity: 'small',
      title: 'New',
      body: 'Newer',
    });
    expect(await issue.moves('retry', 'in-development')).toContain('already pending');
    expect([(await issue.stored()).size_override, (await issue.queued()).length]).toEqual([null, 1]);
    await (await issueIn(['human-review-ready'])).refuses('retry', 'nothing runs');
  });

  test('pause, resume, cancel and reopen', async () => {
    const issue = await issueIn(['ready-for-dev']);
    await issue.refuses('resume', 'not paused');
    await issue.refuses('reopen', '`/colony:reopen` is only available from: done');
    await issue.moves('pause', 'paused');
    expect(await issue.queued()).toEqual([]);
    await issue.refuses('pause', 'already paused');
    await issue.refuses('reanalyze', 'use `/colony:resume` first');
    await issue.moves('resume', 'ready-for-dev');
    expect(await issue.queued()).toMatchObject([{ type: 'develop' }]);
    await issue.moves('cancel', 'done');
    expect([(await issue.stored()).closure_reason, issue.remote.state_reason]).toEqual(['cancelled', 'not_planned']);
    await issue.refuses('cancel', 'already finished');
    await issue.refuses('pause', 'nothing runs');
    await issue.refuses('reanalyze', 'use `/colony:reopen` first');
    await issue.moves('reopen', 'new');
    expect(issue.remote.state).toBe('open');
  });

  test('cancelling an epic cancels its open subtasks, and those still to be created', async () => {
    const { issues } = github.repo('acme/app');
    const before = issues.length;
    const tasks = [
      { key: 'a', title: 'A' },
      { key: 'b', title: 'B' },
      { key: 'c', title: 'C', dependsOn: ['b'] },
    ];
    await scene.data('import_plan', { repo: 'acme/app', tasks, as_epic: true });
    const epic = await issueIn([], { remote: issues[before] });
    await scene.move('acme/app', issues[before + 1].number, 'done');
    const { key } = await colony.database
      .selectFrom('colony_filings')
      .select('key')
      .where('issue_id', '=', (await epic.stored()).id)
      .executeTakeFirstOrThrow();
    expect(await epic.moves('cancel', 'done')).toContain(`cancelled too: #${issues[before + 2].number}, #`);
    const late = {
      kind: 'create-issue',
      key: 'late',
      title: 'D',
      body: '',
      labels: [],
      actor: 'maintainer',
      epic: key,
    };
    await colony.change((transaction) => queueFiling(transaction, epic.repo, late));
    await epic.flush();
    const stored = await Promise.all(issues.slice(before).map(({ number }) => scene.issue('acme/app', number)));
    expect(stored.map((one) => one.closure_reason)).toEqual([
      'cancelled',
      'completed',
      'cancelled',
      'cancelled',
      'cancelled',
    ]);
    expect(issues.slice(before + 2).map(({ state }) => state)).toEqual(['closed', 'closed', 'closed']);
  });

  test('reimplement and reanalyze', async () => {
    const issue = await withPull(['human-review-ready']);
    await issue.moves('reimplement', 'analyzing');
    expect([issue.pull.state, (await issue.stored()).pr_number]).toEqual(['closed', null]);
    expect(github.repo('acme/app').refs.has(`refs/heads/${issue.pull.head}`)).toBe(false);
    const analyzed = await issueIn(['ready-for-dev'], { set: { analysis: 'Stale' } });
    await analyzed.moves('reanalyze', 'analyzing');
    expect((await analyzed.stored()).analysis).toBeNull();
    await (await issueIn(['waiting-for-subtasks'])).refuses('reimplement', 'no transition to analyzing');
  });

  test('colony_act freezes the text anew for a re-run, and for nothing else', async () => {
    const issue = await issueIn(['ready-for-dev']);
    issue.remote.body = 'Edited\n\n<!-- colony:filing:abc -->';
    const bodies = [];
    for (const action of ['pause', 'resume', 'reanalyze']) {
      await scene.data('act', { repo: 'acme/app', issue_number: issue.remote.number, action });
      bodies.push((await issue.stored()).body);
    }
    expect(bodies).toEqual(['Old', 'Old', 'Edited']);
  });

  test("a workflow's own actions, redraft, and reopen where none is declared", async () => {
    const issue = await withPull(['rest'], 'acme/endless');
    await issue.refuses('reanalyze', 'has no action "reanalyze"');
    await issue.refuses('reopen', 'fresh issue instead, and label it go or comment `/colony:enqueue`');
    await issue.moves('reimplement', 'work');
    expect(issue.pull.state).toBe('open');
    await issue.moves('hold', 'paused');
    await (await issueIn(['rest'], { name: 'acme/spine' })).moves('reopen', 'work');
  });

  test('decompose and skip-planning', async () => {
    const issue = await issueIn(['new']);
    await issue.refuses('skip-planning', 'neither being planned');
    await issue.moves('decompose', 'planning');
    expect([issue.remote.labels.includes('colony:epic'), await issue.queued()]).toMatchObject([
      true,
      [{ type: 'plan' }],
    ]);
    await scene.move('acme/app', issue.remote.number, 'failure-blocked');
    await issue.moves('skip-planning', 'ready-for-dev');
    await scene.move('acme/app', issue.remote.number, 'in-review');
    expect(issue.remote.labels).not.toContain('colony:epic');
    for (const state of ['in-development', 'human-review-ready'])
      await (await issueIn([state])).moves('decompose', 'planning');
    await (await issueIn(['rest'], { name: 'acme/endless' })).refuses('decompose', 'has no planning state');
  });

  test('state', async () => {
    const issue = await issueIn(['human-review-ready']);
    for (const target of ['', 'new', 'nowhere'])
      await issue.refuses(`state ${target}`, 'Valid targets: merge-pending, changes-requested', '-1');
    await issue.moves('state paused', 'paused');
    await issue.moves('state human-review-ready', 'human-review-ready');
    await issue.moves('state merge-pending', 'merge-pending');
    expect(await issue.queued()).toMatchObject([{ type: 'merge' }]);
    await issue.moves('state done', 'done');
    expect(issue.remote.state_reason).toBe('completed');
    await issue.refuses('state new', '/colony:reopen', '-1');
  });

  test.each(['human-review-ready', 'merge-pending', 'ready-for-dev'])('review from %s', async (state) => {
    const issue = await withPull([state]);
    await issue.moves('review', 'in-review');
    await issue.refuses('review', 'only available from: human-review-ready, merge-pending, ready-for-dev');
  });

  test('feedback', async () => {
    const issue = await withPull(['human-review-ready']);
    await issue.refuses('feedback', 'Say what to change');
    await issue.moves('feedback Rename it.\nAnd test it.', 'changes-requested');
    expect([issue.pull.draft, (await issue.stored()).feedback]).toEqual([true, 'Rename it.\nAnd test it.']);
    github.addReview(issue.pull, { state: 'CHANGES_REQUESTED', body: 'Too slow.', user: 'administrator' });
    github.addReview(issue.pull, { state: 'COMMENTED', body: 'From outside.', user: 'visitor' });
    const { id } = github.addReview(issue.pull, { state: 'PENDING', body: 'A draft.', user: 'administrator' });
    issue.pull.lineComments.push(
      { user: 'maintainer', body: 'Off by one.', path: 'a.ts', line: 3 },
      { user: 'administrator', body: 'Of the draft.', pull_request_review_id: id },
    );
    github.addComment(issue.pull, 'Mind the docs.', 'administrator');
    await issue.moves('feedback', 'changes-requested');
    expect((await issue.stored()).feedback).toBe(
      'Rename it.\nAnd test it.\n- Mind the docs.\n- Too slow.\n- a.ts:3: Off by one.',
    );
    const asked = await issueIn(['needs-clarification']);
    await asked.say('Use UTC.\n/colony:feedback');
    expect(await asked.stored()).toMatchObject({ state: 'analyzing', feedback: '- Use UTC.' });
    await (
      await issueIn(['failure-blocked'], { set: { block_kind: 'spec-ambiguity' } })
    ).moves('feedback', 'analyzing');
    await (await issueIn(['failure-blocked'])).refuses('feedback More', 'no pull request');
  });

  test('constrain and unconstrain', async () => {
    const issue = await issueIn();
    await issue.refuses('constrain', 'Usage');
    await issue.refuses(`constrain ${'x'.repeat(2001)}`, 'at most 2000');
    expect((await issue.say('/colony:constrain No\nmigrations')).reply).toContain(
      '1. No migrations\n\nThis issue is not queued',
    );
    expect([(await issue.stored()).state, await issue.queued()]).toEqual(['pre-pipeline', []]);
    await issue.moves('enqueue', 'new');
    expect(await issue.moves('constrain Be brief', 'new')).toContain('1. No migrations\n2. Be brief');
    for (const argument of ['0', '3', 'first']) await issue.refuses(`unconstrain ${argument}`, 'no such constraint');
    expect(await issue.moves('unconstrain', 'new')).toContain('2. Be brief');
    expect(await issue.moves('unconstrain 1', 'new')).toContain('1. Be brief');
    expect(await issue.moves('unconstrain all', 'new')).toContain('no standing constraints');
    expect(await issue.rows('colony_constraints')).toEqual([]);
  });

  test('track', async () => {
    const issue = await issueIn(['new']);
    for (const argument of ['', 'speed']) await issue.refuses(`track ${argument}`, 'Tracks: Flaky tests.');
    expect(await issue.moves('track flaky tests', 'new')).toContain('the track Flaky tests');
    const { id } = await colony.database.selectFrom('colony_tracks').select('id').executeTakeFirstOrThrow();
    expect((await issue.stored()).track_id).toBe(id);
    await issue.moves('track none', 'new');
    expect((await issue.stored()).track_id).toBeNull();
  });

  test('help is posted while there is none on the issue', async () => {
    const issue = await issueIn();
    expect((await issue.say('/colony:help')).reply.match(/^- `\/colony:/gm)).toHaveLength(18);
    expect(await issue.say('/colony:help')).toMatchObject({ reaction: '+1', reply: '' });
    const { comments } = github.repo('acme/app');
    comments.splice(comments.indexOf(issue.replies()[0]), 1);
    expect((await issue.say('/colony:help')).reply).toContain('/colony:retry');
  });
});
