import type { ResultLimiter } from '../large-results/limiter.ts';
import type { ResultHook } from '../result-hook.ts';
import type { PipelineCall, Stage } from './stage.ts';

/**
 * Passes the server's reply through the result hook, and then applies `maxResult`. The gateway's own request for approval
 * is not the server's.
 */
export function resultsStage(hook: ResultHook, limiter: ResultLimiter): Stage<PipelineCall> {
  return {
    name: 'results',
    run(current) {
      const { view, call, target, reply, nextRound } = current;
      if (!reply || !target || nextRound?.isApproval) return undefined;
      const { binding } = target;
      current.reply = hook.reply(reply, binding.server.name, call.method, view, target);
      if (binding.server.maxResult === undefined) return undefined;
      return limiter.limit(current.reply, { view, call, binding, target })?.then((limited) => {
        current.reply = limited;
      });
    },
  };
}
