import * as z from 'zod';
import type { Colony } from '../colony.ts';
import { commentSchema, handleComment } from '../commands/handle-comment.ts';
import { unlessGone } from '../github/errors.ts';
import type { Repo } from '../store/schema.ts';
import { beginCursor, GitHubFeed, readCursor } from './feed.ts';

const PATH = '/issues/comments';

const datedSchema = z.array(z.object({ id: z.number(), created_at: z.string() }));

/** Runs the commands in a repository's new comments, in the order in which they were written. */
export class CommentWatch {
  readonly #feed: GitHubFeed;
  /**
   * The key of the cursor with the id of the last comment before the first start. Ids only rise, so an edit cannot make
   * an old comment new.
   */
  readonly #lastOldIdKey: string;

  constructor(
    private readonly colony: Colony,
    private readonly repo: Repo,
    private readonly watchedFrom: number,
  ) {
    this.#feed = new GitHubFeed(colony, repo, PATH);
    this.#lastOldIdKey = `comment-floor:${repo.id}`;
  }

  read(): Promise<void> {
    const { colony, repo } = this;
    return this.#feed.read(
      () => this.#begin(),
      async (entries) => {
        const lastOldId = (await readCursor(colony.database, this.#lastOldIdKey)) ?? Infinity;
        // A comment that has to wait does not hold up other issues. Later comments on its own issue wait with it.
        const faults = new Map<string, unknown>();
        for (const entry of entries.filter(({ id }) => id > lastOldId)) {
          // A comment from a deleted account may not parse, and is not a command.
          const { data: comment } = commentSchema.safeParse(entry);
          if (!comment || faults.has(comment.issue_url)) continue;
          await handleComment(colony, repo, comment)
            .catch(unlessGone)
            .catch((error: unknown) => faults.set(comment.issue_url, error));
        }
        if (faults.size > 0) throw faults.values().next().value;
      },
    );
  }

  async #begin(): Promise<number> {
    const { colony, repo, watchedFrom } = this;
    const { items } = await colony.github.list(
      repo.name,
      PATH,
      { sort: 'created', direction: 'desc' },
      { maxItems: 1 },
    );
    const newest = datedSchema.parse(items);
    const old = newest.filter(({ created_at }) => Date.parse(created_at) <= watchedFrom);
    const beforeAll = newest.length > 0 ? Math.min(...newest.map(({ id }) => id)) - 1 : 0;
    await beginCursor(colony.database, this.#lastOldIdKey, Math.max(beforeAll, ...old.map(({ id }) => id)));
    // Use one of GitHub's own timestamps, because our clock may be ahead of GitHub's.
    return Math.max(Date.UTC(2000, 0), ...old.map(({ created_at }) => Date.parse(created_at)));
  }
}
