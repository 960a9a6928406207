// `npm run bench`: the gateway beside a bare relay and its peers. docs/reference/performance.md has the method.
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { constants, tmpdir } from 'node:os';
import { join } from 'node:path';
import { ENDING_SIGNALS, isConfined, whyNotConfinable, rerunConfined } from './confinement.js';
import { parseOptions, select } from './options.js';
import { installPeers, PEERS } from './peers.js';
import { stopForGood } from './processes.js';
import { conditionsText, lossesText, machine, tableText, targetsText, writeDocs } from './report.js';
import { runTable } from './rounds.js';
import { TABLES } from './scenarios.js';
import { PRODUCTS } from './subjects.js';
import { checkTargets } from './targets.js';

const show = (text) => console.log(`${text}\n`);

let scratch;
let ending;

/**
 * Every exit goes through here. Only the first call counts, because ending the processes makes running work fail too.
 */
function end(code, message) {
  return (ending ??= (async () => {
    if (message) console.error(message);
    await stopForGood();
    if (scratch) rmSync(scratch, { recursive: true, force: true, maxRetries: 3 });
    await new Promise((resolve) => process.stdout.write('', resolve));
    process.exit(code);
  })());
}

async function measure({ only, subjects = PRODUCTS, rounds, profile }) {
  const peers = subjects.filter((name) => PEERS[name] && select(only, [name]).length > 0);
  let skipped;
  if (peers.length > 0 && !isConfined()) {
    const reason = whyNotConfinable();
    if (!reason) {
      installPeers();
      process.exit(await rerunConfined());
    }
    skipped = { names: peers.splice(0), reason };
  }
  const results = {
    machine: machine(),
    rounds,
    peers: Object.fromEntries(peers.map((name) => [name, PEERS[name]])),
    skipped,
    tables: {},
  };
  show(conditionsText(results));
  const tables = select(only, [...subjects.filter((name) => !(name in PEERS)), ...peers]);
  if (tables.length === 0)
    throw new Error('None of those scenarios has a subject that can run. Widen --only or --subjects.');

  for (const signal of ENDING_SIGNALS) process.on(signal, () => void end(128 + constants.signals[signal]));
  scratch = mkdtempSync(join(tmpdir(), 'gateway-bench-'));
  for (const table of tables) {
    const began = performance.now();
    results.tables[table.id] = await runTable(table, { rounds, scratch, profile });
    if (ending) await ending;
    console.error(`${table.id} took ${Math.round((performance.now() - began) / 1000)} s.`);
    show(tableText(table, results.tables[table.id]));
  }
  return results;
}

function recall(file) {
  const results = JSON.parse(readFileSync(file, 'utf8'));
  if (!results?.tables) throw new Error(`${file} was not saved by --json.`);
  show(conditionsText(results));
  for (const table of TABLES) if (results.tables[table.id]) show(tableText(table, results.tables[table.id]));
  return results;
}

const options = parseOptions();
process.on('uncaughtException', (error) => void end(1, error.code === 'EPIPE' ? undefined : error.stack));
try {
  const results = options.from ? recall(options.from) : await measure(options);
  if (options.json)
    writeFileSync(options.json, `${JSON.stringify({ ...results, targets: checkTargets(results.tables) })}\n`);
  if (Object.keys(results.peers).length > 0) show(lossesText(results));
  console.log(targetsText(results));
  if (options.write) writeDocs(results);
  await end(0);
} catch (error) {
  await end(1, error.message);
}
