import type { Kysely, SelectQueryBuilder } from 'kysely';
import type { Store } from '../../store/store.ts';
import type { ApprovalSchema, FullArguments, StoredAnswer, StoredApproval } from './schema.ts';
import { approvalRefusal, type AwaitedApproval, type Viewer } from './viewer.ts';

const RETENTION_MS = 7 * 86_400_000;
const MAX_ANSWERED = 50;

export type AnswerFilter = 'unused' | 'rejected';

type Member = Pick<Viewer, 'user' | 'teams'>;
type ApprovalQuery = SelectQueryBuilder<ApprovalSchema, 'approvals', {}>;

type AnswerKey = Pick<StoredAnswer, 'user_name' | 'server' | 'identity' | 'tool' | 'fingerprint'> & { teams?: string };

/** Why a call needs approval, and who may give it. A policy change updates these while the call waits. */
export type ApprovalTerms = Pick<StoredApproval, 'rule' | 'reason' | 'approver' | 'fingerprint'>;

export type ApprovalSummary = Pick<StoredApproval, 'id' | 'state' | 'decided_by' | 'note'> & ApprovalTerms;

/** The unexpired approvals for one exact call, by state. */
export type ApprovalsByState = Partial<Record<StoredApproval['state'], ApprovalSummary>>;

export interface PendingLimits {
  count: number;
  /** The total size of all full arguments. A single call of any size may always wait. */
  size: number;
}

/**
 * Stores approvals and remembered answers. Each change of state is one serialized transaction, so that processes can
 * share the store.
 */
export class ApprovalTable {
  readonly #database: Kysely<ApprovalSchema>;

  constructor(private readonly store: Store) {
    this.#database = store.tables<ApprovalSchema>();
  }

  async findByCall(callDigest: string, database = this.#database): Promise<ApprovalsByState> {
    const rows = await database
      .selectFrom('approvals')
      .select(['id', 'state', 'decided_by', 'note', 'rule', 'reason', 'approver', 'fingerprint'])
      .where('binding', '=', callDigest)
      .where('state', '!=', 'used')
      .where('expires_at', '>', Date.now())
      .execute();
    return Object.fromEntries(rows.map((row) => [row.state, row]));
  }

