import { errorCode, UserError } from '../system/error-text.ts';

/** Postgres cannot be reached, or did not answer in time. A write that ends so may or may not have been made. */
export class StoreAway extends UserError {
  constructor(readonly reason: string) {
    super(`The database is unavailable: ${reason}.`);
  }
}

const SQLITE_FAULT = /^SQLITE_(?:BUSY|LOCKED|IOERR|FULL|CANTOPEN|READONLY|CORRUPT|NOTADB|PROTOCOL)/;

/** Whether the store failed rather than the request: a lost connection, a timeout, or a locked or failing SQLite file. */
export function isStoreAway(error: unknown): boolean {
  return error instanceof StoreAway || SQLITE_FAULT.test(errorCode(error) ?? '');
}
