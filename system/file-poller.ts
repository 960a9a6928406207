import { existsSync, type FSWatcher, realpathSync, watch } from 'node:fs';
import { basename, dirname } from 'node:path';
import { everySeconds } from './ticker.ts';

export const POLL_INTERVAL_MS = 250;
const POLLS_BEFORE_REST = 12;
/** A save can be several writes, so the first check after a change event waits for the rest. */
const EVENT_DELAY_MS = 100;

/** The folder entries whose change may change this file: its own or its first missing folder's, and a symlink's target. */
function entriesOf(file: string): string[] {
  let entry = file;
  while (!existsSync(dirname(entry)) && dirname(entry) !== entry) entry = dirname(entry);
  try {
    return [entry, realpathSync(file)];
  } catch {
    return [entry];
  }
}

function watchFiles(files: string[], onEvent: () => void): FSWatcher[] {
  const folders = new Map<string, Set<string>>();
  for (const entry of files.flatMap(entriesOf))
    folders.set(dirname(entry), (folders.get(dirname(entry)) ?? new Set<string>()).add(basename(entry)));
  return [...folders].flatMap(([folder, names]) => {
    try {
      const watcher = watch(folder, { persistent: false }, (_event, name) => (!name || names.has(name)) && onEvent());
      return watcher.on('error', onEvent);
    } catch {
      // The folder is unreadable, or the system has no watches left. The slow poll still covers it.
      return [];
    }
  });
}

/**
 * Runs a check four times a second while there is activity. After three quiet seconds it rests: it checks every
 * `restingSeconds`, and a change event for one of the files wakes it. Events alone are not enough, because they are lost behind a
 * swapped symlink and on most mounted volumes.
 */
export class FilePoller {
  #quietPolls = 0;
  #timer: NodeJS.Timeout | undefined;
  /** Set while it rests. */
  #endRest: (() => void) | undefined;

  constructor(
    private readonly files: () => string[],
    private readonly check: () => void,
    private readonly restingSeconds: 2 | 10 = 2,
  ) {
    this.#schedule(POLL_INTERVAL_MS);
  }

  /** Reports activity. Returns whether the poller was resting, in which case its last check may be old. */
  wake(delay = POLL_INTERVAL_MS): boolean {
    this.#quietPolls = 0;
    if (!this.#endRest) return false;
    this.close();
    this.#schedule(delay);
    return true;
  }

  close(): void {
    clearTimeout(this.#timer);
    this.#endRest?.();
    this.#endRest = undefined;
  }

  #schedule(delay: number): void {
    this.#timer = setTimeout(() => {
      if (++this.#quietPolls < POLLS_BEFORE_REST) this.#schedule(POLL_INTERVAL_MS);
      else this.#rest();
      this.check();
    }, delay).unref();
  }

  #rest(): void {
    const watchers = watchFiles(this.files(), () => this.wake(EVENT_DELAY_MS));
    const stopPolling = everySeconds(this.restingSeconds, this.check);
    this.#endRest = () => {
      stopPolling();
      for (const watcher of watchers) watcher.close();
    };
  }
}
