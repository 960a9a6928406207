import { setTimeout as sleep } from 'node:timers/promises';
import { type Excess, RateCounters } from '../../../policy/rate-counters.ts';
import type { AppliedLimit } from '../../../policy/rate-limits.ts';
import { RateWindow } from '../../../policy/rate-window.ts';
import type { Signals } from '../../../store/signals.ts';
import { errorText } from '../../../system/error-text.ts';
import type { Log } from '../../../system/log.ts';
import { waitAtMost } from '../../../system/waiting.ts';
import type { RateTable, Settlement } from './table.ts';

/** What this process knows about one counter. */
interface Allowance {
  applied: AppliedLimit;
  /** How many reserved calls are left, and until when they may be made. */
  left: number;
  until: number;
  /** The calls that the store has not been told about. */
  used: RateWindow;
  /** The store's last refusal. It is repeated until `recheckAt` without asking again. */
  refusal: { retryAt: number; recheckAt: number } | undefined;
  /** The exchange with the store that is in progress. */
  exchange: Promise<unknown> | undefined;
  timer: NodeJS.Timeout | undefined;
}

const RECALL = 'rate recall';
/** How long a call waits for other processes to give back calls that they reserved and did not make. */
const RECALL_TIMEOUT_MS = 600;
const RECALL_POLL_MS = 40;
const RECHECK_MS = 1000;
/** A store that takes longer than this counts as unavailable, and is then left alone for a while. */
const STORE_TIMEOUT_MS = 2000;
const OUTAGE_RETRY_MS = 3000;

/**
 * Makes rate limits hold for all processes on a store, and across restarts. A process reserves calls in blocks, so most
 * calls need no query. While the store is unavailable, each process applies the limits to its own calls only.
 */
export class SharedRates {
  readonly #own = new RateCounters();
  readonly #allowances = new Map<string, Allowance>();
  #outageUntil = 0;
  #isListening = false;
  #isClosed = false;

  constructor(
    private readonly table: RateTable,
    private readonly signals: Signals,
    private readonly log: Log,
  ) {}

  /** The limit that a call is known to exceed now, without asking the store. The call is not counted. */
  excess(appliedLimits: readonly AppliedLimit[]): Excess | undefined {
    if (appliedLimits.length === 0) return undefined;
    const now = Date.now();
    let longest = this.#own.excess(appliedLimits);
    for (const { limit, counter } of appliedLimits) {
      const refusal = this.#allowances.get(counter)?.refusal;
      const wait = refusal && now < refusal.recheckAt ? refusal.retryAt - now : 0;
      if (wait > (longest?.wait ?? 0)) longest = { limit, wait };
    }
    return longest;
  }

