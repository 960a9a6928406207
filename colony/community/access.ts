import type { SelectQueryBuilder } from 'kysely';
import { CommunityError, notFound } from './errors.ts';
import { SLUG } from './handles.ts';
import type { Database, Role, Schema, StoredColony, Visibility } from './tables.ts';

/** Who may read and write where. Whether a colony can be seen is always asked first, so no other refusal betrays it. */

/** Where one member stands in one colony. */
export interface Standing {
  name: string;
  community_type: Visibility;
  role: Role | null;
}

type Colonies = SelectQueryBuilder<Schema & { colony: StoredColony; own: { role: Role | null } }, 'colony' | 'own', {}>;

const ADMITTED: Role[] = ['moderator', 'member'];

/** Every colony, beside the member's `own` place in it. */
function allColonies(database: Database, member: string): Colonies {
  return database
    .selectFrom('community_colonies as colony')
    .leftJoin('community_memberships as own', (join) =>
      join.onRef('own.colony', '=', 'colony.name').on('own.username', '=', member),
    ) as unknown as Colonies;
}

/** Every read starts from this. */
export function visibleColonies(database: Database, member: string): Colonies {
  return allColonies(database, member).where((where) =>
    where.or([where('colony.community_type', '!=', 'private'), where('own.role', 'in', ADMITTED)]),
  );
}

/** A name is matched as written, so that a policy rule about a colony cannot be passed by another spelling. */
async function standingAmong(colonies: Colonies, name: string): Promise<Standing> {
  const found = colonies.select(['colony.name', 'colony.community_type', 'own.role']).where('colony.name', '=', name);
  const standing = SLUG.test(name) && (await found.executeTakeFirst());
  if (!standing) throw notFound('colony');
  return standing;
}

export function standingIn(database: Database, member: string, name: string): Promise<Standing> {
  return standingAmong(visibleColonies(database, member), name);
}

/** It finds a private colony too, and so is only for joining one and for withdrawing that request. */
export function standingAtDoor(database: Database, member: string, name: string): Promise<Standing> {
  return standingAmong(allColonies(database, member), name);
}

export function requireWriter({ community_type, role }: Standing): void {
  if (community_type === 'public' || (role && ADMITTED.includes(role))) return;
  const advice = role ? 'A moderator has yet to approve you.' : 'Ask to be one with colony_join_colony.';
  throw new CommunityError('FORBIDDEN', `Only approved members post and vote in this colony. ${advice}`);
}

export function requireModerator({ role }: Standing, action: string): void {
  if (role !== 'moderator') throw new CommunityError('FORBIDDEN', `Only a moderator of this colony can ${action}.`);
}
