import { hash } from 'node:crypto';
import { dirname, join } from 'node:path';
import { Kysely, type RawBuilder, sql, type Transaction } from 'kysely';
import type { Environment } from '../system/environment.ts';
import { errorText, UserError } from '../system/error-text.ts';
import { waitAtMost } from '../system/waiting.ts';
import { checkAddon } from './addon.ts';
import { withFileLock } from './file-lock.ts';
import type { Postgres } from './postgres.ts';
import type { ReplicaSignals, Signals } from './signals.ts';
import { SIGNING_KEY_TABLES } from './signing-keys.ts';
import { explainFault } from './sqlite-faults.ts';
import { SqliteFile } from './sqlite-file.ts';
import { SIGNAL_TABLES, SqliteSignals } from './sqlite-signals.ts';
import { sqliteDialect } from './sqlite.ts';
import type { Engine, Tables } from './tables.ts';
import { StoreUnavailable } from './unavailable.ts';

interface Versions {
  schema_versions: { owner: string; version: number };
}

/** In Postgres our tables have a schema of their own, so the database can be one that something else uses. */
export const SCHEMA = 'colony_gateway';

const PROBE_TIMEOUT_MS = 2000;

function lockNumber(name: string): number {
  return Number.parseInt(hash('sha256', `${SCHEMA} ${name}`).slice(0, 12), 16);
}

/** The database, on SQLite or Postgres. It runs migrations, and gives locks and signals that work across processes. */
export class Store {
  readonly engine: Engine;
  /** The same object as `signals`, but only if the store can have replicas. */
  readonly replicaSignals: ReplicaSignals | undefined;
  readonly #signals: Signals & { close(): Promise<void> };
  /** The latest version of each owner's tables that this program knows. */
  readonly #known = new Map<string, number>();

  private constructor(
    private readonly database: Kysely<Versions>,
    /** The file's path, or the server and database. It never contains a password. */
    readonly name: string,
    known: Tables[],
    private readonly postgres?: Postgres,
    /** Absent with Postgres. */
    readonly file?: SqliteFile,
  ) {
    this.#learn([SIGNAL_TABLES, SIGNING_KEY_TABLES, ...known]);
    this.engine = postgres ? 'postgres' : 'sqlite';
    const shared = postgres?.signalsOf(this);
    this.replicaSignals = shared;
    this.#signals = shared ?? new SqliteSignals(this);
  }

  get signals(): Signals {
    return this.#signals;
  }

  /** Opens a home's store: its SQLite file, unless `GATEWAY_DATABASE_URL` names a Postgres database. */
  static ofHome(
    file: string,
    { GATEWAY_DATABASE_URL: url }: Environment,
    owners: Tables[],
    known?: Tables[],
  ): Promise<Store> {
    return url?.trim() ? Store.connect(url.trim(), owners, known) : Store.open(file, owners, known);
  }

  /**
   * Opens a SQLite store and migrates the tables of `owners`. The store is refused before any write if it has tables
   * that are in neither `owners` nor `known`, or that are newer than this program.
   */
  static async open(path: string, owners: Tables[], known: Tables[] = []): Promise<Store> {
    let store: Store | undefined;
    try {
      const file = new SqliteFile(path);
      store = new Store(new Kysely<Versions>({ dialect: sqliteDialect(file) }), path, known, undefined, file);
      await store.include(owners);
      await sql`pragma synchronous = full`.execute(store.database);
      return store;
    } catch (error) {
      await store?.close();
      const fault = explainFault(path, error);
      if (fault instanceof UserError) throw fault;
      checkAddon();
      throw new UserError(`Cannot open ${path}: ${errorText(error)}.`);
    }
  }

  /** Like `open`, for Postgres. */
  static async connect(url: string, owners: Tables[], known: Tables[] = []): Promise<Store> {
    const address = URL.parse(url.replace('@/', '@localhost/'));
    if (!/^postgres(?:ql)?:$/.test(address?.protocol ?? ''))
      throw new UserError('A database URL must start with postgresql://.');
    const postgres = new (await import('./postgres.ts')).Postgres(url);
    const database = new Kysely<Versions>({ dialect: postgres.dialect }).withSchema(SCHEMA);
    const store = new Store(database, `postgresql://${address?.host}${address?.pathname}`, known, postgres);
    try {
      await postgres.checkSessions();
      await store.include(owners);
      return store;
    } catch (error) {
      await store.close();
      if (error instanceof UserError && !(error instanceof StoreUnavailable)) throw error;
      throw new UserError(
        `Cannot use ${store.name}: ${error instanceof StoreUnavailable ? error.reason : errorText(error)}.`,
      );
    }
  }

