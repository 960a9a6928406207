import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import pino from 'pino';
import { expect, vi } from 'vitest';
import { Colony } from '../../colony/pipeline/colony.ts';
import { diagnose } from '../../colony/pipeline/reports/diagnose.ts';
import { fileIssue } from '../../colony/pipeline/work/file-issue.ts';
import { findIssue } from '../../colony/pipeline/work/issues.ts';
import { Agent } from '../../colony/pipeline/workers/agent.ts';
import { WorkerSandbox } from '../../colony/pipeline/workers/sandbox.ts';
import { Workers } from '../../colony/pipeline/workers/workers.ts';
import { locate } from '../../config/locations.ts';
import { Store } from '../../store/store.ts';
import { Secrets } from '../../system/secrets.ts';
import { fakeGitHub } from '../support/github/fake.ts';
import { database } from '../support/postgres.ts';
import { sandbox } from '../support/sandbox.ts';

export const until = (check) => vi.waitFor(check, { timeout: 25_000, interval: 100 });

const CODEX_USAGE = {
  type: 'turn.completed',
  usage: { input_tokens: 3e5, cached_input_tokens: 2e5, output_tokens: 1e4 },
};

/** `script` is the body of an agent. It may use `say`, `fs`, `cp`, `out`, `prompt` and `station`; else all goes well. */
export async function setUp(
  engine,
  script,
  { agent, workflow, entry, files, env: moreEnv, isConfined, ...settings } = {},
) {
  const box = sandbox();
  const github = await fakeGitHub(box);
  github.addRepo('acme/app', {
    git: true,
    files: { 'README.md': 'Hello\n', '.colony/conventions.md': 'Use tabs.', ...files },
  });
  const out = dirname(box.write('../out/.keep', ''));
  const program = box.write(
    '../agent.cjs',
    `const fs = require('fs'), cp = require('child_process'), out = ${JSON.stringify(out)};
    const prompt = fs.readFileSync(0, 'utf8'), station = process.env.COLONY_STATION;
    const events = (text) => [{ type: 'item.completed', item: { type: 'agent_message', text } }, ${JSON.stringify(CODEX_USAGE)}];
    const dress = (text) => process.argv.includes('exec') ? events(text).map((event) => JSON.stringify(event)).join('\\n') : text;
    const say = (answer) => { fs.writeSync(1, dress('Thinking.\\n' + JSON.stringify(answer))); process.exit(); };
    fs.writeFileSync(out + '/' + station, JSON.stringify({ prompt, env: process.env, args: process.argv.slice(2) }));
    (() => { ${script};
      if (station === 'develop') fs.appendFileSync('README.md', 'More\\n');
      say({ outcome: { analyze: 'ready', develop: 'developed', review: 'approved', retrospect: 'done' }[station] });
    })();`,
  );
  const workers = {
    poll_interval: '50ms',
    retry_delay: '1ms',
    sandbox: isConfined ? { write: [out] } : false,
    agent: { command: [process.execPath, program], ...agent },
    ...settings,
  };
  const env = {
    PATH: process.env.PATH,
    ...github.env,
    DATABASE_URL: engine === 'postgres' ? await database() : undefined,
    ...moreEnv,
  };
  const store = await Store.open(join(out, 'store.db'), []);
  const workflows = workflow ? [box.write('flow.yaml', workflow)] : [];
  const repositories = [{ repo: 'acme/app', workflow: workflow?.workflow.id, ...entry }];
  const file = box.write('colony.config.yaml', { repositories, workflows, workers });
  const colony = await Colony.open({ env, cwd: undefined, file, fetch, sharedStore: async () => store });
  const confinement = WorkerSandbox.of(colony.config, locate(undefined, box.home), env);
  const crew = new Workers(colony, {
    folder: join(box.home, 'colony'),
    env,
    agent: new Agent(colony.config.workers.agent, env, confinement),
    sandbox: confinement,
    secrets: new Secrets(),
    log: pino({ enabled: false }),
  });
  box.onClose(async () => {
    await crew.stop();
    await colony.close();
    await store.close();
  });
  const repo = await colony.repo({ repo: 'acme/app' });
  const fileOne = (title) => fileIssue(colony, { repo: repo.name, title, body: 'Run $(touch pwned).' }, 'tester');
  await fileOne('Greet');
  const report = async () => (await diagnose(colony.database, repo, 1)).data;
  return {
    github,
    colony,
    repo,
    crew,
    out,
    fileOne,
    report,
    comments: () => github.repo('acme/app').comments.map(({ body }) => body),
    constrain: (text) =>
      colony.database
        .insertInto('colony_constraints')
        .values({ issue_id: 1, text, author: 'tester', created_at: 0 })
        .execute(),
    seen: (station) => JSON.parse(readFileSync(join(out, station), 'utf8')),
    change: (work, number = 1) =>
      colony.change(async (transaction) => work(transaction, await findIssue(transaction, repo, number))),
    async reaches(state) {
      await until(async () => expect(await report()).toMatchObject({ issue: { state }, unsent: [] }));
      return report();
    },
  };
}
