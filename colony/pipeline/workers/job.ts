import { UserError } from '../../../system/error-text.ts';
import type { Secrets } from '../../../system/secrets.ts';
import { storable } from '../../text.ts';
import type { Colony } from '../colony.ts';
import { commandFormatter } from '../commands/parse.ts';
import { issueSchema } from '../github/shapes.ts';
import { queueWrite } from '../github/writes.ts';
import type { Complexity, Database, Issue, Repo } from '../store/schema.ts';
import { constraintsOf, isOpen } from '../work/issues.ts';
import type { Move } from '../work/transition.ts';
import { WAITING_FOR_SUBTASKS } from '../workflows/workflow.ts';
import { snapshotOf } from '../workflows/workflows.ts';
import type { Agent } from './agent.ts';
import { type AgentStation, type Answer, type Limit, LIMITS, parseAnswer } from './answer.ts';
import { Checkout } from './checkout.ts';
import { brokenConstraints, constraintHandling } from './constraints.ts';
import { readInstructions } from './instructions.ts';
import { quoted } from './markdown.ts';
import { describeFailure, type ProgramRunner } from './programs.ts';
import { promptFor } from './prompt.ts';
import type { CommandLine, Tier } from './settings.ts';
import { renew, type Task } from './tasks.ts';

const LIMIT_DESCRIPTIONS: Record<Limit, string> = {
  rate_limited: "The model's provider is limiting requests.",
  quota: 'The agent is out of quota.',
  budget: 'The agent spent its budget.',
  turns: 'The agent used all its turns.',
};

export class LimitReached extends UserError {
  constructor(
    readonly limit: Limit,
    readonly answer: Answer,
  ) {
    super(LIMIT_DESCRIPTIONS[limit]);
  }
}

/** An agent cannot go on until a person answers. The message is its questions. */
export class NeedsClarification extends UserError {}

/** The task must be retried later, and this attempt does not count. */
export class RetryLater extends UserError {}

export interface JobContext {
  programs: ProgramRunner;
  agent: Agent;
  secrets: Secrets;
  /** This job's own folder, which is removed when the job ends. */
  folder: string;
  caches: string;
}

export interface Branches {
  head: string;
  base: string;
  isEpic: boolean;
}

/** One attempt at one task, and what a station can do in it. */
export class Job {
  /** Set once the agent has been called, so that the run is recorded however the task ends. */
  model: string | null = null;
  answer: Answer | undefined;
  /** In USD. Undefined from when the agent starts until it says what it cost. */
  cost: number | undefined = 0;

  constructor(
    readonly colony: Colony,
    readonly repo: Repo,
    readonly issue: Issue,
    readonly task: Task,
    private readonly context: JobContext,
  ) {}

  get size(): Complexity {
    return this.issue.size_override ?? this.issue.complexity ?? 'medium';
  }

  get tier(): Tier {
    return this.context.agent.tier(this.size);
  }

  /** What the agent was given to sign in with, and so must not commit. */
  get agentSecrets(): string[] {
    return this.context.agent.secrets;
  }

  get checks(): CommandLine[] {
    return this.colony.repositories.declared(this.repo)?.checks ?? this.colony.config.workers.checks ?? [];
  }

  /** Queues a comment. Each task posts at most one, because the key is the task's. */
  comment(transaction: Database, body: string, number = this.issue.number): Promise<void> {
    const key = `task-${this.task.id}-${this.task.created_at}`;
    return queueWrite(transaction, this.issue, { kind: 'comment', number, key, body });
  }

  /** Posts an agent's questions on the issue. */
  postQuestions(transaction: Database, questions: string): Promise<void> {
    const feedback = commandFormatter(this.colony.config.commands.root)('feedback <text>');
    return this.comment(transaction, `Colony has questions. Answer them with ${feedback}.\n\n${quoted(questions)}`);
  }

  /** Call this before a step that cannot be undone, because a pause is otherwise noticed only at the next heartbeat. */
  async confirmLease(): Promise<void> {
    if (!(await renew(this.colony.database, this.task, this.colony.config.workers)))
      throw new UserError('The task was taken from its worker.');
  }

  /** GitHub's lists do not report a deleted or transferred issue, so each task checks before it starts. */
  async confirmIssueExists(): Promise<void> {
    const { colony, issue, repo } = this;
    const found = await colony.github.requestUnless([404, 410], repo.name, `GET /issues/${issue.number}`);
    // The address of a transferred issue redirects to its copy, which has another id.
    if (found === undefined || issueSchema.parse(found).id !== issue.github_id)
      throw new UserError('The issue was deleted or transferred on GitHub, or the credentials no longer see it.');
  }

