import { useState } from 'preact/hooks';
import type { Authorization } from '../../../admin/api-types.ts';
import { run } from '../../api/operations.ts';
import { ApiError } from '../../api/request.ts';
import { refreshAll, usePolling } from '../../state/polling.ts';

interface PendingSignIn {
  pending: Authorization | undefined;
  set: (authorization: Authorization | undefined) => void;
  /** Why the last one failed. */
  error: Error | undefined;
}

/** A sign-in goes on at the gateway while its page is closed. The tab remembers it, to show it again on return. */
export function usePendingSignIn(server: string): PendingSignIn {
  const key = `gateway-sign-in ${server}`;
  const [pending, setPending] = useState(
    () => (JSON.parse(sessionStorage.getItem(key) ?? 'null') as Authorization | null) ?? undefined,
  );
  const [error, setError] = useState<Error | undefined>(undefined);
  const set = (authorization: Authorization | undefined): void => {
    if (authorization) sessionStorage.setItem(key, JSON.stringify(authorization));
    else sessionStorage.removeItem(key);
    setPending(authorization);
    setError(undefined);
  };
  const wait = async (signal: AbortSignal): Promise<void> => {
    if (!pending) return;
    // The gateway forgets a sign-in soon after its link ends, and no longer knows whether it succeeded.
    if (Date.parse(pending.expiresAt) <= Date.now()) return set(undefined);
    try {
      while ((await run('awaitSignIn', { id: pending.id, keep: true }, { signal }))?.isPending);
      set(undefined);
      refreshAll();
    } catch (failure) {
      if (signal.aborted || (failure instanceof ApiError && failure.status === 0)) return;
      set(undefined);
      setError(failure as Error);
    }
  };
  usePolling(wait, pending?.id, Infinity);
  return { pending, set, error };
}
