import { existsSync } from 'node:fs';
import { sql } from 'kysely';
import type { Locations } from '../../config/locations.ts';
import type { Admin } from '../admin/client.ts';
import { AuditTable } from '../audit/table.ts';
import { Users } from '../identity/users.ts';
import { openSnapshot } from './home-snapshot.ts';

/** What a restore must not undo, as the store that it replaces has it. */
export interface Revocations {
  tokens: Set<string>;
  /** When each user was removed. */
  users: Map<string, string>;
  lastAuditId: number;
}

/** Undefined if the home has no store, or one that cannot be read. `scratch` is a file that may be created. */
export async function readRevocations(locations: Locations, scratch: string): Promise<Revocations | undefined> {
  const store = existsSync(locations.database) && (await openSnapshot(locations, scratch).catch(() => undefined));
  if (!store) return undefined;
  const table = new AuditTable(store);
  try {
    const revoked = await table.select({ of: 'admin', tool: 'token.revoke', limit: 1_000_000 });
    const users = await new Users(store, async () => {}).list();
    const sequence = sql<{ seq: number }>`select seq from sqlite_sequence where name = 'audit'`;
    return {
      tokens: new Set(revoked.map((row) => String(row.arguments.id))),
      users: new Map(users.flatMap(({ name, removedAt }) => (removedAt === null ? [] : [[name, removedAt]]))),
      lastAuditId: (await sequence.execute(store.tables())).rows[0]?.seq ?? 0,
    };
  } catch {
    return undefined;
  } finally {
    table.close();
    await store.close();
  }
}

/** Resolves with the tokens and the users that the backup had brought back. */
export async function revokeAgain(admin: Admin, since: Revocations): Promise<{ tokens: string[]; users: string[] }> {
  const known = new Map((await admin.run('users', {})).map(({ name, removedAt }) => [name, removedAt]));
  const users = [...since.users].flatMap(([name, time]) => (time > (known.get(name) ?? '') ? [name] : []));
  for (const name of users) await admin.run('removeUser', { name, force: true });
  const tokens = (await admin.run('tokens', {})).map(({ id }) => id).filter((id) => since.tokens.has(id));
  for (const id of tokens) await admin.run('revokeToken', { id });
  return { tokens, users };
}
