import { hash } from 'node:crypto';
import type { Kysely } from 'kysely';
import type { Caller } from '../../../config/load.ts';
import { Json } from '../../../protocol/json.ts';
import { storable } from '../../../store/storable.ts';
import type { Store } from '../../../store/store.ts';
import type { Tables } from '../../../store/tables.ts';
import { digest } from '../../../system/digest.ts';
import type { ResultText } from './text.ts';

export interface StoredResult {
  id: string;
  server: string;
  /** Null for the result of a task, which names no tool. */
  tool: string | null;
  /** The length of its text. */
  length: number;
  /** The `maxResult` that it exceeded, which also bounds each page. */
  max_result: number;
}

interface Schema {
  /** `owner` is a digest of the caller. */
  stored_results: StoredResult & { owner: string; user_name: string; bytes: number; expires_at: number };
  /**
   * The text, in parts from 0 up, so that reading a page does not load all of it. Attachments are numbered from -1 down.
   * `content` is JSON, in which Postgres can store any text.
   */
  stored_result_parts: { id: string; part: number; content: string };
}

export const STORED_RESULT_TABLES: Tables = {
  owner: 'stored-results',
  migrations: [
    async ({ schema }) => {
      await schema
        .createTable('stored_results')
        .addColumn('id', 'text', (column) => column.primaryKey())
        .addColumn('owner', 'text', (column) => column.notNull())
        .addColumn('user_name', 'text', (column) => column.notNull())
        .addColumn('server', 'text', (column) => column.notNull())
        .addColumn('tool', 'text')
        .addColumn('length', 'bigint', (column) => column.notNull())
        .addColumn('max_result', 'bigint', (column) => column.notNull())
        .addColumn('bytes', 'bigint', (column) => column.notNull())
        .addColumn('expires_at', 'bigint', (column) => column.notNull())
        .execute();
      await schema
        .createTable('stored_result_parts')
        .addColumn('id', 'text', (column) => column.notNull())
        .addColumn('part', 'integer', (column) => column.notNull())
        .addColumn('content', 'text', (column) => column.notNull())
        .addPrimaryKeyConstraint('stored_result_parts_key', ['id', 'part'])
        .execute();
    },
  ],
};

export interface Quota {
  results: number;
  bytes: number;
}

const LIFETIME_MS = 3_600_000;
const SWEEP_INTERVAL_MS = 60_000;
const QUOTAS = { user: { results: 200, bytes: 128 * 1024 ** 2 }, all: { results: 5000, bytes: 1024 ** 3 } };
export const PART_LENGTH = 256 * 1024;
const LOCK = 'stored results';

function ownerOf({ user, workspace, isMember, isGuest }: Caller): string {
  return digest([user, workspace ?? null, isMember === true, isGuest === true]);
}

/** Large results, kept for an hour in the store, where every replica can read them. */
export class StoredResults {
  readonly #database: Kysely<Schema>;
  #sweeper: NodeJS.Timeout | undefined;

  constructor(
    private readonly store: Store,
    private readonly quotas: { user: Quota; all: Quota } = QUOTAS,
  ) {
    this.#database = store.tables<Schema>();
  }

  /** Deletes expired results from now on. After a failure, the next sweep tries again. */
  start(): void {
    this.#sweeper = setInterval(() => void this.sweep().catch(() => {}), SWEEP_INTERVAL_MS).unref();
  }

