import { COMMUNITY_TABLES } from '../../colony/community/tables.ts';
import { COLONY_TABLES } from '../../colony/pipeline/store/migrations.ts';
import type { Tables } from '../../store/store.ts';
import { TABLES } from '../gateway.ts';

/** The tables that every gateway opens, and those of the parts that it loads only when they are used. */
export const EVERY_OWNER: Tables[] = [...TABLES, COLONY_TABLES, COMMUNITY_TABLES];
