import { hash } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { parse } from 'jsonc-parser';
import type { Kysely } from 'kysely';
import { parseSyntax } from '../../config/document.ts';
import type { Locations } from '../../config/locations.ts';
import { readTextFile } from '../../config/text-file.ts';
import { isRecord } from '../../protocol/json.ts';
import type { Store } from '../../store/store.ts';
import type { Tables } from '../../store/tables.ts';
import { digest } from '../../system/digest.ts';
import { errorCode } from '../../system/error-text.ts';
import { everySeconds } from '../../system/ticker.ts';
import { yieldIfDue } from '../../system/time-slices.ts';
import type { AdminEvent } from './administration.ts';

interface FileVersion {
  sha256: string;
  /** A digest of each server's entry and of each other top-level key. */
  parts: Record<string, string>;
}

/** By the file's path from the config's folder. */
type Versions = Record<string, FileVersion>;

interface Schema {
  config_versions: { config: string; versions: string };
}

export const CONFIG_VERSION_TABLES: Tables = {
  owner: 'config-versions',
  migrations: [
    ({ schema }) =>
      schema
        .createTable('config_versions')
        .addColumn('config', 'text', (column) => column.primaryKey())
        .addColumn('versions', 'text', (column) => column.notNull())
        .execute(),
  ],
};

/** Finds a change to a file that no caller is using, and which therefore causes no reload. */
const POLL_INTERVAL_SECONDS = 10;
const SERVERS = 'servers.json';
/** A shorter text is cheap to parse whatever it holds. */
const MAX_UNCHECKED_LENGTH = 500_000;

function orAbsent<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (errorCode(error) === 'ENOENT' || errorCode(error) === 'ENOTDIR') return undefined;
    throw error;
  }
}

/** Calls wait meanwhile, and `JSON.parse` is many times faster. It fails if the file has comments. */
function contentOf(path: string): unknown {
  const text = readTextFile(path)?.text ?? '';
  // This throws if the file has too many values or is nested too deeply.
  if (text.length > MAX_UNCHECKED_LENGTH) parseSyntax(text, path);
  try {
    return JSON.parse(text);
  } catch {
    return parse(text);
  }
}

function partsOf(path: string): Record<string, string> {
  let content: unknown;
  try {
    content = contentOf(path);
  } catch {
    // A file that is not text, or is past the limits, has no parts, and its change is still recorded.
  }
  const parts = Object.entries(isRecord(content) ? content : {}).flatMap(([key, value]): [string, unknown][] =>
    (key === 'servers' || key === 'mcpServers') && isRecord(value)
      ? Object.entries(value).map(([name, entry]) => [`servers.${name}`, entry])
      : [[key, value]],
  );
  return Object.fromEntries(parts.map(([name, value]) => [name.slice(0, 200), digest(value ?? null).slice(0, 16)]));
}

function changeOf(file: string, before: FileVersion | undefined, after: FileVersion | undefined): AdminEvent {
  const [old, now] = [new Map(Object.entries(before?.parts ?? {})), new Map(Object.entries(after?.parts ?? {}))];
  const details = {
    file,
    sha256: after?.sha256 ?? null,
    added: [...now.keys()].filter((name) => !old.has(name)),
    changed: [...now.keys()].filter((name) => old.has(name) && old.get(name) !== now.get(name)),
    removed: [...old.keys()].filter((name) => !now.has(name)),
  };
  return { action: file === SERVERS ? 'config.change' : 'policy.change', details };
}

/**
 * Records changes to the global config and policy files, by name and checksum and never by content. The last recorded
 * versions are in the store, so replicas record a change once, and an edit made while no gateway ran is recorded too.
 */
export class ConfigChanges {
  #recorded: Versions | undefined;
  #checking = Promise.resolve();
  #stopPolling: (() => void) | undefined;

  constructor(
    private readonly store: Store,
    private readonly locations: Locations,
    private readonly record: (event: AdminEvent) => void,
  ) {}

  start(): void {
    this.#stopPolling = everySeconds(POLL_INTERVAL_SECONDS, () => void this.check());
    void this.check();
  }

  /** Never rejects. After a failure, the next check tries again. */
  check(): Promise<void> {
    return (this.#checking = this.#checking
      .then(yieldIfDue)
      .then(() => this.#stopPolling && this.#compare())
      .catch(() => {}));
  }

  stop(): void {
    this.#stopPolling?.();
    this.#stopPolling = undefined;
  }

  #read(): Versions {
    const { servers, policy } = this.locations;
    const teams = join(dirname(policy), 'teams');
    const teamFiles = (orAbsent(() => readdirSync(teams)) ?? []).filter((name) => /^\w.*\.json$/.test(name));
    const paths = {
      [SERVERS]: servers,
      'policy.json': policy,
      ...Object.fromEntries(teamFiles.map((name) => [`teams/${name}`, join(teams, name)])),
    };
    const versions: Versions = {};
    for (const [file, path] of Object.entries(paths)) {
      const bytes = orAbsent(() => readFileSync(path));
      if (!bytes) continue;
      const [sha256, known] = [hash('sha256', bytes), this.#recorded?.[file]];
      versions[file] = known?.sha256 === sha256 ? known : { sha256, parts: partsOf(path) };
    }
    return versions;
  }

  async #compare(): Promise<void> {
    const [seen, now] = [this.#recorded, this.#read()];
    const differing = (other: Versions): string[] =>
      Object.keys({ ...other, ...now }).filter((file) => other[file]?.sha256 !== now[file]?.sha256);
    if (seen && differing(seen).length === 0) return;
    const { home, servers } = this.locations;
    const config = servers === join(home, SERVERS) ? '' : servers;
    const storedIn = async (database: Kysely<Schema>): Promise<Versions | undefined> => {
      const row = await database
        .selectFrom('config_versions')
        .select('versions')
        .where('config', '=', config)
        .executeTakeFirst();
      return row && (JSON.parse(row.versions) as Versions);
    };
    const known = await storedIn(this.store.tables<Schema>());
    if (!known || differing(known).length > 0) {
      const events = await this.store.serially<Schema, AdminEvent[]>('config versions', async (transaction) => {
        const stored = await storedIn(transaction);
        // Another replica may already have a later version of a file that has not changed here.
        const files = differing(stored ?? {}).filter((file) => !seen || differing(seen).includes(file));
        const versions = JSON.stringify({ ...stored, ...Object.fromEntries(files.map((file) => [file, now[file]])) });
        const insert = transaction.insertInto('config_versions').values({ config, versions });
        await insert.onConflict((conflict) => conflict.column('config').doUpdateSet({ versions })).execute();
        // The first versions that a store sees are the starting point, and not a change.
        return stored ? files.map((file) => changeOf(file, stored[file], now[file])) : [];
      });
      events.forEach(this.record);
    }
    this.#recorded = now;
  }
}
