import { useRef } from 'preact/hooks';
import type { Approval } from '../../../admin/api-types.ts';
import { run } from '../../api/operations.ts';
import { type Polled, usePolling } from '../../state/polling.ts';

export interface InboxEntry {
  approval: Approval;
  isGone: boolean;
}

/** `crypto.randomUUID` is absent on a page that is served over plain HTTP to another machine. */
const WATCHER = 'xxxxxxxx-xxxx-4xxx-8xxx-xxxxxxxxxxxx'.replace(/x/g, () => Math.floor(Math.random() * 16).toString(16));

/** The arguments never change and may be long, so they are fetched once, and only the rest is polled. */
export function withArgumentsOf({ argumentsText, isComplete }: Approval, latest: Approval): Approval {
  return { ...latest, argumentsText, isComplete };
}

/**
 * Polling makes calls wait for an answer. An approval that leaves the inbox keeps its place until it is cleared, so
 * that no other call moves under a pointer that is about to click.
 */
export function useInbox(): Polled<InboxEntry[]> & { clear: () => void } {
  const known = useRef(new Map<string, InboxEntry>());
  const load = async (signal: AbortSignal): Promise<InboxEntry[]> => {
    const pending = await run('watchApprovals', { watcher: WATCHER, brief: true }, { signal });
    const waiting = new Set(pending.map(({ id }) => id));
    for (const brief of pending) {
      const { id } = brief;
      const whole =
        known.current.get(id)?.approval ?? (brief.isComplete ? brief : await run('approval', { id }, { signal }));
      known.current.set(id, { approval: withArgumentsOf(whole, brief), isGone: false });
    }
    for (const [id, { approval, isGone }] of known.current) {
      // One that is approved can still be used, be withdrawn or expire.
      if (waiting.has(id) || (isGone && approval.state !== 'approved')) continue;
      const ended = await run('approval', { id, brief: true }, { signal }).catch(() => approval);
      known.current.set(id, { approval: withArgumentsOf(approval, ended), isGone: true });
    }
    return [...known.current.values()];
  };
  const clear = (): void => known.current.forEach(({ isGone }, id) => isGone && known.current.delete(id));
  return { ...usePolling(load, 'inbox', 1000), clear };
}
