import { expect, test } from 'vitest';
import { emulatedGitHub } from '../support/emulator.ts';
import { sandbox } from '../support/sandbox.ts';
import { pipeline } from './support.ts';

test('an issue is filed, cancelled and reopened, and an epic gets its branch, on a GitHub that others wrote', async () => {
  const box = sandbox();
  const github = await emulatedGitHub(box);
  const { repo, url, env } = github;
  const { data } = await pipeline(box, 'sqlite', { github });
  const get = async (path) =>
    (await fetch(`${url}/repos/${repo}${path}`, { headers: { authorization: `Bearer ${env.GITHUB_TOKEN}` } })).json();
  const shown = async () => {
    const { title, state, state_reason, labels } = await get('/issues/1');
    return { title, state, state_reason, labels: labels.map(({ name }) => name).toSorted() };
  };

  await data('file_issue', { repo, title: 'Add a cache', body: 'In src/cache.ts.', labels: ['speed'] });
  expect(await shown()).toMatchObject({
    title: 'Add a cache',
    state: 'open',
    labels: ['colony:enqueue', 'colony:new', 'speed'],
  });
  await data('act', { repo, issue_number: 1, action: 'cancel' });
  expect(await shown()).toMatchObject({
    state: 'closed',
    state_reason: 'not_planned',
    labels: ['colony:done', 'speed'],
  });
  await data('act', { repo, issue_number: 1, action: 'reopen' });
  expect(await shown()).toMatchObject({ state: 'open', labels: ['colony:new', 'speed'] });

  // It has no sub-issues, and the import goes on without the link.
  await data('import_plan', { repo, as_epic: true, tasks: [{ key: 'api', title: 'Add the API' }] });
  expect(await get('/issues')).toHaveLength(3);
  expect(await get('/git/ref/heads/epic/2')).toMatchObject({ ref: 'refs/heads/epic/2' });
});
