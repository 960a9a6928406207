import type { Kysely } from 'kysely';
import type { ServerBinding } from '../../connectors/pool.ts';
import type { ServerHistory } from '../../connectors/server-history.ts';
import { GatewayError } from '../../protocol/errors.ts';
import { storable } from '../../store/storable.ts';
import type { Store } from '../../store/store.ts';
import type { Tables } from '../../store/tables.ts';
import { digest } from '../../system/digest.ts';
import type { Secrets } from '../../system/secrets.ts';
import { queueInSlices } from '../../system/time-slices.ts';
import { Semaphore } from '../../system/waiting.ts';

interface Schema {
  /** `placement` is a digest of a `ServerBinding`'s key. */
  last_errors: { placement: string; message: string; time: number };
}

export const LAST_ERROR_TABLES: Tables = {
  owner: 'last-errors',
  migrations: [
    ({ schema }) =>
      schema
        .createTable('last_errors')
        .addColumn('placement', 'text', (column) => column.primaryKey())
        .addColumn('message', 'text', (column) => column.notNull())
        .addColumn('time', 'bigint', (column) => column.notNull())
        .execute(),
  ],
};

const RETENTION_MS = 30 * 86_400_000;
const REPEAT_WINDOW_MS = 5000;

/** An outage fails many calls in the same way. Each write waits for the disk, so a quick repeat is not stored. */
function isRepeat(now: ServerHistory['lastError'], before: ServerHistory['lastError']): boolean {
  if (!now || !before) return false;
  return now.error.message === before.error.message && now.time - before.time < REPEAT_WINDOW_MS;
}

/**
 * Stores each server's last error for the next gateway process, until the server starts again. The error is only for
 * display.
 */
export class LastErrors {
  readonly #database: Kysely<Schema>;
  readonly #writes = new Semaphore(1);

  constructor(
    store: Store,
    private readonly secrets: Secrets,
    private readonly onError?: (server: string, error: GatewayError) => void,
  ) {
    this.#database = store.tables<Schema>();
  }

  /** Loads the stored error into the history, and stores later changes. A store failure is ignored. */
  async follow({ key, server }: ServerBinding, history: ServerHistory): Promise<void> {
    const keyDigest = digest(key);
    let latest: { lastError: ServerHistory['lastError'] } | undefined;
    history.onLastError = (lastError) => {
      if (lastError) this.onError?.(server.name, lastError.error);
      if (isRepeat(lastError, latest?.lastError)) return;
      const mine = { lastError };
      latest = mine;
      this.#writes.run(async () => mine === latest && this.#write(keyDigest, lastError)).catch(() => {});
    };
    const row = await queueInSlices(() => this.#read(keyDigest)).catch(() => undefined);
    if (row) history.inherit({ error: new GatewayError('SERVER_UNAVAILABLE', row.message), time: row.time });
  }

  #read(keyDigest: string): Promise<Schema['last_errors'] | undefined> {
    return this.#database
      .selectFrom('last_errors')
      .selectAll()
      .where('placement', '=', keyDigest)
      .where('time', '>', Date.now() - RETENTION_MS)
      .executeTakeFirst();
  }

  async #write(keyDigest: string, lastError: ServerHistory['lastError']): Promise<void> {
    await this.#database
      .deleteFrom('last_errors')
      .where((row) => row('placement', '=', keyDigest).or('time', '<', Date.now() - RETENTION_MS))
      .execute();
    // The need for a sign-in is stored in the OAuth records instead, which also track when it ends.
    if (!lastError || lastError.error.code === 'AUTH_REQUIRED') return;
    const message = storable(this.secrets.redact(lastError.error.message)) as string;
    await this.#database
      .insertInto('last_errors')
      .values({ placement: keyDigest, message, time: lastError.time })
      .onConflict((conflict) => conflict.doNothing())
      .execute();
  }
}
