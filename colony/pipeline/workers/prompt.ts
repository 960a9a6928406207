import type { Colony } from '../colony.ts';
import { lines } from '../reports/format.ts';
import { type Retrieval, retrieve } from '../reports/retrieve.ts';
import type { Issue, Repo } from '../store/schema.ts';
import { CONVENTIONS_PATH } from '../work/scope.ts';
import { jsonSchemaAt, type AgentStation } from './answer.ts';
import { CONSTRAINT_BRIEFS, type ConstraintHandling } from './constraints.ts';

const ROLES: Record<AgentStation, { agent: Retrieval['agent']; brief: string }> = {
  analyze: {
    agent: 'analyzer',
    brief:
      'Study the issue and the code, and change nothing. Answer "ready" with a complexity and, as the summary, a plan for the developer; "unclear" with your questions as the summary; or "too_large" if it needs several pull requests.',
  },
  plan: {
    agent: 'planner',
    brief:
      'Split the issue into tasks of one pull request each, and change nothing. Answer "decomposed" with the tasks: a key without spaces, a title of at most 72 characters, a body with acceptance criteria, and the keys that it depends on. Answer "ready" if it needs no splitting, or "unclear" with your questions as the summary.',
  },
  develop: {
    agent: 'developer',
    brief:
      'Implement the issue in this folder, with tests. Leave your edits in the files: Colony commits and pushes them. Answer "developed", with a summary for the pull request, or "unclear" with your questions if the issue leaves open what only a person can decide.',
  },
  review: {
    agent: 'reviewer',
    brief:
      'Review the change on this branch against the issue, and change nothing. Answer "approved", "changes_requested" with findings that say what to change, or "escalated" if a person must judge. Give your confidence.',
  },
  retrospect: {
    agent: 'retrospector',
    brief:
      'This issue is finished. From its history and the code, put in "learned" whatever would help with later issues and is not known yet. Change nothing, and answer "done".',
  },
};

export interface PromptParts {
  notes: string;
  instructions: string;
  constraints: string[];
  handling: ConstraintHandling;
}

function section(heading: string, text: string | null | undefined): string {
  return text?.trim() ? `\n## ${heading}\n\n${text.trim()}` : '';
}

/** The prompt uses the issue's text from the store, which a maintainer accepted, and never GitHub's current text. */
export async function promptFor(
  { database, github }: Colony,
  repo: Repo,
  issue: Issue,
  station: AgentStation,
  { notes, instructions, constraints, handling }: PromptParts,
): Promise<string> {
  const { agent, brief } = ROLES[station];
  const [conventions, known] = await Promise.all([
    github.file(repo.name, CONVENTIONS_PATH),
    retrieve(database, repo, { agent, issue: issue.number }),
  ]);
  return lines(
    `You are the ${agent} for issue #${issue.number} of ${repo.name}. ${brief} Answer "failed" if you cannot do that.`,
    section('Issue', `${issue.title}\n\n${issue.body}`),
    section("The repository's conventions", conventions),
    section("The repository's instructions for you. Those in a folder apply to that folder", instructions),
    section(
      'Standing constraints',
      lines(
        constraints.map((text, at) => `${at + 1}. ${text}`),
        constraints.length > 0 && CONSTRAINT_BRIEFS[handling],
      ),
    ),
    // An analyzer starts afresh, unless feedback answers the questions in an earlier analysis.
    section('Analysis', station === 'analyze' && !issue.feedback ? '' : issue.analysis),
    section('Feedback to act on', issue.feedback),
    section('What is known of this repository', known.data.markdown),
    section('This run', notes),
    section(
      'Your answer',
      `End with one JSON object of this schema, starting on a new line:\n\n${jsonSchemaAt(station)}`,
    ),
  );
}
