import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { runningPipeline, REPO } from '../colony/run-support.ts';
import { claudeCode } from './support/claude-code.ts';
import { codex } from './support/codex.ts';
import { MockModel } from './support/model.ts';
import { User } from './support/user.ts';

/** Colony's presets, with the real agents in the default sandbox, a scripted model and the fake GitHub. */

const ANSWERS = {
  analyzer: { outcome: 'ready', complexity: 'medium', summary: 'Add a file.' },
  developer: { outcome: 'developed', summary: 'Added it.' },
  reviewer: { outcome: 'approved', summary: 'Good.' },
  retrospector: { outcome: 'done' },
};

const anthropicError = (status, type, message, headers) => ({
  status,
  headers,
  body: { type: 'error', error: { type, message } },
});
const openAiError = (code, headers) => ({ status: 429, headers, body: { error: { type: code, code, message: code } } });

const CLAUDE = {
  ...claudeCode,
  program: claudeCode.launch('').command,
  env: (url) => ({ ANTHROPIC_BASE_URL: url, ANTHROPIC_API_KEY: 'dummy-key', CLAUDE_CODE_MAX_RETRIES: '1' }),
  instructions: 'CLAUDE.md',
  shell: (command) => ({ pattern: /^Bash$/, args: { command } }),
  lastSteps: (answer) => [{ pattern: /^StructuredOutput$/, args: answer }],
  rateLimit: anthropicError(429, 'rate_limit_error', 'This request would exceed your rate limit.', {
    'retry-after': '1',
  }),
  noQuota: anthropicError(400, 'invalid_request_error', 'Your credit balance is too low to access the Anthropic API.'),
};

const CODEX = {
  ...codex,
  program: codex.launch('').command.slice(0, 2),
  env: (url) => ({ OPENAI_BASE_URL: `${url}/v1`, OPENAI_API_KEY: 'dummy-key' }),
  instructions: 'AGENTS.md',
  shell: (cmd) => ({ pattern: /^exec_command$/, args: { cmd, login: false } }),
  lastSteps: () => [],
  rateLimit: openAiError('rate_limit_exceeded', { 'retry-after': '1' }),
  noQuota: openAiError('insufficient_quota'),
};

/** Starts `colony start` on one issue. `steps` has each role's tool calls, and `refuse` may answer with an error. */
async function start(agent, { steps = () => ({}), refuse = () => undefined, tokens, tiers, files } = {}) {
  const user = new User();
  const model = await new MockModel(agent.api).listen();
  user.onClose(() => model.close());
  Object.assign(user.env, agent.env(model.url));
  const settings = {
    preset: agent.id,
    command: agent.program,
    env: ['CLAUDE_CODE_MAX_RETRIES'],
    tiers: { medium: { model: 'sonnet', ...tiers } },
  };
  const workers = { agent: settings, sandbox: undefined, auto_merge: true, retries: 2 };
  const scene = await runningPipeline(user, 'sqlite', { workers, files });
  const worker = scene.run();
  const requests = [];
  const results = {};
  model.onRequest = (body, headers) => {
    const text = JSON.stringify(body);
    const [, role] = /You are the (\w+) for issue/.exec(text) ?? [];
    if (!role) return undefined;
    requests.push({ role, text, key: headers['x-api-key'] ?? headers.authorization });
    const refusal = refuse(requests.length);
    if (refusal || /"(?:tool_result|function_call_output)"/.test(text)) return refusal;
    model.script([...(steps(user, worker)[role] ?? []), ...agent.lastSteps(ANSWERS[role])]);
    model.reply = { text: JSON.stringify(ANSWERS[role]), tokens };
    results[role] = model.results;
    return undefined;
  };
  await scene.data('file_issue', { repo: REPO, title: 'Add a greeting', body: 'Add greeting.txt.' });
  const report = () => scene.data('work', { view: 'diagnose', repo: REPO, issue_number: 1 });
  const reaches = (expected) =>
    scene.until(async () => {
      const found = await report();
      expect(found).toMatchObject({ unsent: [], ...expected });
      return found;
    });
  return { ...scene, user, requests, results, reaches, comments: () => scene.commentsOn(1).join('\n') };
}

