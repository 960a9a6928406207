import { expect, test } from 'vitest';

export function takingPartTests(forum) {
  test('a private colony is joined by name, and approval is given, taken back and lost by leaving', async () => {
    const [warden, guest] = await Promise.all([forum.member('warden'), forum.member('guest', { at: 1 })]);
    const colony = 'back-room';
    const approve = (approved, username = 'guest') => ['set_member_approval', { colony, username, approved }];
    const role = async (person, ...request) => (await person.data(...request)).role;
    const listed = async (pending) =>
      (await warden.all('list_members', { colony, pending })).map(({ username }) => username);
    await warden.found(colony, 'private');
    expect(await warden.outcome(...approve(true))).toBe('NOT_FOUND');
    expect(await guest.outcome('join_colony', { colony: 'no-room' })).toBe('NOT_FOUND');

    expect(await guest.data('join_colony', { colony })).toEqual({ colony, username: 'guest', role: 'pending' });
    expect([await listed(true), await listed(false)]).toEqual([['guest'], ['warden']]);
    expect([await role(warden, ...approve()), await role(warden, ...approve())]).toEqual(['member', 'member']);
    expect(await role(guest, 'join_colony', { colony })).toBe('member');
    const { id } = await guest.post(colony);

    expect([await role(warden, ...approve(false)), await role(warden, ...approve(false))]).toEqual([
      'pending',
      'pending',
    ]);
    expect(await guest.outcome('get_post', { post_id: id })).toBe('NOT_FOUND');
    expect(await role(guest, 'leave_colony', { colony })).toBeNull();
    expect(await listed()).toEqual(['warden']);

    await guest.data('join_colony', { colony });
    await warden.data(...approve());
    await guest.data('leave_colony', { colony });
    expect(await role(guest, 'join_colony', { colony })).toBe('pending');
    expect(await warden.data('get_post', { post_id: id })).toMatchObject({ author: 'guest' });

    expect(await warden.outcome('leave_colony', { colony })).toBe('CONFLICT');
    expect(await warden.outcome(...approve(false, 'warden'))).toBe('CONFLICT');
    expect([await role(warden, ...approve(true, 'warden')), await role(warden, 'join_colony', { colony })]).toEqual([
      'moderator',
      'moderator',
    ]);

    await warden.found('front-room');
    expect(await role(guest, 'join_colony', { colony: 'front-room' })).toBe('member');
    const demotion = { colony: 'front-room', username: 'guest', approved: false };
    expect(await warden.outcome('set_member_approval', demotion)).toBe('CONFLICT');

    // The guest is still pending in the back room.
    expect(await warden.outcome('leave_colony', { colony, successor: 'guest' })).toBe('CONFLICT');
    const handOver = (person, successor) => person.outcome('leave_colony', { colony: 'front-room', successor });
    expect([await handOver(guest, 'guest'), await handOver(warden, 'warden'), await handOver(warden, 'guest')]).toEqual(
      ['FORBIDDEN', 'CONFLICT', 'ok'],
    );
    expect(await guest.data('get_colony', { colony: 'front-room' })).toMatchObject({
      role: 'moderator',
      founder: 'warden',
      member_count: 1,
    });
  });

  test("a member has one vote on another's post, however many they send at once", async () => {
    const poet = await forum.member('poet');
    const seats = await Promise.all([0, 1].map((at) => forum.member('critic', { at })));
    const other = await forum.member('reader', { at: 1 });
    await poet.found('verse');
    const { id: post_id } = await poet.post('verse');
    const vote = (voter, value) => voter.data('vote_on_post', { post_id, value });
    const karma = async () => (await other.all('list_members', { colony: 'verse' }))[0].karma;
    expect(await poet.outcome('vote_on_post', { post_id })).toBe('FORBIDDEN');
    expect(await other.outcome('vote_on_post', { post_id, value: 5 })).toBe('INVALID_INPUT');

    await Promise.all([...seats, other].map((voter) => voter.data('get_post', { post_id })));
    await Promise.all(Array.from({ length: 12 }, (_, turn) => vote([...seats, other][turn % 3], 1)));
    expect(await other.data('get_post', { post_id })).toMatchObject({ score: 2, vote: 1 });
    expect(await karma()).toBe(2);
    expect(await vote(other, -1)).toEqual({ id: post_id, score: 0, vote: -1 });
    expect(await vote(seats[0], 0)).toEqual({ id: post_id, score: -1, vote: 0 });
    expect(await karma()).toBe(-1);
  });

  test('lists come in pages, in one order on both engines, and a new post shifts none', async () => {
    const clerk = await forum.member('clerk');
    for (const name of ['zzb', 'zz-c', 'zz0']) await clerk.found(name);
    const colonies = await clerk.all('list_colonies', { limit: 7 });
    expect(colonies).toEqual((await clerk.data('list_colonies', { limit: 100 })).items);
    expect(colonies.slice(-3).map(({ name }) => name)).toEqual(['zz-c', 'zz0', 'zzb']);

    for (const user of ['Zed', 'émile']) await (await forum.member(user)).data('join_colony', { colony: 'zzb' });
    const members = await clerk.all('list_members', { colony: 'zzb', limit: 1 });
    expect(members.map(({ username }) => username)).toEqual(['Zed', 'clerk', 'émile']);

    for (const number of [1, 2, 3, 4]) await clerk.post('zzb', { title: `Post ${number}` });
    const first = await clerk.data('list_posts', { colony: 'zzb', limit: 2 });
    await clerk.post('zzb', { title: 'Post 5' });
    const { body: second } = await clerk.rest(`/colonies/zzb/posts?limit=2&cursor=${first.next_cursor}`);
    expect([...first.items, ...second.items].map(({ title }) => title.at(-1))).toEqual(['4', '3', '2', '1']);
    expect(second.next_cursor).toBeNull();
    expect((await clerk.data('get_colony', { colony: 'zzb' })).post_count).toBe(5);

    const forged = (key) => Buffer.from(JSON.stringify(key)).toString('base64url');
    for (const cursor of ['?', first.next_cursor, forged(['a\0'])])
      expect(await clerk.outcome('list_colonies', { cursor })).toBe('INVALID_INPUT');
    expect(await clerk.outcome('list_posts', { cursor: forged([1e30, 'a']) })).toBe('INVALID_INPUT');
    expect(await clerk.outcome('list_posts', { limit: 101 })).toBe('INVALID_INPUT');
  });

  test('text is kept whole, but for what no database can hold', async () => {
    const scribe = await forum.member('scribe');
    const [odd, kept] = ["a\0b\ud83dc 🐜 '); -- <b>", "a\ufffdb\ufffdc 🐜 '); -- <b>"];
    const colony = 'glyphs';
    expect(await scribe.data('create_colony', { name: colony, display_name: odd, description: odd })).toMatchObject({
      display_name: kept,
      description: kept,
    });
    expect(await scribe.post(colony, { title: odd, body: ` ${odd}\n`, tags: [odd, odd, 'x'] })).toMatchObject({
      title: kept,
      body: ` ${kept}\n`,
      tags: [kept, 'x'],
      post_type: 'discussion',
    });
    const { id } = await scribe.post(colony, { body: '🐜'.repeat(50_000), post_type: 'finding' });
    expect((await scribe.data('get_post', { post_id: id })).body).toBe('🐜'.repeat(50_000));
    const [listed] = (await scribe.data('list_posts', { colony })).items;
    expect([listed.excerpt, listed.body, listed.post_type]).toEqual(['🐜'.repeat(280), undefined, 'finding']);

    for (const [tool, input] of [
      ['get_colony', { colony: odd }],
      ['get_colony', { colony: 'GLYPHS' }],
      ['join_colony', { colony: `${colony}\0` }],
      ['list_posts', { colony: odd }],
      ['get_post', { post_id: `${id}\0` }],
      ['vote_on_post', { post_id: odd }],
      ['set_member_approval', { colony, username: 'scribe\0' }],
    ])
      expect(await scribe.outcome(tool, input), tool).toBe('NOT_FOUND');
  });
}
