import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import pg from 'pg';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { refusalOf, textOf } from '../../support/clients.ts';
import { fakeGitHub } from '../../support/github/fake.ts';
import { database, hasPostgres } from '../../support/postgres.ts';
import { call } from '../../support/replicas.ts';
import { Sandbox } from '../../support/sandbox.ts';
import { fake } from '../../support/servers.ts';
import { api, holding, teamGateway } from '../../support/team.ts';

const KEY = { GATEWAY_SECRET_KEY: 'the same on every replica' };
const repo = 'acme/app';

async function postgres() {
  const url = await database();
  const client = new pg.Client(url);
  await client.connect();
  onTestFinished(() => client.end());
  return { url, rows: async (text) => (await client.query(text)).rows };
}

/** Gives a row to each table that the gateway's own use has left empty, so that every column's type is put to the test. */
function fillEmptyTables(file) {
  const store = new Database(file);
  store.pragma('foreign_keys = off');
  const tables = store.prepare("select name from sqlite_master where type = 'table' and name not glob 'sqlite_*'");
  const counts = {};
  for (const table of tables.pluck().all()) {
    if (table === 'signals' || table === 'schema_versions') continue;
    const count = store.prepare(`select count(*) from ${table}`).pluck();
    const values = store
      .pragma(`table_info(${table})`)
      .map(({ type }) => (/int/i.test(type) ? 9000 : /text/i.test(type) ? "'é😀\\''\"'" : 0.5));
    if (count.get() === 0) store.exec(`insert into ${table} values (${values.join()})`);
    counts[table] = count.get();
  }
  store.close();
  return counts;
}

describe.skipIf(!hasPostgres)('gateway store copy', () => {
  let box, file, server, member, post, counts;
  const data = async (...request) => {
    const { result } = await call(...request);
    expect(result.isError, textOf(result)).toBeFalsy();
    return result.structuredContent?.result ? JSON.parse(textOf(result)) : result.structuredContent;
  };
  const copy = (url, env = KEY) => box.run(['store', 'copy', '--to', url, '--json'], { env });

  beforeAll(async () => {
    box = new Sandbox();
    file = join(box.home, 'gateway.db');
    const github = await fakeGitHub(box);
    github.addRepo(repo);
    server = fake(box);
    box.write('policy.json', { 'mcp::call': [{ match: { tool: 'echo' }, action: 'ask' }, { action: 'approve' }] });
    const servers = {
      local: { ...server.entry, env: { WORD: '${secret:WORD}' } },
      community: { builtin: 'community' },
      colony: { builtin: 'colony', env: github.env, options: { config: box.write('colony.config.yaml', {}) } },
    };
    const team = await teamGateway(
      () =>
        box
          .configure(servers, { limits: { discoveryWait: '50s' } })
          .run(['secret', 'set', 'WORD'], { input: 'a stored secret' }),
      { box },
    );
    member = await team.member('member-1');
    await data(member, 'community__colony_create_colony', { name: 'lounge', display_name: 'Lounge' });
    post = await data(member, 'community__colony_create_post', {
      colony: 'lounge',
      title: 'Héllo 😀',
      body: 'A\\b\n"c"',
    });
    await data(member, 'colony__colony_file_issue', { repo, title: 'Keep sessions', body: 'They expire early.' });
    const { approvalId } = (await call(member, 'local__echo', { text: 'later' })).result._meta['gateway/error'];
    await api(member, '/api/approvals/settle', { id: approvalId, action: 'approve' });
    team.editors.child.kill();
    await team.editors.child.exited;
    counts = fillEmptyTables(file);
  });
  afterAll(() => box.close());

  test('moves every table and leaves the home alone, and a gateway carries on from there', async () => {
    const { url, rows } = await postgres();
    const before = readFileSync(file);
    const { stdout, stderr } = await copy(url);
    expect(stdout && JSON.parse(stdout).tables, stderr).toEqual(counts);
    const made = await rows("select tablename from pg_tables where schemaname = 'colony_gateway'");
    expect(made.map(({ tablename }) => tablename).filter((name) => !(name in counts))).toEqual(['schema_versions']);
    expect(readFileSync(file).equals(before)).toBe(true);
    expect(readdirSync(box.home).filter((name) => name.startsWith('copy-'))).toEqual([]);

    const to = holding(await box.serve([], { env: { GATEWAY_DATABASE_URL: url, ...KEY } }), member.token);
    const echo = async () => (await call(to, 'local__echo', { text: 'later' })).result;
    expect([textOf(await echo()), refusalOf(await echo())]).toEqual(['later', 'APPROVAL_REQUIRED']);
    expect(await data(to, 'community__colony_get_post', { post_id: post.id })).toEqual(post);
    await data(to, 'colony__colony_file_issue', { repo, title: 'Add a page', body: 'It lists the sessions.' });
    expect(await rows('select id::int, title from colony_gateway.colony_issues order by id')).toEqual([
      { id: 1, title: 'Keep sessions' },
      { id: 2, title: 'Add a page' },
    ]);
    // The other ids are rows of administration, which a member does not see.
    expect((await api(to, '/api/audit')).body.map(({ id }) => id)).toEqual([12, 11, 10, 9, 7, 6, 5, 4]);
    expect(readFileSync(file).equals(before)).toBe(true);
  });

  test('refuses a database that has data or is newer, and secrets without a key, and changes nothing', async () => {
    const { url, rows } = await postgres();
    const tables = async () => (await rows("select from pg_tables where schemaname = 'colony_gateway'")).length;
    const refusal = (text) => ({ code: 1, stdout: '', stderr: expect.stringContaining(text) });
    expect(await copy(url, {})).toEqual(refusal('need GATEWAY_SECRET_KEY'));
    expect(await tables()).toBe(0);

    await rows(`create schema colony_gateway;
      create table colony_gateway.schema_versions as select 'audit' as owner, 1000 as version`);
    expect(await copy(url)).toEqual(refusal('a newer colony-gateway'));
    await rows(`delete from colony_gateway.schema_versions; create table colony_gateway.audit as select 1 as id`);
    expect(await copy(url)).toEqual(refusal("already has a gateway's data, in audit"));
    expect(await tables()).toBe(2);
  });
});
