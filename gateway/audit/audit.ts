import type { Caller } from '../../config/load.ts';
import type { AuditSettings } from '../../config/servers-schema.ts';
import { citation, type Decision } from '../../policy/decision.ts';
import type { Kind } from '../../policy/file.ts';
import type { Call } from '../../protocol/call.ts';
import { type ErrorCode, GatewayError, RpcError } from '../../protocol/errors.ts';
import { needsInput } from '../../protocol/questions.ts';
import { errorCodeOf, type Reply } from '../../protocol/replies.ts';
import { errorText } from '../../system/error-text.ts';
import type { Log } from '../../system/log.ts';
import type { Secrets } from '../../system/secrets.ts';
import { within } from '../../system/waiting.ts';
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

/** Hears of each row as it is made, on the path of the call. The server's name is empty if the call led to none. */
export interface AuditObserver {
  ended(trail: Trail, server: string, kind: Kind, outcome: AuditOutcome, code: string | null, duration: number): void;
}

const FLUSH_AFTER = 50;
const LONGEST_RETRY = 1000;
const WAIT_AT_EXIT = 3000;
const PRUNE_EVERY = 1000;

/** While the store cannot be written, this many rows wait for it. */
const MOST_WAITING = 50_000;
const WRITTEN_AT_ONCE = 2000;
const DROPPED_AT_ONCE = 1000;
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
  #rowsUnderWay = 0;
  #rowsLost = 0;
  /** Writes take turns, so that rows keep their order and a store that hangs holds one batch. */
  #writing: Promise<void> = Promise.resolve();
  #timer: NodeJS.Timeout | undefined;
  #prunedAt = 0;
  #failures = 0;
  #isClosed = false;

  constructor(
    private readonly table: AuditTable,
    private readonly settings: () => AuditSettings,
    private readonly secrets: Secrets,
    private readonly log: Log,
    private readonly observer?: AuditObserver,
  ) {}

  get rowsWaiting(): number {
    return this.#waiting.length + this.#rowsUnderWay;
  }

  get rowsLost(): number {
    return this.#rowsLost;
  }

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
    const kind =
      target?.kind ??
      (call.method.startsWith('resources/') ? 'read' : call.method === 'prompts/get' ? 'prompt' : 'call');
    const named = target?.placement.server.name ?? (end instanceof GatewayError ? end.details.server : undefined);
    const server = typeof named === 'string' ? named : null;
    this.observer?.ended(trail, server ?? '', kind, outcome, code, duration);
    if (this.#waiting.length + this.#rowsUnderWay >= MOST_WAITING) this.#dropOldest();
    const row = [
      Date.now() - Math.round(duration),
      caller.user,
      caller.teams.join(),
      caller.workspace ?? null,
      call.client.info?.string('name')?.slice(0, 100) ?? null,
      kind,
      server,
      name,
      args.text,
      args.hidden.length > 0 ? JSON.stringify(args.hidden) : null,
      decision?.action ?? null,
      decision ? citation(decision) : null,
      trail.approver ?? null,
      outcome,
      code,
      Math.round(duration * 100) / 100,
    ];
    // A part of a string keeps the whole request alive, so a row that may wait long gets copies.
    this.#waiting.push(this.#failures > 0 || this.#rowsUnderWay > 0 ? structuredClone(row) : row);
    this.#timer ??= setTimeout(() => void this.flush(), FLUSH_AFTER);
  }

  async read(filter: AuditFilter): Promise<AuditRow[]> {
    await this.flush();
    await this.#prune().catch(() => {});
    return this.table.select(filter);
  }

  /** Never rejects. Rows that cannot be written are tried again. */
  flush(): Promise<void> {
    return (this.#writing = this.#writing.then(() => this.#write()));
  }

  /** Gives a store that another process holds, or that is away, a moment to come back. */
  async close(): Promise<void> {
    const deadline = Date.now() + WAIT_AT_EXIT;
    for (;;) {
      await within(deadline - Date.now(), this.flush());
      if (this.rowsWaiting === 0 || Date.now() >= deadline) break;
      await new Promise((resolve) => setTimeout(resolve, FLUSH_AFTER));
    }
    this.#isClosed = true;
    clearTimeout(this.#timer);
    this.table.close();
    if (this.rowsWaiting > 0) this.log.error({ rows: this.rowsWaiting }, 'Audit rows were lost at exit.');
  }

  #clean(name: string): string {
    return this.secrets.redact(name.slice(0, 8 * LONGEST_NAME)).slice(0, LONGEST_NAME);
  }

  async #write(): Promise<void> {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    if (this.#waiting.length === 0 || this.#isClosed) return;
    // In pieces, since preparing a whole backlog for a store that is still away would hold up calls.
    for (let due = this.#waiting.length; due > 0; due -= WRITTEN_AT_ONCE) {
      const rows = this.#waiting.splice(0, WRITTEN_AT_ONCE);
      this.#rowsUnderWay = rows.length;
      try {
        await this.table.insert(rows);
        this.#failures = 0;
      } catch (error) {
        return this.#keep(rows, error);
      } finally {
        this.#rowsUnderWay = 0;
      }
      // SQLite writes without yielding, so calls get a turn between the pieces of a backlog.
      if (due > WRITTEN_AT_ONCE) await new Promise(setImmediate);
    }
    if (Date.now() - this.#prunedAt > PRUNE_EVERY) await this.#prune().catch(() => {});
  }

  #keep(rows: unknown[][], error: unknown): void {
    this.#waiting = rows.concat(this.#waiting);
    if (this.#failures === 0)
      this.log.warn(`The audit log cannot be written now, and will be tried again: ${errorText(error)}`);
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => void this.flush(), Math.min(FLUSH_AFTER * 2 ** this.#failures++, LONGEST_RETRY));
  }

  #dropOldest(): void {
    const rows = this.#waiting.splice(0, DROPPED_AT_ONCE).length;
    this.#rowsLost += rows;
    this.log.error({ rows }, 'Audit rows were lost.');
  }

  async #prune(): Promise<void> {
    const { maxRows, retention } = this.settings();
    const hasMore = await this.table.prune(maxRows, Date.now() - retention);
    this.#prunedAt = hasMore ? 0 : Date.now();
  }
}
