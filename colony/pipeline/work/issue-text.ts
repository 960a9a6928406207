import { type GitHub, type GitHubIssue, issueSchema } from '../github/github.ts';
import type { Issue, Repo } from '../store/schema.ts';

/** What agents are told that an issue says. It changes only when a maintainer asks for a run. */
export type IssueText = Pick<Issue, 'title' | 'body'>;

export function textOf({ title, body }: GitHubIssue): IssueText {
  const unmarked = (body ?? '').replace(/\n{0,2}<!-- colony:filing:\S+ -->/, '');
  return { title: title.replaceAll('\0', '\uFFFD'), body: unmarked.replaceAll('\0', '\uFFFD') };
}

export async function currentText(github: GitHub, repo: Repo, number: number): Promise<IssueText> {
  return textOf(issueSchema.parse(await github.request(repo.name, `GET /issues/${number}`)));
}
