import type { Generated, Kysely, Selectable } from 'kysely';

/** Colony's tables as the code sees them. Times are milliseconds, flags are 0 or 1, and lists are JSON text. */

export const COMPLEXITIES = ['small', 'medium', 'large'] as const;
export type Complexity = (typeof COMPLEXITIES)[number];

export const INTELLIGENCE_STATUSES = [
  'candidate',
  'observed',
  'proposed',
  'approved',
  'dismissed',
  'superseded',
] as const;

export type TaskStatus = 'pending' | 'running' | 'done' | 'cancelled' | 'dead';

type Row<Columns> = { id: Generated<number> } & Columns;
type Maybe<T> = T | null;

export interface PipelineSchema {
  colony_tenants: Row<{ external_id: string; name: string }>;
  /** `name` is in lower case, as GitHub ignores case in it. */
  colony_repos: Row<{ tenant_id: number; name: string; workflow: string }>;
  /** A row never changes, so an issue that refers to one keeps the workflow that it started with. */
  colony_workflows: Row<{
    tenant_id: number;
    workflow_id: string;
    version: number;
    definition: string;
    published_at: number;
  }>;
  colony_issues: Row<{
    repo_id: number;
    number: number;
    github_id: number;
    url: string;
    title: string;
    body: string;
    assignees: string;
    workflow_row: number;
    state: string;
    paused_from_state: Maybe<string>;
    blocked_from_state: Maybe<string>;
    block_kind: Maybe<string>;
    block_reason: Maybe<string>;
    /** When a block that recovers by itself, such as a quota, ends. */
    unblocks_at: Maybe<number>;
    closure_reason: Maybe<'completed' | 'cancelled'>;
    complexity: Maybe<Complexity>;
    /** An operator's choice, which overrides `complexity`. */
    size_override: Maybe<Complexity>;
    analysis: Maybe<string>;
    /** Feedback that applies to the next run only. */
    feedback: Maybe<string>;
    /** The commit last reviewed. */
    head_sha: Maybe<string>;
    /** A higher number runs first. */
    priority: number;
    pr_number: Maybe<number>;
    base_branch: Maybe<string>;
    epic_id: Maybe<number>;
    track_id: Maybe<number>;
    /** `cost`, `run_count` and `run_duration` are totals over the issue's runs. */
    cost: number;
    /** How many of those runs are not in `cost`, because theirs is unknown. */
    unknown_cost_runs: number;
    run_count: number;
    run_duration: number;
    created_at: number;
    entered_at: number;
    completed_at: Maybe<number>;
  }>;
  colony_labels: { issue_id: number; label: string };
  colony_history: Row<{
    issue_id: number;
    from_state: Maybe<string>;
    to_state: string;
    actor: string;
    reason: Maybe<string>;
    at: number;
  }>;
  colony_tasks: Row<{
    issue_id: number;
    repo_id: number;
    type: string;
    status: TaskStatus;
    priority: number;
    attempts: number;
    worker_id: Maybe<string>;
    lease_until: Maybe<number>;
    not_before: Maybe<number>;
    error: Maybe<string>;
    created_at: number;
  }>;
  colony_workers: { id: string; role: 'worker' | 'sprint-master'; started_at: number; seen_at: number };
  colony_runs: Row<{
    issue_id: number;
    station: string;
    model: Maybe<string>;
    outcome: string;
    error: Maybe<string>;
    /** Zero if `is_cost_unknown` is 1. */
    cost: number;
    is_cost_unknown: number;
    duration: number;
    started_at: number;
  }>;
  /** The runs' cost by day, so that a status need not read them all. */
  colony_costs: { day: number; repo_id: number; cost: number; unknown_cost_runs: number };
  colony_dependencies: { issue_id: number; depends_on: number };
  colony_constraints: Row<{ issue_id: number; text: string; author: string; created_at: number }>;
  colony_reviews: Row<{
    issue_id: number;
    repo_id: number;
    pr_number: number;
    verdict: 'approve' | 'request_changes' | 'escalate';
    confidence: number;
    summary: string;
    created_at: number;
  }>;
  colony_findings: Row<{
    repo_id: number;
    issue_id: number;
    review_id: Maybe<number>;
    pr_number: Maybe<number>;
    source: string;
    category: string;
    severity: string;
    status: string;
    title: string;
    detail: string;
    file: Maybe<string>;
    line: Maybe<number>;
    created_at: number;
  }>;
  colony_intelligence: Row<{
    repo_id: number;
    issue_id: Maybe<number>;
    kind: string;
    status: (typeof INTELLIGENCE_STATUSES)[number];
    scope_kind: string;
    scope_ref: Maybe<string>;
    title: string;
    body: string;
    evidence: string;
    tags: string;
    source: string;
    confidence: number;
    updated_at: number;
  }>;
  colony_tracks: Row<{ repo_id: number; name: string; description: string; cooldown: number; enabled: number }>;
  /**
   * A request to create an issue exactly once. The key is also in the issue's body, so it can be found after a crash.
   */
  colony_filings: { key: string; repo_id: number; title_key: string; issue_id: Maybe<number>; error: Maybe<string> };
  colony_cursors: { key: string; value: string };
  /** The comments whose commands have been dealt with. */
  colony_commands: { repo_id: number; comment_id: number };
  colony_outbox: Row<{
    repo_id: number;
    issue_id: Maybe<number>;
    write: string;
    status: 'pending' | 'failed';
    attempts: number;
    not_before: number;
    error: Maybe<string>;
    created_at: number;
  }>;
}

export type Database = Kysely<PipelineSchema>;
export type Issue = Selectable<PipelineSchema['colony_issues']>;
export type Repo = Selectable<PipelineSchema['colony_repos']> & { tenant: string };
export type StoredFinding = Selectable<PipelineSchema['colony_findings']>;
export type Intelligence = Selectable<PipelineSchema['colony_intelligence']>;
export type OutboxRow = Selectable<PipelineSchema['colony_outbox']>;
