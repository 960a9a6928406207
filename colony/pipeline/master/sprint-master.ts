import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { errorText } from '../../../system/error-text.ts';
import type { Log } from '../../../system/log.ts';
import type { Colony } from '../colony.ts';
import { beat } from '../store/heartbeats.ts';
import type { Repo } from '../store/schema.ts';
import { CommentWatch } from './comments.ts';
import { IssueWatch } from './issues.ts';
import { fileTrackIssues, recoverQuotas } from './schedule.ts';

const HEARTBEAT = 30_000;

/** A burst of webhooks makes no more than one poll in this time. */
const SHORTEST_REST = 1000;

/** Keeps the store in step with GitHub and the clock. Every step can be repeated, so several need no leader. */
export class SprintMaster {
  readonly #id = `sprint-master-${process.pid}-${randomBytes(4).toString('hex')}`;
  readonly #watches = new Map<number, { read(): Promise<void> }[]>();
  readonly #stopping = new AbortController();
  #waking = new AbortController();
  #running: Promise<void> = Promise.resolve();
  /** A repository that the next poll finds new has had no command before this time. */
  #lookedAt = Date.now();

  constructor(
    private readonly colony: Colony,
    private readonly log: Log,
  ) {}

  start(): void {
    this.#running = this.#run();
  }

  /** Brings the next poll forward. */
  wake(): void {
    this.#waking.abort();
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    this.wake();
    await this.#running;
  }

  /** One round over all repositories. Never rejects: what failed is logged, and tried again in the next. */
  async poll(): Promise<void> {
    const { colony } = this;
    const now = Date.now();
    const repos = await colony.repos({}).catch((error: unknown) => this.#report(error));
    if (!repos) return;
    for (const repo of repos) {
      if (this.#stopping.signal.aborted) return;
      await this.#visit(repo);
      void colony.outbox.flush([repo.id], 0);
    }
    this.#lookedAt = now;
  }

  async #visit(repo: Repo): Promise<void> {
    const { colony } = this;
    const report = (error: unknown): void => this.#report(error, repo);
    const known = this.#watches.get(repo.id);
    const watches = known ?? [new IssueWatch(colony, repo, this.log), new CommentWatch(colony, repo, this.#lookedAt)];
    this.#watches.set(repo.id, watches);
    await recoverQuotas(colony, repo).catch(report);
    for (const watch of watches) await watch.read().catch(report);
    await fileTrackIssues(colony, repo, !known).catch(report);
  }

  async #run(): Promise<void> {
    const { signal } = this.#stopping;
    const interval = this.colony.config.agents.sprint_master.poll_interval;
    const heart = setInterval(() => void this.#beat(), HEARTBEAT);
    await this.#beat();
    while (!signal.aborted) {
      this.#waking = new AbortController();
      await this.poll();
      await sleep(SHORTEST_REST, undefined, { signal }).catch(() => {});
      await sleep(interval - SHORTEST_REST, undefined, { signal: this.#waking.signal }).catch(() => {});
    }
    clearInterval(heart);
  }

  /** The row outlives the process, as a status says when a Sprint Master was last seen. */
  #beat(): Promise<void> {
    return beat(this.colony.database, this.#id, 'sprint-master').catch((error: unknown) => this.#report(error));
  }

  #report(error: unknown, repo?: Repo): void {
    this.log.warn({ repo: repo?.name, error: errorText(error) }, 'The Sprint Master met a fault, and will try again.');
  }
}
