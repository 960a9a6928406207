import { randomUUID } from 'node:crypto';
import type { Kysely } from 'kysely';
import type { Store } from '../../store/store.ts';
import type { Tables } from '../../store/tables.ts';

/** One notification for one webhook. */
export interface Delivery {
  id: string;
  /** Equal for events that are the same news. While a row exists, no second one is made for its topic and webhook. */
  topic: string;
  /** A digest of the webhook's address as the config writes it. */
  webhook: string;
  /** The JSON of the `Notification`. */
  event: string;
  attempts: number;
  /** When to try next. Null once it has been delivered or given up. */
  due_at: number | null;
  /** Until when the same news is not sent again. */
  quiet_until: number;
}

interface Schema {
  notifications: Delivery;
}

export const NOTIFICATION_TABLES: Tables = {
  owner: 'notifications',
  migrations: [
    ({ schema }) =>
      schema
        .createTable('notifications')
        .addColumn('id', 'text', (column) => column.primaryKey())
        .addColumn('topic', 'text', (column) => column.notNull())
        .addColumn('webhook', 'text', (column) => column.notNull())
        .addColumn('event', 'text', (column) => column.notNull())
        .addColumn('attempts', 'integer', (column) => column.notNull())
        .addColumn('due_at', 'bigint')
        .addColumn('quiet_until', 'bigint', (column) => column.notNull())
        .addUniqueConstraint('one_notification_a_topic', ['topic', 'webhook'])
        .execute(),
  ],
};

/** Stores notifications until they are delivered, so that replicas send each once and a restart loses none. */
export class Outbox {
  readonly #database: Kysely<Schema>;

  constructor(store: Store) {
    this.#database = store.tables();
  }

  async add(topic: string, webhooks: string[], event: string, quietFor: number): Promise<void> {
    const now = Date.now();
    await this.#database
      .deleteFrom('notifications')
      .where('due_at', 'is', null)
      .where('quiet_until', '<', now)
      .execute();
    const row = { topic, event, attempts: 0, due_at: now, quiet_until: now + quietFor };
    await this.#database
      .insertInto('notifications')
      .values(webhooks.map((webhook) => ({ id: `msg_${randomUUID()}`, webhook, ...row })))
      .onConflict((conflict) => conflict.doNothing())
      .execute();
  }

  /** Lets the topic be news again. */
  async endQuiet(topic: string): Promise<void> {
    await this.#database.updateTable('notifications').set({ quiet_until: 0 }).where('topic', '=', topic).execute();
  }

  /** Takes the webhook's next delivery that is due. If this process dies, another gets it after `timeout`. */
  async claim(webhook: string, timeout: number): Promise<Delivery | undefined> {
    for (;;) {
      const due = this.#database.selectFrom('notifications').selectAll().where('webhook', '=', webhook);
      const found = await due.where('due_at', '<=', Date.now()).orderBy('due_at').limit(1).executeTakeFirst();
      if (!found) return undefined;
      const claimed = await this.#database
        .updateTable('notifications')
        .set({ attempts: found.attempts + 1, due_at: Date.now() + timeout })
        .where((where) => where.and({ id: found.id, attempts: found.attempts }))
        .returningAll()
        .executeTakeFirst();
      if (claimed) return claimed;
    }
  }

  /** With null, the delivery is over. */
  async reschedule(id: string, due_at: number | null): Promise<void> {
    await this.#database.updateTable('notifications').set({ due_at }).where('id', '=', id).execute();
  }
}
