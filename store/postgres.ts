import { PostgresDialect } from 'kysely';
import pg from 'pg';

const CONNECT_TIMEOUT = 10_000;

/** Our 64-bit integers are times, ids and counts, all of which fit a double. */
export function postgresDialect(url: string): PostgresDialect {
  const types = new pg.TypeOverrides();
  types.setTypeParser(pg.types.builtins.INT8, Number);
  types.setTypeParser(pg.types.builtins.NUMERIC, Number);
  const pool = new pg.Pool({
    connectionString: url,
    types,
    connectionTimeoutMillis: CONNECT_TIMEOUT,
    allowExitOnIdle: true,
  });
  // A connection that breaks is dropped and replaced, and the query that was using it fails by itself.
  pool.on('error', () => {}).on('connect', (client) => client.on('error', () => {}));
  return new PostgresDialect({ pool });
}
