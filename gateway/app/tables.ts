import { COMMUNITY_TABLES } from '../../colony/community/tables.ts';
import { COLONY_TABLES } from '../../colony/pipeline/store/migrations.ts';
import { OAUTH_TABLES } from '../../connectors/oauth/records.ts';
import { BLOCK_TABLES } from '../../connectors/sandbox/block-table.ts';
import { VAULT_TABLES } from '../../connectors/vault/vault.ts';
import { SIGNING_KEY_TABLES } from '../../store/signing-keys.ts';
import type { Tables } from '../../store/tables.ts';
import { APPROVAL_TABLES } from '../approvals/schema.ts';
import { CONFIG_VERSION_TABLES } from '../audit/config-changes.ts';
import { AUDIT_TABLES } from '../audit/schema.ts';
import { STORED_RESULT_TABLES } from '../calls/large-results/table.ts';
import { RATE_TABLES } from '../calls/rates/table.ts';
import { REQUEST_STATE_TABLES } from '../calls/relay/request-states.ts';
import { LAST_ERROR_TABLES } from '../catalog/last-errors.ts';
import { PIN_TABLES } from '../catalog/pins/pins.ts';
import { CATALOG_TABLES } from '../catalog/table.ts';
import { IDENTITY_TABLES } from '../identity/tables.ts';
import { NOTIFICATION_TABLES } from '../notifications/outbox.ts';
import { MEMBERS_BACKFILL } from './members-backfill.ts';
import { REPLICA_TABLES } from './replica-tables.ts';

/** The tables that every gateway opens. */
export const TABLES: Tables[] = [
  CATALOG_TABLES,
  SIGNING_KEY_TABLES,
  REQUEST_STATE_TABLES,
  REPLICA_TABLES,
  PIN_TABLES,
  APPROVAL_TABLES,
  AUDIT_TABLES,
  VAULT_TABLES,
  OAUTH_TABLES,
  IDENTITY_TABLES,
  MEMBERS_BACKFILL,
  RATE_TABLES,
  CONFIG_VERSION_TABLES,
  NOTIFICATION_TABLES,
  LAST_ERROR_TABLES,
  STORED_RESULT_TABLES,
  BLOCK_TABLES,
];

/**
 * All tables that this release knows, including those created on first use. A store that has other tables is refused.
 */
export const KNOWN_TABLES: Tables[] = [...TABLES, COLONY_TABLES, COMMUNITY_TABLES];