  /**
   * Adds a pending approval, unless the call has one or has been settled. Resolves with the limit that it would exceed,
   * if any.
   */
  open(
    approval: StoredApproval,
    full: FullArguments | undefined,
    limits: PendingLimits,
  ): Promise<keyof PendingLimits | undefined> {
    return this.#serially(async (transaction) => {
      const { pending, approved, rejected } = await this.findByCall(approval.binding, transaction);
      if (pending ?? approved ?? rejected) return undefined;
      await sweep(transaction);
      const others = await this.#pending(transaction)
        .select('full_size')
        .where('user_name', '=', approval.user_name)
        .execute();
      if (others.length >= limits.count) return 'count';
      const held = others.reduce((sum, other) => sum + other.full_size, 0);
      if (full && held > 0 && held + approval.full_size > limits.size) return 'size';
      await transaction.insertInto('approvals').values(approval).execute();
      if (full) await transaction.insertInto('full_arguments').values(full).execute();
      return undefined;
    });
  }

  /** Marks an approval as used. Resolves with false if another call used it first. */
  use(id: string): Promise<boolean> {
    return this.#serially(async (transaction) => {
      const update = transaction.updateTable('approvals').set({ state: 'used' }).where('id', '=', id);
      return (await update.where('state', '=', 'approved').executeTakeFirst()).numUpdatedRows === 1n;
    });
  }

  /** Restores a used approval, unless the person has been asked about the same call since. */
  restore(id: string, callDigest: string): Promise<void> {
    return this.#serially(async (transaction) => {
      if (Object.keys(await this.findByCall(callDigest, transaction)).length > 0) return;
      const update = transaction.updateTable('approvals').set({ state: 'approved' }).where('id', '=', id);
      await update.where('state', '=', 'used').execute();
    });
  }

  /** Ends a pending approval whose call an "always" is about to let through. Resolves with whether it was still pending. */
  async supersede(id: string, approver: string): Promise<boolean> {
    const { numUpdatedRows } = await this.#serially((transaction) =>
      transaction
        .updateTable('approvals')
        .set({ state: 'used', decided_by: approver })
        .where('id', '=', id)
        .where('state', '=', 'pending')
        .executeTakeFirst(),
    );
    return numUpdatedRows === 1n;
  }

  /**
   * Records an answer given in the editor, which ends whatever was open for the same call. If the call was rejected
   * while the form was open, nothing is recorded, and it resolves with that rejection.
   */
  answered(approval: StoredApproval, always: boolean): Promise<ApprovalSummary | undefined> {
    return this.#serially(async (transaction) => {
      const { rejected } = await this.findByCall(approval.binding, transaction);
      if (rejected) return rejected;
      await forgetOthers(transaction, approval);
      await sweep(transaction);
      await transaction.insertInto('approvals').values(approval).execute();
      if (always) await remember(transaction, approval);
      return undefined;
    });
  }

  /** `decide` sees the approval as it is inside the transaction, and throws if it cannot be settled. */
  settle(
    id: string,
    decide: (found: StoredApproval | undefined) => StoredApproval,
    always: boolean,
  ): Promise<StoredApproval> {
    return this.#serially(async (transaction) => {
      const settled = decide(await this.find(id, transaction));
      await transaction.updateTable('approvals').set(settled).where('id', '=', id).execute();
      if (settled.state !== 'rejected') await forgetOthers(transaction, settled);
      if (always) await remember(transaction, settled);
      return settled;
    });
  }

  async updateTerms(id: string, terms: ApprovalTerms): Promise<void> {
    await this.#database
      .updateTable('approvals')
      .set(terms)
      .where('id', '=', id)
      .where('state', '=', 'pending')
      .execute();
  }

  async expire(id: string): Promise<void> {
    const update = this.#database.updateTable('approvals').set({ expires_at: Date.now() }).where('id', '=', id);
    await update.where('state', '=', 'pending').execute();
  }

  fullArguments(id: string): Promise<FullArguments | undefined> {
    return this.#database.selectFrom('full_arguments').selectAll().where('id', '=', id).executeTakeFirst();
  }

  find(id: string, database = this.#database): Promise<StoredApproval | undefined> {
    return database.selectFrom('approvals').selectAll().where('id', '=', id).executeTakeFirst();
  }

  async hasPending(): Promise<boolean> {
    return (await this.#pending(this.#database).select('id').limit(1).execute()).length > 0;
  }

  /** With a member, their own approvals and those that ask one of their teams. */
  pending(member?: Member): Promise<StoredApproval[]> {
    return visibleTo(member, this.#pending(this.#database)).selectAll().orderBy('created_at').execute();
  }

  /** Newest first. With a member, only those that `pending` would have given them. */
  latestAnswered(only: AnswerFilter | undefined, member?: Member): Promise<StoredApproval[]> {
    let query = visibleTo(member, this.#database.selectFrom('approvals')).where('state', '!=', 'pending');
    if (only === 'unused') query = query.where('state', '=', 'approved').where('expires_at', '>', Date.now());
    if (only === 'rejected') query = query.where('state', 'in', ['rejected', 'declined']);
    return query.selectAll().orderBy('created_at', 'desc').limit(MAX_ANSWERED).execute();
  }

  answerFor(key: AnswerKey): Promise<StoredAnswer | undefined> {
    return this.#database
      .selectFrom('remembered_answers')
      .selectAll()
      .where((where) => where.and(key))
      .executeTakeFirst();
  }

  answers(): Promise<StoredAnswer[]> {
    return this.#database.selectFrom('remembered_answers').selectAll().orderBy('server').orderBy('tool').execute();
  }

  forget(which: Partial<StoredAnswer>): Promise<StoredAnswer[]> {
    return this.#database
      .deleteFrom('remembered_answers')
      .where((where) => where.and(which))
      .returningAll()
      .execute();
  }

  /** Deletes a removed user's approvals and answers. Resolves with how many could still have let a call through. */
  forgetUser(user: string): Promise<{ approvals: number; remembered: number }> {
    return this.#serially(async (transaction) => {
      const approvals = await transaction
        .deleteFrom('approvals')
        .where('user_name', '=', user)
        .returning(['state', 'expires_at'])
        .execute();
      const answers = await transaction
        .deleteFrom('remembered_answers')
        .where('user_name', '=', user)
        .executeTakeFirst();
      await sweep(transaction);
      const open = approvals.filter(
        ({ state, expires_at }) => (state === 'pending' || state === 'approved') && expires_at > Date.now(),
      );
      return { approvals: open.length, remembered: Number(answers.numDeletedRows) };
    });
  }

  /** Deletes what a member was allowed under teams that they no longer have, so that it cannot come back with them. */
  keepOnlyTeams(user: string, teamLists: string[]): Promise<void> {
    return this.#serially(async (transaction) => {
      for (const table of ['approvals', 'remembered_answers'] as const)
        await transaction.deleteFrom(table).where('user_name', '=', user).where('teams', 'not in', teamLists).execute();
    });
  }

  async watchUntil(id: string, until: number, viewer: Viewer): Promise<void> {
    const watchers = this.#database
      .insertInto('approval_watchers')
      .values({ id, until, viewer: JSON.stringify(viewer) });
    await watchers.onConflict((conflict) => conflict.column('id').doUpdateSet({ until })).execute();
    await this.#database.deleteFrom('approval_watchers').where('until', '<=', Date.now()).execute();
  }

  /** Whether someone who could approve this approval is watching. */
  async isWatched(approval: AwaitedApproval): Promise<boolean> {
    const query = this.#database.selectFrom('approval_watchers').select('viewer').where('until', '>', Date.now());
    return (await query.execute()).some(
      ({ viewer }) => viewer !== null && approvalRefusal(JSON.parse(viewer) as Viewer, approval) === undefined,
    );
  }

  #serially<T>(work: (transaction: Kysely<ApprovalSchema>) => Promise<T>): Promise<T> {
    return this.store.serially<ApprovalSchema, T>('approvals', work);
  }

  #pending(database: Kysely<ApprovalSchema>) {
    return database.selectFrom('approvals').where('state', '=', 'pending').where('expires_at', '>', Date.now());
  }
}

