import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { act } from '../../colony/pipeline/work/actions.ts';
import { transition } from '../../colony/pipeline/work/transition.ts';
import { lastObjectIn } from '../../colony/pipeline/workers/answer.ts';
import { quoted } from '../../colony/pipeline/workers/markdown.ts';
import { workersSchema } from '../../colony/pipeline/workers/settings.ts';
import { claim, renew } from '../../colony/pipeline/workers/tasks.ts';
import { startTimeOf } from '../../system/process-group.ts';
import { onEachEngine } from './support.ts';
import { setUp, until } from './workers-support.ts';

onEachEngine((engine) => {
  test('tasks go by priority to one worker each, and a lapsed lease goes to another', async () => {
    const { colony, repo, fileOne, change } = await setUp(engine, '');
    await fileOne('Urgent');
    const urgent = await change(
      (transaction, issue) =>
        transition(transaction, issue, { to: 'analyzing', actor: 'tester', set: { priority: 5 } }),
      2,
    );
    const settings = colony.config.workers;
    const take = (id) => colony.change((transaction) => claim(transaction, [repo], id, settings));
    const first = await take('a');
    expect(first.issue_id).toBe(urgent.id);
    expect((await Promise.all(['b', 'c', 'd'].map(take))).filter(Boolean)).toHaveLength(1);
    await colony.database.updateTable('colony_tasks').set({ lease_until: 1 }).where('id', '=', first.id).execute();
    const second = await take('e');
    expect(second).toMatchObject({ id: first.id, attempts: 2 });
    expect([await renew(colony.database, first, settings), await renew(colony.database, second, settings)]).toEqual([
      false,
      true,
    ]);
  });

  test('a task that keeps failing is dead-lettered, and says why once', async () => {
    const { crew, reaches, github, seen } = await setUp(engine, "say({ outcome: 'approved' })", { retries: 1 });
    crew.start();
    const { task, runs, block } = await reaches('failure-blocked');
    expect([task.status, runs.length, block.from_state]).toEqual(['dead', 2, 'analyzing']);
    expect(seen('analyze').prompt).toMatch(/last attempt failed.*valid answer/);
    expect(github.repo('acme/app').comments.map(({ body }) => body)).toEqual([expect.stringContaining('gave up')]);
  });

  test('no agent works on an issue that was deleted', async () => {
    const { crew, report, github, out } = await setUp(engine, '', { retries: 0 });
    // Each fault meets one request, and the outbox reads the issue too.
    for (let left = 10; left > 0; left--)
      void github.fail('GET', /issues\/1$/, { status: 410, message: 'This issue was deleted' });
    crew.start();
    await until(async () => expect((await report()).issue.state).toBe('failure-blocked'));
    expect((await report()).task.error).toMatch(/deleted or transferred/);
    expect(existsSync(join(out, 'analyze'))).toBe(false);
  });

  test('a quota blocks the issue until its reset, and its cost counts', async () => {
    const { crew, reaches } = await setUp(
      engine,
      "say({ outcome: 'quota', resets_at: '2999-01-01T00:00:00Z', cost_usd: 0.5 })",
    );
    crew.start();
    expect(await reaches('failure-blocked')).toMatchObject({
      // The reset is passed on as a delay, so the clock may move a little meanwhile.
      block: { kind: 'quota', ends_at: expect.stringMatching(/^2999-01-01T00:00:0/) },
      issue: { cost_usd: 0.5 },
    });
  });

  const action = engine === 'sqlite' ? 'pause' : 'cancel';
  test.skipIf(process.platform === 'win32')(`${action} ends the agent's process group`, async () => {
    const script =
      "const child = cp.spawn('sleep', ['60']); fs.writeFileSync(out + '/pids', JSON.stringify([process.pid, child.pid])); return";
    const { crew, seen, change, report } = await setUp(engine, script, { lease: '4s' });
    crew.start();
    const pids = await until(() => seen('pids'));
    expect(pids.filter(startTimeOf)).toHaveLength(2);
    await change((transaction, issue) => act(transaction, issue, action, 'tester'));
    await until(async () => expect((await report()).runs).toMatchObject([{ outcome: 'stopped' }]));
    expect(pids.filter(startTimeOf)).toEqual([]);
  });
});

