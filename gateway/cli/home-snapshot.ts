import { sql } from 'kysely';
import type { Locations } from '../../config/locations.ts';
import { snapshot } from '../../store/copy.ts';
import { Store } from '../../store/store.ts';
import { errorText, UserError } from '../../system/error-text.ts';
import { KNOWN_TABLES, TABLES } from '../app/tables.ts';
import { journaledBatches } from '../audit/journal.ts';
import { Spool } from '../audit/spool.ts';
import { AuditTable } from '../audit/table.ts';
import { say } from './terminal.ts';

/**
 * Copies a home's SQLite store to `file`, even while it is in use, and opens the copy. Audit rows that wait in the home
 * belong to the store, so they are added to it. The home is not changed.
 */
export async function openSnapshot({ home, database }: Locations, file: string, owners = TABLES): Promise<Store> {
  // These are read first, because a running gateway may move them to the store meanwhile. The store skips a repeat.
  const journaled = journaledBatches(home);
  const spooled = [
    ...new Spool(home, (damaged) => say(`${damaged} is damaged, so its audit rows are not copied.`)).all(),
  ];
  snapshot(database, file);
  const store = await Store.open(file, owners, KNOWN_TABLES).catch((error: unknown) => {
    throw new UserError(errorText(error).replaceAll(file, database));
  });
  const table = new AuditTable(store);
  try {
    // A snapshot has no write-ahead log, and a gateway that opens it later needs one.
    await sql`pragma journal_mode = wal`.execute(store.tables());
    for (const batch of [...spooled, ...journaled]) await table.write(batch);
    return store;
  } catch (error) {
    await store.close();
    throw error;
  } finally {
    table.close();
  }
}
