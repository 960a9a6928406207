import type { StatusLabel } from '../../parts/badge.tsx';

/**
 * A workflow defines its own states, so the label is kept and only the tone is guessed from it. A cancelled issue ends in
 * the same state as a completed one, and only `closure` tells them apart.
 */
export function lookOf(state: string, closure: string | null = null): StatusLabel {
  if (closure === 'cancelled') return [closure, 'plain'];
  if (closure === 'completed') return [state, 'good'];
  if (/fail/.test(state)) return [state, 'bad'];
  if (/block|human|clarif|waiting/.test(state)) return [state, 'warning'];
  return [state, /^(?:new|done|paused|closed|cancel)/.test(state) ? 'plain' : 'busy'];
}
