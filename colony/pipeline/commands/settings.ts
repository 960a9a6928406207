import { UserError } from '../../../system/error-text.ts';
import type { Database, Issue } from '../store/schema.ts';
import * as intake from '../work/intake.ts';
import { isOpen } from '../work/issues.ts';
import { PRE_PIPELINE } from '../workflows/workflow.ts';
import { choice, type Handler, issueOf, usage, vouchedFor } from './order.ts';

/** The commands that take an issue in, or say how it is to be worked on. */

const PRIORITIES = { high: 500, normal: 0, low: -200 };
const LEVELS = ['high', 'normal', 'low'] as const;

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
  const queued = await intake.enqueue(database, repo, vouchedFor(order), actor);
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
