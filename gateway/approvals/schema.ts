import { type Kysely, sql } from 'kysely';
import type { Kind } from '../../policy/file.ts';
import type { Approver } from '../../policy/schema.ts';
import type { Tables } from '../../store/tables.ts';

/** One call that needed a person's approval. */
export interface StoredApproval {
  id: string;
  /** The call digest (`ApprovalDraft.callDigest`). It has nothing to do with a `ServerBinding`. */
  binding: string;
  /**
   * `used` means that the call has been let through. `rejected` refuses the call until the row expires. `declined` is a
   * "no" in the editor's form: the person can be asked again, but no "always" applies until the row expires.
   */
  state: 'pending' | 'approved' | 'used' | 'rejected' | 'declined';
  user_name: string;
  /** A member's teams at the time, joined with commas. Null for the gateway's owner. */
  teams: string | null;
  client: string | null;
  workspace: string | null;
  kind: Kind;
  server: string;
  identity: string;
  tool: string;
  /** The fingerprint of the tool's definition. Null if the answer cannot be remembered. */
  fingerprint: string | null;
  /** The arguments in full, unless they are long or may hold a secret. Then this is a redacted excerpt. */
  arguments: string;
  /** The length of the full arguments if `arguments` is an excerpt, and otherwise 0. */
  full_size: number;
  rule: string;
  reason: string | null;
  approver: Approver;
  created_at: number;
  expires_at: number;
  decided_by: string | null;
  note: string | null;
}

/** A remembered "always" answer. */
export interface StoredAnswer {
  id: string;
  user_name: string;
  /** For a member, the answer holds only while they have exactly these teams. */
  teams: string | null;
  server: string;
  identity: string;
  tool: string;
  fingerprint: string;
  /** Where the answer was given. Null outside any workspace, and empty if that is no longer known. */
  workspace: string | null;
  decided_by: string;
  created_at: number;
}

/**
 * The arguments in full, when the approval holds an excerpt. They are kept only while the approval can still be given
 * or used.
 */
export interface FullArguments {
  id: string;
  form: 'plain' | 'encrypted';
  content: string;
}

export interface ApprovalSchema {
  approvals: StoredApproval;
  full_arguments: FullArguments;
  remembered_answers: StoredAnswer;
  /** `viewer` is the JSON of who is watching. */
  approval_watchers: { id: string; until: number; viewer: string | null };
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
    async (database) => {
      const { schema } = database;
      const tables = database as unknown as Kysely<ApprovalSchema>;
      await schema
        .createTable('full_arguments')
        .addColumn('id', 'text', (column) => column.primaryKey())
        .addColumn('form', 'text', (column) => column.notNull())
        .addColumn('content', 'text', (column) => column.notNull())
        .execute();
      await schema
        .alterTable('approvals')
        .addColumn('full_size', 'bigint', (column) => column.notNull().defaultTo(0))
        .execute();
      // These rows hold excerpts whose full text was never stored, so they cannot be approved.
      await tables
        .updateTable('approvals')
        .set({ full_size: sql`length(arguments)` })
        .where((where) => where.or([where('arguments', 'like', '%[redacted]%'), where('arguments', 'like', '%…%')]))
        .execute();
      await schema.alterTable('remembered_answers').addColumn('workspace', 'text').execute();
      await tables.updateTable('remembered_answers').set({ workspace: '' }).execute();
      await tables
        .updateTable('remembered_answers')
        .from('approvals')
        .set((row) => ({ workspace: row.ref('approvals.workspace') }))
        .whereRef('approvals.id', '=', 'remembered_answers.id')
        .execute();
    },
    async ({ schema }) => {
      await schema.alterTable('approvals').addColumn('teams', 'text').execute();
      await schema.alterTable('remembered_answers').addColumn('teams', 'text').execute();
      await schema.alterTable('approval_watchers').addColumn('viewer', 'text').execute();
    },
  ],
};
