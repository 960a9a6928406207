import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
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

/** Each reading of the clock uses up a time slice, as a context with hundreds of servers would. */
async function withSlowContexts(count) {
  const scene = await opened();
  const { admin } = scene.gateway.parts;
  const contexts = Array.from({ length: count }, (_, at) => scene.member(`member-${at}`));
  for (const one of contexts) await one.view().ready();
  const now = performance.now.bind(performance);
  let skipped = 0;
  const clock = vi.spyOn(performance, 'now').mockImplementation(() => now() + (skipped += 5));
  scene.box.onClose(() => clock.mockRestore());
  return { ...scene, admin, contexts };
}

test('a reload yields between callers, and one that it has not reached is judged by the new policy all the same', async () => {
  const { box, admin, contexts } = await withSlowContexts(4);
  const offered = (one) => one.view().routing.offered('tools').length;
  expect(offered(contexts[3])).toBeGreaterThan(0);
  const before = contexts.map(({ snapshot }) => snapshot);
  const invalidations = contexts.map((one) => vi.spyOn(one, 'invalidate'));
  const reached = () => invalidations.map(({ mock }) => mock.calls.length);
  box.write(join(box.home, 'policy.json'), { 'mcp::call': [{ action: 'reject' }] });
  admin.watcher.check();
  expect(reached()).toEqual([0, 0, 0, 0]);
  expect(offered(contexts[3])).toBe(0);
  expect(reached()).toEqual([0, 0, 0, 1]);
  await expect.poll(reached).toEqual([1, 1, 1, 1]);
  expect(contexts.filter((one, at) => one.snapshot === before[at])).toEqual([]);
});

test('a removed server is drained for everyone, though a member leaves and the file changes again during the reload', async () => {
  const { box, admin, contexts, own, common } = await withSlowContexts(3);
  for (const { snapshot } of contexts)
    for (const binding of snapshot.bindings.values()) await admin.catalogs.probe(binding, { stayOpen: true });
  const sessions = () => [own.sessions.size, common.sessions.size];
  await expect.poll(sessions).toEqual([3, 1]);
  box.configure({ common: { url: common.url, scope: 'shared' }, other: { url: own.url } });
  admin.watcher.check();
  admin.callerContexts.evict(contexts[1]);
  box.configure({ common: { url: common.url, scope: 'shared' } });
  admin.watcher.check();
  await expect.poll(sessions).toEqual([0, 1]);
  expect([...contexts[2].snapshot.bindings.keys()]).toEqual(['common', 'gateway']);
});
