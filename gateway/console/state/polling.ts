import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { type OperationInput, type OperationName, type OperationOutput, run } from '../api/operations.ts';
import { isReachable } from '../api/request.ts';
import { Shared, useShared } from './shared.ts';
import { chosenWorkspace } from './workspace.ts';

export interface Polled<Data> {
  /** The last response. It stays while the next is loading, and if that one fails. */
  data: Data | undefined;
  error: Error | undefined;
  /** False while `data` is still the response for an earlier input. */
  isCurrent: boolean;
}

/**
 * Milliseconds between a response and the next request. With `Infinity`, only an action or a return to the tab reloads.
 */
type PollInterval<Data> = number | ((data: Data | undefined) => number);

const DEFAULT_INTERVAL_MS = 2000;

/** A request on a connection that died silently never fails by itself. */
const REQUEST_TIMEOUT_MS = 30_000;

const refreshes = new Shared(0);
document.addEventListener('visibilitychange', refreshAll);

export function refreshAll(): void {
  refreshes.set(refreshes.value + 1);
}

/** Polls while the tab is visible. `input` is whatever `load` depends on, and must be serializable as JSON. */
export function usePolling<Data>(
  load: (signal: AbortSignal) => Promise<Data>,
  input: unknown,
  intervalMs: PollInterval<Data>,
): Polled<Data> {
  const key = JSON.stringify([input, useShared(chosenWorkspace)]);
  const [state, setState] = useState<{ key?: string; data?: Data; error?: Error }>({});
  const latest = useRef({ load, pace: intervalMs });
  latest.current = { load, pace: intervalMs };

  useLayoutEffect(() => {
    let controller: AbortController | undefined;
    let timer: number | undefined;
    let shown: string | undefined;
    const stop = (): void => {
      controller?.abort();
      clearTimeout(timer);
    };
    const poll = async (): Promise<void> => {
      stop();
      controller = new AbortController();
      const { signal } = controller;
      if (latest.current.pace !== Infinity) timer = window.setTimeout(onTimeout, REQUEST_TIMEOUT_MS);
      const answer: { data?: Data; error?: Error } = await latest.current.load(signal).then(
        (data) => ({ data }),
        (error: Error) => ({ error }),
      );
      if (signal.aborted) return;
      clearTimeout(timer);
      // Most responses are unchanged, and need no render.
      const text = answer.error ? undefined : JSON.stringify(answer.data);
      if (answer.error) setState((last) => ({ ...(last.key === key && last), key, ...answer }));
      else if (text !== shown) setState({ key, ...answer });
      shown = text;
      const { pace: next } = latest.current;
      const wait = typeof next === 'number' ? next : next(answer.data);
      if (wait < Infinity) timer = window.setTimeout(pollIfVisible, wait);
    };
    const pollIfVisible = (): void => void (document.hidden || poll());
    const onTimeout = (): void => {
      isReachable.set(false);
      pollIfVisible();
    };
    const unlisten = refreshes.listen(pollIfVisible);
    void poll();
    return () => {
      stop();
      unlisten();
    };
  }, [key]);

  return { data: state.data, error: state.key === key ? state.error : undefined, isCurrent: state.key === key };
}

export function useOperation<Of extends OperationName>(
  name: Of,
  input: OperationInput<Of>,
  {
    team,
    intervalMs = DEFAULT_INTERVAL_MS,
  }: { team?: string | undefined; intervalMs?: PollInterval<OperationOutput<Of>> } = {},
): Polled<OperationOutput<Of>> {
  return usePolling((signal) => run(name, input, { team, signal }), [name, input, team], intervalMs);
}
