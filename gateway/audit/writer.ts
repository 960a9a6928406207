import { renameSync } from 'node:fs';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { errorText } from '../../system/error-text.ts';
import type { Log } from '../../system/log.ts';
import { waitAtMost } from '../../system/waiting.ts';
import { Journal, type JournalEntry } from './journal.ts';
import { type Batch, fieldsOf, type RowValues } from './rows.ts';
import { Spool } from './spool.ts';
import type { AuditTable } from './table.ts';

const FLUSH_DELAY_MS = 50;
const MAX_BACKOFF_MS = 1000;
const EXIT_TIMEOUT_MS = 3000;
/** With no spool, this many rows may wait in memory for a store that is slow but has not failed. */
const MAX_ROWS_IN_MEMORY = 10_000;
/** A journal that is never idle is rewritten at this length, without the rows that have been saved. */
const MAX_JOURNAL_LENGTH = 2 ** 20;

export interface CallsInFlight {
  count(): number;
  /** The key and the row of each call, or only of those that this has not given before. */
  rows(which: 'all' | 'new'): [key: string, row: RowValues][];
}

/** A batch does not say which row ended which key, and recovery needs only that each key appears once. */
function entriesOf({ number, rows, underWay, ended }: Batch): JournalEntry[] {
  return [
    ...underWay.map(([key, ...row]): JournalEntry => ['underWay', number, key as string, row]),
    ...rows.map((row, at): JournalEntry => [at < ended.length ? 'ended' : 'row', number, ended[at] ?? null, row]),
  ];
}

/**
 * Writes rows to the store in batches, in order and exactly once. A batch that the store does not accept at once goes
 * to the spool. If that fails too it stays in memory, and `isBlocked` tells the caller to stop making rows.
 * Until a batch is saved, a journal protects its rows against a kill.
 */
export class AuditWriter {
  /** Why the last write to the store failed, until one succeeds. */
  storeError: unknown;
  #spoolError: unknown;
  readonly #spool: Spool;
  readonly #journal: Journal;
  /** What the journal gets at the end of this turn of the event loop. */
  #unjournaled: JournalEntry[] = [];
  #isJournalDue = false;
  #trimAt = MAX_JOURNAL_LENGTH;
  #open: Batch;
  /**
   * Batches that are in neither the store nor the spool, oldest first. This writer's batches in the spool are all
   * older.
   */
  readonly #unsaved: Batch[] = [];
  #writing: Promise<void> | undefined;
  #flushTimer: NodeJS.Timeout | undefined;
  #retryTimer: NodeJS.Timeout | undefined;
  #failures = 0;
  #isClosed = false;

