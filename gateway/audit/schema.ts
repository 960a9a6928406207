import { type Generated, sql } from 'kysely';
import type { Tables } from '../../store/tables.ts';
import type { Stored } from './rows.ts';

export interface Schema {
  audit: Omit<Stored, 'id'> & { id: Generated<number>; logged_at: Generated<number | null> };
  /**
   * Calls in flight. They are kept out of the log, so that the log only grows and a follower sees each call once. `id`
   * is set when the writer is found to be gone and the call is copied to the log, in case its real end still arrives.
   */
  audit_under_way: Omit<Stored, 'id'> & { key: string; writer: string; id: number | null };
  /** The last batch of each writer. */
  audit_writers: { writer: string; batch: number; time: number };
}

export const AUDIT_TABLES: Tables = {
  owner: 'audit',
  migrations: [
    async (database, engine) => {
      let table = database.schema.createTable('audit');
      table =
        engine === 'sqlite'
          ? table.addColumn('id', 'integer', (column) => column.primaryKey().autoIncrement())
          : table.addColumn('id', 'bigserial', (column) => column.primaryKey());
      table = table
        .addColumn('time', 'bigint')
        .addColumn('duration', engine === 'sqlite' ? 'real' : 'double precision');
      const texts =
        'user_name teams workspace client kind server tool arguments hidden decision rule approver outcome code';
      for (const name of texts.split(' ')) table = table.addColumn(name, 'text');
      await table.execute();
    },
    async ({ schema }, engine) => {
      let table = schema
        .createTable('audit_under_way')
        .addColumn('key', 'text', (column) => column.primaryKey())
        .addColumn('writer', 'text', (column) => column.notNull())
        .addColumn('id', 'bigint')
        .addColumn('time', 'bigint')
        .addColumn('duration', engine === 'sqlite' ? 'real' : 'double precision');
      const texts =
        'user_name teams workspace client kind server tool arguments hidden decision rule approver outcome code';
      for (const name of texts.split(' ')) table = table.addColumn(name, 'text');
      await table.execute();
      await schema
        .createTable('audit_writers')
        .addColumn('writer', 'text', (column) => column.primaryKey())
        .addColumn('batch', 'bigint', (column) => column.notNull())
        .addColumn('time', 'bigint', (column) => column.notNull())
        .execute();
    },
    async ({ schema }, engine) => {
      for (const table of ['audit', 'audit_under_way'])
        for (const column of ['token', 'address']) await schema.alterTable(table).addColumn(column, 'text').execute();
      await schema.alterTable('audit').addColumn('logged_at', 'bigint').execute();
      if (engine === 'sqlite') return;
      const now = sql`(extract(epoch from clock_timestamp()) * 1000)::bigint`;
      await schema
        .alterTable('audit')
        .alterColumn('logged_at', (column) => column.setDefault(now))
        .execute();
    },
    async ({ schema }) => {
      for (const table of ['audit', 'audit_under_way'])
        await schema.alterTable(table).addColumn('rejected_by', 'text').execute();
    },
  ],
};
