import * as z from 'zod';
import type { Decision } from '../../../policy/decision.ts';
import type { AppliedLimit } from '../../../policy/rate-limits.ts';
import { RateWindow } from '../../../policy/rate-window.ts';

/** What a policy does with a call, besides approving, asking or rejecting. */
export const termsSchema = z.object({
  approver: z.string().nullable().describe('Who is asked: `caller`, `operator` or `team:NAME`.'),
  limits: z.array(z.string()).describe('The rate limits that count the call, such as "5/1m per user".'),
  isOverLimit: z.boolean().describe('Whether one of those limits refuses it.'),
});

export type Terms = z.output<typeof termsSchema>;

export const NO_TERMS: Terms = { approver: null, limits: [], isOverLimit: false };

/** Counts recorded calls against one policy's rate limits. It must be given the calls oldest first. */
export class SimulatedRates {
  readonly #windows = new Map<string, RateWindow>();

  /** Counts the call, unless a limit refuses it. Returns whether it was counted. */
  spend(limits: readonly AppliedLimit[], time: number): boolean {
    const windows = limits.map(({ counter, limit }) => {
      const window = this.#windows.get(counter) ?? new RateWindow(limit);
      this.#windows.set(counter, window);
      return window;
    });
    if (windows.some((window) => window.wait(time) > 0)) return false;
    for (const window of windows) window.add(time);
    return true;
  }
}

/** A call that asks is counted against the limits as though it were approved. */
export function termsOf(
  { action, approver }: Decision,
  limits: readonly AppliedLimit[],
  rates: SimulatedRates,
  time: number,
): Terms {
  if (action === 'reject') return NO_TERMS;
  return {
    approver: action === 'ask' ? (approver ?? 'caller') : null,
    limits: limits
      .map(({ limit: { written } }) =>
        written.per.length > 0 ? `${written.rate} per ${written.per.join(' and ')}` : written.rate,
      )
      .toSorted(),
    isOverLimit: !rates.spend(limits, time),
  };
}