  async branches(): Promise<Branches> {
    const { colony, issue, repo } = this;
    const { database } = colony;
    // An epic's branch is deleted when it is merged, so an issue that is reopened later uses the default branch.
    const { terminalStates } = await snapshotOf(database, issue);
    const history = await database
      .selectFrom('colony_history')
      .select('to_state')
      .where('issue_id', '=', issue.id)
      .orderBy('id')
      .execute();
    const isEpic =
      history.findLast(({ to_state }) => [WAITING_FOR_SUBTASKS, ...terminalStates].includes(to_state))?.to_state ===
      WAITING_FOR_SUBTASKS;
    const parent = await database
      .selectFrom('colony_issues')
      .select('completed_at')
      .where('id', '=', issue.epic_id ?? 0)
      .executeTakeFirst();
    const base =
      (parent && isOpen(parent) && issue.base_branch) || (await colony.github.repository(repo.name)).default_branch;
    return { head: isEpic ? `epic/${issue.number}` : `colony/issue-${issue.number}`, base, isEpic };
  }

  /** Checks out the default branch, unless another is named. */
  async checkOut(branch?: string, base?: string): Promise<{ checkout: Checkout; commit: string }> {
    const { github } = this.colony;
    const { programs, folder, caches, secrets } = this.context;
    const { clone_url: url, default_branch } = await github.repository(this.repo.name);
    if (!url) throw new UserError(`GitHub gives no address to clone ${this.repo.name} from.`);
    const token = async (): Promise<string> => {
      const value = await github.token(this.repo.name);
      secrets.track(`github ${this.repo.name}`, [value]);
      return value;
    };
    const checkout = new Checkout(programs, { url, token }, folder);
    const start = branch ?? default_branch;
    return { checkout, commit: await checkout.open(caches, start, base ?? start) };
  }

  /** Resolves with the output of the first check that fails, if any. */
  async runChecks({ tree }: Checkout): Promise<string | undefined> {
    for (const command of this.checks) {
      const ran = await this.context.programs.run(command, {
        cwd: tree,
        env: { CI: 'true' },
        confinement: { role: 'check', write: [tree] },
      });
      if (ran.code !== 0)
        return storable(this.context.secrets.redact(describeFailure(`The check "${command.join(' ')}"`, ran)));
    }
    return undefined;
  }

  async ask(station: AgentStation, checkout: Checkout, notes = ''): Promise<Answer> {
    const { colony, issue, repo, task, size } = this;
    const { programs, secrets, agent } = this.context;
    const constraints = (await constraintsOf(colony.database, issue)).map(({ text }) => text);
    const handling = constraintHandling(
      (await snapshotOf(colony.database, issue)).state(issue.state).constraint_handling,
    );
    const prompt = await promptFor(colony, repo, issue, station, {
      notes: notes + (task.error ? `\nThe last attempt failed: ${task.error}` : ''),
      instructions: agent.preset ? await readInstructions(checkout, agent.preset.instructions) : '',
      constraints,
      handling,
    });

    this.model = this.tier.model ?? null;
    const about = { station, size, repo: repo.name, issue: issue.number, tree: checkout.tree, prompt };
    const run = await agent.run(programs, { ...about, onStart: () => (this.cost = undefined) });
    this.cost = run.cost;
    if (run.answer === undefined) throw run.failure;
    const answer = secrets.redactAll(parseAnswer(station, run.answer));
    this.answer = answer;
    const limit = LIMITS.find((one) => one === answer.outcome);
    if (limit) throw new LimitReached(limit, answer);
    if (answer.outcome === 'failed') throw new UserError(answer.summary || 'The agent failed, and did not say why.');
    // For `analyze`, the workflow has its own state for an unclear issue.
    if (answer.outcome === 'unclear' && station !== 'analyze') throw new NeedsClarification(answer.summary);

    const broken = answer.outcome === 'unclear' ? [] : brokenConstraints(constraints, handling, answer);
    answer.findings.push(...broken);
    if (handling !== 'enforce' || broken.length === 0) return answer;
    if (station !== 'review') throw new UserError(broken.map(({ title, detail }) => `${title}: ${detail}`).join('\n'));
    return answer.outcome === 'approved' ? { ...answer, outcome: 'changes_requested' } : answer;
  }
}

/**
 * A station does its slow work outside any transaction. Its result is recorded only if the worker still holds the
 * lease.
 */
export interface StationResult {
  outcome: string;
  /** An outcome to use instead, if the workflow has a transition for it. */
  preferred?: string | undefined;
  set?: Move['set'];
  record?: (transaction: Database) => Promise<unknown>;
}

export type Station = (job: Job) => Promise<StationResult>;
