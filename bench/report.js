// A run's results as Markdown, for the terminal and for the docs alike.
import { readFileSync, writeFileSync } from 'node:fs';
import { availableParallelism, cpus, type } from 'node:os';
import { chart } from './chart.js';
import { COLUMNS } from './measures.js';
import { script } from './processes.js';
import { TABLES } from './scenarios.js';
import { figure, median, ratios, samplesOf } from './statistics.js';
import { checkTargets } from './targets.js';

const PAGE = script('../docs/reference/performance.md');
const CHART = script('../docs/reference/performance.svg');

export function machine() {
  return `${type()}, Node ${process.versions.node}, ${availableParallelism()} cores of ${cpus()[0]?.model.trim()}`;
}

export const verdictText = (isMet) => (isMet ? 'met' : '**missed**');

export function markdown(head, rows) {
  const widths = head.map((_, at) => Math.max(3, ...[head, ...rows].map((cells) => (cells[at] ?? '').length)));
  const line = (cells) => `| ${widths.map((width, at) => (cells[at] ?? '').padEnd(width)).join(' | ')} |`;
  return [head, widths.map((width) => '-'.repeat(width)), ...rows].map(line).join('\n');
}

export function tableText({ title, baseline, columns }, result) {
  const cell = (row, column) => {
    const { ratio, summary = median, isCount } = COLUMNS[column];
    const samples = samplesOf(result, row, column);
    if (!samples) return '';
    const relative = ratio && row !== baseline && ratios(samples, samplesOf(result, baseline, column));
    return `${(isCount ? String : figure)(summary(samples))}${relative ? ` (${figure(median(relative))})` : ''}`;
  };
  const rows = Object.entries(result.rows);
  const body = markdown(
    ['', ...columns.map((column) => COLUMNS[column].title)],
    rows.map(([id, { name }]) => [name, ...columns.map((column) => cell(id, column))]),
  );
  const failures = rows
    .filter(([, { failure }]) => failure)
    .map(([, { name, failure }]) => `${name} failed: ${JSON.stringify(failure.split('\n')[0])}`);
  return [`### ${title}`, body, ...failures].join('\n\n');
}

export function conditionsText({ machine, rounds, peers, skipped }) {
  const versions = Object.entries(peers).map((peer) => peer.join(' '));
  return [
    `${machine}. Medians of ${rounds} ${rounds === 1 ? 'round' : 'rounds'}.`,
    versions.length > 0 && `Peers: ${versions.join(', ')}.`,
    skipped && `Skipped ${skipped.names.join(', ')}: ${skipped.reason}.`,
  ]
    .filter(Boolean)
    .join(' ');
}

export function targetsText({ tables }) {
  const rows = checkTargets(tables).map(({ name, goal, measured, range, verdict }) => [
    name,
    goal,
    measured,
    range,
    verdict === 'missed' ? '**missed**' : verdict,
  ]);
  const audited = Object.values(tables).reduce((total, table) => total + table.audited, 0);
  const audit =
    audited > 0 ? `The audit log had a row for each of the gateway's ${audited.toLocaleString('en')} calls.\n\n` : '';
  return `### Targets\n\n${audit}${markdown(['Ratio', 'Target', 'Measured', 'Range of the rounds', 'Result'], rows)}`;
}

/** Each figure in which the best peer beats one of the gateway's rows, by their medians. */
export function lossesText({ tables, peers }) {
  const rows = TABLES.filter(({ id }) => tables[id]).flatMap(({ id, title, columns }) =>
    columns.flatMap((column) => {
      const { title: name, isMoreBetter, isCount } = COLUMNS[column];
      if (isCount || column === 'driver') return [];
      const bestFirst = Object.entries(tables[id].rows)
        .filter(([row]) => samplesOf(tables[id], row, column))
        .map(([row, about]) => ({ ...about, value: median(samplesOf(tables[id], row, column)) }))
        .toSorted((a, b) => (isMoreBetter ? b.value - a.value : a.value - b.value));
      const peer = bestFirst.findIndex(({ product }) => product in peers);
      const beaten = peer < 0 ? [] : bestFirst.slice(peer).filter(({ product }) => product === 'gateway');
      const cell = (row) => `${row.name}: ${figure(row.value)}`;
      return beaten.map((ours) => [title, name, cell(ours), cell(bestFirst[peer])]);
    }),
  );
  const body =
    rows.length > 0 ? markdown(['Table', 'Figure', 'The gateway', 'The best peer'], rows) : 'Nowhere in this run.';
  return `### Where a peer does better\n\n${body}`;
}

/** Replaces the part of the page between the two comments with this name. */
export function writeSection(name, text) {
  const [begin, end] = [`<!-- ${name}:begin -->`, `<!-- ${name}:end -->`];
  const [page, marked] = [readFileSync(PAGE, 'utf8'), new RegExp(`${begin}[^]*${end}`)];
  if (!marked.test(page)) throw new Error(`${PAGE} needs the lines ${begin} and ${end}.`);
  writeFileSync(
    PAGE,
    page.replace(marked, () => `${begin}\n\n${text}\n\n${end}`),
  );
}

export function writeDocs(results) {
  const absent = TABLES.filter(({ id }) => !results.tables[id]).map(({ id }) => id);
  if (absent.length > 0) throw new Error(`The docs show a whole run, and this one lacks ${absent.join(', ')}.`);
  const text = [
    conditionsText(results),
    '![Bar charts of the main figures in the tables below](performance.svg)',
    targetsText(results),
    lossesText(results),
    ...TABLES.map((table) => tableText(table, results.tables[table.id])),
  ].join('\n\n');
  writeSection('bench', text);
  writeFileSync(CHART, chart(results));
}
