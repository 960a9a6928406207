import { randomBytes } from 'node:crypto';
import { mkdir, mkdtemp, readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { ChildProcesses } from '../../../system/children.ts';
import type { Environment } from '../../../system/environment.ts';
import { errorCode, errorText, UserError } from '../../../system/error-text.ts';
import type { Log } from '../../../system/log.ts';
import type { Secrets } from '../../../system/secrets.ts';
import { storable } from '../../text.ts';
import type { Colony } from '../colony.ts';
import { recordHeartbeat } from '../store/heartbeats.ts';
import type { Repo } from '../store/schema.ts';
import { issueById } from '../work/issues.ts';
import type { Agent } from './agent.ts';
import { Job } from './job.ts';
import { ProgramRunner } from './programs.ts';
import { type AttemptEnding, recordAttempt } from './record-attempt.ts';
import type { WorkerSandbox } from './sandbox.ts';
import { STATIONS } from './stations.ts';
import { claim, nextTask, renew, type Task } from './tasks.ts';

export interface WorkersOptions {
  /** The folder for checkouts and their caches. */
  folder: string;
  env: Environment;
  agent: Agent;
  sandbox: WorkerSandbox | undefined;
  secrets: Secrets;
  log: Log;
}

/** A pause or a cancellation is noticed within this time. */
const MAX_HEARTBEAT_INTERVAL_MS = 2000;

function isGone(pid: number): boolean {
  try {
    return !process.kill(pid, 0);
  } catch (error) {
    return errorCode(error) === 'ESRCH';
  }
}

/** This process's workers. Each takes one task at a time. */
export class Workers {
  readonly #stopping = new AbortController();
  readonly #children: ChildProcesses;
  readonly #jobs: string;
  #running: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly colony: Colony,
    private readonly options: WorkersOptions,
  ) {
    this.#children = new ChildProcesses(join(options.folder, 'children'));
    this.#jobs = join(options.folder, 'jobs');
    for (const secret of options.agent.secrets) options.secrets.add(secret);
  }

  start(): void {
    const ids = Array.from(
      { length: this.colony.config.workers.count },
      () => `worker-${process.pid}-${randomBytes(4).toString('hex')}`,
    );
    this.#running = Promise.all([this.#sweep().catch(this.#report), ...ids.map((id) => this.#work(id))]);
  }

  /** Running agents are ended, and their tasks go back to the queue. */
  async stop(): Promise<void> {
    this.#stopping.abort();
    await this.#running;
  }

  readonly #report = (error: unknown): void =>
    this.options.log.error({ err: error }, 'A worker met a fault, and goes on.');

  /** Removes the processes and folders left by workers that were killed. */
  async #sweep(): Promise<void> {
    await this.#children.reapLeftovers();
    for (const name of await readdir(this.#jobs).catch(() => [])) {
      if (isGone(Number.parseInt(name))) await rm(join(this.#jobs, name), { recursive: true, force: true });
    }
  }

  async #work(id: string): Promise<void> {
    const { signal } = this.#stopping;
    while (!signal.aborted) {
      const found = await this.#takeOne(id).catch(this.#report);
      if (!found) await sleep(this.colony.config.workers.poll_interval, undefined, { signal }).catch(() => {});
    }
    await this.colony.database.deleteFrom('colony_workers').where('id', '=', id).execute().catch(this.#report);
  }

  async #takeOne(id: string): Promise<boolean> {
    const { colony } = this;
    await recordHeartbeat(colony.database, id, 'worker');
    const repos = await colony.repos({});
    if (!(await nextTask(colony.database, repos))) return false;
    const task = await colony.change((transaction) => claim(transaction, repos, id, colony.config.workers));
    const send = (): void =>
      void colony.outbox.flush(
        repos.map((repo) => repo.id),
        0,
      );
    send();
    if (task) await this.#run(id, task, repos.find((repo) => repo.id === task.repo_id) as Repo);
    send();
    return task !== undefined;
  }

  async #run(id: string, task: Task, repo: Repo): Promise<void> {
    const { colony } = this;
    const { env, agent, sandbox, secrets, log } = this.options;
    const settings = colony.config.workers;
    const issue = await issueById(colony.database, task.issue_id);
    await mkdir(this.#jobs, { recursive: true, mode: 0o700 });
    const folder = await mkdtemp(join(this.#jobs, `${process.pid}-`));

    const lost = new AbortController();
    const stop = (): void => lost.abort();
    this.#stopping.signal.addEventListener('abort', stop);
    if (this.#stopping.signal.aborted) stop();
    // If the store cannot be reached for a whole lease, another worker may have the task.
    const leaseTimer = setTimeout(stop, settings.lease);
    const heartbeat = async (): Promise<void> => {
      if (!(await renew(colony.database, task, settings))) return stop();
      leaseTimer.refresh();
      await recordHeartbeat(colony.database, id, 'worker');
    };
    const heartbeatTimer = setInterval(
      () => void heartbeat().catch(this.#report),
      Math.min(settings.lease / 4, MAX_HEARTBEAT_INTERVAL_MS),
    );

    const programs = new ProgramRunner({
      children: this.#children,
      env,
      sandbox,
      folder,
      signal: lost.signal,
      timeout: settings.timeout,
    });
    const job = new Job(colony, repo, issue, task, {
      programs,
      agent,
      secrets,
      folder,
      caches: join(this.options.folder, 'repos'),
    });
    const started = Date.now();
    try {
      const station =
        STATIONS[task.type] ?? (() => Promise.reject(new UserError(`This release has no station "${task.type}".`)));
      const ending = await job
        .confirmIssueExists()
        .then(() => station(job))
        .then(
          (result): AttemptEnding => ({ result }),
          (fault: unknown): AttemptEnding =>
            lost.signal.aborted ? 'stopped' : { fault, error: storable(secrets.redact(errorText(fault))) },
        );
      await recordAttempt(job, ending, started);
      let result = 'stopped';
      if (ending !== 'stopped') result = 'result' in ending ? ending.result.outcome : ending.error;
      log.info({ repo: repo.name, issue: issue.number, station: task.type, result }, 'A task ended.');
    } finally {
      clearInterval(heartbeatTimer);
      clearTimeout(leaseTimer);
      this.#stopping.signal.removeEventListener('abort', stop);
      await rm(folder, { recursive: true, force: true, maxRetries: 3 });
    }
  }
}
