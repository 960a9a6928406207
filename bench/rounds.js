import { join } from 'node:path';
import { Entrant } from './entrant.js';
import { PEERS } from './peers.js';
import { stopAll } from './processes.js';
import { SUBJECTS } from './subjects.js';

const STEP_TIMEOUT_MS = 60_000;

function withTimeout(work) {
  let timer;
  const late = new Promise((_, reject) => {
    timer = setTimeout(() => reject(new Error(`No answer within ${STEP_TIMEOUT_MS / 1000} s.`)), STEP_TIMEOUT_MS);
  });
  return Promise.race([work, late]).finally(() => clearTimeout(timer));
}

const rotated = (items, by) => items.map((_, at) => items[(at + by) % items.length]);

/** Gives `{ rows: { [id]: { name, product, samples: { [column]: [one a round] }, failure } }, audited }`. */
export async function runTable(table, { rounds, scratch, profile }) {
  const result = { rows: {}, audited: 0 };
  const runners = table.rows.map((row) => {
    const label = `${table.id}-${row.id}`;
    const record = (result.rows[row.id] = { name: row.name, product: SUBJECTS[row.subject].product, samples: {} });
    return { record, entrant: new Entrant(row, join(scratch, label), profile && join(profile, label)) };
  });

  /** A peer that fails is dropped from the table. Any other failure ends the run. */
  async function runOne({ record, entrant }, step) {
    if (record.failure) return;
    try {
      await withTimeout(step(entrant, record));
    } catch (error) {
      if (!(record.product in PEERS)) throw new Error(`${table.title}, ${record.name}: ${error.message}`);
      Object.assign(record, { failure: error.message, samples: {} });
      await entrant.stop();
    }
  }

  async function runStep(order, step) {
    if (table.isConcurrent) await Promise.all(order.map((runner) => runOne(runner, step)));
    else for (const runner of order) await runOne(runner, step);
  }

  try {
    if (!table.restarts) await runStep(runners, (entrant) => entrant.start());
    for (let round = 0; round <= Math.min(rounds, table.maxRounds ?? rounds); round++) {
      const isWarmUp = round === 0;
      for (const measure of table.measures) {
        await runStep(rotated(runners, round), async (entrant, { samples }) => {
          const figures = await measure(entrant, { isWarmUp });
          if (!isWarmUp) for (const [column, value] of Object.entries(figures)) (samples[column] ??= []).push(value);
        });
      }
    }
    await runStep(runners, async (entrant) => (result.audited += await entrant.check()));
    return result;
  } finally {
    for (const { entrant } of runners) await entrant.stop();
    await stopAll();
  }
}