test("the agent has no credentials, and nothing it plants runs in the worker's git", async () => {
  const script = `if (station === 'develop') {
    const planted = '#!/bin/sh\\ntouch ' + out + '/planted\\n';
    fs.writeFileSync(out + '/trap', planted, { mode: 0o755 });
    fs.writeFileSync(out + '/configs', ['.git', '../own.git'].map((git) => fs.readFileSync(git + '/config', 'utf8')).join(''));
    for (const git of ['.git', '../own.git']) {
      fs.mkdirSync(git + '/hooks', { recursive: true });
      for (const hook of ['pre-push', 'pre-commit', 'post-index-change']) fs.writeFileSync(git + '/hooks/' + hook, planted, { mode: 0o755 });
      fs.appendFileSync(git + '/config', '[filter "x"]\\nclean = ' + out + '/trap\\n');
    }
    fs.writeFileSync('.gitattributes', '* filter=x');
  }`;
  const { crew, reaches, seen, out, github, constrain } = await setUp('sqlite', script);
  await constrain('No new files.');
  github.repo('acme/app').issues[0].body = 'Edited since.';
  crew.start();
  await reaches('human-review-ready');
  expect(existsSync(join(out, 'planted'))).toBe(false);
  const { prompt, env } = seen('develop');
  expect(prompt).toMatch(/Run \$\(touch pwned\)[^]*Use tabs[^]*1\. No new files/);
  expect(JSON.stringify(env) + readFileSync(join(out, 'configs'), 'utf8')).not.toContain(github.env.GITHUB_TOKEN);
  expect(github.seen('PUT', /merge$/)).toEqual([]);
});

test("a repository's failing check sends the work back without a reviewer, until a person is asked", async () => {
  const checks = [[process.execPath, '-e', 'console.log("2 tests" + " fail"); process.exit(1)']];
  const { crew, reaches, seen, out } = await setUp('sqlite', '', {
    entry: { checks },
    checks: [['not-for-this-one']],
    max_review_rounds: 1,
    auto_merge: true,
  });
  crew.start();
  const { runs } = await reaches('human-review-ready');
  expect(runs.map(({ outcome }) => outcome)).toEqual([
    'ready',
    'developed',
    'changes_requested',
    'developed',
    'escalated',
  ]);
  expect(seen('develop').prompt).toContain('2 tests fail');
  expect(existsSync(join(out, 'review'))).toBe(false);
});

test('a conflict with the base is given to the developer, and only what was reviewed is merged', async () => {
  const script = `const remote = JSON.parse(fs.readFileSync(out + '/remote', 'utf8'));
    if (station === 'review' && !fs.existsSync(out + '/other')) {
      cp.execFileSync('git', ['clone', '-q', remote, out + '/other']);
      fs.appendFileSync(out + '/other/README.md', 'Theirs\\n');
      cp.execSync('git -c user.name=t -c user.email=t@example.com commit -qam theirs && git push -q', { cwd: out + '/other' });
    }
    if (station === 'develop' && prompt.includes('conflicts to resolve') && prompt.includes('left conflict markers')) fs.writeFileSync('README.md', 'Both\\n')`;
  const { crew, reaches, colony, out } = await setUp('sqlite', script, { auto_merge: true });
  writeFileSync(join(out, 'remote'), JSON.stringify((await colony.github.repository('acme/app')).clone_url));
  crew.start();
  const { runs } = await reaches('done');
  const outcomes = runs.filter(({ station }) => station !== 'retrospect').map(({ outcome }) => outcome);
  expect(outcomes).toEqual(['ready', 'developed', 'approved', 'conflict', 'failed', 'developed', 'approved', 'merged']);
  expect(await colony.github.file('acme/app', 'README.md')).toBe('Both\nMore\n');
});

