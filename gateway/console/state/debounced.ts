import { useEffect, useState } from 'preact/hooks';

const DEBOUNCE_MS = 120;

/** The text as it was when typing last paused. */
export function useDebounced(text: string | undefined, delayMs = DEBOUNCE_MS): string | undefined {
  const [debounced, setDebounced] = useState(text);
  useEffect(() => {
    const timer = setTimeout(() => setDebounced(text), delayMs);
    return () => clearTimeout(timer);
  }, [text]);
  return debounced;
}
