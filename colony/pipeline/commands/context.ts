import { UserError } from '../../../system/error-text.ts';
import type { GitHubError } from '../github/errors.ts';
import type { GitHubIssue } from '../github/shapes.ts';
import type { Database, Issue, Repo } from '../store/schema.ts';
import type { CommentCommand } from './parse.ts';

/** One command from a maintainer, with the transaction that runs it and what it needs to know. */
export interface CommandContext extends CommentCommand {
  database: Database;
  repo: Repo;
  /**
   * The issue as GitHub has it now. For a comment on one of Colony's pull requests, it is that pull request's issue.
   */
  found: GitHubIssue;
  issue: Issue | undefined;
  actor: string;
  /** Someone without access has edited the issue since the comment was written, or GitHub would not say. */
  isEdited: boolean | GitHubError;
  /** What maintainers wrote on the issue and its pull request, if the command calls for it. */
  remarks: string;
  /** Formats a command the way a user types it, for use in a reply. */
  formatCommand: (name: string) => string;
}

/** Resolves with the paragraphs of the reply. Throws a `UserError` to refuse the command. */
export type CommandHandler = (context: CommandContext) => Promise<string[]>;

/** A refusal that gets a thumbs-down reaction. Other refusals get a thumbs-up, which only confirms receipt. */
export class Rejection extends UserError {}

export function issueOf({ issue, found, formatCommand }: CommandContext): Issue {
  if (issue) return issue;
  throw new UserError(`#${found.number} is not in Colony's pipeline. ${formatCommand('enqueue')} adds an issue to it.`);
}

/** Returns the issue for a command that makes agents work from its text. Throws if an outsider has since edited it. */
export function uneditedIssue({ found, isEdited }: CommandContext): GitHubIssue {
  if (!isEdited) return found;
  if (isEdited !== true) {
    const message = `Colony could not check whether #${found.number} was edited after this comment. ${isEdited.message}`;
    // Any other error than a `UserError` leaves the comment for the next poll.
    throw isEdited.isFinal ? new UserError(`${message} Correct that, then repeat the command.`) : new Error(message);
  }
  throw new UserError(`#${found.number} was edited after this comment. Read it again, then repeat the command.`);
}

export function usage({ name, formatCommand }: CommandContext, parameters: string): never {
  throw new UserError(`Usage: ${formatCommand(`${name} ${parameters}`)}`);
}

/** Returns the argument, which must be absent or one of `choices`. */
export function choice<Choice extends string>(context: CommandContext, choices: readonly Choice[]): Choice | undefined {
  if (!context.argument) return undefined;
  return choices.find((one) => one === context.argument.toLowerCase()) ?? usage(context, choices.join('|'));
}
