import { join } from 'node:path';
import { expect, test } from 'vitest';
import { locate } from '../../../config/locations.ts';
import { Gateway } from '../../../gateway/app/gateway.ts';
import { sandbox } from '../../support/sandbox.ts';
import { scriptedRemote } from '../../support/scripted-remote.ts';

async function opened() {
  const box = sandbox();
  const [own, common] = [await scriptedRemote(box), await scriptedRemote(box)];
  const servers = { own: { url: own.url }, common: { url: common.url, scope: 'shared' } };
  box.configure(servers, { limits: { sessionTimeout: '1s', discoveryWait: '50s' } });
  const gateway = await Gateway.open({ locations: locate(undefined, box.home), logToStderr: false });
  box.onClose(() => gateway.close());
  const member = (user) =>
    gateway.parts.admin.callerContexts.open({ user, teams: [], env: {}, workspace: undefined, isMember: true });
  return { gateway, box, member, own, common };
}

test("a member's arrival leaves the others' listings alone, and a shared server's catalog reaches them all", async () => {
  const { member } = await opened();
  const [first, second] = [member('member-1').view(), member('member-2').view()];
  expect([...(await second.stored()).source.catalogs.keys()]).toEqual([]);
  const routing = await first.ready();
  expect([...second.routing.source.catalogs.keys()]).toEqual(['common', 'gateway']);
  expect([...(await member('member-3').view().ready()).source.catalogs.keys()]).toEqual(['common', 'own', 'gateway']);
  expect(first.routing).toBe(routing);
});

test('a member who has left loses their connections, and a shared one stays until the last has', async () => {
  const { gateway, member, own, common } = await opened();
  const [first, second] = [member('member-1'), member('member-2')];
  for (const { snapshot } of [first, second])
    for (const binding of snapshot.bindings.values())
      await gateway.parts.admin.catalogs.probe(binding, { stayOpen: true });
  const sessions = () => [own.sessions.size, common.sessions.size];
  expect(sessions()).toEqual([2, 1]);
  first.release();
  await expect.poll(sessions).toEqual([1, 1]);
  second.release();
  await expect.poll(sessions).toEqual([0, 0]);
});

test("dropping a workspace's context leaves the others as they are, and ends the watch on its files alone", async () => {
  const { gateway, box, member } = await opened();
  const { callerContexts, watcher } = gateway.parts.admin;
  const [gone, kept] = ['gone', 'kept'].map((name) => {
    box.write(join(box.root, name, '.gateway/policy.json'), { 'mcp::call': [] });
    return callerContexts.open({ user: 'person', teams: [], env: {}, workspace: join(box.root, name) });
  });
  const [remaining, { snapshot }] = [member('member-1'), kept];
  const edit = (name) => {
    box.write(join(box.root, name, '.gateway/policy.json'), { 'mcp::call': [{ action: 'reject' }] });
    watcher.check();
  };
  callerContexts.evict(gone);
  edit('gone');
  expect(kept.snapshot).toBe(snapshot);
  edit('kept');
  expect([kept, remaining].map((one) => one.snapshot.policy.rejectsEveryTool('own'))).toEqual([true, false]);
});

test('a borrowed context is dropped when it is given back, unless someone else has used it', async () => {
  const { gateway, member } = await opened();
  const { callerContexts } = gateway.parts.admin;
  const loans = ['visitor', 'member-1'].map((user) =>
    callerContexts.borrow({ user, teams: [], env: {}, workspace: undefined, isMember: true }),
  );
  member('member-1');
  for (const [, giveBack] of loans) giveBack();
  expect(loans.map(([one]) => callerContexts.all.includes(one))).toEqual([false, true]);
});
