import * as z from 'zod';
import type { Log } from '../../../system/log.ts';
import type { Colony } from '../colony.ts';
import { GitHubError, issueSchema } from '../github/github.ts';
import type { Repo } from '../store/schema.ts';
import { enqueue, isBeingFiled, tracked } from '../work/intake.ts';
import { PRE_PIPELINE } from '../workflows/workflow.ts';
import { currentWorkflow } from '../workflows/workflows.ts';
import { noticeClosedIssue, noticeClosedPull } from './closures.ts';
import { type Entry, Feed, readPages, unlessGone } from './feed.ts';

/** GitHub's clock is not ours. */
const CLOCK_SLACK = 15 * 60_000;

const person = z.object({ login: z.string() }).nullish();
const listedSchema = issueSchema.extend({ user: person });
const eventsSchema = z.array(
  z.object({ event: z.string(), actor: person, label: z.object({ name: z.string() }).nullish() }),
);
const accessSchema = z.object({ permission: z.string(), role_name: z.string().optional() });

type Listed = z.output<typeof listedSchema>;

const isSameLabel = (one: string, other = ''): boolean => one.toLowerCase() === other.toLowerCase();

/** Notices what people do to a repository's issues and pull requests, which GitHub lists together. */
export class IssueWatch {
  readonly #feed: Feed;

  constructor(
    private readonly colony: Colony,
    private readonly repo: Repo,
    private readonly log: Log,
  ) {
    this.#feed = new Feed(colony, repo, '/issues', { state: 'all' });
  }

  async read(): Promise<void> {
    const { definition } = await currentWorkflow(this.colony.database, this.repo);
    const trigger = definition.intake.trigger_label;
    await this.#feed.read(
      () => this.#begin(trigger),
      (entries) => this.#handle(entries, trigger),
    );
  }

  /** Labels of any age count, and so does whatever happened to the issues that were filed before the first start. */
  async #begin(trigger: string): Promise<number> {
    const { colony, repo } = this;
    const now = Date.now();
    const labelled = await readPages(colony, repo, '/issues', { state: 'open', labels: trigger });
    await this.#handle(labelled?.entries ?? [], trigger);
    const oldest = await colony.database
      .selectFrom('colony_issues')
      .select('created_at')
      .where('repo_id', '=', repo.id)
      .orderBy('id')
      .limit(1)
      .executeTakeFirst();
    return Math.min(now, oldest?.created_at ?? now) - CLOCK_SLACK;
  }

  /** A refusal about one issue does not hold up the others. */
  async #handle(entries: Entry[], trigger: string): Promise<void> {
    const faults: unknown[] = [];
    for (const entry of entries) {
      try {
        await this.#notice(listedSchema.parse(entry), trigger).catch(unlessGone);
      } catch (error) {
        if (!(error instanceof GitHubError && error.isFinal)) throw error;
        faults.push(error);
      }
    }
    if (faults.length > 0) throw faults[0];
  }

  async #notice(found: Listed, trigger: string): Promise<void> {
    const { colony, repo } = this;
    if (found.state === 'closed')
      return (found.pull_request ? noticeClosedPull : noticeClosedIssue)(colony, repo, found.number);
    if (found.pull_request || !found.labels.some((label) => isSameLabel(trigger, label))) return;
    const known = await tracked(colony.database, repo, found);
    if ((known && known.state !== PRE_PIPELINE) || (await isBeingFiled(colony.database, found))) return;
    const sponsor = await this.#sponsor(found, trigger);
    if (sponsor) await colony.change((transaction) => enqueue(transaction, repo, found, sponsor));
    else this.log.warn({ repo: repo.name, issue: found.number }, `Ignored ${trigger}: whoever set it may not label.`);
  }

  /** An issue template sets its labels for anyone, in the author's name, so on a stranger's issue the label proves nothing. */
  async #sponsor({ number, user }: Listed, trigger: string): Promise<string | undefined> {
    if (user && (await this.#mayLabel(user.login))) return user.login;
    let labeller: string | undefined;
    for (let page = 1, hasMore = true; hasMore; page++) {
      const events = await this.colony.github.page(this.repo.name, `/issues/${number}/events`, { page });
      for (const { event, actor, label } of eventsSchema.parse(events?.items))
        if (event === 'labeled' && isSameLabel(trigger, label?.name)) labeller = actor?.login;
      hasMore = events?.hasMore ?? false;
    }
    return labeller && labeller !== user?.login && (await this.#mayLabel(labeller)) ? labeller : undefined;
  }

  async #mayLabel(username: string): Promise<boolean> {
    const route = 'GET /collaborators/{username}/permission';
    const { data } = accessSchema.safeParse(
      await this.colony.github.unless([404], this.repo.name, route, { username }),
    );
    return data?.permission === 'admin' || data?.permission === 'write' || data?.role_name === 'triage';
  }
}
