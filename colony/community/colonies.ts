import { timestamp } from '../text.ts';
import { visibleColonies } from './access.ts';
import { notFound } from './errors.ts';
import { SLUG } from './handles.ts';
import { BY_NAME, type Page, pageOf, type Paging, readCursor } from './pages.ts';
import type { CommunityColony } from './shapes.ts';
import type { CommunityDatabase } from './tables.ts';

function colonies(database: CommunityDatabase, member: string) {
  return visibleColonies(database, member)
    .selectAll('colony')
    .select((row) => [
      row
        .selectFrom('community_memberships as membership')
        .select(row.fn.countAll<number>().as('count'))
        .whereRef('membership.colony', '=', 'colony.name')
        .where('membership.role', '!=', 'pending')
        .$asScalar()
        .$notNull()
        .as('member_count'),
      row
        .selectFrom('community_memberships as membership')
        .select(row.fn.countAll<number>().as('count'))
        .whereRef('membership.colony', '=', 'colony.name')
        .where('membership.role', '=', 'pending')
        .$asScalar()
        .as('pending_count'),
      row
        .selectFrom('community_posts as post')
        .select(row.fn.countAll<number>().as('count'))
        .whereRef('post.colony', '=', 'colony.name')
        .$asScalar()
        .$notNull()
        .as('post_count'),
      'own.role',
    ]);
}

function present(row: Omit<CommunityColony, 'created_at'> & { created_at: number }): CommunityColony {
  return {
    ...row,
    pending_count: row.role === 'moderator' ? row.pending_count : null,
    created_at: timestamp(row.created_at),
  };
}

export async function getColony(database: CommunityDatabase, member: string, name: string): Promise<CommunityColony> {
  const row = SLUG.test(name) && (await colonies(database, member).where('colony.name', '=', name).executeTakeFirst());
  if (!row) throw notFound('colony');
  return present(row);
}

export async function listColonies(
  database: CommunityDatabase,
  member: string,
  paging: Paging,
): Promise<Page<CommunityColony>> {
  const [after = ''] = readCursor(paging, BY_NAME) ?? [];
  const rows = await colonies(database, member)
    .where('colony.name', '>', after)
    .orderBy('colony.name')
    .limit(paging.limit + 1)
    .execute();
  return pageOf(rows, paging, ({ name }) => [name], present);
}
