import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { KNOWN_TABLES, TABLES } from '../../gateway/app/tables.ts';
import { withTeams } from '../../gateway/approvals/draft.ts';
import { ApprovalTable } from '../../gateway/approvals/table.ts';
import { readFeed } from '../../gateway/audit/feed.ts';
import { AuditTable } from '../../gateway/audit/table.ts';
import { Users } from '../../gateway/identity/users.ts';
import { Store } from '../../store/store.ts';
import { ENGINES } from '../support/engines.ts';
import { hasPostgres } from '../support/postgres.ts';
import { sandbox } from '../support/sandbox.ts';

describe.for(Object.entries(ENGINES))('a %s store of version 0.1.0', ([name, engine]) => {
  async function migrated(tokenTeams) {
    const box = sandbox();
    Object.assign(box.env, await engine.create(box));
    const schema = engine.tablePrefix;
    const changes = `
      update ${schema}audit set teams = 'backend' where user_name = 'member-1';
      update ${schema}tokens set teams = '${tokenTeams}' where user_name = 'member-1';
      update ${schema}approvals set state = 'approved', binding = 'call', expires_at = ${Date.now() + 60_000}
        where user_name = 'member-1';`;
    await engine.restore(box, readFileSync(join(import.meta.dirname, '0.1.0', `${name}.sql`), 'utf8') + changes);
    const store = await Store.ofHome(join(box.home, 'gateway.db'), box.env, TABLES, KNOWN_TABLES);
    box.onClose(() => store.close());
    const approvals = new ApprovalTable(store);
    const { approved } = await approvals.findByCall(withTeams('call', tokenTeams));
    const answers = (await approvals.answers()).filter(({ server }) => server === 'community');
    return { store, isApproved: approved !== undefined, answers };
  }
  const run = test.skipIf(name === 'postgres' && !hasPostgres);

  run("keeps a member's approvals under their teams, and its audit rows can be followed", async () => {
    const { store, ...kept } = await migrated('backend');
    expect(kept).toMatchObject({ isApproved: true, answers: [{ teams: 'backend' }] });
    // The home's owner is another account than the one that runs this test, and so looks like a former member.
    expect((await new Users(store).list()).filter(({ name }) => name !== 'owner')).toMatchObject([
      { name: 'member-1', teams: ['backend'] },
      { name: 'ops' },
      { name: 'seller', teams: ['sales'] },
    ]);

    const table = new AuditTable(store);
    const before = await readFeed(table, { limit: 1000 }, '0');
    const oldRow = [
      Date.now(),
      'ops',
      '',
      null,
      null,
      'call',
      's',
      'spooled',
      '{}',
      null,
      null,
      null,
      null,
      'ok',
      null,
      1,
    ];
    await table.write({ writer: 'earlier', number: 1, rows: [oldRow], underWay: [], ended: [] });
    expect(before.rows.length).toBeGreaterThan(5);
    expect((await readFeed(table, { limit: 1000 }, before.cursor)).rows).toMatchObject([
      { tool: 'spooled', token: null },
    ]);
    table.close();
  });

  run('does not pass them to someone who has the name in another team', async () => {
    expect(await migrated('sales')).toMatchObject({ isApproved: false, answers: [{ teams: null }] });
  });
});
