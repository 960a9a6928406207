// Measures the CPU and memory that processes use. A figure that this system cannot give is NaN.
import { spawnSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';

const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

/** Every live process, or none where there is no `ps`. */
export function processTable() {
  const { stdout } = spawnSync('ps', ['-A', '-o', 'pid=,ppid=,rss=,state='], { encoding: 'utf8' });
  return Array.from((stdout ?? '').matchAll(/(\d+) +(\d+) +(\d+) +[^Z ]/g), ([, pid, parent, kibibytes]) => ({
    pid: Number(pid),
    parent: Number(parent),
    kibibytes: Number(kibibytes),
  }));
}

/** These processes and all their descendants. */
export function processTree(pids) {
  const table = processTable();
  const tree = table.filter(({ pid }) => pids.includes(pid));
  for (const { pid } of tree) tree.push(...table.filter(({ parent }) => parent === pid));
  return tree;
}

function readProc(path) {
  try {
    return readFileSync(`/proc/${path}`, 'latin1');
  } catch {
    return '';
  }
}

/** CPU time of all threads, without children. It uses `schedstat`, because the 10 ms ticks of `stat` are too coarse. */
export function cpuMicroseconds(pids) {
  if (process.platform !== 'linux') return NaN;
  const threads = pids.flatMap((pid) => readdirSync(`/proc/${pid}/task`).map((thread) => `${pid}/task/${thread}`));
  return sum(threads.map((thread) => Number(readProc(`${thread}/schedstat`).split(' ')[0]))) / 1000 || NaN;
}

/** One process's RSS in MiB. This is cheap enough to sample often. */
export function rssOf(pid) {
  return Number(/^VmRSS:\s+(\d+)/m.exec(readProc(`${pid}/status`))?.[1]) / 1024;
}

/** Memory of the whole tree, in MiB. RSS counts a shared page in each process, and PSS divides it among them. */
export function memory(pids) {
  const tree = processTree(pids);
  const proportional = ({ pid }) => Number(/^Pss: +(\d+)/m.exec(readProc(`${pid}/smaps_rollup`))?.[1]);
  return {
    rss: sum(tree.map(({ kibibytes }) => kibibytes)) / 1024 || NaN,
    pss: sum(tree.map(proportional)) / 1024 || NaN,
  };
}