function visibleTo(member: Member | undefined, query: ApprovalQuery): ApprovalQuery {
  if (!member) return query;
  const { user, teams } = member;
  return query.where((row) =>
    row.or([row('user_name', '=', user), ...teams.map((team) => row('approver', '=', `team:${team}`))]),
  );
}

async function sweep(database: Kysely<ApprovalSchema>): Promise<void> {
  await database
    .deleteFrom('approvals')
    .where('expires_at', '<', Date.now() - RETENTION_MS)
    .execute();
  const open = database
    .selectFrom('approvals')
    .select('id')
    .where('state', 'in', ['pending', 'approved'])
    .where('expires_at', '>', Date.now());
  await database.deleteFrom('full_arguments').where('id', 'not in', open).execute();
}

/** A new answer to a call replaces the earlier ones, except a rejection, which stays until it expires. */
async function forgetOthers(
  database: Kysely<ApprovalSchema>,
  { id, binding: callDigest }: StoredApproval,
): Promise<void> {
  await database
    .deleteFrom('approvals')
    .where('binding', '=', callDigest)
    .where('id', '!=', id)
    .where('state', 'in', ['pending', 'approved', 'declined'])
    .execute();
}

async function remember(database: Kysely<ApprovalSchema>, approval: StoredApproval): Promise<void> {
  const { id, user_name, server, identity, tool } = approval;
  const answer = {
    id,
    teams: approval.teams,
    fingerprint: approval.fingerprint as string,
    workspace: approval.workspace,
    decided_by: approval.decided_by as string,
    created_at: Date.now(),
  };
  await database
    .insertInto('remembered_answers')
    .values({ user_name, server, identity, tool, ...answer })
    .onConflict((conflict) => conflict.columns(['server', 'identity', 'tool', 'user_name']).doUpdateSet(answer))
    .execute();
  await releaseCovered(database, approval);
}

/** Ends the other waiting approvals that an "always" covers. It does not cover a call that has had a "no". */
async function releaseCovered(database: Kysely<ApprovalSchema>, approval: StoredApproval): Promise<void> {
  const { user_name, teams, server, identity, tool, fingerprint, decided_by } = approval;
  const refused = database
    .selectFrom('approvals')
    .select('binding')
    .where('state', 'in', ['declined', 'rejected'])
    .where('expires_at', '>', Date.now());
  await database
    .updateTable('approvals')
    .set({ state: 'used', decided_by })
    .where((where) => where.and({ state: 'pending', user_name, server, identity, tool, fingerprint }))
    .where('teams', teams === null ? 'is' : '=', teams)
    .where('expires_at', '>', Date.now())
    .where('binding', 'not in', refused)
    .execute();
}
