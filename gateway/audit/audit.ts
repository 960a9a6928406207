import type { Caller } from '../../config/load.ts';
import type { AuditSettings } from '../../config/servers-schema.ts';
import { citation, type Decision } from '../../policy/decision.ts';
import type { Call } from '../../protocol/call.ts';
import { type ErrorCode, GatewayError, RpcError } from '../../protocol/errors.ts';
import { needsInput } from '../../protocol/questions.ts';
import { errorCodeOf, type Reply } from '../../protocol/replies.ts';
import { errorText } from '../../system/error-text.ts';
import type { Log } from '../../system/log.ts';
import type { Secrets } from '../../system/secrets.ts';
import { argumentsOf, OverRate } from '../refusals.ts';
import type { Target } from '../targets.ts';
import { redactArguments } from './redact-arguments.ts';
import type { AuditFilter, AuditOutcome, AuditRow, AuditTable } from './table.ts';

/** What the pipeline has learned of a request so far. */
export interface Trail {
  readonly caller: Caller;
  readonly call: Call;
  readonly started: number;
  target: Target | undefined;
  decision: Decision | undefined;
  approver: string | undefined;
}

const FLUSH_AFTER = 50;
const PRUNE_EVERY = 1000;

/** While the store cannot be written, this many rows wait for it. */
const MOST_WAITING = 50_000;
const LONGEST_NAME = 500;

/** The gateway tried, and the server failed. Every other code of ours means that nothing was sent. */
const FAILURES: readonly ErrorCode[] = [
  'SERVER_UNAVAILABLE',
  'TIMEOUT',
  'AUTH_REQUIRED',
  'LIMIT_EXCEEDED',
  'RATE_LIMITED',
];

function outcomeOf({ call }: Trail, end: Reply | Error): [AuditOutcome, code: string | null] {
  if (end instanceof Error) {
    if (call.cancellation.reason) return ['cancelled', null];
    if (end instanceof OverRate) return ['refused', end.code];
    if (end instanceof GatewayError) return [FAILURES.includes(end.code) ? 'error' : 'refused', end.code];
    return end instanceof RpcError ? ['refused', String(end.code)] : ['error', null];
  }
  if (end.error) return ['error', String(errorCodeOf(end))];
  return [end.result.get('isError')?.text === 'true' ? 'error' : needsInput(end) ? 'input-required' : 'ok', null];
}

/** The record of every call. A row is made as the call ends, and written with others a moment later. */
export class Audit {
  #waiting: unknown[][] = [];
  #timer: NodeJS.Timeout | undefined;
  #prunedAt = 0;
  #isFailing = false;

  constructor(
    private readonly table: AuditTable,
    private readonly settings: () => AuditSettings,
    private readonly secrets: Secrets,
    private readonly log: Log,
  ) {}

  record(trail: Trail, end: Reply | Error): void {
    const { caller, call, target, decision } = trail;
    // A completion is sent for each key that is pressed, and does nothing.
    if (call.method === 'completion/complete') return;
    const { arguments: keepsArguments, argumentSize } = this.settings();
    const given = target ? argumentsOf(target) : call.params.get('arguments');
    const args = keepsArguments ? redactArguments(given, this.secrets, argumentSize) : { text: '{}', hidden: [[]] };
    const name =
      target?.route?.name ??
      this.#clean(target?.name ?? call.params.string('name') ?? call.params.string('uri') ?? call.method);
    const duration = performance.now() - trail.started;
    const [outcome, code] = outcomeOf(trail, end);
    this.#waiting.push([
      Date.now() - Math.round(duration),
      caller.user,
      caller.teams.join(),
      caller.workspace ?? null,
      call.client.info?.string('name')?.slice(0, 100) ?? null,
      target?.kind ??
        (call.method.startsWith('resources/') ? 'read' : call.method === 'prompts/get' ? 'prompt' : 'call'),
      target?.placement.server.name ?? (end instanceof GatewayError ? (end.details.server ?? null) : null),
      name,
      args.text,
      args.hidden.length > 0 ? JSON.stringify(args.hidden) : null,
      decision?.action ?? null,
      decision ? citation(decision) : null,
      trail.approver ?? null,
      outcome,
      code,
      Math.round(duration * 100) / 100,
    ]);
    this.#timer ??= setTimeout(() => void this.flush(), FLUSH_AFTER);
  }

  async read(filter: AuditFilter): Promise<AuditRow[]> {
    await this.flush();
    await this.#prune().catch(() => {});
    return this.table.select(filter);
  }

  /** Never rejects. Rows that cannot be written are tried again. */
  async flush(): Promise<void> {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    const rows = this.#waiting;
    if (rows.length === 0) return;
    this.#waiting = [];
    try {
      await this.table.insert(rows);
      this.#isFailing = false;
    } catch (error) {
      return this.#keep(rows, error);
    }
    if (Date.now() - this.#prunedAt > PRUNE_EVERY) await this.#prune().catch(() => {});
  }

  /** Gives a store that another process holds a moment to come free. */
  async close(): Promise<void> {
    for (let attempts = 0; attempts < 40; attempts++) {
      await this.flush();
      if (this.#waiting.length === 0) break;
      await new Promise((resolve) => setTimeout(resolve, FLUSH_AFTER));
    }
    clearTimeout(this.#timer);
    this.table.close();
    if (this.#waiting.length > 0) this.log.error({ rows: this.#waiting.length }, 'Audit rows were lost at exit.');
  }

  #clean(name: string): string {
    return this.secrets.redact(name.slice(0, 8 * LONGEST_NAME)).slice(0, LONGEST_NAME);
  }

  #keep(rows: unknown[][], error: unknown): void {
    const all = rows.concat(this.#waiting);
    this.#waiting = all.slice(-MOST_WAITING);
    if (all.length > MOST_WAITING) this.log.error({ rows: all.length - MOST_WAITING }, 'Audit rows were lost.');
    else if (!this.#isFailing)
      this.log.warn(`The audit log cannot be written now, and will be tried again: ${errorText(error)}`);
    this.#isFailing = true;
    this.#timer ??= setTimeout(() => void this.flush(), FLUSH_AFTER);
  }

  async #prune(): Promise<void> {
    const { maxRows, retention } = this.settings();
    const hasMore = await this.table.prune(maxRows, Date.now() - retention);
    this.#prunedAt = hasMore ? 0 : Date.now();
  }
}
