import * as z from 'zod';
import { UserError } from '../../../system/error-text.ts';
import type { Colony } from '../colony.ts';
import { accessOf, isEditedSince } from '../github/people.ts';
import { issueSchema, userSchema } from '../github/shapes.ts';
import { isOwnComment, queueWrite } from '../github/writes.ts';
import type { Database, Repo } from '../store/schema.ts';
import { issueAbout, tracked } from '../work/issues.ts';
import { carryOut, HELP, helpText } from './catalog.ts';
import { type Order, Rejection } from './order.ts';
import { type Command, parseCommands, spelling } from './parse.ts';
import { remarksOn } from './remarks.ts';

const MOST_COMMANDS = 10;

export const commentSchema = z.object({
  id: z.int(),
  body: z.string().nullish(),
  user: userSchema,
  issue_url: z.string().regex(/\/issues\/\d+$/),
  created_at: z.string(),
  updated_at: z.string(),
});

export type Comment = z.output<typeof commentSchema>;

type Facts = Pick<Order, 'found' | 'isEdited' | 'remarks'>;

/** All that the commands need from GitHub, since a transaction must not wait for it. Nothing if the issue is gone. */
async function gather(
  colony: Colony,
  repo: Repo,
  number: number,
  comment: Comment,
  commands: Command[],
): Promise<Facts | undefined> {
  const { database, github } = colony;
  const issue = await issueAbout(database, repo, number);
  const answer = await github.unless([404, 410], repo.name, `GET /issues/${issue?.number ?? number}`);
  if (!answer) return undefined;
  const found = issueSchema.parse(answer);
  const wantsRemarks = issue && commands.some(({ name, text }) => name === 'feedback' && !text);
  return {
    found,
    isEdited: !found.pull_request && (await isEditedSince(github, repo.name, found.number, comment.created_at)),
    remarks: wantsRemarks ? await remarksOn(colony, repo, issue) : '',
  };
}

async function carryOutAll(commands: Command[], context: Omit<Order, keyof Command | 'issue'>): Promise<string[]> {
  if (commands.length > MOST_COMMANDS) throw new Rejection(`A comment holds at most ${MOST_COMMANDS} commands.`);
  const said: string[] = [];
  for (const command of commands) {
    const issue = await tracked(context.database, context.repo, context.found);
    said.push(...(await carryOut({ ...command, ...context, issue })));
  }
  return said;
}

/**
 * Carries out a comment's commands, all or none, and queues the answer. The comment is marked as dealt with in that same
 * transaction, so it takes effect once however often it is seen. Throws, with nothing marked, if GitHub cannot be asked.
 */
export async function obeyComment(colony: Colony, repo: Repo, comment: Comment): Promise<void> {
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
      if (!(await colony.repositories.isAnothers(database, repo, number))) await work?.(database);
    });

  const isMaintainer = (await accessOf(colony.github, repo.name, user)) === 'write';
  const facts = isMaintainer && (await gather(colony, repo, number, comment, commands));
  // A stranger's comment is marked too, or being given access later would bring it to life.
  if (!user || !facts) return once();

  const spell = spelling(root);
  const answer = async (database: Database, content: '+1' | '-1', said: string[], withHelp = false): Promise<void> => {
    const about = (await tracked(database, repo, facts.found)) ?? { repo_id: repo.id };
    const reply = { kind: 'comment', number } as const;
    await queueWrite(database, about, { kind: 'react', commentId: id, content });
    if (said.length > 0) await queueWrite(database, about, { ...reply, key: `reply-${id}`, body: said.join('\n\n') });
    if (withHelp)
      await queueWrite(database, about, { ...reply, key: `help-${root}`, isShared: true, body: helpText(spell) });
  };
  let refusal: UserError | undefined;
  try {
    await once(async (database) => {
      try {
        const said = await carryOutAll(commands, { ...facts, database, repo, actor: user.login, spell });
        await answer(
          database,
          '+1',
          said,
          commands.some(({ name }) => name === HELP),
        );
      } catch (error) {
        // Only one from in here is a refusal: a busy store says so with a UserError too.
        if (error instanceof UserError) refusal = error;
        throw error;
      }
    });
  } catch (error) {
    if (!refusal) throw error;
    const said = [
      refusal.message,
      ...(commands.length > 1 ? ["None of this comment's commands was carried out."] : []),
    ];
    await once((database) => answer(database, refusal instanceof Rejection ? '-1' : '+1', said));
  }
}
