// The project's targets. Each divides one figure, named by table, row and column, by another.
import { figure, median, ratios, samplesOf } from './statistics.js';

const atLeast = (bound) => ({ text: `at least ${bound}`, holds: (value) => value >= bound });
const atMost = (bound, text = bound) => ({ text: `at most ${text}`, holds: (value) => value <= bound });

const against = (name, table, row, baseline, column, goal) => ({
  name,
  of: [table, row, column],
  over: [table, baseline, column],
  goal,
});
const inBothEras = (name, table, baseline, column, goal) =>
  ['legacy', 'modern'].map((era) => against(`${name}, ${era} client`, table, era, baseline, column, goal));
const tenTimes = (row, cost, table, column) =>
  against(`Ten times the ${row}: ${cost}`, `scaling-${table}`, row, 'base', column, atMost(10));
const tenTimesPayload = (kind, column, tenth) => ({
  name: `Ten times the ${kind}: time`,
  of: ['scaling-payload', 'legacy', column],
  over: ['scaling-payload', 'legacy', tenth],
  goal: atMost(10),
});

const idleCpu = (how, row) => ({
  name: `Idle CPU ms a minute, ${how}`,
  of: ['idle', row, 'idle'],
  summary: median,
  goal: { text: 'under 100', holds: (value) => value < 100 },
});

/** For bench/wake.js, as ratios to the installed program started directly. */
export const WAKE_TARGETS = { time: 1.2, rss: 1.05 };

/** For bench/stalls.js, at ten times the usual size. `lintCpu` is a ratio to the usual size. */
export const STALL_TARGETS = {
  longestWait: (whenQuiet) => Math.max(100, 20 * whenQuiet),
  lintCpu: 10,
  /** By what factor a process's memory may grow during the export. */
  exportMemory: 1.25,
};

const TARGETS = [
  against('The link: calls a second to the bare relay', 'stdio', 'link', 'bare-stdio', 'rate', atLeast(0.55)),
  against('The link: median call to the bare relay', 'stdio', 'link', 'bare-stdio', 'p50', atMost(1.7)),
  against('The link: 8 MiB result to the bare relay', 'stdio', 'link', 'bare-stdio', 'large', atMost(0.8)),
  against('An editor\'s launch to its full list, to `node -e ""`', 'editor', 'link', 'node', 'launch', atMost(2)),
  against('One more idle window: PSS to an idle `node`', 'editor', 'link', 'node', 'window', atMost(1.2)),
  against('A remote server: calls a second to the bare relay', 'remote', 'legacy', 'bare', 'rate', atLeast(0.7)),
  against('A remote server: median call to the bare relay', 'remote', 'legacy', 'bare', 'p50', atMost(1.6)),
  ...inBothEras('Calls a second to the bare relay', 'http', 'bare', 'rate', atLeast(0.6)),
  ...inBothEras('Calls a second to mcp-hub', 'http', 'mcp-hub', 'rate', atLeast(4)),
  ...inBothEras('Median call to the bare relay', 'http', 'bare', 'p50', atMost(1.3)),
  ...inBothEras('8 MiB result with 50 secrets to mask, to the bare relay', 'large', 'bare', 'large', atMost(0.8)),
  against('Second start to mcp-hub', 'start', 'legacy', 'mcp-hub', 'start', atMost(0.2)),
  {
    name: 'Servers started by then',
    of: ['start', 'legacy', 'children'],
    goal: { text: 'none', holds: (most) => !most },
  },
  against('Idle RSS to mcp-hub', 'start', 'legacy', 'mcp-hub', 'rss', atMost(1 / 14, '1/14 (0.071)')),
  idleCpu('behind a link', 'link'),
  idleCpu('serving HTTP', 'legacy'),
  tenTimes('tools', 'second start', 'start', 'start'),
  tenTimes('tools', 'a list', 'start', 'list'),
  tenTimes('tools', 'memory', 'start', 'rss'),
  against(
    'Ten times the tools: CPU a call',
    'scaling-calls',
    'tools',
    'base',
    'cpu',
    atMost(1.1, '1, and 0.1 of noise'),
  ),
  tenTimes('rules', 'second start', 'start', 'start'),
  tenTimes('rules', 'CPU a call', 'calls', 'cpu'),
  tenTimes('clients', 'CPU a call', 'calls', 'cpu'),
  tenTimes('clients', 'memory', 'calls', 'rss'),
  tenTimesPayload('result', 'large', 'tenth'),
  tenTimesPayload('argument', 'upload', 'uploadTenth'),
];

/** Gives `{ name, goal, measured, range, verdict }` for every target. A count is judged by its worst round. */
export function checkTargets(tables) {
  const find = ([table, row, column]) => samplesOf(tables[table], row, column);
  return TARGETS.map(({ name, of, over, goal, summary = over && median }) => {
    const values = over ? ratios(find(of), find(over)) : find(of);
    if (!values) return { name, goal: goal.text, verdict: 'not measured' };
    const [least, most] = [Math.min(...values), Math.max(...values)];
    const value = summary ? summary(values) : most;
    return {
      name,
      goal: goal.text,
      measured: summary ? figure(value) : String(value),
      range: summary && `${figure(least)} to ${figure(most)}`,
      verdict: goal.holds(value) ? 'met' : 'missed',
    };
  });
}
