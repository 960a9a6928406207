import { once } from 'node:events';
import type { AuditSettings } from '../../config/servers-schema.ts';
import { citation } from '../../policy/decision.ts';
import type { Kind } from '../../policy/file.ts';
import { type ErrorCode, GatewayError, RpcError } from '../../protocol/errors.ts';
import { needsInput } from '../../protocol/questions.ts';
import { redactArguments } from '../../protocol/redact-arguments.ts';
import { errorCodeOf, type Reply } from '../../protocol/replies.ts';
import { isStoreUnavailable } from '../../store/unavailable.ts';
import { guardFromExit } from '../../system/exit-guard.ts';
import { InFlightSet } from '../../system/in-flight.ts';
import type { Log } from '../../system/log.ts';
import type { Redactor, Secrets } from '../../system/secrets.ts';
import { waitAtMost } from '../../system/waiting.ts';
import type { CallRecord, CallOutcome } from '../catalog/call-record.ts';
import { ApprovalDeclined, argumentsOf, RateLimitExceeded } from '../catalog/refusals.ts';
import { type AdminEvent, adminRow } from './administration.ts';
import { type FeedPage, readFeed } from './feed.ts';
import type { AuditOutcome, AuditRow, InFlightRow, RowValues } from './rows.ts';
import type { AuditFilter, AuditTable } from './table.ts';
import { AuditWriter } from './writer.ts';

/**
 * Is told about each row as it is made, on the call's path. The server's name is empty if the call resolved to none.
 */
export interface AuditObserver {
  ended(
    callRecord: CallRecord,
    server: string,
    kind: Kind,
    outcome: CallOutcome,
    code: string | null,
    duration: number,
  ): void;
}

/**
 * One timer checks all calls in flight this often, and saves a provisional row for those that are at least this old.
 */
const PROVISIONAL_AFTER_MS = 200;
const PRUNE_INTERVAL_MS = 1000;
/** How often to look for what other processes have left: batches in the spool, and calls that never ended. */
const RECOVERY_INTERVAL_MS = 5000;
const MAX_NAME_LENGTH = 500;

/** With these codes the gateway tried and the server failed. Every other gateway code means that nothing was sent. */
const FAILURES: readonly ErrorCode[] = [
  'SERVER_UNAVAILABLE',
  'TIMEOUT',
  'AUTH_REQUIRED',
  'LIMIT_EXCEEDED',
  'RATE_LIMITED',
];

function outcomeOf({ call }: CallRecord, end: Reply | Error): [CallOutcome, code: string | null] {
  if (end instanceof Error) {
    if (call.cancellation.reason) return ['cancelled', null];
    if (isStoreUnavailable(end)) return ['error', 'STORE_UNAVAILABLE'];
    if (end instanceof RateLimitExceeded) return ['refused', end.code];
    if (end instanceof GatewayError) return [FAILURES.includes(end.code) ? 'error' : 'refused', end.code];
    return end instanceof RpcError ? ['refused', String(end.code)] : ['error', null];
  }
  if (end.error) return ['error', String(errorCodeOf(end))];
  if (end.result.get('isError')?.text === 'true') return ['error', null];
  return [needsInput(end) ? 'input-required' : 'ok', null];
}

function kindOf({ target, call: { method } }: CallRecord): Kind {
  if (target) return target.kind;
  if (method.startsWith('resources/')) return 'read';
  return method === 'prompts/get' ? 'prompt' : 'call';
}

function serverOf({ target }: CallRecord, end?: Reply | Error): string | null {
  const named = target?.binding.server.name ?? (end instanceof GatewayError ? end.details.server : undefined);
  return typeof named === 'string' ? named : null;
}

function cleanName(name: string, secrets: Redactor): string {
  return secrets.redact(name.slice(0, 8 * MAX_NAME_LENGTH)).slice(0, MAX_NAME_LENGTH);
}

/** Completions are not recorded: one is sent for each key press, and they have no effect. */
function isRecorded({ call }: CallRecord): boolean {
  return call.method !== 'completion/complete';
}

/**
 * Records every call. A row is made when the call ends, and written in a batch shortly after. A long call also gets a
 * provisional row while it is in flight, so that other processes can see it.
 */
export class Audit {
  readonly writer: AuditWriter;
  readonly #inFlight = new InFlightSet<CallRecord>();
  /** What each call's provisional row was made from, by the call's serial. */
  readonly #provisional = new Map<number, Pick<CallRecord, 'target' | 'decision' | 'approver'>>();
  /** The serials of the latest call that has begun, and of the latest that the journal has been given. */
  #lastBegun = 0;
  #lastJournaled = 0;
  #provisionalTimer: NodeJS.Timeout | undefined;
  #recoveryTimer: NodeJS.Timeout | undefined;
  #pruneTimer: NodeJS.Timeout | undefined;
  #isClosed = false;

