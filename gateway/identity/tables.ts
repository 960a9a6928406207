import type { ColumnDefinitionBuilder, Generated } from 'kysely';
import type { Tables } from '../../store/tables.ts';

export interface StoredToken {
  id: string;
  /** The token has 256 random bits, so a plain SHA-256 is all that it needs. */
  hash: string;
  user_name: string;
  teams: string;
  is_operator: number;
  created_at: number;
  expires_at: number | null;
  is_read_only: number;
  /** Null for a token of version 0.1.0. */
  issued_by: string | null;
  last_used_at: number | null;
}

/** Someone who has had a token, or has come through the identity provider. The row stays after their removal. */
export interface StoredUser {
  name: string;
  /** The teams in the provider's latest token for them, and when that token was issued. */
  provider_teams: string | null;
  provider_issued_at: number | null;
  last_seen_at: number | null;
  /** The provider's tokens from before this time are refused for good. */
  removed_at: number | null;
  removed_by: string | null;
  /** Whether all of the provider's tokens for this name are refused. */
  is_blocked: number;
  /** Set from the start of a removal until everything of theirs has been deleted. */
  is_being_removed: number;
}

type Flag = 'is_blocked' | 'is_being_removed';

export interface IdentitySchema {
  tokens: StoredToken;
  users: Omit<StoredUser, Flag> & Record<Flag, Generated<number>>;
  /** A `link` becomes a `session` when it is opened. */
  browser_sessions: { hash: string; kind: 'link' | 'session'; granted: string; expires_at: number };
}

export const IDENTITY_TABLES: Tables = {
  owner: 'identity',
  migrations: [
    async ({ schema }) => {
      await schema
        .createTable('tokens')
        .addColumn('id', 'text', (column) => column.primaryKey())
        .addColumn('hash', 'text', (column) => column.notNull().unique())
        .addColumn('user_name', 'text', (column) => column.notNull())
        .addColumn('teams', 'text', (column) => column.notNull())
        .addColumn('is_operator', 'integer', (column) => column.notNull())
        .addColumn('created_at', 'bigint', (column) => column.notNull())
        .addColumn('expires_at', 'bigint')
        .execute();
      await schema
        .createTable('browser_sessions')
        .addColumn('hash', 'text', (column) => column.primaryKey())
        .addColumn('kind', 'text', (column) => column.notNull())
        .addColumn('granted', 'text', (column) => column.notNull())
        .addColumn('expires_at', 'bigint', (column) => column.notNull())
        .execute();
    },
    async ({ schema }) => {
      const flag = (column: ColumnDefinitionBuilder): ColumnDefinitionBuilder => column.notNull().defaultTo(0);
      await schema.alterTable('tokens').addColumn('is_read_only', 'integer', flag).execute();
      await schema.alterTable('tokens').addColumn('issued_by', 'text').execute();
      await schema.alterTable('tokens').addColumn('last_used_at', 'bigint').execute();
      await schema
        .createTable('users')
        .addColumn('name', 'text', (column) => column.primaryKey())
        .addColumn('provider_teams', 'text')
        .addColumn('provider_issued_at', 'bigint')
        .addColumn('last_seen_at', 'bigint')
        .addColumn('removed_at', 'bigint')
        .addColumn('removed_by', 'text')
        .addColumn('is_blocked', 'integer', flag)
        .addColumn('is_being_removed', 'integer', flag)
        .execute();
    },
  ],
};

/** A list of teams is stored sorted, and joined with commas. */
export function storedTeams(text: string | null): string[] {
  return text ? text.split(',') : [];
}

export function isoTime(time: number | null): string | null {
  return time === null ? null : new Date(time).toISOString();
}
