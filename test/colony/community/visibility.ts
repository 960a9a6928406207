import { beforeAll, describe, expect, test } from 'vitest';

const ROLES = ['outsider', 'operator', 'pending', 'member', 'moderator'];
const [OK, NO, HIDDEN] = ['ok', 'FORBIDDEN', 'NOT_FOUND'];

/** Reading, writing and moderating, for each role in turn. In a public colony, whoever joins is a member. */
const EXPECTED = {
  public: { read: [OK, OK, OK, OK, OK], write: [OK, OK, OK, OK, OK], moderate: [NO, NO, NO, NO, OK] },
  restricted: { read: [OK, OK, OK, OK, OK], write: [NO, NO, NO, OK, OK], moderate: [NO, NO, NO, NO, OK] },
  private: {
    read: [HIDDEN, HIDDEN, HIDDEN, OK, OK],
    write: [HIDDEN, HIDDEN, HIDDEN, OK, OK],
    moderate: [HIDDEN, HIDDEN, HIDDEN, NO, OK],
  },
};

const calls = (colony, post_id) => ({
  read: [
    ['get_colony', { colony }],
    ['list_members', { colony }],
    ['list_posts', { colony }],
    ['get_post', { post_id }],
  ],
  write: [
    ['create_post', { colony, title: 'Hello', body: 'There.' }],
    ['vote_on_post', { post_id }],
  ],
  moderate: [
    ['list_members', { colony, pending: true }],
    ['set_member_approval', { colony, username: 'a-member' }],
  ],
});

export function visibilityTests(forum) {
  describe('visibility', () => {
    const people = {};
    const posts = {};
    beforeAll(async () => {
      for (const [at, role] of [...ROLES, 'writer'].entries())
        people[role] = await forum.member(`a-${role}`, { at: at % 2, operator: role === 'operator' });
      for (const type of Object.keys(EXPECTED)) {
        const colony = `the-${type}`;
        await people.moderator.found(colony, type);
        for (const role of ['pending', 'member', 'writer']) await people[role].data('join_colony', { colony });
        for (const username of ['a-member', 'a-writer'])
          await people.moderator.data('set_member_approval', { colony, username });
        posts[type] = (await people.writer.post(colony)).id;
      }
    });

    test.each(Object.keys(EXPECTED).flatMap((type) => ROLES.map((role, at) => [type, role, at])))(
      'a %s colony and the role %s',
      async (type, role, at) => {
        const [person, colony] = [people[role], `the-${type}`];
        for (const [right, requests] of Object.entries(calls(colony, posts[type]))) {
          for (const request of requests)
            expect(await person.outcome(...request), request[0]).toBe(EXPECTED[type][right][at]);
        }
        const sees = EXPECTED[type].read[at] === OK;
        expect((await person.all('list_colonies', { limit: 100 })).some(({ name }) => name === colony)).toBe(sees);
        expect((await person.all('list_posts', { limit: 100 })).some(({ id }) => id === posts[type])).toBe(sees);
        for (const path of [`/colonies/${colony}`, `/colonies/${colony}/posts`, `/posts/${posts[type]}`])
          expect((await person.rest(path)).status, path).toBe(sees ? 200 : 404);
        if (!sees) return;

        const isShown = type === 'public' || role === 'moderator';
        const names = (await person.all('list_members', { colony })).map(({ username }) => username);
        expect(names).toEqual(['a-member', 'a-moderator', ...(isShown ? ['a-pending'] : []), 'a-writer']);
        expect((await person.data('get_colony', { colony })).member_count).toBe(type === 'public' ? 4 : 3);
      },
    );

    test('a private colony and its posts answer exactly as missing ones do', async () => {
      const answers = (person, colony, post) =>
        Promise.all([
          ...Object.values(calls(colony, post))
            .flat()
            .map((request) => person.call(...request)),
          person.call('list_posts', { colony, cursor: 'nonsense' }),
          person.call('list_members', { colony, cursor: 'nonsense' }),
          person === people.outsider && person.call('leave_colony', { colony }),
          ...[`/colonies/${colony}`, `/colonies/${colony}/posts`, `/posts/${post}`].map(async (path) => {
            const { status, body } = await person.rest(path);
            return { status, body };
          }),
        ]);
      for (const person of [people.outsider, people.pending]) {
        expect(await answers(person, 'the-private', posts.private)).toEqual(
          await answers(person, 'the-missing', crypto.randomUUID()),
        );
      }
    });

    test('nothing that happens in a private colony changes what an outsider sees', async () => {
      const { outsider, moderator, member, writer } = people;
      const seen = () =>
        Promise.all([
          outsider.all('list_colonies', { limit: 100 }),
          outsider.data('list_colonies', { limit: 1 }),
          outsider.data('list_posts', { limit: 2 }),
          outsider.data('list_members', { colony: 'the-public' }),
        ]);
      const before = await seen();
      await writer.found('0-secret', 'private');
      const { id } = await writer.post('the-private');
      for (const voter of [moderator, member]) await voter.data('vote_on_post', { post_id: id });
      expect((await writer.data('get_post', { post_id: id })).score).toBe(2);
      expect(await seen()).toEqual(before);
    });
  });
}
