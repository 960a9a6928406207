// `npm run bench:stalls`: how long an operator's work delays another client's calls, at ten times the usual size.
// docs/reference/performance.md has the method.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { Command, Option } from 'commander';
import { count, listOf } from './options.js';
import { stopForGood } from './processes.js';
import { machine, markdown, verdictText, writeSection } from './report.js';
import { ACTIONS, Scene } from './stalls-scene.js';
import { figure, median } from './statistics.js';
import { STALL_TARGETS } from './targets.js';

const SIZES = {
  usual: { servers: 30, rules: 200, rows: 100_000 },
  tenTimes: { servers: 300, rules: 2000, rows: 1_000_000 },
};

const { rounds, only, write, profile } = new Command('npm run bench:stalls --')
  .option('--rounds <count>', 'how many times each action is done', count, 3)
  .option('--only <actions>', `some of ${Object.keys(ACTIONS).join(',')}`, listOf(Object.keys(ACTIONS)))
  .option('--profile <folder>', 'run the gateway under --cpu-prof', (path) => resolve(path))
  .addOption(new Option('--write', 'put the results in the docs').conflicts(['only', 'profile']))
  .parse()
  .opts();
const chosen = Object.keys(ACTIONS).filter((id) => id === 'nothing' || !only || only.includes(id));

/** Gives each action's figures in each round. There is no warm-up, because an operator's first command counts too. */
async function measure(scratch, name) {
  const scene = await Scene.start(join(scratch, name), SIZES[name], profile && join(profile, name));
  const samples = Object.fromEntries(chosen.map((id) => [id, []]));
  for (let round = 0; round < rounds; round++)
    for (const id of chosen)
      if (round === 0 || !ACTIONS[id].isOnce) samples[id].push(await scene.measure(ACTIONS[id].run));
  await scene.stop();
  return (id, column) => samples[id].map((figures) => figures[column]);
}

function report(usual, tenTimes) {
  const limit = STALL_TARGETS.longestWait(median(tenTimes('nothing', 'wait')));
  const waits = chosen.map((id) => {
    const wait = median(tenTimes(id, 'wait'));
    const cells = [median(usual(id, 'wait')), wait, Math.max(...tenTimes(id, 'wait'))].map(figure);
    return [ACTIONS[id].name, ...cells, id === 'nothing' ? '' : verdictText(wait <= limit)];
  });
  const growth = (name, id, column, bound) => {
    if (!chosen.includes(id)) return [];
    const [from, to] = [usual, tenTimes].map((samples) => median(samples(id, column)));
    const verdict = bound ? [`at most ${bound}`, verdictText(to / from <= bound)] : [];
    return [[name, figure(from), `${figure(to)} (${figure(to / from)})`, ...verdict]];
  };
  const flat = (name, column) => {
    if (!chosen.includes('export')) return [];
    const [from, to] = [usual, tenTimes].map((samples) => median(samples('export', column)));
    const bound = STALL_TARGETS.exportMemory;
    return [[name, figure(from), figure(to), `at most ${bound}`, verdictText(to <= bound)]];
  };
  return [
    `${machine()}. Medians of ${rounds} ${rounds === 1 ? 'round' : 'rounds'}. In this run, the target for a wait at ten times the size is at most ${figure(limit)} ms.`,
    markdown(['Longest wait, ms', 'Usual size', 'Ten times', 'Its worst round', 'Result'], waits),
    markdown(
      ['', 'Usual size', 'Ten times', 'Target', 'Result'],
      [
        ...growth("The lint: the gateway's CPU, ms", 'lint', 'cpu', STALL_TARGETS.lintCpu),
        ...growth("The export: the command's peak RSS, MiB", 'export', 'rss'),
        ...flat('The same in its second half, to its first half', 'rise'),
        ...flat("The export: the gateway's peak RSS, to its RSS before", 'growth'),
        ...growth('The export: first output, ms', 'export', 'firstOutput'),
      ],
    ),
  ].join('\n\n');
}

const scratch = mkdtempSync(join(tmpdir(), 'gateway-bench-'));
process.on('SIGINT', () => void stopForGood());
try {
  const text = report(await measure(scratch, 'usual'), await measure(scratch, 'tenTimes'));
  console.log(text);
  if (write) writeSection('stalls', text);
} finally {
  await stopForGood();
  rmSync(scratch, { recursive: true, force: true, maxRetries: 3 });
}
