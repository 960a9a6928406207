import type Database from 'better-sqlite3';
import { openDatabase } from './addon.ts';
import { isBusy } from './unavailable.ts';

/** Whether another process has this SQLite file open. If none has, the write-ahead log is merged into the file. */
export function isInUse(file: string): boolean {
  let database: Database.Database | undefined;
  try {
    database = openDatabase(file, { timeout: 0, fileMustExist: true });
    database.exec('pragma locking_mode = exclusive; begin exclusive; commit');
    return false;
  } catch (error) {
    // A file that is missing or damaged is the usual reason for a restore.
    return isBusy(error);
  } finally {
    database?.close();
  }
}