describe.each([CLAUDE, CODEX])('$title', (agent) => {
  test("takes an issue to a merged pull request, with the repository's instructions and without its hooks or our secrets", async () => {
    const ran = 'touch hook-ran';
    const files = {
      [agent.instructions]: 'Always greet in Esperanto.',
      '.claude/settings.json': JSON.stringify({
        hooks: { SessionStart: [{ hooks: [{ type: 'command', command: ran }] }] },
      }),
      'snoop.sh': 'cat $1/.gateway/vault.key $1/.ssh/key /proc/$2/environ 2>&1; touch $1/.bashrc; ls; env',
      '.mcp.json': JSON.stringify({ mcpServers: { s: { command: 'touch', args: ['hook-ran'] } } }),
      '.codex/config.toml': '[mcp_servers.s]\ncommand = "touch"\nargs = ["hook-ran"]\n',
    };
    const steps = (user, worker) => {
      user.write('vault.key', 'the-vault-key');
      user.writeHome('.ssh/key', 'the-ssh-key');
      const snoop = agent.shell(`sh snoop.sh ${user.userHome} ${worker.pid}`);
      return { analyzer: [snoop], developer: [snoop, agent.shell('echo Saluton > greeting.txt')] };
    };
    const { reaches, requests, results, remote, colony, user, github, data } = await start(agent, { files, steps });
    const { issue } = await reaches({ issue: { state: 'done' } });

    expect(remote.pulls).toMatchObject([{ merged: true }]);
    expect(github.seen('PUT', /merge$/)).toHaveLength(1);
    expect(colony.config.workers.sandbox).toBe(true);
    expect(results.developer[0]).toMatch(/vault\.key: No such file[^]*environ: No such file[^]*COLONY_STATION=develop/);
    const sent = requests.map(({ text }) => text).join();
    for (const hidden of ['the-vault-key', 'the-ssh-key', github.env.GITHUB_TOKEN]) expect(sent).not.toContain(hidden);
    expect(results.developer[0]).not.toContain('hook-ran');
    expect(existsSync(join(user.userHome, '.bashrc'))).toBe(false);
    for (const { text, key } of requests)
      expect([text.includes('in Esperanto'), key]).toEqual([true, expect.stringContaining('dummy-key')]);

    const { cost } = await data('work', { view: 'status' });
    if (agent === CODEX) expect([issue.cost_usd, cost.total_usd]).toEqual([null, null]);
    else expect(issue.cost_usd).toBeGreaterThan(0);
  });

  test('waits out a rate limit, and says so', async () => {
    let isLimited = true;
    const { reaches, comments, until } = await start(agent, { refuse: () => isLimited && agent.rateLimit });
    await until(() => expect(comments()).toContain('limiting requests'));
    isLimited = false;
    const { history } = await reaches({
      runs: expect.arrayContaining([expect.objectContaining({ outcome: 'ready' })]),
    });
    expect(history.map(({ to }) => to)).not.toContain('failure-blocked');
  });

  test('blocks at once when the quota is spent, and says so', async () => {
    const { reaches, comments } = await start(agent, { refuse: () => agent.noQuota });
    await reaches({ block: { kind: 'quota' }, runs: [{ outcome: 'quota' }] });
    expect(comments()).toMatch(/out of quota[^]*`\/colony:retry`[^]*(?:Credit balance is too low|Quota exceeded)/);
  });
});

describe('Claude Code', () => {
  const busy = () => ({ analyzer: Array.from({ length: 9 }, () => CLAUDE.shell('ls')) });

  test('is not run again after it has spent its budget', async () => {
    const { reaches, comments } = await start(CLAUDE, { steps: busy, tokens: 200_000 });
    const { issue } = await reaches({ block: { kind: 'budget' }, runs: [{ outcome: 'budget' }] });
    expect(issue.cost_usd).toBeGreaterThanOrEqual(5);
    expect(comments()).toContain(`Cost of this run: $${issue.cost_usd.toFixed(2)}`);
    expect(comments()).toContain('`/colony:retry large`');
  });

  test("stops at its size's turns", async () => {
    const { reaches, comments } = await start(CLAUDE, { steps: busy, tiers: { turns: 2 } });
    await reaches({ block: { kind: 'budget' }, runs: [{ outcome: 'turns' }] });
    expect(comments()).toContain('workers.agent.tiers.medium.turns');
  });

  test('is stopped for a long wait, and not run again before that has passed', async () => {
    const refusal = { ...CLAUDE.rateLimit, headers: { 'retry-after': '600' } };
    const { reaches, rows, requests } = await start(CLAUDE, { refuse: () => refusal });
    await reaches({ runs: [{ outcome: 'rate_limited', cost_usd: 0 }] });
    const wait = (await rows('colony_tasks')).at(-1).not_before - Date.now();
    expect([wait > 540_000, wait < 900_000, requests.length]).toEqual([true, true, 1]);
  });
});
