import { UserError } from '../../../system/error-text.ts';
import type { GitHubIssue } from '../github/shapes.ts';
import type { Database, Issue, Repo } from '../store/schema.ts';
import type { Command } from './parse.ts';

/** One command from a maintainer, inside the transaction that carries it out. */
export interface Order extends Command {
  database: Database;
  repo: Repo;
  /** As GitHub has it now. For a comment on one of Colony's pull requests, this is that one's issue. */
  found: GitHubIssue;
  issue: Issue | undefined;
  actor: string;
  /** An outsider has changed its text since the comment was written. */
  isEdited: boolean;
  /** What maintainers wrote on the issue and its pull request, if the command calls for it. */
  remarks: string;
  /** A command as it is typed, for a reply. */
  spell: (name: string) => string;
}

/** Resolves with what there is to say, and throws a `UserError` to refuse. */
export type Handler = (order: Order) => Promise<string[]>;

/** A refusal that gets a thumb down. The others keep the thumb up, which says only that the command was heard. */
export class Rejection extends UserError {}

export function issueOf({ issue, found, spell }: Order): Issue {
  if (issue) return issue;
  throw new UserError(`#${found.number} is not in Colony's pipeline. ${spell('enqueue')} adds an issue to it.`);
}

/** The issue, for a command that has agents work from its text. */
export function vouchedFor({ found, isEdited }: Order): GitHubIssue {
  if (!isEdited) return found;
  throw new UserError(`#${found.number} was edited after this comment. Read it again, then repeat the command.`);
}

export function usage({ name, spell }: Order, parameters: string): never {
  throw new UserError(`Usage: ${spell(`${name} ${parameters}`)}`);
}

/** The argument, which may be absent but not anything else. */
export function choice<Choice extends string>(order: Order, choices: readonly Choice[]): Choice | undefined {
  if (!order.argument) return undefined;
  return choices.find((one) => one === order.argument.toLowerCase()) ?? usage(order, choices.join('|'));
}
