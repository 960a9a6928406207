import { hash } from 'node:crypto';
import type { Kysely } from 'kysely';
import type { ServerBinding } from '../../connectors/pool.ts';
import type { Store } from '../../store/store.ts';
import type { Tables } from '../../store/tables.ts';
import { accountName } from '../../system/account.ts';
import { digest } from '../../system/digest.ts';
import { type Catalog, parseCatalog, serializeCatalog } from './catalog.ts';

interface Schema {
  /** `placement` is a digest of a `ServerBinding`'s key. */
  catalogs: { placement: string; family: string; content: string; used_at: number };
}

export const CATALOG_TABLES: Tables = {
  owner: 'catalog',
  migrations: [
    async (database) => {
      await database.schema
        .createTable('catalogs')
        .addColumn('placement', 'text', (column) => column.primaryKey())
        .addColumn('family', 'text', (column) => column.notNull())
        .addColumn('used_at', 'bigint', (column) => column.notNull())
        .addColumn('content', 'text', (column) => column.notNull())
        .execute();
      await database.schema.createIndex('catalogs_by_family').on('catalogs').column('family').execute();
    },
  ],
};

const DAY_MS = 86_400_000;
const RETENTION_MS = 90 * DAY_MS;

/**
 * Identifies the same server of the same user across workspaces. A local server that runs in the workspace has a
 * different family in each.
 */
export function familyOf({ server, user }: ServerBinding): string {
  return digest([server.name, server.fingerprint, user]);
}

/**
 * The families whose catalog this binding may start from. A member starts from the catalog of the gateway's own
 * account, which avoids starting every server for every member. One member's catalog is never used for another.
 */
function fallbackFamiliesOf(binding: ServerBinding): string[] {
  const { target } = binding.server;
  const isPersonal = binding.user === undefined || (target.kind === 'remote' && target.oauth?.perUser);
  return [binding, ...(isPersonal ? [] : [{ ...binding, user: accountName() }])].map(familyOf);
}

/** Stores each server's catalog, so that its tools can be listed without starting it. */
export class CatalogTable {
  readonly #database: Kysely<Schema>;
  /** Keyed by a digest of the text. Most members have identical catalogs, and share one parsed copy. */
  readonly #parsed = new Map<string, WeakRef<Catalog>>();
  readonly #collected = new FinalizationRegistry<string>(
    (checksum) => this.#parsed.get(checksum)?.deref() ?? this.#parsed.delete(checksum),
  );

  constructor(store: Store) {
    this.#database = store.tables<Schema>();
  }

  /**
   * A new workspace reuses another workspace's catalog, unless that lists resources, which may belong to that project.
   */
  async load(binding: ServerBinding): Promise<Catalog | undefined> {
    const key = digest(binding.key);
    const rows = this.#database.selectFrom('catalogs').select(['content', 'used_at']);
    const own = await rows.where('placement', '=', key).executeTakeFirst();
    if (own && Date.now() - own.used_at > DAY_MS) {
      await this.#database.updateTable('catalogs').set({ used_at: Date.now() }).where('placement', '=', key).execute();
    }
    const row =
      own ??
      (await rows
        .where('family', 'in', fallbackFamiliesOf(binding))
        .orderBy('used_at', 'desc')
        .limit(1)
        .executeTakeFirst());
    const catalog = row && this.#parse(row.content);
    return own || catalog?.resources.length === 0 ? catalog : undefined;
  }

  async save(binding: ServerBinding, catalog: Catalog): Promise<void> {
    const values = { content: serializeCatalog(catalog), used_at: Date.now() };
    await this.#database
      .insertInto('catalogs')
      .values({ placement: digest(binding.key), family: familyOf(binding), ...values })
      .onConflict((conflict) => conflict.column('placement').doUpdateSet(values))
      .execute();
    await this.#database
      .deleteFrom('catalogs')
      .where('used_at', '<', Date.now() - RETENTION_MS)
      .execute();
  }

  /** A catalog can list a person's own resources, so it is deleted with them. */
  async forget(bindings: ServerBinding[]): Promise<void> {
    if (bindings.length > 0)
      await this.#database.deleteFrom('catalogs').where('family', 'in', bindings.map(familyOf)).execute();
  }

  #parse(content: string): Catalog {
    const checksum = hash('sha256', content);
    const known = this.#parsed.get(checksum)?.deref();
    if (known) return known;
    const catalog = parseCatalog(content);
    this.#parsed.set(checksum, new WeakRef(catalog));
    this.#collected.register(catalog, checksum);
    return catalog;
  }
}
