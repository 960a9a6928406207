import { UserError } from '../../../system/error-text.ts';
import { oneLine } from '../reports/format.ts';
import type { Database, Issue } from '../store/schema.ts';
import * as intake from '../work/intake.ts';
import { isOpen } from '../work/transition.ts';
import { PRE_PIPELINE } from '../workflows/workflow.ts';
import { choice, type Handler, issueOf, type Order, usage } from './order.ts';

/** The commands that take an issue in, or say how it is to be worked on. */

const PRIORITIES = { high: 500, normal: 0, low: -200 };
const LEVELS = ['high', 'normal', 'low'] as const;

/** The whole list must fit in one comment. */
const MOST_CONSTRAINTS = 30;
const LONGEST_CONSTRAINT = 2000;

async function prioritize(database: Database, { id }: Issue, level: keyof typeof PRIORITIES): Promise<void> {
  const set = { priority: PRIORITIES[level] };
  await database.updateTable('colony_issues').set(set).where('id', '=', id).execute();
  await database
    .updateTable('colony_tasks')
    .set(set)
    .where('issue_id', '=', id)
    .where('status', 'in', ['pending', 'running'])
    .execute();
}

export const priority: Handler = async (order) => {
  await prioritize(order.database, issueOf(order), choice(order, LEVELS) ?? usage(order, LEVELS.join('|')));
  return [];
};

export const enqueue: Handler = async (order) => {
  const { database, repo, found, issue, actor, spell } = order;
  const level = choice(order, LEVELS);
  if (issue && issue.state !== PRE_PIPELINE) {
    const advice = isOpen(issue) ? `${spell('priority')} changes its priority.` : `${spell('reopen')} starts it again.`;
    throw new UserError(`#${issue.number} is already in the pipeline, in ${issue.state}. ${advice}`);
  }
  if (found.state === 'closed') throw new UserError(`#${found.number} is closed. Reopen it on GitHub first.`);
  const queued = await intake.enqueue(database, repo, found, actor);
  if (level) await prioritize(database, queued, level);
  return [];
};

export const track: Handler = async (order) => {
  const { database, repo, argument, spell } = order;
  const issue = issueOf(order);
  const tracks = await database
    .selectFrom('colony_tracks')
    .select(['id', 'name'])
    .where('repo_id', '=', repo.id)
    .orderBy('name')
    .execute();
  const wanted = argument.toLowerCase();
  const chosen = tracks.find(({ name }) => name.toLowerCase() === wanted);
  if (!chosen && wanted !== 'none') {
    const known = tracks.map(({ id, name }) => (id === issue.track_id ? `${name} (this issue's)` : name));
    const advice =
      known.length > 0
        ? `Tracks: ${known.join(', ')}.`
        : 'This repository has no tracks. Add them in colony.config.yaml.';
    throw new UserError(`Usage: ${spell('track <name|none>')}. ${advice}`);
  }
  await database
    .updateTable('colony_issues')
    .set({ track_id: chosen?.id ?? null })
    .where('id', '=', issue.id)
    .execute();
  return [`#${issue.number} is on ${chosen ? `the track ${chosen.name}` : 'no track'}.`];
};

function constraintsOf(database: Database, { id }: Issue): Promise<{ id: number; text: string }[]> {
  return database
    .selectFrom('colony_constraints')
    .select(['id', 'text'])
    .where('issue_id', '=', id)
    .orderBy('id')
    .execute();
}

async function numbered({ database }: Order, issue: Issue): Promise<string> {
  const rows = (await constraintsOf(database, issue)).map(({ text }, index) => `${index + 1}. ${oneLine(text)}`);
  return rows.length > 0 ? `Standing constraints:\n\n${rows.join('\n')}` : 'There are no standing constraints.';
}

export const constrain: Handler = async (order) => {
  const { database, repo, found, actor, text, spell } = order;
  if (!text) usage(order, '<text>');
  if (text.length > LONGEST_CONSTRAINT)
    throw new UserError(`A constraint is at most ${LONGEST_CONSTRAINT} characters.`);
  const issue = await intake.adopt(database, repo, found, actor);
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
