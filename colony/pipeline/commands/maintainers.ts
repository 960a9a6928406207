import * as z from 'zod';
import type { GitHub } from '../github/github.ts';
import type { Repo } from '../store/schema.ts';

/** Whose word counts, and what they have said. */

/** It is null for a deleted account. */
export const userSchema = z.object({ login: z.string(), type: z.string().optional() }).nullish();

const WRITERS = ['admin', 'maintain', 'write', 'push'];
const LONGEST_REVIEWS = 30_000;

export async function isMaintainer(github: GitHub, repo: Repo, user: z.output<typeof userSchema>): Promise<boolean> {
  if (!user || user.type === 'Bot' || user.login.endsWith('[bot]')) return false;
  const answer = await github.unless([404], repo.name, 'GET /collaborators/{username}/permission', {
    username: user.login,
  });
  return answer !== undefined && WRITERS.includes(z.object({ permission: z.string() }).parse(answer).permission);
}

const remarkSchema = z.object({
  user: userSchema,
  body: z.string().nullish(),
  path: z.string().optional(),
  line: z.number().nullish(),
});

/** A pull request's reviews and their comments on lines. Anyone may write those, so only maintainers' reach an agent. */
export async function reviewsOf(github: GitHub, repo: Repo, pull: number): Promise<string> {
  const trusted = new Map<string | undefined, boolean>();
  const remarks: string[] = [];
  for (const kind of ['reviews', 'comments']) {
    for (let page = 1, hasMore = true; hasMore; page++) {
      const listed = await github.page(repo.name, `/pulls/${pull}/${kind}`, { page });
      hasMore = listed?.hasMore ?? false;
      for (const { user, body, path, line } of z.array(remarkSchema).parse(listed?.items ?? [])) {
        if (!body) continue;
        if (!trusted.has(user?.login)) trusted.set(user?.login, await isMaintainer(github, repo, user));
        if (trusted.get(user?.login)) remarks.push(`- ${path ? `${path}${line ? `:${line}` : ''}: ` : ''}${body}`);
      }
    }
  }
  return remarks.join('\n').replaceAll('\0', '\uFFFD').slice(-LONGEST_REVIEWS);
}
