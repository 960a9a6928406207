import { accessSync, type BigIntStats, constants, existsSync, statSync, writeFileSync } from 'node:fs';
import type Database from 'better-sqlite3';
import { openDatabase } from './addon.ts';
import { damaged, diskFull, explainFault, isDiskFull } from './sqlite-faults.ts';
import { isBusy, StoreUnavailable } from './unavailable.ts';

/** Reading every page of a file up to this size takes a few milliseconds. */
const MAX_FULL_CHECK_BYTES = 4 * 2 ** 20;

/** The database, its write-ahead log and the log's index. */
const SUFFIXES = ['', '-wal', '-shm'];

/** Reads the first and last row of each table, which throws if the pages on the way to them are damaged. */
function readEnds(database: Database.Database): void {
  const tables = database.prepare<[], string>(
    "select name from pragma_table_list where schema = 'main' and type = 'table' and not wr",
  );
  for (const name of tables.pluck().all()) {
    for (const order of ['asc', 'desc'])
      database.prepare(`select * from "${name.replaceAll('"', '""')}" order by rowid ${order} limit 1`).get();
  }
}

/**
 * An open SQLite store, with checks on its file. SQLite goes on writing to a file that was deleted or replaced, and its
 * cache hides damage, so every write calls `checkBeforeWrite` first.
 */
export class SqliteFile {
  readonly database: Database.Database;
  /** The device and inode of each file, as it was first seen. */
  readonly #identities = new Map<string, string>();
  /** The file's stats at the last check for damage. Only checkpoints and other programs change the file. */
  #checked: BigIntStats | undefined;
  /** Once damage is found, nothing more is written, because restoring a backup would lose those writes. */
  #damage: StoreUnavailable | undefined;
  #holdsLog = false;

  constructor(readonly path: string) {
    // SQLite gives its journal the mode of the database, so only the owner reads either.
    if (!existsSync(path)) writeFileSync(path, '', { flag: 'a', mode: 0o600 });
    accessSync(path, constants.W_OK);
    this.database = openDatabase(path, { timeout: 0 });
  }

  /** Throws if what is written now would not be there after a restart. */
  checkBeforeWrite(): void {
    const stats = this.#checkInPlace();
    if (this.#damage) throw this.#damage;
    if (stats.mtimeNs !== this.#checked?.mtimeNs || stats.size !== this.#checked.size)
      this.#checkContent(stats, stats.size <= MAX_FULL_CHECK_BYTES);
  }

  /**
   * Throws if the store cannot take writes, by trying a write that changes nothing. `isThorough` also reads every page.
   */
  probe(isThorough: boolean): void {
    this.checkBeforeWrite();
    if (isThorough) this.#checkContent(this.#checkInPlace(), true);
    if (isDiskFull(this.path)) throw diskFull(this.path);
    this.#withNewConnection((database) => database.exec('pragma synchronous = normal; pragma user_version = 0'));
  }

  /** Returns the error to throw in place of one that SQLite threw. */
  explain(error: unknown): unknown {
    const fault = explainFault(this.path, error);
    if (fault instanceof StoreUnavailable && fault.kind === 'damaged') this.#damage ??= fault;
    return fault;
  }

  /**
   * If our file was moved or replaced, checkpoints the write-ahead log into it. Otherwise the moved file would lack its
   * last writes, and the next start would damage the new file by applying them there.
   */
  detachIfMoved(): void {
    const stats = statSync(this.path, { bigint: true, throwIfNoEntry: false });
    if (stats && this.#isOurs(this.path, stats)) return;
    try {
      this.database.pragma('wal_checkpoint(truncate)');
    } catch {
      // A transaction is open or the disk is failing. The next write tries again, and so does closing.
    }
  }

  #isOurs(file: string, { dev, ino }: BigIntStats): boolean {
    if (!this.#identities.has(file)) this.#identities.set(file, `${dev} ${ino}`);
    return this.#identities.get(file) === `${dev} ${ino}`;
  }

  /** Opens the write-ahead log by making a read, and returns whether the store has a log yet. */
  #openLog(): boolean {
    this.database.pragma('schema_version');
    return this.database.pragma('journal_mode', { simple: true }) === 'wal';
  }

  #checkInPlace(): BigIntStats {
    // Until this connection has opened the log, other processes may legitimately delete it and create another.
    this.#holdsLog ||= this.#openLog();
    const [stats] = (this.#holdsLog ? SUFFIXES : ['']).map((suffix) => {
      const file = this.path + suffix;
      const found = statSync(file, { bigint: true, throwIfNoEntry: false });
      if (found && this.#isOurs(file, found)) return found;
      this.detachIfMoved();
      throw new StoreUnavailable(
        `${file} was ${found ? 'replaced' : 'deleted or moved'} while in use, so nothing more is written. ` +
          'Run `gateway stop` and start again, to use what is there now',
        found ? 'replaced' : 'missing',
      );
    });
    return stats as BigIntStats;
  }

  #checkContent(stats: BigIntStats, isWhole: boolean): void {
    // A new connection would take an empty file for a new store, and delete its log.
    if (stats.size === 0n && this.#checked?.size) throw this.explain(damaged(this.path, 'it was emptied'));
    this.#withNewConnection((database) => {
      if (!isWhole) readEnds(database);
      const result = isWhole ? database.pragma('quick_check(1)', { simple: true }) : 'ok';
      if (result !== 'ok') throw damaged(this.path, String(result).replace(/^\*.*\n/, ''));
      this.#checked = stats;
    });
    // If another program wrote the file, the cached pages are stale.
    this.database.pragma('shrink_memory');
  }

  /** A new connection has no cache, so it reads what is on the disk. A busy lock does not count as an error. */
  #withNewConnection(work: (database: Database.Database) => void): void {
    let database: Database.Database | undefined;
    try {
      database = openDatabase(this.path, { timeout: 0, fileMustExist: true });
      work(database);
    } catch (error) {
      if (!isBusy(error)) throw this.explain(error);
    } finally {
      database?.close();
    }
  }
}
