import { digest } from '../../../system/digest.ts';
import { UserError } from '../../../system/error-text.ts';
import { queueWrite } from '../github/writes.ts';
import { diagnose } from '../reports/diagnose.ts';
import { bullets, lines } from '../reports/format.ts';
import { recordReview } from '../store/records.ts';
import type { Database } from '../store/schema.ts';
import { queueFiling, titleKey } from '../work/filings.ts';
import { checkPlan } from '../work/plan.ts';
import { snapshotOf } from '../workflows/workflows.ts';
import type { Answer } from './answer.ts';
import type { Station } from './job.ts';
import { quoted } from './markdown.ts';
import { ensurePull, merge } from './pulls.ts';
import { WORKER } from './tasks.ts';

const analyze: Station = async (job) => {
  const { checkout } = await job.checkOut((await job.branches()).base);
  const { outcome, summary, complexity = job.issue.complexity } = await job.ask('analyze', checkout);
  return {
    outcome,
    set: { complexity, analysis: summary },
    record: (transaction) =>
      outcome === 'unclear'
        ? job.postQuestions(transaction, summary)
        : job.comment(transaction, `Colony's analysis:\n\n${quoted(summary)}`),
  };
};

const plan: Station = async (job) => {
  const { issue, repo, task } = job;
  const { base } = await job.branches();
  const { outcome, tasks = [] } = await job.ask('plan', (await job.checkOut(base)).checkout);
  if (outcome !== 'decomposed') return { outcome };
  if (tasks.length === 0) throw new UserError('The agent decomposed the issue into no tasks.');
  const ordered = checkPlan(tasks, repo.name, true);
  const keyOf = (...name: string[]): string =>
    digest(['subtask', repo.name, issue.number, task.id, task.created_at, ...name]).slice(0, 32);
  const epic = keyOf();
  const record = async (transaction: Database): Promise<void> => {
    await transaction
      .insertInto('colony_filings')
      .values({ key: epic, repo_id: repo.id, title_key: titleKey(issue.title), issue_id: issue.id })
      .execute();
    if (issue.pr_number !== null) await queueWrite(transaction, issue, { kind: 'close-pull', number: issue.pr_number });
    await queueWrite(transaction, issue, { kind: 'add-label', label: 'colony:epic' });
    await queueWrite(transaction, issue, { kind: 'create-branch', branch: `epic/${issue.number}`, from: base });
    for (const { key, title, body = '', dependsOn = [], needsHuman } of ordered) {
      const links = {
        epic,
        dependsOn: dependsOn.map((other) => keyOf(other)),
        role: needsHuman ? ('needs-human' as const) : undefined,
      };
      await queueFiling(transaction, repo, {
        kind: 'create-issue',
        key: keyOf(key),
        title,
        body: quoted(body),
        labels: [],
        actor: WORKER,
        ...links,
      });
    }
  };
  return { outcome, set: { pr_number: null, head_sha: null }, record };
};

/** Until a pull request is on record the branch holds nothing worth keeping, so each attempt starts from the base. */
const develop: Station = async (job) => {
  const { issue } = job;
  const branches = await job.branches();
  const { head, base, isEpic } = branches;
  const continues = isEpic || issue.pr_number !== null;
  const { checkout } = await job.checkOut(continues ? head : base, base);
  if (continues) await checkout.mergeBase(base);
  const notes = lines(
    continues && `This branch has earlier work on the issue. Its base is origin/${base}.`,
    bullets('Merging the base left conflicts to resolve in:', checkout.conflicts),
    bullets(
      'These checks must pass:',
      job.checks.map((check) => check.join(' ')),
    ),
  );
  const { outcome, summary } = await job.ask('develop', checkout, notes);
  // A title such as "Fix #12" must not close that issue.
  const commit = await checkout.commit(
    `${issue.title.replace(/#(?=\d)/g, '# ')}\n\nFor #${issue.number}.\n`,
    job.agentSecrets,
  );
  await job.confirmLease();
  if (commit) await checkout.push(commit, head, !continues);
  else if (!continues) throw new UserError('The agent changed no file.');
  const pr_number = await ensurePull(job, branches, summary);
  // Feedback is for one run. Any that came during this one is kept for the next.
  const record = (transaction: Database): Promise<unknown> =>
    transaction
      .updateTable('colony_issues')
      .set({ feedback: null })
      .where('id', '=', issue.id)
      .where('feedback', '=', issue.feedback ?? '')
      .execute();
  const workflow = await snapshotOf(job.colony.database, issue);
  const isReviewed = workflow.stateOf('review') !== undefined;
  return { outcome, set: { pr_number, ...(!isReviewed && commit && { head_sha: commit }) }, record };
};

const VERDICTS = { approved: 'approve', changes_requested: 'request_changes', escalated: 'escalate' } as const;
const HEADINGS = {
  approved: 'Colony approves',
  changes_requested: 'Colony asks for changes to',
  escalated: 'Colony leaves it to a person to judge',
};

/**
 * The checks run here, on the exact commit that may be merged. If one fails, the agent is not called, which saves its
 * cost.
 */
const review: Station = async (job) => {
  const { colony, issue, repo } = job;
  const { auto_merge, max_review_rounds } = colony.config.workers;
  const branches = await job.branches();
  const pr_number = issue.pr_number ?? (await ensurePull(job, branches, ''));
  const { checkout, commit } = await job.checkOut(branches.head, branches.base);
  const failure = await job.runChecks(checkout);
  const answer: Pick<Answer, 'outcome' | 'summary' | 'findings' | 'confidence'> = failure
    ? {
        outcome: 'changes_requested',
        summary: 'A check fails.',
        confidence: 1,
        findings: [{ category: 'checks', severity: 'high', title: 'A check fails', detail: failure }],
      }
    : await job.ask('review', checkout, `The change is \`git diff origin/${branches.base}...HEAD\`.`);
  const { summary, findings, confidence = 0.5 } = answer;
  const earlier = await colony.database
    .selectFrom('colony_reviews')
    .select('id')
    .where((where) => where.and({ repo_id: repo.id, pr_number, verdict: 'request_changes' }))
    .execute();
  const isStuck = answer.outcome === 'changes_requested' && earlier.length >= max_review_rounds;
  const outcome = (isStuck ? 'escalated' : answer.outcome) as keyof typeof VERDICTS;
  const reviewText = lines(
    summary,
    findings.map(
      ({ severity, title, detail, file, line }) =>
        `- [${severity}] ${title}${file ? ` (${file}${line ? `:${line}` : ''})` : ''}: ${detail}`,
    ),
  );
  return {
    outcome,
    preferred: outcome === 'approved' && auto_merge ? 'auto_merge' : undefined,
    set: {
      pr_number,
      head_sha: outcome === 'changes_requested' ? null : commit,
      ...(outcome === 'changes_requested' && { feedback: lines(issue.feedback, reviewText) }),
    },
    async record(transaction) {
      const rows = findings.map((finding) => ({ ...finding, source: 'reviewer', status: 'open' }));
      await recordReview(transaction, issue, { pr_number, verdict: VERDICTS[outcome], confidence, summary }, rows);
      await job.comment(transaction, `${HEADINGS[outcome]} ${commit}.\n\n${quoted(reviewText)}`, pr_number);
    },
  };
};

const retrospect: Station = async (job) => {
  const { text } = await diagnose(job.colony.database, job.repo, job.issue.number);
  return { outcome: (await job.ask('retrospect', (await job.checkOut()).checkout, text)).outcome };
};

export const STATIONS: Record<string, Station> = { analyze, plan, develop, review, merge, retrospect };