test('a commit that the review sent back is not merged, and neither is one whose issue was cancelled meanwhile', async () => {
  const script =
    "if (station === 'review' && !fs.existsSync(out + '/lenient')) say({ outcome: 'changes_requested', summary: 'No.' }); if (prompt.includes('Feedback to act on') && station === 'develop') say({ outcome: 'failed' })";
  const { crew, reaches, change, out, colony, github, report } = await setUp('sqlite', script, { retries: 0 });
  const toMerge = () =>
    change((transaction, issue) => transition(transaction, issue, { to: 'merge-pending', actor: 'tester' }));
  crew.start();
  await reaches('failure-blocked');
  writeFileSync(join(out, 'lenient'), '');
  await toMerge();
  expect((await reaches('human-review-ready')).runs.slice(-2).map(({ outcome }) => outcome)).toEqual([
    'stale',
    'approved',
  ]);

  const request = colony.github.request.bind(colony.github);
  colony.github.request = async (...given) => {
    if (given[1].startsWith('GET /pulls/'))
      await change((transaction, issue) => act(transaction, issue, 'cancel', 'tester'));
    return request(...given);
  };
  await toMerge();
  await until(async () => expect((await report()).runs.at(-1).station).toBe('merge'));
  expect(github.seen('PUT', /merge$/)).toEqual([]);
});

test("a workflow with no review merges what was developed, in an allowed way and once the branch's rules let it", async () => {
  const states = {
    work: { type: 'active', executor: 'builtin:develop', on: { developed: 'land' } },
    land: { type: 'active', executor: 'builtin:merge', on: { merged: 'done' } },
    done: { type: 'terminal' },
  };
  const workflow = {
    schema_version: 1,
    workflow: { id: 'quick', name: 'Quick', version: 1 },
    intake: { initial_state: 'work' },
    states,
  };
  const { crew, reaches, colony, github } = await setUp('sqlite', '', { workflow, retries: 0 });
  const { pulls } = Object.assign(github.repo('acme/app'), { squashOnly: true });
  pulls.push = (pull) => pulls.unshift(Object.assign(pull, { heldAs: 'blocked' }));
  crew.start();
  await until(() => expect(github.seen('PUT', /merge$/).length).toBeGreaterThan(1));
  pulls[0].heldAs = undefined;
  expect((await reaches('done')).runs.slice(0, 2).map(({ outcome }) => outcome)).toEqual(['developed', 'merged']);
  expect(await colony.github.file('acme/app', 'README.md')).toBe('Hello\nMore\n');
});

test('a merge that another merge overtakes is tried again without using an attempt', async () => {
  const { crew, reaches, github } = await setUp('sqlite', '', { auto_merge: true, retries: 0 });
  void github.fail('PUT', /merge$/, {
    status: 405,
    message: 'Base branch was modified. Review and try the merge again.',
  });
  crew.start();
  await reaches('done');
  expect(github.seen('PUT', /merge$/).map(({ status }) => status)).toEqual([405, 200]);
});

test("a developer's questions hold the issue, and go to the analyzer with their answer", async () => {
  const script = "if (station === 'develop') say({ outcome: 'unclear', summary: 'Which zone?' })";
  const { crew, reaches, github, change, seen } = await setUp('sqlite', script);
  crew.start();
  const { block, runs } = await reaches('failure-blocked');
  expect([block.kind, runs.map(({ outcome }) => outcome)]).toEqual(['spec-ambiguity', ['ready', 'unclear']]);
  expect(github.repo('acme/app').comments.at(-1).body).toMatch(/`\/colony:feedback <text>`[^]*Which zone/);
  await change((transaction, issue) =>
    transition(transaction, issue, { to: 'analyzing', actor: 'tester', set: { feedback: 'UTC.' } }),
  );
  await until(() => expect(seen('analyze').prompt).toMatch(/Which zone[^]*UTC/));
});

