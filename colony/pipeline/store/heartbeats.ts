import type { Database, Schema } from './schema.ts';

/** A worker that has sent no heartbeat for this long counts as gone. */
const ALIVE_FOR = 120_000;

export async function beat(database: Database, id: string, role: Schema['colony_workers']['role']): Promise<void> {
  const seen_at = Date.now();
  const row = database.insertInto('colony_workers').values({ id, role, started_at: seen_at, seen_at });
  await row.onConflict((conflict) => conflict.column('id').doUpdateSet({ seen_at })).execute();
}

export async function livingWorkers(database: Database): Promise<string[]> {
  const workers = database.selectFrom('colony_workers').select('id').where('role', '=', 'worker');
  return (await workers.where('seen_at', '>', Date.now() - ALIVE_FOR).execute()).map(({ id }) => id);
}
