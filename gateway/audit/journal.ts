import {
  closeSync,
  existsSync,
  ftruncateSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod';
import { tryLock, type Unlock } from '../../store/file-lock.ts';
import { errorCode } from '../../system/error-text.ts';
import type { Batch, RowValues } from './rows.ts';

/** One line of a journal. Later releases must be able to read it. */
export type JournalEntry = [
  /** A call has `begun`, has a provisional row `underWay`, has a final `row`, or has one that `ended` a provisional row. */
  type: 'begun' | 'underWay' | 'row' | 'ended',
  batch: number,
  key: string | null,
  values: RowValues,
];

const entrySchema = z.tuple([
  z.enum(['begun', 'underWay', 'row', 'ended']),
  z.int(),
  z.string().nullable(),
  z.array(z.union([z.string(), z.number(), z.null()])),
]);

export const JOURNAL_FOLDER = 'audit-journal';
const SUFFIX = '.jsonl';
/** Higher than the number of any batch that a writer makes. */
const LAST_BATCH = 999_999_999_999;

function linesOf(entries: JournalEntry[]): string {
  let text = '';
  for (const entry of entries) text += `${JSON.stringify(entry)}\n`;
  return text;
}

/** A kill or a full disk can leave part of a line, which is skipped. */
function entryIn(line: string): JournalEntry[] {
  try {
    return [entrySchema.parse(JSON.parse(line))];
  } catch {
    return [];
  }
}

/** The batches that a journal describes, in order. The last one has the calls that began and never ended. */
function batchesIn(folder: string, writer: string): Batch[] {
  const batches = new Map<number, Batch>();
  const unended = new Map<string | null, RowValues>();
  let text = '';
  try {
    text = readFileSync(join(folder, writer + SUFFIX), 'utf8');
  } catch (error) {
    // Another process has recovered it.
    if (errorCode(error) !== 'ENOENT') throw error;
  }
  for (const [type, number, key, values] of text.split('\n').flatMap(entryIn)) {
    if (type === 'begun' || type === 'underWay') unended.set(key, [key, ...values]);
    else unended.delete(key);
    if (type === 'begun') continue;
    const batch = batches.get(number) ?? { writer, number, rows: [], underWay: [], ended: [] };
    batches.set(number, batch);
    if (type === 'underWay') batch.underWay.push([key, ...values]);
    else batch.rows.push(values);
    if (type === 'ended') batch.ended.push(key as string);
  }
  const last = { writer, number: LAST_BATCH, rows: [], underWay: [...unended.values()], ended: [] };
  return [...batches.values(), ...(unended.size > 0 ? [last] : [])];
}

function writersIn(folder: string): string[] {
  try {
    return readdirSync(folder).flatMap((name) => (name.endsWith(SUFFIX) ? name.slice(0, -SUFFIX.length) : []));
  } catch (error) {
    if (errorCode(error) === 'ENOENT' || errorCode(error) === 'ENOTDIR') return [];
    throw error;
  }
}

/** The batches in every journal of a home, for a copy that leaves the home as it is. */
export function journaledBatches(home: string): Batch[] {
  const folder = join(home, JOURNAL_FOLDER);
  return writersIn(folder).flatMap((writer) => batchesIn(folder, writer));
}

/**
 * A file to which one process appends its audit rows until they are in the store or the spool, so that a kill loses none.
 * Nothing waits for the disk, so it does not protect against a power cut. The process holds a lock while it lives.
 */
export class Journal {
  /** The length of the file's text. */
  size = 0;
  readonly #folder: string;
  readonly #path: string;
  #file: number | undefined;
  #unlock: Unlock | undefined;

  constructor(
    home: string,
    private readonly writer: string,
  ) {
    this.#folder = join(home, JOURNAL_FOLDER);
    this.#path = join(this.#folder, writer + SUFFIX);
  }

  append(entries: JournalEntry[]): void {
    const text = linesOf(entries);
    this.size += text.length;
    writeFileSync((this.#file ??= this.#open()), text);
  }

  /** Leaves only these entries in the file. */
  replace(entries: JournalEntry[]): void {
    if (this.#file === undefined) return;
    const text = linesOf(entries);
    // Windows cannot truncate a file that was opened for appending.
    if (text === '' && process.platform !== 'win32') ftruncateSync(this.#file);
    else {
      writeFileSync(`${this.#path}.partial`, text, { mode: 0o600 });
      closeSync(this.#file);
      this.#file = undefined;
      renameSync(`${this.#path}.partial`, this.#path);
      this.#file = this.#open();
    }
    this.size = text.length;
  }

  /** Gives the batches of each dead process to `save`, and then deletes its journal. */
  recover(save: (batches: Batch[]) => void): void {
    for (const writer of writersIn(this.#folder)) {
      const unlock = writer === this.writer ? undefined : tryLock(this.#lockOf(writer));
      if (!unlock) continue;
      try {
        save(batchesIn(this.#folder, writer));
        rmSync(join(this.#folder, writer + SUFFIX), { force: true });
      } finally {
        this.#release(writer, unlock);
      }
    }
  }

  /** Deletes the file. Call it only when every row is saved elsewhere. */
  discard(): void {
    if (this.#file !== undefined) closeSync(this.#file);
    this.#file = undefined;
    if (!this.#unlock) return;
    rmSync(this.#path, { force: true });
    this.#release(this.writer, this.#unlock);
    this.#unlock = undefined;
  }

  #open(): number {
    // Not recursive, so that a deleted home is not created again.
    if (!existsSync(this.#folder)) mkdirSync(this.#folder, { mode: 0o700 });
    this.#unlock ??= tryLock(this.#lockOf(this.writer));
    return openSync(this.#path, 'a', 0o600);
  }

  #lockOf(writer: string): string {
    return join(this.#folder, `${writer}.lock`);
  }

  #release(writer: string, unlock: Unlock): void {
    unlock();
    try {
      rmSync(this.#lockOf(writer));
    } catch {
      // The file is empty, and means nothing once it is unlocked.
    }
  }
}
