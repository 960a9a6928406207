import { closeSync, openSync } from 'node:fs';
import type Database from 'better-sqlite3';
import { type Kysely, sql } from 'kysely';
import { errorText, UserError } from '../system/error-text.ts';
import { checkAddon, openDatabase } from './addon.ts';
import { explainFault } from './sqlite-faults.ts';
import { storable } from './storable.ts';
import { SCHEMA, type Store } from './store.ts';
import type { Tables } from './tables.ts';
import { StoreUnavailable } from './unavailable.ts';

/** These tables are not copied: the target has its own versions, and signals are useless after a minute. */
const SKIPPED_TABLES = new Set(['schema_versions', 'signals']);
const MAX_BATCH_LENGTH = 2 ** 21;

type Row = Record<string, unknown>;

interface Column {
  table: string;
  name: string;
  type: string;
  sequence: string | null;
}

/** Makes a consistent copy of a SQLite store, even one that is in use, and writes nothing to it. */
export function snapshot(file: string, to: string): void {
  let database: Database.Database | undefined;
  try {
    closeSync(openSync(to, 'wx', 0o600));
    database = openDatabase(file, { readonly: true, fileMustExist: true });
    database.prepare('vacuum into ?').run(to);
  } catch (error) {
    checkAddon();
    const fault = explainFault(file, error);
    throw fault instanceof StoreUnavailable ? fault : new UserError(`Cannot read ${file}: ${errorText(error)}.`);
  } finally {
    database?.close();
  }
}

/** Converts a value to the Postgres column's type. SQLite stores any value, whatever the column's type. */
function valueFor({ type }: Column, value: unknown): unknown {
  if (Buffer.isBuffer(value)) return `\\x${value.toString('hex')}`;
  if (typeof value === 'bigint') return String(value);
  return typeof value === 'number' && /int/.test(type) ? Math.round(value) : storable(value);
}

async function checkEmpty(target: Store, table: string, database: Kysely<unknown>): Promise<void> {
  const { rows } = await sql`select from ${target.table(table)} limit 1`.execute(database);
  if (rows.length === 0) return;
  throw new UserError(
    `${target.name} already has a gateway's data, in ${table}, so nothing was copied. ` +
      `Name an empty database, or discard that data with: drop schema ${SCHEMA} cascade`,
  );
}

/**
 * Creates the tables, unless the database has data. Migrating it would lock out an earlier release that is using it.
 */
export async function prepareTarget(target: Store, owners: Tables[]): Promise<void> {
  const database = target.tables<unknown>();
  const listed = sql<{ name: string }>`select tablename as name from pg_tables where schemaname = ${SCHEMA}`;
  for (const { name } of (await listed.execute(database)).rows)
    if (!SKIPPED_TABLES.has(name)) await checkEmpty(target, name, database);
  await target.include(owners).catch((error: unknown) => {
    throw error instanceof UserError ? error : new UserError(`Cannot use ${target.name}: ${errorText(error)}.`);
  });
}

class Copy {
  constructor(
    private readonly source: Database.Database,
    private readonly target: Store,
    private readonly transaction: Kysely<unknown>,
  ) {}

  async run(): Promise<Record<string, number>> {
    const { rows: columns } = await sql<Column>`
      select table_name as table, column_name as name, data_type as type,
        pg_get_serial_sequence(format('%I.%I', table_schema, table_name), column_name) as sequence
      from information_schema.columns where table_schema = ${SCHEMA} and is_generated = 'NEVER'`.execute(
      this.transaction,
    );
    for (const table of new Set(columns.map((column) => column.table))) await this.#lockEmptyTable(table);
    const counts: Record<string, number> = {};
    for (const table of this.#tables())
      counts[table] = await this.#copy(
        table,
        columns.filter((column) => column.table === table),
      );
    return counts;
  }

  /** Lists tables in order of creation, so each comes after those that it refers to. Search indexes are left out. */
  #tables(): string[] {
    const names = this.source.prepare<[], string>(
      `select made.name from sqlite_master as made join pragma_table_list as listed on listed.name = made.name
       where listed.type = 'table' and made.name not glob 'sqlite_*' order by made.rowid`,
    );
    return names
      .pluck()
      .all()
      .filter((name) => !SKIPPED_TABLES.has(name));
  }

  async #lockEmptyTable(table: string): Promise<void> {
    if (SKIPPED_TABLES.has(table)) return;
    await sql`lock table ${this.target.table(table)} in exclusive mode`.execute(this.transaction);
    await checkEmpty(this.target, table, this.transaction);
  }

  async #count(table: string): Promise<number> {
    const counted = sql<{ count: number }>`select count(*) from ${this.target.table(table)}`;
    return (await counted.execute(this.transaction)).rows[0]?.count ?? 0;
  }

  async #copy(table: string, known: Column[]): Promise<number> {
    const quoted = `"${table.replaceAll('"', '""')}"`;
    const select = this.source.prepare<[], Row>(`select * from ${quoted}`).safeIntegers();
    const columns = select.columns().map(({ name }) => {
      const column = known.find((candidate) => candidate.name === name);
      if (column) return column;
      throw new UserError(`This release does not know ${table}.${name}, so nothing was copied. Upgrade it.`);
    });
    const [into, names] = [this.target.table(table), sql.join(columns.map(({ name }) => sql.id(name)))];
    let [batch, size]: [string[], number] = [[], 0];
    const flush = async (): Promise<void> => {
      const given = sql`json_populate_recordset(null::${into}, ${`[${batch.join()}]`})`;
      [batch, size] = [[], 0];
      await sql`insert into ${into} (${names}) overriding system value select ${names} from ${given}`.execute(
        this.transaction,
      );
    };
    for (const row of select.iterate()) {
      const values = columns.map((column) => [column.name, valueFor(column, row[column.name])]);
      const text = JSON.stringify(Object.fromEntries(values));
      batch.push(text);
      size += text.length;
      if (size > MAX_BATCH_LENGTH) await flush();
    }
    if (batch.length > 0) await flush();
    for (const column of columns) await this.#continueIds(column);

    const expected = this.source.prepare<[], number>(`select count(*) from ${quoted}`).pluck().get();
    const copied = await this.#count(table);
    if (copied !== expected) throw new UserError(`${copied} of ${expected} rows of ${table} arrived, so none is kept.`);
    return copied;
  }

  /** Continues the id sequence from SQLite's, so that the ids of deleted rows are not reused either. */
  async #continueIds({ table, name, sequence }: Column): Promise<void> {
    if (sequence === null) return;
    const last = this.source.prepare('select seq from sqlite_sequence where name = ?').pluck().get(table) ?? 0;
    await sql`select setval(${sequence}, greatest(${last}::bigint, max(${sql.id(name)}), 0) + 1, false)
      from ${this.target.table(table)}`.execute(this.transaction);
  }
}

/**
 * Copies every table of a SQLite file into an empty Postgres store of the same version, in one transaction. Resolves
 * with each table's row count.
 */
export async function copyStore(file: string, target: Store): Promise<Record<string, number>> {
  const source = openDatabase(file, { readonly: true, fileMustExist: true });
  try {
    return await target.withoutTimeouts(() =>
      target.serially('copy', (transaction) => new Copy(source, target, transaction).run()),
    );
  } catch (error) {
    throw error instanceof UserError ? error : new UserError(`Nothing was copied: ${errorText(error)}.`);
  } finally {
    source.close();
  }
}