  close(): void {
    clearInterval(this.#sweeper);
  }

  async sweep(): Promise<void> {
    const expired = this.#database.selectFrom('stored_results').select('id').where('expires_at', '<=', Date.now());
    if (await expired.limit(1).executeTakeFirst())
      await this.store.serially(LOCK, (all: Kysely<Schema>) => this.#evict(all));
  }

  /** Deletes the results of a member who was removed. */
  forgetMember(user: string): Promise<void> {
    const owner = ownerOf({ user, teams: [], env: {}, workspace: undefined, isMember: true });
    return this.store.serially<Schema, void>(LOCK, async (transaction) => {
      await transaction.updateTable('stored_results').set({ expires_at: 0 }).where('owner', '=', owner).execute();
      await this.#evict(transaction);
    });
  }

  /** Resolves with the id. The same result gets the same id, so a client that polls a finished task stores it once. */
  async save(
    caller: Caller,
    about: Pick<StoredResult, 'server' | 'tool' | 'max_result'>,
    { text, attachments }: ResultText,
  ): Promise<string> {
    const parts = attachments.map((block, at) => ({ part: -1 - at, content: block.text }));
    for (let part = 0; part * PART_LENGTH < text.length; part++)
      parts.push({ part, content: JSON.stringify(text.slice(part * PART_LENGTH, (part + 1) * PART_LENGTH)) });
    const owner = ownerOf(caller);
    const id = digest([owner, about, parts.map(({ content }) => hash('sha256', content))]).slice(0, 16);
    const bytes = parts.reduce((sum, { content }) => sum + Buffer.byteLength(content), 0);
    const row = { ...about, tool: storable(about.tool) as string | null, id, owner, bytes, length: text.length };
    await this.store.serially<Schema, void>(LOCK, async (transaction) => {
      const expires_at = Date.now() + LIFETIME_MS;
      const renewal = transaction.updateTable('stored_results').set({ expires_at }).where('id', '=', id);
      if ((await renewal.executeTakeFirst()).numUpdatedRows > 0n) return;
      await transaction
        .insertInto('stored_results')
        .values({ ...row, user_name: caller.user, expires_at })
        .execute();
      for (const part of parts)
        await transaction
          .insertInto('stored_result_parts')
          .values({ id, ...part })
          .execute();
      await this.#evict(transaction, id);
    });
    return id;
  }

  /** Another caller's result is not found, just like one that has expired. */
  find(caller: Caller, id: string): Promise<StoredResult | undefined> {
    return this.#database
      .selectFrom('stored_results')
      .select(['id', 'server', 'tool', 'length', 'max_result'])
      .where((where) => where.and({ id, owner: ownerOf(caller) }))
      .where('expires_at', '>', Date.now())
      .executeTakeFirst();
  }

  /** The text from `start` up to `end`. Undefined if the result has been deleted meanwhile. */
  async text({ id, length }: StoredResult, start: number, end: number): Promise<string | undefined> {
    if (start >= Math.min(end, length)) return '';
    const [first, last] = [Math.floor(start / PART_LENGTH), Math.floor((Math.min(end, length) - 1) / PART_LENGTH)];
    const parts = await this.#parts(id, first, last);
    if (parts.length === 0) return undefined;
    const text = parts.map(({ value }) => value as string).join('');
    return text.slice(start - first * PART_LENGTH, end - first * PART_LENGTH);
  }

  /** Attachments are numbered from 1. */
  async attachment({ id }: StoredResult, number: number): Promise<Json | undefined> {
    return (await this.#parts(id, -number, -number))[0];
  }

  async #parts(id: string, first: number, last: number): Promise<Json[]> {
    const rows = await this.#database
      .selectFrom('stored_result_parts')
      .select('content')
      .where('id', '=', id)
      .where((where) => where.between('part', first, last))
      .orderBy('part')
      .execute();
    return rows.map(({ content }) => new Json(content));
  }

  /** Deletes what has expired, and the oldest results beyond each quota. The one just stored always stays. */
  async #evict(transaction: Kysely<Schema>, newest?: string): Promise<void> {
    const rows = await transaction
      .selectFrom('stored_results')
      .select(['id', 'user_name', 'bytes', 'expires_at'])
      .orderBy('expires_at', 'desc')
      .execute();
    const fits = (used: Quota, quota: Quota, bytes: number): boolean =>
      used.results < quota.results && used.bytes + bytes <= quota.bytes;
    const all: Quota = { results: 0, bytes: 0 };
    const byUser = new Map<string, Quota>();
    const evicted: string[] = [];
    for (const { id, user_name, bytes, expires_at } of rows.toSorted(
      (a, b) => Number(b.id === newest) - Number(a.id === newest),
    )) {
      const own = byUser.get(user_name) ?? { results: 0, bytes: 0 };
      byUser.set(user_name, own);
      const isWithinQuotas = fits(own, this.quotas.user, bytes) && fits(all, this.quotas.all, bytes);
      if (id !== newest && (expires_at <= Date.now() || !isWithinQuotas)) {
        evicted.push(id);
        continue;
      }
      for (const used of [own, all]) {
        used.results++;
        used.bytes += bytes;
      }
    }
    if (evicted.length === 0) return;
    await transaction.deleteFrom('stored_result_parts').where('id', 'in', evicted).execute();
    await transaction.deleteFrom('stored_results').where('id', 'in', evicted).execute();
  }
}
