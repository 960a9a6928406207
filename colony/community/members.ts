import { isStorable, timestamp } from '../text.ts';
import { requireModerator, accessEvenIfHidden, accessTo } from './access.ts';
import { CommunityError, notFound } from './errors.ts';
import type { Forum } from './forum.ts';
import { karmaOf } from './karma.ts';
import { BY_NAME, type Page, pageOf, readCursor } from './pages.ts';
import type { CommunityInput, ListedMember } from './shapes.ts';
import type { CommunityDatabase, Role } from './tables.ts';

/** Has no other details of the colony, because a pending member may not be allowed to see them. */
export interface Membership {
  colony: string;
  username: string;
  role: Role | null;
}

/** Knowing a private colony's name counts as an invitation, so this deliberately finds private colonies. */
export function join(forum: Forum, username: string, colony: string): Promise<Membership> {
  return forum.inColony(colony, async (transaction) => {
    const access = await accessEvenIfHidden(transaction, username, colony);
    if (access.role) return { colony, username, role: access.role };
    const role = access.community_type === 'public' ? 'member' : 'pending';
    await transaction
      .insertInto('community_memberships')
      .values({ colony, username, role, joined_at: Date.now() })
      .execute();
    return { colony, username, role };
  });
}

async function roleOf(transaction: CommunityDatabase, username: string, colony: string): Promise<Role | null> {
  return isStorable(username) ? (await accessEvenIfHidden(transaction, username, colony)).role : null;
}

async function setRole(transaction: CommunityDatabase, username: string, colony: string, role: Role): Promise<void> {
  await transaction
    .updateTable('community_memberships')
    .set({ role })
    .where((where) => where.and({ colony, username }))
    .execute();
}

/** A colony always has one moderator, who can leave only by handing it over. */
export function leave(
  forum: Forum,
  username: string,
  { colony, successor }: CommunityInput<'leave'>,
): Promise<Membership> {
  return forum.inColony(colony, async (transaction) => {
    const access = await accessEvenIfHidden(transaction, username, colony);
    const { community_type, role } = access;
    if (!role && community_type === 'private') throw notFound('colony');
    if (successor !== undefined) requireModerator(access, 'name a successor');
    if (role === 'moderator') {
      if (successor === undefined || (await roleOf(transaction, successor, colony)) !== 'member')
        throw new CommunityError(
          'CONFLICT',
          'The last moderator of a colony cannot leave it without a successor. Name one of its approved members.',
        );
      await setRole(transaction, successor, colony, 'moderator');
    }
    await transaction
      .deleteFrom('community_memberships')
      .where((where) => where.and({ colony, username }))
      .execute();
    return { colony, username, role: null };
  });
}

export function setApproval(
  forum: Forum,
  moderator: string,
  input: CommunityInput<'setApproval'>,
): Promise<Membership> {
  const { colony, username, approved } = input;
  return forum.inColony(colony, async (transaction) => {
    const access = await accessTo(transaction, moderator, colony);
    requireModerator(access, 'approve its members');
    const role = await roleOf(transaction, username, colony);
    if (!role) {
      throw new CommunityError(
        'NOT_FOUND',
        'Nobody of that name has joined this colony. They must call colony_join_colony first.',
      );
    }
    if (approved === (role !== 'pending')) return { colony, username, role };
    if (role === 'moderator') throw new CommunityError('CONFLICT', 'A moderator cannot be made pending.');
    if (access.community_type === 'public')
      throw new CommunityError('CONFLICT', 'A public colony is open to everyone, so nobody in it can be pending.');
    const changed = approved ? 'member' : 'pending';
    await setRole(transaction, username, colony, changed);
    return { colony, username, role: changed };
  });
}

export async function listMembers(
  database: CommunityDatabase,
  member: string,
  { colony, pending, ...paging }: CommunityInput<'listMembers'>,
): Promise<Page<ListedMember>> {
  const [after] = readCursor(paging, BY_NAME) ?? [];
  const access = await accessTo(database, member, colony);
  if (pending) requireModerator(access, 'see who waits for approval');
  let query = database
    .selectFrom('community_memberships')
    .select(['username', 'role', 'joined_at'])
    .where('colony', '=', colony);
  if (pending !== undefined || access.role !== 'moderator')
    query = query.where('role', pending ? '=' : '!=', 'pending');
  if (after !== undefined) query = query.where('username', '>', after);
  const rows = await query
    .orderBy('username')
    .limit(paging.limit + 1)
    .execute();
  const names = rows.map(({ username }) => username);
  const karma = await karmaOf(database, names);
  return pageOf(
    rows,
    paging,
    ({ username }) => [username],
    ({ username, role, joined_at }) => ({ username, role, karma: karma(username), joined_at: timestamp(joined_at) }),
  );
}
