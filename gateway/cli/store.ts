import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { loadOwnEnvironment } from '../../config/home-env.ts';
import { Vault } from '../../connectors/vault/vault.ts';
import { copyStore, prepareTarget } from '../../store/copy.ts';
import { Store } from '../../store/store.ts';
import { UserError } from '../../system/error-text.ts';
import { runningGateway } from '../admin/client.ts';
import { KNOWN_TABLES } from '../app/tables.ts';
import { type CommonOptions, contextOf } from './context.ts';
import { openSnapshot } from './home-snapshot.ts';
import { printJson, printTable, say, UsageError } from './terminal.ts';

export async function copy(options: CommonOptions & { to?: string }): Promise<void> {
  const { locations, caller } = contextOf(options);
  const env = loadOwnEnvironment(locations);
  const url = (options.to ?? env.GATEWAY_DATABASE_URL)?.trim();
  if (!url) throw new UsageError('Name the Postgres database, with GATEWAY_DATABASE_URL or --to.');
  if (!existsSync(locations.database)) throw new UserError(`There is no ${locations.database} to copy.`);
  if (await runningGateway(locations, caller))
    say('A gateway is running on this home. What it stores from now on is not copied; `gateway stop` ends it.');

  // The migrations and the change of key are applied to a snapshot, so that the home is not changed.
  const folder = mkdtempSync(join(dirname(locations.database), 'copy-'));
  const file = join(folder, 'snapshot.db');
  let target: Store | undefined;
  try {
    const source = await openSnapshot(locations, file, KNOWN_TABLES);
    try {
      await new Vault(source, locations.vaultKey, env).moveToEnvironmentKey();
    } finally {
      await source.close();
    }
    target = await Store.connect(url, [], KNOWN_TABLES);
    await prepareTarget(target, KNOWN_TABLES);
    const tables = await copyStore(file, target);
    const filled = Object.entries(tables).filter(([, rows]) => rows > 0);
    if (options.json) printJson({ from: locations.database, to: target.name, tables });
    else printTable(['TABLE', 'ROWS'], filled);
    const needed = tables.vault ? 'GATEWAY_DATABASE_URL and this GATEWAY_SECRET_KEY' : 'GATEWAY_DATABASE_URL';
    say(`Copied to ${target.name}. Start each replica with ${needed}. ${locations.database} is unchanged.`);
  } finally {
    await target?.close();
    rmSync(folder, { recursive: true, force: true });
  }
}