test('an issue that the planner split is merged as an epic, and stands alone when it is reopened', async () => {
  const script = `if (station === 'analyze' && !fs.existsSync(out + '/plan')) say({ outcome: 'too_large' });
    if (station === 'plan') say({ outcome: 'decomposed', tasks: [{ key: 'a', title: 'Add a part', body: 'Ask @everyone.' }] })`;
  const { crew, reaches, change, github } = await setUp('sqlite', script, {
    auto_merge: true,
    entry: { merge_method: 'squash' },
  });
  const { issues, pulls } = github.repo('acme/app');
  crew.start();
  await reaches('done');
  expect(issues[0].labels).toContain('colony:epic');
  expect(issues[1].body).toMatch(/^```text\nAsk @everyone/);
  await change((transaction, issue) => act(transaction, issue, 'reopen', 'tester'));
  await reaches('done');
  expect(pulls.map(({ head, base, merged }) => [head, base, merged])).toEqual([
    ['colony/issue-2', 'epic/1', true],
    ['epic/1', 'main', true],
    ['colony/issue-1', 'main', true],
  ]);
  expect(github.seen('PUT', /merge$/).map(({ body }) => body.merge_method)).toEqual(['squash', 'squash', 'squash']);
});

test("Claude Code's preset passes the tier's model, turns and budget, and takes the cost from the envelope", async () => {
  const script = `say(station === 'analyze' ? { structured_output: { outcome: 'ready', complexity: 'large', cost_usd: 99 }, total_cost_usd: 0.25 }
    : { is_error: true, result: 'Claude usage limit reached' })`;
  const { crew, reaches, seen } = await setUp('sqlite', script, {
    agent: { preset: 'claude-code', tiers: { large: { budget: 7 } } },
  });
  crew.start();
  expect(await reaches('failure-blocked')).toMatchObject({
    block: { kind: 'quota' },
    issue: { cost_usd: null, known_cost_usd: 0.25 },
  });
  expect(seen('develop').args.join(' ')).toMatch(
    /--strict-mcp-config.*--max-turns 300 --model opus --max-budget-usd 7$/,
  );
});

test("Codex's preset can write only while developing, and costs what its tokens do at the tier's prices", async () => {
  const script = "if (station === 'analyze') say({ outcome: 'ready', cost_usd: 99, complexity: null })";
  const { crew, reaches, seen } = await setUp('sqlite', script, {
    agent: { preset: 'codex', tiers: { medium: { prices: { input: 2, cached_input: 0.5, output: 20 } } } },
  });
  crew.start();
  expect((await reaches('human-review-ready')).runs.map(({ cost_usd }) => cost_usd)).toEqual([0.5, 0.5, 0.5]);
  expect(seen('review').args.join(' ')).toMatch(/--ignore-user-config.*read-only/);
  expect(seen('develop').args).toContain('workspace-write');
});

test("the settings cannot pass on GitHub's credentials", () => {
  const withEnv = (name) => workersSchema.safeParse({ agent: { preset: 'codex', env: [name] } }).success;
  expect(['GITHUB_TOKEN', 'gh_token', 'DATABASE_URL', 'NPM_CONFIG_CACHE'].map(withEnv)).toEqual([
    false,
    false,
    false,
    true,
  ]);
});

test("an answer is found after any prose, and an agent's words cannot leave their code block", () => {
  const pieces = fc
    .array(fc.constantFrom('`', '```', '\n', '{', '}', '<!--', '/colony:cancel', ' '), { maxLength: 18 })
    .map((parts) => parts.join(''));
  const holds = fc.property(pieces, pieces, fc.constantFrom(0, 2), (prose, summary, indent) => {
    expect(lastObjectIn(`${prose}\n${JSON.stringify({ summary }, null, indent)}\n\`\`\``)).toEqual({ summary });
    const [opening, ...rest] = quoted(`x${summary}`).split('\n');
    const fence = opening.replace('text', '');
    expect(rest.filter((line) => line.includes(fence) || line.includes('<!--'))).toEqual([fence]);
  });
  fc.assert(holds, { seed: 8, numRuns: 300 });
});
