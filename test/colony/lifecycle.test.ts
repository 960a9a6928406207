import { expect } from 'vitest';
import { atRest, MAINTAINER, REPO as repo, story } from './run-support.ts';

const FINDING = {
  category: 'tests',
  severity: 'high',
  title: 'No test',
  detail: 'Cover an expired session.',
  file: 'session.js',
  line: 1,
};
const LESSON = { kind: 'invariant', title: 'Sessions last a day', body: 'Drafts depend on it.', tags: ['sessions'] };

story('an issue is sent back once and merged, and the reports tell of it', async (setUp) => {
  const { github, remote, data, run, command, until, progress, calls, commentsOn } = await setUp({
    files: { 'session.js': 'export const HOURS = 1;\n', '.colony/conventions.md': 'Name constants in capitals.' },
    tracks: [{ name: 'docs', description: 'Keep the manual true.', cooldown: '2d' }],
    workers: { checks: [[process.execPath, '-e', 'fs.accessSync("session.js")']] },
    rules: [
      { station: 'develop', issue: 1, mentions: FINDING.detail, write: { 'session.test.js': '// Expiry.\n' } },
      { station: 'develop', issue: 1, write: { 'session.js': 'export const HOURS = 24;\n' } },
      {
        station: 'review',
        issue: 1,
        lacks: 'session.test.js',
        answer: { outcome: 'changes_requested', findings: [FINDING] },
      },
      { station: 'retrospect', issue: 1, answer: { learned: [LESSON] } },
    ],
  });
  await data('file_issue', { repo, title: 'Keep sessions for a day', body: 'They expire early in session.js.' });
  remote.issues[0].body = 'An edit that no maintainer has seen.';
  run('--sprint-master');
  run('--workers');

  // The second issue is the track's. Neither is merged until a person says so.
  await until(async () => expect(await progress()).toEqual(atRest('human-review-ready', 'human-review-ready')));
  const [issue, trackIssue] = remote.issues;
  const [pull, trackPull] = remote.issues.map(({ number }) =>
    remote.pulls.find(({ head }) => head === `colony/issue-${number}`),
  );
  expect(remote.files['session.js']).toContain('HOURS = 1;');
  expect(issue.labels).toEqual(['colony:human-review-ready']);
  expect(await data('tracks', { repo })).toMatchObject({
    tracks: [{ status: 'working', open_issues: [trackIssue.number] }],
  });

  const approval = github.addComment(issue, '/colony:state merge-pending', MAINTAINER);
  github.merge(trackPull, { user: MAINTAINER });
  await until(async () => expect(await progress()).toEqual(atRest('done', 'done')));

  expect(approval.reactions).toMatchObject([{ content: '+1' }]);
  expect(remote.files).toMatchObject({ 'session.js': 'export const HOURS = 24;\n', 'session.test.js': '// Expiry.\n' });
  expect(remote.pulls.map(({ merged }) => merged)).toEqual([true, true]);
  expect(remote.refs.has(`refs/heads/${pull.head}`)).toBe(false);
  for (const each of remote.issues)
    expect(each).toMatchObject({
      state: 'closed',
      state_reason: 'completed',
      labels: expect.arrayContaining(['colony:done']),
    });
  expect(commentsOn(pull.number)).toEqual([
    expect.stringContaining(FINDING.detail),
    expect.stringContaining(`approves ${pull.sha}`),
  ]);

  const asked = calls().filter((call) => call.issue === 1);
  expect(asked.map(({ station }) => station)).toEqual([
    'analyze',
    'develop',
    'review',
    'develop',
    'review',
    'retrospect',
  ]);
  for (const { prompt } of asked) expect(prompt).toMatch(/They expire early[^]*Name constants in capitals/);
  expect(JSON.stringify(asked)).not.toContain('no maintainer has seen');
  expect(JSON.stringify(asked)).not.toContain(github.env.GITHUB_TOKEN);

  expect((await data('review', { repo, pr_number: pull.number })).review).toMatchObject({
    issue_number: 1,
    round: 2,
    verdict: 'approve',
    confidence: 0.9,
  });
  expect((await data('work', { view: 'findings', repo })).findings).toMatchObject([{ ...FINDING, status: 'resolved' }]);
  const { history, runs } = await data('work', { view: 'diagnose', repo, issue_number: 1 });
  expect(history.map(({ to }) => to).join(' ')).toBe(
    'new analyzing ready-for-dev in-development in-review changes-requested in-development in-review human-review-ready merge-pending done',
  );
  expect(runs.map(({ outcome }) => outcome).join(' ')).toBe(
    'ready developed changes_requested developed approved merged done',
  );
  expect(await data('estimate', { repo, description: 'Keep sessions for a week' })).toMatchObject({
    cost_usd: { p90: 1.5 },
    likely_outcome: 'completed',
    similar_issues: expect.arrayContaining([expect.objectContaining({ number: 1 })]),
  });
  expect(await data('tracks', { repo })).toMatchObject({
    tracks: [{ name: 'docs', status: 'cooling-down', completed: 1 }],
  });
  expect(await data('work', { view: 'status', repo })).toMatchObject({
    workers: { total: 1, busy: 0 },
    cost: { total_usd: calls().length * 0.25 },
    sprint_master_seen_at: expect.any(String),
  });

  const { items } = await data('intelligence', { repo });
  expect(items).toMatchObject([{ ...LESSON, status: 'candidate' }]);
  expect(await command('intelligence', 'approve', String(items[0].id))).toMatchObject({ code: 0 });
  expect((await data('intelligence', { repo, mode: 'retrieve', agent: 'developer' })).markdown).toContain(LESSON.body);
});

story("an epic's tasks are merged in the order of their dependencies, by two processes", async (setUp) => {
  const { remote, data, run, until, progress, calls } = await setUp({ workers: { auto_merge: true } });
  const tasks = [
    { key: 'page', title: 'Add the page', dependsOn: ['api'] },
    { key: 'api', title: 'Add the API', dependsOn: ['table'] },
    { key: 'table', title: 'Add the table' },
  ];
  await data('import_plan', { repo, tasks, as_epic: true, epic_title: 'Add accounts' });
  run();
  run();
  await until(async () => expect(await progress()).toEqual(atRest('done', 'done', 'done', 'done')));

  expect(remote.pulls).toMatchObject([
    { title: 'Add the table', base: 'epic/1', merged: true },
    { title: 'Add the API', base: 'epic/1', merged: true },
    { title: 'Add the page', base: 'epic/1', merged: true },
    { title: 'Add accounts', head: 'epic/1', base: 'main', merged: true },
  ]);
  const developed = calls().filter(({ station }) => station === 'develop');
  expect(developed.map(({ files }) => files.toSorted())).toEqual([
    ['README.md'],
    ['README.md', 'issue-2.txt'],
    ['README.md', 'issue-2.txt', 'issue-3.txt'],
  ]);
  expect(Object.keys(remote.files)).toEqual(['README.md', 'issue-2.txt', 'issue-3.txt', 'issue-4.txt']);
  expect(remote.issues.map(({ state }) => state)).toEqual(['closed', 'closed', 'closed', 'closed']);
  expect([...remote.refs.keys()]).toEqual(['refs/heads/main']);
});
