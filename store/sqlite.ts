import { closeSync, openSync } from 'node:fs';
import Database from 'better-sqlite3';
import { CompiledQuery, type DatabaseConnection, type Dialect, type Driver, SqliteDialect, SqliteDriver } from 'kysely';

/** A deferred transaction that reads and then writes fails at once if another process wrote in between. */
class ImmediateDriver extends SqliteDriver {
  override async beginTransaction(connection: DatabaseConnection): Promise<void> {
    await connection.executeQuery(CompiledQuery.raw('begin immediate'));
  }
}

export function sqliteDialect(file: string): Dialect {
  // SQLite gives its journal the mode of the database, so only the owner reads either.
  closeSync(openSync(file, 'a', 0o600));
  const database = new Database(file, { timeout: 5000 });
  return new (class extends SqliteDialect {
    override createDriver(): Driver {
      return new ImmediateDriver({ database });
    }
  })({ database });
}
