import { expect, test } from 'vitest';
import { textOf } from '../../support/clients.ts';

const HOUR = 3_600_000;

const named = (name) => ({ name, display_name: name });

function tally(outcomes) {
  const counts = {};
  for (const outcome of outcomes) counts[outcome] = (counts[outcome] ?? 0) + 1;
  return counts;
}

/** Even turns use the tool, and odd ones the REST route. */
async function attempt(founder, name, turn) {
  if (turn % 2 === 0) return founder.outcome('create_colony', named(name));
  const { status, body } = await founder.rest('/colonies', named(name));
  return status === 201 ? 'ok' : body.detail.code;
}

export function foundingTests(forum) {
  test('20 creations at once by one founder, in two processes, yield exactly the cap', async () => {
    const seats = await Promise.all([0, 1].map((at) => forum.member('eager', { at })));
    await Promise.all(seats.map((seat) => seat.data('list_colonies')));
    const outcomes = await Promise.all(
      Array.from({ length: 20 }, (_, turn) => attempt(seats[turn % 2], `eager-${turn}`, turn >> 1)),
    );
    expect(tally(outcomes)).toEqual({ ok: 3, RATE_LIMITED: 17 });
    const own = (await seats[0].all('list_colonies')).filter(({ founder }) => founder === 'eager');
    expect(own.map(({ role }) => role)).toEqual(['moderator', 'moderator', 'moderator']);
    // A refused attempt has claimed nothing.
    await (await forum.member('heir')).found(`eager-${outcomes.indexOf('RATE_LIMITED')}`);
  });

  test('20 founders racing for one name, in two processes, yield one winner', async () => {
    const racers = await Promise.all(
      Array.from({ length: 20 }, (_, turn) => forum.member(`racer-${turn}`, { at: turn % 2 })),
    );
    await Promise.all(
      racers.map((racer, turn) => ((turn >> 1) % 2 ? racer.rest('/colonies') : racer.data('list_colonies'))),
    );
    const outcomes = await Promise.all(racers.map((racer, turn) => attempt(racer, 'prize', turn >> 1)));
    expect(tally(outcomes)).toEqual({ ok: 1, CONFLICT: 19 });
    const winner = racers[outcomes.indexOf('ok')].user;
    expect(await racers[0].data('get_colony', { colony: 'prize' })).toMatchObject({ founder: winner, member_count: 1 });
    expect(await racers[0].all('list_members', { colony: 'prize' })).toMatchObject([
      { username: winner, role: 'moderator' },
    ]);
  });

  test('the founder is the caller, and a colony is public unless it says otherwise', async () => {
    const starter = await forum.member('starter', { era: 'modern' });
    const input = { name: 'field-notes', display_name: ' Field notes ', description: 'What we saw.' };
    for (const extra of [{ founder: 'another' }, { visibility: 'private' }])
      expect(await starter.outcome('create_colony', { ...input, ...extra })).toBe('INVALID_INPUT');
    expect(await starter.data('create_colony', input)).toEqual({
      ...input,
      display_name: 'Field notes',
      community_type: 'public',
      founder: 'starter',
      created_at: expect.stringMatching(/^\d{4}-.*Z$/),
      member_count: 1,
      pending_count: 0,
      post_count: 0,
      role: 'moderator',
    });
    expect(await starter.data('create_colony', { ...named('no-notes'), description: null })).toMatchObject({
      description: null,
    });
  });

  test('a creation that fails at its last step leaves nothing behind', async () => {
    const unlucky = await forum.member('unlucky');
    const memberships = 'community_memberships';
    const inTheWay = { colony: 'doomed', username: 'unlucky', role: 'member', joined_at: 0 };
    await forum.store.tables().insertInto(memberships).values(inTheWay).execute();
    const { status, body } = await unlucky.rest('/colonies', named('doomed'));
    expect([status, body.detail]).toEqual([
      500,
      { code: 'INTERNAL', message: expect.not.stringContaining(memberships) },
    ]);
    await forum.store.tables().deleteFrom(memberships).where('colony', '=', 'doomed').execute();
    await unlucky.found('doomed', 'public', 'tight');
  });

  test('the cap slides over 24 hours, and says when there is room', async () => {
    const steady = await forum.member('steady');
    const age = (name, hours) =>
      forum.store
        .tables()
        .updateTable('community_colonies')
        .set({ created_at: Date.now() - hours * HOUR })
        .where('name', '=', name)
        .execute();
    const wait = async (entry) => {
      const { _meta } = await steady.call('create_colony', named('steady-next'), entry);
      expect(_meta['gateway/error'].code).toBe('RATE_LIMITED');
      return _meta['gateway/error'].retryAfterMs / HOUR;
    };
    for (const hours of [23, 10, 2]) {
      await steady.found(`steady-${hours}`);
      await age(`steady-${hours}`, hours);
    }
    expect(await wait()).toBeCloseTo(1, 1);
    const { status, headers, body } = await steady.rest('/colonies', named('steady-next'));
    expect([status, body.detail.code]).toEqual([429, 'RATE_LIMITED']);
    expect(headers.get('retry-after')).toBe(String(Math.ceil(body.detail.retryAfterMs / 1000)));
    // Under a cap of one, the newest must age, and not the oldest.
    expect(await wait('tight')).toBeCloseTo(22, 1);

    await age('steady-23', 24);
    await steady.found('steady-0');
    expect(await wait()).toBeCloseTo(14, 1);
  });

  test('karma comes from votes, and the floor is checked before the cap and the name', async () => {
    const [author, first, second] = await Promise.all(['author', 'fan-1', 'fan-2'].map((user) => forum.member(user)));
    await author.found('essays');
    await author.found('drafts', 'private');
    const [open, hidden] = [await author.post('essays'), await author.post('drafts')];
    for (const fan of [first, second]) {
      await fan.data('join_colony', { colony: 'drafts' });
      await author.data('set_member_approval', { colony: 'drafts', username: fan.user });
      await fan.data('vote_on_post', { post_id: hidden.id });
    }
    await first.data('vote_on_post', { post_id: open.id });

    const refused = await author.call('create_colony', named('essays'), 'picky');
    expect(refused._meta['gateway/error']).toEqual({ code: 'KARMA_TOO_LOW', karma: 1, karmaFloor: 2 });
    expect(textOf(refused)).toMatch(/^KARMA_TOO_LOW: .*2 karma, and you have 1/);
    await second.data('vote_on_post', { post_id: open.id });
    await author.found('reviews', 'public', 'picky');
    expect(await author.outcome('create_colony', named('essays'), 'picky')).toBe('RATE_LIMITED');

    for (const fan of [first, second]) await fan.data('vote_on_post', { post_id: open.id, value: -1 });
    const { status, body } = await author.rest('/colonies', named('essays'));
    expect([status, body.detail]).toMatchObject([403, { code: 'KARMA_TOO_LOW', karma: -2 }]);
  });

  test('one namespace holds colonies, members and reserved handles, and its refusal never says which', async () => {
    const [owner, seeker] = await Promise.all([forum.member('keeper'), forum.member('Seeker', { at: 1 })]);
    await owner.found('open-door');
    await owner.found('shut-door', 'private');
    await forum.tokenFor('Never-Called');
    const former = await forum.member('Former');
    await former.data('list_colonies');
    await forum.revoke('Former');

    const taken = ['open-door', 'shut-door', 'acme-wiki', 'never-called', 'former', 'seeker'];
    const answers = await Promise.all(taken.map((name) => seeker.call('create_colony', named(name))));
    expect(answers[0]._meta['gateway/error']).toEqual({ code: 'CONFLICT' });
    expect(answers).toEqual(taken.map(() => answers[0]));
    expect((await seeker.rest('/colonies', named('shut-door'))).status).toBe(409);

    await forum.revoke('Never-Called');
    await seeker.found('never-called');
  });

  test("a member with a colony's name, with no slug, or in another case, is a member of their own", async () => {
    const host = await forum.member('host');
    await host.found('latecomer', 'private');
    for (const user of ['latecomer', 'mail@example.com', 'HOST']) {
      const member = await forum.member(user);
      expect(await member.outcome('get_colony', { colony: 'latecomer' })).toBe('NOT_FOUND');
      await member.data('join_colony', { colony: 'latecomer' });
      await host.data('set_member_approval', { colony: 'latecomer', username: user });
      expect(await member.post('latecomer')).toMatchObject({ author: user });
    }
    await host.found('mail');
  });
}