  /** Migrates these owners' tables. A part that is loaded lazily calls this after the store was opened. */
  async include(owners: Tables[]): Promise<void> {
    this.#learn(owners);
    if ((await this.#missingSteps(owners)).length === 0) return;
    await this.withoutTimeouts(() => this.exclusively('migrate', () => this.#migrate(owners)));
  }

  /** Whether these tables, which are made on first use, exist. */
  async has({ owner }: Tables): Promise<boolean> {
    const versions = this.database.selectFrom('schema_versions').select('owner');
    return (await versions.where('owner', '=', owner).executeTakeFirst()) !== undefined;
  }

  /** Runs work whose statements may legitimately be slow, with the timeouts off. */
  withoutTimeouts<T>(work: () => Promise<T>): Promise<T> {
    return this.postgres ? this.postgres.withoutTimeouts(work) : work();
  }

  /** The database, typed as the tables that the caller owns. */
  tables<T>(): Kysely<T> {
    return this.database as unknown as Kysely<T>;
  }

  /** Returns a table's qualified name for raw SQL, where the query builder does not add our schema. */
  table(name: string): RawBuilder<unknown> {
    return this.engine === 'postgres' ? sql.id(SCHEMA, name) : sql.id(name);
  }

  /**
   * Runs a transaction while no other of the same name runs, so what it reads stays true. SQLite always works this way.
   */
  serially<S, T>(name: string, work: (transaction: Transaction<S>) => Promise<T>): Promise<T> {
    const builder = this.tables<S>().transaction();
    if (!this.postgres) return builder.execute(work);
    return this.postgres.enqueue(name, () =>
      builder.execute(async (transaction) => {
        await sql`select pg_advisory_xact_lock(${lockNumber(name)})`.execute(transaction);
        return work(transaction);
      }),
    );
  }

  /**
   * Runs the work while no other process on this store runs work of the same name. The lock is freed if its holder
   * dies.
   */
  exclusively<T>(name: string, work: () => Promise<T>): Promise<T> {
    if (this.postgres) return this.postgres.withLock(name, lockNumber(`exclusively ${name}`), work);
    return withFileLock(join(dirname(this.name), 'run', `${name}.lock`), work);
  }

  /** Returns the reason if the store cannot take writes now. With `isThorough`, all of a SQLite file is read. */
  async fault(isThorough = false): Promise<StoreUnavailable | undefined> {
    try {
      this.file?.probe(isThorough);
      if (this.file) return undefined;
      const write = this.database.updateTable('schema_versions').set({ version: 0 }).where(sql.lit(false));
      return (await waitAtMost(PROBE_TIMEOUT_MS, write.execute()))
        ? undefined
        : new StoreUnavailable('it does not answer');
    } catch (error) {
      return error instanceof StoreUnavailable ? error : new StoreUnavailable(errorText(error), 'failing');
    }
  }

  async close(): Promise<void> {
    await this.#signals.close();
    this.file?.detachIfMoved();
    await Promise.all([this.postgres?.listenConnection.close(), this.database.destroy()]);
  }

  #learn(owners: Tables[]): void {
    for (const { owner, migrations } of owners) this.#known.set(owner, migrations.length);
  }

  async #missingSteps(owners: Tables[]): Promise<{ tables: Tables; from: number }[]> {
    const exists =
      this.engine === 'sqlite'
        ? sql`select 1 from sqlite_master where name = 'schema_versions'`
        : sql`select 1 from pg_tables where schemaname = ${SCHEMA} and tablename = 'schema_versions'`;
    const found = await exists.execute(this.database);
    const rows = found.rows.length > 0 ? await this.database.selectFrom('schema_versions').selectAll().execute() : [];
    const newer = rows.filter(({ owner, version }) => version > (this.#known.get(owner) ?? -1));
    if (newer.length > 0) {
      throw new UserError(
        `${this.name} was written by a newer colony-gateway (its tables for ${newer.map(({ owner }) => owner).join(', ')}). ` +
          'Upgrade this one; the store is untouched.',
      );
    }
    const versions = new Map(rows.map((row) => [row.owner, row.version]));
    const steps = owners.map((tables) => ({ tables, from: versions.get(tables.owner) ?? 0 }));
    return steps.filter(({ tables, from }) => from < tables.migrations.length);
  }

  async #migrate(owners: Tables[]): Promise<void> {
    const steps = await this.#missingSteps(owners);
    if (this.engine === 'sqlite') await sql`pragma journal_mode = wal`.execute(this.database);
    await this.database.transaction().execute(async (transaction) => {
      if (this.engine === 'postgres') await transaction.schema.createSchema(SCHEMA).ifNotExists().execute();
      await transaction.schema
        .createTable('schema_versions')
        .ifNotExists()
        .addColumn('owner', 'text', (column) => column.primaryKey())
        .addColumn('version', 'integer', (column) => column.notNull())
        .execute();
      for (const { tables, from } of steps) {
        for (const step of tables.migrations.slice(from))
          await step(transaction as unknown as Kysely<unknown>, this.engine);
        const version = tables.migrations.length;
        await transaction
          .insertInto('schema_versions')
          .values({ owner: tables.owner, version })
          .onConflict((conflict) => conflict.column('owner').doUpdateSet({ version }))
          .execute();
      }
    });
  }
}
