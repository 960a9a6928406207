import type { Kysely } from 'kysely';
import { storable } from '../../store/storable.ts';
import type { Store } from '../../store/store.ts';
import type { Tables } from '../../store/tables.ts';
import { digest } from '../../system/digest.ts';
import type { Block } from '../../system/sandbox/blocks.ts';
import type { Secrets } from '../../system/secrets.ts';
import { Semaphore } from '../../system/waiting.ts';

interface Schema {
  /** `entry` is a digest of an `EntryKey`. */
  sandbox_blocks: { entry: string; kind: Block['kind']; target: string; time: number };
}

export const BLOCK_TABLES: Tables = {
  owner: 'sandbox-blocks',
  migrations: [
    ({ schema }) =>
      schema
        .createTable('sandbox_blocks')
        .addColumn('entry', 'text', (column) => column.notNull())
        .addColumn('kind', 'text', (column) => column.notNull())
        .addColumn('target', 'text', (column) => column.notNull())
        .addColumn('time', 'bigint', (column) => column.notNull())
        .addPrimaryKeyConstraint('sandbox_blocks_key', ['entry', 'kind', 'target'])
        .execute(),
  ],
};

const RETENTION_MS = 30 * 86_400_000;
const MAX_BLOCKS_PER_ENTRY = 50;
const MAX_WAITING_WRITES = 100;

export interface EntryKey {
  server: string;
  project: string | undefined;
}

export interface StoredBlock extends Block {
  /** When it last happened, in epoch milliseconds. */
  time: number;
}

/** Stores what each entry's sandbox has lately blocked, for `gateway sandbox` and the console. */
export class BlockTable {
  readonly #database: Kysely<Schema>;
  readonly #writes = new Semaphore(1);
  readonly #waiting = new Set<string>();

  constructor(
    store: Store,
    private readonly secrets: Secrets,
  ) {
    this.#database = store.tables<Schema>();
  }

  /** The list is only for display, so a block is dropped if the store fails or a server floods it. */
  record(key: EntryKey, { kind, target }: Block): void {
    const row = { entry: digest(key), kind, target: storable(this.secrets.redact(target)) as string };
    const id = JSON.stringify(row);
    if (this.#waiting.has(id) || this.#waiting.size >= MAX_WAITING_WRITES) return;
    this.#waiting.add(id);
    this.#writes
      .run(() => this.#write({ ...row, time: Date.now() }))
      .catch(() => {})
      .finally(() => this.#waiting.delete(id));
  }

  /** The most recent comes first. */
  list(key: EntryKey): Promise<StoredBlock[]> {
    return this.#writes.run(() =>
      this.#database
        .selectFrom('sandbox_blocks')
        .select(['kind', 'target', 'time'])
        .where('entry', '=', digest(key))
        .where('time', '>', Date.now() - RETENTION_MS)
        .orderBy('time', 'desc')
        .limit(MAX_BLOCKS_PER_ENTRY)
        .execute(),
    );
  }

  /** Resolves once the blocks that were recorded so far are stored. */
  flush(): Promise<void> {
    return this.#writes.run(async () => {});
  }

  async #write(row: Schema['sandbox_blocks']): Promise<void> {
    await this.#database
      .insertInto('sandbox_blocks')
      .values(row)
      .onConflict((conflict) => conflict.columns(['entry', 'kind', 'target']).doUpdateSet({ time: row.time }))
      .execute();
    const kept = this.#database
      .selectFrom('sandbox_blocks')
      .select('target')
      .where('entry', '=', row.entry)
      .orderBy('time', 'desc')
      .limit(MAX_BLOCKS_PER_ENTRY);
    await this.#database
      .deleteFrom('sandbox_blocks')
      .where((one) =>
        one.or([one('time', '<', row.time - RETENTION_MS), one('entry', '=', row.entry).and('target', 'not in', kept)]),
      )
      .execute();
  }
}
