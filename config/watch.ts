import { statSync } from 'node:fs';
import { FilePoller, POLL_INTERVAL_MS } from '../system/file-poller.ts';
import { countTowardsSlice } from '../system/time-slices.ts';
import { BrokenFile, type Problem, startOf } from './problems.ts';
import { readTextFile } from './text-file.ts';

/**
 * Some editors save by deleting the file and writing a new one, so a file must stay missing this long to count as
 * deleted.
 */
const DELETED_AFTER_MS = 200;

/** Timestamps can be as coarse as two seconds, so a file is read again for this long after it was seen to change. */
const SETTLED_AFTER_MS = 2500;

/**
 * Gives the user time to finish a save. With one poll to notice the error and one to notice this timeout, the total is
 * two seconds.
 */
const OUTDATED_AFTER_MS = 2000 - 2 * POLL_INTERVAL_MS;

export interface Watched<T> {
  /** The last good content. Absent if there is no file, or it has never been good. */
  readonly value: T | undefined;
  /** Why the file's current content cannot be used. */
  readonly faults: readonly Problem[];
  /** The first fault, once the file has been broken for so long that `value` may not be what its author wants. */
  readonly outdatedBy: Problem | undefined;
}

type Parse<T> = (text: string, file: string) => T;

class WatchedFile<T> implements Watched<T> {
  value: T | undefined;
  faults: Problem[] = [];
  outdatedBy: Problem | undefined;
  #brokenSince: number | undefined;
  #stamp: string | undefined;
  /** When the file was last seen to change, or -Infinity once it has settled. */
  #changedAt = 0;
  #text: string | undefined;

  constructor(
    readonly file: string,
    private readonly parse: Parse<T>,
  ) {}

  get isSettled(): boolean {
    return this.#changedAt === -Infinity;
  }

  /** Returns whether anything changed. */
  check(): boolean {
    const hasChanged = this.#read();
    const now = performance.now();
    this.#brokenSince = this.faults.length > 0 ? (this.#brokenSince ?? now) : undefined;
    const wasOutdated = this.outdatedBy !== undefined;
    const isOutdated = this.value !== undefined && now - (this.#brokenSince ?? now) >= OUTDATED_AFTER_MS;
    this.outdatedBy = isOutdated ? this.faults[0] : undefined;
    return hasChanged || isOutdated !== wasOutdated;
  }

  #read(): boolean {
    const stamp = stampOf(this.file);
    const now = performance.now();
    if (stamp !== this.#stamp) {
      this.#stamp = stamp;
      this.#changedAt = now;
    } else if (this.#changedAt === -Infinity) {
      return false;
    }
    const age = now - this.#changedAt;
    if (age > SETTLED_AFTER_MS) this.#changedAt = -Infinity;
    let text: string | undefined;
    try {
      text = readTextFile(this.file)?.text;
      const isUnchanged = text === undefined ? age < DELETED_AFTER_MS || !this.#exists() : text === this.#text;
      if (isUnchanged) return false;
      this.#text = text;
      countTowardsSlice();
      this.value = text === undefined ? undefined : this.parse(text, this.file);
      this.faults = [];
      return true;
    } catch (error) {
      // A bug in our parser must not end the process. Its message could quote the file, so only its name is reported.
      const { problems } =
        error instanceof BrokenFile
          ? error
          : BrokenFile.at(startOf(this.file), `The gateway failed to check the file (${(error as Error).name}).`);
      const isNew = JSON.stringify(problems) !== JSON.stringify(this.faults);
      // Remember broken text so that it is not parsed again. A file that could not be read is tried again.
      this.#text = text;
      this.faults = problems;
      return isNew;
    }
  }

  #exists(): boolean {
    return this.value !== undefined || this.faults.length > 0;
  }
}

function stampOf(file: string): string {
  try {
    const stats = statSync(file, { throwIfNoEntry: false });
    return stats ? `${stats.ino} ${stats.size} ${stats.mtimeMs} ${stats.ctimeMs}` : 'absent';
  } catch {
    return 'unreadable';
  }
}

/** Keeps the parsed content of a few files current. */
export class FileWatcher {
  readonly #files = new Map<string, WatchedFile<unknown>>();
  readonly #poller = new FilePoller(
    () => Array.from(this.#files.values(), ({ file }) => file),
    () => this.check(),
  );
  #asked: Set<string> | undefined;

  constructor(private readonly onChange: () => void) {}

  /** Starts watching a file, or returns it as already watched for this purpose. */
  file<T>(purpose: string, path: string, parse: Parse<T>): Watched<T> {
    const key = `${purpose} ${path}`;
    let file = this.#files.get(key);
    if (!file) {
      file = new WatchedFile(path, parse);
      this.#files.set(key, file);
      file.check();
      this.#poller.wake();
    }
    this.#asked?.add(key);
    return file as Watched<T>;
  }

  /** Runs `read`, and adds the files that it asks for to `files`. */
  track<T>(files: Set<string>, read: () => T): T {
    this.#asked = files;
    try {
      return read();
    } finally {
      this.#asked = undefined;
    }
  }

  /** Stops watching the files that are in none of these sets, which `track` has filled. */
  keepOnly(sets: Set<string>[]): void {
    for (const key of this.#files.keys()) if (!sets.some((files) => files.has(key))) this.#files.delete(key);
  }

  check(): void {
    const files = [...this.#files.values()];
    const changed = files.filter((file) => file.check());
    if (files.some(({ isSettled }) => !isSettled)) this.#poller.wake();
    if (changed.length > 0) this.onChange();
  }

  /** Call this before each request. An idle gateway polls slowly, and a request must not be judged by an old file. */
  keepCurrent(): void {
    if (this.#poller.wake()) this.check();
  }

  close(): void {
    this.#poller.close();
  }
}
