import type { Kysely } from 'kysely';
import type { Tables } from '../../store/tables.ts';
import { accountName } from '../../system/account.ts';
import { withTeams } from '../approvals/draft.ts';
import type { ApprovalSchema } from '../approvals/schema.ts';
import type { IdentitySchema } from '../identity/tables.ts';

type Schema = ApprovalSchema & IdentitySchema & { audit: { user_name: string; teams: string; time: number } };

/**
 * Version 0.1.0 kept no list of users, and no teams with an approval. This finds both in the tokens and the audit log.
 * If a member has been seen with different teams, it is not known under which they were approved, so they are asked again.
 */
async function backfill(database: Kysely<Schema>): Promise<void> {
  const tokens = await database.selectFrom('tokens').select(['user_name', 'teams']).execute();
  const calls = await database
    .selectFrom('audit')
    .select(({ fn }) => ['user_name', 'teams', fn.max('time').as('time')])
    .where('user_name', '!=', accountName())
    .groupBy(['user_name', 'teams'])
    .execute();
  const members = new Map<string, { teamLists: Set<string>; seenAt: number }>();
  for (const row of [...tokens.map((token) => ({ ...token, time: 0 })), ...calls]) {
    const { teamLists = new Set<string>(), seenAt = 0 } = members.get(row.user_name) ?? {};
    members.set(row.user_name, { teamLists: teamLists.add(row.teams), seenAt: Math.max(seenAt, row.time) });
  }
  for (const [name, { teamLists, seenAt }] of members) {
    await database
      .insertInto('users')
      .values({ name, last_seen_at: seenAt || null })
      .execute();
    const [teams = ''] = teamLists;
    if (teamLists.size > 1) {
      await database
        .updateTable('approvals')
        .set({ expires_at: 0 })
        .where('user_name', '=', name)
        .where('state', 'in', ['pending', 'approved'])
        .execute();
      continue;
    }
    await database.updateTable('remembered_answers').set({ teams }).where('user_name', '=', name).execute();
    const approvals = database.selectFrom('approvals').select(['id', 'binding']).where('user_name', '=', name);
    for (const { id, binding } of await approvals.where('expires_at', '>', Date.now()).execute())
      await database
        .updateTable('approvals')
        .set({ teams, binding: withTeams(binding, teams) })
        .where('id', '=', id)
        .execute();
  }
}

/** It reads the tables of three owners, so it must come after them. */
export const MEMBERS_BACKFILL: Tables = {
  owner: 'members-backfill',
  migrations: [(database) => backfill(database as unknown as Kysely<Schema>)],
};
