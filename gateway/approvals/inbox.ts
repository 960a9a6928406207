import { basename } from 'node:path';
import type { Limits } from '../../config/servers-schema.ts';
import type { Vault } from '../../connectors/vault/vault.ts';
import type { Kind } from '../../policy/file.ts';
import type { Approver } from '../../policy/schema.ts';
import { AccessDenied } from '../../protocol/access-denied.ts';
import { parseJson } from '../../protocol/json-parse.ts';
import { isStoreUnavailable } from '../../store/unavailable.ts';
import { UserError } from '../../system/error-text.ts';
import type { StoredAnswer, StoredApproval } from './schema.ts';
import type { AnswerFilter, ApprovalTable } from './table.ts';
import { approvalRefusal, maySee, type Viewer } from './viewer.ts';

export interface Approval {
  id: string;
  /** `approved` waits for its call, and is `used` after it. `expired` was never answered, or never used. */
  state: 'pending' | 'approved' | 'used' | 'rejected' | 'expired';
  user: string;
  client: string | null;
  workspace: string | null;
  kind: Kind;
  server: string;
  tool: string;
  arguments: Record<string, unknown>;
  /** The same arguments as they were written, with every digit of their numbers. */
  argumentsText: string;
  /** False if the arguments are only a redacted excerpt, as they are once the approval is over. */
  isComplete: boolean;
  rule: string;
  reason: string | null;
  approver: Approver;
  /** Whether the person who asked for this may approve it. */
  canApprove: boolean;
  canRemember: boolean;
  decidedBy: string | null;
  note: string | null;
  createdAt: string;
  expiresAt: string;
}

export interface RememberedAnswer {
  id: string;
  user: string;
  server: string;
  tool: string;
  /** Where it was given. */
  workspace: string | null;
  approvedBy: string;
  createdAt: string;
}

export interface Settlement {
  action: 'approve' | 'reject';
  always?: boolean | undefined;
  note?: string | undefined;
  by: string;
}

/** A watcher that stops polling counts as gone after this long. */
const WATCHER_TTL_MS = 3000;

/** How long a "no" holds for the same call. */
export function rejectionLifetime({ approvalTimeout }: Limits): number {
  return Math.min(approvalTimeout, 10 * 60_000);
}

function stateOf({ state, expires_at }: StoredApproval): Approval['state'] {
  if (state === 'declined') return 'rejected';
  return (state === 'pending' || state === 'approved') && expires_at <= Date.now() ? 'expired' : state;
}

function toApproval(stored: StoredApproval, full: string | undefined, canApprove: boolean): Approval {
  const { id, client, workspace, kind, server, tool, rule, reason, approver } = stored;
  const argumentsText = full ?? stored.arguments;
  return {
    id,
    state: stateOf(stored),
    user: stored.user_name,
    client,
    workspace,
    kind,
    server,
    tool,
    arguments: parseJson(argumentsText) as Approval['arguments'],
    argumentsText,
    isComplete: full !== undefined || stored.full_size === 0,
    rule,
    reason,
    approver,
    canApprove,
    canRemember: stored.fingerprint !== null,
    decidedBy: stored.decided_by,
    note: stored.note,
    createdAt: new Date(stored.created_at).toISOString(),
    expiresAt: new Date(stored.expires_at).toISOString(),
  };
}

function toAnswer({ id, user_name, server, tool, workspace, decided_by, created_at }: StoredAnswer): RememberedAnswer {
  const createdAt = new Date(created_at).toISOString();
  return { id, user: user_name, server, tool, workspace: workspace || null, approvedBy: decided_by, createdAt };
}

function missing(id: string): UserError {
  return new UserError(`There is no approval ${id}. \`gateway approvals\` lists those that are waiting.`);
}

/** Lists and settles approvals for an operator, or for a member, who sees their own and those that ask their teams. */
export class Inbox {
  constructor(
    private readonly table: ApprovalTable,
    private readonly vault: Vault,
    private readonly limits: () => Limits,
    private readonly viewer: Viewer = { user: '', teams: [], isOperator: true },
  ) {}

  of(user: string, teams: readonly string[] = [], isOperator = false): Inbox {
    return new Inbox(this.table, this.vault, this.limits, { user, teams, isOperator });
  }

  /** With `isBrief`, long arguments are left as an excerpt. That is for callers who poll. */
  async find(id: string, isBrief = false): Promise<Approval> {
    const found = await this.table.find(id);
    if (!found || !maySee(this.viewer, found)) throw missing(id);
    return this.#shown(found, isBrief ? undefined : await this.#fullArguments(found));
  }

  hasPending(): Promise<boolean> {
    return this.table.hasPending();
  }

