import type Database from 'better-sqlite3';
import { type CompiledQuery, sql } from 'kysely';
import { openDatabase } from './addon.ts';
import type { SqliteFile } from './sqlite-file.ts';
import { storable } from './storable.ts';
import type { Store } from './store.ts';

/** Statements that run in the transaction of an append. */
export interface ExtraStatements {
  /** Runs first. If it changes no row, the append does nothing more. */
  guard?: CompiledQuery;
  before?: CompiledQuery[];
}

/**
 * Inserts many rows into one table. It avoids the query builder, which would cost more than the calls being recorded.
 */
export interface Appender {
  /** Inserts all rows or none. If another writer holds a SQLite store, it fails at once instead of waiting. */
  append(rows: unknown[][], extra?: ExtraStatements): Promise<void>;
  close(): void;
}

/** How many rows one SQLite statement inserts. */
const ROWS_PER_INSERT = 32;

export function appender(store: Store, table: string, columns: readonly string[]): Appender {
  return store.file ? sqliteAppender(store.file, table, columns) : postgresAppender(store, table, columns);
}

/** Appends run one at a time, so that ids become visible in order and a reader that follows the table misses none. */
function postgresAppender(store: Store, table: string, columns: readonly string[]): Appender {
  const [target, names] = [store.table(table), sql.join(columns.map((column) => sql.id(column)))];
  return {
    append: async (rows, { guard, before = [] } = {}) => {
      const records = rows.map((row) => Object.fromEntries(columns.map((column, at) => [column, storable(row[at])])));
      const given = sql`json_populate_recordset(null::${target}, ${JSON.stringify(records)})`;
      await store.serially(`append ${table}`, async (transaction) => {
        if (guard && !(await transaction.executeQuery(guard)).numAffectedRows) return;
        for (const statement of before) await transaction.executeQuery(statement);
        await sql`insert into ${target} (${names}) select ${names} from ${given}`.execute(transaction);
      });
    },
    close: () => {},
  };
}

type Prepare = (text: string) => Database.Statement;

const MAX_CACHED_STATEMENTS = 64;

/** Most batches use the same few statements, so each is compiled only once. */
function cachedStatements(database: Database.Database): Prepare {
  const statements = new Map<string, Database.Statement>();
  return (text) => {
    if (statements.size >= MAX_CACHED_STATEMENTS) statements.clear();
    const statement = statements.get(text) ?? database.prepare(text);
    statements.set(text, statement);
    return statement;
  };
}

/** Binding values is most of what an insert costs, so a value that all the rows share is bound once for each group. */
function insertGroups(prepare: Prepare, table: string, columns: readonly string[], rows: unknown[][]): void {
  const first = rows[0] as unknown[];
  const shared = [...columns.keys()].filter((at) => rows.every((row) => row[at] === first[at]));
  const varied = [...columns.keys()].filter((at) => !shared.includes(at));
  const values = Array<string>(ROWS_PER_INSERT).fill(`(${varied.map(() => '?').join() || 'null'})`);
  const insert = prepare(
    `insert into ${table} (${[...shared, ...varied].map((at) => columns[at]).join()})
     select ${[...shared.map(() => '?'), ...varied.map((_, at) => `column${at + 1}`)].join()} from (values ${values.join()})`,
  );
  for (let start = 0; start < rows.length; start += ROWS_PER_INSERT) {
    const bound = shared.map((at) => first[at]);
    for (const row of rows.slice(start, start + ROWS_PER_INSERT)) for (const at of varied) bound.push(row[at]);
    insert.run(...bound);
  }
}

/**
 * Uses its own connection, which does not wait for the disk. The rows survive a killed process, but not a power cut.
 */
function sqliteAppender(file: SqliteFile, table: string, columns: readonly string[]): Appender {
  let open: { database: Database.Database; insertAll: (rows: unknown[][], extra: ExtraStatements) => void } | undefined;
  const connect = (): NonNullable<typeof open> => {
    const database = openDatabase(file.path, { timeout: 0, fileMustExist: true });
    try {
      database.pragma('synchronous = normal');
      const insert = database.prepare(
        `insert into ${table} (${columns.join()}) values (${columns.map(() => '?').join()})`,
      );
      const prepare = cachedStatements(database);
      const run = (query: CompiledQuery): number => prepare(query.sql).run(query.parameters).changes;
      const transaction = database.transaction((rows: unknown[][], { guard, before = [] }: ExtraStatements) => {
        if (guard && run(guard) === 0) return;
        before.forEach(run);
        const inGroups = rows.length - (rows.length % ROWS_PER_INSERT);
        if (inGroups > 0) insertGroups(prepare, table, columns, rows.slice(0, inGroups));
        for (const row of rows.slice(inGroups)) insert.run(...row);
      });
      return { database, insertAll: (rows, extra) => transaction.immediate(rows, extra) };
    } catch (error) {
      database.close();
      throw error;
    }
  };
  return {
    append: async (rows, extra = {}) => {
      try {
        file.checkBeforeWrite();
        open ??= connect();
        open.insertAll(rows, extra);
      } catch (error) {
        throw file.explain(error);
      }
    },
    close: () => open?.database.close(),
  };
}
