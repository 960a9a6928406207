import * as z from 'zod';
import { UserError } from '../../../system/error-text.ts';
import type { Colony } from '../colony.ts';
import { explain, type GitHubError } from '../github/errors.ts';
import { accessOf, isEditedSince } from '../github/people.ts';
import { issueSchema, userSchema } from '../github/shapes.ts';
import { isOwnComment, queueWrite } from '../github/writes.ts';
import type { Database, Repo } from '../store/schema.ts';
import { issueAbout, trackedIssue } from '../work/issues.ts';
import { runCommand, HELP, helpText } from './catalog.ts';
import { type CommandContext, Rejection } from './context.ts';
import { type CommentCommand, parseCommands, commandFormatter } from './parse.ts';
import { remarksOn } from './remarks.ts';

const MAX_COMMANDS = 10;

export const commentSchema = z.object({
  id: z.int(),
  body: z.string().nullish(),
  user: userSchema,
  issue_url: z.string().regex(/\/issues\/\d+$/),
  created_at: z.string(),
  updated_at: z.string(),
});

export type Comment = z.output<typeof commentSchema>;

type Facts = Pick<CommandContext, 'found' | 'isEdited' | 'remarks'>;

/**
 * Fetches all that the commands need from GitHub, because a transaction must not wait on it. Undefined if the issue is
 * gone.
 */
async function fetchFacts(
  colony: Colony,
  repo: Repo,
  number: number,
  comment: Comment,
  commands: CommentCommand[],
): Promise<Facts | undefined> {
  const { database, github } = colony;
  const issue = await issueAbout(database, repo, number);
  const answer = await github.requestUnless([404, 410], repo.name, `GET /issues/${issue?.number ?? number}`);
  if (!answer) return undefined;
  const found = issueSchema.parse(answer);
  const wantsRemarks = issue && commands.some(({ name, text }) => name === 'feedback' && !text);
  // Most commands, such as `cancel`, do not depend on the answer, and must work without it.
  const keepFailure = (error: unknown): GitHubError => explain(error, repo.name);
  return {
    found,
    isEdited:
      !found.pull_request &&
      (await isEditedSince(github, repo.name, found.number, comment.created_at).catch(keepFailure)),
    remarks: wantsRemarks ? await remarksOn(colony, repo, issue) : '',
  };
}

async function runCommands(
  commands: CommentCommand[],
  context: Omit<CommandContext, keyof CommentCommand | 'issue'>,
): Promise<string[]> {
  if (commands.length > MAX_COMMANDS) throw new Rejection(`A comment holds at most ${MAX_COMMANDS} commands.`);
  const replies: string[] = [];
  for (const command of commands) {
    const issue = await trackedIssue(context.database, context.repo, context.found);
    replies.push(...(await runCommand({ ...command, ...context, issue })));
  }
  return replies;
}

/**
 * Runs a comment's commands, all or none, and queues the reply. The same transaction marks the comment as handled, so
 * it takes effect once however often it is seen. If GitHub cannot be reached, this throws and marks nothing.
 */
export async function handleComment(colony: Colony, repo: Repo, comment: Comment): Promise<void> {
  const { root } = colony.config.commands;
  const { id, user } = comment;
  const body = comment.body ?? '';
  const commands = isOwnComment(body) ? [] : parseCommands(body, root);
  if (commands.length === 0) return;
  const number = Number(comment.issue_url.split('/').at(-1));
  const mark = { repo_id: repo.id, comment_id: id };
  const isMarked = (database: Database): Promise<unknown> =>
    database
      .selectFrom('colony_commands')
      .selectAll()
      .where((where) => where.and(mark))
      .executeTakeFirst();
  if (await isMarked(colony.database)) return;
  const once = (work?: (database: Database) => Promise<void>): Promise<void> =>
    colony.change(async (database) => {
      if (await isMarked(database)) return;
      await database.insertInto('colony_commands').values(mark).execute();
      if (!(await colony.repositories.belongsToOtherTenant(database, repo, number))) await work?.(database);
    });

  const isMaintainer = (await accessOf(colony.github, repo.name, user)) === 'write';
  const facts = isMaintainer && (await fetchFacts(colony, repo, number, comment, commands));
  // A non-maintainer's comment is marked too. Otherwise it would take effect if its author got access later.
  if (!user || !facts) return once();

  const formatCommand = commandFormatter(root);
  const answer = async (
    database: Database,
    content: '+1' | '-1',
    replies: string[],
    withHelp = false,
  ): Promise<void> => {
    const about = (await trackedIssue(database, repo, facts.found)) ?? { repo_id: repo.id };
    const reply = { kind: 'comment', number } as const;
    await queueWrite(database, about, { kind: 'react', commentId: id, content });
    if (replies.length > 0)
      await queueWrite(database, about, { ...reply, key: `reply-${id}`, body: replies.join('\n\n') });
    if (withHelp)
      await queueWrite(database, about, {
        ...reply,
        key: `help-${root}`,
        isShared: true,
        body: helpText(formatCommand),
      });
  };
  let refusal: UserError | undefined;
  try {
    await once(async (database) => {
      try {
        const replies = await runCommands(commands, { ...facts, database, repo, actor: user.login, formatCommand });
        await answer(
          database,
          '+1',
          replies,
          commands.some(({ name }) => name === HELP),
        );
      } catch (error) {
        // Only a UserError from the commands is a refusal. A busy store throws a UserError too.
        if (error instanceof UserError) refusal = error;
        throw error;
      }
    });
  } catch (error) {
    if (!refusal) throw error;
    const replies = [
      refusal.message,
      ...(commands.length > 1 ? ["None of this comment's commands was carried out."] : []),
    ];
    await once((database) => answer(database, refusal instanceof Rejection ? '-1' : '+1', replies));
  }
}
