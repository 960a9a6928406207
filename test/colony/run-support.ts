import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { test, vi } from 'vitest';
import { isLinuxCi } from '../support/ci.js';
import { hasBubblewrap } from '../support/confinement.ts';
import { hasPostgres } from '../support/postgres.ts';
import { ROOT, Sandbox } from '../support/sandbox.ts';
import { pipeline } from './support.ts';

export const REPO = 'acme/app';
export const MAINTAINER = 'maintainer';

const COLONY = join(ROOT, 'dist/colony.js');
const AGENT = join(ROOT, 'test/colony/scripted-agent.js');
const hasGit = isLinuxCi || spawnSync('git', ['--version']).status === 0;

/** Declares a test for each database. They spend their time waiting on processes, so they run side by side. */
export function story(name, body) {
  for (const engine of ['sqlite', 'postgres']) {
    const isPossible = hasGit && (engine === 'sqlite' || hasPostgres);
    test.concurrent.runIf(isPossible)(
      `${name}, on ${engine}`,
      ({ onTestFinished }) => {
        const box = new Sandbox();
        onTestFinished(() => box.close());
        return body((options) => runningPipeline(box, engine, options));
      },
      180_000,
    );
  }
}

/**
 * A `pipeline` with one real git repository, on which `run` starts `colony run`. `rules` are the scripted agent's,
 * and `env` is the gateway's.
 */
export async function runningPipeline(
  box,
  engine,
  { rules = [], workers, tracks = [], files, env, isConfined = hasBubblewrap },
) {
  const command = [
    process.execPath,
    AGENT,
    box.write('../agent/rules.json', rules),
    box.write('../agent/calls.jsonl', ''),
  ];
  const config = {
    repositories: [{ repo: REPO, tracks }],
    agents: { sprint_master: { poll_interval: '5s' } },
    workers: {
      agent: { command },
      sandbox: isConfined && { write: [join(box.root, 'agent')] },
      poll_interval: '150ms',
      retry_delay: '50ms',
      ...workers,
    },
  };
  const scene = await pipeline(box, engine, { config, env });
  const { github, databaseUrl, colony } = scene;
  const remote = github.addRepo(REPO, { git: true, files, permissions: { [MAINTAINER]: 'write' } });
  const processes = [];
  let isClosing = false;
  const start = (...args) =>
    box.node([COLONY, ...args, '--config', join(box.home, 'colony.config.yaml')], {
      env: { ...github.env, DATABASE_URL: databaseUrl },
    });
  const rows = (table) => colony.database.selectFrom(table).selectAll().orderBy('id').execute();

  /** Waits until the check passes. If it never does, the error has what the processes said. */
  const until = (check) =>
    vi.waitFor(check, { timeout: 60_000, interval: 150 }).catch((error) => {
      error.message += `\n${processes.map(({ output }) => output.stdout + output.stderr).join('\n')}`;
      throw error;
    });

  return {
    ...scene,
    remote,
    rows,
    until,
    /** Once the sandbox is closing it starts nothing, as that would outlive the test. */
    run(...flags) {
      if (isClosing) return undefined;
      processes.push(start('run', ...flags));
      box.onClose(() => (isClosing = true));
      return processes.at(-1);
    },
    async command(...args) {
      const child = start(...args);
      return { code: await child.exited, ...child.output };
    },
    /** What the agent has been asked so far. */
    calls: () =>
      box
        .read('../agent/calls.jsonl')
        .split('\n')
        .slice(0, -1)
        .map((line) => JSON.parse(line)),
    /** The states of the issues, and whatever is still to be worked on or sent. */
    progress: () =>
      colony.change(async (transaction) => {
        const all = (table) => transaction.selectFrom(table).selectAll().orderBy('id').execute();
        return {
          states: (await all('colony_issues')).map(({ state }) => state),
          tasks: (await all('colony_tasks')).filter(({ status }) => !['done', 'cancelled'].includes(status)),
          unsent: await all('colony_outbox'),
        };
      }),
    commentsOn: (number) => remote.comments.filter(({ issue }) => issue === number).map(({ body }) => body),
  };
}

/** The `progress` of a pipeline that has nothing left to do. */
export const atRest = (...states) => ({ states, tasks: [], unsent: [] });
