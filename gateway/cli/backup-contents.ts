import { loadOwnEnvironment } from '../../config/home-env.ts';
import type { Locations } from '../../config/locations.ts';
import type { Environment } from '../../system/environment.ts';
import { UserError } from '../../system/error-text.ts';

/** What `backup` and `restore` agree on. A backup is a tar archive of the home, with a snapshot of the store. */

export const DATABASE = 'gateway.db';

/** The lines of the home's `env` file that hold the vault's key. They stay with the home, and out of its backups. */
export const KEY_LINES = /^[ \t]*(?:export[ \t]+)?GATEWAY_(?:PREVIOUS_)?SECRET_KEY[ \t]*[=:].*$/gm;

/** The key, what is fetched or made again when needed, and these commands' own working folders. */
const LOCAL = /^(?:vault\.key.*|run|logs|(?:copy|backup|restore)-\w{6}|before-restore-.*)$/;
const OF_STORE = /^(?:gateway\.db.*|audit-spool|audit-journal)$/;

/** Whether a restore leaves this entry of the home in place. No backup has it. */
export function staysWithHome(name: string): boolean {
  return LOCAL.test(name);
}

/** Whether this entry of the home is the store or holds rows for it. The snapshot replaces all of these. */
export function isOfStore(name: string): boolean {
  return OF_STORE.test(name);
}

export function sqliteEnvironment(locations: Locations, command: 'pg_dump' | 'pg_restore'): Environment {
  const env = loadOwnEnvironment(locations);
  if (!env.GATEWAY_DATABASE_URL?.trim()) return env;
  const how = {
    pg_dump: 'pg_dump --format custom --schema colony_gateway "$GATEWAY_DATABASE_URL" > gateway.dump',
    pg_restore: 'pg_restore --single-transaction --no-owner --dbname "$GATEWAY_DATABASE_URL" < gateway.dump',
  };
  throw new UserError(
    `This command is for SQLite, and GATEWAY_DATABASE_URL is set. For Postgres, run: ${how[command]}`,
  );
}
