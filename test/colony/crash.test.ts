import { expect } from 'vitest';
import { startTimeOf } from '../../system/process-group.ts';
import { atRest, MAINTAINER, REPO, story } from './run-support.ts';

/** Each kind of write that the story makes. The process dies after GitHub has acted, and before it hears so. */
const WRITES = {
  'adding a label': ['POST', /\/labels$/],
  'removing a label': ['DELETE', /\/labels\//],
  'posting an analysis': ['POST', /\/issues\/1\/comments$/],
  'making a branch': ['POST', /\/git\/refs$/],
  'filing a subtask': ['POST', /\/issues$/],
  'linking a subtask': ['POST', /\/sub_issues$/],
  'linking a blocker': ['POST', /\/blocked_by$/],
  'opening a pull request': ['POST', /\/pulls$/],
  'posting a review': ['POST', /\/issues\/4\/comments$/],
  'reacting to a command': ['POST', /\/reactions$/],
  'answering a command': ['POST', /\/issues\/4\/comments$/],
  merging: ['PUT', /\/merge$/],
  'closing an issue': ['PATCH', /\/issues\/\d+$/],
  'deleting a branch': ['DELETE', /\/git\/refs\//],
};

const TASKS = [
  { key: 'table', title: 'Add the table' },
  { key: 'page', title: 'Add the page', dependsOn: ['table'] },
];

story(
  'colony run is killed at every kind of write and under its agent, and nothing is lost or repeated',
  async (setUp) => {
    const { github, remote, run, until, progress, calls, rows, commentsOn } = await setUp({
      // The test follows the agent by its process id, which a sandbox would number anew.
      isConfined: false,
      // Without a token the gateway sends nothing, so each write is the doomed process's.
      env: { GITHUB_TOKEN: undefined },
      workers: { auto_merge: true, lease: '1s', retries: 20 },
      rules: [
        { station: 'analyze', issue: 1, answer: { outcome: 'too_large' } },
        { station: 'plan', answer: { outcome: 'decomposed', tasks: TASKS } },
        { station: 'develop', hangs: true, write: { 'half-done.txt': 'Half' } },
      ],
    });
    const epic = github.addIssue(REPO, { title: 'Add accounts', labels: ['colony:enqueue'], user: MAINTAINER });

    let child = run();
    const deaths = new Set();
    function crash(when) {
      deaths.add(when);
      child?.kill('SIGKILL');
      child = run();
    }
    for (const [when, fault] of Object.entries(WRITES)) void github.actThenHang(...fault).then(() => crash(when));

    // Each death has a deadline of its own, as restarts are slow on a busy machine.
    async function diesUpTo(last) {
      const all = Object.keys(WRITES);
      for (const when of all.slice(0, all.indexOf(last) + 1)) await until(() => expect(deaths).toContain(when));
    }

    await diesUpTo('linking a blocker');
    const hung = await until(() => calls().find(({ hangs }) => hangs) ?? expect.unreachable('No agent has hung.'));
    crash('developing');
    await diesUpTo('posting a review');
    const question = github.addComment(remote.pulls[0], '/colony:help', MAINTAINER);
    await diesUpTo('deleting a branch');
    await until(async () => expect(await progress()).toEqual(atRest('done', 'done', 'done')));

    expect(remote.issues).toMatchObject(
      ['Add accounts', 'Add the table', 'Add the page'].map((title) => ({ title, state: 'closed' })),
    );
    const [, table, page] = remote.issues;
    expect([epic.subIssues, page.blockedBy]).toEqual([[table.id, page.id], [table.id]]);
    expect(remote.issues.map(({ labels }) => labels.filter((label) => label !== 'colony:epic'))).toEqual([
      ['colony:done'],
      ['colony:done'],
      ['colony:done'],
    ]);
    expect(remote.pulls).toMatchObject(
      ['colony/issue-2', 'colony/issue-3', 'epic/1'].map((head) => ({ head, merged: true })),
    );
    expect(Object.keys(remote.files)).toEqual(['README.md', 'issue-2.txt', 'issue-3.txt']);
    expect([...remote.refs.keys()]).toEqual(['refs/heads/main']);

    const [analysis, approval, help] = ["Colony's analysis", 'Colony approves', '/colony:retry'].map((text) =>
      expect.stringContaining(text),
    );
    expect([1, 2, 3, 4, 5, 6].map(commentsOn)).toEqual([
      [analysis],
      [analysis],
      [analysis],
      [approval, question.body, help],
      [approval],
      [approval],
    ]);
    expect(question.reactions).toMatchObject([{ content: '+1' }]);
    // After a crash the Sprint Master may be the one to record a merge, so merges are counted at GitHub.
    expect(github.seen(...WRITES.merging)).toHaveLength(3);
    const finished = (await rows('colony_tasks')).filter(({ status, type }) => status === 'done' && type !== 'merge');
    const stationsOf = ({ id }) =>
      finished
        .filter(({ issue_id }) => issue_id === id)
        .map(({ type }) => type)
        .join(' ');
    expect((await rows('colony_issues')).map(stationsOf)).toEqual([
      'analyze plan review retrospect',
      'analyze develop review retrospect',
      'analyze develop review retrospect',
    ]);
    expect(startTimeOf(hung.pid)).toBeUndefined();
  },
);
