import { closeSync, openSync } from 'node:fs';
import Database from 'better-sqlite3';
import { type Dialect, type Driver, SqliteDialect } from 'kysely';
import { PatientDriver } from './sqlite-driver.ts';

export function sqliteDialect(file: string): Dialect {
  // SQLite gives its journal the mode of the database, so only the owner reads either.
  closeSync(openSync(file, 'a', 0o600));
  const database = new Database(file, { timeout: 0 });
  return new (class extends SqliteDialect {
    override createDriver(): Driver {
      return new PatientDriver({ database });
    }
  })({ database });
}