  /** Counts a call against all its limits, or against none if it exceeds one. Usually this returns synchronously. */
  spend(appliedLimits: readonly AppliedLimit[]): Excess | undefined | Promise<Excess | undefined> {
    if (appliedLimits.length === 0) return undefined;
    const excess = this.excess(appliedLimits);
    if (excess) return excess;
    const now = Date.now();
    const allowances = appliedLimits.map((applied) => this.#allowanceOf(applied));
    const lacking = allowances.filter(({ left, until }) => left <= 0 || until <= now);
    if (lacking.length > 0 && now >= this.#outageUntil) return this.#reserveAndSpend(lacking, appliedLimits);
    for (const allowance of allowances) {
      allowance.left--;
      allowance.used.add(now);
      if (!allowance.timer) this.#releaseIn(allowance, OUTAGE_RETRY_MS);
    }
    return this.#own.spend(appliedLimits);
  }

  /** Stores the calls that were made, and gives back the rest. */
  async close(): Promise<void> {
    this.#isClosed = true;
    await waitAtMost(STORE_TIMEOUT_MS, Promise.all([...this.#allowances.values()].map((one) => this.#release(one))));
  }

  #allowanceOf(applied: AppliedLimit): Allowance {
    let allowance = this.#allowances.get(applied.counter);
    if (!allowance) {
      const used = new RateWindow(applied.limit);
      allowance = { applied, left: 0, until: 0, used, refusal: undefined, exchange: undefined, timer: undefined };
      this.#allowances.set(applied.counter, allowance);
    }
    return allowance;
  }

  async #reserveAndSpend(lacking: Allowance[], appliedLimits: readonly AppliedLimit[]): Promise<Excess | undefined> {
    const exchanges = lacking.map((one) => one.exchange ?? this.#exchange(one, () => this.#reserve(one)));
    if (!(await waitAtMost(STORE_TIMEOUT_MS, Promise.all(exchanges)))) this.#onOutage('it is too slow');
    return this.spend(appliedLimits);
  }

  async #reserve(allowance: Allowance): Promise<void> {
    this.#listen();
    let settlement = await this.#settle(allowance, true);
    const deadline = Date.now() + RECALL_TIMEOUT_MS;
    while (settlement.calls === 0 && settlement.isContended && Date.now() < deadline) {
      await this.signals.send(RECALL, allowance.applied.counter);
      await sleep(RECALL_POLL_MS);
      settlement = await this.#settle(allowance, true);
    }
    const now = Date.now();
    const wait = Math.max(1, Math.ceil(settlement.wait));
    allowance.left = settlement.calls;
    // With a very short period the reservation may have ended by now, and the call that waited must still get it.
    allowance.until = Math.max(settlement.until, now + RECALL_POLL_MS);
    allowance.refusal =
      settlement.calls > 0 ? undefined : { retryAt: now + wait, recheckAt: now + Math.min(wait, RECHECK_MS) };
    this.#releaseIn(allowance, settlement.calls > 0 ? allowance.until - now : RECHECK_MS);
  }

  /** Never rejects. */
  async #release(allowance: Allowance): Promise<void> {
    // The calls that waited for a reservation get their turn before it is given back.
    while (allowance.exchange) await allowance.exchange.then(() => new Promise(setImmediate));
    clearTimeout(allowance.timer);
    allowance.timer = undefined;
    if (allowance.until > 0 || allowance.used.count(Date.now()) > 0)
      await this.#exchange(allowance, () => this.#settle(allowance, false));
    // A call that waited for this exchange looks its allowance up again.
    if (!allowance.timer && !allowance.exchange && this.#allowances.get(allowance.applied.counter) === allowance)
      this.#allowances.delete(allowance.applied.counter);
  }

  #releaseIn(allowance: Allowance, delay: number): void {
    clearTimeout(allowance.timer);
    if (!this.#isClosed) allowance.timer = setTimeout(() => void this.#release(allowance), delay).unref();
  }

  #exchange(allowance: Allowance, work: () => Promise<unknown>): Promise<unknown> {
    return (allowance.exchange = work()
      .catch((error: unknown) => {
        this.#onOutage(errorText(error));
        this.#releaseIn(allowance, OUTAGE_RETRY_MS);
      })
      .finally(() => (allowance.exchange = undefined)));
  }

  async #settle(allowance: Allowance, wantsMore: boolean): Promise<Settlement> {
    const { applied, used } = allowance;
    allowance.left = allowance.until = 0;
    allowance.used = new RateWindow(applied.limit);
    try {
      return await this.table.settle(applied, used.batches, wantsMore);
    } catch (error) {
      allowance.used = new RateWindow(applied.limit, [...used.batches, ...allowance.used.batches]);
      throw error;
    }
  }

  #onOutage(reason: string): void {
    if (Date.now() - this.#outageUntil > OUTAGE_RETRY_MS)
      this.log.warn(`Rate limits count only this process's calls until the store is back: ${reason}`);
    this.#outageUntil = Date.now() + OUTAGE_RETRY_MS;
  }

  /** On SQLite, listening means polling, so it begins only when a limit is first used. */
  #listen(): void {
    if (this.#isListening) return;
    this.#isListening = true;
    this.signals.on(RECALL, (counter) => {
      const allowance = this.#allowances.get(counter);
      if (allowance?.until) void this.#release(allowance);
    });
  }
}
