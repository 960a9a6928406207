import * as z from 'zod';
import type { Colony } from '../colony.ts';
import type { Database, Repo } from '../store/schema.ts';

/** GitHub's lists can lag behind its writes, so each reading goes back this far. */
const OVERLAP = 60_000;

const entrySchema = z.looseObject({ id: z.number(), updated_at: z.string() });

export type Entry = z.output<typeof entrySchema>;

export async function readCursor(database: Database, key: string): Promise<number | undefined> {
  const row = await database.selectFrom('colony_cursors').select('value').where('key', '=', key).executeTakeFirst();
  return row && Number(row.value);
}

/** The first Sprint Master to set a cursor decides where all begin. */
export async function beginCursor(database: Database, key: string, value: number): Promise<void> {
  const row = database.insertInto('colony_cursors').values({ key, value: String(value) });
  await row.onConflict((conflict) => conflict.doNothing()).execute();
}

/** Oldest first. The pages are read newest first, since a change meanwhile then repeats an entry and hides none. */
export async function readPages(
  { github }: Colony,
  repo: Repo,
  path: string,
  filter: Record<string, string>,
  etag?: string,
): Promise<{ entries: Entry[]; etag: string | undefined }> {
  const listing = await github.list(repo.name, path, { ...filter, sort: 'updated', direction: 'desc' }, { etag });
  const entries = z.array(entrySchema).parse(listing.items);
  return { entries: entries.toSorted((one, other) => one.id - other.id), etag: listing.etag };
}

/**
 * The changes to one of a repository's lists. Its cursor moves only once all are handled, so an entry comes at least
 * once, and a handler must bear getting it again: after a crash, in the overlap, or in another Sprint Master.
 */
export class Feed {
  private readonly key: string;
  #last: { since: string; etag: string | undefined } | undefined;

  constructor(
    private readonly colony: Colony,
    private readonly repo: Repo,
    private readonly path: string,
    private readonly filter: Record<string, string> = {},
  ) {
    this.key = `feed:${repo.id}:${path}`;
  }

  /** `begin` is called at a store's first reading, and says from which time to go on. */
  async read(begin: () => Promise<number>, handle: (entries: Entry[]) => Promise<void>): Promise<void> {
    const { colony, key } = this;
    const { database } = colony;
    if ((await readCursor(database, key)) === undefined) await beginCursor(database, key, await begin());
    const cursor = (await readCursor(database, key)) as number;
    const since = new Date(cursor - OVERLAP).toISOString().replace(/\.\d+Z$/, 'Z');
    const etag = this.#last?.since === since ? this.#last.etag : undefined;
    const changed = await readPages(colony, this.repo, this.path, { ...this.filter, since }, etag);
    await handle(changed.entries);
    const newest = changed.entries.reduce((time, { updated_at }) => Math.max(time, Date.parse(updated_at)), cursor);
    if (newest > cursor)
      await database
        .updateTable('colony_cursors')
        .set({ value: String(newest) })
        .where((where) => where.and({ key, value: String(cursor) }))
        .execute();
    this.#last = { since, etag: changed.etag };
  }
}
