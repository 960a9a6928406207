import { useRef } from 'preact/hooks';
import type { Approval } from '../../../../approvals/inbox.ts';
import { run } from '../../api/operations.ts';
import { type Live, useLive } from '../../state/live.ts';

export interface Entry {
  approval: Approval;
  isGone: boolean;
}

/** `crypto.randomUUID` is absent on a page that is served over plain HTTP to another machine. */
const WATCHER = 'xxxxxxxx-xxxx-4xxx-8xxx-xxxxxxxxxxxx'.replace(/x/g, () => Math.floor(Math.random() * 16).toString(16));

/**
 * Asking makes calls wait for an answer. What leaves the inbox keeps its place until it is cleared, so that no other
 * call slides under a pointer that is about to click.
 */
export function useInbox(): Live<Entry[]> & { clear: () => void } {
  const known = useRef(new Map<string, Entry>());
  const load = async (signal: AbortSignal): Promise<Entry[]> => {
    const pending = await run('watchApprovals', { watcher: WATCHER }, { signal });
    const waiting = new Set(pending.map(({ id }) => id));
    for (const approval of pending) known.current.set(approval.id, { approval, isGone: false });
    for (const [id, { approval, isGone }] of known.current) {
      if (isGone || waiting.has(id)) continue;
      const ended = await run('approval', { id }, { signal }).catch(() => approval);
      known.current.set(id, { approval: ended, isGone: true });
    }
    return [...known.current.values()];
  };
  const clear = (): void => known.current.forEach(({ isGone }, id) => isGone && known.current.delete(id));
  return { ...useLive(load, 'inbox', 1000), clear };
}
