import { dirname, join } from 'node:path';
import { Kysely, sql } from 'kysely';
import { errorText, UserError } from '../system/error-text.ts';
import { withFileLock } from './file-lock.ts';
import { sqliteDialect } from './sqlite.ts';

/** One owner's tables, as the steps that build them. A released step is never changed; a new one is appended. */
export interface Tables {
  owner: string;
  migrations: ((database: Kysely<unknown>) => Promise<unknown>)[];
}

interface Versions {
  schema_versions: { owner: string; version: number };
}

export class Store {
  private constructor(
    private readonly database: Kysely<Versions>,
    private readonly file: string,
  ) {}

  /** Opens the store and brings it up to date. One written by a later release is refused before any write. */
  static async open(file: string, owners: Tables[]): Promise<Store> {
    let store: Store | undefined;
    try {
      store = new Store(new Kysely<Versions>({ dialect: sqliteDialect(file) }), file);
      if ((await store.#missingSteps(owners)).length > 0) await store.#migrate(owners);
      await sql`pragma synchronous = full`.execute(store.database);
      return store;
    } catch (error) {
      await store?.close();
      if (error instanceof UserError) throw error;
      throw new UserError(`Cannot open ${file}: ${errorText(error)}. Restore it, or move it aside to start afresh.`);
    }
  }

  /** The database, typed as the tables that the caller owns. */
  tables<T>(): Kysely<T> {
    return this.database as unknown as Kysely<T>;
  }

  /** Runs the work while no other process on this store runs work of the same name. */
  exclusively<T>(name: string, work: () => Promise<T>): Promise<T> {
    return withFileLock(join(dirname(this.file), 'run', `${name}.lock`), work);
  }

  close(): Promise<void> {
    return this.database.destroy();
  }

  async #missingSteps(owners: Tables[]): Promise<{ tables: Tables; from: number }[]> {
    const found = await sql`select 1 from sqlite_master where name = 'schema_versions'`.execute(this.database);
    const rows = found.rows.length > 0 ? await this.database.selectFrom('schema_versions').selectAll().execute() : [];
    const versions = new Map(rows.map((row) => [row.owner, row.version]));
    const steps = owners.map((tables) => ({ tables, from: versions.get(tables.owner) ?? 0 }));
    if (steps.some(({ tables, from }) => from > tables.migrations.length)) {
      throw new UserError(
        `${this.file} was written by a newer colony-gateway. Upgrade this one; the file is untouched.`,
      );
    }
    return steps.filter(({ tables, from }) => from < tables.migrations.length);
  }

  #migrate(owners: Tables[]): Promise<void> {
    return this.exclusively('migrate', async () => {
      const steps = await this.#missingSteps(owners);
      await sql`pragma journal_mode = wal`.execute(this.database);
      await this.database.transaction().execute(async (transaction) => {
        await transaction.schema
          .createTable('schema_versions')
          .ifNotExists()
          .addColumn('owner', 'text', (column) => column.primaryKey())
          .addColumn('version', 'integer', (column) => column.notNull())
          .execute();
        for (const { tables, from } of steps) {
          for (const step of tables.migrations.slice(from)) await step(transaction as unknown as Kysely<unknown>);
          const version = tables.migrations.length;
          await transaction
            .insertInto('schema_versions')
            .values({ owner: tables.owner, version })
            .onConflict((conflict) => conflict.column('owner').doUpdateSet({ version }))
            .execute();
        }
      });
    });
  }
}