  constructor(
    private readonly table: AuditTable,
    home: string,
    private readonly settings: () => AuditSettings,
    private readonly secrets: Secrets,
    log: Log,
    private readonly observer?: AuditObserver,
  ) {
    this.writer = new AuditWriter(table, home, log, {
      count: () => this.#inFlight.size,
      rows: (which) => this.#rowsInFlight(which),
    });
  }

  /** Starts importing what earlier processes have left, and saves waiting rows on any exit that still runs code. */
  start(): void {
    process.on('exit', this.#onExit);
    void this.#recoverPeriodically();
  }

  /** Throws if the call could not be recorded. Whether or not it throws, `record` must follow. */
  begin(callRecord: CallRecord): void {
    if (!isRecorded(callRecord)) return;
    if (this.writer.isBlocked) {
      throw new GatewayError(
        'STORE_UNAVAILABLE',
        'The audit log cannot be written, so this request was not sent on. `gateway status` has the cause.',
      );
    }
    callRecord.serial = this.#lastBegun = this.#inFlight.add(callRecord);
    this.writer.journalSoon();
    this.#provisionalTimer ??= setTimeout(() => this.#writeProvisionalRows(), PROVISIONAL_AFTER_MS).unref();
  }

  record(callRecord: CallRecord, end: Reply | Error): void {
    if (!isRecorded(callRecord)) return;
    const duration = performance.now() - callRecord.started;
    const [outcome, code] = outcomeOf(callRecord, end);
    const server = serverOf(callRecord, end);
    if (end instanceof ApprovalDeclined) callRecord.rejectedBy = end.rejectedBy ?? callRecord.caller.user;
    this.#end(callRecord, server, outcome, code, duration);
    this.observer?.ended(callRecord, server ?? '', kindOf(callRecord), outcome, code, duration);
    if (!this.#isClosed) this.#pruneTimer ??= setTimeout(() => void this.#prune(), PRUNE_INTERVAL_MS).unref();
  }

  /** Records an act of administration. */
  recordAdmin(event: AdminEvent): void {
    if (this.#isClosed) return;
    this.writer.add(adminRow(event, this.secrets));
    this.#pruneTimer ??= setTimeout(() => void this.#prune(), PRUNE_INTERVAL_MS).unref();
  }

  /**
   * For a command that makes a call with no gateway running. The command cannot wait for a full disk to be fixed, so
   * this first checks that a row can be saved. It also saves the row before a signal ends the process.
   */
  guardCommand<T>(call: () => Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      void guardFromExit(async (exiting) => {
        const interrupted = exiting.aborted || once(exiting, 'abort');
        await this.writer.probe();
        if (exiting.aborted) return;
        await Promise.race([
          interrupted,
          call()
            .finally(() => this.writer.save())
            .then(resolve, reject),
        ]);
        if (exiting.aborted) this.#onExit();
      });
    });
  }

  /** The calls that have ended, and those whose gateway process is gone. */
  async read(filter: AuditFilter): Promise<AuditRow[]> {
    await this.flush();
    await this.#prune();
    return this.table.select(filter);
  }

  async feed(filter: AuditFilter, cursor: string | undefined): Promise<FeedPage> {
    await this.flush();
    return readFeed(this.table, filter, cursor);
  }

  /** A page of rows from a search that stops after `timeout` milliseconds. */
  search(...query: Parameters<AuditTable['search']>): ReturnType<AuditTable['search']> {
    return this.table.search(...query);
  }

  inFlight(filter: AuditFilter): Promise<InFlightRow[]> {
    return this.table.inFlight(filter);
  }

  /** Brings the log up to date, as far as the store allows. Never rejects. */
  async flush(): Promise<void> {
    await this.writer.flush();
    // This runs after the spool is flushed, because the spool may hold the real end of a call that looks abandoned.
    if (this.writer.storeError === undefined && !this.#isClosed) await this.table.adoptAbandoned().catch(() => {});
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    for (const timer of [this.#provisionalTimer, this.#recoveryTimer]) clearTimeout(timer);
    this.#abandonCalls();
    await this.writer.close();
    // A short command may exit before the prune timer fires.
    if (this.#pruneTimer && this.writer.storeError === undefined) await waitAtMost(PRUNE_INTERVAL_MS, this.#prune());
    clearTimeout(this.#pruneTimer);
    if (this.writer.rowsInMemory === 0) process.off('exit', this.#onExit);
  }

  readonly #onExit = (): void => {
    this.#abandonCalls();
    this.writer.saveAtExit();
  };

  #abandonCalls(): void {
    for (const callRecord of this.#inFlight.values())
      this.#end(callRecord, serverOf(callRecord), 'unknown', null, performance.now() - callRecord.started);
  }

  /** Makes the call's final row, unless it already has one. */
  #end(
    callRecord: CallRecord,
    server: string | null,
    outcome: AuditOutcome,
    code: string | null,
    duration: number,
  ): void {
    const { serial } = callRecord;
    if (!this.#inFlight.take(serial)) return;
    const isProvisional = this.#provisional.size > 0 && this.#provisional.delete(serial);
    const key = isProvisional || serial <= this.#lastJournaled ? this.#keyOf(serial) : undefined;
    this.writer.add(this.#values(callRecord, server, outcome, code, duration), key, isProvisional);
  }

  #rowsInFlight(which: 'all' | 'new'): [string, RowValues][] {
    const calls = which === 'all' ? this.#inFlight.values() : [];
    for (let serial = this.#lastJournaled + 1; which === 'new' && serial <= this.#lastBegun; serial++) {
      const callRecord = this.#inFlight.get(serial);
      if (callRecord) calls.push(callRecord);
    }
    this.#lastJournaled = this.#lastBegun;
    return calls.map((callRecord) => [
      this.#keyOf(callRecord.serial),
      this.#values(callRecord, serverOf(callRecord), 'unknown', null, performance.now() - callRecord.started),
    ]);
  }

  /** A provisional row is written again when more is known about the call, such as who approved it. */
  #writeProvisionalRows(): void {
    for (const callRecord of this.#inFlight.values()) {
      const { serial, target, decision, approver } = callRecord;
      const duration = performance.now() - callRecord.started;
      if (duration < PROVISIONAL_AFTER_MS) break;
      const provisional = this.#provisional.get(serial);
      if (
        provisional &&
        provisional.target === target &&
        provisional.decision === decision &&
        provisional.approver === approver
      )
        continue;
      this.#provisional.set(serial, { target, decision, approver });
      this.writer.addInFlight(
        this.#values(callRecord, serverOf(callRecord), 'unknown', null, duration),
        this.#keyOf(serial),
      );
    }
    this.#provisionalTimer = this.#inFlight.size > 0 ? this.#provisionalTimer?.refresh() : undefined;
  }

  #keyOf(serial: number): string {
    return `${this.table.writer}-${serial}`;
  }

  #values(
    callRecord: CallRecord,
    server: string | null,
    outcome: AuditOutcome,
    code: string | null,
    duration: number,
  ): RowValues {
    const { caller, call, target, decision, redactor } = callRecord;
    const { arguments: keepsArguments, argumentSize } = this.settings();
    const given = target ? argumentsOf(target) : call.params.get('arguments');
    const args = keepsArguments ? redactArguments(given, redactor, argumentSize) : { text: '{}', hidden: [[]] };
    const name =
      target?.route?.name ??
      cleanName(target?.name ?? call.params.string('name') ?? call.params.string('uri') ?? call.method, redactor);
    return [
      Date.now() - Math.round(duration),
      caller.user,
      caller.teams.join(),
      caller.workspace ?? null,
      call.client.info?.string('name')?.slice(0, 100) ?? null,
      kindOf(callRecord),
      server,
      name,
      args.text,
      args.hidden.length > 0 ? JSON.stringify(args.hidden) : null,
      decision?.action ?? null,
      decision ? citation(decision) : null,
      callRecord.approver ?? null,
      outcome,
      code,
      Math.round(duration * 100) / 100,
      call.origin?.token ?? null,
      call.origin?.address ?? null,
      callRecord.rejectedBy ?? null,
    ];
  }

  async #recoverPeriodically(): Promise<void> {
    await this.flush();
    if (!this.#isClosed)
      this.#recoveryTimer = setTimeout(() => void this.#recoverPeriodically(), RECOVERY_INTERVAL_MS).unref();
  }

  /** Never rejects. */
  async #prune(): Promise<void> {
    const { maxRows, retention } = this.settings();
    const hasMore =
      this.writer.storeError === undefined &&
      (await this.table.prune(maxRows, Date.now() - retention).catch(() => false));
    clearTimeout(this.#pruneTimer);
    this.#pruneTimer = hasMore && !this.#isClosed ? setTimeout(() => void this.#prune(), 0).unref() : undefined;
  }
}
