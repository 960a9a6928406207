import { UserError } from '../../../system/error-text.ts';
import { oneLine } from '../reports/format.ts';
import type { Issue } from '../store/schema.ts';
import { adopt } from '../work/intake.ts';
import { constraintsOf } from '../work/issues.ts';
import { PRE_PIPELINE } from '../workflows/workflow.ts';
import { type Handler, issueOf, type Order, usage } from './order.ts';

/** The commands for an issue's standing constraints. */

/** The whole list must fit in one comment. */
const MOST_CONSTRAINTS = 30;
const LONGEST_CONSTRAINT = 2000;

async function numbered({ database }: Order, issue: Issue): Promise<string> {
  const rows = (await constraintsOf(database, issue)).map(({ text }, index) => `${index + 1}. ${oneLine(text)}`);
  return rows.length > 0 ? `Standing constraints:\n\n${rows.join('\n')}` : 'There are no standing constraints.';
}

export const constrain: Handler = async (order) => {
  const { database, repo, found, actor, text, spell } = order;
  if (!text) usage(order, '<text>');
  if (text.length > LONGEST_CONSTRAINT)
    throw new UserError(`A constraint is at most ${LONGEST_CONSTRAINT} characters.`);
  const issue = await adopt(database, repo, found, actor);
  const standing = await constraintsOf(database, issue);
  if (!standing.some((constraint) => constraint.text === text)) {
    if (standing.length >= MOST_CONSTRAINTS)
      throw new UserError(`An issue has at most ${MOST_CONSTRAINTS} constraints. ${spell('unconstrain')} removes one.`);
    await database
      .insertInto('colony_constraints')
      .values({ issue_id: issue.id, text, author: actor, created_at: Date.now() })
      .execute();
  }
  const waiting =
    issue.state === PRE_PIPELINE ? [`This issue is not queued yet. ${spell('enqueue')} starts the work.`] : [];
  return [await numbered(order, issue), ...waiting];
};

export const unconstrain: Handler = async (order) => {
  const { database, argument, spell } = order;
  const issue = issueOf(order);
  const isAll = argument.toLowerCase() === 'all';
  const removed = (await constraintsOf(database, issue)).filter((_, index) => isAll || argument === String(index + 1));
  if (argument && !isAll && removed.length === 0)
    throw new UserError(
      `There is no such constraint. Usage: ${spell('unconstrain <n|all>')}\n\n${await numbered(order, issue)}`,
    );
  for (const { id } of removed) await database.deleteFrom('colony_constraints').where('id', '=', id).execute();
  return [await numbered(order, issue)];
};
