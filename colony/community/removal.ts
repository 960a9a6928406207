import type { Store } from '../../store/store.ts';
import { COMMUNITY_TABLES, type CommunitySchema } from './tables.ts';

/** Ends a removed user's memberships, so that the next person with that name cannot read their private colonies. */
export async function leaveAllColonies(store: Store, username: string): Promise<void> {
  if (!(await store.has(COMMUNITY_TABLES))) return;
  await store.tables<CommunitySchema>().deleteFrom('community_memberships').where('username', '=', username).execute();
}
