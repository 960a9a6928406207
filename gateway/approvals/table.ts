import type { Kysely } from 'kysely';
import type { Kind } from '../../policy/file.ts';
import type { Store, Tables } from '../../store/store.ts';

/** One call that needed a person's word. `used` is the end of an approval: its call has been let through. */
export interface StoredApproval {
  id: string;
  /** A digest of the caller, the server, the tool and the exact arguments. */
  binding: string;
  state: 'pending' | 'approved' | 'rejected' | 'used';
  user_name: string;
  client: string | null;
  workspace: string | null;
  kind: Kind;
  server: string;
  identity: string;
  tool: string;
  /** Of the tool's definition. Null where the answer cannot be remembered. */
  fingerprint: string | null;
  arguments: string;
  rule: string;
  reason: string | null;
  approver: 'caller' | 'operator';
  created_at: number;
  expires_at: number;
  decided_by: string | null;
  note: string | null;
}

/** An "always". */
export interface StoredAnswer {
  id: string;
  user_name: string;
  server: string;
  identity: string;
  tool: string;
  fingerprint: string;
  decided_by: string;
  created_at: number;
}

interface Schema {
  approvals: StoredApproval;
  remembered_answers: StoredAnswer;
  /** With a user, only that user's calls are watched. */
  approval_watchers: { id: string; until: number; user_name: string | null };
}

export const APPROVAL_TABLES: Tables = {
  owner: 'approvals',
  migrations: [
    async ({ schema }) => {
      const create = (name: string, texts: string, times: string): Promise<void> => {
        let table = schema.createTable(name).addColumn('id', 'text', (column) => column.primaryKey());
        for (const column of texts.match(/\w+/g) ?? []) table = table.addColumn(column, 'text');
        for (const column of times.split(' ')) table = table.addColumn(column, 'bigint', (time) => time.notNull());
        return table.execute();
      };
      const call = 'binding state user_name client workspace kind server identity tool fingerprint arguments';
      await create('approvals', `${call} rule reason approver decided_by note`, 'created_at expires_at');
      await create('remembered_answers', 'user_name server identity tool fingerprint decided_by', 'created_at');
      await create('approval_watchers', '', 'until');
      await schema.createIndex('approvals_by_binding').on('approvals').column('binding').execute();
      await schema
        .createIndex('one_answer_a_tool')
        .unique()
        .on('remembered_answers')
        .columns(['server', 'identity', 'tool', 'user_name'])
        .execute();
    },
    ({ schema }) => schema.alterTable('approval_watchers').addColumn('user_name', 'text').execute(),
  ],
};

const KEPT_AFTER_EXPIRY = 7 * 86_400_000;

type AnswerKey = Pick<StoredAnswer, 'user_name' | 'server' | 'identity' | 'tool' | 'fingerprint'>;

/** Each change of state is one transaction that runs alone, so that processes can share the store. */
export class ApprovalTable {
  readonly #database: Kysely<Schema>;

  constructor(private readonly store: Store) {
    this.#database = store.tables<Schema>();
  }

  /** The approval that stands for this binding now. */
  standing(binding: string, database = this.#database): Promise<StoredApproval | undefined> {
    return database
      .selectFrom('approvals')
      .selectAll()
      .where('binding', '=', binding)
      .where('state', '!=', 'used')
      .where('expires_at', '>', Date.now())
      .executeTakeFirst();
  }

  /** Adds a pending approval unless one stands already, and resolves with the one that does. Absent past the limit. */
  open(approval: StoredApproval, mostPending: number): Promise<StoredApproval | undefined> {
    return this.#serially(async (transaction) => {
      const standing = await this.standing(approval.binding, transaction);
      if (standing) return standing;
      await transaction
        .deleteFrom('approvals')
        .where('expires_at', '<', Date.now() - KEPT_AFTER_EXPIRY)
        .execute();
      const pending = await this.#pending(transaction)
        .select('id')
        .where('user_name', '=', approval.user_name)
        .execute();
      if (pending.length >= mostPending) return undefined;
      await transaction.insertInto('approvals').values(approval).execute();
      return approval;
    });
  }

  /** Resolves with whether this was the one call that an approval lets through. */
  use(id: string): Promise<boolean> {
    return this.#serially(async (transaction) => {
      const update = transaction.updateTable('approvals').set({ state: 'used' }).where('id', '=', id);
      return (await update.where('state', '=', 'approved').executeTakeFirst()).numUpdatedRows === 1n;
    });
  }

  async unuse(id: string): Promise<void> {
    const update = this.#database.updateTable('approvals').set({ state: 'approved' }).where('id', '=', id);
    await update.where('state', '=', 'used').execute();
  }

  /** Records an answer given in the editor. It also ends whatever was open for the same call. */
  answered(approval: StoredApproval, always: boolean): Promise<void> {
    return this.#serially(async (transaction) => {
      await transaction
        .deleteFrom('approvals')
        .where('expires_at', '<', Date.now() - KEPT_AFTER_EXPIRY)
        .execute();
      await transaction
        .deleteFrom('approvals')
        .where('binding', '=', approval.binding)
        .where('state', 'in', ['pending', 'approved'])
        .execute();
      await transaction.insertInto('approvals').values(approval).execute();
      if (always) await remember(transaction, approval);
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
      if (always) await remember(transaction, settled);
      return settled;
    });
  }

  find(id: string, database = this.#database): Promise<StoredApproval | undefined> {
    return database.selectFrom('approvals').selectAll().where('id', '=', id).executeTakeFirst();
  }

  pending(user?: string): Promise<StoredApproval[]> {
    const all = this.#pending(this.#database).selectAll().orderBy('created_at');
    return (user === undefined ? all : all.where('user_name', '=', user)).execute();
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

  async watchUntil(id: string, until: number, user: string | undefined): Promise<void> {
    const watchers = this.#database.insertInto('approval_watchers').values({ id, until, user_name: user ?? null });
    await watchers.onConflict((conflict) => conflict.column('id').doUpdateSet({ until })).execute();
    await this.#database.deleteFrom('approval_watchers').where('until', '<=', Date.now()).execute();
  }

  /** Whether someone who could settle this approval is looking. */
  async isWatched(approval: StoredApproval): Promise<boolean> {
    const query = this.#database.selectFrom('approval_watchers').select('user_name').where('until', '>', Date.now());
    return (await query.execute()).some(
      ({ user_name }) => user_name === null || (user_name === approval.user_name && approval.approver === 'caller'),
    );
  }

  #serially<T>(work: (transaction: Kysely<Schema>) => Promise<T>): Promise<T> {
    return this.store.serially<Schema, T>('approvals', work);
  }

  #pending(database: Kysely<Schema>) {
    return database.selectFrom('approvals').where('state', '=', 'pending').where('expires_at', '>', Date.now());
  }
}

async function remember(database: Kysely<Schema>, approval: StoredApproval): Promise<void> {
  const { id, user_name, server, identity, tool } = approval;
  const answer = {
    id,
    fingerprint: approval.fingerprint as string,
    decided_by: approval.decided_by as string,
    created_at: Date.now(),
  };
  await database
    .insertInto('remembered_answers')
    .values({ user_name, server, identity, tool, ...answer })
    .onConflict((conflict) => conflict.columns(['server', 'identity', 'tool', 'user_name']).doUpdateSet(answer))
    .execute();
}
