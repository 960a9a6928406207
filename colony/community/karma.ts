import type { Database } from './tables.ts';

/**
 * The sum of the votes on each member's posts. A private colony earns none: karma is shown to everyone, and even
 * passing the floor on karma that nobody can see would tell that such a colony exists.
 */
export async function karmaOf(database: Database, members: string[]): Promise<(member: string) => number> {
  const sums = database
    .selectFrom('community_posts as post')
    .innerJoin('community_colonies as colony', 'colony.name', 'post.colony')
    .select(({ fn }) => ['post.author', fn.sum<number>('post.score').as('karma')])
    .where('post.author', 'in', members)
    .where('colony.community_type', '!=', 'private')
    .groupBy('post.author');
  const rows = members.length > 0 ? await sums.execute() : [];
  const karma = new Map(rows.map((row) => [row.author, row.karma]));
  return (member) => karma.get(member) ?? 0;
}
