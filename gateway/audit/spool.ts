import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod';
import { errorCode } from '../../system/error-text.ts';
import type { Batch } from './rows.ts';

/** The writer, the batch's number and its count of rows. One writer's names sort in the order of their numbers. */
const NAME = /^(\w+)-\d{12}-(\d+)\.json$/;

export const SPOOL_FOLDER = 'audit-spool';

const rowsSchema = z.array(z.array(z.union([z.string(), z.number(), z.null()])));
const batchSchema = z.object({
  writer: z.string(),
  number: z.int(),
  rows: rowsSchema,
  underWay: rowsSchema,
  ended: z.array(z.string()),
});

function nameOf({ writer, number, rows }: Batch): string {
  return `${writer}-${String(number).padStart(12, '0')}-${rows.length}.json`;
}

const writerOf = (name: string): string | undefined => NAME.exec(name)?.[1];
const rowsOf = (name: string): number => Number(NAME.exec(name)?.[2]);

/** The folder in which batches wait for the store, one file each. Any process of the home may import them. */
export class Spool {
  /** The files that this process knows of, with each writer's in order. */
  readonly #queue = new Set<string>();
  #rows = 0;
  readonly folder: string;

  constructor(
    home: string,
    private readonly onDamage: (file: string) => void,
  ) {
    this.folder = join(home, SPOOL_FOLDER);
  }

  get rows(): number {
    return this.#rows;
  }

  /** It is synchronous, so that it also works while the process exits. */
  add(batch: Batch): void {
    this.#enqueue(this.#write(batch));
  }

  /** Adds the batches of a dead process, except those that it had spooled itself. The next `scan` finds them. */
  addRecovered(batches: Batch[]): void {
    const withoutRows = (name: string): string => name.slice(0, name.lastIndexOf('-'));
    const spooled = new Set(this.#list().map(withoutRows));
    for (const batch of batches) if (!spooled.has(withoutRows(nameOf(batch)))) this.#write(batch);
  }

  #write(batch: Batch): string {
    // Not recursive, so that a deleted home is not created again.
    if (!existsSync(this.folder)) mkdirSync(this.folder, { mode: 0o700 });
    const name = nameOf(batch);
    const partial = join(this.folder, `${name}.partial`);
    try {
      writeFileSync(partial, JSON.stringify(batch), { mode: 0o600 });
      renameSync(partial, join(this.folder, name));
    } finally {
      rmSync(partial, { force: true });
    }
    return name;
  }

  /** Looks for files that other processes have left, once all known files have been imported. */
  scan(): void {
    if (this.#queue.size > 0) return;
    // The store skips a batch that arrives after a later one, and a directory listing can miss a file that is created
    // meanwhile. So the first listing fixes each writer's last file, and the second is sure to include all before it.
    const lasts = new Map(this.#list().map((name) => [writerOf(name), name]));
    if (lasts.size === 0) return;
    for (const name of this.#list()) if (name <= (lasts.get(writerOf(name)) ?? '')) this.#enqueue(name);
  }

  /** The next batch to import. It stays in the spool until `remove`. */
  next(): Batch | undefined {
    for (const name of this.#queue) {
      const batch = this.#read(join(this.folder, name));
      if (batch) return batch;
      this.#dequeue(name);
    }
    return undefined;
  }

  remove(batch: Batch): void {
    const name = nameOf(batch);
    try {
      if (this.#dequeue(name)) rmSync(join(this.folder, name));
    } catch {
      // Either another process removed the file first, or it is read again later and the store skips it.
    }
  }

  /** Every batch, in order, for a copy that leaves the home as it is. */
  *all(): Generator<Batch> {
    this.scan();
    for (let batch = this.next(); batch; batch = this.next()) {
      yield batch;
      this.#dequeue(nameOf(batch));
    }
  }

  #list(): string[] {
    try {
      return readdirSync(this.folder)
        .filter((name) => NAME.test(name))
        .toSorted();
    } catch (error) {
      if (errorCode(error) === 'ENOENT' || errorCode(error) === 'ENOTDIR') return [];
      throw error;
    }
  }

  #read(file: string): Batch | undefined {
    try {
      return batchSchema.parse(JSON.parse(readFileSync(file, 'utf8')));
    } catch (error) {
      // Another process has imported it.
      if (errorCode(error) === 'ENOENT') return undefined;
      if (errorCode(error)) throw error;
      this.onDamage(file);
      return undefined;
    }
  }

  #enqueue(name: string): void {
    this.#queue.add(name);
    this.#rows += rowsOf(name);
  }

  #dequeue(name: string): boolean {
    if (!this.#queue.delete(name)) return false;
    this.#rows -= rowsOf(name);
    return true;
  }
}
