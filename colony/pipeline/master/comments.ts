import * as z from 'zod';
import type { Colony } from '../colony.ts';
import { commentSchema, obeyComment } from '../commands/obey.ts';
import { unlessGone } from '../github/errors.ts';
import type { Repo } from '../store/schema.ts';
import { beginCursor, Feed, readCursor } from './feed.ts';

const PATH = '/issues/comments';

const datedSchema = z.array(z.object({ id: z.number(), created_at: z.string() }));

/** Hands a repository's new comments to the commands, in the order in which they were written. */
export class CommentWatch {
  readonly #feed: Feed;
  /** Holds the id of the last comment from before the first start. Ids rise, so no edit makes an old comment new. */
  readonly #floorKey: string;

  constructor(
    private readonly colony: Colony,
    private readonly repo: Repo,
    private readonly watchedFrom: number,
  ) {
    this.#feed = new Feed(colony, repo, PATH);
    this.#floorKey = `comment-floor:${repo.id}`;
  }

  read(): Promise<void> {
    const { colony, repo } = this;
    return this.#feed.read(
      () => this.#begin(),
      async (entries) => {
        const floor = (await readCursor(colony.database, this.#floorKey)) ?? Infinity;
        for (const entry of entries.filter(({ id }) => id > floor)) {
          // One whose author's account was deleted may not parse, and is nobody's command.
          const { data: comment } = commentSchema.safeParse(entry);
          if (comment) await obeyComment(colony, repo, comment).catch(unlessGone);
        }
      },
    );
  }

  async #begin(): Promise<number> {
    const { colony, repo, watchedFrom } = this;
    const { items } = await colony.github.list(repo.name, PATH, { sort: 'created', direction: 'desc' }, { most: 1 });
    const newest = datedSchema.parse(items);
    const old = newest.filter(({ created_at }) => Date.parse(created_at) <= watchedFrom);
    const beforeAll = newest.length > 0 ? Math.min(...newest.map(({ id }) => id)) - 1 : 0;
    await beginCursor(colony.database, this.#floorKey, Math.max(beforeAll, ...old.map(({ id }) => id)));
    // A time of GitHub's own, as our clock may be ahead of it.
    return Math.max(Date.UTC(2000, 0), ...old.map(({ created_at }) => Date.parse(created_at)));
  }
}
