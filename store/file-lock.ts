import { mkdirSync } from 'node:fs';
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type Database from 'better-sqlite3';
import { errorCode, errorText, UserError } from '../system/error-text.ts';
import { checkAddon, openDatabase } from './addon.ts';
import { explainFault } from './sqlite-faults.ts';
import { StoreUnavailable } from './unavailable.ts';

export type Unlock = () => void;

/**
 * Takes a lock that the system releases when its holder dies, so it is never stale. Node has no `flock`, but an open
 * SQLite transaction gives the same effect on every platform.
 */
export function tryLock(file: string): Unlock | undefined {
  let database: Database.Database | undefined;
  try {
    mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
    database = openDatabase(file, { timeout: 0 });
    database.exec('pragma journal_mode = memory; begin immediate');
    return () => database?.close();
  } catch (error) {
    database?.close();
    if (errorCode(error) === 'SQLITE_BUSY') return undefined;
    checkAddon();
    const fault = explainFault(file, error);
    const isOfDisk = fault instanceof StoreUnavailable && fault.kind !== 'damaged';
    throw new UserError(`Cannot lock ${file}: ${isOfDisk ? fault.reason : errorText(error)}.`);
  }
}

export async function withFileLock<T>(file: string, work: () => Promise<T>, timeoutMs = 60_000): Promise<T> {
  const deadline = Date.now() + timeoutMs;
  let unlock = tryLock(file);
  while (!unlock) {
    if (Date.now() > deadline) throw new UserError(`Another gateway process holds ${file}. Try again, or stop it.`);
    await sleep(10 + Math.random() * 30);
    unlock = tryLock(file);
  }
  try {
    return await work();
  } finally {
    unlock();
  }
}
