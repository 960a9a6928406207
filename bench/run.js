// `npm run bench`: the gateway beside a bare relay, in interleaved rounds. Only the ratios mean anything elsewhere.
import { cpus } from 'node:os';
import { parseArgs } from 'node:util';
import { openClient } from './driver.js';
import { startSubjects } from './subjects.js';

const { values } = parseArgs({ options: { rounds: { type: 'string', default: '7' } } });
const CLIENTS = 32;
const LOAD_MILLISECONDS = 1000;
const LATENCY_CALLS = 2000;
const LARGE_BYTES = 8 * 1024 * 1024;

function median(numbers) {
  return numbers.toSorted((a, b) => a - b)[numbers.length >> 1];
}

const MEASURES = {
  'calls/s': async (clients) => {
    const start = performance.now();
    let calls = 0;
    const work = async (client) => {
      for (; performance.now() - start < LOAD_MILLISECONDS; calls++) await client.echo();
    };
    await Promise.all(clients.map(work));
    return (calls * 1000) / (performance.now() - start);
  },
  'p50 µs': async ([client]) => {
    const times = [];
    while (times.length < LATENCY_CALLS) {
      const start = performance.now();
      await client.echo();
      times.push((performance.now() - start) * 1000);
    }
    return median(times);
  },
  '8 MiB, ms': async ([client]) =>
    median([await client.large(LARGE_BYTES), await client.large(LARGE_BYTES), await client.large(LARGE_BYTES)]),
};

const { subjects, stop } = await startSubjects();
try {
  for (const subject of subjects) {
    subject.clients = await Promise.all(Array.from({ length: CLIENTS }, () => openClient(subject)));
    subject.samples = Object.fromEntries(Object.keys(MEASURES).map((measure) => [measure, []]));
  }
  // Round 0 warms up.
  for (let round = 0; round <= Number(values.rounds); round++) {
    for (const [measure, take] of Object.entries(MEASURES)) {
      for (const { clients, samples } of round % 2 ? subjects : subjects.toReversed()) {
        const value = await take(clients);
        if (round > 0) samples[measure].push(value);
      }
    }
  }

  const [bare] = subjects;
  const cell = ({ samples }, measure) => {
    const ratio = median(samples[measure].map((value, round) => value / bare.samples[measure][round]));
    return `${Math.round(median(samples[measure])).toLocaleString('en')} (${ratio.toFixed(2)})`;
  };
  console.log(
    `Node ${process.version}, ${cpus().length} cores (${cpus()[0].model}), medians of ${values.rounds} rounds.\n`,
  );
  console.log(`| | ${Object.keys(MEASURES).join(' | ')} |\n|---|---|---|---|`);
  for (const subject of subjects)
    console.log(
      `| ${subject.name} | ${Object.keys(MEASURES)
        .map((measure) => cell(subject, measure))
        .join(' | ')} |`,
    );
} finally {
  for (const client of subjects.flatMap(({ clients = [] }) => clients)) client.close();
  await stop();
}