  async pending(isBrief = false): Promise<Approval[]> {
    const approvals: Approval[] = [];
    for (const stored of await this.table.pending(this.viewer.isOperator ? undefined : this.viewer))
      approvals.push(this.#shown(stored, isBrief ? undefined : await this.#fullArguments(stored)));
    return approvals;
  }

  async answered(only?: AnswerFilter): Promise<Approval[]> {
    const stored = await this.table.latestAnswered(only, this.viewer.isOperator ? undefined : this.viewer);
    return stored.map((one) => this.#shown(one, undefined));
  }

  /** Records that someone is watching, so that calls wait for their answer. Repeat it about once a second. */
  watch(watcher: string, isLeaving = false): Promise<void> {
    return this.table.watchUntil(
      `${watcher} ${this.viewer.user}`,
      isLeaving ? 0 : Date.now() + WATCHER_TTL_MS,
      this.viewer,
    );
  }

  async settle(id: string, { action, always = false, note, by }: Settlement): Promise<Approval> {
    const remembers = always && action === 'approve';
    const shown = await this.find(id);
    if (action === 'approve' && shown.state === 'pending' && !shown.isComplete) {
      await this.table.expire(id);
      throw new UserError(
        `The arguments of approval ${id} can no longer be read in full, so it has been withdrawn. Make the call again.`,
      );
    }
    const decide = (found: StoredApproval | undefined): StoredApproval => {
      if (!found || !maySee(this.viewer, found)) throw missing(id);
      const refusal = action === 'reject' && this.viewer.isOperator ? undefined : approvalRefusal(this.viewer, found);
      if (refusal) throw new AccessDenied(403, `${refusal} approval ${id}.`);
      // An approval that no call has used yet can still be rejected.
      if (found.state !== 'pending' && !(found.state === 'approved' && action === 'reject')) {
        throw new UserError(`Approval ${id} was already ${found.state}.`);
      }
      if (found.expires_at <= Date.now()) throw new UserError(`Approval ${id} has expired. Make the call again.`);
      if (remembers && found.fingerprint === null) {
        throw new UserError(
          `This call is asked about every time (${found.rule}), so --always does not apply. Approve it once.`,
        );
      }
      const lifetime = action === 'approve' ? this.limits().approvalTimeout : rejectionLifetime(this.limits());
      // With "always", the remembered answer lets the call through. Mark this approval used, so that it cannot be used
      // after that answer is revoked.
      const approvedState = remembers ? 'used' : 'approved';
      const state = action === 'reject' ? 'rejected' : approvedState;
      return { ...found, state, decided_by: by, note: note ?? null, expires_at: Date.now() + lifetime };
    };
    return {
      ...this.#shown(
        await this.table.settle(id, decide, remembers),
        shown.isComplete ? shown.argumentsText : undefined,
      ),
      state: action === 'approve' ? 'approved' : 'rejected',
    };
  }

  async remembered(): Promise<RememberedAnswer[]> {
    const { user, isOperator } = this.viewer;
    return (await this.table.answers()).filter(({ user_name }) => isOperator || user_name === user).map(toAnswer);
  }

  /** Forgets remembered answers: one by its id, all of a server's, or those for one tool. */
  async revoke(idOrServer: string, tool?: string): Promise<RememberedAnswer[]> {
    const own = this.viewer.isOperator ? {} : { user_name: this.viewer.user };
    const byId = tool === undefined ? await this.table.forget({ ...own, id: idOrServer }) : [];
    const revoked =
      byId.length > 0
        ? byId
        : await this.table.forget({ ...own, server: idOrServer, ...(tool !== undefined && { tool }) });
    if (revoked.length === 0)
      throw new UserError('No such answer is remembered. `gateway approvals --remembered` lists them.');
    return revoked.map(toAnswer);
  }

  /** Undefined if the row itself holds the arguments, if they were deleted, or if the vault's key is unavailable. */
  async #fullArguments({ id, full_size }: StoredApproval): Promise<string | undefined> {
    const full = full_size > 0 ? await this.table.fullArguments(id) : undefined;
    if (full?.form !== 'encrypted') return full?.content;
    return this.vault.decrypt(`approval:${id}`, full.content).catch((error: unknown) => {
      if (isStoreUnavailable(error)) throw error;
      return undefined;
    });
  }

  /** A member must not learn where the gateway's machine keeps its files. */
  #shown(stored: StoredApproval, full: string | undefined): Approval {
    const canApprove = approvalRefusal(this.viewer, stored) === undefined;
    return toApproval(this.viewer.isOperator ? stored : { ...stored, rule: basename(stored.rule) }, full, canApprove);
  }
}
