import Database from 'better-sqlite3';

/** Adds many rows to one table, where a query builder would cost more than the calls that the rows record. */
export interface Appender {
  /** All or none. It fails at once, rather than waiting, if another writer holds the store. */
  append(rows: unknown[][]): Promise<void>;
  close(): void;
}

/** It has a connection of its own, which does not wait for the disk: its rows survive a kill, but not a power cut. */
export function sqliteAppender(file: string, table: string, columns: readonly string[]): Appender {
  let open: { database: Database.Database; insertAll: (rows: unknown[][]) => void } | undefined;
  const connect = (): NonNullable<typeof open> => {
    const database = new Database(file, { timeout: 0, fileMustExist: true });
    try {
      database.pragma('synchronous = normal');
      const insert = database.prepare(
        `insert into ${table} (${columns.join()}) values (${columns.map(() => '?').join()})`,
      );
      const transaction = database.transaction((rows: unknown[][]) => rows.forEach((row) => insert.run(...row)));
      return { database, insertAll: (rows) => transaction.immediate(rows) };
    } catch (error) {
      database.close();
      throw error;
    }
  };
  return {
    append: async (rows) => (open ??= connect()).insertAll(rows),
    close: () => open?.database.close(),
  };
}
