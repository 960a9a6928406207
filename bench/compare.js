// `npm run bench:compare -- CHECKOUT`: this build's calls beside those of another built checkout, in one run.
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { latency, load } from './measures.js';
import { stopForGood } from './processes.js';
import { runTable } from './rounds.js';
import { figure, median, ratios } from './statistics.js';

const ROUNDS = 12;
const SUBJECTS = ['legacy', 'modern', 'link'];
/** V8 makes some optimisation decisions once per process, so each build runs in more than one process. */
const COPIES = [0, 1];

const other = resolve(process.argv[2] ?? '', 'dist/gateway.js');
if (!process.argv[2] || !existsSync(other)) {
  console.error('Name another checkout in which `npm ci` has been run: npm run bench:compare -- FOLDER');
  process.exit(2);
}

const scratch = mkdtempSync(join(tmpdir(), 'gateway-bench-'));
process.on('SIGINT', () => void stopForGood());
try {
  const results = [];
  for (const subject of SUBJECTS) {
    const row = (build, copy, setup) => ({ id: `${build} ${copy}`, name: build, subject, setup });
    const rows = COPIES.flatMap((copy) => [row('this', copy, {}), row('other', copy, { program: other })]);
    const table = await runTable(
      { id: subject, title: subject, rows, measures: [load, latency] },
      { rounds: ROUNDS, scratch },
    );
    const samples = (build, column) => COPIES.flatMap((copy) => table.rows[`${build} ${copy}`].samples[column]);
    const ratio = (column) => figure(median(ratios(samples('this', column), samples('other', column))));
    results.push({
      Client: subject,
      'Calls a second': figure(median(samples('this', 'rate'))),
      'To the other build': ratio('rate'),
      'CPU a call, to the other build': ratio('cpu'),
      'Median call, to the other build': ratio('p50'),
    });
  }
  console.table(results);
} finally {
  rmSync(scratch, { recursive: true, force: true, maxRetries: 3 });
}
