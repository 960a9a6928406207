// How a sandbox's store is made, saved as SQL and put back, on each database.
import { join } from 'node:path';
import Database from 'better-sqlite3';
import pg from 'pg';
import { database, dump } from './postgres.ts';

function withSqlite(box, work) {
  const store = new Database(join(box.home, 'gateway.db'));
  try {
    return work(store, (query) => store.prepare(query).raw().all());
  } finally {
    store.close();
  }
}

function dumpSqlite(_store, rows) {
  const made = rows('select type, name, sql from sqlite_master where sql is not null order by rowid');
  const tables = made.filter(([type, name]) => type === 'table' && name !== 'sqlite_sequence');
  const insertsOf = (table) => {
    const values = rows(`select name from pragma_table_info('${table}')`).map(([name]) => `quote("${name}")`);
    return rows(`select ${values.join()} from ${table}`).map((row) => `insert into ${table} values (${row.join()})`);
  };
  const statements = [
    'pragma journal_mode = wal',
    'pragma foreign_keys = off',
    ...tables.flatMap(([, name, sql]) => [sql, ...insertsOf(name)]),
    'delete from sqlite_sequence',
    ...insertsOf('sqlite_sequence'),
    ...made.filter(([type]) => type !== 'table').map(([, , sql]) => sql),
  ];
  return statements.map((statement) => `${statement};\n`).join('');
}

async function query(box, text) {
  const client = new pg.Client(box.env.GATEWAY_DATABASE_URL);
  await client.connect();
  return (await client.query(text).finally(() => client.end())).rows;
}

const COLUMNS = {
  sqlite: `select made.name, part.name, part.type from sqlite_master as made, pragma_table_info(made.name) as part order by 1, 2`,
  postgres: `select table_name, column_name, data_type from information_schema.columns
    where table_schema = 'colony_gateway' order by 1, 2`,
};

function sqliteRows(store, rows) {
  const tables = rows("select name from sqlite_master where type = 'table' and name != 'sqlite_sequence'").flat();
  return Object.fromEntries(tables.map((name) => [name, store.prepare(`select * from ${name}`).all()]));
}

async function postgresRows(box) {
  const tables = await query(box, "select tablename from pg_tables where schemaname = 'colony_gateway'");
  const select = ({ tablename: name }) =>
    `(select coalesce(json_agg(t order by t), '[]') from colony_gateway.${name} as t) as ${name}`;
  return (await query(box, `select ${tables.map(select).join()}`))[0];
}

export const ENGINES = {
  sqlite: {
    tablePrefix: '',
    create: async () => ({}),
    dump: (box) => withSqlite(box, dumpSqlite),
    restore: (box, sql) => withSqlite(box, (store) => void store.exec(sql)),
    rows: (box) => withSqlite(box, sqliteRows),
    columns: (box) => withSqlite(box, (_store, rows) => rows(COLUMNS.sqlite)),
  },
  postgres: {
    tablePrefix: 'colony_gateway.',
    create: async () => ({ GATEWAY_DATABASE_URL: await database() }),
    dump: (box) => dump(box.env.GATEWAY_DATABASE_URL),
    restore: query,
    rows: postgresRows,
    columns: (box) => query(box, COLUMNS.postgres),
  },
};
