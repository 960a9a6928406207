import type { Excess } from '../../../policy/rate-counters.ts';
import { RateLimitExceeded } from '../../catalog/refusals.ts';
import type { SharedRates } from '../rates/shared-rates.ts';
import { type DecidedCall, type Stage, wasForwarded } from './stage.ts';

async function enforce({ target, permit }: DecidedCall, spent: Excess | Promise<Excess | undefined>): Promise<void> {
  const excess = await spent;
  if (!excess) return;
  await permit?.restore?.();
  throw new RateLimitExceeded(target, excess);
}

/** Counts the call against its rate limits, once however many rounds it takes. */
export function rateStage(rates: Pick<SharedRates, 'spend'>): Stage {
  return {
    name: 'rate',
    run(current) {
      const spent = wasForwarded(current) ? undefined : rates.spend(current.target.evaluator.appliedLimits);
      return spent && enforce(current, spent);
    },
  };
}
