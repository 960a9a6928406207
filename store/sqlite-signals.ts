import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { type Generated, type Kysely, sql } from 'kysely';
import { FilePoller } from '../system/file-poller.ts';
import { Listeners, newProcessId, type Signals } from './signals.ts';
import type { TableAccess, Tables } from './tables.ts';

interface Schema {
  signals: {
    id: Generated<number>;
    time: number;
    sender: string;
    receiver: string | null;
    topic: string;
    payload: string;
  };
}

export const SIGNAL_TABLES: Tables = {
  owner: 'signals',
  migrations: [
    (database) =>
      sql`create table signals (id integer primary key autoincrement, time integer not null, sender text not null,
        receiver text, topic text not null, payload text not null)`.execute(database),
  ],
};

const IDLE_POLL_SECONDS = 10;
const RETENTION_MS = 60_000;

/**
 * Sends signals as rows of a table. A process polls the table only once it has a listener. The sender also touches a file,
 * which wakes the processes that are idle and poll slowly.
 */
export class SqliteSignals implements Signals {
  readonly id = newProcessId();
  readonly unavailableSince = undefined;
  readonly #listeners = new Listeners<[string, string]>();
  readonly #resumed = new Listeners<[]>();
  #table: Promise<Kysely<Schema>> | undefined;
  #started: Promise<void> | undefined;
  #last: number | undefined;
  #hasMissed = false;
  #poller: FilePoller | undefined;
  #polling: Promise<void> | undefined;
  #isClosed = false;

  constructor(private readonly store: TableAccess & { readonly name: string }) {}

  async send(topic: string, payload = '', to?: string): Promise<void> {
    const time = Date.now();
    await (await this.#open()).transaction().execute(async (transaction) => {
      await transaction
        .deleteFrom('signals')
        .where('time', '<', time - RETENTION_MS)
        .execute();
      await transaction
        .insertInto('signals')
        .values({ time, sender: this.id, receiver: to ?? null, topic, payload })
        .execute();
    });
    try {
      mkdirSync(dirname(this.#wakeFile), { recursive: true, mode: 0o700 });
      writeFileSync(this.#wakeFile, '');
    } catch {
      // The signal is stored, and the next slow poll finds it.
    }
  }

  on(topic: string, listener: (payload: string, from: string) => void): () => void {
    void this.ready();
    return this.#listeners.add(topic, listener);
  }

  onResume(listener: () => void): () => void {
    return this.#resumed.add('', listener);
  }

  ready(): Promise<void> {
    if (!this.#isClosed)
      this.#poller ??= new FilePoller(
        () => [this.#wakeFile],
        () => void this.#poll(),
        IDLE_POLL_SECONDS,
      );
    return (this.#started ??= this.#poll());
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    this.#poller?.close();
    await this.#polling;
  }

  get #wakeFile(): string {
    return join(dirname(this.store.name), 'run', 'signal');
  }

  #open(): Promise<Kysely<Schema>> {
    return (this.#table ??= this.store.include([SIGNAL_TABLES]).then(
      () => this.store.tables<Schema>(),
      (error: unknown) => {
        this.#table = undefined;
        throw error;
      },
    ));
  }

  #poll(): Promise<void> {
    return (this.#polling ??= this.#open()
      .then((database) => this.#read(database))
      .catch(() => {
        // The next poll reads the rows. But if no poll has succeeded yet, rows sent meanwhile are skipped.
        this.#hasMissed ||= this.#last === undefined;
      })
      .finally(() => (this.#polling = undefined)));
  }

  async #read(database: Kysely<Schema>): Promise<void> {
    const signals = database.selectFrom('signals');
    this.#last ??= (await signals.select('id').orderBy('id', 'desc').limit(1).executeTakeFirst())?.id ?? 0;
    const rows = await signals.selectAll().where('id', '>', this.#last).orderBy('id').execute();
    // Ids have no gaps, unless this process slept for longer than rows are kept.
    if (this.#hasMissed || (rows[0] && rows[0].id > this.#last + 1)) this.#resumed.emit('');
    this.#hasMissed = false;
    for (const { id, sender, receiver, topic, payload } of rows) {
      this.#last = id;
      if (sender !== this.id && (receiver ?? this.id) === this.id) this.#listeners.emit(topic, payload, sender);
    }
  }
}