  constructor(
    private readonly table: AuditTable,
    home: string,
    private readonly log: Log,
    private readonly calls: CallsInFlight = { count: () => 0, rows: () => [] },
  ) {
    this.#journal = new Journal(home, table.writer);
    this.#spool = new Spool(home, (file) => {
      renameSync(file, `${file}.damaged`);
      log.error(`Audit rows that waited for the store cannot be read. What is left of them is in ${file}.damaged.`);
    });
    this.#open = this.#batch(1);
  }

  get rowsInMemory(): number {
    return this.#unsaved.reduce((sum, { rows }) => sum + rows.length, this.#open.rows.length);
  }

  get rowsWaiting(): number {
    return this.rowsInMemory + this.#spool.rows;
  }

  /** Whether a new row could not be saved anywhere. */
  get isBlocked(): boolean {
    return this.#spoolError !== undefined && (this.storeError !== undefined || this.rowsInMemory > MAX_ROWS_IN_MEMORY);
  }

  /** What is wrong, in words for an operator. */
  get problem(): string | undefined {
    const store = this.storeError === undefined ? 'it is too slow' : errorText(this.storeError);
    if (this.isBlocked) {
      const spool = `${this.#spool.folder} (${errorText(this.#spoolError)})`;
      return `Calls are refused, because audit rows can be written neither to the store (${store}) nor to ${spool}.`;
    }
    if (this.storeError === undefined || this.rowsWaiting === 0) return undefined;
    return `Audit rows wait in ${this.#spool.folder}, ${this.rowsWaiting} so far, until the store takes them: ${store}`;
  }

  /** Adds a final row. `key` is its call's key, if the call was in the journal or has a provisional row. */
  add(row: RowValues, key?: string, hasProvisionalRow = key !== undefined): void {
    this.#open.rows.push(row);
    if (hasProvisionalRow) this.#open.ended.push(key as string);
    this.#unjournaled.push([hasProvisionalRow ? 'ended' : 'row', this.#open.number, key ?? null, row]);
    this.journalSoon();
    this.#flushTimer ??= setTimeout(() => this.#onTimer(), FLUSH_DELAY_MS);
  }

  /** Adds a provisional row for a call in flight. A later one with the same key replaces it. */
  addInFlight(row: RowValues, key: string): void {
    this.#open.underWay.push([key, ...row]);
    this.#unjournaled.push(['underWay', this.#open.number, key, row]);
    this.journalSoon();
    this.#flushTimer ??= setTimeout(() => this.#onTimer(), FLUSH_DELAY_MS);
  }

  /** Journals the new rows and calls with one write, once this turn's messages have been sent. */
  journalSoon(): void {
    if (this.#isJournalDue) return;
    this.#isJournalDue = true;
    setImmediate(this.#writeJournal);
  }

  /** Writes what is waiting, with what other processes have left in the spool. Never rejects. */
  async flush(): Promise<void> {
    this.#seal();
    this.#withJournal((journal) => journal.recover((batches) => this.#spool.addRecovered(batches)));
    try {
      this.#spool.scan();
    } catch (error) {
      this.#onFailure(error);
    }
    // A write in progress stops at the last batch that existed when it began, so another write follows it.
    await this.#writing;
    await this.#write();
  }

  /** Checks whether rows can be saved, by saving an empty batch. */
  probe(): Promise<void> {
    this.#seal(true);
    return this.flush();
  }

  /** Resolves with whether every row so far is in the store or the spool. */
  async save(): Promise<boolean> {
    await waitAtMost(EXIT_TIMEOUT_MS, this.flush());
    this.#seal();
    this.#spill();
    return this.rowsInMemory === 0;
  }

  async close(): Promise<void> {
    await this.save();
    this.#isClosed = true;
    clearTimeout(this.#retryTimer);
    if (this.rowsInMemory === 0) this.#withJournal((journal) => journal.discard());
    this.table.close();
  }

  /** Runs as the process exits. Rows that cannot be saved are printed, and the exit code reports failure. */
  saveAtExit(): void {
    this.#seal();
    this.#spill();
    const rows = this.#unsaved.flatMap((batch) => batch.rows);
    if (rows.length === 0) return void this.#withJournal((journal) => journal.discard());
    const cause = errorText(this.#spoolError);
    this.log.error({ rows: rows.length }, `Audit rows could not be saved at exit: ${cause}`);
    process.stderr.write(
      `These audit rows could be saved neither in the store nor in ${this.#spool.folder}: ${cause}\n` +
        rows.map((row) => `${JSON.stringify(fieldsOf(row))}\n`).join(''),
    );
    process.exitCode ||= 1;
  }

  readonly #writeJournal = (): void => {
    const entries = this.#unjournaled;
    this.#unjournaled = [];
    this.#isJournalDue = false;
    for (const [key, row] of this.calls.rows('new')) entries.push(['begun', 0, key, row]);
    if (entries.length === 0 || this.#isClosed) return;
    // A journal that lacks a call's end would record that call again after a kill, so the next trim must rewrite it.
    if (!this.#withJournal((journal) => journal.append(entries))) this.#trimAt = 0;
  };

  /** Drops the saved rows from the journal, when that is cheap or the journal has grown long. */
  #trimJournal(): void {
    const { size } = this.#journal;
    const isIdle = this.rowsInMemory === 0 && this.calls.count() === 0;
    if (size === 0 || (!isIdle && size < this.#trimAt)) return;
    const begun = this.calls.rows('all').map(([key, row]): JournalEntry => ['begun', 0, key, row]);
    this.#unjournaled = [];
    const entries = [...[...this.#unsaved, this.#open].flatMap(entriesOf), ...begun];
    const isReplaced = this.#withJournal((journal) => journal.replace(entries));
    this.#trimAt = isReplaced ? 2 * this.#journal.size + MAX_JOURNAL_LENGTH : 0;
  }

  /** A journal that fails only removes the protection against a kill. A failing disk is reported by the spool. */
  #withJournal(work: (journal: Journal) => void): boolean {
    try {
      work(this.#journal);
      return true;
    } catch {
      // The rows are still in memory, and the next trim or recovery tries again.
      return false;
    }
  }

  #batch(number: number): Batch {
    return { writer: this.table.writer, number, rows: [], underWay: [], ended: [] };
  }

  #onTimer(): void {
    this.#seal();
    if (this.#writing || this.#retryTimer) this.#spill();
    else void this.#write();
  }

  #seal(evenIfEmpty = false): void {
    clearTimeout(this.#flushTimer);
    this.#flushTimer = undefined;
    const batch = this.#open;
    if (batch.rows.length + batch.underWay.length === 0 && !evenIfEmpty) return;
    // The journal must have the whole batch before the store has any of it.
    this.#writeJournal();
    this.#open = this.#batch(batch.number + 1);
    // A substring keeps the whole request in memory, so a batch that may wait long is copied.
    this.#unsaved.push(this.#spoolError === undefined ? batch : structuredClone(batch));
  }

  /** Moves every unsaved batch to the spool, including one that is being written. The store skips the duplicate. */
  #spill(): void {
    try {
      for (; this.#unsaved[0]; this.#unsaved.shift()) this.#spool.add(this.#unsaved[0]);
      this.#spoolError = undefined;
      this.#trimJournal();
    } catch (error) {
      if (this.#spoolError === undefined) this.log.error(`Audit rows cannot wait on disk: ${errorText(error)}`);
      this.#spoolError = error;
    }
  }

  #write(): Promise<void> {
    // A batch must not wait in memory for a store that hangs.
    if (this.#unsaved.length > 0) this.#flushTimer ??= setTimeout(() => this.#onTimer(), FLUSH_DELAY_MS);
    return (this.#writing ??= this.#writeUpTo(this.#open.number)
      .catch((error: unknown) => this.#onFailure(error))
      .finally(() => (this.#writing = undefined)));
  }

  /**
   * Leaves this writer's batches from number `end` on for the next turn, so that a reader waits for a limited amount of
   * work.
   */
  async #writeUpTo(end: number): Promise<void> {
    clearTimeout(this.#retryTimer);
    this.#retryTimer = undefined;
    while (!this.#isClosed) {
      const batch = this.#spool.next() ?? this.#unsaved[0];
      if (!batch) break;
      if (batch.writer === this.table.writer && batch.number >= end) return this.#retryIn(0);
      await this.table.write(batch);
      if (batch === this.#unsaved[0]) this.#unsaved.shift();
      else this.#spool.remove(batch);
      this.storeError = undefined;
      this.#failures = 0;
      this.#trimJournal();
      // SQLite writes without yielding, so calls get a turn between the batches of a backlog.
      if (this.#spool.rows > 0) await nextTurn();
    }
    this.storeError = this.#spoolError = undefined;
  }

  #onFailure(error: unknown): void {
    if (this.#failures === 0)
      this.log.warn(`The audit log cannot be written now, and will be tried again: ${errorText(error)}`);
    this.storeError = error;
    this.#spill();
    this.#retryIn(Math.min(FLUSH_DELAY_MS * 2 ** this.#failures++, MAX_BACKOFF_MS));
  }

  #retryIn(delay: number): void {
    clearTimeout(this.#retryTimer);
    if (!this.#isClosed) this.#retryTimer = setTimeout(() => void this.flush(), delay);
  }
}
