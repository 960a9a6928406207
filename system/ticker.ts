/**
 * Waking an idle process costs more CPU than most periodic checks do. So they share one timer, and those that are due
 * together run in one wake-up.
 */

const TICK_SECONDS = 2;

const jobs = new Set<{ seconds: number; run: () => void }>();
let timer: NodeJS.Timeout | undefined;
let elapsed = 0;

function tick(): void {
  elapsed += TICK_SECONDS;
  for (const { seconds, run } of jobs) if (elapsed % seconds === 0) run();
}

/** Returns a function that stops the job. Its first run may come early. It does not keep the process alive. */
export function everySeconds(seconds: 2 | 10, run: () => void): () => void {
  const job = { seconds, run };
  jobs.add(job);
  timer ??= setInterval(tick, TICK_SECONDS * 1000).unref();
  return () => {
    jobs.delete(job);
    if (jobs.size > 0) return;
    clearInterval(timer);
    timer = undefined;
  };
}
