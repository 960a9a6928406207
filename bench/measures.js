// Each measure takes one sample of an entrant, and gives figures by column.
import { setTimeout as sleep } from 'node:timers/promises';
import { median } from './statistics.js';
import { cpuMicroseconds, memory, processTree } from './usage.js';

const LOAD_MS = 500;
const LATENCY_MS = 150;
const REPEAT_MS = 400;
const WARM_UP_MS = 3000;
/** Wait for deferred work, such as the last batch of audit rows, so that it is not charged to the next subject. */
const SETTLE_MS = 60;

const WINDOW_SETTLE_MS = 500;
/** Every periodic check of the gateway runs at least once in this time. */
const IDLE_MS = 10_000;

const MEBIBYTE = 1024 * 1024;
const LARGE = 8 * MEBIBYTE;
const TENTH = Math.round(LARGE / 10);

/** The columns. Those with `ratio` are also shown against the table's baseline. */
export const COLUMNS = {
  rate: { title: 'Calls a second', ratio: true, isMoreBetter: true },
  cpu: { title: 'CPU µs a call', ratio: true },
  driver: { title: "The driver's CPU µs" },
  p50: { title: 'Median call, µs', ratio: true },
  large: { title: '8 MiB result, ms', ratio: true },
  tenth: { title: '0.8 MiB result, ms' },
  upload: { title: '8 MiB argument, ms' },
  uploadTenth: { title: '0.8 MiB argument, ms' },
  start: { title: 'Start to full list, ms', ratio: true },
  list: { title: 'A later list, ms', ratio: true },
  children: { title: 'Servers started', summary: (counts) => Math.max(...counts), isCount: true },
  rss: { title: 'RSS of the tree, MiB', ratio: true },
  pss: { title: 'PSS, MiB', ratio: true },
  launch: { title: 'Launch to full list, ms', ratio: true },
  window: { title: 'PSS when idle, MiB', ratio: true },
  processes: { title: 'Processes', summary: (counts) => Math.max(...counts), isCount: true },
  idle: { title: 'CPU ms a minute' },
  linkIdle: { title: "The link's CPU ms a minute" },
  running: { title: 'Servers running', summary: (counts) => Math.min(...counts), isCount: true },
};

/** Returns the median of as many runs as fit in the time, with at least one run. */
async function medianWithin(milliseconds, run) {
  const times = [];
  const end = performance.now() + milliseconds;
  do times.push(await run());
  while (performance.now() < end);
  return median(times);
}

export async function load(entrant, { isWarmUp }) {
  await entrant.connect();
  const { callers, pids } = entrant;
  const [cpu, driver, start] = [cpuMicroseconds(pids), process.cpuUsage(), performance.now()];
  const end = start + (isWarmUp ? WARM_UP_MS : LOAD_MS);
  let calls = 0;
  await Promise.all(
    callers.map(async (call) => {
      for (; performance.now() < end; calls++) await call();
    }),
  );
  const elapsed = performance.now() - start;
  const { user, system } = process.cpuUsage(driver);
  await sleep(SETTLE_MS);
  return {
    rate: (calls * 1000) / elapsed,
    cpu: (cpuMicroseconds(pids) - cpu) / calls,
    driver: (user + system) / calls,
  };
}

export async function latency({ clients: [client] }) {
  return { p50: 1000 * (await medianWithin(LATENCY_MS, () => client.echo())) };
}

function transfer(column, method, bytes) {
  return async ({ clients: [client] }) => {
    await client.echo();
    return { [column]: await medianWithin(REPEAT_MS, () => client[method](bytes)) };
  };
}

export const large = transfer('large', 'large', LARGE);
export const payloads = [
  transfer('tenth', 'large', TENTH),
  large,
  transfer('uploadTenth', 'upload', TENTH),
  transfer('upload', 'upload', LARGE),
];

export function resident(entrant) {
  return { rss: memory(entrant.pids).rss };
}

/** One more editor window, beside one that is already open. */
export async function editorWindow(entrant) {
  const { program, elapsed } = await entrant.openWindow();
  await sleep(WINDOW_SETTLE_MS);
  const { pid } = program.child;
  const figures = { launch: elapsed, window: memory([pid]).pss, processes: processTree([pid]).length };
  await program.stop();
  return figures;
}

export async function idleCpu(entrant, { isWarmUp }) {
  if (isWarmUp) await entrant.callEveryServer();
  const { pids } = entrant;
  const before = pids.map((pid) => cpuMicroseconds([pid]));
  await sleep(isWarmUp ? IDLE_MS / 2 : IDLE_MS);
  const [idle, linkIdle] = pids.map((pid, at) => (60 * (cpuMicroseconds([pid]) - before[at])) / IDLE_MS);
  return { idle, linkIdle, running: processTree(pids).filter(({ parent }) => parent === pids[0]).length };
}

/** The warm-up is the first start, at which the gateway reads its servers' catalogs. */
export function restart(idleMilliseconds) {
  return async (entrant) => {
    const start = await entrant.start();
    await sleep(idleMilliseconds);
    const idle = memory(entrant.pids);
    const list = await medianWithin(REPEAT_MS, async () => (await entrant.list()).elapsed);
    await entrant.stop();
    return { start, list, children: entrant.serversStarted, ...idle };
  };
}
